//! A verdict on each criterion for each candidate, and the one to use. `docs/evaluate.md` has the rules.

mod criteria;
mod figures;
#[cfg(test)]
mod tests;

pub use criteria::{Criterion, Metric, Operator};
pub use figures::{Answers, Reading, Trial};

use crate::words::{list, percent};
use llmfleet_analysis::quality::{Paired, QualitySummary};
use llmfleet_analysis::statistics::mean;
use serde::Serialize;

const SCORERS: [Metric; 4] =
    [Metric::JsonValidity, Metric::PatternAccuracy, Metric::CitationAccuracy, Metric::VerbatimQuote];

#[derive(Debug, Clone, PartialEq)]
pub struct Terms {
    /// The hardware limits among them.
    pub criteria: Vec<Criterion>,
    /// Of [`Metric::LatencyScore`].
    pub max_seconds: f64,
    pub current_model: Option<String>,
}

#[derive(Debug, Clone, Serialize)]
pub struct Evaluation {
    pub headline: String,
    /// A variant's key. `None` where no candidate is known to meet every criterion.
    pub recommended_model: Option<String>,
    pub keep_current: bool,
    /// The recommended one first, then the others that pass.
    pub candidates: Vec<Candidate>,
}

#[derive(Debug, Clone, Serialize)]
pub struct Candidate {
    pub variant_key: String,
    /// Where its speed was measured, and on what.
    pub machine: Option<String>,
    pub runtime: Option<String>,
    pub scenario: Option<String>,
    pub verdict: Outcome,
    /// Why its answers do not count.
    pub reason: Option<String>,
    /// What ranks it: the overall score, or else the mean of the scorers.
    pub score: Option<f64>,
    pub criteria: Vec<Finding>,
    /// What looks more like a fault of the setup than of the model.
    pub marks: Vec<String>,
}

/// Best first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Pass,
    NotMeasured,
    Fail,
}

#[derive(Debug, Clone, Serialize)]
pub struct Finding {
    #[serde(flatten)]
    pub criterion: Criterion,
    pub verdict: Outcome,
    pub measured: Option<f64>,
    pub ci95: Option<[f64; 2]>,
    pub n: Option<u32>,
    /// Whether the whole interval has this verdict.
    pub certain: Option<bool>,
    pub note: Option<String>,
}

impl Finding {
    fn of(criterion: &Criterion, trial: &Trial, terms: &Terms) -> Self {
        let (figure, note) = match trial.figure(criterion.metric, terms.max_seconds) {
            Ok(figure) => (Some(figure.clone()), figure.note),
            Err(why) => (None, Some(why)),
        };
        let (measured, ci95, n) = figure.map_or((None, None, None), |one| (Some(one.value), one.ci95, one.n));
        let verdict = match measured {
            Some(value) if criterion.is_met_by(value) => Outcome::Pass,
            Some(_) => Outcome::Fail,
            None => Outcome::NotMeasured,
        };
        let certain = ci95.map(|interval| criterion.is_settled_by(interval));
        Self { criterion: criterion.clone(), verdict, measured, ci95, n, certain, note }
    }
}

impl Candidate {
    fn of(trial: &Trial, terms: &Terms) -> Self {
        let criteria: Vec<_> = terms.criteria.iter().map(|one| Finding::of(one, trial, terms)).collect();
        let reason = trial.whole_answers().err();
        let least = if reason.is_some() { Outcome::NotMeasured } else { Outcome::Pass };
        let value = |metric| Some(trial.figure(metric, terms.max_seconds).ok()?.value);
        Self {
            variant_key: trial.variant.key.clone(),
            machine: trial.speed.and_then(|row| row.machine.clone().or_else(|| row.profile.clone())),
            runtime: trial.speed.map(|row| row.runtime.clone()),
            scenario: trial.speed.map(|row| row.scenario.clone()),
            verdict: criteria.iter().map(|one| one.verdict).fold(least, Ord::max),
            reason,
            score: value(Metric::OverallScore).or_else(|| mean(SCORERS.into_iter().filter_map(value))),
            criteria,
            marks: trial
                .answers
                .map(|own| QualitySummary::from(&own.scores).suspicions())
                .unwrap_or_default(),
        }
    }

    /// With its machine.
    pub fn title(&self) -> String {
        let place = self.machine.as_ref().map(|machine| format!(" on {machine}"));
        format!("{}{}", self.variant_key, place.unwrap_or_default())
    }
}

pub fn evaluate(trials: &[Trial], terms: &Terms) -> Evaluation {
    let mut ranked: Vec<_> = trials.iter().map(|trial| (Candidate::of(trial, terms), trial)).collect();
    let merit = |(candidate, trial): &(Candidate, &Trial)| {
        [candidate.score, trial.speed.and_then(|row| row.tg_tps)].map(|figure| figure.unwrap_or(-1.0))
    };
    ranked.sort_by(|one, other| {
        let by_merit = merit(other).partial_cmp(&merit(one)).unwrap_or(std::cmp::Ordering::Equal);
        one.0.verdict.cmp(&other.0.verdict).then(by_merit)
    });
    let passing = ranked.iter().take_while(|(candidate, _)| candidate.verdict == Outcome::Pass).count();
    // A change of model has to be worth it.
    let current =
        ranked[..passing].iter().position(|one| one.1.is_current && !is_shown_better(&ranked[0], one));
    if let Some(place) = current {
        ranked[..=place].rotate_right(1);
    }
    let mut sentences = match &ranked[..passing] {
        [] => vec![refusal(&ranked, terms)],
        [winner, others @ ..] => praise(winner, others),
    };
    let open = ranked.iter().filter(|(candidate, _)| candidate.verdict == Outcome::NotMeasured);
    let open = list(open.map(|(candidate, _)| candidate.title()));
    sentences.extend((!open.is_empty()).then(|| format!("Not fully measured: {open}.")));
    Evaluation {
        headline: sentences.join(" "),
        recommended_model: ranked[..passing].first().map(|(winner, _)| winner.variant_key.clone()),
        keep_current: passing == 0 || current.is_some(),
        candidates: ranked.into_iter().map(|(candidate, _)| candidate).collect(),
    }
}

type Ranked<'a> = (Candidate, &'a Trial<'a>);

/// By a paired test of the scenarios' scores.
fn is_shown_better((_, one): &Ranked, (_, other): &Ranked) -> bool {
    let scores = one.answers.ok().zip(other.answers.ok());
    let paired = scores.and_then(|(one, other)| Paired::of(&other.scores, &one.scores));
    paired.is_some_and(|paired| paired.difference > 0.0 && paired.is_significant())
}

fn refusal(ranked: &[Ranked], terms: &Terms) -> String {
    let current = terms.current_model.as_deref().unwrap_or("the current model");
    let is_settled = ranked.iter().all(|(candidate, _)| candidate.verdict == Outcome::Fail);
    format!(
        "Keep {current}: no candidate {} every criterion.",
        if is_settled { "meets" } else { "is known to meet" }
    )
}

fn praise(winner: &Ranked, others: &[Ranked]) -> Vec<String> {
    let (own, verb) = (&winner.0, if winner.1.is_current { "Keep" } else { "Use" });
    let scoring = |one: &Candidate| one.score.map(|score| format!(" and scores {}", percent(score)));
    let (title, score) = (own.title(), scoring(own).unwrap_or_default());
    let mut sentences = vec![format!("{verb} {title}: it meets every criterion{score}.")];
    if let Some(rival) = others.iter().find(|(other, _)| other.variant_key != own.variant_key) {
        let gap = if is_shown_better(winner, rival) { "" } else { ", and is not shown to differ" };
        let (title, score) = (rival.0.title(), scoring(&rival.0).unwrap_or_default());
        sentences.push(format!("{title} also passes{score}{gap}."));
    }
    let close = own.criteria.iter().filter(|finding| finding.certain == Some(false));
    let close = list(close.map(|finding| format!("\"{}\"", finding.criterion.name)));
    sentences.extend((!close.is_empty()).then(|| format!("The interval does not settle {close}.")));
    let mut notes = own.criteria.iter().filter_map(|finding| finding.note.as_deref());
    if notes.any(|note| note.contains(figures::MARKED)) {
        sentences.push("Its speed result is marked.".into());
    }
    sentences
}
