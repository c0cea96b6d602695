//! What sandboxed code may do.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

/// By default, code reads the system's programs and libraries, and writes only in its scratch folder, which is
/// also its `HOME` and `TMPDIR`. No policy opens the network.
#[derive(Debug, Clone, Default)]
pub struct Policy {
    /// Further folders or files to read and run.
    pub readable: Vec<PathBuf>,
    /// Further folders to write. The program starts in the first, or else in its scratch folder.
    pub writable: Vec<PathBuf>,
    /// Nothing of our own environment is passed on.
    pub env: Vec<(OsString, OsString)>,
    /// What Python's `multiprocessing` needs: the host's shared memory, and sockets in the writable folders.
    pub multiprocessing: bool,
    pub limits: Limits,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Limits {
    /// Of each process, in whole seconds. A busy machine does not use it up.
    pub cpu: Duration,
    /// Ends code that waits for ever.
    pub wall: Duration,
    /// Of all processes together, and of the address space of each.
    pub memory_bytes: u64,
    /// Alive at once, threads included.
    pub processes: usize,
    /// What the writable folders may grow by.
    pub disk_bytes: u64,
    pub output_bytes: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            memory_bytes: 1 << 30,
            processes: 128,
            disk_bytes: 64 << 20,
            output_bytes: 1 << 20,
            cpu: Duration::from_secs(10),
            wall: Duration::from_secs(60),
        }
    }
}

/// The limit at which code was stopped.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum Limit {
    #[error("it ran out of CPU time")]
    Cpu,
    #[error("it did not end in time")]
    Wall,
    #[error("it took too much memory")]
    Memory,
    #[error("it started too many processes or threads")]
    Processes,
    #[error("it wrote too much to disk")]
    Disk,
    #[error("it printed too much")]
    Output,
}
