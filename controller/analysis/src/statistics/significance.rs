//! Whether chance explains a difference. Every p-value is two-sided.

use super::Mean;
use statrs::distribution::{Binomial, ContinuousCDF, DiscreteCDF, Normal, StudentsT};

/// Differences this alike are equal but for rounding.
const LEAST_ERROR: f64 = 1e-12;

/// The exact p-value, from the counts of items that only the first, and only the second, got right.
pub(crate) fn mcnemar(only_first: u32, only_second: u32) -> f64 {
    let tosses = Binomial::new(0.5, u64::from(only_first) + u64::from(only_second));
    (2.0 * tosses.expect("a half is a probability").cdf(only_first.min(only_second).into())).min(1.0)
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct TTest {
    pub ci95: [f64; 2],
    pub p: f64,
    /// Cohen's d: the mean in standard deviations.
    pub effect_size: f64,
}

/// Whether the mean is 0. `None` for fewer than two clusters, or where all values are equal.
pub(crate) fn t_test(mean: &Mean) -> Option<TTest> {
    let (error, margin) = (mean.corrected_error().filter(|&error| error > LEAST_ERROR)?, mean.margin()?);
    let student = StudentsT::new(0.0, 1.0, f64::from(mean.clusters - 1)).ok()?;
    Some(TTest {
        ci95: [mean.value - margin, mean.value + margin],
        p: 2.0 * student.sf(mean.value.abs() / error),
        effect_size: mean.value / error / f64::from(mean.clusters).sqrt(),
    })
}

/// Holm's correction of a family of p-values, in the order given.
pub fn holm(p_values: &[f64]) -> Vec<f64> {
    let mut order: Vec<usize> = (0..p_values.len()).collect();
    order.sort_by(|&one, &other| p_values[one].total_cmp(&p_values[other]));
    let (mut corrected, mut floor) = (vec![0.0; p_values.len()], 0.0f64);
    for (smaller, index) in order.into_iter().enumerate() {
        floor = floor.max(p_values[index] * (p_values.len() - smaller) as f64).min(1.0);
        corrected[index] = floor;
    }
    corrected
}

/// The items needed to find `difference`, given the variance of item-by-item differences.
pub(crate) fn sample_size(variance: f64, difference: f64, alpha: f64, power: f64) -> Option<u64> {
    let z = |share: f64| (share > 0.0 && share < 1.0).then(|| Normal::standard().inverse_cdf(share));
    let n = ((z(power)? - z(alpha / 2.0)?) / difference).powi(2) * variance;
    (n.is_finite() && n > 0.0).then(|| n.ceil() as u64)
}
