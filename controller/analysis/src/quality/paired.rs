//! Two results on the items that they share, and many results in order.

use super::estimate::by_item;
use crate::statistics::{Observation, bounded_interval, clustered_mean, holm, mcnemar, sample_size, t_test};
use llmfleet_common::Scores;
use serde::{Deserialize, Serialize};

const ALPHA: f64 = 0.05;
const POWER: f64 = 0.8;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PairedTest {
    /// Exact, for independent items that pass or fail.
    Mcnemar,
    /// Clustered by bundle where items are.
    PairedT,
    /// Exact, where every item differs by the same amount.
    Sign,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Paired {
    /// The items that both have a score for.
    pub n: u32,
    /// The scores on those items.
    pub base: f64,
    pub other: f64,
    /// `other` less `base`.
    pub difference: f64,
    pub ci95: [f64; 2],
    pub p: f64,
    pub test: PairedTest,
    /// Cohen's d, unless every item differs by the same amount.
    pub effect_size: Option<f64>,
    /// The items on which `other` did better, and worse.
    pub gained: u32,
    pub lost: u32,
    /// How many items would show a true difference of this size four times in five.
    pub items_needed: Option<u64>,
}

impl Paired {
    /// `None` where they share no scored item, or differ in task, scorer or the suite's version.
    pub fn of(base: &Scores, other: &Scores) -> Option<Self> {
        let versions = base.run.as_ref().zip(other.run.as_ref());
        let is_same_suite = versions.is_none_or(|(one, other)| one.version == other.version);
        if base.task != other.task || base.scorer != other.scorer || !is_same_suite {
            return None;
        }
        let (bases, others) = (by_item(&base.items, |one| one.score), by_item(&other.items, |one| one.score));
        let pair = |(id, base): (&str, _)| Some((base, others.get(id)?.value));
        let (bases, others): (Vec<Observation>, Vec<f64>) = bases.into_iter().filter_map(pair).unzip();
        let less = |(base, other): (&Observation<'_>, &f64)| other - base.value;
        let gaps: Vec<f64> = bases.iter().zip(&others).map(less).collect();
        let differences: Vec<_> =
            bases.iter().zip(&gaps).map(|(base, &value)| Observation { value, ..*base }).collect();
        let (base, mean) = (clustered_mean(&bases)?.value, clustered_mean(&differences)?);
        let count = |sign: f64| gaps.iter().filter(|&gap| gap * sign > 0.0).count() as u32;
        let (gained, lost) = (count(1.0), count(-1.0));

        let is_pass_or_fail = gaps.iter().all(|gap| gap.fract() == 0.0)
            && mean.clusters == mean.n
            && bases.iter().all(|one| one.weight == bases[0].weight);
        let bounded =
            bounded_interval((mean.value + 1.0) / 2.0, mean.standard_error / 2.0, mean.effective_clusters)
                .map(|bound| 2.0 * bound - 1.0);
        let student = t_test(&mean);
        let (test, p, ci95) = match student {
            _ if is_pass_or_fail => (PairedTest::Mcnemar, mcnemar(gained, lost), bounded),
            Some(test) => (PairedTest::PairedT, test.p, test.ci95.map(|bound| bound.clamp(-1.0, 1.0))),
            None => (
                PairedTest::Sign,
                mcnemar(if mean.value.abs() > 1e-12 { mean.clusters } else { 0 }, 0),
                bounded,
            ),
        };
        let variance = mean.corrected_error().map(|error| error * error * f64::from(mean.n));
        let items_needed = variance.and_then(|variance| sample_size(variance, mean.value, ALPHA, POWER));
        let (n, difference) = (mean.n, mean.value);
        Some(Self {
            n,
            base,
            other: base + difference,
            difference,
            ci95,
            p,
            test,
            effect_size: student.map(|student| student.effect_size),
            gained,
            lost,
            items_needed,
        })
    }

    pub fn is_significant(&self) -> bool {
        self.p < ALPHA
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Place {
    /// One more than the number of results that are clearly better.
    pub rank: u32,
    /// Whether another has the same rank.
    pub is_tied: bool,
}

impl std::fmt::Display for Place {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "{}{}", self.rank, if self.is_tied { "=" } else { "" })
    }
}

/// From scores with their intervals alone: one is better where Newcombe's interval of the difference leaves out 0.
pub fn rank(scores: &[(f64, [f64; 2])]) -> Vec<Place> {
    places(scores.len(), |one, other| {
        let ((high, [floor, _]), (low, [_, ceiling])) = (scores[one], scores[other]);
        high - low > (high - floor).hypot(ceiling - low)
    })
}

/// By paired tests of every pair, with Holm's correction. Results that cannot be paired tie.
pub fn rank_paired(results: &[&Scores]) -> Vec<Place> {
    let pairs = (0..results.len()).flat_map(|base| (0..base).map(move |other| (base, other)));
    let compare = |(base, other): (usize, usize)| {
        let paired = Paired::of(results[base], results[other])?;
        Some((if paired.difference > 0.0 { (other, base) } else { (base, other) }, paired.p))
    };
    let (orders, p_values): (Vec<_>, Vec<_>) = pairs.filter_map(compare).unzip();
    let clear = orders.into_iter().zip(holm(&p_values)).filter(|(_, p)| *p < ALPHA);
    let clear: std::collections::HashSet<_> = clear.map(|(order, _)| order).collect();
    places(results.len(), |one, other| clear.contains(&(one, other)))
}

pub(super) fn places(count: usize, is_better: impl Fn(usize, usize) -> bool) -> Vec<Place> {
    let rank = |one| 1 + (0..count).filter(|&other| is_better(other, one)).count() as u32;
    let ranks: Vec<u32> = (0..count).map(rank).collect();
    let place =
        |&rank: &u32| Place { rank, is_tied: ranks.iter().filter(|&&other| other == rank).count() > 1 };
    ranks.iter().map(place).collect()
}
