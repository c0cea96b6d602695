//! EvalPlus's `*_eval_results.json`, which holds verdicts and no score.

use super::{find_one, json, json_lines, mean_figure, passed};
use crate::Error;
use llmfleet_common::{HarnessRun, ItemScore, Scores};
use serde::Deserialize;
use std::collections::BTreeMap;
use std::path::Path;

const PLUS: &str = "pass_at_1,plus";

#[derive(Deserialize)]
struct Results {
    eval: BTreeMap<String, [Verdict; 1]>,
}

#[derive(Deserialize)]
struct Verdict {
    base_status: String,
    plus_status: String,
}

#[derive(Deserialize)]
struct Answer {
    task_id: String,
    solution: String,
}

pub(crate) fn read(output: &Path, _: &HarnessRun) -> Result<Scores, Error> {
    let results: Results = json(&find_one(output, |name| name.ends_with("_eval_results.json"))?)?;
    let answers: Vec<Answer> = json_lines(&find_one(output, |name| name.ends_with(".raw.jsonl"))?)?;
    let item = |answer: Answer| {
        let [verdict] = results.eval.get(&answer.task_id)?;
        let base = verdict.base_status == "pass";
        // The extra tests count only on top of the original ones.
        let plus = base && verdict.plus_status == "pass";
        Some(ItemScore {
            response: Some(answer.solution),
            detail: (!base).then(|| verdict.base_status.clone()),
            metrics: [(PLUS.into(), u8::from(plus).into())].into(),
            ..passed(&answer.task_id, base)
        })
    };
    let items: Vec<_> = answers.into_iter().filter_map(item).collect();
    let base = mean_figure(&items, "pass_at_1,base", |item| item.score);
    let plus = mean_figure(&items, PLUS, |item| item.metrics.get(PLUS).copied());
    Ok(Scores { items, reported: base.into_iter().chain(plus).collect(), ..Scores::default() })
}
