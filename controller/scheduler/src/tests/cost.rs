//! The work that a large fleet causes, counted in comparisons of groups so that no clock is needed.

use super::{at, lease_ids, sweep, want, worker};
use crate::{Decision, Scheduler, Terms, Want};
use llmfleet_common::{JobOutcome, Readiness};
use std::cell::Cell;
use std::cmp::Ordering;
use std::time::Instant;

const WORKERS: usize = 1000;
const WANTS: usize = 6000;

thread_local!(static COMPARISONS: Cell<usize> = const { Cell::new(0) });

#[derive(Clone, PartialEq, Eq)]
struct Counted(usize);

impl Ord for Counted {
    fn cmp(&self, other: &Self) -> Ordering {
        COMPARISONS.set(COMPARISONS.get() + 1);
        self.0.cmp(&other.0)
    }
}

impl PartialOrd for Counted {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

fn comparisons(what: &str, work: impl FnOnce()) -> usize {
    let (before, began) = (COMPARISONS.get(), Instant::now());
    work();
    println!("{what}: {:?}, {} comparisons", began.elapsed(), COMPARISONS.get() - before);
    COMPARISONS.get() - before
}

#[test]
fn a_worker_costs_what_its_own_pool_does() {
    const PROFILES: usize = 25;
    let (mut scheduler, mut last_lease, mut decisions) = (Scheduler::default(), 0, Vec::new());
    scheduler.add_sweep(sweep(0), Terms::default());
    for profile in 0..PROFILES {
        let want = want((profile..WORKERS).step_by(PROFILES), &[10.0, 20.0, 40.0, 80.0]);
        for group in (profile..WANTS).step_by(PROFILES) {
            let want = Want { files: Some((group / PROFILES).to_string()), ..want.clone() };
            scheduler.set_want(sweep(0), &Counted(group), Some(want));
        }
    }
    for worker in (0..WORKERS).map(worker) {
        scheduler.heard(worker, Readiness::default(), at(0));
        scheduler.ready(worker);
    }
    comparisons("every worker", || decisions = scheduler.decide(at(0), lease_ids(&mut last_lease)));
    assert_eq!(decisions.len(), WORKERS);
    scheduler.decide(at(0), lease_ids(&mut last_lease));

    let idle = comparisons("nothing to do", || {
        assert!(scheduler.decide(at(1), lease_ids(&mut last_lease)).is_empty());
    });
    assert_eq!(idle, 0);
    let stranger = worker(WORKERS);
    comparisons("has_work_for", || assert!(!scheduler.has_work_for(stranger)));

    let Some(Decision::Grant(lease, grant)) = decisions.pop() else { panic!("not a grant") };
    scheduler.job_ended(lease, &JobOutcome::Stopped);
    scheduler.ready(grant.worker);
    let one = comparisons("one worker", || {
        assert_eq!(scheduler.decide(at(2), lease_ids(&mut last_lease)).len(), 1);
    });
    assert!(one < WANTS / 2, "{one}");
}
