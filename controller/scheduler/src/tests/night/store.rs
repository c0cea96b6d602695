//! A model of the store's leases, rounds and fence. All of it survives a restart.

use crate::tests::{Group, TaskId};
use crate::{Grant, Time};
use llmfleet_common::{JobOutcome, LeaseId, SweepEnd, SweepId, Worker};
use std::collections::{BTreeMap, BTreeSet};

/// The runs that complete a round.
pub(super) const RUNS: u32 = 2;

pub(super) type Cell = (Group, TaskId);
pub(super) type RoundId = u64;

/// One run. The first opens its round, and the last closes it.
#[derive(Debug, Clone, Copy)]
pub(super) struct Run {
    pub round: RoundId,
    pub cell: Cell,
    pub unit: u32,
    pub worker: Worker,
}

#[derive(Default)]
pub(super) struct Store {
    pub leases: BTreeMap<LeaseId, Grant<Group, TaskId>>,
    pub open: BTreeMap<Cell, Vec<Run>>,
    pub completed: BTreeSet<Cell>,
    pub failed_at: BTreeMap<Cell, Time>,
    pub ended: BTreeMap<SweepId, SweepEnd>,
    pub drained: BTreeSet<Worker>,
    pub failed_jobs: Vec<Grant<Group, TaskId>>,
    closed: BTreeSet<RoundId>,
    /// Kept apart from the fence, to check it.
    last_leased: BTreeMap<Cell, LeaseId>,
}

impl Store {
    pub(super) fn lease(&mut self, id: LeaseId, grant: &Grant<Group, TaskId>) {
        for earlier in self.leases.values_mut().filter(|earlier| earlier.group == grant.group) {
            earlier.tasks.retain(|task| !grant.tasks.contains(task));
        }
        for &task in &grant.tasks {
            assert!(!self.completed.contains(&(grant.group, task)), "a finished cell is run again");
            self.last_leased.insert((grant.group, task), id);
        }
        self.leases.insert(id, Grant { preflight: false, ..grant.clone() });
    }

    /// Returns whether the run finished its cell.
    pub(super) fn accept(&mut self, id: LeaseId, run: Run) -> bool {
        let lease = &self.leases[&id];
        let stored = self.open.get(&run.cell).filter(|runs| runs[0].round == run.round).map_or(0, Vec::len);
        let is_leased = lease.group == run.cell.0 && lease.tasks.contains(&run.cell.1);
        let is_next = !self.closed.contains(&run.round) && run.unit as usize == stored;
        if !(is_leased && is_next) {
            return false;
        }
        assert_eq!(self.last_leased[&run.cell], id, "a run got past the fence");
        let runs = self.open.entry(run.cell).or_default();
        runs.truncate(stored);
        runs.push(run);
        assert!(runs.iter().all(|other| other.worker == run.worker), "a round pools two machines");
        if runs.len() < RUNS as usize {
            return false;
        }
        self.closed.insert(run.round);
        self.close(run.cell);
        self.completed.insert(run.cell);
        true
    }

    pub(super) fn fail(&mut self, cell: Cell, now: Time) {
        assert!(self.failed_jobs.iter().any(|job| job.group == cell.0), "a cell failed without a cause");
        self.close(cell);
        self.failed_at.insert(cell, now);
    }

    pub(super) fn end_job(&mut self, lease: LeaseId, outcome: &JobOutcome) {
        self.failed_jobs.extend(self.leases.remove(&lease).filter(|_| outcome.failure().is_some()));
    }

    fn close(&mut self, cell: Cell) {
        assert!(!self.completed.contains(&cell), "a cell is counted twice");
        self.open.remove(&cell);
        for lease in self.leases.values_mut().filter(|lease| lease.group == cell.0) {
            lease.tasks.retain(|task| *task != cell.1);
        }
    }
}
