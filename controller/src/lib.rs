//! The controller: it plans sweeps, leases their jobs to agents and stores what comes back.
//!
//! Whoever holds a home's lock is its controller, and serves the home's socket to every other command.

mod core;
mod fleet;
mod jobs;
mod planning;
mod queries;
mod service;
mod sweeps;

use crate::core::{Core, Handle};
use llmfleet_common::{FileContext, FileError, Home};
use llmfleet_process::FileLock;
use llmfleet_proto::HomeSocket;
use llmfleet_store::Store;
use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use tokio::net::UnixListener;
use tokio::task::JoinHandle;
use tokio_stream::wrappers::UnixListenerStream;
use tokio_util::sync::{CancellationToken, DropGuard};
use tonic::transport::Server;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    File(#[from] FileError),
    #[error(transparent)]
    Store(#[from] llmfleet_store::Error),
    #[error("the controller stopped on a fault of its own: {0}")]
    Bug(#[from] tokio::task::JoinError),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// Serves the fleet's agents and runs the fleet's sweeps.
    Fleet,
    /// Started by a command for its own use. It gives work only to agents inside commands.
    Command,
}

pub struct Controller {
    core: Handle,
    /// Ends with the core's outcome, once the store is closed and the lock is free.
    running: JoinHandle<Result<(), llmfleet_store::Error>>,
    _serving: DropGuard,
}

impl Controller {
    /// `None` while another process is the home's controller.
    pub async fn start(home: &Home, role: Role) -> Result<Option<Self>, Error> {
        let folder = home.controller();
        make_private(&folder)?;
        let Some(lock) = FileLock::try_take(folder.join("lock"))? else { return Ok(None) };
        // Bound before the store opens, so that other commands wait in its queue.
        let socket = HomeSocket::of(home)?;
        fs::remove_file(socket.path()).ok();
        let listener = UnixListener::bind(socket.path()).on_file("listen on", folder.join("socket"))?;

        let state = tokio::task::spawn_blocking(move || Core::new(Store::open(&folder)?, role)).await??;
        let (core, requests) = Handle::new();
        let running = tokio::task::spawn_blocking(move || {
            let outcome = state.run(&requests);
            fs::remove_file(socket.path()).ok();
            drop(lock);
            outcome
        });
        let serving = CancellationToken::new();
        let server = Server::builder().add_routes(service::routes(&core));
        tokio::spawn(server.serve_with_incoming_shutdown(
            UnixListenerStream::new(listener),
            serving.clone().cancelled_owned(),
        ));
        Ok(Some(Self { core, running, _serving: serving.drop_guard() }))
    }

    /// Serves until `stop` is ready, or the store fails.
    pub async fn run_until(mut self, stop: impl Future<Output = ()>) -> Result<(), Error> {
        tokio::select! {
            outcome = &mut self.running => return Ok(outcome??),
            () = stop => self.core.stop(),
        }
        Ok((&mut self.running).await??)
    }

    pub async fn stop(self) -> Result<(), Error> {
        self.run_until(async {}).await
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
