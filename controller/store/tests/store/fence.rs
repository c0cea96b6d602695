//! Late, repeated, foreign and out-of-order reports, against a model that knows only who holds each cell.

use crate::records::{AT, id, lease, parse, round, sample, test};
use llmfleet_common::{RoundId, Test};
use llmfleet_store::Store;
use serde_json::{Value, json};
use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hasher};

const RUNS: u64 = 3;
const VARIANTS: [&str; 2] = ["one", "other"];

type Cell = (&'static str, u64);

struct Dice(DefaultHasher);

impl Dice {
    fn new(seed: u64) -> Self {
        let mut hasher = DefaultHasher::new();
        hasher.write_u64(seed);
        Self(hasher)
    }

    fn below(&mut self, limit: usize) -> usize {
        self.0.write_u8(0);
        self.0.finish() as usize % limit
    }
}

/// What an agent would send of one round.
#[derive(Clone, Copy)]
struct Round {
    number: u64,
    lease: u64,
    stamped_by: u64,
    cell: Cell,
}

impl Round {
    fn news(self, unit: u64) -> Value {
        json!({"round": id(self.number), "sample": sample(self.number, unit),
            "opened": (unit == 0).then(|| round(self.number, self.stamped_by, self.cell.0, self.cell.1)),
            "ending": (unit + 1 == RUNS).then_some("completed")})
    }
}

#[derive(Default)]
struct Model {
    /// The lease, and its machine.
    holders: BTreeMap<Cell, (u64, u64)>,
    /// The round, and its runs.
    open: BTreeMap<Cell, (u64, u64)>,
    closed: BTreeMap<Cell, Vec<u64>>,
}

impl Model {
    /// Returns whether the run finishes its cell.
    fn take(&mut self, round: Round, unit: u64) -> bool {
        let Round { number, lease, stamped_by, cell } = round;
        let runs = self.open.get(&cell).filter(|(open, _)| *open == number).map_or(0, |(_, runs)| *runs);
        let is_closed = self.closed.get(&cell).is_some_and(|closed| closed.contains(&number));
        if self.holders.get(&cell) != Some(&(lease, stamped_by)) || is_closed || unit != runs {
            return false;
        }
        self.open.insert(cell, (number, runs + 1));
        if runs + 1 == RUNS {
            self.open.remove(&cell);
            self.holders.remove(&cell);
            self.closed.entry(cell).or_default().push(number);
        }
        runs + 1 == RUNS
    }

    fn check(&self, store: &Store) {
        let round_id = |number: u64| parse::<RoundId>(id(number));
        for cell in VARIANTS.into_iter().flat_map(|variant| (0..2).map(move |test| (variant, test))) {
            let series = store.series().iter().find(|(series, _)| series.variant_key == cell.0);
            let stored = series.and_then(|(_, series)| series.cell(parse(test(cell.1))));
            let stored = stored.cloned().unwrap_or_default();
            let open = stored.open.map(|round| (round, store.samples(round).unwrap().len() as u64));
            assert_eq!(open, self.open.get(&cell).map(|&(round, runs)| (round_id(round), runs)));
            let closed: Vec<_> =
                self.closed.get(&cell).into_iter().flatten().rev().map(|&one| round_id(one)).collect();
            assert_eq!(store.history(&stored).unwrap(), closed);
            assert_eq!(stored.usable.map(|head| head.round).as_ref(), closed.first());
            for round in closed {
                assert!(
                    store.whole(round).unwrap().samples.iter().map(|one| u64::from(one.unit)).eq(0..RUNS)
                );
            }
        }
    }
}

/// Returns how many rounds were completed.
fn play(seed: u64) -> usize {
    let (mut dice, folder) = (Dice::new(seed), tempfile::tempdir().unwrap());
    let (mut store, mut model) = (Store::open(folder.path()).unwrap(), Model::default());
    let (mut rounds, mut leases) = (Vec::<Round>::new(), 0);
    for step in 0..600 {
        if step % 20 == 0 {
            leases += 1;
            let (machine, variant) = (1 + dice.below(2) as u64, VARIANTS[dice.below(2)]);
            let tests = [&[0][..], &[1], &[0, 1]][dice.below(3)];
            store.append(parse(json!([{"leased": lease(leases, machine, variant, tests)}]))).unwrap();
            model.holders.extend(tests.iter().map(|&test| ((variant, test), (leases, machine))));
            // Both tests whatever was leased, then a foreign stamp and a foreign series.
            let own = [(machine, (variant, 0)), (machine, (variant, 1))];
            for (stamped_by, cell) in own.into_iter().chain([(3, (variant, 0)), (machine, ("foreign", 0))]) {
                rounds.push(Round { number: rounds.len() as u64 + 1, lease: leases, stamped_by, cell });
            }
        }
        let recent = if dice.below(10) < 7 { 4 } else { rounds.len() };
        let mut round = rounds[rounds.len() - 1 - dice.below(recent)];
        if dice.below(5) == 0 {
            round.lease = leases;
        }
        if dice.below(100) == 0 {
            store
                .append(parse(
                    json!([{"job_ended": {"lease": id(round.lease), "at": AT, "outcome": "stopped"}}]),
                ))
                .unwrap();
            model.holders.retain(|_, (lease, _)| *lease != round.lease);
        }
        let unit = dice.below(RUNS as usize) as u64;
        let news = parse(json!(vec![round.news(unit); 1 + dice.below(2)]));
        let held = store.leases().get(&parse(id(round.lease))).cloned();
        let finished = held.map(|lease| store.accept(&lease, news, AT.parse().unwrap()).unwrap());
        let expected: Option<Test> = model.take(round, unit).then(|| parse(test(round.cell.1)));
        assert_eq!(finished.unwrap_or_default(), Vec::from_iter(expected), "seed {seed}, step {step}");
        if step % 200 == 199 {
            if dice.below(2) == 0 {
                store.checkpoint().unwrap();
            }
            drop(store);
            store = Store::open(folder.path()).unwrap();
            model.check(&store);
        }
    }
    model.closed.values().map(Vec::len).sum()
}

#[test]
fn each_run_counts_once_whatever_the_order_of_reports() {
    assert!((0..12).map(play).sum::<usize>() > 30, "too few rounds completed to show anything");
}
