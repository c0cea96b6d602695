//! Histograms and lengths.

use llmfleet_common::stats::Percentiles;
use llmfleet_common::{Histogram, Lengths};
use proptest::{collection::vec, prelude::*, test_runner::RngSeed};

fn histogram(values: impl IntoIterator<Item = f64>) -> Histogram {
    let mut histogram = Histogram::default();
    histogram.extend(values);
    histogram
}

#[test]
fn a_histogram_does_not_grow_with_its_count_and_leaves_out_what_is_no_time() {
    let size = |count: u32| {
        serde_json::to_string(&histogram((0..count).map(|n| f64::from(n % 1000)))).unwrap().len()
    };
    assert!(size(200_000) < size(1000) * 3 / 2);
    let empty = histogram([-1.0, f64::NAN, f64::INFINITY]);
    assert_eq!((empty.count(), empty.mean(), empty.quantile(0.5)), (0, None, None));
}

#[test]
fn drawn_lengths_have_their_mean() {
    for text in ["300", "100-500", "normal:300:60", "LogNormal:300:150"] {
        let (lengths, mut runner) =
            (text.parse::<Lengths>().unwrap(), proptest::test_runner::TestRunner::deterministic());
        let mut uniform = || {
            (0.0..1.0)
                .new_tree(&mut runner)
                .map(|tree| proptest::strategy::ValueTree::current(&tree))
                .unwrap()
        };
        let mean = (0..5000).map(|_| f64::from(lengths.draw(&mut uniform))).sum::<f64>() / 5000.0;
        assert!((mean - 300.0).abs() < 8.0, "{text}: {mean}");
    }
    assert!(
        ["", "0", "5-3", "5:9", "-5", "normal:5", "lognormal:2000000:2000000"]
            .iter()
            .all(|text| text.parse::<Lengths>().is_err())
    );
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(6), failure_persistence: None, ..ProptestConfig::default()
    })]

    #[test]
    fn a_histogram_is_within_its_precision_and_survives_storage(exponents in vec(-2.0..7.0f64, 1..200)) {
        let values = || exponents.iter().map(|&exponent| 10f64.powf(exponent));
        let (kept, exact) = (histogram(values()), Percentiles::of(values()).unwrap());
        for (share, truth) in [(0.5, exact.p50), (0.9, exact.p90), (0.99, exact.p99)] {
            prop_assert!((kept.quantile(share).unwrap() / truth - 1.0).abs() <= 0.004);
        }
        prop_assert!((kept.mean().unwrap() / exact.mean - 1.0).abs() < 1e-12);
        prop_assert_eq!(kept.quantile(1.0), values().reduce(f64::max));
        prop_assert_eq!(&serde_json::from_str::<Histogram>(&serde_json::to_string(&kept).unwrap()).unwrap(), &kept);
    }

    #[test]
    fn lengths_read_back_and_stay_in_bounds(
        text in "(normal:|lognormal:)?[0-9]{1,7}([-:][0-9]{1,7})?",
        uniform in 0.0..1.0f64,
    ) {
        if let Ok(lengths) = text.parse::<Lengths>() {
            prop_assert_eq!(lengths.to_string().parse(), Ok(lengths));
            prop_assert!((1..=lengths.longest()).contains(&lengths.draw(|| uniform)));
        }
    }
}
