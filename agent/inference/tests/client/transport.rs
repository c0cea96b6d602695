//! TLS, proxies and connections, against servers that are scripted byte by byte.

use super::*;
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use std::sync::{Arc, Mutex};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, copy_bidirectional};
use tokio::net::{TcpListener, TcpStream};

const EVENT: &str = "data: {\"choices\":[{\"delta\":{\"content\":\"a\"},\"finish_reason\":\"stop\"}]}\n\n";

/// A server that hands each connection to a closure.
pub(super) struct Raw {
    port: u16,
    connections: Arc<Mutex<usize>>,
}

impl Raw {
    async fn start<Served: Future<Output = Option<()>> + Send + 'static>(
        serve: impl Fn(TcpStream) -> Served + Send + 'static,
    ) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let server = Self { port: listener.local_addr().unwrap().port(), connections: Arc::default() };
        let connections = server.connections.clone();
        tokio::spawn(async move {
            while let Ok((socket, _)) = listener.accept().await {
                *connections.lock().unwrap() += 1;
                tokio::spawn(serve(socket));
            }
        });
        server
    }

    /// It closes after its one response.
    pub(super) async fn saying(response: impl Into<Vec<u8>>) -> Self {
        let response: Arc<[u8]> = response.into().into();
        Self::start(move |mut socket| {
            let response = response.clone();
            async move {
                let head = head_of(&mut socket).await?;
                let length = head.split("content-length: ").nth(1)?.lines().next()?.parse().ok()?;
                socket.read_exact(&mut vec![0; length]).await.ok()?;
                socket.write_all(&response).await.ok()
            }
        })
        .await
    }

    pub(super) fn client(&self) -> Client {
        Client::new(target(format!("http://127.0.0.1:{}/v1", self.port), Dialect::OpenAi)).unwrap()
    }

    fn connections(&self) -> usize {
        *self.connections.lock().unwrap()
    }
}

async fn head_of(socket: &mut TcpStream) -> Option<String> {
    let mut head = String::new();
    while !head.ends_with("\r\n\r\n") {
        head.push(socket.read_u8().await.ok()?.into());
    }
    Some(head)
}

async fn relay(mut socket: impl AsyncRead + AsyncWrite + Unpin, address: &str, first: &str) -> Option<()> {
    let mut server = TcpStream::connect(address).await.ok()?;
    server.write_all(first.as_bytes()).await.ok()?;
    copy_bidirectional(&mut socket, &mut server).await.ok().map(drop)
}

fn address_of(mock: &MockEndpoint) -> Arc<str> {
    mock.root().trim_start_matches("http://").into()
}

/// TLS for `localhost` in front of a mock, and a file with the certificate to trust.
async fn secured(mock: &MockEndpoint, is_self_signed: bool) -> (Raw, tempfile::NamedTempFile) {
    let own = || CertificateParams::new(["localhost".to_owned()]).unwrap();
    let (mut params, key) = (own(), KeyPair::generate().unwrap());
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    params.distinguished_name.push(DnType::CommonName, "a private CA");
    let (certificate, trusted) = if is_self_signed {
        let certificate = params.self_signed(&key).unwrap();
        (certificate.clone(), certificate.pem())
    } else {
        let authority = CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap();
        (own().signed_by(&key, &authority).unwrap(), authority.pem())
    };
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, format!("\u{feff}{}", trusted.replace('\n', "\r\n"))).unwrap();
    let config =
        rustls::ServerConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into());
    let config = config.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
    let config = config.with_single_cert(vec![certificate.into()], key.serialize_der().try_into().unwrap());
    let (acceptor, address) = (tokio_rustls::TlsAcceptor::from(Arc::new(config.unwrap())), address_of(mock));
    let serve = move |socket| {
        let (accepting, address) = (acceptor.accept(socket), address.clone());
        async move { relay(accepting.await.ok()?, &address, "").await }
    };
    (Raw::start(serve).await, file)
}

#[tokio::test]
async fn a_private_certificate_is_trusted_only_when_named_and_only_for_its_host() {
    let mock = MockEndpoint::start(Behavior::default());
    let (_, another) = secured(&mock, false).await;
    for is_self_signed in [false, true] {
        let (server, file) = secured(&mock, is_self_signed).await;
        let client = |host: &str, file: &tempfile::NamedTempFile| {
            Client::new(remote(
                json!({"url": format!("https://{host}:{}", server.port), "ca_file": file.path()}),
            ))
            .unwrap()
        };
        let trusting = client("localhost", &file);
        for _ in 0..3 {
            assert_eq!(ask(&trusting).await.unwrap().timing.output_tokens, Some(12));
        }
        assert_eq!(server.connections(), 1);
        for mut wary in [client("localhost", &another), client("127.0.0.1", &file)] {
            assert!(matches!(wary.probe().await, Err(Error::Certificate { .. })));
        }
    }
    assert_eq!(mock.requests().len(), 6);
}

#[tokio::test]
async fn a_proxy_tunnels_https_and_forwards_http() {
    let (mock, heads) = (MockEndpoint::start(Behavior::default()), Arc::new(Mutex::new(Vec::new())));
    let (server, file) = secured(&mock, false).await;
    let (seen, plain) = (heads.clone(), address_of(&mock));
    let proxy = Raw::start(move |mut socket| {
        let (seen, plain) = (seen.clone(), plain.clone());
        async move {
            let head = head_of(&mut socket).await?;
            seen.lock().unwrap().push(head.clone());
            let Some(rest) = head.strip_prefix("CONNECT ") else { return relay(socket, &plain, &head).await };
            socket.write_all(b"HTTP/1.1 200 Connection established\r\n\r\n").await.ok()?;
            relay(socket, rest.split(' ').next()?, "").await
        }
    })
    .await;
    let through = |proxy: &Raw, url: &str| {
        let proxy = format!("http://127.0.0.1:{}", proxy.port);
        Client::new(remote(json!({"url": url, "ca_file": file.path(), "proxy": proxy}))).unwrap()
    };
    let secure = format!("https://localhost:{}", server.port);
    for url in [&secure, &mock.url()] {
        assert_eq!(timed(&through(&proxy, url)).await.unwrap().timing.output_tokens, Some(12));
    }
    let heads = heads.lock().unwrap().clone();
    assert!(heads[0].starts_with("CONNECT localhost:") && !heads[0].contains(KEY));
    assert!(heads[1].starts_with(&format!("POST {}/chat/completions ", mock.url())));
    let locked = Raw::start(|mut socket| async move {
        head_of(&mut socket).await?;
        socket.write_all(b"HTTP/1.1 407 x\r\n\r\n").await.ok()
    });
    let error = timed(&through(&locked.await, &secure)).await.unwrap_err().to_string();
    assert!(error.contains("through the proxy") && error.contains("407"), "{error}");
}

#[tokio::test]
async fn a_plain_connection_is_used_again_only_where_the_server_keeps_it() {
    let mock = MockEndpoint::start(Behavior::replying(|_| "yes"));
    let address = address_of(&mock);
    let keeping = Raw::start(move |socket| {
        let address = address.clone();
        async move { relay(socket, &address, "").await }
    });
    let closing = Raw::saying(format!("HTTP/1.1 200 OK\r\ncontent-length: {}\r\n\r\n{EVENT}", EVENT.len()));
    for (server, connections) in [(keeping.await, 1), (closing.await, 9)] {
        let client = server.client();
        timed(&client).await.unwrap();
        tokio::time::sleep(Duration::from_millis(200)).await;
        for _ in 0..8 {
            timed(&client).await.unwrap();
        }
        assert_eq!(server.connections(), connections);
    }
}

#[tokio::test]
async fn each_odd_response_ends_as_what_it_is() {
    for (response, expected) in [
        (format!("HTTP/1.1 103 Early\r\n\r\nHTTP/1.0 200 OK\r\n\r\n{EVENT}"), Ok("a")),
        (String::new(), Err("disconnect")),
        ("HTTP/1.1 204 No Content\r\n\r\n".into(), Err("disconnect")),
        ("SSH-2.0-OpenSSH\r\n".into(), Err("malformed")),
        (format!("HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n\r\n{EVENT}"), Err("malformed")),
        ("HTTP/1.1 502 Bad Gateway\r\ncontent-length: 99\r\n\r\ncut".into(), Err("server_error")),
    ] {
        let server = Raw::saying(response.clone()).await;
        let outcome = timed(&server.client()).await;
        assert_eq!(
            outcome.as_ref().map(|answer| &*answer.text).map_err(Error::cause),
            expected,
            "{response}"
        );
        assert_eq!(server.connections(), 1);
    }
}
