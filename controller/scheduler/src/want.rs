//! What sweeps ask for.

use crate::Time;
use llmfleet_common::Worker;
use std::sync::Arc;

#[derive(Debug, Clone, Copy, Default)]
pub struct Terms {
    /// A higher one goes first. Among equals the older sweep does.
    pub priority: i32,
    /// Only what is expected to end by then starts, in the order of positions.
    pub deadline: Option<Time>,
    /// Tries the setup of each position once before any long work.
    pub preflight: bool,
    /// Until then, work that no worker suits waits for one to join.
    pub awaits_workers_until: Time,
}

/// One sweep's unfinished tasks in one group.
#[derive(Debug, Clone, PartialEq)]
pub struct Want<TaskId> {
    /// In the order in which a worker runs them.
    pub tasks: Vec<Task<TaskId>>,
    pub setup_seconds: f64,
    /// Those that can do it, sorted.
    pub workers: Arc<[Worker]>,
    /// Names what the setup needs. A worker that already holds it is preferred.
    pub files: Option<String>,
    /// Names something that only one job in the fleet may use at a time.
    pub claim: Option<String>,
    /// Groups that are compared with each other share a position.
    pub position: usize,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Task<TaskId> {
    pub id: TaskId,
    /// Neighbours with the same number share their work, so they are never parted.
    pub bundle: u32,
    pub seconds: f64,
}

impl<TaskId: Eq> Want<TaskId> {
    pub fn suits(&self, worker: Worker) -> bool {
        self.workers.binary_search(&worker).is_ok()
    }
}

pub(crate) fn bundles<TaskId>(tasks: &[Task<TaskId>]) -> impl Iterator<Item = &[Task<TaskId>]> {
    tasks.chunk_by(|one, next| one.bundle == next.bundle)
}

pub(crate) fn seconds<TaskId>(tasks: &[Task<TaskId>]) -> f64 {
    tasks.iter().map(|task| task.seconds).sum()
}

/// The whole bundles, from the first on, that fit in `budget` seconds.
pub(crate) fn first_that_fit<TaskId>(tasks: &[Task<TaskId>], mut budget: f64) -> &[Task<TaskId>] {
    let fitting = bundles(tasks).take_while(|bundle| {
        budget -= seconds(bundle);
        budget >= 0.0
    });
    &tasks[..fitting.map(<[_]>::len).sum()]
}

pub(crate) fn longest_first<TaskId>(tasks: &[Task<TaskId>]) -> Vec<&[Task<TaskId>]> {
    let mut bundles: Vec<_> = bundles(tasks).collect();
    bundles.sort_by(|one, other| seconds(other).total_cmp(&seconds(one)));
    bundles
}

/// The tasks of some bundles, in the order in which they run.
pub(crate) fn in_bundles<TaskId: Copy>(tasks: &[Task<TaskId>], chosen: &[&[Task<TaskId>]]) -> Vec<TaskId> {
    let chosen = bundles(tasks).filter(|bundle| chosen.iter().any(|one| std::ptr::eq(*one, *bundle)));
    chosen.flatten().map(|task| task.id).collect()
}
