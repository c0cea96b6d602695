//! Changes, on simulated histories and in the cases that need care.

use crate::fleet::{Fleet, USUAL, imported, says};
use llmfleet_advice::Verdict;
use llmfleet_advice::changes::{Change, Changes, Measure, Screen, changes};
use llmfleet_analysis::load::LevelSummary;
use llmfleet_analysis::results::SpeedResult;
use llmfleet_analysis::speed::Mark;
use llmfleet_common::stats::Spread;
use llmfleet_common::{Caveat, ChangesInquiry, Ending, Failure, RoundId, Scenario, Spoiler, Test};
use std::collections::VecDeque;

const CELLS: usize = 500;
const PAST_SWEEPS: usize = 10;
const NOISE: f64 = 0.01;
const SCENARIOS: usize = 10;

fn found(fleet: &Fleet) -> Changes {
    fleet.ask(|records| changes(records, &ChangesInquiry::default())).unwrap()
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Shift {
    None,
    /// One draw moves all cells.
    Together,
    Apart,
}

/// Which cells decode 5% slower.
#[derive(Debug, Clone, Copy)]
enum Slowed {
    FiveSeries,
    Machine,
    OneOfEachSeries,
}

impl Slowed {
    const ALL: [Self; 3] = [Self::FiveSeries, Self::Machine, Self::OneOfEachSeries];

    fn has(self, cell: usize) -> bool {
        match self {
            Self::FiveSeries => cell < 5 * SCENARIOS,
            Self::Machine => true,
            Self::OneOfEachSeries => cell.is_multiple_of(SCENARIOS),
        }
    }
}

struct Simulation {
    fleet: Fleet,
    cells: Vec<SpeedResult>,
    random: fastrand::Rng,
    shift: Shift,
}

impl Simulation {
    fn new(shift: Shift, seed: u64) -> Self {
        let mut fleet = Fleet::new();
        let cell = |number: usize| {
            let mut result = fleet.result(&format!("m{}-q4", number / SCENARIOS), "mac", 1.0);
            // Hashing a whole stamp for each round would take most of the time.
            let stamp = &mut result.round.stamp;
            (stamp.machine, stamp.engine, stamp.sha256) = (None, None, None);
            result.round.cell.test = Test::Speed(Scenario { n_prompt: 256, n_gen: 1 + number as u32 });
            result
        };
        let cells = (0..CELLS).map(cell).collect();
        Self { fleet, cells, random: fastrand::Rng::with_seed(seed), shift }
    }

    fn noise(&mut self) -> f64 {
        NOISE
            * (-2.0 * (1.0 - self.random.f64()).ln()).sqrt()
            * (std::f64::consts::TAU * self.random.f64()).cos()
    }

    /// As the controller runs one: a suspect gets a second round, under the same night's shift.
    fn sweep(&mut self, slowed: Option<Slowed>) -> Vec<RoundId> {
        let (note, together, mut rounds) = (self.fleet.next_sweep(), self.noise(), Vec::new());
        let screen = Screen::new(&self.fleet.ledger, note.id, note.started_at);
        for number in 0..CELLS {
            let shift = match self.shift {
                Shift::None => 0.0,
                Shift::Together => together,
                Shift::Apart => self.noise(),
            };
            let (series, test) = (self.cells[number].round.cell.series(), self.cells[number].round.cell.test);
            loop {
                let mut runs =
                    |speed: f64| Spread::of([0; 3].map(|_| speed * (1.0 + shift) * (1.0 + self.noise())));
                let speeds = (
                    runs(if slowed.is_some_and(|slowed| slowed.has(number)) { 95.0 } else { 100.0 }),
                    runs(1000.0),
                );
                let result = &mut self.cells[number];
                (result.summary.tg_tps, result.summary.pp_tps) = speeds;
                (result.round.id, result.round.sweep, result.closed_at) =
                    (RoundId::generate(), note.id, self.fleet.now());
                self.fleet.ledger.add_speed(result);
                rounds.push(result.round.id);
                if !screen.wants_again(&self.fleet.ledger, &series, test) {
                    break;
                }
            }
        }
        rounds
    }

    /// The share of the slowed cells that are confirmed, and whether any other figure is reported.
    fn plant(&mut self, slowed: Slowed) -> (f64, bool) {
        let (rounds, found) = (self.sweep(Some(slowed)), found(&self.fleet));
        self.fleet.ledger.remove(&rounds);
        let is_planted = |one: &&Change| {
            let number = one.test.rsplit_once('g').unwrap().1.parse::<usize>().unwrap() - 1;
            (one.metric, one.verdict) == (Measure::TgTps, Verdict::Slower) && slowed.has(number)
        };
        let planted = (0..CELLS).filter(|&cell| slowed.has(cell)).count();
        let share = found.changes.iter().filter(is_planted).count() as f64 / planted as f64;
        (share, !found.changes.iter().chain(&found.suspects).all(|one| is_planted(&one)))
    }

    /// The share of each kind of slowdown that is confirmed, and of sweeps with a false change or suspect. Each sweep
    /// has the ten before it as its history, and every fourth is tried with a slowdown too.
    fn rates(shift: Shift, sweeps: usize) -> ([f64; 3], f64) {
        let mut simulation = Self::new(shift, 8);
        let mut history: VecDeque<_> = (0..PAST_SWEEPS).map(|_| simulation.sweep(None)).collect();
        let (mut shares, mut alarms, mut repeats) = (Slowed::ALL.map(|_| Vec::new()), Vec::new(), 0);
        for number in 0..sweeps {
            if number % 4 == 0 {
                let kind = number / 4 % Slowed::ALL.len();
                let (share, has_alarmed) = simulation.plant(Slowed::ALL[kind]);
                shares[kind].push(share);
                alarms.push(has_alarmed);
            }
            history.push_back(simulation.sweep(None));
            repeats += history[PAST_SWEEPS].len() - CELLS;
            let quiet = found(&simulation.fleet);
            assert_eq!(quiet.cells, CELLS);
            alarms.push(!quiet.changes.is_empty() || !quiet.suspects.is_empty());
            simulation.fleet.ledger.remove(&history.pop_front().unwrap());
        }
        let shares = shares.map(|all| Spread::of(all).unwrap().mean);
        let (false_ones, all) = (alarms.iter().filter(|&&has| has).count(), alarms.len());
        let repeated = 100.0 * repeats as f64 / (sweeps * CELLS) as f64;
        println!(
            "{shift:?}: {shares:.3?} of {:?} found, {false_ones} of {all} sweeps alarmed, {repeated:.2}% of cells repeated",
            Slowed::ALL
        );
        (shares, false_ones as f64 / all as f64)
    }
}

fn meets_its_targets(sweeps: usize) {
    let least =
        [(Shift::None, [0.95; 3]), (Shift::Together, [0.6, 0.0, 0.0]), (Shift::Apart, [0.7, 0.7, 0.0])];
    for (shift, least) in least {
        let (shares, alarms) = Simulation::rates(shift, sweeps);
        let finds_enough = shares.iter().zip(least).all(|(&share, least)| share >= least);
        assert!(alarms <= 0.05 && finds_enough, "{shift:?}: {shares:?}, {alarms}");
    }
}

#[test]
fn slowdowns_are_found_and_false_alarms_are_rare() {
    meets_its_targets(20);
}

#[test]
#[ignore = "takes a quarter of a minute"]
fn slowdowns_are_found_and_false_alarms_are_rare_over_many_sweeps() {
    meets_its_targets(120);
}

fn steady_for_five_sweeps() -> Fleet {
    let mut fleet = Fleet::new();
    for speed in [100.0, 100.5, 99.5, 100.2, 99.8] {
        fleet.measure("a-q4", "mac", speed);
        fleet.next_sweep();
    }
    fleet
}

fn wants_again(fleet: &mut Fleet) -> bool {
    let (series, note) = (fleet.result("a-q4", "mac", 1.0).round.cell.series(), fleet.sweeps.last().unwrap());
    Screen::new(&fleet.ledger, note.id, note.started_at).wants_again(&fleet.ledger, &series, USUAL)
}

#[test]
fn a_suspect_becomes_a_change_only_when_it_is_measured_again() {
    let mut fleet = steady_for_five_sweeps();
    let with_new_driver = |result: &mut SpeedResult| result.round.stamp.basis.driver = Some("580".into());
    fleet.measure_with("a-q4", "mac", 80.0, with_new_driver);
    let once = found(&fleet);
    assert!(wants_again(&mut fleet) && once.changes.is_empty() && once.suspects.len() == 1 && !once.passes());
    says(
        &once.missing[0].command,
        "--variant a-q4 --runtime llama.cpp --machine mac --prompt 1024 --gen 128 --rerun",
    );

    fleet.measure_with("a-q4", "mac", 80.0, with_new_driver);
    let twice = found(&fleet);
    assert!(!wants_again(&mut fleet) && twice.suspects.is_empty());
    says(&twice.headline, "1 got slower");
    says(
        &twice.lines(9)[0],
        "decode -20.0% from 100 to 80.0 tok/s at p1024_g128. Changed: driver from unknown to 580.",
    );

    fleet.next_sweep();
    fleet.measure_with("a-q4", "mac", 80.3, with_new_driver);
    assert!(found(&fleet).passes() && !wants_again(&mut fleet), "a change is told once");
    let since = ChangesInquiry { since: Some(fleet.sweeps[4].started_at), ..ChangesInquiry::default() };
    assert_eq!(fleet.ask(|records| changes(records, &since)).unwrap().changes[0].verdict, Verdict::Slower);
}

#[test]
fn a_later_sweep_confirms_a_suspect_or_clears_it() {
    for (again, changed, cleared) in [(80.0, 1, 0), (100.0, 0, 1)] {
        for is_next_sweep in [false, true] {
            let mut fleet = steady_for_five_sweeps();
            fleet.measure("a-q4", "mac", 80.0);
            is_next_sweep.then(|| fleet.next_sweep());
            fleet.measure("a-q4", "mac", again);
            let found = found(&fleet);
            assert_eq!((found.changes.len(), found.suspects.len(), found.cleared), (changed, 0, cleared));
            assert!(!wants_again(&mut fleet));
        }
    }
}

#[test]
fn a_disturbed_machine_confirms_nothing_and_an_import_is_no_result_of_ours() {
    let mut fleet = steady_for_five_sweeps();
    for _ in 0..2 {
        fleet.measure_with("a-q4", "mac", 70.0, |result| {
            result.summary.marks = vec![Mark::Spoiled(Spoiler::CpuBusy)]
        });
    }
    let busy = found(&fleet);
    assert!(busy.changes.is_empty());
    says(&busy.lines(9)[0], "Suspect, slower");
    fleet.next_sweep();
    fleet.measure_with("a-q4", "mac", 140.0, |result| {
        result.round.imported = imported(&[Caveat::EmptyContext])
    });
    assert_eq!((found(&fleet).cells, found(&fleet).new_cells), (0, 1));
}

#[test]
fn a_noisy_cell_is_held_to_its_own_noise() {
    let (mut fleet, mut random) = (Fleet::new(), fastrand::Rng::with_seed(1));
    for noisy in [100.0, 91.0, 108.0, 95.0, 104.0, 110.0, 93.0, 101.0, 89.0] {
        fleet.next_sweep();
        (0..20).for_each(|number| fleet.measure(&format!("m{number}-q4"), "tower", 100.0 + random.f64()));
        fleet.measure("a-q4", "mac", noisy);
    }
    assert!(found(&fleet).passes(), "{:?}", found(&fleet).lines(9));
}

#[test]
fn quality_and_failures_are_changes_too() {
    let mut fleet = steady_for_five_sweeps();
    ["a-q4", "a-q8"].into_iter().for_each(|key| fleet.score(key, 300));
    fleet.next_sweep();
    fleet.score("a-q4", 280);
    fleet.score("a-q8", 298);
    let mut failed = fleet.result("a-q4", "mac", 1.0);
    (failed.ending, failed.summary) = (Ending::Failed(Failure::new("out of memory")), Default::default());
    fleet.ledger.add_speed(&failed);
    let found = found(&fleet);
    says(&found.headline, "Of 3 cells, 1 stopped working and 1 got worse");
    says(&found.lines(9)[0], "out of memory");
    says(&found.lines(9)[1], "5.0 points from 75.0% to 70.0% on quiz");
}

#[test]
fn a_load_result_is_a_suspect_until_it_is_run_again() {
    for (rate, figure) in
        [(None, "output -30.0% from 500 to 350"), (Some(2.0), "each user -30.0% from 50.0 to 35.0")]
    {
        let mut fleet = Fleet::new();
        let mut run = |share: f64| {
            fleet.next_sweep();
            let (output_tps, user_tps) = (Some(500.0 * share), Some(50.0 * share));
            fleet.load("a-q4", LevelSummary { rate, output_tps, user_tps, ..LevelSummary::default() });
            found(&fleet)
        };
        assert!([1.0, 1.02, 0.98, 1.0].into_iter().all(|share| run(share).passes()));
        let [once, twice, thrice] = [0.7; 3].map(run);
        assert!(once.changes.is_empty() && once.suspects.len() == 1 && !once.passes());
        says(&twice.lines(9)[0], &format!("Slower: a-q4 with llama.cpp on mac, {figure} tok/s"));
        assert!(thrice.passes(), "a change is told once");
    }
}

#[test]
fn a_divergence_that_grows_is_worse() {
    let mut fleet = Fleet::new();
    for (key, kl) in [("a-q4", 0.03), ("a-q8", 0.002)] {
        fleet.diverge(key, "a-f16", kl);
    }
    fleet.next_sweep();
    for (key, kl) in [("a-q4", 0.06), ("a-q8", 0.0021)] {
        fleet.diverge(key, "a-f16", kl);
    }
    let found = found(&fleet);
    says(&found.headline, "Of 2 cells, 1 got worse");
    says(&found.lines(9)[0], "a-q4 with llama.cpp, KL divergence from 0.0300 to 0.0600");
}

#[test]
fn without_a_past_it_says_what_to_run() {
    let mut fleet = Fleet::new();
    assert_eq!(found(&fleet).missing[0].command, "llmfleet sweep quick");
    assert!(!found(&fleet).passes());
    fleet.measure("a-q4", "mac", 50.0);
    assert!(found(&fleet).passes());
    assert!(found(&fleet).missing.is_empty() && found(&fleet).notes[0].contains("same sweep with --rerun"));
}
