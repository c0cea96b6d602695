//! The leases that are out, with the indexes that keep each question about them cheap.

use crate::{Grant, Task, Time, Want};
use llmfleet_common::{LeaseId, SweepId};
use std::collections::{BTreeMap, BTreeSet};

pub(crate) struct Held<Group, TaskId> {
    pub grant: Grant<Group, TaskId>,
    pub claim: Option<String>,
    /// When it was granted, or last finished a task.
    pub since: Time,
    pub is_set_up: bool,
    /// Its tasks are free for others, but stay its own until one takes them.
    pub expired: bool,
}

impl<Group, TaskId: Eq + Copy> Held<Group, TaskId> {
    /// It is not live until its worker is given it.
    pub(crate) fn new(grant: Grant<Group, TaskId>, claim: Option<String>, now: Time) -> Self {
        Self { grant, claim, since: now, is_set_up: false, expired: true }
    }

    pub(crate) fn tasks_in(&self, want: &Want<TaskId>) -> Vec<Task<TaskId>> {
        want.tasks.iter().filter(|task| self.grant.tasks.contains(&task.id)).copied().collect()
    }

    /// What is left of its setup and of the bundle that it is on.
    pub(crate) fn running_left(&self, want: &Want<TaskId>, bundle_seconds: f64, now: Time) -> f64 {
        let setup = if self.is_set_up { 0.0 } else { want.setup_seconds };
        (setup + bundle_seconds - now.saturating_sub(self.since).as_secs_f64()).max(0.0)
    }
}

pub(crate) struct Leases<Group, TaskId> {
    held: BTreeMap<LeaseId, Held<Group, TaskId>>,
    by_group: BTreeMap<Group, Vec<LeaseId>>,
    live_by_sweep: BTreeMap<SweepId, usize>,
    claimed: BTreeSet<String>,
}

impl<Group, TaskId> Default for Leases<Group, TaskId> {
    fn default() -> Self {
        Self {
            held: BTreeMap::new(),
            by_group: BTreeMap::new(),
            live_by_sweep: BTreeMap::new(),
            claimed: BTreeSet::new(),
        }
    }
}

impl<Group: Ord + Clone, TaskId: Eq + Copy> Leases<Group, TaskId> {
    pub(crate) fn get(&self, lease: LeaseId) -> Option<&Held<Group, TaskId>> {
        self.held.get(&lease)
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (&LeaseId, &Held<Group, TaskId>)> {
        self.held.iter()
    }

    pub(crate) fn live(&self, group: &Group) -> impl Iterator<Item = &Held<Group, TaskId>> {
        let leases = self.by_group.get(group).into_iter().flatten();
        leases.map(|lease| &self.held[lease]).filter(|held| !held.expired)
    }

    pub(crate) fn is_running(&self, sweep: SweepId) -> bool {
        self.live_by_sweep.contains_key(&sweep)
    }

    pub(crate) fn is_claimed(&self, claim: Option<&str>) -> bool {
        claim.is_some_and(|claim| self.claimed.contains(claim))
    }

    pub(crate) fn insert(&mut self, lease: LeaseId, held: Held<Group, TaskId>) {
        self.by_group.entry(held.grant.group.clone()).or_default().push(lease);
        self.held.insert(lease, held);
    }

    /// The lease must have expired.
    pub(crate) fn remove(&mut self, lease: LeaseId) -> Option<Held<Group, TaskId>> {
        let held = self.held.remove(&lease)?;
        let siblings = self.by_group.get_mut(&held.grant.group)?;
        siblings.retain(|other| *other != lease);
        if siblings.is_empty() {
            self.by_group.remove(&held.grant.group);
        }
        Some(held)
    }

    pub(crate) fn set_expired(&mut self, lease: LeaseId, expired: bool) {
        let Some(held) = self.held.get_mut(&lease).filter(|held| held.expired != expired) else { return };
        held.expired = expired;
        let live = self.live_by_sweep.entry(held.grant.sweep).or_default();
        if expired {
            *live -= 1;
            if *live == 0 {
                self.live_by_sweep.remove(&held.grant.sweep);
            }
            if let Some(claim) = &held.claim {
                self.claimed.remove(claim);
            }
        } else {
            *live += 1;
            self.claimed.extend(held.claim.clone());
        }
    }

    /// Takes the tasks from every lease of the group, and visits those that had any of them.
    pub(crate) fn withdraw(
        &mut self,
        group: &Group,
        tasks: &[TaskId],
        mut visit: impl FnMut(LeaseId, &mut Held<Group, TaskId>),
    ) {
        for lease in self.by_group.get(group).into_iter().flatten() {
            let held = self.held.get_mut(lease).expect("the index lists only held leases");
            let before = held.grant.tasks.len();
            held.grant.tasks.retain(|task| !tasks.contains(task));
            if held.grant.tasks.len() < before {
                visit(*lease, held);
            }
        }
    }
}
