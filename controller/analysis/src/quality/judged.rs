//! What judges made of one result.

use super::estimate::{Estimate, item_mean, repeats};
use super::outcomes::is_empty;
use crate::statistics::{mean, weighted_mean};
use llmfleet_common::{ItemScore, Scores, Verdict};
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;

pub const DEFAULT_JUDGE_WEIGHT: f64 = 0.5;

/// Figures run from 0 to 1, and are those of this result's own panel. [`super::Scale`] makes panels comparable.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Judged {
    /// The rubric's mean. On the scale of 1 to 5 it is 1 + 4 × this.
    pub rubric: Option<f64>,
    pub g_eval: Option<f64>,
    pub composite: Option<Estimate>,
    /// The rubric's share of the composite.
    pub judge_weight: f64,
    pub judges: Vec<JudgeMean>,
    /// The share of its duels that it won, a tie being half.
    pub win_rate: Option<f64>,
    /// Verdicts and duels that stayed null.
    pub unreadable: u32,
    /// Those whose judge could not be reached.
    pub pending: u32,
}

/// One judge's marks on one metric.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct JudgeMean {
    pub judge: String,
    pub metric: String,
    pub mean: f64,
    pub n: u32,
    /// The answers that another judge marked too, and how far above the panel's mean it marked those.
    pub shared: u32,
    pub lean: f64,
    /// What the metric's mean, and the result's score, gain if each of its marks rises by 1.
    pub share_of_metric: f64,
    pub share_of_score: f64,
}

impl Judged {
    /// `None` where no judge was asked. The weight is the run's unless one is given.
    pub fn of(scores: &Scores, judge_weight: Option<f64>) -> Option<Self> {
        let answers = &scores.items;
        let verdicts = answers.iter().flat_map(|answer| &answer.verdicts);
        let duels = answers.iter().flat_map(|answer| &answer.duels);
        let marks = verdicts.clone().map(|one| (one.score, one.is_pending));
        let marks = marks.chain(duels.clone().map(|one| (one.share, one.is_pending)));
        marks.clone().next()?;
        let of_run = scores.run.as_ref().and_then(|run| run.judge_weight);
        let judge_weight = judge_weight.or(of_run).unwrap_or(DEFAULT_JUDGE_WEIGHT);

        // An empty answer is on every denominator, also where an outside judge skipped it.
        let has = |part: fn(&ItemScore) -> Option<f64>| answers.iter().any(|answer| part(answer).is_some());
        let (has_rubric, has_g_eval) = (has(rubric_of), has(g_eval_of));
        let parts = |answer: &ItemScore| {
            let lowest =
                |is_used: bool| (is_used && is_empty(answer) && !answer.verdicts.is_empty()).then_some(0.0);
            (rubric_of(answer).or(lowest(has_rubric)), g_eval_of(answer).or(lowest(has_g_eval)))
        };
        let (rubric, g_eval) =
            (item_mean(answers, |one| parts(one).0), item_mean(answers, |one| parts(one).1));
        let by_item = Estimate::of(answers, |answer| {
            let (rubric, g_eval) = parts(answer);
            composite(rubric, g_eval, judge_weight)
        });
        let overall = composite(rubric, g_eval, judge_weight);
        let metrics: BTreeSet<&str> = verdicts.map(|verdict| verdict.metric.as_str()).collect();
        Some(Self {
            rubric,
            g_eval,
            composite: by_item
                .zip(overall)
                .map(|(estimate, overall)| estimate.shifted(overall - estimate.score)),
            judge_weight,
            judges: metrics.into_iter().flat_map(|metric| judge_means(answers, metric)).collect(),
            win_rate: mean(duels.filter_map(|duel| duel.share)),
            unreadable: marks.clone().filter(|&(mark, is_pending)| mark.is_none() && !is_pending).count()
                as u32,
            pending: marks.filter(|&(_, is_pending)| is_pending).count() as u32,
        })
    }
}

/// With one part missing, it is the other alone.
pub fn composite(rubric: Option<f64>, g_eval: Option<f64>, judge_weight: f64) -> Option<f64> {
    let both =
        rubric.zip(g_eval).map(|(rubric, g_eval)| judge_weight * rubric + (1.0 - judge_weight) * g_eval);
    both.or(rubric).or(g_eval)
}

/// Each judge that gave the answer a readable mark on the metric, with that mark.
pub(super) fn marks_of<'a>(
    answer: &'a ItemScore,
    metric: &str,
) -> impl Iterator<Item = (&'a Verdict, f64)> + Clone {
    let verdicts = answer.verdicts.iter().filter(move |verdict| verdict.metric == metric);
    verdicts.filter_map(|verdict| Some((verdict, verdict.score?)))
}

fn panel_mean(answer: &ItemScore, metric: &str) -> Option<f64> {
    mean(marks_of(answer, metric).map(|(_, mark)| mark))
}

pub(super) fn rubric_of(answer: &ItemScore) -> Option<f64> {
    panel_mean(answer, Verdict::RUBRIC)
}

pub(super) fn g_eval_of(answer: &ItemScore) -> Option<f64> {
    mean(Verdict::G_EVAL.into_iter().filter_map(|metric| panel_mean(answer, metric)))
}

fn judge_means(answers: &[ItemScore], metric: &str) -> Vec<JudgeMean> {
    let items = repeats(answers);
    let judges: BTreeSet<&String> = answers
        .iter()
        .flat_map(|answer| marks_of(answer, metric))
        .map(|(verdict, _)| &verdict.judge)
        .collect();
    let over_items = |figure: &dyn Fn(&ItemScore) -> Option<f64>| {
        let of_item = |repeats: &Vec<&ItemScore>| {
            Some((
                mean(repeats.iter().filter_map(|answer| figure(answer)))?,
                repeats[0].weight.unwrap_or(1.0),
            ))
        };
        weighted_mean(items.values().filter_map(of_item)).unwrap_or(0.0)
    };
    let of_judge = |judge: &String| {
        let own = |answer: &ItemScore| {
            let (verdict, mark) = marks_of(answer, metric).find(|(verdict, _)| verdict.judge == *judge)?;
            Some((mark, verdict.weight))
        };
        // The lowest mark of an empty answer is a rule's, and says nothing about the judge.
        let given = |answer: &ItemScore| own(answer).filter(|_| !is_empty(answer));
        let panel = |answer: &ItemScore| marks_of(answer, metric).count() as f64;
        let shared = answers.iter().filter(|answer| panel(answer) > 1.0);
        let leans = shared.filter_map(|answer| Some(given(answer)?.0 - panel_mean(answer, metric)?));
        JudgeMean {
            judge: judge.clone(),
            metric: metric.to_owned(),
            mean: over_items(&|answer| Some(own(answer)?.0)),
            n: answers.iter().filter_map(own).count() as u32,
            shared: leans.clone().count() as u32,
            lean: mean(leans).unwrap_or(0.0),
            share_of_metric: over_items(&|answer| {
                (panel(answer) > 0.0).then(|| f64::from(given(answer).is_some()) / panel(answer))
            }),
            share_of_score: over_items(&|answer| {
                answer.score.map(|_| given(answer).map_or(0.0, |(_, weight)| weight))
            }),
        }
    };
    judges.into_iter().map(of_judge).collect()
}
