//! One figure for quality, made of the same items for every candidate.

use crate::scope::{Missing, Scope, Sweep};
use crate::scorebook::{Exam, Gap, Score, Scorebook, half_width, sweep_for};
use crate::words::list;
use llmfleet_common::FitnessProfile;
use llmfleet_common::text::name_matches;
use serde::{Deserialize, Serialize};
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

const SKILLS: [&str; 5] = ["text", "code", "document", "conversation", "structured"];
/// The built-in suite that has items of every skill.
const SUITE_OF_SKILLS: &str = "general";

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Fitness {
    /// The weighted mean of the categories, from 0 to 1. `None` while any is untested.
    pub score: Option<f64>,
    pub ci95: Option<[f64; 2]>,
    /// What it would be if the untested ones scored 0, and 1. Ranking and limits go by the first.
    pub least: f64,
    pub most: f64,
    /// Whether every category is tested, in whole and by llmfleet.
    pub is_clean: bool,
    pub categories: Vec<Category>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Category {
    pub name: String,
    /// Its share of the whole.
    pub weight: f64,
    /// `None` is untested.
    pub score: Option<f64>,
    /// Why it is not clean.
    pub reason: Option<String>,
}

struct Part<'a> {
    name: String,
    weight: f64,
    /// Whether the name is a skill, whose items count alone, and not a whole suite.
    is_skill: bool,
    /// They count alike. None means that no candidate is tested on it.
    exams: Vec<Exam<'a>>,
}

impl<'a> Part<'a> {
    fn skill(&self) -> Option<&str> {
        self.is_skill.then_some(&self.name)
    }

    /// `None` unless it has a score on each of the exams.
    fn scores<'b>(&self, own: &'b [Score<'a>]) -> Option<Vec<&'b Score<'a>>> {
        let on = |exam: &Exam| {
            own.iter().find(|score| score.exam() == *exam && score.value(self.skill()).is_some())
        };
        self.exams.iter().map(on).collect::<Option<Vec<_>>>().filter(|scores| !scores.is_empty())
    }
}

pub(super) struct Yardstick<'a> {
    profile: Option<&'a str>,
    parts: Vec<Part<'a>>,
}

impl<'a> Yardstick<'a> {
    /// `scored` has the scores of each candidate variant that has any.
    pub(super) fn new(
        profile: Option<&'a FitnessProfile>,
        suites: &[String],
        scored: &[&[Score<'a>]],
    ) -> Self {
        let of_suite = |name: &String, weight| {
            let is_it = |score: &Score| {
                [&score.summary.task, &score.entry.test().to_string()]
                    .iter()
                    .any(|own| name_matches(name, own))
            };
            Part { name: name.clone(), weight, is_skill: false, exams: shared(scored, is_it) }
        };
        let mut parts: Vec<_> = match profile {
            Some(profile) => {
                let part = |(name, &weight): (&String, &f64)| match shared(scored, |score| {
                    score.value(Some(name)).is_some()
                }) {
                    exams if exams.is_empty() => of_suite(name, weight),
                    exams => Part { name: name.clone(), weight, is_skill: true, exams },
                };
                profile.weights.iter().filter(|(_, weight)| **weight > 0.0).map(part).collect()
            }
            None if suites.is_empty() => {
                let part = |exam: Exam<'a>| Part {
                    name: exam.0.to_string(),
                    weight: 1.0,
                    is_skill: false,
                    exams: vec![exam],
                };
                let has_others = scored.iter().copied().flatten().any(|score| !score.is_diagnostic());
                shared(scored, |score| !has_others || !score.is_diagnostic()).into_iter().map(part).collect()
            }
            None => suites.iter().map(|name| of_suite(name, 1.0)).collect(),
        };
        let whole: f64 = parts.iter().map(|part| part.weight).sum();
        parts.iter_mut().for_each(|part| part.weight /= whole);
        Self { profile: profile.map(|profile| profile.name.as_str()), parts }
    }

    pub(super) fn name(&self) -> Option<String> {
        let suites =
            || Some(list(self.parts.iter().map(|part| &part.name))).filter(|names| !names.is_empty());
        self.profile.map(|name| format!("the profile {name}")).or_else(suites)
    }

    /// The one task that all of quality rests on, if there is no other.
    pub(super) fn sole_task(&self) -> Option<String> {
        let mut exams = self.parts.iter().flat_map(|part| &part.exams);
        exams.next().filter(|_| exams.next().is_none()).map(|exam| exam.0.to_string())
    }

    /// Whether any score that counts is of only some of its task's items.
    pub(super) fn is_limited(&self, own: &[Score<'a>]) -> bool {
        self.parts.iter().filter_map(|part| part.scores(own)).flatten().any(Score::is_limited)
    }

    /// `None` where no category is tested.
    pub(super) fn fitness(&self, own: &[Score<'a>]) -> Option<Fitness> {
        own.first()?;
        let (mut least, mut untested, mut squares, mut categories) = (0.0, 0.0, Some(0.0), Vec::new());
        for part in &self.parts {
            let scores = part.scores(own);
            let values = || scores.iter().flatten().filter_map(|score| score.value(part.skill()));
            let (score, each) = (
                llmfleet_analysis::statistics::mean(values().map(|(value, _)| value)),
                part.weight / values().count() as f64,
            );
            least += part.weight * score.unwrap_or(0.0);
            untested += if score.is_none() { part.weight } else { 0.0 };
            for (_, ci95) in values() {
                squares = squares.zip(ci95).map(|(sum, ci95)| sum + (each * half_width(ci95)).powi(2));
            }
            let reason = scores
                .iter()
                .flatten()
                .find(|score| !score.is_clean())
                .and_then(|score| score.entry.remarks.standing.reason.clone());
            categories.push(Category { name: part.name.clone(), weight: part.weight, score, reason });
        }
        let score = (untested == 0.0).then_some(least);
        let bounds = |(score, squares): (f64, f64)| {
            [score - squares.sqrt(), score + squares.sqrt()].map(|bound| bound.clamp(0.0, 1.0))
        };
        categories.iter().any(|category| category.score.is_some()).then(|| Fitness {
            score,
            ci95: score.zip(squares).map(bounds),
            least,
            most: least + untested,
            is_clean: score.is_some() && categories.iter().all(|category| category.reason.is_none()),
            categories,
        })
    }

    /// `None` unless both are tested on the same categories.
    pub(super) fn gap(&self, book: &Scorebook, base: &[Score<'a>], other: &[Score<'a>]) -> Option<Gap> {
        let mut gaps = Vec::new();
        for part in &self.parts {
            match (part.scores(base), part.scores(other)) {
                (None, None) => {}
                (bases, others) => {
                    for (base, other) in bases?.into_iter().zip(others?) {
                        gaps.push((
                            part.weight / part.exams.len() as f64,
                            Gap::of(book, base, other, part.skill())?,
                        ));
                    }
                }
            }
        }
        if let [(_, only)] = gaps[..] {
            return Some(only);
        }
        let squares = gaps
            .iter()
            .map(|(weight, gap)| Some((weight * half_width(gap.ci95?)).powi(2)))
            .sum::<Option<f64>>();
        Some(Gap::normal(
            gaps.iter().map(|(weight, gap)| weight * gap.difference).sum(),
            squares.map(f64::sqrt),
        ))
    }

    /// `untested` are the variants that lack any category.
    pub(super) fn missing(
        &self,
        scope: &Scope,
        untested: &[&str],
        scored: &[&[Score<'a>]],
    ) -> Option<Missing> {
        untested.first()?;
        let is_used = |score: &&Score| self.parts.iter().any(|part| part.exams.contains(&score.exam()));
        let unheld: Vec<_> =
            self.parts.iter().filter(|part| part.exams.is_empty()).map(|part| part.name.as_str()).collect();
        if unheld.is_empty() {
            let sweep = sweep_for(scope, untested, scored.iter().copied().flatten().filter(is_used));
            return Some(sweep.gets(format!("The quality of {} is not measured.", list(untested))));
        }
        let suites = unheld.iter().map(|name| if SKILLS.contains(name) { SUITE_OF_SKILLS } else { name });
        let sweep = Sweep::new().of(untested).with("--suite", suites);
        Some(sweep.gets(format!("No candidate is tested on {}.", list(&unheld))))
    }
}

/// The fitting exams that the most variants have all of, with one for each task.
fn shared<'a>(scored: &[&[Score<'a>]], fits: impl Fn(&Score) -> bool) -> Vec<Exam<'a>> {
    let mut exams = BTreeMap::<Exam, (BTreeSet<usize>, &Score)>::new();
    for (variant, scores) in scored.iter().enumerate() {
        for score in scores.iter().filter(|score| fits(score)) {
            exams.entry(score.exam()).or_insert((BTreeSet::new(), score)).0.insert(variant);
        }
    }
    let mut exams: Vec<_> = exams.into_values().collect();
    exams.sort_by_key(|(holders, score)| Reverse((holders.len(), score.is_clean(), score.summary.n)));
    let Some((holders, first)) = exams.first() else { return Vec::new() };
    // A sample of a suite does not dilute a whole one.
    let alike = exams.iter().filter(|(own, score)| own == holders && score.is_clean() == first.is_clean());
    let mut tasks = BTreeSet::new();
    alike.filter(|(_, score)| tasks.insert(&score.summary.task)).map(|(_, score)| score.exam()).collect()
}
