//! A hub, and links that can be cut.

use axum::body::{Body, Bytes};
use axum::http::Uri;
use futures::{StreamExt, stream};
use llmfleet_common::{Origin, Sha256, Weights};
use std::collections::HashMap;
use std::net::SocketAddr;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;
use tokio::net::{TcpListener, TcpStream, UdpSocket};
use tokio::sync::watch;

#[derive(Clone, Default)]
pub(crate) struct Hub {
    pub url: String,
    files: Arc<Mutex<HashMap<String, Bytes>>>,
    requests: Arc<AtomicUsize>,
}

impl Hub {
    /// Pauses in the middle of each file.
    pub(crate) async fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let hub = Self { url: format!("http://{}", listener.local_addr().unwrap()), ..Self::default() };
        let served = hub.clone();
        let router = axum::Router::new().fallback(move |uri: Uri| async move {
            served.requests.fetch_add(1, Ordering::Relaxed);
            let mut first = served.files.lock().unwrap()[uri.path().rsplit('/').next().unwrap()].clone();
            let second = first.split_off(first.len() / 2);
            let second = async {
                tokio::time::sleep(Duration::from_millis(500)).await;
                second
            };
            Body::from_stream(stream::iter([first]).chain(stream::once(second)).map(Ok::<_, std::io::Error>))
        });
        tokio::spawn(async { axum::serve(listener, router).await });
        hub
    }

    pub(crate) fn publish(&self, name: &str, content: &[u8]) -> Weights {
        self.files.lock().unwrap().insert(name.into(), Bytes::copy_from_slice(content));
        let origin = Origin::Hub { repo: "maker/model".into(), commit: "1".repeat(40) };
        crate::fleet::weights_of(name, content.len() as u64, Sha256::of(content), origin)
    }

    pub(crate) fn requests(&self) -> usize {
        self.requests.load(Ordering::Relaxed)
    }
}

/// Passes one client's datagrams until `budget` bytes have gone either way. It counts what the client sends.
pub(crate) async fn udp_link(to: SocketAddr, budget: usize) -> (SocketAddr, Arc<AtomicUsize>) {
    let socket = UdpSocket::bind("127.0.0.1:0").await.unwrap();
    let (address, sent) = (socket.local_addr().unwrap(), Arc::new(AtomicUsize::new(0)));
    let counted = sent.clone();
    tokio::spawn(async move {
        let (mut datagram, mut client, mut passed) = (vec![0; 1 << 16], to, 0);
        while let Ok((length, from)) = socket.recv_from(&mut datagram).await {
            if from != to {
                client = from;
                counted.fetch_add(1, Ordering::Relaxed);
            }
            passed += length;
            if passed <= budget {
                let _ = socket.send_to(&datagram[..length], if from == to { client } else { to }).await;
            }
        }
    });
    (address, sent)
}

/// Passes connections to the newest address, and cuts them when it changes.
pub(crate) async fn tcp_link(to: Option<SocketAddr>) -> (SocketAddr, watch::Sender<Option<SocketAddr>>) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let (address, (redirect, target)) = (listener.local_addr().unwrap(), watch::channel(to));
    tokio::spawn(async move {
        while let Ok((mut near, _)) = listener.accept().await {
            let mut target = target.clone();
            tokio::spawn(async move {
                let to = (*target.borrow_and_update())?;
                let mut far = TcpStream::connect(to).await.ok()?;
                tokio::select! {
                    _ = tokio::io::copy_bidirectional(&mut near, &mut far) => Some(()),
                    _ = target.changed() => None,
                }
            });
        }
    });
    (address, redirect)
}
