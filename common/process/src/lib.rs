//! Child processes that never outlive their parent, their scratch folders, and the locks that processes share.

mod file_lock;
mod group;
mod guarded;
mod host_lock;
mod run;
mod scratch;
mod spec;
mod tail;

pub use file_lock::FileLock;
pub use guarded::Guarded;
pub use host_lock::HostLock;
pub use run::{Output, run};
pub use scratch::Scratch;
pub use spec::Spec;
pub use tail::{log_tail, text_tail};

use llmfleet_common::FileError;
use std::{io, path::PathBuf, time::Duration};

#[derive(Debug, thiserror::Error)]
pub enum ProcessError {
    /// The program could not be started, or its log could not be written.
    #[error(transparent)]
    File(#[from] FileError),
    #[error("lost track of {}: {cause}", program.display())]
    Lost { program: PathBuf, cause: io::Error },
    #[error("{} did not finish within {limit:.0?} and was stopped", program.display())]
    TimedOut { program: PathBuf, limit: Duration, output_tail: String },
}
