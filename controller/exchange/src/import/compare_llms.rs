//! The two exports of compare-llms: a bench session, and rounds between two models. Both hold API keys, so
//! nothing of a model's configuration is kept but its names.

use super::draft::{Draft, Subject};
use super::input::{Document, Input};
use super::lm_eval::scored;
use super::{ImportError, Known};
use jiff::Timestamp;
use llmfleet_common::{
    Caveat, Digest, ItemScore, Lack, Outcome, OutsideMethod, OutsideTool, Scores, Tags, Usage,
};
use serde::Deserialize;
use std::collections::{BTreeMap, BTreeSet};

const TASK: &str = "compare-llms";
/// A shorter key is a stand-in for a server that takes none, and may be a word of an answer.
const LEAST_KEY_BYTES: usize = 8;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Export {
    exported_at: Timestamp,
    session: Option<Session>,
    #[serde(default)]
    runs: Vec<Run>,
    config_a: Option<Config>,
    config_b: Option<Config>,
    #[serde(default)]
    rounds: Vec<Round>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Session {
    model_config: Config,
    status: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Config {
    label: String,
    model: String,
    extra: Option<String>,
    api_key: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Round {
    test_id: Option<String>,
    started_at: Option<Timestamp>,
    #[serde(default)]
    prompt: String,
    sides: BTreeMap<String, Run>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Run {
    config: Option<Config>,
    test_id: Option<String>,
    started_at: Option<Timestamp>,
    status: Option<String>,
    error: Option<String>,
    metrics: Metrics,
    rubric: Option<Rubric>,
    output: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Metrics {
    input_tokens: Option<u64>,
    output_tokens: Option<u64>,
}

#[derive(Deserialize)]
struct Rubric {
    votes: Vec<Vote>,
}

#[derive(Deserialize)]
struct Vote {
    id: String,
    label: Option<String>,
    vote: Option<Choice>,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Choice {
    Pass,
    Fail,
}

pub(super) fn read(input: &Input, known: &Known) -> Result<Vec<Draft>, ImportError> {
    let exports = input.documents().map(|document| export(document?, known));
    Ok(exports.collect::<Result<Vec<_>, _>>()?.into_iter().flatten().collect())
}

fn export(document: Document, known: &Known) -> Result<Vec<Draft>, ImportError> {
    let Export { exported_at, session, mut runs, config_a, config_b, rounds } = document.parse()?;
    for Round { test_id, started_at, prompt, sides } in rounds {
        let custom = || format!("custom-{}", &Digest::of(&prompt).to_string()[..8]);
        let test_id = Some(test_id.filter(|id| id != "custom").unwrap_or_else(custom));
        runs.extend(sides.into_values().map(|side| Run { test_id: test_id.clone(), started_at, ..side }));
    }
    let of_session = session.as_ref().map(|session| &session.model_config);
    let configs = runs.iter().flat_map(|run| &run.config).chain(of_session).chain(&config_a).chain(&config_b);
    let keys = configs.filter_map(|config| Some(config.api_key.as_deref()?.trim()));
    let keys: BTreeSet<_> = keys.filter(|key| key.len() >= LEAST_KEY_BYTES).collect();
    let clean = |text: &str| keys.iter().fold(text.to_owned(), |text, key| text.replace(key, "[key]"));

    let mut by_model: BTreeMap<_, Vec<&Run>> = BTreeMap::new();
    for run in &runs {
        let config =
            run.config.as_ref().or(of_session).ok_or_else(|| document.damaged("a run names no model"))?;
        let model = clean(if config.model.trim().is_empty() { &config.label } else { &config.model }.trim());
        let extra = config.extra.as_deref().map(str::trim).filter(|extra| !extra.is_empty());
        let key = extra.map_or(model.clone(), |extra| format!("{model}+{}", clean(extra)));
        by_model.entry((key, model)).or_default().push(run);
    }
    let is_limited =
        session.as_ref().is_some_and(|one| one.status.as_ref().is_some_and(|status| status != "completed"));
    let draft = |((key, model), runs): ((String, String), Vec<&Run>)| {
        let mut repeats = BTreeMap::new();
        let numbered = |run: &&Run| {
            let item = item(run, &clean);
            let repeat = *repeats.entry(item.id.clone()).and_modify(|seen| *seen += 1).or_insert(0);
            ItemScore { repeat, ..item }
        };
        let usage = |run: &&Run| Usage {
            prompt_tokens: run.metrics.input_tokens,
            output_tokens: run.metrics.output_tokens,
            ..Usage::default()
        };
        let scores = Scores {
            task: TASK.into(),
            scorer: Some(OutsideTool::CompareLlms.to_string()),
            is_limited,
            items: runs.iter().map(numbered).collect(),
            usage: runs.iter().map(usage).sum(),
            ..Scores::default()
        };
        // A later export of the same runs differs only if more votes were cast, and is then the newer.
        let times: Vec<_> = runs.iter().map(|run| run.started_at).collect();
        let origins = vec![Digest::of(&(OutsideTool::CompareLlms, &key, times, &scores.items))];
        let subject = Subject::hosted(&key, &model, known.registry);
        let mut draft = Draft::of_scores(
            OutsideTool::CompareLlms,
            OutsideMethod::Votes,
            subject,
            scores,
            exported_at,
            origins,
        );
        draft.limits.push(Caveat::NotBlind);
        draft.options.insert("mode".into(), if session.is_some() { "bench" } else { "compare" }.into());
        draft
    };
    Ok(by_model.into_iter().map(draft).collect())
}

/// As in compare-llms itself, an answer has a score once every check has a vote.
fn item(run: &Run, clean: &impl Fn(&str) -> String) -> ItemScore {
    let id = clean(run.test_id.as_deref().unwrap_or("custom"));
    let tier = id.split('-').next().filter(|tier| ["easy", "medium", "hard", "boss"].contains(tier));
    let tags = Tags { difficulty: tier.map(String::from), ..Tags::default() };
    let votes = run.rubric.as_ref().map_or(&[][..], |rubric| &rubric.votes);
    let mark = |vote: &Vote| Some(f64::from(vote.vote? == Choice::Pass));
    let passed = votes.iter().map(mark).sum::<Option<f64>>().filter(|_| !votes.is_empty());
    let has_failed = run.error.is_some() || run.status.as_ref().is_some_and(|status| status != "done");
    let failures = votes.iter().filter(|vote| vote.vote == Some(Choice::Fail));
    let failures: Vec<_> = failures.map(|vote| clean(vote.label.as_ref().unwrap_or(&vote.id))).collect();
    let response = clean(&run.output);
    let base = match passed {
        Some(passed) => scored(passed / votes.len() as f64, Some(&response)),
        None if has_failed => ItemScore { outcome: Outcome::Failed, ..ItemScore::default() },
        None => ItemScore { lack: Some(Lack::NoVerdict), ..ItemScore::default() },
    };
    // The text of an error can quote the request, with its key in any form.
    let detail = match failures.is_empty() {
        true => has_failed.then(|| "the request failed".into()),
        false => Some(format!("failed: {}", failures.join("; "))),
    };
    let metrics =
        votes.iter().filter_map(|vote| Some((format!("{id}/{}", clean(&vote.id)), mark(vote)?))).collect();
    ItemScore { id, tags, response: Some(response), detail, metrics, ..base }
}
