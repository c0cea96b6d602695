//! Whether chance explains a difference. Every p-value is two-sided.

use super::{Mean, Observation, clustered_mean};
use statrs::distribution::{Binomial, ContinuousCDF, DiscreteCDF, Normal, StudentsT};

/// Differences this alike are equal but for rounding.
const LEAST_ERROR: f64 = 1e-12;

/// The exact p-value, from the counts of items that only the first, and only the second, got right.
pub fn mcnemar(only_first: u32, only_second: u32) -> f64 {
    let tosses = Binomial::new(0.5, u64::from(only_first) + u64::from(only_second));
    (2.0 * tosses.expect("a half is a probability").cdf(only_first.min(only_second).into())).min(1.0)
}

/// χ² with the continuity correction, and its p-value.
pub fn mcnemar_chi_squared(only_first: u32, only_second: u32) -> Option<(f64, f64)> {
    let discordant = f64::from(only_first) + f64::from(only_second);
    let z = f64::from(only_first.abs_diff(only_second).saturating_sub(1)) / discordant.sqrt();
    (discordant > 0.0).then(|| (z * z, 2.0 * Normal::standard().sf(z)))
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct TTest {
    pub mean: f64,
    pub standard_error: f64,
    pub ci95: [f64; 2],
    pub p: f64,
    /// Cohen's d: the mean in standard deviations.
    pub effect_size: f64,
}

/// Of item-by-item differences. `None` for fewer than two, or where all are equal.
pub fn paired_t(differences: &[f64]) -> Option<TTest> {
    let observations: Vec<_> = differences.iter().copied().map(Observation::from).collect();
    t_test(&clustered_mean(&observations)?)
}

/// Whether the mean is 0, with one degree of freedom fewer than there are clusters.
pub fn t_test(mean: &Mean) -> Option<TTest> {
    let standard_error = mean.corrected_error().filter(|&error| error > LEAST_ERROR)?;
    let student = StudentsT::new(0.0, 1.0, f64::from(mean.clusters - 1)).ok()?;
    let (t, margin) = (mean.value / standard_error, student.inverse_cdf(0.975) * standard_error);
    Some(TTest {
        mean: mean.value,
        standard_error,
        ci95: [mean.value - margin, mean.value + margin],
        p: 2.0 * student.sf(t.abs()),
        effect_size: t / f64::from(mean.clusters).sqrt(),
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
pub fn sample_size(variance: f64, difference: f64, alpha: f64, power: f64) -> Option<u64> {
    let z = |share: f64| (share > 0.0 && share < 1.0).then(|| Normal::standard().inverse_cdf(share));
    let n = ((z(power)? - z(alpha / 2.0)?) / difference).powi(2) * variance;
    (n.is_finite() && n > 0.0).then(|| n.ceil() as u64)
}
