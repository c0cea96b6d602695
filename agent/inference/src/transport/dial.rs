//! Opens a connection: the name, any proxy, and TLS.

use super::{Response, Socket, tls};
use crate::{Error, Result};
use hyper_util::client::proxy::matcher::Matcher;
use llmfleet_common::Endpoint;
use rustix::io::Errno;
use rustls::pki_types::ServerName;
use std::io;
use std::net::SocketAddr;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};
use tokio::io::AsyncWriteExt;
use tokio::net::{TcpStream, lookup_host};
use tokio::sync::Mutex;
use tokio::time::timeout;
use tokio_rustls::TlsConnector;
use url::{Host, Position, Url};

const CONNECT_TIME: Duration = Duration::from_secs(20);
/// For each of a name's addresses but the last.
const ADDRESS_TIME: Duration = Duration::from_secs(4);
const NAME_LIFETIME: Duration = Duration::from_secs(60);

pub(super) struct Dialer {
    server: Url,
    proxy: Option<Proxy>,
    tls: Option<TlsConnector>,
    /// Of the first hop. Each look-up takes a thread, so a thousand streams share one.
    addresses: Mutex<Option<(Instant, Vec<SocketAddr>)>>,
    /// Which of them answered last.
    working: AtomicUsize,
}

struct Proxy {
    url: Url,
    /// A whole header line, or nothing.
    authorization: String,
}

impl Proxy {
    /// The endpoint's own, else the environment's, which no call to this machine goes through.
    fn for_server(server: &Url, own: Option<&str>) -> Result<Option<Self>> {
        let matcher = match own {
            Some(own) => Matcher::builder().all(own).build_lossy(),
            None if is_loopback(server) => return Ok(None),
            None => Matcher::from_system(),
        };
        let origin = server.origin().ascii_serialization().parse().ok();
        let Some(found) = origin.and_then(|origin| matcher.intercept(&origin)) else { return Ok(None) };
        let url = Url::parse(&found.uri().to_string()).ok().filter(|url| url.scheme().starts_with("http"));
        let url = url.ok_or_else(|| Error::Setup("the proxy is not an http:// or https:// one".into()))?;
        let basic = found.basic_auth().and_then(|value| value.to_str().ok());
        let authorization =
            basic.map(|basic| format!("Proxy-Authorization: {basic}\r\n")).unwrap_or_default();
        Ok(Some(Self { url, authorization }))
    }
}

impl Dialer {
    pub(super) fn new(server: &Url, endpoint: Option<&Endpoint>) -> Result<Self> {
        let proxy = Proxy::for_server(server, endpoint.and_then(|endpoint| endpoint.proxy.as_deref()))?;
        let needs_tls = proxy.iter().map(|proxy| &proxy.url).chain([server]).any(is_secure);
        let ca_file = endpoint.and_then(|endpoint| endpoint.ca_file.as_deref());
        let tls = needs_tls.then(|| tls::connector(ca_file)).transpose()?;
        Ok(Self { server: server.clone(), proxy, tls, addresses: Mutex::default(), working: 0.into() })
    }

    pub(super) fn opening(&self, method: &str, url: &Url) -> String {
        let (host, path) = (
            &url[Position::BeforeHost..Position::AfterPort],
            &url[Position::BeforePath..Position::AfterQuery],
        );
        match self.proxy.as_ref().filter(|_| !is_secure(url)) {
            Some(proxy) => {
                format!("{method} http://{host}{path} HTTP/1.1\r\nHost: {host}\r\n{}", proxy.authorization)
            }
            None => format!("{method} {path} HTTP/1.1\r\nHost: {host}\r\n"),
        }
    }

    pub(super) async fn connect(&self, shown: &str) -> Result<Socket> {
        // A plain server may wait in silence for a TLS greeting to become a request.
        let hint = if is_secure(&self.server) { ", or it wants http://" } else { "" };
        let late = || io::Error::other(format!("it took no connection in time{hint}"));
        let connected = timeout(CONNECT_TIME, self.open()).await.unwrap_or_else(|_| Err(late()));
        connected.map_err(|error| self.explain(&error, shown.to_owned()))
    }

    async fn open(&self) -> io::Result<Socket> {
        let first_hop = self.proxy.as_ref().map_or(&self.server, |proxy| &proxy.url);
        let stream = self.reach(first_hop).await?;
        stream.set_nodelay(true)?;
        let mut socket = self.secure(Box::new(stream), first_hop).await?;
        let Some(proxy) = self.proxy.as_ref().filter(|_| is_secure(&self.server)) else { return Ok(socket) };
        let server = authority(&self.server);
        let request = format!("CONNECT {server} HTTP/1.1\r\nHost: {server}\r\n{}\r\n", proxy.authorization);
        socket.write_all(request.as_bytes()).await?;
        socket.flush().await?;
        match Response::receive(socket, None).await {
            Ok(Some(Response { head, socket, .. })) if head.status < 300 => {
                self.secure(socket, &self.server).await
            }
            Ok(Some(refusal)) => Err(io::Error::other(format!("it answered {}", refusal.head.status))),
            _ => Err(io::Error::other("it opened no tunnel")),
        }
    }

    async fn reach(&self, url: &Url) -> io::Result<TcpStream> {
        let addresses = self.look_up(url).await?;
        let first = self.working.load(Relaxed);
        let mut failure = io::Error::other("the name has no address");
        for tried in 0..addresses.len() {
            let index = (first + tried) % addresses.len();
            let wait = if tried + 1 < addresses.len() { ADDRESS_TIME } else { CONNECT_TIME };
            match timeout(wait, TcpStream::connect(addresses[index])).await {
                Ok(Ok(stream)) => {
                    self.working.store(index, Relaxed);
                    return Ok(stream);
                }
                // A machine without IPv6 has no address to call from, which is no lack of ports.
                Ok(Err(error))
                    if addresses[index].is_ipv6() && error.kind() == io::ErrorKind::AddrNotAvailable =>
                {
                    if tried == 0 {
                        failure = error;
                    }
                }
                Ok(Err(error)) if shortage(&error).is_some() => return Err(error),
                Ok(Err(error)) => failure = error,
                Err(_) => failure = io::ErrorKind::TimedOut.into(),
            }
        }
        Err(failure)
    }

    async fn look_up(&self, url: &Url) -> io::Result<Vec<SocketAddr>> {
        let mut known = self.addresses.lock().await;
        if known.as_ref().is_none_or(|(since, _)| since.elapsed() > NAME_LIFETIME) {
            // A look-up also fails for want of descriptors, and the old addresses then show the true cause.
            let addresses = match lookup_host(authority(url)).await {
                Ok(found) => found.collect(),
                Err(error) => known.take().ok_or(error)?.1,
            };
            *known = Some((Instant::now(), addresses));
        }
        Ok(known.iter().flat_map(|(_, addresses)| addresses).copied().collect())
    }

    async fn secure(&self, socket: Socket, url: &Url) -> io::Result<Socket> {
        let Some(tls) = self.tls.as_ref().filter(|_| is_secure(url)) else { return Ok(socket) };
        let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
        let name = ServerName::try_from(host.to_owned()).map_err(io::Error::other)?;
        Ok(Box::new(tls.connect(name, socket).await?))
    }

    fn explain(&self, error: &io::Error, url: String) -> Error {
        if let Some(shortage) = shortage(error) {
            return Error::ClientLimit(shortage);
        }
        match (error.get_ref().and_then(|inner| inner.downcast_ref()), &self.proxy) {
            (Some(rustls::Error::InvalidCertificate(cause)), _) => {
                Error::Certificate { url, cause: cause.to_string() }
            }
            (Some(cause), _) => Error::Tls { url, cause: cause.to_string() },
            (None, Some(proxy)) => Error::Unreachable {
                url,
                cause: format!("through the proxy {}: {error}", authority(&proxy.url)),
            },
            (None, None) => Error::Unreachable { url, cause: error.to_string() },
        }
    }
}

fn shortage(error: &io::Error) -> Option<&'static str> {
    match Errno::from_io_error(error)? {
        Errno::MFILE | Errno::NFILE => Some("file descriptors; raise `ulimit -n`, or use fewer streams"),
        Errno::ADDRNOTAVAIL | Errno::ADDRINUSE => {
            Some("local ports; widen their range, or use fewer streams")
        }
        Errno::NOBUFS | Errno::NOMEM => Some("memory for sockets; use fewer streams"),
        _ => None,
    }
}

fn is_secure(url: &Url) -> bool {
    url.scheme() == "https"
}

fn authority(url: &Url) -> String {
    format!("{}:{}", url.host_str().unwrap_or_default(), url.port_or_known_default().unwrap_or_default())
}

fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Ipv4(address)) => address.is_loopback() || address.is_unspecified(),
        Some(Host::Ipv6(address)) => address.to_canonical().is_loopback() || address.is_unspecified(),
        Some(Host::Domain(name)) => name == "localhost" || name.ends_with(".localhost"),
        None => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_this_machine_goes_around_the_proxy() {
        let direct = |url| is_loopback(&Url::parse(url).unwrap());
        let local = ["http://LOCALHOST:1/v1", "http://127.0.0.2", "http://[::1]:8", "http://0.0.0.0:8000"];
        assert!(local.into_iter().all(direct));
        assert!(!["https://localhost.example", "http://192.0.2.1"].into_iter().any(direct));
    }

    #[test]
    fn a_lack_of_descriptors_or_ports_is_the_clients_limit() {
        let dialer = Dialer::new(&Url::parse("http://localhost").unwrap(), None).unwrap();
        let blames_us = |errno: Errno| dialer.explain(&errno.into(), String::new()).is_client_limit();
        assert!(blames_us(Errno::MFILE) && blames_us(Errno::ADDRNOTAVAIL) && !blames_us(Errno::CONNREFUSED));
    }
}
