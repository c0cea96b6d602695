//! From answers to a mean with its interval.

use crate::statistics::{Observation, clustered_mean, mean, weighted_mean};
use llmfleet_common::{ItemScore, Tags};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// The metric that counts an answer's instructions, and the start of those that are a share of them.
const INSTRUCTIONS: &str = "instructions";
const PER_INSTRUCTION: &str = "inst_level";

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Estimate {
    pub score: f64,
    /// Items, however often each was answered.
    pub n: u32,
    pub ci95: [f64; 2],
}

impl Estimate {
    /// Of a figure from 0 to 1. An item's repeats are averaged first, and bundles are clusters.
    pub fn of<'a>(
        answers: impl IntoIterator<Item = &'a ItemScore>,
        figure: impl Fn(&ItemScore) -> Option<f64>,
    ) -> Option<Self> {
        let mean = clustered_mean(&by_item(answers, figure).into_values().collect::<Vec<_>>())?;
        Some(Self { score: mean.value, n: mean.n, ci95: mean.interval() })
    }

    pub(super) fn shifted(self, by: f64) -> Self {
        let shift = |value: f64| (value + by).clamp(0.0, 1.0);
        Self { score: shift(self.score), n: self.n, ci95: self.ci95.map(shift) }
    }
}

/// The answers to each item, by its id.
pub(super) fn repeats<'a>(
    answers: impl IntoIterator<Item = &'a ItemScore>,
) -> BTreeMap<&'a str, Vec<&'a ItemScore>> {
    let mut items = BTreeMap::<_, Vec<_>>::new();
    answers.into_iter().for_each(|answer| items.entry(answer.id.as_str()).or_default().push(answer));
    items
}

/// Each item's mean over the repeats that have the figure.
pub(super) fn by_item<'a>(
    answers: impl IntoIterator<Item = &'a ItemScore>,
    figure: impl Fn(&ItemScore) -> Option<f64>,
) -> BTreeMap<&'a str, Observation<'a>> {
    let observe = |(id, repeats): (&'a str, Vec<&'a ItemScore>)| {
        let value = mean(repeats.iter().filter_map(|one| figure(one)).filter(|value| value.is_finite()))?;
        let ItemScore { weight, tags, .. } = repeats[0];
        Some((id, Observation { value, weight: weight.unwrap_or(1.0), cluster: tags.bundle.as_deref() }))
    };
    repeats(answers).into_iter().filter_map(observe).collect()
}

pub(super) fn item_mean<'a>(
    answers: impl IntoIterator<Item = &'a ItemScore>,
    figure: impl Fn(&ItemScore) -> Option<f64>,
) -> Option<f64> {
    weighted_mean(by_item(answers, figure).into_values().map(|item| (item.value, item.weight)))
}

/// The mean of each metric over the answers that have it.
pub(super) fn metric_means<'a>(answers: impl IntoIterator<Item = &'a ItemScore>) -> BTreeMap<String, f64> {
    let mut values = BTreeMap::<&str, Vec<(f64, f64)>>::new();
    for ItemScore { metrics, .. } in answers {
        for (name, &value) in
            metrics.iter().filter(|(name, value)| *name != INSTRUCTIONS && value.is_finite())
        {
            let weight = metrics.get(INSTRUCTIONS).filter(|_| name.starts_with(PER_INSTRUCTION));
            values.entry(name).or_default().push((value, weight.copied().unwrap_or(1.0)));
        }
    }
    values.into_iter().filter_map(|(name, values)| Some((name.to_owned(), weighted_mean(values)?))).collect()
}

/// A tag that scores are broken down by.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Facet {
    Category,
    Subcategory,
    Difficulty,
    Skill,
    Bundle,
}

impl Facet {
    pub const ALL: [Self; 5] =
        [Self::Category, Self::Subcategory, Self::Difficulty, Self::Skill, Self::Bundle];

    pub fn of(self, tags: &Tags) -> Option<&str> {
        match self {
            Self::Category => tags.category.as_deref(),
            Self::Subcategory => tags.subcategory.as_deref(),
            Self::Difficulty => tags.difficulty.as_deref(),
            Self::Skill => tags.skill.as_deref(),
            Self::Bundle => tags.bundle.as_deref(),
        }
    }
}

impl std::fmt::Display for Facet {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(formatter)
    }
}

/// The items that share one tag.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Group {
    pub name: String,
    /// `None` where none of them has a score.
    pub score: Option<f64>,
    pub n: u32,
    pub ci95: Option<[f64; 2]>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub metrics: BTreeMap<String, f64>,
}

/// In the order in which the tags first appear.
pub fn breakdown(answers: &[ItemScore], facet: Facet) -> Vec<Group> {
    let mut tagged = BTreeMap::<&str, (usize, Vec<&ItemScore>)>::new();
    for (number, answer) in answers.iter().enumerate() {
        if let Some(name) = facet.of(&answer.tags) {
            tagged.entry(name).or_insert((number, Vec::new())).1.push(answer);
        }
    }
    let mut tagged: Vec<_> = tagged.into_iter().collect();
    tagged.sort_by_key(|(_, (first, _))| *first);
    let group = |(name, (_, answers)): (&str, (usize, Vec<&ItemScore>))| {
        let estimate = Estimate::of(answers.iter().copied(), |answer| answer.score);
        Group {
            name: name.to_owned(),
            score: estimate.map(|one| one.score),
            n: estimate.map_or(0, |one| one.n),
            ci95: estimate.map(|one| one.ci95),
            metrics: metric_means(answers),
        }
    };
    tagged.into_iter().map(group).collect()
}
