//! Who is who in a fleet: the controller's CA, tokens, and what a member keeps.
//!
//! A member is known by its key. Its certificate only gets it through the TLS handshake, and may be renewed
//! by whoever has that key, for as long as the controller has not removed it.

mod authority;
mod dialer;
mod membership;
mod tls;
mod token;

pub use authority::{Authority, Issued, key_id};
pub use dialer::Dialer;
pub use membership::Membership;
pub use tls::SERVER_NAME;
pub use token::{Token, check_address};

use llmfleet_common::{FileContext, FileError};
use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    File(#[from] FileError),
    #[error("{} is damaged; {remedy}", path.display())]
    Damaged { path: PathBuf, remedy: &'static str },
    #[error("cannot make a certificate: {0}")]
    Certificate(#[from] rcgen::Error),
    #[error("cannot set up TLS: {0}")]
    Tls(#[from] rustls::Error),
    #[error("{0}")]
    Unreachable(String),
    /// Trying again would change nothing.
    #[error("{0}")]
    Refused(String),
}

/// Replaces the file whole, readable by its owner alone.
pub fn write_secret(path: &Path, content: &[u8]) -> Result<(), FileError> {
    let folder = path.parent().unwrap_or(path);
    let write = || {
        std::fs::create_dir_all(folder)?;
        let mut draft = tempfile::NamedTempFile::new_in(folder)?;
        draft.write_all(content)?;
        draft.as_file().sync_all()?;
        draft.persist(path)?;
        File::open(folder)?.sync_all()
    };
    write().on_file("write", path)
}
