//! What a sandbox's processes use.

use crate::platform;
use rustix::process::Pid;
use std::time::Duration;

#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Census {
    /// Processes and their threads, the dead included until they are reaped.
    pub tasks: usize,
    pub memory_bytes: u64,
    pub cpu: Duration,
    /// Whether one is running, or waits for a core or the disk.
    pub is_busy: bool,
}

impl Census {
    /// Of the group's members but its leader and `besides`.
    pub(crate) fn of(group: Pid, besides: Option<Pid>) -> Self {
        let members =
            platform::members(group).into_iter().filter(|&pid| pid != group && Some(pid) != besides);
        members.filter_map(platform::usage).fold(Self::default(), |sum, next| Self {
            tasks: sum.tasks + next.tasks,
            memory_bytes: sum.memory_bytes + next.memory_bytes,
            cpu: sum.cpu + next.cpu,
            is_busy: sum.is_busy || next.is_busy,
        })
    }
}
