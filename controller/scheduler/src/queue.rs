//! One sweep's work, filed by the workers that can do it, so that a worker looks only at its own.

use crate::leases::Leases;
use crate::want::seconds;
use crate::{Task, Terms, Time, Want};
use llmfleet_common::Worker;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

pub(crate) type PoolId = u64;

pub(crate) struct Queue<Group, TaskId> {
    pub terms: Terms,
    pub is_held: bool,
    pub wants: BTreeMap<Group, (PoolId, Arc<Want<TaskId>>)>,
    pub pools: BTreeMap<PoolId, Pool<Group, TaskId>>,
    /// Groups that nobody takes before a time.
    pub postponed: BTreeMap<Group, Time>,
    pub setbacks: BTreeMap<Group, Setback>,
    /// The positions whose preflight has started.
    pub tried: BTreeSet<usize>,
    /// The pools that may have work that they had not at the last look.
    pub fresh: BTreeSet<PoolId>,
    pool_ids: BTreeMap<Arc<[Worker]>, PoolId>,
    memberships: BTreeSet<(Worker, PoolId)>,
}

/// The wants that suit the same workers. Each is on offer, or busy, or both.
pub(crate) struct Pool<Group, TaskId> {
    pub workers: Arc<[Worker]>,
    pub offers: BTreeMap<Group, Offer<TaskId>>,
    /// The groups that have a live lease, of any sweep.
    pub busy: BTreeMap<Group, Arc<Want<TaskId>>>,
}

/// The tasks of a want that no live lease has.
pub(crate) struct Offer<TaskId> {
    pub want: Arc<Want<TaskId>>,
    pub tasks: Vec<Task<TaskId>>,
}

#[derive(Default)]
pub(crate) struct Setback {
    pub attempts: u32,
    pub workers: BTreeSet<Worker>,
}

impl<Group: Ord + Clone, TaskId: Eq + Copy> Queue<Group, TaskId> {
    pub(crate) fn new(terms: Terms) -> Self {
        Self {
            terms,
            is_held: false,
            wants: BTreeMap::new(),
            pools: BTreeMap::new(),
            postponed: BTreeMap::new(),
            setbacks: BTreeMap::new(),
            tried: BTreeSet::new(),
            fresh: BTreeSet::new(),
            pool_ids: BTreeMap::new(),
            memberships: BTreeSet::new(),
        }
    }

    pub(crate) fn want(&self, group: &Group) -> Option<&Want<TaskId>> {
        self.wants.get(group).map(|(_, want)| &**want)
    }

    pub(crate) fn pools_of(&self, worker: Worker) -> impl Iterator<Item = (PoolId, &Pool<Group, TaskId>)> {
        self.memberships.range((worker, 0)..=(worker, PoolId::MAX)).map(|(_, id)| (*id, &self.pools[id]))
    }

    /// [`Self::refresh`] must follow.
    pub(crate) fn set_want(&mut self, group: &Group, want: Option<Want<TaskId>>) {
        let old = self.wants.remove(group);
        let kept = old
            .as_ref()
            .zip(want.as_ref())
            .filter(|((_, old), new)| Arc::ptr_eq(&old.workers, &new.workers) || old.workers == new.workers);
        // Work that turns out longer may be worth taking over.
        let grown = kept.filter(|((_, old), new)| seconds(&new.tasks) > seconds(&old.tasks));
        self.fresh.extend(grown.map(|((pool, _), _)| *pool));
        let kept = kept.map(|((pool, _), _)| *pool);
        if let Some((pool, _)) = old.filter(|_| kept.is_none()) {
            self.leave_pool(pool, group);
        }
        if let Some(want) = want {
            let pool = kept.unwrap_or_else(|| self.pool_for(&want.workers));
            self.wants.insert(group.clone(), (pool, Arc::new(want)));
        }
    }

    /// Files the group by what its leases leave free, and notes an offer that is new.
    pub(crate) fn refresh(&mut self, group: &Group, leases: &Leases<Group, TaskId>) {
        let Some((id, want)) = self.wants.get(group) else { return };
        let pool = self.pools.get_mut(id).expect("a pool lasts as long as its wants");
        let mut tasks = want.tasks.clone();
        pool.busy.remove(group);
        for held in leases.live(group) {
            tasks.retain(|task| !held.grant.preflight && !held.grant.tasks.contains(&task.id));
            pool.busy.insert(group.clone(), want.clone());
        }
        let old = pool.offers.remove(group);
        if tasks.is_empty() {
            return;
        }
        let is_same = |old: Offer<TaskId>| {
            old.tasks == tasks
                && (old.want.setup_seconds, &old.want.claim) == (want.setup_seconds, &want.claim)
        };
        if !old.is_some_and(is_same) {
            self.fresh.insert(*id);
        }
        pool.offers.insert(group.clone(), Offer { want: want.clone(), tasks });
    }

    fn pool_for(&mut self, workers: &Arc<[Worker]>) -> PoolId {
        *self.pool_ids.entry(workers.clone()).or_insert_with(|| {
            let id = self.pools.last_key_value().map_or(0, |(last, _)| last + 1);
            let pool = Pool { workers: workers.clone(), offers: BTreeMap::new(), busy: BTreeMap::new() };
            self.pools.insert(id, pool);
            self.memberships.extend(workers.iter().map(|&worker| (worker, id)));
            id
        })
    }

    fn leave_pool(&mut self, id: PoolId, group: &Group) {
        let pool = self.pools.get_mut(&id).expect("a pool lasts as long as its wants");
        pool.offers.remove(group);
        pool.busy.remove(group);
        if pool.offers.is_empty() && pool.busy.is_empty() {
            self.pool_ids.remove(&pool.workers);
            pool.workers.iter().for_each(|&worker| _ = self.memberships.remove(&(worker, id)));
            self.pools.remove(&id);
        }
    }
}
