//! Statistics of a handful of runs. Values that are not finite are left out.

use serde::{Deserialize, Serialize};
use statrs::distribution::{ContinuousCDF, StudentsT};

/// One figure over the runs of a round.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Spread {
    pub n: u32,
    pub median: f64,
    pub mean: f64,
    /// The sample standard deviation, which one value does not have.
    pub sd: Option<f64>,
    pub min: f64,
    pub max: f64,
}

impl Spread {
    pub fn of(values: impl IntoIterator<Item = f64>) -> Option<Self> {
        let values = Sorted::of(values)?;
        let (n, mean) = (values.0.len(), values.mean());
        let squares: f64 = values.0.iter().map(|value| (value - mean).powi(2)).sum();
        Some(Self {
            n: n as u32,
            median: values.quantile(0.5),
            mean,
            sd: (n > 1).then(|| (squares / (n - 1) as f64).sqrt()),
            min: values.quantile(0.0),
            max: values.quantile(1.0),
        })
    }

    /// Half the width of the mean's 95% interval, as a share of the mean.
    pub fn relative_margin(&self) -> Option<f64> {
        Some(student_95(f64::from(self.n) - 1.0)? * self.sd? / f64::from(self.n).sqrt() / self.mean)
    }
}

/// The change from the first value to the last along the fitted line, as a share of its start. `None` where
/// chance explains it at the 5% level.
pub fn drift(values: &[f64]) -> Option<f64> {
    let (n, mean) = (values.len() as f64, Spread::of(values.iter().copied())?.mean);
    let middle = (n - 1.0) / 2.0;
    let points = || values.iter().enumerate().map(|(index, value)| (index as f64 - middle, value - mean));
    let span: f64 = points().map(|(x, _)| x * x).sum();
    let slope = points().map(|(x, y)| x * y).sum::<f64>() / span;
    let unexplained: f64 = points().map(|(x, y)| (y - slope * x).powi(2)).sum();
    let margin = student_95(n - 2.0)? * (unexplained / (n - 2.0) / span).sqrt();
    let start = mean - slope * middle;
    (slope.abs() > margin && start > 0.0).then(|| slope * (n - 1.0) / start)
}

/// The two-sided 95% point of Student's t. `None` with no degree of freedom.
pub fn student_95(freedom: f64) -> Option<f64> {
    Some(StudentsT::new(0.0, 1.0, freedom).ok()?.inverse_cdf(0.975))
}

/// A distribution whose tail matters, such as the gaps between tokens.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Percentiles {
    pub n: u32,
    pub mean: f64,
    pub p50: f64,
    pub p90: f64,
    pub p99: f64,
}

impl Percentiles {
    pub fn of(values: impl IntoIterator<Item = f64>) -> Option<Self> {
        let values = Sorted::of(values)?;
        let [p50, p90, p99] = [0.5, 0.9, 0.99].map(|share| values.quantile(share));
        Some(Self { n: values.0.len() as u32, mean: values.mean(), p50, p90, p99 })
    }
}

/// Finite, ascending and not empty.
struct Sorted(Vec<f64>);

impl Sorted {
    fn of(values: impl IntoIterator<Item = f64>) -> Option<Self> {
        let mut values: Vec<f64> = values.into_iter().filter(|value| value.is_finite()).collect();
        values.sort_unstable_by(f64::total_cmp);
        (!values.is_empty()).then_some(Self(values))
    }

    /// Summed above the least value, so that equal values have exactly that mean.
    fn mean(&self) -> f64 {
        let least = self.0[0];
        least + self.0.iter().map(|value| value - least).sum::<f64>() / self.0.len() as f64
    }

    /// Linear between the two nearest ranks.
    fn quantile(&self, share: f64) -> f64 {
        let rank = share * (self.0.len() - 1) as f64;
        let (below, above) = (self.0[rank.floor() as usize], self.0[rank.ceil() as usize]);
        below + (above - below) * rank.fract()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::{collection::vec, prelude::*, test_runner::RngSeed};

    #[test]
    fn a_worked_example() {
        let spread = Spread::of([9.0, 2.0, 4.0, 5.0]).unwrap();
        assert_eq!((spread.n, spread.median, spread.mean, spread.min, spread.max), (4, 4.5, 5.0, 2.0, 9.0));
        assert_eq!(spread.sd, Some((26.0f64 / 3.0).sqrt()));
        let tail = Percentiles::of((0..=100).map(f64::from)).unwrap();
        assert_eq!(tail, Percentiles { n: 101, mean: 50.0, p50: 50.0, p90: 90.0, p99: 99.0 });
    }

    #[test]
    fn a_steady_change_is_drift_and_scatter_is_not() {
        assert!((drift(&[100.0, 90.0, 80.0]).unwrap() + 0.2).abs() < 1e-9);
        assert!(drift(&[100.0, 97.0, 91.0, 89.0, 84.0]).is_some());
        assert_eq!([&[100.0, 85.0, 95.0][..], &[5.0; 4], &[9.0, 1.0], &[]].map(drift), [None; 4]);
        let margin = Spread::of([99.0, 100.0, 101.0]).unwrap().relative_margin().unwrap();
        assert!((margin - 0.02484).abs() < 1e-5);
        let points = [0.0, 1.0, 9.0, 12_000.0].map(|freedom| Some((1e4 * student_95(freedom)?).round()));
        assert_eq!(points, [None, Some(127_062.0), Some(22_622.0), Some(19_602.0)]);
    }

    #[test]
    fn what_is_unknown_is_none() {
        assert_eq!(Spread::of([]), None);
        assert_eq!(Percentiles::of([f64::NAN, f64::INFINITY]), None);
        assert_eq!(Spread::of([3.0, f64::NAN]).map(|spread| (spread.n, spread.sd)), Some((1, None)));
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default()
        })]

        #[test]
        fn figures_are_ordered_and_ignore_the_order_of_runs(values in vec(-1e9..1e9f64, 1..50)) {
            let spread = Spread::of(values.clone()).unwrap();
            let tail = Percentiles::of(values.clone()).unwrap();
            prop_assert!([spread.min, tail.p50, tail.p90, tail.p99, spread.max].is_sorted());
            prop_assert!([spread.min, spread.mean, spread.max].is_sorted());
            prop_assert!(values.iter().filter(|&&value| value <= spread.median).count() * 2 >= values.len());
            prop_assert!(values.iter().filter(|&&value| value >= spread.median).count() * 2 >= values.len());
            prop_assert_eq!(Spread::of(values.into_iter().rev()), Some(spread));
        }

        #[test]
        fn the_deviation_scales_and_does_not_shift(values in vec(0.0..1e3f64, 2..20), shift in 0.0..1e6f64) {
            let plain = Spread::of(values.clone()).unwrap().sd.unwrap();
            let moved = Spread::of(values.iter().map(|value| 3.0 * value + shift)).unwrap().sd.unwrap();
            prop_assert!((moved - 3.0 * plain).abs() < 1e-6);
        }

        #[test]
        fn drift_has_no_unit(values in vec(1.0..1e3f64, 0..9)) {
            let doubled: Vec<_> = values.iter().map(|value| 2.0 * value).collect();
            prop_assert_eq!(drift(&values), drift(&doubled));
        }

        #[test]
        fn equal_values_have_no_spread(value in -1e9..1e9f64, n in 2..9usize) {
            let spread = Spread::of(vec![value; n]).unwrap();
            prop_assert_eq!((spread.mean, spread.median, spread.sd), (value, value, Some(0.0)));
        }
    }
}
