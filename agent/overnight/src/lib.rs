//! When an agent works, and what it sets aside meanwhile.

mod awake;
mod cluster;
mod config;
pub mod env_file;
mod hours;
mod pause;

pub use awake::KeepAwake;
pub use cluster::{cluster_labels, slurm_end};
pub use config::Config;
pub use pause::{Paused, restore_leftovers};

use llmfleet_common::FileError;
use std::path::PathBuf;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    File(#[from] FileError),
    #[error("cannot stop {service}: {cause}; check `overnight.pause` in agent.yaml")]
    Stop { service: String, cause: String },
    #[error("cannot start {service} again: {cause}; this is tried every minute until it works or {} is deleted", record.display())]
    Restore { service: String, cause: String, record: PathBuf },
    #[error("another process still stops or starts the services of {}; see the log in that folder", .0.display())]
    Busy(PathBuf),
}

pub type Result<T> = std::result::Result<T, Error>;
