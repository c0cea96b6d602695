//! How leases, jobs and sweeps end.

use crate::dispatch::first_that_fit;
use crate::want::Queue;
use crate::{Decision, Grant, LEASE_TIME, MAX_ATTEMPTS, PATIENCE, Scheduler, Time};
use llmfleet_common::{SweepEnd, SweepId, Worker};

impl<Group: Ord + Clone, TaskId: Eq + Copy> Scheduler<Group, TaskId> {
    pub(crate) fn expire_leases(&mut self, now: Time) {
        let silent = self.seats.values().filter(|seat| seat.silence(now) >= LEASE_TIME);
        let silent: Vec<_> = silent.filter_map(|seat| seat.lease).collect();
        for lease in silent {
            if self.leases.get_mut(&lease).is_some_and(|held| !std::mem::replace(&mut held.expired, true)) {
                self.offer_to_others(lease);
            }
        }
    }

    /// A completed job clears its worker, and counts against each other worker that failed it.
    pub(crate) fn credit(&mut self, grant: &Grant<Group, TaskId>) {
        let setback = self.queues.get_mut(&grant.sweep).and_then(|queue| queue.setbacks.remove(&grant.group));
        for worker in setback.into_iter().flat_map(|setback| setback.workers) {
            self.change_seat(worker, |seat| seat.strikes += 1);
        }
        if let Some(seat) = self.seats.get_mut(&grant.worker) {
            seat.forgive();
        }
    }

    pub(crate) fn reopen_preflight(&mut self, grant: &Grant<Group, TaskId>) {
        if let Some(queue) = self.queues.get_mut(&grant.sweep).filter(|_| grant.preflight)
            && let Some(want) = queue.wants.get(&grant.group)
        {
            queue.tried.remove(&want.position);
        }
    }

    /// A crash may be chance. A plain failure is tried again only on another worker.
    pub(crate) fn tasks_to_give_up(&self, grant: Grant<Group, TaskId>, is_certain: bool) -> Vec<TaskId> {
        let Some(queue) = self.queues.get(&grant.sweep) else { return Vec::new() };
        let attempts = queue.setbacks.get(&grant.group).map_or(0, |setback| setback.attempts);
        if attempts < MAX_ATTEMPTS && (!is_certain || self.has_untried_worker(queue, &grant.group)) {
            return Vec::new();
        }
        if !grant.preflight {
            return grant.tasks;
        }
        let wanted = queue.wants.get(&grant.group).into_iter().flat_map(|want| &want.tasks);
        wanted.map(|task| task.id).filter(|&task| self.worker_on(&grant.group, task).is_none()).collect()
    }

    pub(crate) fn end_sweeps(&mut self, now: Time) {
        for sweep in self.queues.keys().copied().collect::<Vec<_>>() {
            let queue = &self.queues[&sweep];
            let is_running = || self.leases.values().any(|held| !held.expired && held.grant.sweep == sweep);
            if !queue.wants.is_empty() && queue.terms.deadline.is_some_and(|deadline| now >= deadline) {
                self.stop_sweep(sweep, SweepEnd::OutOfTime);
            } else if let Some(end) = (!is_running()).then(|| self.reason_to_end(queue, now)).flatten() {
                self.end_sweep(sweep, end);
            }
        }
    }

    /// `None` while any of the sweep's work may still be done.
    fn reason_to_end(&self, queue: &Queue<Group, TaskId>, now: Time) -> Option<SweepEnd> {
        let deadline = queue.terms.deadline;
        let may_come = |worker: &Worker| {
            let is_awaited = |silence| deadline.is_some() || silence < PATIENCE;
            self.seats.get(worker).is_some_and(|seat| seat.is_willing() && is_awaited(seat.silence(now)))
        };
        let time_left = deadline.map_or(f64::INFINITY, |deadline| deadline.saturating_sub(now).as_secs_f64());
        let mut end = SweepEnd::Finished;
        for (group, want) in &queue.wants {
            if self.live_leases(group).next().is_some() {
                return None;
            } else if first_that_fit(&want.tasks, time_left - want.setup_seconds).is_empty() {
                end = SweepEnd::OutOfTime;
            } else if want.workers.iter().any(may_come)
                || (want.workers.is_empty() && now < queue.terms.awaits_workers_until)
            {
                return None;
            } else if end == SweepEnd::Finished {
                end = SweepEnd::NoMachine;
            }
        }
        Some(end)
    }

    pub(crate) fn end_sweep(&mut self, sweep: SweepId, end: SweepEnd) {
        if self.queues.remove(&sweep).is_some() {
            self.decisions.push(Decision::End { sweep, end });
        }
    }
}
