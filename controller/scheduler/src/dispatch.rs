//! Choosing work for idle workers.

use crate::want::{Queue, bundles, seconds};
use crate::{Decision, Grant, Held, Scheduler, Task, Time, Want};
use llmfleet_common::{LeaseId, Worker};
use std::cmp::Reverse;

/// A takeover costs a second setup, so it must save at least this.
const LEAST_GAIN_SECONDS: f64 = 10.0;

/// Who holds the files of a setup. Best first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Holder {
    ThisWorker,
    Nobody,
    Peer,
}

/// The least goes first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Rank {
    /// Preflights come before all of a sweep's real work.
    is_real_work: bool,
    /// Under a deadline every profile takes the positions in order, so a cut night still has comparisons.
    position_under_deadline: usize,
    holder: Holder,
    /// Among several workers the longest goes first, so that they end together.
    length_seconds: Reverse<u64>,
    position: usize,
}

impl<Group: Ord + Clone, TaskId: Eq + Copy> Scheduler<Group, TaskId> {
    pub(crate) fn dispatch(&mut self, now: Time, mut new_id: impl FnMut() -> LeaseId) {
        let is_idle = |worker: &Worker| {
            self.seats.get(worker).is_some_and(|seat| seat.asking && seat.is_working() && seat.is_online(now))
        };
        let idle: Vec<Worker> = std::mem::take(&mut self.to_serve).into_iter().filter(is_idle).collect();
        let mut without_work = Vec::new();
        for worker in idle {
            match self.free_work(worker, now) {
                Some(grant) => self.lease_out(new_id(), grant, now),
                None => without_work.push(worker),
            }
        }
        for worker in without_work {
            if let Some(grant) = self.takeover(worker, now) {
                self.lease_out(new_id(), grant, now);
            }
        }
    }

    fn free_work(&self, worker: Worker, now: Time) -> Option<Grant<Group, TaskId>> {
        let mut queues: Vec<_> = self.queues.iter().collect();
        queues.sort_by_key(|(_, queue)| Reverse(queue.terms.priority));
        queues.into_iter().find_map(|(&sweep, queue)| {
            let choices = queue.wants.iter().filter_map(|(group, want)| {
                if !self.may_take(worker, queue, group, want) {
                    return None;
                }
                let budget = self.budget(worker, queue, want, now);
                let tasks = first_that_fit(&self.free_tasks(group, want), budget);
                (!tasks.is_empty()).then(|| (self.rank(worker, queue, want, &tasks), group, tasks))
            });
            let (rank, group, tasks) = choices.min_by(|one, other| one.0.cmp(&other.0))?;
            let tasks = tasks.iter().filter(|_| rank.is_real_work).map(|task| task.id).collect();
            Some(Grant { worker, sweep, group: group.clone(), tasks, preflight: !rank.is_real_work })
        })
    }

    /// Takes tasks that have not started from the job whose end that brings forward most.
    fn takeover(&self, worker: Worker, now: Time) -> Option<Grant<Group, TaskId>> {
        let choices = self.leases.values().filter_map(|held| {
            let Grant { sweep, group, .. } = &held.grant;
            let queue = self.queues.get(sweep)?;
            let want = queue.wants.get(group)?;
            // A silent worker may have done those tasks, and be holding the results.
            let is_reporting = self.seats.get(&held.grant.worker)?.is_online(now);
            if !is_reporting || !self.may_take(worker, queue, group, want) {
                return None;
            }
            let (gain, tasks) = split(held, want, self.budget(worker, queue, want, now), now)?;
            Some((gain, Grant { worker, sweep: *sweep, group: group.clone(), tasks, preflight: false }))
        });
        choices.max_by(|one, other| one.0.total_cmp(&other.0)).map(|(_, grant)| grant)
    }

    fn may_take(
        &self,
        worker: Worker,
        queue: &Queue<Group, TaskId>,
        group: &Group,
        want: &Want<TaskId>,
    ) -> bool {
        let is_claimed = || self.leases.values().any(|held| !held.expired && held.claim == want.claim);
        let failed_here =
            || queue.setbacks.get(group).is_some_and(|setback| setback.workers.contains(&worker));
        want.suits(worker)
            && !(want.claim.is_some() && is_claimed())
            && !(failed_here() && self.has_untried_worker(queue, group))
    }

    pub(crate) fn has_untried_worker(&self, queue: &Queue<Group, TaskId>, group: &Group) -> bool {
        let (Some(want), Some(setback)) = (queue.wants.get(group), queue.setbacks.get(group)) else {
            return false;
        };
        let mut untried = want.workers.iter().filter(|worker| !setback.workers.contains(worker));
        untried.any(|worker| self.seats.get(worker).is_some_and(|seat| seat.is_working()))
    }

    fn free_tasks(&self, group: &Group, want: &Want<TaskId>) -> Vec<Task<TaskId>> {
        let mut free = want.tasks.clone();
        for held in self.live_leases(group) {
            free.retain(|task| !held.grant.preflight && !held.grant.tasks.contains(&task.id));
        }
        free
    }

    /// The seconds that the worker has for tasks, after their setup.
    fn budget(&self, worker: Worker, queue: &Queue<Group, TaskId>, want: &Want<TaskId>, now: Time) -> f64 {
        let limit = queue.terms.deadline.into_iter().chain(self.seats[&worker].stops_at()).min();
        limit.map_or(f64::INFINITY, |limit| limit.saturating_sub(now).as_secs_f64()) - want.setup_seconds
    }

    fn rank(
        &self,
        worker: Worker,
        queue: &Queue<Group, TaskId>,
        want: &Want<TaskId>,
        tasks: &[Task<TaskId>],
    ) -> Rank {
        let is_shared = want.workers.len() > 1;
        let holder = match want.files.as_ref().and_then(|files| self.holders.get(files)) {
            Some(holders) if is_shared && holders.contains(&worker) => Holder::ThisWorker,
            Some(holders) if is_shared && holders.iter().any(|&holder| want.suits(holder)) => Holder::Peer,
            _ => Holder::Nobody,
        };
        Rank {
            is_real_work: !queue.terms.preflight || queue.tried.contains(&want.position),
            position_under_deadline: queue.terms.deadline.map_or(0, |_| want.position),
            holder,
            length_seconds: Reverse(if is_shared { (want.setup_seconds + seconds(tasks)) as u64 } else { 0 }),
            position: want.position,
        }
    }

    fn lease_out(&mut self, lease: LeaseId, grant: Grant<Group, TaskId>, now: Time) {
        for other in self.leases_by_group.get(&grant.group).into_iter().flatten() {
            let earlier = &mut self.leases.get_mut(other).expect("the index lists only held leases").grant;
            if earlier.tasks.iter().any(|task| grant.tasks.contains(task)) {
                earlier.tasks.retain(|task| !grant.tasks.contains(task));
                let (worker, keep) = (earlier.worker, earlier.tasks.clone());
                self.decisions.push(Decision::Narrow { lease: *other, worker, keep });
            }
        }
        if let Some(queue) = self.queues.get_mut(&grant.sweep) {
            queue.tried.extend(queue.wants.get(&grant.group).map(|want| want.position));
        }
        self.decisions.push(Decision::Grant(lease, grant.clone()));
        self.hold(lease, grant, now);
    }
}

/// The whole bundles, from the first on, that fit in `budget` seconds.
pub(crate) fn first_that_fit<TaskId: Copy>(tasks: &[Task<TaskId>], mut budget: f64) -> Vec<Task<TaskId>> {
    let fitting = bundles(tasks).take_while(|bundle| {
        budget -= seconds(bundle);
        budget >= 0.0
    });
    fitting.flatten().copied().collect()
}

/// The tasks that a second worker should take from a running job, and the seconds that this saves.
fn split<Group, TaskId: Eq + Copy>(
    held: &Held<Group, TaskId>,
    want: &Want<TaskId>,
    budget: f64,
    now: Time,
) -> Option<(f64, Vec<TaskId>)> {
    let tasks: Vec<_> =
        want.tasks.iter().filter(|task| held.grant.tasks.contains(&task.id)).copied().collect();
    let mut waiting: Vec<_> = bundles(&tasks).collect();
    let running = waiting.first().copied()?;
    waiting.remove(0);
    waiting.sort_by(|one, other| seconds(other).total_cmp(&seconds(one)));

    let setup = if held.is_set_up { 0.0 } else { want.setup_seconds };
    let running_left = (setup + seconds(running) - now.saturating_sub(held.since).as_secs_f64()).max(0.0);
    let alone = running_left + seconds(&tasks) - seconds(running);
    let end_with = |moved: f64| (alone - moved).max(want.setup_seconds + moved);
    let (mut moved, mut taken) = (0.0, Vec::new());
    for bundle in waiting {
        let more = moved + seconds(bundle);
        if more <= budget && end_with(more) < end_with(moved) {
            moved = more;
            taken.push(bundle[0].bundle);
        }
    }
    let gain = alone - end_with(moved);
    let taken = tasks.iter().filter(|task| taken.contains(&task.bundle)).map(|task| task.id).collect();
    (gain >= LEAST_GAIN_SECONDS).then_some((gain, taken))
}
