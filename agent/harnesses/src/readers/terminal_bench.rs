//! Terminal-Bench's `results.json`.

use super::{failed, figure, find_one, json, passed};
use crate::Error;
use llmfleet_common::{HarnessRun, ItemScore, Outcome, Scores};
use serde::Deserialize;
use std::path::Path;

#[derive(Deserialize)]
struct Results {
    accuracy: f64,
    results: Vec<Trial>,
}

#[derive(Deserialize)]
struct Trial {
    task_id: String,
    is_resolved: Option<bool>,
    failure_mode: String,
    agent_started_at: Option<String>,
}

pub(crate) fn read(output: &Path, _: &HarnessRun) -> Result<Scores, Error> {
    // Each trial has a file of the same name, further down.
    let Results { accuracy, results } = json(&find_one(output, |name| name == "results.json")?)?;
    let reported = vec![figure(None, "resolved_rate", accuracy, results.len())];
    Ok(Scores { items: results.iter().map(item_of).collect(), reported, ..Scores::default() })
}

fn item_of(trial: &Trial) -> ItemScore {
    let item = passed(&trial.task_id, trial.is_resolved == Some(true));
    let outcome = match trial.failure_mode.as_str() {
        _ if item.outcome == Outcome::Right => return item,
        _ if trial.agent_started_at.is_none() => {
            return failed(&trial.task_id, "its container did not start; check Docker and the network");
        }
        "unset" | "none" => return item,
        "fatal_llm_parse_error" => Outcome::Unparsable,
        "output_length_exceeded" | "context_length_exceeded" => Outcome::Truncated,
        _ => Outcome::Wrong,
    };
    ItemScore { outcome, detail: Some(trial.failure_mode.replace('_', " ")), ..item }
}
