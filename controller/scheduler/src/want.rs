//! What sweeps ask for.

use crate::Time;
use llmfleet_common::Worker;
use std::collections::{BTreeMap, BTreeSet};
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
#[derive(Debug, Clone)]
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

#[derive(Debug, Clone, Copy)]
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

    /// Whether `other` gives no worker anything new to do.
    pub(crate) fn includes(&self, other: &Self) -> bool {
        let is_known = |task: &Task<TaskId>| self.tasks.iter().any(|known| known.id == task.id);
        let same_workers = Arc::ptr_eq(&self.workers, &other.workers) || self.workers == other.workers;
        same_workers && other.tasks.iter().all(is_known)
    }
}

pub(crate) fn bundles<TaskId>(tasks: &[Task<TaskId>]) -> impl Iterator<Item = &[Task<TaskId>]> {
    tasks.chunk_by(|one, next| one.bundle == next.bundle)
}

pub(crate) fn seconds<TaskId>(tasks: &[Task<TaskId>]) -> f64 {
    tasks.iter().map(|task| task.seconds).sum()
}

pub(crate) struct Queue<Group, TaskId> {
    pub terms: Terms,
    pub wants: BTreeMap<Group, Want<TaskId>>,
    pub setbacks: BTreeMap<Group, Setback>,
    /// The positions whose preflight has started.
    pub tried: BTreeSet<usize>,
}

impl<Group, TaskId> Queue<Group, TaskId> {
    pub(crate) fn new(terms: Terms) -> Self {
        Self { terms, wants: BTreeMap::new(), setbacks: BTreeMap::new(), tried: BTreeSet::new() }
    }
}

#[derive(Default)]
pub(crate) struct Setback {
    pub attempts: u32,
    pub workers: BTreeSet<Worker>,
}
