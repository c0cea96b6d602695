//! Estimates for a fleet, and the model against published results.

use crate::fleet::{Fleet, focus, says, subject};
use llmfleet_advice::predict::model::{Chip, SPREADS, TERMS, WEIGHTS};
use llmfleet_advice::predict::{Estimate, Fit, Guess, Work, predict};
use llmfleet_common::{Accelerator, Focus, Pinned, PredictInquiry, Prospect, Subject, Vendor};
use std::collections::BTreeSet;

fn estimates(fleet: &Fleet, subject: Subject, prospects: Vec<Prospect>) -> Vec<Estimate> {
    let focus = Focus { catalogue: vec![subject.clone()], ..focus(&[&subject.variant.key]) };
    let answer =
        fleet.ask(|records| predict(records, &PredictInquiry { focus, prospects, here: None })).unwrap();
    says(&answer.headline, "Estimated, not measured");
    answer.estimates
}

#[test]
fn a_chips_own_results_correct_its_bandwidth() {
    let mut fleet = Fleet::new();
    let tower = |fleet: &Fleet| {
        estimates(fleet, subject("a-q8"), Vec::new()).into_iter().find(|one| one.machine == "tower").unwrap()
    };
    let alone = tower(&fleet);
    assert_eq!((alone.estimated_tg_tps, alone.fit, &*alone.basis), (Some(91.4), Fit::Yes, "1010 GB/s"));
    fleet.measure("b-q8", "tower", 70.0);
    fleet.measure("a-q8", "tower", 500.0);
    let anchored = tower(&fleet);
    assert_eq!((anchored.estimated_tg_tps, anchored.measured_tg_tps), (Some(68.9), Some(500.0)));
    let width = |one: &Estimate| one.range80.map(|[low, high]| high / low).unwrap();
    assert!(1.0 < width(&anchored) && width(&anchored) < width(&alone));
}

#[test]
fn fit_counts_the_cache_and_a_cards_ram() {
    let fleet = Fleet::new();
    let sized = |gb: u64| {
        let mut subject = subject("big-q4");
        let Pinned::Weights(weights) = &mut subject.pinned else { unreachable!() };
        weights.facts.weight_bytes = gb << 30;
        let mut all = estimates(&fleet, subject, Vec::new());
        all.sort_by(|one, other| one.machine.cmp(&other.machine));
        all.into_iter().map(|one| (one.fit, one.range80.is_some())).collect::<Vec<_>>()
    };
    assert_eq!(sized(23), [(Fit::Yes, true), (Fit::Tight, true)]);
    assert_eq!(sized(60), [(Fit::No, false), (Fit::Partly, true)]);
    let prospect = Prospect { name: "dream".into(), hardware: fleet.machines[1].hardware.clone() };
    let only = estimates(&fleet, subject("a-mlx4"), vec![prospect]);
    assert_eq!((only.len(), only[0].is_owned, only[0].estimated_tg_tps), (1, false, None));
}

#[derive(serde::Deserialize)]
struct Published {
    set: String,
    chip: String,
    bin: String,
    peak_gb_s: f64,
    quant: String,
    bytes_per_token: f64,
    tg_tok_s: f64,
}

impl Published {
    fn chip(&self) -> Chip {
        let vendors = [
            ("Apple", Vendor::Apple),
            ("Arc", Vendor::Intel),
            ("Radeon", Vendor::Amd),
            ("Ryzen", Vendor::Amd),
        ];
        let vendor = vendors
            .into_iter()
            .find(|(word, _)| self.chip.starts_with(word))
            .map_or(Vendor::Nvidia, |(_, vendor)| vendor);
        let (name, bandwidth_gbps) = (self.chip.clone(), Some(self.peak_gb_s));
        Chip::of_gpu(&Accelerator {
            name,
            vendor,
            memory_bytes: None,
            unified: false,
            driver: None,
            bandwidth_gbps,
        })
    }

    fn work(&self) -> Work<'_> {
        Work {
            bytes_per_token: self.bytes_per_token,
            quant: &self.quant,
            depth: 64,
            is_moe: false,
            is_gguf: true,
        }
    }
}

/// A row's chip and family, and its terms as shares of its true time.
type Point<'a> = (&'a str, usize, [f64; TERMS]);

/// Least squares, by elimination on the normal equations. A term that no row has gets no weight.
fn fit(points: &[Point]) -> [f64; TERMS] {
    let mut rows = [[0.0; TERMS + 1]; TERMS];
    for (index, row) in rows.iter_mut().enumerate() {
        row[index] = 1e-6;
        for (.., terms) in points.iter().filter(|(.., terms)| terms[index] != 0.0) {
            row.iter_mut()
                .zip(terms.iter().chain([&1.0]))
                .for_each(|(sum, term)| *sum += terms[index] * term);
        }
    }
    for pivot in 0..TERMS {
        let base = rows[pivot];
        for (_, row) in rows.iter_mut().enumerate().filter(|(index, _)| *index != pivot) {
            let factor = row[pivot] / base[pivot];
            row.iter_mut().zip(base).for_each(|(value, base)| *value -= factor * base);
        }
    }
    std::array::from_fn(|index| rows[index][TERMS] / rows[index][index])
}

/// Calls `each` with the rows of the other chips and those of one, for every chip.
fn leave_out<'a>(points: &[Point<'a>], mut each: impl FnMut(&[Point<'a>], &[Point<'a>])) {
    for chip in points.iter().map(|(chip, ..)| *chip).collect::<BTreeSet<_>>() {
        let (own, others): (Vec<_>, Vec<_>) = points.iter().partition(|(name, ..)| *name == chip);
        each(&others, &own);
    }
}

/// The predicted speed over the true one.
fn ratio(weights: [f64; TERMS], (.., terms): &Point) -> f64 {
    terms.iter().zip(weights).map(|(term, weight)| term * weight).sum::<f64>().recip()
}

fn quantile(mut values: Vec<f64>, share: f64) -> f64 {
    values.sort_by(f64::total_cmp);
    values[((values.len() as f64 * share).ceil() as usize).min(values.len()) - 1]
}

fn spreads(points: &[Point]) -> [f64; 3] {
    let mut misses = [Vec::new(), Vec::new(), Vec::new()];
    leave_out(points, |others, own| {
        let weights = fit(others);
        own.iter().for_each(|point| misses[point.1].push(ratio(weights, point).ln().abs()));
    });
    misses.map(|misses| quantile(misses, 0.8))
}

/// Prints the median and 90th percentile of the error, and the share within its range.
fn summary(what: &str, outcomes: &[(f64, f64)]) -> [f64; 3] {
    let errors = || outcomes.iter().map(|(ratio, _)| (ratio - 1.0).abs()).collect();
    let held = outcomes.iter().filter(|(ratio, spread)| ratio.ln().abs() <= *spread).count() as f64
        / outcomes.len() as f64;
    let figures = [quantile(errors(), 0.5), quantile(errors(), 0.9), held];
    println!("{what}, {} rows: median, 90th percentile and within range {figures:.3?}", outcomes.len());
    figures
}

#[test]
#[ignore = "reads the published results in ../shared"]
fn leaving_out_one_chip_at_a_time() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../../shared/data/hardware/llama-cpp-community.csv");
    let rows: Vec<Published> =
        csv::Reader::from_path(path).unwrap().deserialize().map(Result::unwrap).collect();
    let (sparse, dense): (Vec<_>, Vec<_>) = rows.iter().partition(|row| row.set == "moe");
    fn point<'a>(row: &&'a Published) -> Point<'a> {
        let terms = row.chip().terms(row.bytes_per_token, &row.quant).map(|ms| ms * row.tg_tok_s / 1e3);
        (&row.chip, row.chip().family().unwrap() as usize, terms)
    }
    let points: Vec<_> = dense.iter().map(point).collect();

    // Neither the weights nor the range have seen the chip.
    let mut outcomes = Vec::new();
    leave_out(&points, |others, own| {
        let (weights, spreads) = (fit(others), spreads(others));
        outcomes.extend(own.iter().map(|point| (ratio(weights, point), spreads[point.1])));
    });
    let [median, ninetieth, held] = summary("an unseen chip", &outcomes);

    let anchored = dense.iter().filter_map(|row| {
        let is_sibling = |other: &&&Published| {
            (&other.set, &other.chip, &other.bin) == (&row.set, &row.chip, &row.bin)
                && other.bytes_per_token != row.bytes_per_token
        };
        let anchors: Vec<_> =
            dense.iter().filter(is_sibling).map(|other| (other.work(), other.tg_tok_s)).collect();
        let guess = Guess::of(row.chip(), &row.work(), &anchors);
        (!anchors.is_empty()).then_some((guess.tg_tps / row.tg_tok_s, guess.spread))
    });
    let with_own_results = summary("with the chip's other results", &anchored.collect::<Vec<_>>());
    for row in sparse {
        let guess = Guess::of(row.chip(), &Work { is_moe: true, ..row.work() }, &[]);
        println!("a mixture of experts on {}: {:.0?} for {}", row.chip, guess.range(), row.tg_tok_s);
    }
    let (weights, spreads) = (fit(&points), spreads(&points));
    println!("weights {weights:.3?}, spreads {spreads:.3?}");

    assert!(median < 0.065 && ninetieth < 0.3 && (0.75..=0.85).contains(&held));
    assert!(with_own_results[0] < median && with_own_results[2] >= 0.75);
    let committed = WEIGHTS.into_iter().chain(SPREADS);
    assert!(
        weights
            .into_iter()
            .chain(spreads)
            .zip(committed)
            .all(|(fitted, committed)| (fitted - committed).abs() < 1e-3)
    );
}
