//! lm-eval's `results_TIME.json`, and its `samples_TASK_TIME.jsonl` with a line for each item and filter.

use super::{find_one, item, json, json_lines, mean, weigh_evenly};
use crate::Error;
use llmfleet_common::{HarnessRun, ItemScore, Outcome, Reported, Scores};
use llmfleet_registry::catalogue;
use serde::Deserialize;
use serde_json::{Map, Value};
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

/// For a task that the catalogue does not know. After these comes the task's own first.
const USUAL_HEADLINES: [&str; 3] = ["exact_match,flexible-extract", "acc,none", "acc_norm,none"];
/// What a filter leaves where it found no answer.
const NOT_FOUND: &str = "[invalid]";

#[derive(Deserialize)]
struct Results {
    results: BTreeMap<String, Map<String, Value>>,
    #[serde(default)]
    group_subtasks: BTreeMap<String, Vec<String>>,
    #[serde(rename = "n-samples")]
    sizes: BTreeMap<String, Size>,
}

#[derive(Deserialize)]
struct Size {
    original: u32,
    effective: u32,
}

#[derive(Deserialize)]
struct Sample {
    doc_id: u64,
    filter: String,
    resps: Value,
    filtered_resps: Value,
    metrics: Vec<String>,
    #[serde(flatten)]
    values: Map<String, Value>,
}

pub(crate) fn read(output: &Path, run: &HarnessRun) -> Result<Scores, Error> {
    let file = find_one(output, |name| name.starts_with("results_") && name.ends_with(".json"))?;
    let results: Results = json(&file)?;
    let mut reported = results.figures(&run.task);
    let headline = results.headline(&reported, run)?;
    reported.retain(|figure| (&figure.subtask, &figure.metric) != (&None, &headline.metric));

    let time = file.file_stem().unwrap_or_default().to_string_lossy().replacen("results_", "", 1);
    let mut items = Vec::new();
    for subtask in results.sizes.keys() {
        let samples =
            json_lines(&find_one(output, |name| name == format!("samples_{subtask}_{time}.jsonl"))?)?;
        let category = (*subtask != run.task).then_some(subtask);
        items.extend(
            samples.into_iter().filter_map(|sample| item_of(sample, subtask, category, &headline.metric)),
        );
    }
    let agrees = |items: &[ItemScore]| {
        mean(items, |item| item.score).is_some_and(|own| (own - headline.value).abs() < 1e-6)
    };
    if !agrees(&items) {
        weigh_evenly(&mut items, |item| results.path_to(item.tags.category.as_ref()));
    }
    // Such a headline, like F1 or perplexity, is no mean of its items.
    if !agrees(&items) {
        items.clear();
    }
    reported.insert(0, headline);
    Ok(Scores {
        items,
        reported,
        total_items: Some(results.sizes.values().map(|size| size.original).fold(0, u32::saturating_add)),
        is_limited: results.sizes.values().any(|size| size.effective < size.original),
        ..Scores::default()
    })
}

impl Results {
    /// A score's key is `metric,filter`. Other fields are names and counts.
    fn figures(&self, task: &str) -> Vec<Reported> {
        let mut figures = Vec::new();
        for (subtask, fields) in &self.results {
            for (key, value) in fields.iter().filter(|(key, _)| !key.contains("_stderr,")) {
                let Some(((metric, filter), value)) = key.split_once(',').zip(value.as_f64()) else {
                    continue;
                };
                figures.push(Reported {
                    subtask: (subtask != task).then(|| subtask.clone()),
                    metric: key.clone(),
                    value,
                    stderr: fields.get(&format!("{metric}_stderr,{filter}")).and_then(Value::as_f64),
                    n: self
                        .sizes
                        .get(subtask)
                        .map(|size| size.effective)
                        .or((subtask == task).then(|| self.asked())),
                });
            }
        }
        figures.sort_by_key(|figure| figure.subtask.is_some());
        figures
    }

    fn asked(&self) -> u32 {
        self.sizes.values().map(|size| size.effective).fold(0, u32::saturating_add)
    }

    /// A group that has no figure of its own gets the plain mean of its subtasks.
    fn headline(&self, figures: &[Reported], run: &HarnessRun) -> Result<Reported, Error> {
        let named = |wanted: &str| {
            figures
                .iter()
                .find(|figure| figure.metric == wanted || figure.metric.split(',').next() == Some(wanted))
        };
        let first = match run.options.get("metric") {
            Some(asked) => named(asked).ok_or_else(|| {
                let known: BTreeSet<_> = figures.iter().map(|one| one.metric.as_str()).collect();
                Error::Refused(format!(
                    "it has no metric `{asked}`; choose from {}",
                    Vec::from_iter(known).join(" or ")
                ))
            })?,
            None => {
                let usual = catalogue()
                    .task_of(run)
                    .map(|task| task.metric.as_str())
                    .into_iter()
                    .chain(USUAL_HEADLINES);
                let first = usual.filter_map(named).chain(figures).next();
                first.ok_or_else(|| Error::NoScore("its results hold no figure".into()))?
            }
        };
        if first.subtask.is_none() {
            return Ok(first.clone());
        }
        let is_leaf =
            |figure: &&Reported| figure.subtask.as_ref().is_some_and(|name| self.sizes.contains_key(name));
        let leaves: Vec<_> =
            figures.iter().filter(|figure| figure.metric == first.metric).filter(is_leaf).collect();
        if leaves.is_empty() {
            return Err(Error::NoScore(format!("none of its subtasks has `{}`", first.metric)));
        }
        let value = leaves.iter().map(|figure| figure.value / leaves.len() as f64).sum();
        let n = leaves.iter().try_fold(0, |all: u32, figure| all.checked_add(figure.n?));
        Ok(Reported { subtask: None, metric: first.metric.clone(), value, stderr: None, n })
    }

    /// The groups above a subtask, and then itself.
    fn path_to(&self, subtask: Option<&String>) -> Vec<String> {
        let parent = |child: &&String| {
            self.group_subtasks.iter().find(|(_, own)| own.contains(child)).map(|(name, _)| name)
        };
        let upwards = std::iter::successors(subtask, parent).take(self.group_subtasks.len() + 1);
        upwards.cloned().collect::<Vec<_>>().into_iter().rev().collect()
    }
}

/// `None` for the line of another filter, and where the headline is no share from 0 to 1.
fn item_of(sample: Sample, subtask: &str, category: Option<&String>, headline: &str) -> Option<ItemScore> {
    let metric = headline.strip_suffix(&sample.filter)?.strip_suffix(',')?;
    let share = |name: &str| {
        let value = sample.values.get(name)?;
        value
            .as_f64()
            .or(value.as_bool().map(|holds| u8::from(holds).into()))
            .filter(|it| (0.0..=1.0).contains(it))
    };
    let mut item = item(&format!("{subtask}/{}", sample.doc_id), share(metric)?);
    let others = sample.metrics.iter().filter(|name| *name != metric);
    item.metrics =
        others.filter_map(|name| Some((format!("{name},{}", sample.filter), share(name)?))).collect();
    item.tags.category = category.cloned();
    // A text, or else the log-likelihood of each choice.
    let likelihoods =
        sample.resps.as_array().into_iter().flatten().filter_map(|choice| choice[0][0].as_str());
    item.response = Some(
        sample.resps[0][0].as_str().map_or_else(|| likelihoods.collect::<Vec<_>>().join(" "), Into::into),
    );
    if item.outcome == Outcome::Wrong && sample.filtered_resps[0] == NOT_FOUND {
        item.outcome = Outcome::Unparsable;
    }
    Some(item)
}
