//! What a fleet's controller serves beyond the home's socket.

use crate::access::Gate;
use crate::addresses::Addresses;
use crate::core::{Fleet, Handle};
use crate::{AUTHORITY_FILE, Error, metrics, relay, service};
use llmfleet_artifacts::Library;
use llmfleet_common::Home;
use llmfleet_proto::identity::Authority;
use llmfleet_proto::{KEEPALIVE_PERIOD, KEEPALIVE_TIMEOUT, WINDOW_BYTES};
use std::collections::BTreeMap;
use std::io;
use std::net::{SocketAddr, TcpListener, UdpSocket};
use std::sync::Arc;
use tokio_util::sync::CancellationToken;
use tonic::{service::Routes, transport::Server};

/// A thousand agents may come back in the same second.
const BACKLOG: u32 = 4096;
const STREAMS_PER_CONNECTION: u32 = 64;

pub struct FleetOptions {
    pub ports: Ports,
    /// Keeps the weights that pass through.
    pub library: Library,
    /// What tokens name in place of this machine's own addresses.
    pub advertised: Vec<String>,
    /// The runtime versions that the operator has chosen in this home.
    pub chosen_versions: Arc<dyn Fn() -> BTreeMap<String, String> + Send + Sync>,
}

/// Bound once, and kept while a controller starts again after a restore.
pub struct Ports {
    pub address: SocketAddr,
    tcp: TcpListener,
    /// Without it, weights go over TCP.
    udp: Option<UdpSocket>,
    metrics: Option<TcpListener>,
}

fn listen(address: SocketAddr, flag: &'static str) -> Result<TcpListener, Error> {
    let bind = || {
        let socket = if address.is_ipv4() {
            tokio::net::TcpSocket::new_v4()
        } else {
            tokio::net::TcpSocket::new_v6()
        }?;
        socket.set_reuseaddr(true)?;
        socket.bind(address)?;
        socket.listen(BACKLOG)?.into_std()
    };
    bind().map_err(|cause| Error::Listen { address, flag, cause })
}

impl Ports {
    pub fn bind(address: SocketAddr) -> Result<Self, Error> {
        let tcp = listen(address, "--listen")?;
        let address = tcp.local_addr().unwrap_or(address);
        let udp = UdpSocket::bind(address).inspect_err(|error| {
            tracing::warn!("weights go over TCP, since UDP {address} is not free: {error}")
        });
        Ok(Self { address, tcp, udp: udp.ok(), metrics: None })
    }

    /// Returns the address that it got.
    pub fn bind_metrics(&mut self, address: SocketAddr) -> Result<SocketAddr, Error> {
        Ok(self.metrics.insert(listen(address, "--metrics")?).local_addr().unwrap_or(address))
    }
}

pub(crate) struct Network<'a> {
    home: Home,
    options: &'a FleetOptions,
    authority: Arc<Authority>,
}

impl<'a> Network<'a> {
    pub(crate) fn new(home: &Home, options: &'a FleetOptions) -> Result<Self, Error> {
        Ok(Self {
            home: home.clone(),
            options,
            authority: Arc::new(Authority::open(&home.controller().join(AUTHORITY_FILE))?),
        })
    }

    pub(crate) fn fleet(&self) -> Fleet {
        Fleet {
            addresses: Addresses {
                listening: self.options.ports.address,
                advertised: self.options.advertised.clone(),
            },
            authority: self.authority.fingerprint(),
            chosen_versions: self.options.chosen_versions.clone(),
        }
    }

    /// Returns the routes with what it added, for the home's socket to serve too.
    pub(crate) fn serve(
        self,
        routes: Routes,
        core: &Handle,
        gate: Gate,
        serving: &CancellationToken,
    ) -> Result<Routes, Error> {
        let ports = &self.options.ports;
        let failed = |cause: io::Error| Error::Listen { address: ports.address, flag: "--listen", cause };
        let share = |listener: &TcpListener| {
            listener.try_clone().and_then(tokio::net::TcpListener::from_std).map_err(failed)
        };
        let routes = routes.add_service(service::door(core, self.authority.clone()));

        let relay = relay::new(&self.home, self.options.library.clone(), core);
        let routes = relay::add_service(routes, &relay, gate.clone());
        if let Some(socket) = &ports.udp {
            let socket = socket.try_clone().map_err(failed)?;
            relay::serve_quic(&relay, socket, self.authority.server_config()?, gate.clone(), serving.clone());
        }

        let members = gate.clone().accept(share(&ports.tcp)?, self.authority.server_config()?);
        let server = Server::builder()
            .http2_keepalive_interval(Some(KEEPALIVE_PERIOD))
            .http2_keepalive_timeout(Some(KEEPALIVE_TIMEOUT))
            .initial_stream_window_size(WINDOW_BYTES)
            .initial_connection_window_size(2 * WINDOW_BYTES)
            .max_concurrent_streams(STREAMS_PER_CONNECTION)
            .add_routes(routes.clone());
        let end = serving.clone();
        tokio::spawn(server.serve_with_incoming_shutdown(members, async move {
            end.cancelled().await;
            gate.close();
        }));
        if let Some(listener) = &ports.metrics {
            let server = axum::serve(share(listener)?, metrics::router(core.clone()));
            tokio::spawn(server.with_graceful_shutdown(serving.clone().cancelled_owned()).into_future());
        }
        Ok(routes)
    }
}
