//! LiveCodeBench's `*_eval_all.json`.

use super::{find_one, json, mean_figure, passed};
use crate::Error;
use llmfleet_common::{HarnessRun, Outcome, Scores};
use serde::Deserialize;
use std::path::Path;

#[derive(Deserialize)]
struct Graded {
    question_id: String,
    platform: String,
    difficulty: String,
    output_list: [String; 1],
    code_list: [String; 1],
    graded_list: [bool; 1],
}

pub(crate) fn read(output: &Path, _: &HarnessRun) -> Result<Scores, Error> {
    let graded: Vec<Graded> = json(&find_one(output, |name| name.ends_with("_eval_all.json"))?)?;
    let item = |graded: Graded| {
        let mut item = passed(&graded.question_id, graded.graded_list[0]);
        (item.tags.category, item.tags.difficulty) = (Some(graded.platform), Some(graded.difficulty));
        item.response = graded.output_list.into_iter().next();
        if item.outcome == Outcome::Wrong && graded.code_list[0].is_empty() {
            item.outcome = Outcome::Unparsable;
        }
        item
    };
    let items: Vec<_> = graded.into_iter().map(item).collect();
    let reported = mean_figure(&items, "pass@1", |item| item.score).into_iter().collect();
    Ok(Scores { items, reported, ..Scores::default() })
}
