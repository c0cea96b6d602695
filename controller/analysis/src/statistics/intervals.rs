//! How far a mean can be trusted.

use super::weighted_mean;
use llmfleet_common::stats::student_95;
use std::collections::BTreeMap;

pub const Z_95: f64 = 1.959_963_984_540_054;

pub(crate) fn wilson(passed: u32, n: u32) -> Option<[f64; 2]> {
    let (share, count) = (f64::from(passed) / f64::from(n), f64::from(n));
    (n > 0 && passed <= n).then(|| bounded_interval(share, (share * (1.0 - share) / count).sqrt(), count))
}

/// For the mean of `n` scores from 0 to 1: Wilson's interval, with the observed standard error in place of the
/// binomial one. Scores that are all alike still get a width, since unseen items may be otherwise.
pub(crate) fn bounded_interval(mean: f64, standard_error: f64, n: f64) -> [f64; 2] {
    let unseen = Z_95 * Z_95;
    let centre = (n * mean + unseen / 2.0) / (n + unseen);
    let margin = Z_95 * ((n * standard_error).powi(2) + unseen / 4.0).sqrt() / (n + unseen);
    // Wilson's bound toward 0 or 1 is tight because passes and failures scatter less there. Other scores need not.
    let student = if is_binomial(mean, standard_error, n) { None } else { student_95((n - 1.0).max(1.0)) };
    let least = student.map_or(0.0, |student| student * standard_error);
    [(centre - margin).min(mean - least).max(0.0), (centre + margin).max(mean + least).min(1.0)]
}

/// Whether the scores scatter as much as passes and failures do, which is the most that any can.
fn is_binomial(mean: f64, standard_error: f64, n: f64) -> bool {
    n * standard_error.powi(2) > mean * (1.0 - mean) - 1e-9
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Observation<'a> {
    pub value: f64,
    pub weight: f64,
    /// `None` stands alone.
    pub cluster: Option<&'a str>,
}

impl From<f64> for Observation<'_> {
    fn from(value: f64) -> Self {
        Self { value, weight: 1.0, cluster: None }
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Mean {
    pub value: f64,
    pub n: u32,
    pub clusters: u32,
    /// As many clusters of equal weight would tell as much (Kish).
    pub effective_clusters: f64,
    /// √(Σ_g (Σ_i w_i (x_i − mean))²) / Σ w, over the clusters g.
    pub standard_error: f64,
}

pub fn clustered_mean(observations: &[Observation]) -> Option<Mean> {
    let value = weighted_mean(observations.iter().map(|one| (one.value, one.weight)))?;
    let mut clusters = BTreeMap::<Result<&str, usize>, (f64, f64)>::new();
    for (number, one) in observations.iter().enumerate().filter(|(_, one)| one.weight > 0.0) {
        let (residual, weight) = clusters.entry(one.cluster.ok_or(number)).or_default();
        *residual += one.weight * (one.value - value);
        *weight += one.weight;
    }
    let sum = |of: fn(&(f64, f64)) -> f64| clusters.values().map(of).sum::<f64>();
    let total = sum(|(_, weight)| *weight);
    Some(Mean {
        value,
        n: observations.iter().filter(|one| one.weight > 0.0).count() as u32,
        clusters: clusters.len() as u32,
        effective_clusters: total * total / sum(|(_, weight)| weight * weight),
        standard_error: sum(|(residual, _)| residual * residual).sqrt() / total,
    })
}

impl Mean {
    /// Times √(G / (G − 1)) for G clusters. With no clusters it is the usual standard error of a mean.
    pub(crate) fn corrected_error(&self) -> Option<f64> {
        let clusters = f64::from(self.clusters);
        (self.clusters > 1).then(|| self.standard_error * (clusters / (clusters - 1.0)).sqrt())
    }

    /// Half the width of Student's interval, with one degree of freedom fewer than there are clusters.
    pub fn margin(&self) -> Option<f64> {
        Some(student_95(f64::from(self.clusters) - 1.0)? * self.corrected_error()?)
    }

    /// For values from 0 to 1. Independent passes and failures get exactly Wilson's interval.
    pub fn interval(&self) -> [f64; 2] {
        let Self { value, standard_error, effective_clusters, .. } = *self;
        let is_plain = self.clusters == self.n && is_binomial(value, standard_error, effective_clusters);
        let corrected = self.corrected_error().filter(|_| !is_plain);
        bounded_interval(value, corrected.unwrap_or(standard_error), effective_clusters)
    }
}
