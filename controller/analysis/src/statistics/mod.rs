//! The statistics of scores. Every interval is a 95% one, and what cannot be known is `None`.

mod agreement;
mod intervals;
mod ratings;
mod significance;
#[cfg(test)]
mod tests;

pub use agreement::{Level, Weighting, cohen_kappa, krippendorff_alpha};
pub use intervals::{
    BOOTSTRAP_DRAWS, Mean, Observation, Z_95, bounded_interval, clustered_mean, paired_bootstrap, wilson,
};
pub use ratings::{Game, bradley_terry, bradley_terry_intervals, elo};
pub use significance::{TTest, holm, mcnemar, mcnemar_chi_squared, paired_t, sample_size, t_test};

/// The unbiased chance that `k` of an item's `n` samples hold one that passes. `None` unless `1 <= k <= n`.
pub fn pass_at_k(n: u32, passed: u32, k: u32) -> Option<f64> {
    let failed = n.checked_sub(passed).filter(|_| (1..=n).contains(&k))?;
    let all_fail = (0..k).map(|drawn| f64::from(failed.saturating_sub(drawn)) / f64::from(n - drawn));
    Some(1.0 - all_fail.product::<f64>())
}

/// KL(base ‖ other) in nats, from probabilities. It is infinite where `other` rules out what `base` allows.
pub fn kl_divergence(base: &[f64], other: &[f64]) -> Option<f64> {
    let terms = base.iter().zip(other).filter(|(p, _)| **p > 0.0).map(|(p, q)| p * (p / q).ln());
    (!base.is_empty() && base.len() == other.len()).then(|| terms.sum())
}

/// From the natural logarithm of each true token's probability.
pub fn perplexity(logprobs: impl IntoIterator<Item = f64>) -> Option<f64> {
    Some((-mean(logprobs)?).exp())
}

pub fn mean(values: impl IntoIterator<Item = f64>) -> Option<f64> {
    weighted_mean(values.into_iter().map(|value| (value, 1.0)))
}

/// Of pairs of value and weight.
pub fn weighted_mean(pairs: impl IntoIterator<Item = (f64, f64)>) -> Option<f64> {
    let add = |(sum, total), (value, weight): (f64, f64)| (sum + value * weight, total + weight);
    let (sum, total) = pairs.into_iter().fold((0.0, 0.0), add);
    (total > 0.0).then(|| sum / total)
}
