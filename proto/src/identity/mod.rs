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

use llmfleet_common::FileError;
use std::path::PathBuf;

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
