//! The Unix socket on which a home's controller listens.

use llmfleet_common::{FileContext, FileError, Home};
use std::path::{Path, PathBuf};
use tempfile::TempDir;
use tonic::transport::{Channel, Endpoint};

/// A socket's address holds 103 bytes on macOS and 107 on Linux.
const MAX_PATH_BYTES: usize = 100;

pub struct HomeSocket {
    path: PathBuf,
    /// Holds a link to the socket's folder, where the real path is no address.
    _shortcut: Option<TempDir>,
}

impl HomeSocket {
    pub fn of(home: &Home) -> Result<Self, FileError> {
        let path = home.controller().join("socket");
        if path.to_str().is_some_and(|text| text.len() <= MAX_PATH_BYTES) {
            return Ok(Self { path, _shortcut: None });
        }
        let shortcut = tempfile::tempdir_in("/tmp").on_file("write", "/tmp")?;
        let link = shortcut.path().join("controller");
        std::os::unix::fs::symlink(home.controller(), &link).on_file("write", &link)?;
        Ok(Self { path: link.join("socket"), _shortcut: Some(shortcut) })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Connects at each call that finds no connection, so it outlives a change of controller.
    pub fn channel(&self) -> Channel {
        let address = format!("unix://{}", self.path.display());
        Endpoint::from_shared(address).expect("any path is a Unix address").connect_lazy()
    }
}
