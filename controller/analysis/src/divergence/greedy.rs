//! How alike the greedy answers of two models are, over a set of prompts.

use crate::statistics::{mean, wilson};
use crate::tasks::TaskResult;
use llmfleet_common::text::count;
use llmfleet_common::{ItemScore, Lack, Likeness, Outcome, Scores};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// One model's side of a comparison. It is no score.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct GreedySummary {
    /// With itself, and with each rival.
    pub pairs: Vec<Pair>,
    pub embedder: Option<String>,
    /// Answers and embeddings that a later sweep asks for again.
    pub pending: u32,
    /// Answers that the model's context or its runtime rules out.
    pub unsupported: u32,
    /// Of the first that is either.
    pub cause: Option<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Pair {
    pub one: String,
    /// The same as `one` for run-to-run noise.
    pub other: String,
    /// The prompts that both answered.
    pub n: u32,
    /// The share of them.
    pub identical: f64,
    pub identical_ci95: Option<[f64; 2]>,
    /// The median over the answers that differ, where each one's is known.
    pub first_token: Option<u32>,
    pub first_word: Option<u32>,
    /// This and the rest are means.
    pub word_jaccard: f64,
    pub len_ratio: f64,
    /// `None` unless every prompt has one.
    pub cos_sim: Option<f64>,
}

impl Pair {
    /// `None` for no prompts.
    pub fn of(one: &str, other: &str, prompts: &[Likeness]) -> Option<Self> {
        let median = |place: fn(&Likeness) -> Option<u32>| {
            let differing = prompts.iter().filter(|prompt| !prompt.identical);
            let mut places: Vec<u32> = differing.map(place).collect::<Option<_>>()?;
            places.sort_unstable();
            places.get(places.len().checked_sub(1)? / 2).copied()
        };
        let (n, same) = (prompts.len() as u32, prompts.iter().filter(|one| one.identical).count() as u32);
        Some(Self {
            one: one.into(),
            other: other.into(),
            n,
            identical: f64::from(same) / f64::from(n),
            identical_ci95: wilson(same, n),
            first_token: median(|prompt| prompt.first_token),
            first_word: median(|prompt| prompt.first_word),
            word_jaccard: mean(prompts.iter().map(|prompt| prompt.word_jaccard))?,
            len_ratio: mean(prompts.iter().map(|prompt| prompt.len_ratio))?,
            cos_sim: prompts.iter().map(|prompt| prompt.cos_sim).collect::<Option<Vec<_>>>().and_then(mean),
        })
    }

    pub fn is_noise(&self) -> bool {
        self.one == self.other
    }
}

impl GreedySummary {
    pub fn marks(&self) -> Vec<String> {
        let lacking = (self.pending + self.unsupported) as usize;
        let mark = |cause| format!("partial: it lacks {} ({cause})", count(lacking, "answer"));
        self.cause.iter().map(mark).collect()
    }
}

impl From<&Scores> for GreedySummary {
    fn from(scores: &Scores) -> Self {
        let mut prompts = BTreeMap::<_, Vec<_>>::new();
        for one in scores.items.iter().flat_map(|item| &item.comparisons) {
            prompts.entry((&one.candidate, &one.rival)).or_default().push(one.likeness);
        }
        let lacking: Vec<&ItemScore> =
            scores.items.iter().filter(|item| item.outcome == Outcome::Failed).collect();
        let unsupported = lacking.iter().filter(|item| item.lack == Some(Lack::Unsupported)).count();
        Self {
            pairs: prompts.iter().filter_map(|((one, other), all)| Pair::of(one, other, all)).collect(),
            embedder: scores.run.as_ref().and_then(|run| run.embedder.clone()),
            pending: (lacking.len() - unsupported) as u32,
            unsupported: unsupported as u32,
            cause: lacking.iter().find_map(|item| item.detail.clone()),
        }
    }
}

/// Each pair among the results of one test, from the newer of the two that hold it. Noise comes last.
pub fn pairs<'a>(results: &[&'a TaskResult]) -> Vec<(&'a Pair, &'a TaskResult)> {
    let mut oldest_first = results.to_vec();
    oldest_first.sort_by_key(|result| result.closed_at);
    let mut newest = BTreeMap::new();
    for result in oldest_first {
        for pair in result.greedy().into_iter().flat_map(|summary| &summary.pairs) {
            let (one, other) = (&pair.one, &pair.other);
            newest.insert((pair.is_noise(), one.min(other), one.max(other)), (pair, result));
        }
    }
    newest.into_values().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_figure_that_only_some_prompts_have_is_unknown() {
        let same = Likeness { identical: true, word_jaccard: 1.0, cos_sim: Some(1.0), ..Likeness::default() };
        let parting =
            |word, first_token| Likeness { first_word: Some(word), first_token, ..Likeness::default() };
        let pair =
            Pair::of("a", "b", &[same, parting(9, Some(12)), parting(2, None), parting(5, Some(7))]).unwrap();
        assert_eq!((pair.identical, pair.word_jaccard), (0.25, 0.25));
        assert_eq!((pair.first_word, pair.first_token, pair.cos_sim), (Some(5), None, None));
        assert_eq!(Pair::of("a", "b", &[]), None);
    }
}
