//! Each stream holds a file descriptor.

use super::LoadError;
use llmfleet_common::Pacing;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

/// For the store, the logs and the sensors.
const SPARE: u64 = 96;
/// Bounds the backlog, and with it the memory, of a rate that the server cannot keep up with.
const USUAL_CAP: u32 = 10_000;

pub(super) fn most_streams(pacing: Pacing) -> u32 {
    pacing.concurrency().unwrap_or(USUAL_CAP)
}

/// Raises the soft limit. A rate may never need its whole cap, so it finds out as it goes.
pub(super) fn make_room(pacing: Pacing) -> Result<(), LoadError> {
    let streams = most_streams(pacing);
    let needed = u64::from(streams) + SPARE;
    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    let (soft, allowed) = (current.unwrap_or(u64::MAX), needed.min(maximum.unwrap_or(u64::MAX)));
    let is_raised =
        soft < allowed && setrlimit(Resource::Nofile, Rlimit { current: Some(allowed), maximum }).is_ok();
    let limit = if is_raised { allowed } else { soft };
    if limit < needed && matches!(pacing, Pacing::Users { .. } | Pacing::Batch { .. }) {
        return Err(LoadError::Descriptors { streams, limit, needed });
    }
    // Linux holds a thread up for milliseconds each time the table of descriptors doubles, so it grows now.
    drop(rustix::io::fcntl_dupfd_cloexec(std::io::stderr(), limit.min(needed) as i32 - 1));
    Ok(())
}
