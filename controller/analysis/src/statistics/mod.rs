//! The statistics of scores. Every interval is a 95% one, and what cannot be known is `None`.

mod agreement;
mod intervals;
mod ratings;
mod significance;
#[cfg(test)]
mod tests;

pub use intervals::{Mean, Observation, Z_95, clustered_mean};
pub use significance::{TTest, holm};

pub(crate) use agreement::{Level, Weighting, cohen_kappa, krippendorff_alpha};
pub(crate) use intervals::{bounded_interval, wilson};
pub(crate) use ratings::{Game, Resampled, bradley_terry, elo};
pub(crate) use significance::{mcnemar, sample_size, t_test};

/// The unbiased chance that `k` of an item's `n` samples hold one that passes. `None` unless `1 <= k <= n`.
pub(crate) fn pass_at_k(n: u32, passed: u32, k: u32) -> Option<f64> {
    let failed = n.checked_sub(passed).filter(|_| (1..=n).contains(&k))?;
    let all_fail = (0..k).map(|drawn| f64::from(failed.saturating_sub(drawn)) / f64::from(n - drawn));
    Some(1.0 - all_fail.product::<f64>())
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
