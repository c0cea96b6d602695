//! A member's way to its controller: joining, connecting and renewing.

use super::{Error, Membership, SERVER_NAME, Token, tls};
use crate::wire::{self, door_client::DoorClient};
use crate::{KEEPALIVE_PERIOD, KEEPALIVE_TIMEOUT, PROTOCOL, WINDOW_BYTES, root_cause};
use futures::stream::{FuturesUnordered, StreamExt};
use hyper_util::rt::TokioIo;
use jiff::{SignedDuration, Timestamp};
use llmfleet_common::{AgentRun, FileContext};
use rcgen::{CertificateParams, KeyPair};
use rustls::pki_types::{PrivateKeyDer, ServerName};
use rustls::{CertificateError, ClientConfig};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;
use tokio::net::TcpStream;
use tokio_rustls::{TlsConnector, client::TlsStream};
use tonic::Code;
use tonic::transport::{Channel, Endpoint};

const CONNECT_TIME: Duration = Duration::from_secs(8);
/// Each further address is tried this much later, so that the first one that works is the only one used.
const STAGGER: Duration = Duration::from_millis(250);
const MOST_ADDRESSES: usize = 12;

#[derive(Clone)]
pub struct Dialer {
    path: Arc<PathBuf>,
    /// Its first address is the one that last worked.
    membership: Arc<Mutex<Membership>>,
}

impl Dialer {
    /// `None` where this home has not joined.
    pub fn open(path: &Path) -> Result<Option<Self>, Error> {
        Ok(Membership::read(path)?
            .filter(|membership| membership.machine.is_some())
            .map(|membership| Self::new(path, membership)))
    }

    fn new(path: &Path, membership: Membership) -> Self {
        Self { path: Arc::new(path.into()), membership: Arc::new(Mutex::new(membership)) }
    }

    /// Joining again with the same token, or as the same member, spends nothing.
    pub async fn join(path: &Path, token: &Token, name: &str) -> Result<Self, Error> {
        let known = Membership::read(path)?;
        if let Some(mut known) = known.clone().filter(|known| known.authority == token.authority) {
            let is_same_token = known.token == token.id();
            if is_same_token && known.machine.is_some() {
                return Ok(Self::new(path, known));
            }
            known.addresses = merged(&token.addresses, &known.addresses);
            known.token = token.id();
            let dialer = Self::new(path, known);
            match dialer.enrol(Some(token), name).await {
                // That key was removed, and a new token lets a new one in.
                Err(Error::Refused(_)) if !is_same_token => {}
                outcome => return outcome.map(|()| dialer),
            }
        }
        let dialer = Self::new(path, Membership::new(token)?);
        // Kept first, in case the answer is lost. A token that turns out wrong must not cost a membership.
        if known.is_none_or(|known| known.machine.is_none()) {
            dialer.lock().write(path)?;
        }
        dialer.enrol(Some(token), name).await?;
        Ok(dialer)
    }

    pub fn membership(&self) -> Membership {
        self.lock().clone()
    }

    fn lock(&self) -> MutexGuard<'_, Membership> {
        self.membership.lock().expect("nothing panics under this lock")
    }

    pub fn change(&self, change: impl FnOnce(&mut Membership)) -> Result<(), Error> {
        let mut membership = self.lock();
        let before = membership.clone();
        change(&mut membership);
        if *membership == before { Ok(()) } else { membership.write(&self.path) }
    }

    /// Makes this home a stranger again.
    pub fn forget(&self) -> Result<(), Error> {
        Ok(std::fs::remove_file(&*self.path).on_file("remove", &*self.path)?)
    }

    /// Tries `address` before the others.
    pub fn prefer(&self, address: &str) -> Result<(), Error> {
        self.change(|membership| membership.addresses = merged(&[address.into()], &membership.addresses))
    }

    /// Counts one start of the agent. A count that the controller has not seen is used again.
    pub fn start_run(&self) -> Result<AgentRun, Error> {
        self.change(|membership| {
            if std::mem::take(&mut membership.is_run_known) {
                membership.run = membership.run.next();
            }
        })?;
        Ok(self.lock().run)
    }

    /// The controller has accepted this run, and says where it can be found.
    pub fn welcomed(&self, addresses: &[String]) -> Result<(), Error> {
        self.change(|membership| {
            let (working, others) = membership.addresses.split_at(1);
            membership.addresses = merged(&merged(working, addresses), others);
            membership.is_run_known = true;
        })
    }

    /// Needs no valid certificate, so it also serves a machine that was off for a year.
    pub async fn renew_if_due(&self) -> Result<(), Error> {
        let is_due = Timestamp::now() >= self.lock().renew_after;
        if is_due { self.enrol(None, "").await } else { Ok(()) }
    }

    async fn enrol(&self, token: Option<&Token>, name: &str) -> Result<(), Error> {
        let request = CertificateParams::default().serialize_request(&KeyPair::try_from(&self.key()?)?)?;
        let application = wire::Application {
            protocol: PROTOCOL,
            certificate_request: request.der().to_vec(),
            secret: token.map(|token| token.secret.to_vec()),
            name: name.into(),
        };
        let answer = DoorClient::new(self.channel_as(false)).enrol(application).await.map_err(|status| {
            let is_wrong_controller = root_cause(&status).contains(WRONG_CONTROLLER);
            match status.code() {
                Code::PermissionDenied | Code::FailedPrecondition => Error::Refused(root_cause(&status)),
                _ if is_wrong_controller => Error::Refused(root_cause(&status)),
                _ => Error::Unreachable(root_cause(&status)),
            }
        })?;
        let pass = answer.into_inner();
        self.change(|membership| {
            membership.machine = pass.machine.parse().ok();
            membership.certificate = hex::encode(pass.certificate);
            membership.renew_after = Timestamp::now() + SignedDuration::from_secs(pass.renew_after_s.into());
            if token.is_some() && pass.name != name {
                membership.name = Some(pass.name);
            }
        })
    }

    fn key(&self) -> Result<PrivateKeyDer<'static>, Error> {
        hex::decode(&self.lock().key).ok().and_then(|der| der.try_into().ok()).ok_or_else(|| self.damaged())
    }

    fn damaged(&self) -> Error {
        Error::Damaged { path: self.path.to_path_buf(), remedy: "delete it, and join again with a new token" }
    }

    /// With the certificate as it is now.
    pub fn client_config(&self) -> Result<ClientConfig, Error> {
        let certificate = hex::decode(&self.lock().certificate).map_err(|_| self.damaged())?;
        let own = (certificate.into(), self.key()?);
        Ok(tls::client_config(self.lock().authority.clone(), Some(own))?)
    }

    /// Connects at each call that finds no connection, and notices a dead one by itself.
    pub fn channel(&self) -> Channel {
        self.channel_as(true)
    }

    /// Calls the controller, which changes nothing there, and returns the time by its clock.
    pub async fn knock(&self) -> Result<Option<Timestamp>, Error> {
        self.connect(true).await?;
        let refusal = DoorClient::new(self.channel()).enrol(wire::Application::default()).await.err();
        let date = refusal.as_ref().and_then(|status| status.metadata().get("date")?.to_str().ok());
        Ok(date.and_then(|date| jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(date).ok()))
    }

    fn channel_as(&self, is_member: bool) -> Channel {
        let dialer = self.clone();
        let connector = tower::service_fn(move |_| {
            let dialer = dialer.clone();
            async move { dialer.connect(is_member).await.map(TokioIo::new) }
        });
        // The connector does the TLS, so tonic must not.
        Endpoint::from_static("http://controller.llmfleet")
            .http2_keep_alive_interval(KEEPALIVE_PERIOD)
            .keep_alive_timeout(KEEPALIVE_TIMEOUT)
            .initial_stream_window_size(WINDOW_BYTES)
            .initial_connection_window_size(2 * WINDOW_BYTES)
            .connect_with_connector_lazy(connector)
    }

    async fn connect(&self, is_member: bool) -> Result<TlsStream<TcpStream>, Error> {
        let Membership { addresses, authority, .. } = self.lock().clone();
        let mut config = if is_member { self.client_config()? } else { tls::client_config(authority, None)? };
        config.alpn_protocols = vec![b"h2".into()];
        let connector = TlsConnector::from(Arc::new(config));
        let attempt = |(address, turn): (String, u32)| {
            let connector = connector.clone();
            async move {
                tokio::time::sleep(STAGGER * turn).await;
                let connected = tokio::time::timeout(CONNECT_TIME, handshake(&address, &connector)).await;
                (address, connected.unwrap_or_else(|_| Err(io::ErrorKind::TimedOut.into())))
            }
        };
        let mut attempts: FuturesUnordered<_> = addresses.into_iter().zip(0..).map(attempt).collect();
        let mut failures = Vec::new();
        while let Some((address, connected)) = attempts.next().await {
            match connected {
                Ok(stream) => {
                    let mut membership = self.lock();
                    membership.addresses = merged(&[address], &membership.addresses);
                    return Ok(stream);
                }
                Err(error) => failures.push((address, error)),
            }
        }
        Err(Error::Unreachable(explain(&failures)))
    }
}

async fn handshake(address: &str, connector: &TlsConnector) -> io::Result<TlsStream<TcpStream>> {
    let stream = TcpStream::connect(address).await?;
    stream.set_nodelay(true)?;
    connector.connect(ServerName::try_from(SERVER_NAME).map_err(io::Error::other)?, stream).await
}

const WRONG_CONTROLLER: &str = "is not the controller that made the token";

fn explain(failures: &[(String, io::Error)]) -> String {
    for (address, error) in failures {
        match error.get_ref().and_then(|inner| inner.downcast_ref()) {
            Some(rustls::Error::InvalidCertificate(CertificateError::UnknownIssuer)) => {
                return format!(
                    "{address} {WRONG_CONTROLLER}, since its CA differs; ask the right one for a token"
                );
            }
            Some(rustls::Error::InvalidCertificate(cause)) => {
                return format!(
                    "the certificate of {address} is not valid here ({cause}); check this machine's clock"
                );
            }
            _ => {}
        }
    }
    let mut tried: Vec<_> = failures.iter().map(|(address, error)| format!("{address}: {error}")).collect();
    tried.sort();
    format!(
        "cannot reach the controller ({}); check that it runs and that its port is open, or name its address with --controller",
        tried.join("; ")
    )
}

fn merged(first: &[String], then: &[String]) -> Vec<String> {
    let mut seen = std::collections::HashSet::new();
    first.iter().chain(then).filter(|address| seen.insert(*address)).take(MOST_ADDRESSES).cloned().collect()
}
