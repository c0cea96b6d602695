//! The worked values come from scipy, statsmodels, scikit-learn, krippendorff and choix.

use super::ratings::{middle_95, resamples};
use super::*;
use proptest::{collection::vec, prelude::*, test_runner::RngSeed};

const DIFFERENCES: [f64; 10] = [1.0, 0.0, 1.0, 0.0, 2.0, -1.0, 2.0, 1.0, 0.0, 2.0];
const FIRST_RATER: [u8; 10] = [5, 4, 4, 3, 5, 2, 1, 5, 3, 4];
const SECOND_RATER: [u8; 10] = [5, 4, 3, 3, 4, 2, 2, 5, 4, 4];

#[track_caller]
fn assert_near(found: impl IntoIterator<Item = f64>, expected: &[f64]) {
    let found: Vec<f64> = found.into_iter().collect();
    let is_near = found.iter().zip(expected).all(|(found, expected)| (found - expected).abs() < 1e-6);
    assert!(is_near && found.len() == expected.len(), "{found:?} is not {expected:?}");
}

fn games(results: &[(usize, usize, usize, usize)]) -> Vec<Game> {
    let of_pair = |&(first, second, won, lost): &(usize, usize, usize, usize)| {
        (0..won + lost).map(move |game| Game { first, second, share: f64::from(game < won) })
    };
    results.iter().flat_map(of_pair).collect()
}

#[test]
fn pass_at_k_is_unbiased_and_refuses_more_than_was_sampled() {
    let cases = [(10, 3, 1), (10, 3, 5), (10, 3, 8), (200, 13, 10)];
    assert_near(cases.map(|(n, c, k)| pass_at_k(n, c, k).unwrap()), &[0.3, 0.916667, 1.0, 0.497551]);
    assert_eq!([pass_at_k(1, 1, 5), pass_at_k(3, 1, 0), pass_at_k(3, 4, 1)], [None; 3]);
}

#[test]
fn wilson_intervals() {
    assert_near(wilson(81, 100).unwrap(), &[0.722212, 0.874852]);
    assert_near(wilson(0, 20).unwrap(), &[0.0, 0.161125]);
    assert_near(wilson(5, 5).unwrap(), &[0.565518, 1.0]);
    assert_eq!([wilson(0, 0), wilson(2, 1)], [None; 2]);
}

#[test]
fn mcnemar_tests() {
    assert_near([mcnemar(15, 5), mcnemar(3, 0), mcnemar(0, 0)], &[0.041389, 0.25, 1.0]);
}

#[test]
fn paired_tests() {
    let paired = |gaps: &[f64]| t_test(&clustered_mean(&Vec::from_iter(gaps.iter().map(|&gap| gap.into())))?);
    let TTest { ci95: [low, high], p, effect_size } = paired(&DIFFERENCES).unwrap();
    assert_near([low, high, p, effect_size], &[0.061183, 1.538817, 0.036787, 0.774597]);
    let means = resamples(&DIFFERENCES, 10_000, |drawn| mean(drawn.copied())).unwrap();
    assert_near(middle_95(means), &[0.2, 1.4]);
    assert_eq!([paired(&[1.0]), paired(&[0.1; 7])], [None; 2]);
}

#[test]
fn clustered_errors() {
    let of_bundle = |bundle: &'static str| {
        let observe = move |digit| Observation { cluster: Some(bundle), ..f64::from(digit - b'0').into() };
        bundle.bytes().map(observe)
    };
    let bundled: Vec<_> = ["11111", "11110", "00100", "00000"].into_iter().flat_map(of_bundle).collect();
    let alone: Vec<_> = bundled.iter().map(|one| one.value.into()).collect();
    let (mean, naive) = (clustered_mean(&bundled).unwrap(), clustered_mean(&alone).unwrap());
    assert_near(
        [mean.value, naive.corrected_error().unwrap(), mean.standard_error, mean.corrected_error().unwrap()],
        &[0.5, 0.114708, 0.206155, 0.238048],
    );
    assert!(mean.interval()[0] < naive.interval()[0] - 0.1);
}

#[test]
fn agreement() {
    let pairs: Vec<_> = FIRST_RATER.into_iter().zip(SECOND_RATER).collect();
    let weightings = [Weighting::Plain, Weighting::Linear, Weighting::Quadratic];
    assert_near(weightings.map(|by| cohen_kappa(&pairs, by).unwrap()), &[0.473684, 0.6875, 0.850746]);
    let third = [4, 4, 0, 3, 5, 1, 1, 5, 3, 0];
    let unit =
        |(&(a, b), c): (&(u8, u8), u8)| [a, b, c].into_iter().filter(|&m| m > 0).map(f64::from).collect();
    let units: Vec<Vec<f64>> = pairs.iter().zip(third).map(unit).collect();
    let levels = [Level::Nominal, Level::Ordinal, Level::Interval];
    assert_near(levels.map(|level| krippendorff_alpha(&units, level).unwrap()), &[0.46, 0.854866, 0.871429]);
    assert_eq!(cohen_kappa(&[(5, 5), (5, 5)], Weighting::Plain), None);
    assert_eq!(krippendorff_alpha(&[vec![0.1, 0.1, 0.1], vec![0.9]], Level::Interval), None);
}

#[test]
fn bradley_terry_strengths() {
    let strengths = bradley_terry(3, &games(&[(0, 1, 7, 3), (0, 2, 8, 2), (1, 2, 6, 4)]), 0.0).unwrap();
    assert_near(strengths.clone(), &[0.740570, -0.149102, -0.591468]);
    assert_near(strengths.iter().map(|&one| (elo(one) * 100.0).round() / 100.0), &[1128.65, 974.10, 897.25]);
}

#[test]
fn an_unbeaten_player_needs_a_prior() {
    let unbeaten = games(&[(0, 1, 10, 0)]);
    assert_eq!(bradley_terry(2, &unbeaten, 0.0), None);
    assert_near(bradley_terry(2, &unbeaten, 1.0).unwrap(), &[21f64.ln() / 2.0, -21f64.ln() / 2.0]);
    let prompts: Vec<_> = games(&[(0, 1, 30, 10)]).into_iter().map(|game| vec![game]).collect();
    let [low, high] = Resampled::of(2, &prompts, 1.0, 200).unwrap().interval(0);
    assert!(0.0 < low && low < 0.5 && 0.6 < high, "{low} {high}");
}

#[test]
fn holm_and_sample_size() {
    assert_near(holm(&[0.01, 0.04, 0.03]), &[0.03, 0.06, 0.06]);
    assert_eq!(sample_size(1.0 / 9.0, 0.03, 0.05, 0.8), Some(969));
    assert_eq!([sample_size(0.1, 0.0, 0.05, 0.8), sample_size(0.1, 0.1, 0.05, 1.0)], [None; 2]);
}

#[test]
fn the_interval_covers_the_truth_for_skewed_even_and_bundled_scores() {
    let mut random = fastrand::Rng::with_seed(7);
    let names: Vec<String> = (0..20).map(|number| number.to_string()).collect();
    let (mut skewed, mut even, mut bundled) = (0, 0, 0);
    let covers = |observations: &[Observation], truth: f64| {
        let [low, high] = clustered_mean(observations).unwrap().interval();
        u32::from(low <= truth && truth <= high)
    };
    for _ in 0..500 {
        let marks: Vec<_> = (0..20).map(|_| if random.f64() < 0.05 { 0.0 } else { 0.75 }.into()).collect();
        skewed += covers(&marks, 0.7125);
        even += covers(&(0..30).map(|_| (0.55 + 0.45 * random.f64()).into()).collect::<Vec<_>>(), 0.775);
        let mut items = Vec::new();
        for name in &names {
            let chance = if random.bool() { 0.95 } else { 0.25 };
            let value = |_| f64::from(random.f64() < chance);
            items.extend((0..5).map(value).map(|value| Observation { cluster: Some(name), ..value.into() }));
        }
        bundled += covers(&items, 0.6);
    }
    assert!(skewed.min(even).min(bundled) >= 470, "{skewed}, {even} and {bundled} of 500");
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default()
    })]

    #[test]
    fn an_interval_holds_its_mean_and_has_a_width(values in vec((0.0..=1.0f64, 0.1..5.0f64, 0..5usize), 1..40)) {
        let observe = |&(value, weight, cluster): &(f64, f64, usize)| {
            Observation { value, weight, cluster: ["a", "b", "c"].get(cluster).copied() }
        };
        let mean = clustered_mean(&values.iter().map(observe).collect::<Vec<_>>()).unwrap();
        let [low, high] = mean.interval();
        prop_assert!([0.0, low, mean.value, high, 1.0].is_sorted() && high - low > 0.05);
    }

    #[test]
    fn passes_and_failures_get_wilsons_interval(passes in vec(any::<bool>(), 1..60)) {
        let observations: Vec<_> = passes.iter().map(|&pass| f64::from(pass).into()).collect();
        let passed = passes.iter().filter(|&&pass| pass).count() as u32;
        assert_near(clustered_mean(&observations).unwrap().interval(), &wilson(passed, passes.len() as u32).unwrap());
    }

    #[test]
    fn pass_at_k_grows_with_k(n in 1..60u32, share in 0.0..=1.0f64) {
        let passed = (f64::from(n) * share) as u32;
        let chances: Vec<_> = (1..=n).map(|k| pass_at_k(n, passed, k).unwrap()).collect();
        prop_assert!(chances.is_sorted());
        assert_near([chances[0], chances[n as usize - 1]], &[f64::from(passed) / f64::from(n), f64::from(passed > 0)]);
    }

    #[test]
    fn holm_keeps_the_order_and_never_lowers(p_values in vec(0.0..=1.0f64, 0..12)) {
        let mut both: Vec<_> = p_values.iter().copied().zip(holm(&p_values)).collect();
        both.sort_by(|one, other| one.0.total_cmp(&other.0));
        prop_assert!(both.is_sorted_by_key(|pair| pair.1) && both.iter().all(|(p, held)| p <= held && *held <= 1.0));
    }

    #[test]
    fn strengths_explain_each_players_wins(results in vec((1..30usize, 1..30usize), 3)) {
        let pairs = [(0, 1), (1, 2), (2, 3)].into_iter().zip(results);
        let games = games(&pairs.map(|((a, b), (won, lost))| (a, b, won, lost)).collect::<Vec<_>>());
        let strengths = bradley_terry(4, &games, 0.0).unwrap();
        for player in 0..3 {
            let own = games.iter().filter(|game| game.first == player);
            let chance = 1.0 / (1.0 + (strengths[player + 1] - strengths[player]).exp());
            assert_near(mean(own.map(|game| game.share)), &[chance]);
        }
    }
}
