//! LiveBench's `ground_truth_judgment.jsonl`, one for each subtask. Its score is the mean of its categories,
//! each the mean of its subtasks.

use super::{failed, figure, find, item, json_lines, mean, mean_figure, shortened, weigh_evenly};
use crate::Error;
use llmfleet_common::{HarnessRun, ItemScore, Outcome, Scores};
use serde::Deserialize;
use serde_json::Value;
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

/// Where SymPy finds an answer unequal, it would ask a hosted model for a second opinion.
const NO_SECOND_OPINION: &str = "OPENAI_API_KEY not set";
/// Python's errors for a library or its data that the grader lacks.
const OUR_FAULTS: [&str; 4] = ["ImportError", "ModuleNotFoundError", "LookupError", "PermissionError"];

#[derive(Deserialize)]
struct Judgment {
    question_id: String,
    category: String,
    score: f64,
    eval_status: Option<String>,
    #[serde(default)]
    error_msg: String,
}

#[derive(Deserialize)]
struct Answer {
    question_id: String,
    choices: Value,
}

pub(crate) fn read(output: &Path, _: &HarnessRun) -> Result<Scores, Error> {
    let mut responses = BTreeMap::new();
    for file in find(output, |name| name == "llmfleet.jsonl") {
        let last_turn =
            |answer: &Answer| Some(answer.choices[0]["turns"].as_array()?.last()?.as_str()?.to_owned());
        let answers: Vec<Answer> = json_lines(&file)?;
        responses.extend(
            answers.iter().filter_map(|answer| Some((answer.question_id.clone(), last_turn(answer)?))),
        );
    }
    let mut items = Vec::new();
    for file in find(output, |name| name == "ground_truth_judgment.jsonl") {
        // Its judgments of instruction following all name the same subtask, and their folder does not.
        let subtask = file.iter().nth_back(2).map(|name| name.to_string_lossy().into_owned());
        for judgment in json_lines::<Judgment>(&file)? {
            let mut item =
                ItemScore { response: responses.remove(&judgment.question_id), ..item_of(&judgment) };
            (item.tags.category, item.tags.subcategory) = (Some(judgment.category), subtask.clone());
            items.push(item);
        }
    }
    weigh_evenly(&mut items, |item| {
        item.tags.category.iter().chain(&item.tags.subcategory).cloned().collect()
    });
    let mut reported: Vec<_> = mean_figure(&items, "score", |item| item.score).into_iter().collect();
    for category in items.iter().filter_map(|item| item.tags.category.as_deref()).collect::<BTreeSet<_>>() {
        let score = |item: &ItemScore| item.score.filter(|_| item.tags.category.as_deref() == Some(category));
        let n = items.iter().filter_map(score).count();
        reported.extend(mean(&items, score).map(|value| figure(Some(category), "score", value, n)));
    }
    Ok(Scores { items, reported, ..Scores::default() })
}

fn item_of(judgment: &Judgment) -> ItemScore {
    let Judgment { question_id, error_msg, .. } = judgment;
    let scored = item(question_id, judgment.score.clamp(0.0, 1.0));
    match judgment.eval_status.as_deref() {
        Some("api_error") => failed(question_id, error_msg),
        Some("eval_error") if OUR_FAULTS.iter().any(|fault| error_msg.starts_with(fault)) => {
            failed(question_id, error_msg)
        }
        Some("eval_error") if error_msg.contains(NO_SECOND_OPINION) => {
            ItemScore { detail: Some("SymPy does not find it equal to the reference".into()), ..scored }
        }
        Some("eval_error") => {
            ItemScore { outcome: Outcome::Unparsable, detail: Some(shortened(error_msg)), ..scored }
        }
        _ => scored,
    }
}
