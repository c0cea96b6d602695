//! An idle worker takes tasks that have not started from a running job.

use crate::leases::Held;
use crate::queue::PoolId;
use crate::want::{bundles, in_bundles, longest_first, seconds};
use crate::{Grant, Scheduler, Time, Want};
use llmfleet_common::{SweepId, Worker};
use std::collections::BTreeSet;

/// A takeover costs a second setup, so it must save at least this.
const LEAST_GAIN_SECONDS: f64 = 10.0;

impl<Group: Ord + Clone, TaskId: Eq + Copy> Scheduler<Group, TaskId> {
    /// Relieves the job that would end last, among the sweeps of the highest priority. `barren` gathers the
    /// pools in which no worker could gain anything, so that the next need not look.
    pub(crate) fn takeover(
        &self,
        worker: Worker,
        now: Time,
        barren: &mut BTreeSet<(SweepId, PoolId)>,
    ) -> Option<Grant<Group, TaskId>> {
        let mut choices = Vec::new();
        for (&sweep, queue) in &self.queues {
            let time = self.time_for(worker, queue, now);
            for (id, pool) in queue.pools_of(worker) {
                if !barren.insert((sweep, id)) {
                    continue;
                }
                for (group, want) in &pool.busy {
                    // A silent worker may have done those tasks, and be holding the results.
                    let is_reporting = |held: &&Held<Group, TaskId>| {
                        self.seats.get(&held.grant.worker).is_some_and(|seat| seat.is_online(now))
                    };
                    for held in self.leases.live(group).filter(is_reporting) {
                        if held.claim.is_some() || split(held, want, f64::INFINITY, now).is_none() {
                            continue;
                        }
                        barren.remove(&(sweep, id));
                        if self.may_take(worker, queue, group, want) {
                            let parted = split(held, want, time - want.setup_seconds, now);
                            choices.extend(
                                parted.map(|(end, tasks)| (queue.terms.priority, end, sweep, group, tasks)),
                            );
                        }
                    }
                }
            }
        }
        // Reversed, so that among equals the older sweep is last, and wins.
        let best = choices
            .into_iter()
            .rev()
            .max_by(|one, other| one.0.cmp(&other.0).then(one.1.total_cmp(&other.1)));
        best.map(|(.., sweep, group, tasks)| Grant {
            worker,
            sweep,
            group: group.clone(),
            tasks,
            preflight: false,
        })
    }
}

/// The seconds that a running job has left, and the tasks that a second worker should take from it.
fn split<Group, TaskId: Eq + Copy>(
    held: &Held<Group, TaskId>,
    want: &Want<TaskId>,
    budget: f64,
    now: Time,
) -> Option<(f64, Vec<TaskId>)> {
    let tasks = held.tasks_in(want);
    let running = bundles(&tasks).next()?;
    let waiting = &tasks[running.len()..];
    let alone = held.running_left(want, seconds(running), now) + seconds(waiting);
    let end_with = |moved: f64| (alone - moved).max(want.setup_seconds + moved);
    let (mut moved, mut taken) = (0.0, Vec::new());
    for bundle in longest_first(waiting) {
        let more = moved + seconds(bundle);
        if more <= budget && end_with(more) < end_with(moved) {
            moved = more;
            taken.push(bundle);
        }
    }
    (alone - end_with(moved) >= LEAST_GAIN_SECONDS).then(|| (alone, in_bundles(waiting, &taken)))
}
