//! lm-eval's `results_<time>.json`, and the `samples_<task>_<time>.jsonl` beside it.

use super::draft::{Draft, Subject};
use super::input::Input;
use super::metrics::{AGGREGATED, HEADLINE, figures, lead_with_headline};
use super::{ImportError, Known, file_name};
use jiff::Timestamp;
use llmfleet_common::{
    Caveat, Digest, ENDPOINT, Format, ItemScore, LLAMA_CPP, Outcome, OutsideMethod, OutsideTool, Reported,
    Scores, Tags,
};
use serde::Deserialize;
use serde_json::{Map, Value};
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

#[derive(Deserialize)]
pub(super) struct Results {
    pub results: Map<String, Value>,
    #[serde(default)]
    group_subtasks: BTreeMap<String, Vec<String>>,
    #[serde(default, rename = "n-samples")]
    sizes: BTreeMap<String, Size>,
    #[serde(default, rename = "n-shot")]
    shots: BTreeMap<String, Option<u32>>,
    #[serde(default)]
    config: Map<String, Value>,
    date: Option<f64>,
    model_name: Option<String>,
    lm_eval_version: Option<String>,
    /// Of llm-bench's own runners.
    #[serde(default)]
    pub samples: Value,
}

#[derive(Deserialize)]
struct Size {
    original: u32,
    effective: u32,
}

/// The results file of a samples file, if it is there.
pub(super) fn results_beside(samples: &Path) -> Option<PathBuf> {
    let name = file_name(samples);
    let (_, time) = name.strip_prefix("samples_")?.strip_suffix(".jsonl")?.rsplit_once('_')?;
    Some(samples.with_file_name(format!("results_{time}.json"))).filter(|results| results.is_file())
}

pub(super) fn read(input: &Input, known: &Known, notes: &mut Vec<String>) -> Result<Vec<Draft>, ImportError> {
    let file = Results::of(input)?;
    let at = file.date.and_then(|seconds| Timestamp::from_millisecond((seconds * 1e3) as i64).ok());
    let at = at.ok_or_else(|| input.damaged(1, "`date` is missing, so it is not of lm-eval 0.4 or later"))?;
    let unnamed =
        || ImportError::Refused(format!("{} names no model; add --variant KEY", input.path.display()));
    let name = file.model().or(known.variant).ok_or_else(unnamed)?;
    let mut subject = Subject::named(name, known.registry);
    let (runtime, format) = match file.config.get("model").and_then(Value::as_str).unwrap_or_default() {
        "hf" | "hf-auto" | "huggingface" => ("transformers", Some(Format::Safetensors)),
        own @ ("vllm" | "sglang") => (own, Some(Format::Safetensors)),
        "gguf" | "ggml" => (LLAMA_CPP, Some(Format::Gguf)),
        other if other.contains("completions") || other.contains("chat") => (ENDPOINT, None),
        _ => (&*subject.runtime, None),
    };
    (subject.runtime, subject.model.format) = (runtime.to_owned(), format.unwrap_or(subject.model.format));

    let parts: BTreeSet<_> = file.group_subtasks.values().flatten().collect();
    let mut drafts = Vec::new();
    for task in file.results.keys().filter(|task| !parts.contains(task)) {
        let members = file.members(task);
        let mut scores = Scores {
            task: task.clone(),
            scorer: Some(
                format!("lm-eval {}", file.lm_eval_version.as_deref().unwrap_or_default()).trim().into(),
            ),
            reported: file.figures(task, &members),
            ..Scores::default()
        };
        if lead_with_headline(&mut scores.reported) {
            scores.options.insert(HEADLINE.into(), AGGREGATED.into());
        }
        if scores.reported.is_empty() {
            notes.push(format!("Left out {task} of {}, which has no score.", input.path.display()));
            continue;
        }
        file.add_sizes_and_items(&mut scores, &members, &input.path)?;
        let shots = members.iter().find_map(|member| *file.shots.get(*member)?);
        let options = BTreeMap::from_iter(shots.map(|shots| ("fewshot".to_owned(), shots.to_string())));
        scores.options.extend(options.clone());
        let (origins, is_sized) = (file.origins(&scores), scores.reported[0].n.is_some());
        let mut draft = Draft::of_scores(
            OutsideTool::LmEval,
            OutsideMethod::Harness,
            subject.clone(),
            scores,
            at,
            origins,
        );
        draft.limits.extend((!is_sized).then_some(Caveat::UnknownSize));
        draft.options = options;
        drafts.push(draft);
    }
    Ok(drafts)
}

impl Results {
    pub(super) fn of(input: &Input) -> Result<Self, ImportError> {
        let mut documents = input.documents().collect::<Result<Vec<_>, _>>()?;
        documents.pop().ok_or_else(|| input.damaged(1, "the file is empty"))?.parse()
    }

    /// Its other arguments are not kept, since they can hold a key.
    fn model(&self) -> Option<&str> {
        let argument = |name: &str| match self.config.get("model_args")? {
            Value::String(text) => {
                text.split(',').find_map(|pair| pair.strip_prefix(name)?.strip_prefix('='))
            }
            arguments => arguments[name].as_str(),
        };
        let named = self.model_name.as_deref().filter(|name| !name.is_empty() && !name.contains("://"));
        named.or_else(|| argument("pretrained")).or_else(|| argument("model"))
    }

    /// The task and all that is under it.
    fn members<'a>(&'a self, task: &'a String) -> Vec<&'a String> {
        let (mut members, mut next) = (vec![task], 0);
        while let Some(&member) = members.get(next) {
            for part in self.group_subtasks.get(member).into_iter().flatten() {
                members.extend((!members.contains(&part)).then_some(part));
            }
            next += 1;
        }
        members
    }

    pub(super) fn figures(&self, task: &str, members: &[&String]) -> Vec<Reported> {
        let of_member = |member: &&String| {
            let n = self.sizes.get(*member).map(|size| size.effective);
            let found = figures(task, member, self.results.get(*member)?.as_object()?);
            Some(found.into_iter().map(move |figure| Reported { n, ..figure }))
        };
        members.iter().filter_map(of_member).flatten().collect()
    }

    /// Empty for a file that is not lm-eval's own.
    pub(super) fn origins(&self, scores: &Scores) -> Vec<Digest> {
        let origin = |level| Digest::of(&(OutsideTool::LmEval, self.date, self.model(), &scores.task, level));
        let levels = ["figures"].into_iter().chain((!scores.items.is_empty()).then_some("items"));
        levels.filter(|_| self.date.is_some()).map(origin).collect()
    }

    /// `scores` must have its headline.
    pub(super) fn add_sizes_and_items(
        &self,
        scores: &mut Scores,
        members: &[&String],
        path: &Path,
    ) -> Result<(), ImportError> {
        let sizes = || members.iter().filter_map(|member| self.sizes.get(*member));
        let ran = sizes().map(|size| size.effective).reduce(u32::saturating_add);
        scores.total_items = sizes().map(|size| size.original).reduce(u32::saturating_add);
        let has_limit = self.config.get("limit").is_some_and(|limit| !limit.is_null());
        scores.is_limited |= if ran.is_some() { ran < scores.total_items } else { has_limit };
        scores.reported[0].n = ran;
        let name = file_name(path);
        let Some(time) = name.strip_prefix("results_").and_then(|rest| rest.strip_suffix(".json")) else {
            return Ok(());
        };
        for member in members.iter().filter(|member| !member.contains('/')) {
            let samples = path.with_file_name(format!("samples_{member}_{time}.jsonl"));
            if samples.is_file() {
                let subtask = (**member != scores.task).then_some(member.as_str());
                scores.items.extend(items(&Input::read(&samples)?, subtask, &scores.reported[0].metric)?);
            }
        }
        Ok(())
    }
}

/// A file has each document once for every filter.
fn items(input: &Input, subtask: Option<&str>, headline: &str) -> Result<Vec<ItemScore>, ImportError> {
    let (metric, filter) = headline.split_once(',').unwrap_or((headline, "none"));
    let mut items = Vec::new();
    for document in input.documents() {
        let row = document?.fields()?;
        let number = row.name("doc_id")?;
        let score = row.values.get(metric).and_then(|mark| mark.as_bool().map(f64::from).or(mark.as_f64()));
        let is_of_filter = row.text("filter").is_none_or(|own| own == filter);
        // A metric of the whole corpus has no score for one item.
        let Some(score) = score.filter(|score| is_of_filter && (0.0..=1.0).contains(score)) else { continue };
        let response = row.values.get("resps").and_then(|all| all[0][0].as_str());
        items.push(ItemScore {
            id: subtask.map_or(number.clone(), |subtask| format!("{subtask}/{number}")),
            tags: Tags { category: subtask.map(String::from), ..Tags::default() },
            ..scored(score, response)
        });
    }
    Ok(items)
}

pub(super) fn scored(score: f64, response: Option<&str>) -> ItemScore {
    ItemScore {
        outcome: if score >= 1.0 { Outcome::Right } else { Outcome::Wrong },
        score: Some(score),
        is_empty: response.is_some_and(|text| text.trim().is_empty()),
        response: response.map(String::from),
        ..ItemScore::default()
    }
}
