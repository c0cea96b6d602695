//! BFCL's `*_result.json` and `*_score.json`, both JSON Lines. A score file has its totals first, and then only
//! the items that were wrong.

use super::{
    failed, figure, find, find_one, json_lines, mean_figure, passed, shortened, unreadable, weigh_evenly,
};
use crate::Error;
use llmfleet_common::{HarnessRun, Outcome, Scores};
use serde::Deserialize;
use serde_json::Value;
use std::path::Path;

#[derive(Deserialize)]
struct Answer {
    id: String,
    /// A list of calls, or a text.
    result: Value,
    /// Where its own code failed.
    traceback: Option<String>,
}

pub(crate) fn read(output: &Path, _: &HarnessRun) -> Result<Scores, Error> {
    let category_of =
        |name: &str| Some(name.strip_prefix("BFCL_v4_")?.strip_suffix("_score.json")?.to_owned());
    let mut scores = Scores::default();
    for file in find(output, |name| category_of(name).is_some()) {
        let category = file.file_name().and_then(|name| category_of(name.to_str()?)).unwrap_or_default();
        let lines: Vec<Value> = json_lines(&file)?;
        let accuracy = lines.first().and_then(|totals| totals["accuracy"].as_f64());
        let accuracy = accuracy.ok_or_else(|| unreadable(&file, "its first line has no accuracy"))?;
        let answers: Vec<Answer> =
            json_lines(&find_one(output, |name| name == format!("BFCL_v4_{category}_result.json"))?)?;
        scores.reported.push(figure(Some(&category), "accuracy", accuracy, answers.len()));
        for answer in answers {
            let response = answer.result.as_str().map_or_else(|| answer.result.to_string(), Into::into);
            let mistake = lines.iter().find(|line| line["id"] == answer.id);
            let kind = mistake.and_then(|mistake| mistake["error_type"].as_str());
            let mut item = passed(&answer.id, mistake.is_none());
            if kind.is_some_and(|kind| kind.starts_with("ast_decoder")) {
                item.outcome = Outcome::Unparsable;
            }
            item.detail = mistake.and_then(|mistake| mistake["error"][0].as_str()).or(kind).map(shortened);
            match answer.traceback {
                Some(_) => item = failed(&answer.id, &response),
                None => item.response = Some(response),
            }
            item.tags.category = Some(category.clone());
            scores.items.push(item);
        }
    }
    weigh_evenly(&mut scores.items, |item| item.tags.category.iter().cloned().collect());
    scores.reported.splice(..0, mean_figure(&scores.items, "overall_accuracy", |item| item.score));
    Ok(scores)
}
