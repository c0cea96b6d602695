//! BigCodeBench's `*_eval_results.json` and `*_pass_at_k.json`.

use super::{figure, find_one, json, json_lines, mean_figure, passed};
use crate::Error;
use llmfleet_common::{HarnessRun, ItemScore, Scores};
use serde::Deserialize;
use std::collections::BTreeMap;
use std::path::Path;

/// Below this share of reference solutions that pass, what is left is not the benchmark.
const LEAST_GRADABLE: f64 = 0.5;

#[derive(Deserialize)]
struct Results {
    eval: BTreeMap<String, [Verdict; 1]>,
}

#[derive(Deserialize)]
struct Verdict {
    status: String,
}

#[derive(Deserialize)]
struct Totals {
    gt_pass_rate: f64,
    /// Their own reference solutions fail here.
    failed_tasks: Vec<String>,
}

#[derive(Deserialize)]
struct Answer {
    task_id: String,
    raw_solution: String,
}

pub(crate) fn read(output: &Path, _: &HarnessRun) -> Result<Scores, Error> {
    let results: Results = json(&find_one(output, |name| name.ends_with("_eval_results.json"))?)?;
    let totals: Totals = json(&find_one(output, |name| name.ends_with("_pass_at_k.json"))?)?;
    let answers: Vec<Answer> = json_lines(&find_one(output, |name| name.ends_with("calibrated.jsonl"))?)?;
    if totals.gt_pass_rate < LEAST_GRADABLE {
        let percent = 100.0 * totals.gt_pass_rate;
        return Err(Error::NoScore(format!("only {percent:.0}% of its own solutions pass in this sandbox")));
    }
    let item = |answer: Answer| {
        let [Verdict { status }] = results.eval.get(&answer.task_id)?;
        let detail = (status != "pass").then(|| status.clone());
        Some(ItemScore {
            response: Some(answer.raw_solution),
            detail,
            ..passed(&answer.task_id, status == "pass")
        })
    };
    let mut scores = Scores { items: answers.into_iter().filter_map(item).collect(), ..Scores::default() };
    // Its own `pass@1` would blame the model for a library or a network that the sandbox lacks.
    let asked = scores.items.len();
    if !totals.failed_tasks.is_empty() {
        scores.items.retain(|item| !totals.failed_tasks.contains(&item.id));
        scores.is_limited = true;
        scores.options.insert("ungradable".into(), totals.failed_tasks.join(","));
    }
    scores.reported.extend(mean_figure(&scores.items, "pass@1", |item| item.score));
    scores.reported.push(figure(None, "gt_pass_rate", totals.gt_pass_rate, asked));
    Ok(scores)
}
