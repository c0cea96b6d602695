//! The controller: it plans sweeps, leases their jobs to agents and stores what comes back.
//!
//! Whoever holds a home's lock is its controller, and serves the home's socket to every other command.

mod access;
mod addresses;
mod amendments;
mod arena;
pub mod backup;
mod core;
mod desk;
mod examiner;
mod fleet;
mod inquiries;
mod jobs;
mod joining;
mod metrics;
mod network;
mod outcomes;
mod pages;
mod planning;
mod queries;
mod read_only;
mod relay;
mod results;
mod schedules;
mod service;
mod statuses;
mod summaries;
mod suspects;
mod sweeps;

pub use network::{FleetOptions, Ports};

use crate::core::{Core, Handle};
use access::{Admitted, Caller};
use futures::TryStreamExt;
use llmfleet_common::{FileContext, FileError, Home};
use llmfleet_process::FileLock;
use llmfleet_proto::HomeSocket;
use llmfleet_store::Store;
use network::Network;
use std::fs::{self, Permissions};
use std::net::SocketAddr;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use tokio::net::UnixListener;
use tokio::sync::watch;
use tokio::task::JoinHandle;
use tokio_stream::wrappers::UnixListenerStream;
use tokio_util::sync::{CancellationToken, DropGuard};

const AUTHORITY_FILE: &str = "authority.pem";

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    File(#[from] FileError),
    #[error(transparent)]
    Store(#[from] llmfleet_store::Error),
    #[error(transparent)]
    Journal(#[from] llmfleet_journal::Error),
    #[error(transparent)]
    Identity(#[from] llmfleet_proto::identity::Error),
    #[error("cannot listen on {address} ({cause}); stop what uses that port, or choose another with {flag}")]
    Listen { address: SocketAddr, flag: &'static str, cause: std::io::Error },
    #[error("{} is not a whole backup of llmfleet's, so nothing was restored", .0.display())]
    NotABackup(PathBuf),
    #[error("the controller stopped on a fault of its own: {0}")]
    Bug(#[from] tokio::task::JoinError),
}

/// Why a controller stopped.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Stopped {
    AsAsked,
    /// A backup is waiting, and the next start takes it.
    ToRestore,
}

pub struct Controller {
    home: Home,
    core: Handle,
    /// Ends with the core's outcome, once the store is closed and the lock is free.
    running: JoinHandle<Result<Stopped, llmfleet_store::Error>>,
    is_sweeping: watch::Receiver<bool>,
    _serving: DropGuard,
}

impl Controller {
    /// `None` while another process is the home's controller.
    ///
    /// Without `fleet` it is a command's own: it gives work only to agents inside commands.
    pub async fn start(home: &Home, fleet: Option<&FleetOptions>) -> Result<Option<Self>, Error> {
        let stand_in = if fleet.is_none() && read_only::is_read_only(home) {
            let Some(stand_in) = read_only::stand_in(home)? else { return Ok(None) };
            Some(stand_in)
        } else {
            None
        };
        let open = if stand_in.is_some() { Store::open_to_read } else { Store::open };
        let home = &stand_in.as_ref().map_or_else(|| home.clone(), |root| Home::new(root.path()));
        let folder = home.controller();
        make_private(&folder)?;
        let Some(lock) = FileLock::try_take(folder.join("lock"))? else { return Ok(None) };
        backup::take_staged(home)?;
        // Bound before the store opens, so that other commands wait in its queue.
        let socket = HomeSocket::of(home)?;
        fs::remove_file(socket.path()).ok();
        let listener = UnixListener::bind(socket.path()).on_file("listen on", folder.join("socket"))?;
        let network = fleet.map(|options| Network::new(home, options)).transpose()?;

        let (core, requests) = Handle::new();
        let (served, handle, fleet) = (home.clone(), core.clone(), network.as_ref().map(Network::fleet));
        let state =
            tokio::task::spawn_blocking(move || Core::new(open(&folder)?, served, handle, fleet)).await??;
        let (gate, is_sweeping) = (state.gate.clone(), state.is_sweeping.subscribe());
        let running = tokio::task::spawn_blocking(move || {
            let outcome = state.run(&requests);
            fs::remove_file(socket.path()).ok();
            drop((lock, stand_in));
            outcome
        });

        let serving = CancellationToken::new();
        let guard = serving.clone().drop_guard();
        let mut routes = service::routes(&core);
        if let Some(network) = network {
            routes = network.serve(routes, &core, gate, &serving)?;
        }
        let end = serving.clone();
        let owners = UnixListenerStream::new(listener)
            .map_ok(move |stream| Admitted::new(stream, Caller::Owner, end.clone()));
        tokio::spawn(
            tonic::transport::Server::builder()
                .add_routes(routes)
                .serve_with_incoming_shutdown(owners, serving.cancelled_owned()),
        );
        Ok(Some(Self { home: home.clone(), core, running, is_sweeping, _serving: guard }))
    }

    /// The one whose socket it serves, which for a read-only home is a stand-in.
    pub fn home(&self) -> &Home {
        &self.home
    }

    /// True while any sweep runs.
    pub fn is_sweeping(&self) -> watch::Receiver<bool> {
        self.is_sweeping.clone()
    }

    /// Serves until `stop` is ready, a backup is to be restored, or the store fails.
    pub async fn run_until(mut self, stop: impl Future<Output = ()>) -> Result<Stopped, Error> {
        tokio::select! {
            outcome = &mut self.running => return Ok(outcome??),
            () = stop => self.core.stop(),
        }
        Ok((&mut self.running).await??)
    }

    pub async fn stop(self) -> Result<(), Error> {
        self.run_until(async {}).await.map(drop)
    }
}

impl Drop for Controller {
    fn drop(&mut self) {
        self.core.stop();
    }
}

/// The folder's mode is what keeps other users from the socket, the keys and the results.
fn make_private(folder: &Path) -> Result<(), FileError> {
    fs::create_dir_all(folder).on_file("create", folder)?;
    fs::set_permissions(folder, Permissions::from_mode(0o700)).on_file("write", folder)
}
