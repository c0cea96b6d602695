//! Runs code that a model wrote.

mod policy;

pub use policy::{Limit, Limits, Policy};

use llmfleet_common::{FileError, Home};
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

#[derive(Debug, thiserror::Error)]
pub enum SandboxError {
    #[error("generated code is not run without a sandbox, and {0}")]
    Unavailable(String),
    #[error(transparent)]
    File(#[from] FileError),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Finished {
    pub ending: Ending,
    pub stdout: String,
    pub stderr: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum Ending {
    #[error("it exited with status {0}")]
    Exited(i32),
    #[error("it died of signal {0}")]
    Signalled(i32),
    #[error(transparent)]
    Stopped(Limit),
}

/// Whether this machine has a sandbox.
pub async fn check() -> Result<(), SandboxError> {
    todo!()
}

/// Runs `program`, an absolute path that the policy can read, to its end. It holds the shared host lock
/// meanwhile. Dropping the future ends all its processes.
pub async fn run(
    program: &Path,
    args: &[impl AsRef<OsStr> + Sync],
    stdin: &[u8],
    policy: &Policy,
) -> Result<Finished, SandboxError> {
    let _ = (program, args, stdin, policy);
    todo!()
}

/// An interpreter that works in the sandbox.
#[derive(Debug, Clone)]
pub struct Python {
    pub program: PathBuf,
    /// What it must read, for [`Policy::readable`].
    pub folders: Vec<PathBuf>,
}

impl Python {
    /// The one on `PATH`, or else one that it installs into the home.
    pub async fn find(home: &Home) -> Result<Self, SandboxError> {
        let _ = home;
        todo!()
    }

    /// A given one, such as a virtual environment's.
    pub async fn at(program: &Path) -> Result<Self, SandboxError> {
        let _ = program;
        todo!()
    }
}
