//! How far the judges of one suite's results can be trusted.

use super::judged::marks_of;
use super::{Facet, Judged, Scale, g_eval_of, is_empty, rubric_of};
use crate::statistics::{Level, Weighting, cohen_kappa, krippendorff_alpha, mean};
use llmfleet_common::{ItemScore, Scores, Verdict};
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};

const MOST_DISAGREEMENTS: usize = 30;

/// Marks are the rubric's, from 1 to 5. Empty answers are left out, since a rule marks those.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Audit {
    pub judges: Vec<JudgeReport>,
    pub agreements: Vec<Agreement>,
    /// Krippendorff's ordinal α over all judges.
    pub alpha: Option<f64>,
    /// The same with marks taken as mere labels, and as numbers.
    pub nominal_alpha: Option<f64>,
    pub interval_alpha: Option<f64>,
    /// The mean distance between an answer's rubric and its G-Eval, both from 0 to 1.
    pub g_eval_divergence: Option<f64>,
    /// The widest first.
    pub disagreements: Vec<Disagreement>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct JudgeReport {
    pub judge: String,
    /// How often it gave each mark.
    pub histogram: [u32; 5],
    pub mean: Option<f64>,
    /// The points by which it marks the same answers above the average judge.
    pub bias: Option<f64>,
    /// Of its verdicts of any kind, the share that stayed unreadable.
    pub unreadable: Option<f64>,
    /// Of its duels, the share whose verdict changed with the order.
    pub flips: Option<f64>,
    pub by_result: BTreeMap<String, f64>,
    pub by_category: BTreeMap<String, f64>,
    pub by_difficulty: BTreeMap<String, f64>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Agreement {
    pub judges: [String; 2],
    /// The answers that both marked.
    pub n: u32,
    pub mean_gap: f64,
    /// The share of marks at most a point apart. Chance alone makes it high.
    pub within_one: f64,
    pub kappa: Option<f64>,
    pub linear_kappa: Option<f64>,
    pub quadratic_kappa: Option<f64>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Disagreement {
    pub result: String,
    pub id: String,
    pub repeat: u32,
    pub gap: u8,
    pub opinions: Vec<Opinion>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Opinion {
    pub judge: String,
    pub mark: u8,
    pub rationale: Option<String>,
}

/// An answer, with the name of its result.
type Named<'a> = (&'a str, &'a ItemScore);

impl Audit {
    /// Each result comes with its name.
    pub fn of(results: &[(&str, &Scores)]) -> Self {
        let answers =
            results.iter().flat_map(|&(name, scores)| scores.items.iter().map(move |one| (name, one)));
        let answers: Vec<Named> = answers.filter(|(_, answer)| !is_empty(answer)).collect();
        let judged: Vec<_> = results.iter().filter_map(|(_, scores)| Judged::of(scores, None)).collect();
        let scale = Scale::fit(&judged);
        let mut judges = BTreeSet::new();
        for (_, answer) in &answers {
            judges.extend(answer.verdicts.iter().map(|verdict| verdict.judge.as_str()));
            judges.extend(answer.duels.iter().map(|duel| duel.judge.as_str()));
        }
        let pairs =
            judges.iter().flat_map(|&one| judges.range(one..).skip(1).map(move |&other| [one, other]));
        let unit = |(_, answer): &Named| marks(answer).map(|(_, mark)| f64::from(mark)).collect();
        let units: Vec<_> = answers.iter().map(unit).collect();
        let distance = |(_, answer): &Named| Some((rubric_of(answer)? - g_eval_of(answer)?).abs());
        let mut disagreements: Vec<_> = answers.iter().filter_map(disagreement).collect();
        disagreements.sort_by_key(|one| std::cmp::Reverse(one.gap));
        disagreements.truncate(MOST_DISAGREEMENTS);
        Self {
            judges: judges.iter().map(|judge| report(judge, &answers, &scale)).collect(),
            agreements: pairs.filter_map(|pair| agreement(pair, &answers)).collect(),
            alpha: krippendorff_alpha(&units, Level::Ordinal),
            nominal_alpha: krippendorff_alpha(&units, Level::Nominal),
            interval_alpha: krippendorff_alpha(&units, Level::Interval),
            g_eval_divergence: mean(answers.iter().filter_map(distance)),
            disagreements,
        }
    }
}

/// A rubric's figure on the scale of 1 to 5.
pub fn on_five(share: f64) -> f64 {
    1.0 + 4.0 * share
}

fn marks(answer: &ItemScore) -> impl Iterator<Item = (&Verdict, u8)> + Clone {
    marks_of(answer, Verdict::RUBRIC)
        .map(|(verdict, share)| (verdict, on_five(share).round().clamp(1.0, 5.0) as u8))
}

fn mark_by(judge: &str, answer: &ItemScore) -> Option<u8> {
    marks(answer).find(|(verdict, _)| verdict.judge == judge).map(|(_, mark)| mark)
}

fn report<'a>(judge: &str, answers: &[Named<'a>], scale: &Scale) -> JudgeReport {
    let marked: Vec<_> =
        answers.iter().filter_map(|&named| Some((named, mark_by(judge, named.1)?))).collect();
    let by = |key: &dyn Fn(Named<'a>) -> Option<&'a str>| {
        let mut groups = BTreeMap::<&str, Vec<f64>>::new();
        for (key, mark) in marked.iter().filter_map(|&(named, mark)| Some((key(named)?, mark))) {
            groups.entry(key).or_default().push(mark.into());
        }
        groups.into_iter().filter_map(|(key, marks)| Some((key.to_owned(), mean(marks)?))).collect()
    };
    let verdicts = answers.iter().flat_map(|(_, answer)| &answer.verdicts);
    let verdicts = verdicts.filter(|one| one.judge == judge && !one.is_pending).map(|one| one.score);
    let duels = answers.iter().flat_map(|(_, answer)| &answer.duels);
    let duels = duels.filter(|one| one.judge == judge && !one.is_pending);
    JudgeReport {
        judge: judge.to_owned(),
        histogram: [1, 2, 3, 4, 5]
            .map(|level| marked.iter().filter(|(_, mark)| *mark == level).count() as u32),
        mean: mean(marked.iter().map(|&(_, mark)| mark.into())),
        bias: scale.offset(judge, Verdict::RUBRIC).map(|offset| 4.0 * offset),
        unreadable: mean(verdicts.chain(duels.clone().map(|one| one.share)).map(|one| one.is_none().into())),
        flips: mean(duels.filter(|one| one.share.is_some()).map(|one| one.has_flipped.into())),
        by_result: by(&|(name, _)| Some(name)),
        by_category: by(&|(_, answer)| Facet::Category.of(&answer.tags)),
        by_difficulty: by(&|(_, answer)| Facet::Difficulty.of(&answer.tags)),
    }
}

fn agreement(judges: [&str; 2], answers: &[Named]) -> Option<Agreement> {
    let both = |(_, answer): &Named| mark_by(judges[0], answer).zip(mark_by(judges[1], answer));
    let pairs: Vec<_> = answers.iter().filter_map(both).collect();
    let gaps = pairs.iter().map(|(one, other)| one.abs_diff(*other));
    Some(Agreement {
        judges: judges.map(str::to_owned),
        n: pairs.len() as u32,
        mean_gap: mean(gaps.clone().map(f64::from))?,
        within_one: mean(gaps.map(|gap| (gap <= 1).into()))?,
        kappa: cohen_kappa(&pairs, Weighting::Plain),
        linear_kappa: cohen_kappa(&pairs, Weighting::Linear),
        quadratic_kappa: cohen_kappa(&pairs, Weighting::Quadratic),
    })
}

fn disagreement(&(result, answer): &Named) -> Option<Disagreement> {
    let given = marks(answer).map(|(_, mark)| mark);
    let gap = given.clone().max()? - given.min()?;
    let opinion = |(verdict, mark): (&Verdict, u8)| Opinion {
        judge: verdict.judge.clone(),
        mark,
        rationale: verdict.rationale.clone(),
    };
    (gap > 0).then(|| Disagreement {
        result: result.to_owned(),
        id: answer.id.clone(),
        repeat: answer.repeat,
        gap,
        opinions: marks(answer).map(opinion).collect(),
    })
}
