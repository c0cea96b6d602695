//! From each harness's own files to items and reported figures.

pub(crate) mod bfcl;
pub(crate) mod bigcodebench;
pub(crate) mod evalplus;
pub(crate) mod livebench;
pub(crate) mod livecodebench;
pub(crate) mod lm_eval;
pub(crate) mod programbench;
pub(crate) mod terminal_bench;
#[cfg(test)]
mod tests;

use crate::Error;
use llmfleet_common::{FileContext, HarnessRun, ItemScore, Outcome, Reported, Scores};
use serde::de::DeserializeOwned;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

/// Reads a run's `output` folder.
pub(crate) type Reader = fn(&Path, &HarnessRun) -> Result<Scores, Error>;

const LONGEST_DETAIL: usize = 300;

/// In order. Links are passed over, since generated code could have left one.
fn find(folder: &Path, is_wanted: impl Fn(&str) -> bool) -> Vec<PathBuf> {
    let entries = walkdir::WalkDir::new(folder).sort_by_file_name().into_iter().flatten();
    let files = entries.filter(|entry| entry.file_type().is_file());
    files
        .filter(|file| file.file_name().to_str().is_some_and(&is_wanted))
        .map(|file| file.into_path())
        .collect()
}

/// The one nearest the top.
pub(crate) fn find_one(folder: &Path, is_wanted: impl Fn(&str) -> bool) -> Result<PathBuf, Error> {
    let file = find(folder, is_wanted).into_iter().min_by_key(|path| path.components().count());
    file.ok_or_else(|| Error::NoScore("a file of its results is missing".into()))
}

pub(crate) fn json<Value: DeserializeOwned>(path: &Path) -> Result<Value, Error> {
    serde_json::from_slice(&strict_json(path)?).map_err(|cause| unreadable(path, cause))
}

fn json_lines<Value: DeserializeOwned>(path: &Path) -> Result<Vec<Value>, Error> {
    let text = strict_json(path)?;
    let lines = serde_json::Deserializer::from_slice(&text).into_iter();
    lines.collect::<Result<_, _>>().map_err(|cause| unreadable(path, cause))
}

fn unreadable(path: &Path, cause: impl ToString) -> Error {
    Error::Unreadable { path: path.into(), cause: shortened(&cause.to_string()) }
}

fn strict_json(path: &Path) -> Result<Vec<u8>, Error> {
    let bytes = std::fs::read(path).on_file("read", path)?;
    Ok(without_non_numbers(bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes)))
}

/// Python writes `NaN` and `Infinity`, which JSON does not have. They become null.
fn without_non_numbers(mut rest: &[u8]) -> Vec<u8> {
    let (mut strict, mut is_in_string) = (Vec::with_capacity(rest.len()), false);
    while let [first, ..] = rest {
        let word = ["NaN", "Infinity", "-Infinity"]
            .into_iter()
            .find(|word| !is_in_string && rest.starts_with(word.as_bytes()));
        let length = word.map_or(if *first == b'\\' { rest.len().min(2) } else { 1 }, str::len);
        strict.extend_from_slice(if word.is_some() { b"null" } else { &rest[..length] });
        is_in_string ^= *first == b'"';
        rest = &rest[length..];
    }
    strict
}

fn shortened(text: &str) -> String {
    text[..text.floor_char_boundary(LONGEST_DETAIL)].into()
}

pub(crate) fn item(id: &str, score: f64) -> ItemScore {
    let outcome = if score >= 1.0 { Outcome::Right } else { Outcome::Wrong };
    ItemScore { id: id.into(), outcome, score: Some(score), ..ItemScore::default() }
}

fn passed(id: &str, has_passed: bool) -> ItemScore {
    item(id, u8::from(has_passed).into())
}

/// The harness counted it as wrong, and the fault was not the model's.
fn failed(id: &str, cause: &str) -> ItemScore {
    ItemScore {
        id: id.into(),
        outcome: Outcome::Failed,
        detail: Some(shortened(cause)),
        ..ItemScore::default()
    }
}

pub(crate) fn figure(subtask: Option<&str>, metric: &str, value: f64, n: usize) -> Reported {
    Reported {
        subtask: subtask.map(Into::into),
        metric: metric.into(),
        value,
        stderr: None,
        n: Some(n as u32),
    }
}

/// Weighted, over the items for which `value` gives one.
fn mean(items: &[ItemScore], value: impl Fn(&ItemScore) -> Option<f64>) -> Option<f64> {
    let pairs = items.iter().filter_map(|item| Some((value(item)?, item.weight.unwrap_or(1.0))));
    let (sum, weight) =
        pairs.fold((0.0, 0.0), |(sum, all), (value, weight)| (sum + value * weight, all + weight));
    (weight > 0.0).then(|| sum / weight)
}

/// For a harness whose files hold verdicts and no totals.
fn mean_figure(
    items: &[ItemScore],
    metric: &str,
    value: impl Fn(&ItemScore) -> Option<f64>,
) -> Option<Reported> {
    Some(figure(None, metric, mean(items, &value)?, items.iter().filter_map(&value).count()))
}

/// Sets weights under which the items' mean is a plain mean at each level of their paths, such as that of
/// categories, each the mean of its subtasks. Where all weigh the same, they get none.
fn weigh_evenly(items: &mut [ItemScore], path_of: impl Fn(&ItemScore) -> Vec<String>) {
    let paths: Vec<Vec<String>> = items.iter().map(path_of).collect();
    let mut children: BTreeMap<&[String], BTreeSet<Result<&String, usize>>> = BTreeMap::new();
    for (index, path) in paths.iter().enumerate() {
        for depth in 0..=path.len() {
            children.entry(&path[..depth]).or_default().insert(path.get(depth).ok_or(index));
        }
    }
    let shares =
        |path: &Vec<String>| (0..=path.len()).map(|depth| children[&path[..depth]].len()).product::<usize>();
    for (item, shares) in items.iter_mut().zip(paths.iter().map(shares)) {
        item.weight = (shares != paths.len()).then(|| paths.len() as f64 / shares as f64);
    }
}
