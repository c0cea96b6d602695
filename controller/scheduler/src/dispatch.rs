//! Choosing work for idle workers.

use crate::leases::Held;
use crate::queue::{Pool, Queue};
use crate::want::{bundles, first_that_fit, in_bundles, longest_first, seconds};
use crate::{Decision, Grant, Scheduler, Task, Time, Want};
use llmfleet_common::{LeaseId, Worker};
use std::cmp::Reverse;
use std::collections::BTreeSet;

/// A job longer than this part of a worker's share of the pool's work must start now, whoever holds its files.
const URGENT_SHARE: f64 = 0.25;
/// A job longer than this part of the share is handed out in pieces, which leaves room for a low estimate.
const LARGEST_SHARE: f64 = 0.7;
/// A piece costs a second setup, which a short job is not worth.
const SHORTEST_PIECE_SECONDS: f64 = 30.0;

/// Who holds the files of a setup. Best first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Holder {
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
    urgent_length_ms: Reverse<u64>,
    /// What another worker failed is tried soon, so that a broken machine is found out early.
    is_first_try: bool,
    holder: Holder,
    /// Among several workers the longest goes first, so that they end together.
    length_ms: Reverse<u64>,
    position: usize,
}

impl<Group: Ord + Clone, TaskId: Eq + Copy> Scheduler<Group, TaskId> {
    pub(crate) fn dispatch(&mut self, now: Time, mut new_id: impl FnMut() -> LeaseId) {
        for queue in self.queues.values_mut() {
            let due = queue.postponed.extract_if(.., |_, until| now >= *until);
            queue.fresh.extend(due.filter_map(|(group, _)| Some(queue.wants.get(&group)?.0)));
            let fresh =
                std::mem::take(&mut queue.fresh).into_iter().filter_map(|pool| queue.pools.get(&pool));
            let is_asking = |worker: &&Worker| self.seats.get(worker).is_some_and(|seat| seat.asking);
            self.to_serve.extend(fresh.flat_map(|pool| pool.workers.iter()).filter(is_asking));
        }
        let is_idle = |worker: &Worker| self.seats.get(worker).is_some_and(|seat| seat.is_idle(now));
        let mut idle: Vec<Worker> = std::mem::take(&mut self.to_serve).into_iter().filter(is_idle).collect();
        // A worker that would take a peer's files lets that peer choose first.
        for yields in [true, false] {
            idle.retain(|&worker| match self.free_work(worker, now) {
                Some((holder, grant)) if !(yields && holder == Holder::Peer) => {
                    self.lease_out(new_id(), grant, now);
                    false
                }
                _ => true,
            });
        }
        let mut barren = BTreeSet::new();
        for worker in idle {
            if let Some(grant) = self.takeover(worker, now, &mut barren) {
                self.lease_out(new_id(), grant, now);
            }
        }
    }

    pub(crate) fn free_work(&self, worker: Worker, now: Time) -> Option<(Holder, Grant<Group, TaskId>)> {
        let mut queues: Vec<_> = self.queues.iter().collect();
        queues.sort_by_key(|(_, queue)| Reverse(queue.terms.priority));
        queues.into_iter().find_map(|(&sweep, queue)| {
            let time = self.time_for(worker, queue, now);
            let pools = queue.pools_of(worker).map(|(_, pool)| pool).filter(|pool| !pool.offers.is_empty());
            let choices = pools.flat_map(|pool| {
                let share = self.share(pool, now);
                pool.offers.iter().filter_map(move |(group, offer)| {
                    let want = &*offer.want;
                    let tasks = first_that_fit(&offer.tasks, time - want.setup_seconds);
                    (!tasks.is_empty() && self.may_take(worker, queue, group, want)).then(|| {
                        (self.rank(worker, queue, group, want, tasks, share), group, want, tasks, share)
                    })
                })
            });
            let (rank, group, want, tasks, share) = choices.min_by(|one, other| one.0.cmp(&other.0))?;
            let tasks = if rank.is_real_work { piece(want, tasks, share) } else { Vec::new() };
            let grant = Grant { worker, sweep, group: group.clone(), tasks, preflight: !rank.is_real_work };
            Some((rank.holder, grant))
        })
    }

    /// The seconds of the pool's remaining work that fall to each worker, where there are several.
    fn share(&self, pool: &Pool<Group, TaskId>, now: Time) -> Option<f64> {
        let is_working = |worker: &&Worker| self.seats.get(worker).is_some_and(|seat| seat.is_working());
        let workers = Some(pool.workers.iter().filter(is_working).count()).filter(|&workers| workers > 1)?;
        let waiting = pool.offers.values().map(|offer| offer.want.setup_seconds + seconds(&offer.tasks));
        let running = pool.busy.iter().flat_map(|(group, want)| {
            self.leases.live(group).map(|held| held.running_left(want, seconds(&held.tasks_in(want)), now))
        });
        Some(waiting.chain(running).sum::<f64>() / workers as f64)
    }

    pub(crate) fn may_take(
        &self,
        worker: Worker,
        queue: &Queue<Group, TaskId>,
        group: &Group,
        want: &Want<TaskId>,
    ) -> bool {
        let failed_here = queue.setbacks.get(group).is_some_and(|setback| setback.workers.contains(&worker));
        !(self.leases.is_claimed(want.claim.as_deref())
            || queue.postponed.contains_key(group)
            || (failed_here && self.has_untried_worker(queue, group)))
    }

    pub(crate) fn has_untried_worker(&self, queue: &Queue<Group, TaskId>, group: &Group) -> bool {
        let (Some(want), Some(setback)) = (queue.want(group), queue.setbacks.get(group)) else {
            return false;
        };
        let mut untried = want.workers.iter().filter(|worker| !setback.workers.contains(worker));
        untried.any(|worker| self.seats.get(worker).is_some_and(|seat| seat.is_working()))
    }

    /// The seconds until the sweep or the worker must stop.
    pub(crate) fn time_for(&self, worker: Worker, queue: &Queue<Group, TaskId>, now: Time) -> f64 {
        let limit = queue.terms.deadline.into_iter().chain(self.seats[&worker].stops_at()).min();
        limit.map_or(f64::INFINITY, |limit| limit.saturating_sub(now).as_secs_f64())
    }

    fn rank(
        &self,
        worker: Worker,
        queue: &Queue<Group, TaskId>,
        group: &Group,
        want: &Want<TaskId>,
        tasks: &[Task<TaskId>],
        share: Option<f64>,
    ) -> Rank {
        let holder = match share.and(want.files.as_ref()).and_then(|files| self.holders.get(files)) {
            Some(holders) if holders.contains(&worker) => Holder::ThisWorker,
            Some(holders) if holders.iter().any(|&holder| want.suits(holder)) => Holder::Peer,
            _ => Holder::Nobody,
        };
        let length = want.setup_seconds + seconds(tasks);
        // What cannot be parted decides how late a job may start.
        let longest_bundle = || bundles(tasks).map(seconds).fold(0.0, f64::max);
        let is_urgent = share.is_some_and(|share| length > URGENT_SHARE * share);
        let milliseconds = |seconds: f64| Reverse((seconds * 1e3) as u64);
        Rank {
            is_real_work: !queue.terms.preflight || queue.tried.contains(&want.position),
            position_under_deadline: queue.terms.deadline.map_or(0, |_| want.position),
            urgent_length_ms: milliseconds(if is_urgent {
                want.setup_seconds + longest_bundle()
            } else {
                0.0
            }),
            is_first_try: queue.setbacks.get(group).is_none_or(|setback| setback.workers.contains(&worker)),
            holder,
            length_ms: milliseconds(share.map_or(0.0, |_| length)),
            position: want.position,
        }
    }

    fn lease_out(&mut self, lease: LeaseId, grant: Grant<Group, TaskId>, now: Time) {
        self.leases.withdraw(&grant.group, &grant.tasks, |lease, Held { grant, .. }| {
            self.decisions.push(Decision::Narrow { lease, worker: grant.worker, keep: grant.tasks.clone() });
        });
        let want = self.want(grant.sweep, &grant.group);
        let (position, claim) = (want.map(|want| want.position), want.and_then(|want| want.claim.clone()));
        if let Some(queue) = self.queues.get_mut(&grant.sweep) {
            queue.tried.extend(position);
        }
        self.decisions.push(Decision::Grant(lease, grant.clone()));
        let worker = grant.worker;
        self.leases.insert(lease, Held::new(grant, claim, now));
        self.assign(worker, lease);
    }
}

/// All the tasks, unless one worker would still be at them when its peers are done: then the longest
/// bundle, and those that fit beside it.
fn piece<TaskId: Copy>(want: &Want<TaskId>, tasks: &[Task<TaskId>], share: Option<f64>) -> Vec<TaskId> {
    let share = share.filter(|_| want.claim.is_none());
    let limit = share.map_or(f64::INFINITY, |share| (LARGEST_SHARE * share).max(SHORTEST_PIECE_SECONDS));
    let (mut length, mut taken) = (want.setup_seconds, Vec::new());
    for bundle in longest_first(tasks) {
        // A bundle that is shorter than the setup gains nothing by going elsewhere.
        if taken.is_empty() || length + seconds(bundle) <= limit || seconds(bundle) <= want.setup_seconds {
            length += seconds(bundle);
            taken.push(bundle);
        }
    }
    in_bundles(tasks, &taken)
}
