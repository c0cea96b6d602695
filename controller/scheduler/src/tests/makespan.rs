//! How close a fleet without faults comes to the shortest night possible.

use super::{Group, Subject, TaskId, lease_ids, number, setting, sweep, want, worker};
use crate::{Decision, Task, Terms, Time, Want};
use fastrand::Rng;
use llmfleet_common::{JobOutcome, LeaseId, Readiness};
use std::collections::VecDeque;
use std::ops::{Range, RangeInclusive};

/// The default matrix's prompts, each run three times with 512 tokens of answer.
const PROMPTS: [f64; 4] = [256.0, 1024.0, 4096.0, 8192.0];

struct Work {
    machines: Range<usize>,
    setup: f64,
    bundles: [f64; 4],
    want: Want<TaskId>,
}

struct Running {
    lease: LeaseId,
    group: Group,
    tasks: VecDeque<TaskId>,
    is_set_up: bool,
    step_ends: f64,
}

/// Variants of 0.5 to 50 GB on each profile.
fn fleet(profiles: usize, rng: &mut Rng) -> Vec<Work> {
    let sizes: Vec<f64> =
        (0..(10.0 * 20f64.powf(rng.f64())) as usize).map(|_| 0.5 * 100f64.powf(rng.f64())).collect();
    let (mut works, mut machines) = (Vec::new(), 0..0);
    for _ in 0..profiles {
        machines = machines.end..machines.end + rng.usize(1..=16);
        let (gigabytes_per_second, prefill_lead) = (50.0 * 12f64.powf(rng.f64()), 5.0 + 10.0 * rng.f64());
        for (position, gigabytes) in sizes.iter().enumerate() {
            let token = gigabytes / gigabytes_per_second;
            let setup = 1.0 + gigabytes + 48.0 * token;
            let bundles =
                PROMPTS.map(|prompt| 3.0 * token * (prompt / prefill_lead + 512.0) * (1.0 + prompt / 8192.0));
            // One error for the whole group, since errors apiece would cancel.
            let error = 0.7 + 0.6 * rng.f64();
            let estimates = want(machines.clone(), &bundles.map(|seconds| seconds * error));
            let want = Want {
                setup_seconds: setup * error,
                files: Some(position.to_string()),
                position,
                ..estimates
            };
            works.push(Work { machines: machines.clone(), setup, bundles, want });
        }
    }
    works
}

/// No profile ends before its machines have shared out all its work with one setup a variant, nor before
/// its longest bundle ends, nor before some machine has done two of the `machines + 1` longest.
fn lower_bound(works: &[Work]) -> f64 {
    let bound = |works: &[Work]| {
        let machines = works[0].machines.len();
        let total: f64 = works.iter().map(|work| work.setup + work.bundles.iter().sum::<f64>()).sum();
        let mut bundles: Vec<_> = works.iter().flat_map(|work| work.bundles).collect();
        bundles.sort_by(|one, other| other.total_cmp(one));
        let longest = works.iter().map(|work| work.setup + work.bundles[3]).fold(0.0, f64::max);
        (total / machines as f64).max(longest).max(bundles[machines - 1] + bundles[machines])
    };
    works.chunk_by(|one, next| one.machines == next.machines).map(bound).fold(0.0, f64::max)
}

fn makespan(mut works: Vec<Work>, held_share: f64, rng: &mut Rng) -> f64 {
    let (mut scheduler, mut last_lease, mut now) = (Subject::default(), 0, 0.0);
    let mut jobs: Vec<Option<Running>> = (0..works[works.len() - 1].machines.end).map(|_| None).collect();
    let workers: Vec<_> = (0..jobs.len()).map(worker).collect();
    scheduler.add_sweep(sweep(0), Terms::default());
    for (group, work) in works.iter().enumerate() {
        scheduler.set_want(sweep(0), &group, Some(work.want.clone()));
        if rng.f64() < held_share {
            scheduler.holds(workers[rng.usize(work.machines.clone())], &work.want.position.to_string());
        }
    }
    for &worker in &workers {
        scheduler.heard(worker, Readiness::default(), Time::ZERO);
        scheduler.ready(worker);
    }
    loop {
        let time = Time::from_secs_f64(now);
        workers.iter().for_each(|&worker| scheduler.seats.get_mut(&worker).unwrap().last_heard = time);
        for decision in scheduler.decide(time, lease_ids(&mut last_lease)) {
            match decision {
                Decision::Grant(lease, grant) => {
                    let (group, tasks) = (grant.group, grant.tasks.into());
                    let job = Running {
                        lease,
                        group,
                        tasks,
                        is_set_up: false,
                        step_ends: now + works[group].setup,
                    };
                    jobs[number(grant.worker.machine.as_bytes())] = Some(job);
                }
                Decision::Narrow { worker, keep, .. } => {
                    let job = jobs[number(worker.machine.as_bytes())].as_mut().unwrap();
                    assert_eq!(keep.first(), job.tasks.front(), "a task that had started was taken");
                    job.tasks = keep.into();
                }
                Decision::End { .. } => {
                    assert!(works.iter().all(|work| work.want.tasks.is_empty()));
                    return now;
                }
            }
        }
        let running = jobs.iter_mut().enumerate().filter_map(|(machine, job)| Some((machine, job.as_mut()?)));
        let (machine, job) =
            running.min_by(|one, other| one.1.step_ends.total_cmp(&other.1.step_ends)).unwrap();
        let work = &mut works[job.group];
        now = job.step_ends;
        if std::mem::replace(&mut job.is_set_up, true) {
            let done = job.tasks.pop_front().unwrap();
            work.want.tasks.retain(|task: &Task<TaskId>| task.id != done);
            scheduler.task_finished(&job.group, done, Time::from_secs_f64(now));
            scheduler.set_want(sweep(0), &job.group, Some(work.want.clone()));
        }
        if let Some(&next) = job.tasks.front() {
            job.step_ends += work.bundles[next];
        } else {
            scheduler.job_ended(job.lease, &JobOutcome::Done);
            scheduler.holds(workers[machine], &work.want.position.to_string());
            scheduler.ready(workers[machine]);
            jobs[machine] = None;
        }
    }
}

/// The mean and the worst ratio of makespan to lower bound.
fn ratios(profiles: RangeInclusive<usize>, held_share: f64) -> (f64, f64) {
    let ratio = |seed| {
        let mut rng = Rng::with_seed(seed);
        let works = fleet(rng.usize(profiles.clone()), &mut rng);
        let bound = lower_bound(&works);
        makespan(works, held_share, &mut rng) / bound
    };
    let ratios: Vec<f64> = (0..setting("LLMFLEET_FLEETS").unwrap_or(12)).map(ratio).collect();
    assert!(ratios.iter().all(|&ratio| ratio > 0.999_999), "the bound is not a lower bound");
    let mean = ratios.iter().sum::<f64>() / ratios.len() as f64;
    let worst = ratios.iter().copied().fold(0.0, f64::max);
    let over = ratios.iter().filter(|&&ratio| ratio > 1.1).count();
    println!(
        "{profiles:?} profiles, {held_share} of weights held: mean {mean:.3}, worst {worst:.3}, {over} over 1.1"
    );
    (mean, worst)
}

#[test]
fn a_mixed_fleet_ends_within_a_tenth_of_the_lower_bound() {
    for held_share in [0.0, 0.5, 1.0] {
        assert!(ratios(2..=4, held_share).1 <= 1.1);
    }
}

/// No slow profile hides how the others fare.
#[test]
fn one_profile_ends_near_the_lower_bound_on_average() {
    assert!(ratios(1..=1, 0.5).0 <= 1.03);
}
