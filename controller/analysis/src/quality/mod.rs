//! The figures of one quality result, and what several say side by side.

mod audit;
mod estimate;
mod judged;
mod outcomes;
mod paired;
mod ratings;
mod review;
mod scale;
mod standings;
#[cfg(test)]
mod tests;

pub use audit::{Agreement, Audit, Disagreement, JudgeReport, Opinion, on_five};
pub use estimate::{Estimate, Facet, Group, breakdown};
pub use judged::{DEFAULT_JUDGE_WEIGHT, JudgeMean, Judged, composite};
pub use outcomes::{Outcomes, Shares, is_empty};
pub use paired::{Paired, PairedTest, Place, rank, rank_paired};
pub use ratings::{Rating, Ratings};
pub use review::{expected, suspicion};
pub use scale::Scale;
pub use standings::{Contestant, Standings, places};

use crate::statistics::{Z_95, bounded_interval, pass_at_k, weighted_mean};
use judged::{g_eval_of, rubric_of};
use llmfleet_common::text::count;
use llmfleet_common::{ItemScore, Outcome, Reported, Scores, Thinking, Usage};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// The summary is kept in the index. [`breakdown`] and the [`Scores`] have what is beyond this.
const MOST_GROUPS: usize = 64;
const PASS_AT: [u32; 4] = [1, 5, 10, 100];
/// Fewer zeros than this are no sign of a fault.
const LEAST_FOR_ALL_ZEROS: u32 = 5;
/// An outside scorer's headline this near to the mean of its items is that mean, rounded.
const ROUNDING: f64 = 1e-3;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct QualitySummary {
    pub task: String,
    /// `None` is llmfleet itself.
    pub scorer: Option<String>,
    /// The version of the suite's items, where llmfleet ran it.
    pub version: Option<String>,
    /// From 0 to 1. `None` where nothing was scored, or an outside scorer's headline is on another scale.
    pub score: Option<f64>,
    /// The items that have a score.
    pub n: Option<u32>,
    pub ci95: Option<[f64; 2]>,
    /// The bundles that the interval is clustered by.
    pub bundles: Option<u32>,
    /// The items of the whole task.
    pub total_items: Option<u32>,
    pub is_limited: bool,
    /// Why the score is not that of the whole task. Empty where it is.
    pub partial: Vec<String>,
    /// All zero where the scorer gives totals only.
    pub outcomes: Outcomes,
    pub shares: Option<Shares>,
    pub thinking: Option<Thinking>,
    /// By k, where items were answered several times.
    pub pass_at: Vec<(u32, f64)>,
    pub breakdowns: BTreeMap<Facet, Vec<Group>>,
    /// The means of the items' further figures.
    pub metrics: BTreeMap<String, f64>,
    pub judged: Option<Judged>,
    /// An outside scorer's first figures, the headline first.
    pub reported: Vec<Reported>,
    pub usage: Usage,
    pub cost_usd: Option<f64>,
    pub machines: Vec<String>,
}

impl QualitySummary {
    pub fn estimate(&self) -> Option<Estimate> {
        Some(Estimate { score: self.score?, n: self.n?, ci95: self.ci95? })
    }

    pub fn is_partial(&self) -> bool {
        !self.partial.is_empty()
    }

    /// Why it is not ranked as clean.
    pub fn marks(&self) -> Vec<String> {
        let partial = self.is_partial().then(|| format!("partial: {}", self.partial.join(", ")));
        partial.into_iter().chain(self.suspicions()).collect()
    }

    /// What looks more like a fault of the setup than of the model.
    pub fn suspicions(&self) -> Vec<String> {
        let (Outcomes { empty, truncated, .. }, scored) = (self.outcomes, self.outcomes.scored());
        let is_all_zeros = self.score == Some(0.0) && self.n.is_some_and(|n| n >= LEAST_FOR_ALL_ZEROS);
        let found = [
            is_all_zeros.then(|| "every item scored 0".to_owned()),
            (empty > 1 && empty * 10 >= scored).then(|| format!("{empty} of {scored} replies are empty")),
            (truncated * 2 > scored).then(|| format!("{truncated} of {scored} replies hit the token limit")),
        ];
        found.into_iter().flatten().collect()
    }

    /// Whether items that were asked for have no score, so that another sweep has work to do.
    pub fn has_gaps(&self) -> bool {
        self.outcomes.failed + self.outcomes.not_asked > 0
            || self.judged.as_ref().is_some_and(|one| one.pending > 0)
    }
}

impl From<&Scores> for QualitySummary {
    fn from(scores: &Scores) -> Self {
        let answers = &scores.items;
        let (outcomes, judged) = (Outcomes::of(answers), Judged::of(scores, None));
        let (score, n, ci95) = headline(scores);
        let pending = judged.as_ref().map(|judged| judged.pending as usize).filter(|&pending| pending > 0);
        let unreached = answers.iter().flat_map(|answer| &answer.verdicts).find(|verdict| verdict.is_pending);
        let cause =
            unreached.and_then(|verdict| verdict.rationale.as_ref()).map(|cause| format!(" ({cause})"));
        let pending = pending.map(|pending| {
            format!("{} not given yet{}", count(pending, "verdict"), cause.unwrap_or_default())
        });
        let mut breakdowns = BTreeMap::from(Facet::ALL.map(|facet| (facet, breakdown(answers, facet))));
        let bundles = Some(breakdowns[&Facet::Bundle].iter().filter(|bundle| bundle.n > 0).count() as u32);
        breakdowns.retain(|_, groups| (1..=MOST_GROUPS).contains(&groups.len()));
        let stated_thinking = || scores.options.get("thinking")?.parse().ok();
        Self {
            task: scores.task.clone(),
            scorer: scores.scorer.clone(),
            version: scores.run.as_ref().map(|run| run.version.clone()),
            score,
            n,
            ci95,
            bundles: bundles.filter(|&bundles| bundles > 0),
            total_items: scores.total_items,
            is_limited: scores.is_limited,
            partial: limit(scores, n).into_iter().chain(outcomes.shortfalls()).chain(pending).collect(),
            outcomes,
            shares: outcomes.shares(),
            thinking: scores.run.as_ref().map(|run| run.thinking).or_else(stated_thinking),
            pass_at: pass_at(scores),
            breakdowns,
            metrics: estimate::metric_means(answers).into_iter().take(MOST_GROUPS).collect(),
            judged,
            reported: scores
                .reported
                .iter()
                .filter(|one| one.value.is_finite())
                .take(MOST_GROUPS)
                .cloned()
                .collect(),
            usage: scores.usage,
            cost_usd: scores.cost_usd,
            machines: scores.machines.clone(),
        }
    }
}

/// An outside scorer's own figure stands, since it need not be the plain mean of its items.
fn headline(scores: &Scores) -> (Option<f64>, Option<u32>, Option<[f64; 2]>) {
    let of_items = Estimate::of(&scores.items, |answer| answer.score);
    let Some(&Reported { value, stderr, n, .. }) = scores.reported.iter().find(|one| one.subtask.is_none())
    else {
        return (of_items.map(|one| one.score), of_items.map(|one| one.n), of_items.map(|one| one.ci95));
    };
    let n = n.filter(|&n| n > 0).or(of_items.map(|one| one.n));
    if !(0.0..=1.0).contains(&value) {
        return (None, n, None);
    }
    let same = of_items.filter(|one| (one.score - value).abs() < ROUNDING && Some(one.n) == n);
    let ci95 = match (same, stderr.filter(|error| error.is_finite() && *error > 0.0), n.map(f64::from)) {
        (Some(estimate), ..) => Some(estimate.shifted(value - estimate.score).ci95),
        (None, Some(error), Some(n)) => Some(bounded_interval(value, error, n)),
        (None, Some(error), None) => Some([(value - Z_95 * error).max(0.0), (value + Z_95 * error).min(1.0)]),
        // No scores from 0 to 1 scatter more than passes and failures do.
        (None, None, Some(n)) => Some(bounded_interval(value, (value * (1.0 - value) / n).sqrt(), n)),
        (None, None, None) => None,
    };
    (Some(value), n, ci95)
}

fn limit(scores: &Scores, scored: Option<u32>) -> Option<String> {
    let asked = || Some(estimate::repeats(&scores.items).len() as u32).filter(|&asked| asked > 0).or(scored);
    scores.is_limited.then(|| match (asked(), scores.total_items) {
        (Some(asked), Some(total)) => format!("limited to {asked} of {total} items"),
        (Some(asked), None) => format!("limited to {}", count(asked as usize, "item")),
        (None, _) => "limited to some of its items".to_owned(),
    })
}

/// Only for a k that every item has enough scored answers for. Greedy repeats are one answer, and no samples.
fn pass_at(scores: &Scores) -> Vec<(u32, f64)> {
    let is_sampled = scores.run.as_ref().is_none_or(|run| run.sampling.temperature > 0.0);
    let items = estimate::repeats(scores.items.iter().filter(|answer| is_sampled && answer.score.is_some()));
    let Some(fewest) = items.values().map(|repeats| repeats.len() as u32).min().filter(|&n| n > 1) else {
        return Vec::new();
    };
    let at = |k| {
        let of_item = |repeats: &Vec<&ItemScore>| {
            let passed = repeats.iter().filter(|answer| answer.outcome == Outcome::Right).count();
            Some((pass_at_k(repeats.len() as u32, passed as u32, k)?, repeats[0].weight.unwrap_or(1.0)))
        };
        Some((k, weighted_mean(items.values().filter_map(of_item))?))
    };
    PASS_AT.into_iter().filter(|&k| k < fewest).chain([fewest]).filter_map(at).collect()
}
