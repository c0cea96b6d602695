//! No model judges itself, so panels differ. Judges that marked the same answers show how lenient each is, and
//! taking that out puts all results on one scale.

use super::{Estimate, JudgeMean, Judged, composite};
use crate::statistics::{mean, weighted_mean};
use llmfleet_common::Verdict;
use std::collections::{BTreeMap, BTreeSet};

const MOST_ROUNDS: usize = 1000;
const TOLERANCE: f64 = 1e-10;

/// The offsets in mark = result + judge, fitted by least squares for each metric.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Scale {
    /// By metric and judge.
    offsets: BTreeMap<String, BTreeMap<String, f64>>,
    /// False where some judges never marked an answer together, so that their results cannot be compared.
    pub is_linked: bool,
}

impl Scale {
    /// Over results of one suite.
    pub fn fit<'a>(results: impl IntoIterator<Item = &'a Judged>) -> Self {
        let mut panels = BTreeMap::<&str, BTreeMap<usize, Vec<&JudgeMean>>>::new();
        for (number, result) in results.into_iter().enumerate() {
            for one in result.judges.iter().filter(|one| one.share_of_metric > 0.0) {
                panels.entry(&one.metric).or_default().entry(number).or_default().push(one);
            }
        }
        let mut scale = Self { is_linked: true, ..Self::default() };
        for (metric, panels) in panels {
            let mut panels: Vec<Vec<&JudgeMean>> = panels.into_values().collect();
            let names =
                |panel: &Vec<&JudgeMean>| panel.iter().map(|one| one.judge.clone()).collect::<Vec<_>>();
            let is_one_panel = panels.iter().all(|panel| names(panel) == names(&panels[0]));
            let everyone: Vec<_> = panels.iter().flat_map(names).map(|name| vec![name]).collect();
            panels.iter_mut().for_each(|panel| panel.retain(|one| one.shared > 0));
            scale.is_linked &=
                is_one_panel || is_connected(panels.iter().map(names).chain(everyone).collect());
            scale.offsets.insert(metric.to_owned(), offsets(&panels));
        }
        scale
    }

    /// How far above the average judge it marks, from -1 to 1. `None` where it never shared an answer.
    pub fn offset(&self, judge: &str, metric: &str) -> Option<f64> {
        self.offsets.get(metric)?.get(judge).copied()
    }

    /// The figures as the whole panel would have given them.
    pub fn level(&self, judged: &Judged) -> Judged {
        let of_metric = |metric: &str| {
            let panel = judged.judges.iter().filter(|one| one.metric == metric);
            panel.map(|one| self.leniency(one) * one.share_of_metric).reduce(|sum, next| sum + next)
        };
        let lower = |value: Option<f64>, by: Option<f64>| Some((value? - by.unwrap_or(0.0)).clamp(0.0, 1.0));
        let rubric = lower(judged.rubric, of_metric(Verdict::RUBRIC));
        let g_eval = lower(judged.g_eval, mean(Verdict::G_EVAL.into_iter().filter_map(of_metric)));
        let levelled = judged.composite.zip(composite(rubric, g_eval, judged.judge_weight));
        let composite = levelled.map(|(estimate, value)| estimate.shifted(value - estimate.score));
        Judged { rubric, g_eval, composite, ..judged.clone() }
    }

    /// The same for a result's score, as far as judges gave it.
    pub fn level_score(&self, score: Estimate, judged: &Judged) -> Estimate {
        score.shifted(-judged.judges.iter().map(|one| self.leniency(one) * one.share_of_score).sum::<f64>())
    }

    fn leniency(&self, marks: &JudgeMean) -> f64 {
        self.offset(&marks.judge, &marks.metric).unwrap_or(0.0)
    }
}

/// Alternates between the panels' and the judges' terms until they rest.
fn offsets(panels: &[Vec<&JudgeMean>]) -> BTreeMap<String, f64> {
    let mut offsets: BTreeMap<&str, f64> = panels.iter().flatten().map(|one| (&*one.judge, 0.0)).collect();
    for _ in 0..MOST_ROUNDS {
        let mut residuals = BTreeMap::<&str, Vec<(f64, f64)>>::new();
        for panel in panels {
            let unexplained =
                panel.iter().map(|one| (one.lean - offsets[&*one.judge], f64::from(one.shared)));
            let level = weighted_mean(unexplained).unwrap_or(0.0);
            for one in panel {
                residuals.entry(&one.judge).or_default().push((one.lean - level, f64::from(one.shared)));
            }
        }
        let mut change = 0.0f64;
        for (judge, residuals) in residuals {
            let offset = weighted_mean(residuals).unwrap_or(0.0);
            change = change.max((offsets.insert(judge, offset).unwrap_or(0.0) - offset).abs());
        }
        if change < TOLERANCE {
            break;
        }
    }
    let centre = mean(offsets.values().copied()).unwrap_or(0.0);
    offsets.into_iter().map(|(judge, offset)| (judge.to_owned(), offset - centre)).collect()
}

/// Whether shared members lead from any of the sets to every other.
pub(super) fn is_connected<Member: Ord>(mut sets: Vec<Vec<Member>>) -> bool {
    sets.retain(|set| !set.is_empty());
    let mut reached: BTreeSet<Member> = sets.pop().into_iter().flatten().collect();
    while let Some(next) = sets.iter().position(|set| set.iter().any(|member| reached.contains(member))) {
        reached.extend(sets.swap_remove(next));
    }
    sets.is_empty()
}
