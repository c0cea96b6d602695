//! Who is calling. It is settled when a connection is accepted, and the connection ends with its pass.

use futures::stream::{Stream, StreamExt};
use llmfleet_common::{MachineId, Pass, PassKind, Sha256};
use llmfleet_proto::identity::key_id;
use rustls::pki_types::CertificateDer;
use std::collections::HashMap;
use std::io;
use std::pin::Pin;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock};
use std::task::{Context, Poll};
use std::time::Duration;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::{TlsAcceptor, server::TlsStream};
use tokio_stream::wrappers::TcpListenerStream;
use tokio_util::sync::{CancellationToken, WaitForCancellationFutureOwned};
use tonic::transport::server::Connected;
use tonic::{Request, Status};

const HANDSHAKE_TIME: Duration = Duration::from_secs(10);
const HANDSHAKES_AT_ONCE: usize = 2048;
/// Without a pause, running out of file handles would spin.
const PAUSE_AFTER_ERROR: Duration = Duration::from_millis(100);
/// A caller without a pass has time to enrol or to hear why not.
const STRANGER_TIME: Duration = Duration::from_secs(30);

pub(crate) const REMOVED: &str =
    "this machine is not in the fleet any more; join again with a new token from `llmfleet fleet invite`";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Caller {
    /// On the home's socket, which only its owner can open.
    Owner,
    Operator,
    Agent(MachineId),
    /// With a certificate of ours, and no pass.
    Removed,
    Stranger,
}

impl Caller {
    pub(crate) fn of<Body>(request: &Request<Body>) -> Self {
        request.extensions().get().copied().unwrap_or(Self::Stranger)
    }

    pub(crate) fn operates(self) -> bool {
        matches!(self, Self::Owner | Self::Operator)
    }

    pub(crate) fn is_member(self) -> bool {
        !matches!(self, Self::Removed | Self::Stranger)
    }

    pub(crate) fn refusal(self) -> Status {
        match self {
            Self::Removed => Status::permission_denied(REMOVED),
            Self::Stranger => Status::unauthenticated("this needs a certificate; join with a token first"),
            _ => Status::permission_denied("this certificate does not allow that"),
        }
    }
}

/// Refuses a request before its body is read.
pub(crate) fn only(
    is_allowed: fn(Caller) -> bool,
) -> impl FnMut(Request<()>) -> Result<Request<()>, Status> + Clone {
    move |request| {
        let caller = Caller::of(&request);
        if is_allowed(caller) { Ok(request) } else { Err(caller.refusal()) }
    }
}

/// The passes that are valid, kept by the core for the listeners to read.
#[derive(Clone, Default)]
pub(crate) struct Gate {
    passes: Arc<Mutex<HashMap<Sha256, (Caller, CancellationToken)>>>,
    /// The agent on the home's socket, which has no pass.
    pub own_machine: Arc<OnceLock<MachineId>>,
}

impl Gate {
    fn passes(&self) -> MutexGuard<'_, HashMap<Sha256, (Caller, CancellationToken)>> {
        self.passes.lock().expect("nothing panics under this lock")
    }

    pub(crate) fn update(&self, pass: &Pass) {
        let caller =
            if pass.kind == PassKind::Agent { Caller::Agent(pass.machine) } else { Caller::Operator };
        if !pass.is_revoked {
            self.passes().entry(pass.key.clone()).or_insert((caller, CancellationToken::new()));
        } else if let Some((_, connections)) = self.passes().remove(&pass.key) {
            connections.cancel();
        }
    }

    /// Ends every member's connections.
    pub(crate) fn close(&self) {
        self.passes().values().for_each(|(_, connections)| connections.cancel());
    }

    /// The token is cancelled when the pass is revoked.
    pub(crate) fn admit(&self, certificate: &CertificateDer) -> Option<(Caller, CancellationToken)> {
        self.passes().get(&key_id(certificate).ok()?).cloned()
    }

    pub(crate) fn accept(
        self,
        listener: TcpListener,
        mut config: rustls::ServerConfig,
    ) -> impl Stream<Item = io::Result<Admitted<TlsStream<TcpStream>>>> {
        config.alpn_protocols = vec![b"h2".into()];
        let acceptor = TlsAcceptor::from(Arc::new(config));
        let handshakes = TcpListenerStream::new(listener).then(async |accepted| {
            if accepted.is_err() {
                tokio::time::sleep(PAUSE_AFTER_ERROR).await;
            }
            accepted
        });
        let handshakes = handshakes
            .map(move |accepted| tokio::spawn(self.clone().shake_hands(acceptor.clone(), accepted)));
        handshakes
            .buffer_unordered(HANDSHAKES_AT_ONCE)
            .filter_map(async |admitted| admitted.ok().flatten().map(Ok))
    }

    async fn shake_hands(
        self,
        acceptor: TlsAcceptor,
        accepted: io::Result<TcpStream>,
    ) -> Option<Admitted<TlsStream<TcpStream>>> {
        let stream =
            accepted.inspect_err(|error| tracing::warn!("cannot accept a connection: {error}")).ok()?;
        stream.set_nodelay(true).ok()?;
        let stream = tokio::time::timeout(HANDSHAKE_TIME, acceptor.accept(stream)).await.ok()?.ok()?;
        let certificate = stream.get_ref().1.peer_certificates().and_then(<[_]>::first);
        let (caller, end) =
            certificate.and_then(|certificate| self.admit(certificate)).unwrap_or_else(|| {
                let end = CancellationToken::new();
                let when_dropped = end.clone().drop_guard();
                tokio::spawn(async {
                    tokio::time::sleep(STRANGER_TIME).await;
                    drop(when_dropped);
                });
                (if certificate.is_some() { Caller::Removed } else { Caller::Stranger }, end)
            });
        Some(Admitted::new(stream, caller, end))
    }
}

/// A connection that tells each request who made it, and fails once `end` is cancelled.
pub(crate) struct Admitted<Io> {
    io: Io,
    caller: Caller,
    end: Pin<Box<WaitForCancellationFutureOwned>>,
}

impl<Io> Admitted<Io> {
    pub(crate) fn new(io: Io, caller: Caller, end: CancellationToken) -> Self {
        Self { io, caller, end: Box::pin(end.cancelled_owned()) }
    }
}

impl<Io> Connected for Admitted<Io> {
    type ConnectInfo = Caller;

    fn connect_info(&self) -> Caller {
        self.caller
    }
}

impl<Io: AsyncRead + Unpin> AsyncRead for Admitted<Io> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        if self.end.as_mut().poll(context).is_ready() {
            return Poll::Ready(Err(io::ErrorKind::ConnectionAborted.into()));
        }
        Pin::new(&mut self.io).poll_read(context, buffer)
    }
}

impl<Io: AsyncWrite + Unpin> AsyncWrite for Admitted<Io> {
    fn poll_write(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.io).poll_write(context, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.io).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.io).poll_shutdown(context)
    }
}
