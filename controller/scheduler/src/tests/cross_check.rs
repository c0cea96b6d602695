//! What must hold after each `decide`, worked out the slow way.

use super::Subject;
use crate::{LEASE_TIME, MAX_ATTEMPTS, Time};
use std::collections::BTreeSet;

impl Subject {
    pub(super) fn cross_check(&self, now: Time) {
        let (mut leased, mut claims) = (BTreeSet::new(), BTreeSet::new());
        for (&lease, held) in self.leases.iter() {
            let grant = &held.grant;
            assert!(
                grant.tasks.iter().all(|&task| leased.insert((grant.group, task))),
                "a task has two leases"
            );
            if !held.expired {
                let seat = &self.seats[&grant.worker];
                assert_eq!(seat.lease, Some(lease), "a live lease is not its worker's");
                let may_stand = seat.silence(now) < LEASE_TIME || self.attempts(grant) >= MAX_ATTEMPTS;
                assert!(may_stand || now < self.next_lapse && seat.lapsed, "a lease has outlived its time");
                assert!(held.claim.iter().all(|claim| claims.insert(claim)), "two jobs have one claim");
                assert!(held.claim.is_none() || self.leases.is_claimed(held.claim.as_deref()));
            }
        }
        for (&worker, seat) in &self.seats {
            if let Some(lease) = seat.lease {
                assert_eq!(self.grant(lease).map(|grant| grant.worker), Some(worker));
                assert!(!seat.asking, "a worker with a job is asking for one");
            }
            let wants = self.queues.values().flat_map(|queue| queue.wants.values());
            assert_eq!(self.has_work_for(worker), wants.into_iter().any(|(_, want)| want.suits(worker)));
            assert!(
                !seat.is_idle(now) || self.free_work(worker, now).is_none(),
                "an idle worker was passed over"
            );
        }
        for (&sweep, queue) in &self.queues {
            let is_running = self.leases.iter().any(|(_, held)| !held.expired && held.grant.sweep == sweep);
            assert_eq!(self.leases.is_running(sweep), is_running);
            for (group, (pool, want)) in &queue.wants {
                let pool = &queue.pools[pool];
                let offered = pool.offers.get(group).map_or(&[][..], |offer| &offer.tasks);
                let is_on_trial = self.leases.live(group).any(|held| held.grant.preflight);
                let free =
                    want.tasks.iter().filter(|task| !is_on_trial && self.worker_on(group, task.id).is_none());
                assert!(free.eq(offered), "a task is neither leased nor on offer, or is both");
                assert_eq!(pool.busy.contains_key(group), self.leases.live(group).next().is_some());
            }
        }
    }
}
