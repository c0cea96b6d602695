//! Decides which worker does what. It has no clock, socket or file: events and the time go in, and
//! decisions come out.
//!
//! It knows nothing of models or tests. A *group* is whatever shares one setup, and a *task* is one piece
//! of a group's work.

mod dispatch;
mod endings;
mod seat;
mod want;

pub use seat::{LEASE_TIME, PATIENCE, SUSPECT_AFTER, Seat};
pub use want::{Task, Terms, Want};

use llmfleet_common::{JobOutcome, LeaseId, Readiness, SweepEnd, SweepId, Worker};
use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;
use want::Queue;

/// Time since any fixed moment, on a clock that never steps.
pub type Time = Duration;

/// A job fails for good at this many crashes, or on this many workers.
pub const MAX_ATTEMPTS: u32 = 3;

#[derive(Debug, Clone, PartialEq)]
pub enum Decision<Group, TaskId> {
    Grant(LeaseId, Grant<Group, TaskId>),
    /// The worker drops the lease's other tasks. With none to keep it ends the job.
    Narrow {
        lease: LeaseId,
        worker: Worker,
        keep: Vec<TaskId>,
    },
    End {
        sweep: SweepId,
        end: SweepEnd,
    },
}

#[derive(Debug, Clone, PartialEq)]
pub struct Grant<Group, TaskId> {
    pub worker: Worker,
    pub sweep: SweepId,
    pub group: Group,
    /// Those not finished, in the order in which they run.
    pub tasks: Vec<TaskId>,
    /// Only the setup is tried.
    pub preflight: bool,
}

struct Held<Group, TaskId> {
    grant: Grant<Group, TaskId>,
    claim: Option<String>,
    /// When it was granted, or last finished a task.
    since: Time,
    is_set_up: bool,
    /// Its tasks are free for others, but stay its own until one takes them.
    expired: bool,
}

pub struct Scheduler<Group, TaskId> {
    queues: BTreeMap<SweepId, Queue<Group, TaskId>>,
    seats: BTreeMap<Worker, Seat>,
    leases: BTreeMap<LeaseId, Held<Group, TaskId>>,
    leases_by_group: BTreeMap<Group, BTreeSet<LeaseId>>,
    holders: BTreeMap<String, BTreeSet<Worker>>,
    /// Those for whom there may be work that there was not at the last look.
    to_serve: BTreeSet<Worker>,
    decisions: Vec<Decision<Group, TaskId>>,
}

impl<Group, TaskId> Default for Scheduler<Group, TaskId> {
    fn default() -> Self {
        Self {
            queues: BTreeMap::new(),
            seats: BTreeMap::new(),
            leases: BTreeMap::new(),
            leases_by_group: BTreeMap::new(),
            holders: BTreeMap::new(),
            to_serve: BTreeSet::new(),
            decisions: Vec::new(),
        }
    }
}

impl<Group: Ord + Clone, TaskId: Eq + Copy> Scheduler<Group, TaskId> {
    /// Each new sweep gives the workers that were set aside another chance.
    pub fn add_sweep(&mut self, sweep: SweepId, terms: Terms) {
        self.queues.insert(sweep, Queue::new(terms));
        self.seats.values_mut().for_each(Seat::forgive);
    }

    /// Replaces what the sweep still wants of a group.
    pub fn set_want(&mut self, sweep: SweepId, group: &Group, want: Option<Want<TaskId>>) {
        let Some(queue) = self.queues.get_mut(&sweep) else { return };
        let old = queue.wants.remove(group);
        let Some(want) = want.filter(|want| !want.tasks.is_empty()) else { return };
        if !old.is_some_and(|old| old.includes(&want)) {
            self.to_serve.extend(want.workers.iter());
        }
        queue.wants.insert(group.clone(), want);
    }

    /// Ends a sweep and stops its jobs.
    pub fn stop_sweep(&mut self, sweep: SweepId, end: SweepEnd) {
        let own = self.leases.iter().filter(|(_, held)| held.grant.sweep == sweep);
        for lease in own.map(|(lease, _)| *lease).collect::<Vec<_>>() {
            self.stop_job(lease);
        }
        self.end_sweep(sweep, end);
    }

    pub fn stop_job(&mut self, lease: LeaseId) {
        if let Some(Held { grant, .. }) = self.release(lease) {
            self.decisions.push(Decision::Narrow { lease, worker: grant.worker, keep: Vec::new() });
        }
    }

    /// Makes a worker known that is not connected, and waits for it from `now`.
    pub fn expect(&mut self, worker: Worker, now: Time) {
        self.seats.entry(worker).or_insert_with(|| Seat::new(now));
    }

    /// A worker connected, or sent a heartbeat. Its lease lives again, with the tasks that nobody took.
    pub fn heard(&mut self, worker: Worker, readiness: Readiness, now: Time) {
        let seat = self.seats.entry(worker).or_insert_with(|| Seat::new(now));
        if seat.hear(readiness, now) {
            self.to_serve.insert(worker);
        }
        if let Some(held) = seat.lease.and_then(|lease| self.leases.get_mut(&lease)) {
            held.expired = false;
        }
    }

    /// The worker has no job and wants one. Returns a lease that it turns out not to hold.
    pub fn ready(&mut self, worker: Worker) -> Option<LeaseId> {
        let seat = self.seats.get_mut(&worker)?;
        seat.asking = true;
        self.to_serve.insert(worker);
        let lost = seat.lease?;
        self.release(lost);
        Some(lost)
    }

    /// Its lease stands until it expires, since the worker may be working on.
    pub fn disconnected(&mut self, worker: Worker) {
        self.change_seat(worker, |seat| (seat.connected, seat.asking) = (false, false));
    }

    /// The worker will not come back. Returns the lease that it held.
    pub fn forget(&mut self, worker: Worker) -> Option<LeaseId> {
        let lease = self.seats.remove(&worker)?.lease?;
        self.release(lease);
        Some(lease)
    }

    /// A drained worker finishes its job and gets no other.
    pub fn set_drained(&mut self, worker: Worker, drained: bool) {
        self.change_seat(worker, |seat| {
            seat.drained = drained;
            seat.forgive();
        });
    }

    pub fn holds(&mut self, worker: Worker, files: &str) {
        self.holders.entry(files.to_owned()).or_default().insert(worker);
    }

    /// Takes up a lease from before a restart, with a full term to come.
    pub fn restore(&mut self, lease: LeaseId, grant: Grant<Group, TaskId>, now: Time) {
        self.expect(grant.worker, now);
        if !self.leases.contains_key(&lease) {
            self.hold(lease, grant, now);
        }
    }

    /// A task has its result, good or bad.
    pub fn task_finished(&mut self, group: &Group, task: TaskId, now: Time) {
        for lease in self.leases_by_group.get(group).into_iter().flatten() {
            let held = self.leases.get_mut(lease).expect("the index lists only held leases");
            if held.grant.tasks.contains(&task) {
                held.grant.tasks.retain(|other| *other != task);
                (held.since, held.is_set_up) = (now, true);
            }
        }
    }

    /// Returns the tasks to record as failed, where the job is not to be tried again.
    pub fn job_ended(&mut self, lease: LeaseId, outcome: &JobOutcome) -> Vec<TaskId> {
        let Some(Held { grant, .. }) = self.release(lease) else { return Vec::new() };
        match outcome {
            JobOutcome::Done => self.credit(&grant),
            JobOutcome::Stopped => self.reopen_preflight(&grant),
            JobOutcome::Failed(_) | JobOutcome::Crashed(_) => {
                self.reopen_preflight(&grant);
                self.count_setback(grant.sweep, &grant.group, grant.worker);
                return self.tasks_to_give_up(grant, matches!(outcome, JobOutcome::Failed(_)));
            }
        }
        Vec::new()
    }

    /// Counts a failed job, also one from before a restart.
    pub fn count_setback(&mut self, sweep: SweepId, group: &Group, worker: Worker) {
        if let Some(queue) = self.queues.get_mut(&sweep) {
            let setback = queue.setbacks.entry(group.clone()).or_default();
            setback.attempts += 1;
            setback.workers.insert(worker);
        }
    }

    /// Expires leases, hands out work and ends sweeps. Call it after events, and every second or so.
    pub fn decide(&mut self, now: Time, new_id: impl FnMut() -> LeaseId) -> Vec<Decision<Group, TaskId>> {
        self.expire_leases(now);
        self.dispatch(now, new_id);
        self.end_sweeps(now);
        std::mem::take(&mut self.decisions)
    }

    pub fn seat(&self, worker: Worker) -> Option<&Seat> {
        self.seats.get(&worker)
    }

    pub fn grant(&self, lease: LeaseId) -> Option<&Grant<Group, TaskId>> {
        self.leases.get(&lease).map(|held| &held.grant)
    }

    /// The worker that has the task under a lease that has not expired.
    pub fn worker_on(&self, group: &Group, task: TaskId) -> Option<Worker> {
        self.live_leases(group).find(|held| held.grant.tasks.contains(&task)).map(|held| held.grant.worker)
    }

    /// Whether any sweep has work left that the worker may come to do.
    pub fn has_work_for(&self, worker: Worker) -> bool {
        self.queues.values().flat_map(|queue| queue.wants.values()).any(|want| want.suits(worker))
    }

    /// What the sweeps want of a group.
    pub fn wants_of(&self, group: &Group) -> impl Iterator<Item = &Want<TaskId>> {
        self.queues.values().filter_map(|queue| queue.wants.get(group))
    }

    fn want(&self, sweep: SweepId, group: &Group) -> Option<&Want<TaskId>> {
        self.queues.get(&sweep)?.wants.get(group)
    }

    fn live_leases(&self, group: &Group) -> impl Iterator<Item = &Held<Group, TaskId>> {
        let leases = self.leases_by_group.get(group).into_iter().flatten();
        leases.map(|lease| &self.leases[lease]).filter(|held| !held.expired)
    }

    fn change_seat(&mut self, worker: Worker, change: impl FnOnce(&mut Seat)) {
        self.seats.get_mut(&worker).map(change);
        self.to_serve.insert(worker);
        // A job that failed on others may have been waiting for this worker.
        let setbacks = self.queues.values().flat_map(|queue| queue.setbacks.values());
        self.to_serve.extend(setbacks.flat_map(|setback| &setback.workers));
    }

    fn hold(&mut self, lease: LeaseId, grant: Grant<Group, TaskId>, now: Time) {
        let claim = self.want(grant.sweep, &grant.group).and_then(|want| want.claim.clone());
        if let Some(seat) = self.seats.get_mut(&grant.worker) {
            (seat.lease, seat.asking) = (Some(lease), false);
        }
        self.leases_by_group.entry(grant.group.clone()).or_default().insert(lease);
        self.leases.insert(lease, Held { grant, claim, since: now, is_set_up: false, expired: false });
    }

    fn release(&mut self, lease: LeaseId) -> Option<Held<Group, TaskId>> {
        self.offer_to_others(lease);
        let held = self.leases.remove(&lease)?;
        let siblings = self.leases_by_group.get_mut(&held.grant.group)?;
        siblings.remove(&lease);
        if siblings.is_empty() {
            self.leases_by_group.remove(&held.grant.group);
        }
        if let Some(seat) = self.seats.get_mut(&held.grant.worker) {
            seat.lease.take_if(|own| *own == lease);
        }
        Some(held)
    }

    /// Wakes the workers that could take what a lease is about to let go.
    fn offer_to_others(&mut self, lease: LeaseId) {
        let Some(held) = self.leases.get(&lease) else { return };
        if held.claim.is_some() {
            self.to_serve.extend(self.seats.keys());
        } else if held.grant.preflight || !held.grant.tasks.is_empty() {
            let wants = self.queues.values().filter_map(|queue| queue.wants.get(&held.grant.group));
            self.to_serve.extend(wants.flat_map(|want| want.workers.iter()));
        }
    }
}
