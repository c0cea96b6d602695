//! How leases, jobs and sweeps end.

use crate::queue::{Offer, Queue};
use crate::want::first_that_fit;
use crate::{Decision, Grant, LEASE_TIME, MAX_ATTEMPTS, PATIENCE, Scheduler, Time};
use llmfleet_common::{SweepEnd, SweepId, Worker};

impl<Group: Ord + Clone, TaskId: Eq + Copy> Scheduler<Group, TaskId> {
    pub(crate) fn expire_leases(&mut self, now: Time) {
        if now < self.next_lapse {
            return;
        }
        self.next_lapse = now + LEASE_TIME;
        let (mut silent, mut any_lapsed) = (Vec::new(), false);
        for seat in self.seats.values_mut() {
            let lapses_at = seat.last_heard + LEASE_TIME;
            if now < lapses_at {
                self.next_lapse = self.next_lapse.min(lapses_at);
            } else {
                any_lapsed |= !std::mem::replace(&mut seat.lapsed, true);
                silent.extend(seat.lease.map(|lease| (lease, seat.silence(now))));
            }
        }
        for (lease, silence) in silent {
            // A job that takes its machines down would otherwise move on before each crash is reported.
            let is_last_attempt = self.grant(lease).is_some_and(|grant| self.attempts(grant) >= MAX_ATTEMPTS);
            if !is_last_attempt || silence >= PATIENCE {
                self.expire(lease);
            }
        }
        if any_lapsed {
            self.wake_those_that_failed();
        }
    }

    pub(crate) fn attempts(&self, grant: &Grant<Group, TaskId>) -> u32 {
        let setback = self.queues.get(&grant.sweep).and_then(|queue| queue.setbacks.get(&grant.group));
        setback.map_or(0, |setback| setback.attempts)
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
            && let Some(want) = queue.want(&grant.group)
        {
            let position = want.position;
            queue.tried.remove(&position);
        }
    }

    /// A crash may be chance. A plain failure is tried again only on another worker.
    pub(crate) fn tasks_to_give_up(&self, grant: Grant<Group, TaskId>, is_certain: bool) -> Vec<TaskId> {
        let Some(queue) = self.queues.get(&grant.sweep) else { return Vec::new() };
        let attempts = self.attempts(&grant);
        if attempts < MAX_ATTEMPTS && (!is_certain || self.has_untried_worker(queue, &grant.group)) {
            return Vec::new();
        }
        if !grant.preflight {
            return grant.tasks;
        }
        let wanted = queue.want(&grant.group).into_iter().flat_map(|want| &want.tasks);
        wanted.map(|task| task.id).filter(|&task| self.worker_on(&grant.group, task).is_none()).collect()
    }

    /// Before dispatch, so that other sweeps get at once what these let go.
    pub(crate) fn stop_overdue_sweeps(&mut self, now: Time) {
        let overdue = self.queues.iter().filter(|(_, queue)| {
            !queue.pools.is_empty() && queue.terms.deadline.is_some_and(|deadline| now >= deadline)
        });
        for sweep in overdue.map(|(sweep, _)| *sweep).collect::<Vec<_>>() {
            self.stop_sweep(sweep, SweepEnd::OutOfTime);
        }
    }

    pub(crate) fn end_sweeps(&mut self, now: Time) {
        let idle =
            self.queues.iter().filter(|(sweep, queue)| !queue.is_held && !self.leases.is_running(**sweep));
        let ends = idle.filter_map(|(sweep, queue)| Some((*sweep, self.reason_to_end(queue, now)?)));
        for (sweep, end) in ends.collect::<Vec<_>>() {
            self.end_sweep(sweep, end);
        }
    }

    /// Why the work that a held sweep wants now will never be done.
    pub fn stranded(&self, sweep: SweepId, now: Time) -> Option<SweepEnd> {
        let queue = self.queues.get(&sweep).filter(|_| !self.leases.is_running(sweep))?;
        self.reason_to_end(queue, now).filter(|&end| end != SweepEnd::Finished)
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
        for pool in queue.pools.values() {
            if !pool.busy.is_empty() {
                return None;
            }
            let fits = |offer: &Offer<TaskId>| {
                !first_that_fit(&offer.tasks, time_left - offer.want.setup_seconds).is_empty()
            };
            if !pool.offers.values().any(fits) {
                end = SweepEnd::OutOfTime;
            } else if pool.workers.iter().any(may_come)
                || (pool.workers.is_empty() && now < queue.terms.awaits_workers_until)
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
