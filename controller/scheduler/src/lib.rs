//! Decides which worker does what. It has no clock, socket or file: events and the time go in, and
//! decisions come out.
//!
//! It knows nothing of models or tests. A *group* is whatever shares one setup, and a *task* is one piece
//! of a group's work.

mod dispatch;
mod endings;
mod leases;
mod queue;
mod seat;
mod takeover;
#[cfg(test)]
mod tests;
mod want;

pub use seat::{PATIENCE, Seat};
pub use want::{Task, Terms, Want};

use leases::{Held, Leases};
use llmfleet_common::{JobOutcome, LeaseId, Readiness, SweepEnd, SweepId, Worker};
use queue::Queue;
use seat::LEASE_TIME;
use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

/// Time since any fixed moment, on a clock that never steps.
pub type Time = Duration;

/// A job fails for good at this many crashes, or on this many workers.
const MAX_ATTEMPTS: u32 = 3;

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

pub struct Scheduler<Group, TaskId> {
    queues: BTreeMap<SweepId, Queue<Group, TaskId>>,
    seats: BTreeMap<Worker, Seat>,
    leases: Leases<Group, TaskId>,
    holders: BTreeMap<String, BTreeSet<Worker>>,
    /// Those for whom there may be work that there was not at the last look.
    to_serve: BTreeSet<Worker>,
    /// No worker's silence matters before this.
    next_lapse: Time,
    decisions: Vec<Decision<Group, TaskId>>,
}

impl<Group, TaskId> Default for Scheduler<Group, TaskId> {
    fn default() -> Self {
        Self {
            queues: BTreeMap::new(),
            seats: BTreeMap::new(),
            leases: Leases::default(),
            next_lapse: Time::ZERO,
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
        let struck = self.seats.iter().filter(|(_, seat)| seat.strikes > 0).map(|(worker, _)| *worker);
        for worker in struck.collect::<Vec<_>>() {
            self.change_seat(worker, Seat::forgive);
        }
    }

    /// Replaces what the sweep still wants of a group.
    pub fn set_want(&mut self, sweep: SweepId, group: &Group, want: Option<Want<TaskId>>) {
        let Some(queue) = self.queues.get_mut(&sweep) else { return };
        queue.set_want(group, want.filter(|want| !want.tasks.is_empty()));
        queue.refresh(group, &self.leases);
    }

    /// A held sweep does not end for lack of work that can be done, since more may come.
    pub fn hold(&mut self, sweep: SweepId, is_held: bool) {
        if let Some(queue) = self.queues.get_mut(&sweep) {
            queue.is_held = is_held;
        }
    }

    /// Ends a sweep and stops its jobs.
    pub fn stop_sweep(&mut self, sweep: SweepId, end: SweepEnd) {
        let own = self.leases.iter().filter(|(_, held)| held.grant.sweep == sweep);
        for lease in own.map(|(lease, _)| *lease).collect::<Vec<_>>() {
            self.stop_job(lease);
        }
        self.end_sweep(sweep, end);
    }

    fn stop_job(&mut self, lease: LeaseId) {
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
        let was_working = seat.is_working();
        let has_improved = seat.hear(readiness, now);
        if has_improved {
            self.to_serve.insert(worker);
        }
        if let Some(lease) = seat.lease.filter(|_| has_improved) {
            self.revive(lease);
        }
        if was_working != self.seats[&worker].is_working() {
            self.wake_those_that_failed();
        }
    }

    /// The worker has no job and wants one. Returns a lease that it turns out not to hold.
    pub fn ready(&mut self, worker: Worker) -> Option<LeaseId> {
        let seat = self.seats.get_mut(&worker)?;
        seat.asking = true;
        self.to_serve.insert(worker);
        let lost = seat.lease?;
        self.job_ended(lost, &JobOutcome::Stopped);
        Some(lost)
    }

    /// Its lease stands until it expires, since the worker may be working on.
    pub fn disconnected(&mut self, worker: Worker) {
        if let Some(seat) = self.seats.get_mut(&worker) {
            (seat.connected, seat.asking) = (false, false);
        }
    }

    /// The worker will not come back. Returns the lease that it held.
    pub fn forget(&mut self, worker: Worker) -> Option<LeaseId> {
        self.wake_those_that_failed();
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
        self.next_lapse = Time::ZERO;
        if self.leases.get(lease).is_none() {
            let claim = self.want(grant.sweep, &grant.group).and_then(|want| want.claim.clone());
            self.leases.insert(lease, Held::new(grant.clone(), claim, now));
        }
        self.assign(grant.worker, lease);
    }

    /// A task has its result, good or bad.
    pub fn task_finished(&mut self, group: &Group, task: TaskId, now: Time) {
        self.leases.withdraw(group, &[task], |_, held| (held.since, held.is_set_up) = (now, true));
        self.refresh(group);
    }

    /// Returns the tasks to record as failed, where the job is not to be tried again.
    pub fn job_ended(&mut self, lease: LeaseId, outcome: &JobOutcome) -> Vec<TaskId> {
        let Some(Held { grant, .. }) = self.release(lease) else { return Vec::new() };
        match outcome {
            JobOutcome::Done => self.credit(&grant),
            JobOutcome::Stopped | JobOutcome::Postponed(_) => self.reopen_preflight(&grant),
            JobOutcome::OverBudget => self.stop_sweep(grant.sweep, SweepEnd::OverBudget),
            JobOutcome::Failed(_) | JobOutcome::Crashed(_) => {
                self.reopen_preflight(&grant);
                self.count_setback(grant.sweep, &grant.group, grant.worker);
                return self.tasks_to_give_up(grant, matches!(outcome, JobOutcome::Failed(_)));
            }
        }
        Vec::new()
    }

    /// Leaves a group alone for a while, as when what it needs cannot be reached.
    pub fn postpone(&mut self, sweep: SweepId, group: &Group, until: Time) {
        self.queues.get_mut(&sweep).map(|queue| queue.postponed.insert(group.clone(), until));
    }

    /// Counts a failed job, also one from before a restart.
    pub fn count_setback(&mut self, sweep: SweepId, group: &Group, worker: Worker) {
        if let Some(queue) = self.queues.get_mut(&sweep) {
            let setback = queue.setbacks.entry(group.clone()).or_default();
            setback.attempts += 1;
            setback.workers.insert(worker);
            // They may have been waiting for this worker to try.
            self.to_serve.extend(&setback.workers);
        }
    }

    /// Expires leases, hands out work and ends sweeps. Call it after events, and every second or so.
    pub fn decide(&mut self, now: Time, new_id: impl FnMut() -> LeaseId) -> Vec<Decision<Group, TaskId>> {
        self.expire_leases(now);
        self.stop_overdue_sweeps(now);
        self.dispatch(now, new_id);
        self.end_sweeps(now);
        std::mem::take(&mut self.decisions)
    }

    pub fn seat(&self, worker: Worker) -> Option<&Seat> {
        self.seats.get(&worker)
    }

    pub fn grant(&self, lease: LeaseId) -> Option<&Grant<Group, TaskId>> {
        self.leases.get(lease).map(|held| &held.grant)
    }

    pub fn is_live(&self, lease: LeaseId) -> bool {
        self.leases.get(lease).is_some_and(|held| !held.expired)
    }

    /// The worker that has the task under a lease that has not expired.
    pub fn worker_on(&self, group: &Group, task: TaskId) -> Option<Worker> {
        self.leases.live(group).find(|held| held.grant.tasks.contains(&task)).map(|held| held.grant.worker)
    }

    /// Whether any sweep has work left that the worker may come to do.
    pub fn has_work_for(&self, worker: Worker) -> bool {
        self.queues.values().any(|queue| queue.pools_of(worker).next().is_some())
    }

    /// What the sweeps want of a group.
    pub fn wants_of(&self, group: &Group) -> impl Iterator<Item = &Want<TaskId>> {
        self.queues.values().filter_map(|queue| queue.want(group))
    }

    fn want(&self, sweep: SweepId, group: &Group) -> Option<&Want<TaskId>> {
        self.queues.get(&sweep)?.want(group)
    }

    fn change_seat(&mut self, worker: Worker, change: impl FnOnce(&mut Seat)) {
        let Some(seat) = self.seats.get_mut(&worker) else { return };
        let was_working = seat.is_working();
        change(seat);
        self.to_serve.insert(worker);
        if was_working != seat.is_working() {
            self.wake_those_that_failed();
        }
    }

    /// A job that failed on them may have been waiting for a worker that has now gone.
    fn wake_those_that_failed(&mut self) {
        let setbacks = self.queues.values().flat_map(|queue| queue.setbacks.values());
        self.to_serve.extend(setbacks.flat_map(|setback| &setback.workers));
    }

    /// A worker does one job, so any earlier lease of its own expires.
    fn assign(&mut self, worker: Worker, lease: LeaseId) {
        let Some(seat) = self.seats.get_mut(&worker) else { return };
        seat.asking = false;
        if let Some(earlier) = seat.lease.replace(lease).filter(|earlier| *earlier != lease) {
            self.expire(earlier);
        }
        self.revive(lease);
    }

    /// Makes a lease live, unless another job has taken what it claims.
    fn revive(&mut self, lease: LeaseId) {
        let Some(held) = self.leases.get(lease) else { return };
        if held.expired && self.leases.is_claimed(held.claim.as_deref()) {
            return self.stop_job(lease);
        }
        let group = held.grant.group.clone();
        self.leases.set_expired(lease, false);
        self.refresh(&group);
        // Idle workers may now take some of it over.
        for queue in self.queues.values_mut() {
            queue.fresh.extend(queue.wants.get(&group).map(|(pool, _)| *pool));
        }
    }

    fn expire(&mut self, lease: LeaseId) {
        let Some(held) = self.leases.get(lease).filter(|held| !held.expired) else { return };
        if held.claim.is_some() {
            self.to_serve.extend(self.seats.iter().filter(|(_, seat)| seat.asking).map(|(worker, _)| worker));
        }
        let group = held.grant.group.clone();
        self.leases.set_expired(lease, true);
        self.refresh(&group);
    }

    fn release(&mut self, lease: LeaseId) -> Option<Held<Group, TaskId>> {
        self.expire(lease);
        let held = self.leases.remove(lease)?;
        if let Some(seat) = self.seats.get_mut(&held.grant.worker) {
            seat.lease.take_if(|own| *own == lease);
        }
        Some(held)
    }

    /// The group's leases have changed.
    fn refresh(&mut self, group: &Group) {
        for queue in self.queues.values_mut() {
            queue.refresh(group, &self.leases);
        }
    }
}
