//! One test for each rule, on a fake clock.

use super::{Group, Subject, TaskId, at, grants, lease_ids, sweep, want, worker};
use crate::{Decision, Grant, Terms, Want};
use llmfleet_common::{Failure, JobOutcome, LeaseId, Readiness, SweepEnd};

#[derive(Default)]
struct Bench {
    scheduler: Subject,
    now: u64,
    last_lease: usize,
}

fn crashed() -> JobOutcome {
    JobOutcome::Crashed(Failure::new("it died"))
}

fn failed() -> JobOutcome {
    JobOutcome::Failed(Failure::new("no driver"))
}

fn ended(end: SweepEnd) -> [Decision<Group, TaskId>; 1] {
    [Decision::End { sweep: sweep(0), end }]
}

impl Bench {
    /// Sweep 0, whose groups and positions are the numbers of `wants`.
    fn new(terms: Terms, wants: impl IntoIterator<Item = Want<TaskId>>) -> Self {
        let mut bench = Self::default();
        bench.scheduler.add_sweep(sweep(0), terms);
        for (position, want) in wants.into_iter().enumerate() {
            want.workers.iter().for_each(|&worker| bench.scheduler.expect(worker, at(0)));
            bench.scheduler.set_want(sweep(0), &position, Some(Want { position, ..want }));
        }
        bench
    }

    fn of(wants: impl IntoIterator<Item = Want<TaskId>>) -> Self {
        Self::new(Terms::default(), wants)
    }

    fn add_sweep(&mut self, number: usize, priority: i32, group: Group, want: Want<TaskId>) {
        self.scheduler.add_sweep(sweep(number), Terms { priority, ..Terms::default() });
        self.scheduler.set_want(sweep(number), &group, Some(want));
    }

    fn decide(&mut self) -> Vec<Decision<Group, TaskId>> {
        let decisions = self.scheduler.decide(at(self.now), lease_ids(&mut self.last_lease));
        self.scheduler.cross_check(at(self.now));
        decisions
    }

    fn decide_at(&mut self, now: u64) -> Vec<Decision<Group, TaskId>> {
        self.now = now;
        self.decide()
    }

    fn hear(&mut self, number: usize) {
        self.scheduler.heard(worker(number), Readiness::default(), at(self.now));
    }

    fn ask(&mut self, number: usize) -> Option<(LeaseId, Grant<Group, TaskId>)> {
        self.hear(number);
        self.scheduler.ready(worker(number));
        grants(self.decide()).into_iter().find(|(_, grant)| grant.worker == worker(number))
    }

    /// Returns the job, and the tasks that its end gave up.
    fn run(&mut self, number: usize, outcome: JobOutcome) -> (Grant<Group, TaskId>, Vec<TaskId>) {
        let (lease, grant) = self.ask(number).expect("the worker got no job");
        if outcome == JobOutcome::Done && !grant.preflight {
            grant
                .tasks
                .iter()
                .for_each(|&task| self.scheduler.task_finished(&grant.group, task, at(self.now)));
            (0..3).for_each(|number| self.scheduler.set_want(sweep(number), &grant.group, None));
        }
        (grant, self.scheduler.job_ended(lease, &outcome))
    }

    fn order(&mut self, number: usize, jobs: usize) -> Vec<Group> {
        (0..jobs).map(|_| self.run(number, JobOutcome::Done).0.group).collect()
    }
}

#[test]
fn work_goes_only_to_the_workers_that_it_suits() {
    let mut bench = Bench::of([want([1], &[10.0])]);
    assert!(bench.ask(0).is_none());
    assert!(!bench.scheduler.has_work_for(worker(0)) && bench.scheduler.has_work_for(worker(1)));
    bench.run(1, JobOutcome::Done);
    assert!(!bench.scheduler.has_work_for(worker(1)));
    assert_eq!(bench.decide(), ended(SweepEnd::Finished));
}

#[test]
fn identical_machines_split_a_profile_longest_first_and_a_lone_one_keeps_the_plans_order() {
    let lengths = [10.0, 30.0, 20.0];
    let mut pair = Bench::of(lengths.map(|seconds| want(0..2, &[seconds])));
    assert_eq!([0, 1].map(|number| pair.ask(number).unwrap().1.group), [1, 2]);
    assert_eq!(Bench::of(lengths.map(|seconds| want([0], &[seconds]))).order(0, 3), [0, 1, 2]);
}

#[test]
fn a_job_that_would_outlast_the_rest_is_handed_out_in_pieces() {
    let mut bench = Bench::of([want(0..2, &[200.0, 300.0, 500.0]), want(0..2, &[10.0])]);
    assert_eq!(bench.ask(0).unwrap().1.tasks, [2]);
    assert_eq!(bench.ask(1).unwrap().1.group, 0);
}

#[test]
fn a_machine_prefers_its_own_weights_and_takes_a_peers_last() {
    let with_files =
        |group: usize| Want { files: Some(group.to_string()), ..want(0..2, &[100.0 - group as f64]) };
    let mut bench = Bench::of((0..20).map(with_files));
    bench.scheduler.holds(worker(0), "7");
    bench.scheduler.holds(worker(1), "0");
    assert_eq!(bench.order(0, 2), [7, 1]);
    assert_eq!(bench.order(1, 1), [0]);
}

#[test]
fn of_two_idle_machines_the_one_with_the_weights_gets_the_job() {
    let mut bench = Bench::of([]);
    bench.scheduler.holds(worker(1), "weights");
    assert!(bench.ask(0).is_none() && bench.ask(1).is_none());
    bench.add_sweep(1, 0, 0, Want { files: Some("weights".into()), ..want(0..2, &[100.0]) });
    assert_eq!(grants(bench.decide())[0].1.worker, worker(1));
}

#[test]
fn a_duration_learned_from_results_lets_waiting_work_start() {
    let mut bench = Bench::of([want([0], &[500.0])]);
    bench.scheduler.heard(worker(0), Readiness { resting: None, seconds_left: Some(100) }, at(0));
    bench.scheduler.ready(worker(0));
    assert_eq!(bench.decide(), []);
    bench.scheduler.set_want(sweep(0), &0, Some(want([0], &[95.0])));
    assert_eq!(grants(bench.decide()).len(), 1);
}

/// Worker 0 holds the whole of one job, and worker 1 is back from a drain.
fn with_late_peer(want: Want<TaskId>) -> (Bench, LeaseId) {
    let mut bench = Bench::of([want]);
    bench.scheduler.set_drained(worker(1), true);
    let (lease, _) = bench.ask(0).unwrap();
    bench.scheduler.set_drained(worker(1), false);
    (bench, lease)
}

#[test]
fn an_idle_machine_takes_over_whole_bundles_that_have_not_started() {
    let mut want = want(0..2, &[100.0, 0.0, 100.0]);
    want.tasks[1].bundle = 2;
    let (mut bench, lease) = with_late_peer(want);
    bench.hear(1);
    bench.scheduler.ready(worker(1));
    let decisions = bench.decide();
    assert_eq!(decisions[0], Decision::Narrow { lease, worker: worker(0), keep: vec![0] });
    assert_eq!(grants(decisions)[0].1.tasks, [1, 2]);
}

#[test]
fn a_takeover_must_be_worth_its_setup() {
    assert!(with_late_peer(want(0..2, &[100.0, 9.0])).0.ask(1).is_none());
}

#[test]
fn nothing_is_taken_from_a_suspect_until_it_answers() {
    let (mut bench, _) = with_late_peer(want(0..2, &[100.0, 100.0]));
    bench.now = 20;
    assert!(bench.ask(1).is_none());
    bench.hear(0);
    assert_eq!(grants(bench.decide())[0].1.tasks, [1]);
}

#[test]
fn a_worker_is_suspect_at_20_seconds_and_gets_no_work() {
    for (silence, jobs) in [(19, 1), (20, 0)] {
        let mut bench = Bench::of([]);
        bench.ask(0);
        bench.add_sweep(1, 0, 0, want([0], &[10.0]));
        assert_eq!(grants(bench.decide_at(silence)).len(), jobs);
    }
}

#[test]
fn a_silent_workers_tasks_move_at_60_seconds_and_its_lease_is_fenced() {
    let (mut bench, lease) = with_late_peer(want(0..2, &[100.0]));
    bench.scheduler.disconnected(worker(0));
    bench.now = 59;
    assert!(bench.ask(1).is_none());
    let decisions = bench.decide_at(60);
    assert_eq!(decisions[0], Decision::Narrow { lease, worker: worker(0), keep: vec![] });
    bench.hear(0);
    assert_eq!(bench.scheduler.worker_on(&0, 0), Some(worker(1)));
}

#[test]
fn an_expired_lease_that_nobody_took_lives_again() {
    let (mut bench, _) = with_late_peer(want(0..2, &[100.0]));
    bench.decide_at(600);
    assert_eq!(bench.scheduler.worker_on(&0, 0), None);
    bench.hear(0);
    assert_eq!(bench.scheduler.worker_on(&0, 0), Some(worker(0)));
}

#[test]
fn a_restart_gives_each_lease_a_full_term() {
    let (lease, grant) = Bench::of([want(0..2, &[100.0])]).ask(0).unwrap();
    let mut bench = Bench::of([want(0..2, &[100.0])]);
    bench.scheduler.restore(lease, grant, at(0));
    (bench.now, bench.last_lease) = (59, 1);
    assert!(bench.ask(1).is_none());
    assert_eq!(grants(bench.decide_at(60)).len(), 1);
}

#[test]
fn a_workers_second_restored_lease_frees_the_first() {
    let mut bench = Bench::of([want([0], &[10.0]), want([0], &[10.0])]);
    for group in 0..2 {
        let grant = Grant { worker: worker(0), sweep: sweep(0), group, tasks: vec![0], preflight: false };
        bench.scheduler.restore(lease_ids(&mut bench.last_lease)(), grant, at(0));
    }
    assert_eq!(bench.order(0, 2), [0, 1]);
}

#[test]
fn three_crashes_fail_a_job() {
    let mut bench = Bench::of([want([0], &[10.0])]);
    assert_eq!([(); 3].map(|()| bench.run(0, crashed()).1), [vec![], vec![], vec![0]]);
}

#[test]
fn five_drains_do_not_fail_a_job() {
    let mut bench = Bench::of([want([0], &[10.0])]);
    for _ in 0..5 {
        assert!(bench.run(0, JobOutcome::Stopped).1.is_empty());
        bench.scheduler.set_drained(worker(0), true);
        bench.scheduler.set_drained(worker(0), false);
    }
    assert!(bench.run(0, crashed()).1.is_empty());
}

#[test]
fn a_job_that_takes_its_machines_down_stays_with_the_last_of_them() {
    let mut bench = Bench::of([want(0..2, &[10.0])]);
    (0..3).for_each(|_| bench.scheduler.count_setback(sweep(0), &0, worker(1)));
    let (lease, _) = bench.ask(0).unwrap();
    bench.now = 300;
    assert!(bench.ask(1).is_none());
    assert_eq!(bench.scheduler.job_ended(lease, &crashed()), [0]);
}

#[test]
fn a_plain_failure_is_tried_again_only_on_another_machine() {
    let mut bench = Bench::of([want(0..2, &[10.0])]);
    assert!(bench.run(0, failed()).1.is_empty());
    assert!(bench.ask(0).is_none());
    assert_eq!(bench.run(1, failed()).1, [0]);
}

#[test]
fn a_retry_does_not_wait_for_a_peer_that_has_fallen_silent() {
    let mut bench = Bench::of([want(0..2, &[10.0])]);
    bench.hear(1);
    bench.run(0, crashed());
    bench.now = 59;
    assert!(bench.ask(0).is_none());
    assert_eq!(grants(bench.decide_at(60)).len(), 1);
}

#[test]
fn a_machine_that_fails_everything_is_set_aside_until_the_next_sweep() {
    let mut bench = Bench::of(vec![want(0..2, &[10.0]); 20]);
    for _ in 0..3 {
        assert!(!bench.scheduler.seat(worker(0)).unwrap().is_set_aside());
        let group = bench.run(0, failed()).0.group;
        assert_eq!(bench.order(1, 1), [group]);
    }
    assert!(bench.ask(0).is_none());
    bench.add_sweep(1, 0, 99, want([1], &[10.0]));
    assert_eq!(grants(bench.decide())[0].1.worker, worker(0));
}

#[test]
fn a_drained_machine_finishes_its_job_and_gets_no_other() {
    let mut bench = Bench::of(vec![want([0], &[10.0]); 2]);
    let (lease, _) = bench.ask(0).unwrap();
    bench.scheduler.set_drained(worker(0), true);
    assert_eq!(bench.decide(), []);
    bench.scheduler.job_ended(lease, &JobOutcome::Done);
    bench.scheduler.ready(worker(0));
    assert_eq!(bench.decide(), ended(SweepEnd::NoMachine));
}

#[test]
fn a_higher_priority_goes_first_and_then_the_older_sweep() {
    let mut bench = Bench::of([want([0], &[10.0])]);
    bench.add_sweep(1, 0, 1, want([0], &[10.0]));
    bench.add_sweep(2, 5, 2, want([0], &[10.0]));
    assert_eq!(bench.order(0, 3), [2, 0, 1]);
}

#[test]
fn two_sweeps_measure_a_shared_cell_once() {
    let mut bench = Bench::of([want(0..2, &[10.0])]);
    bench.add_sweep(1, 0, 0, want(0..2, &[10.0]));
    assert!(bench.ask(0).is_some() && bench.ask(1).is_none());
    bench.scheduler.stop_sweep(sweep(0), SweepEnd::Cancelled);
    assert_eq!(grants(bench.decide())[0].1.sweep, sweep(1));
}

fn until(seconds: u64) -> Terms {
    Terms { deadline: Some(at(seconds)), ..Terms::default() }
}

#[test]
fn under_a_deadline_variants_go_in_the_plans_order() {
    let wants = [10.0, 30.0, 20.0].map(|seconds| want(0..2, &[seconds]));
    assert_eq!(Bench::new(until(1000), wants).order(0, 3), [0, 1, 2]);
}

#[test]
fn only_what_fits_before_the_deadline_starts_and_the_deadline_stops_it() {
    let mut bench = Bench::new(until(40), [want([0], &[100.0]), want([0], &[10.0, 25.0, 1.0])]);
    let (lease, grant) = bench.ask(0).unwrap();
    assert_eq!((grant.group, grant.tasks), (1, vec![0, 1]));
    assert_eq!(bench.decide_at(39), []);
    let [end] = ended(SweepEnd::OutOfTime);
    assert_eq!(bench.decide_at(40), [Decision::Narrow { lease, worker: worker(0), keep: vec![] }, end]);
}

#[test]
fn a_sweep_waits_15_minutes_for_an_absent_machine_or_while_its_work_fits_a_deadline() {
    for (terms, last, end) in
        [(Terms::default(), 899, SweepEnd::NoMachine), (until(5000), 4985, SweepEnd::OutOfTime)]
    {
        let mut bench = Bench::new(terms, [want([0], &[10.0])]);
        assert_eq!(bench.decide_at(last), []);
        assert_eq!(bench.decide_at(last + 1), ended(end));
    }
}

#[test]
fn preflights_come_first_and_a_failed_one_fails_its_group() {
    let mut bench =
        Bench::new(Terms { preflight: true, ..Terms::default() }, vec![want([0], &[10.0, 10.0]); 2]);
    assert!(bench.run(0, JobOutcome::Done).0.preflight);
    let (grant, given_up) = bench.run(0, failed());
    assert_eq!((grant.preflight, grant.group, given_up), (true, 1, vec![0, 1]));
}

#[test]
fn one_job_at_a_time_has_a_claim_even_when_an_expired_one_returns() {
    let claiming = |number| Want { claim: Some("host".into()), ..want([number], &[100.0]) };
    let mut bench = Bench::of([claiming(0), claiming(1)]);
    let (lease, _) = bench.ask(0).unwrap();
    bench.now = 59;
    assert!(bench.ask(1).is_none());
    assert_eq!(grants(bench.decide_at(60)).len(), 1);
    bench.hear(0);
    assert_eq!(bench.decide(), [Decision::Narrow { lease, worker: worker(0), keep: vec![] }]);
}
