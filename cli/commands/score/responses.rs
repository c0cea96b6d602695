//! A file of responses, as the model that gave them.

use crate::context::read_input;
use crate::failure::bad_input;
use anyhow::Result;
use llmfleet_common::text::nearest;
use llmfleet_common::{Answer, Ask, Digest, Question, Reply, SampleId, Suite, ToolCall, Unanswered};
use llmfleet_grading::{Model, Oracle};
use serde::Deserialize;
use serde_json::{Map, Value, value::RawValue};
use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::sync::LazyLock;

/// One item's lines, in the file's order. `None` is a request that failed.
#[derive(Default)]
pub(super) struct Responses(pub Vec<Option<Reply>>);

impl Oracle for Responses {
    async fn ask(&self, _: &Model, question: Question) -> Answer {
        let reply = match (&question.ask, self.0.get(question.repeat as usize)) {
            (_, None) => Err(Unanswered::NotAsked),
            (Ask::Chat { .. }, Some(Some(reply))) => Ok(reply.clone()),
            (Ask::Chat { .. }, Some(None)) => Err(Unanswered::Failed("its response is null".into())),
            _ => Err(Unanswered::Unsupported("it needs likelihoods, which a response lacks".into())),
        };
        // Nothing stores this answer, so it needs no identity.
        static NONE: LazyLock<Digest> = LazyLock::new(|| Digest::of(&()));
        let question = *NONE;
        Answer {
            id: SampleId::from(question),
            question,
            machine: None,
            at: Default::default(),
            reply,
            cost_usd: None,
        }
    }
}

/// By item. Every id must be one of the suite's.
pub(super) fn read(path: &Path, suite: &Suite) -> Result<HashMap<String, Responses>> {
    let (text, ids) = (read_input(path)?, suite.items.iter().map(|item| item.id.as_str()));
    let (known, mut responses) = (ids.clone().collect::<HashSet<_>>(), HashMap::<_, Responses>::new());
    let entries: Vec<&str> = match serde_json::from_str::<Vec<&RawValue>>(&text) {
        Ok(array) => array.into_iter().map(RawValue::get).collect(),
        Err(_) => text.split(['\n', '\r']).map(|line| line.trim_start_matches('\u{feff}').trim()).collect(),
    };
    for entry in entries.into_iter().filter(|entry| !entry.is_empty()) {
        let line = || 1 + text[..entry.as_ptr().addr() - text.as_ptr().addr()].matches('\n').count();
        let fault = |cause| bad_input(format!("{}:{}: {cause}", path.display(), line()));
        let (id, reply) = parse(entry).map_err(fault)?;
        if !known.contains(id.as_str()) {
            let id = id.chars().take(100).collect::<String>();
            let near = nearest(&id, ids).unwrap_or_default();
            return Err(fault(format!("`{}` has no item `{id}`; did you mean `{near}`?", suite.name)));
        }
        responses.entry(id).or_default().0.push(reply);
    }
    if responses.is_empty() {
        return Err(bad_input(format!("{} holds no responses", path.display())));
    }
    Ok(responses)
}

/// `task_id` and `completion` are the names in HumanEval's sample files.
fn parse(line: &str) -> Result<(String, Option<Reply>), String> {
    const SHAPE: &str = r#"each line must be like {"id": "q1", "response": "B"}"#;
    let mut fields: Map<String, Value> =
        serde_json::from_str(line).map_err(|error| match error.is_data() {
            true => format!("this is no object; {SHAPE}"),
            false => format!("the JSON is damaged at column {}; {SHAPE}", error.column()),
        })?;
    let mut take = |names: &[&str]| {
        let is_named = |key: &str, name: &str| key.trim().eq_ignore_ascii_case(name);
        let key = names.iter().find_map(|name| fields.keys().find(|key| is_named(key, name)))?.clone();
        fields.swap_remove(&key)
    };
    let id = match take(&["id", "task_id"]) {
        Some(Value::String(id)) => id.trim().to_owned(),
        Some(Value::Number(id)) => id.to_string(),
        _ => return Err(format!("it has no `id`; {SHAPE}")),
    };
    let tool_calls = take(&["tool_calls"]).filter(|calls| !calls.is_null()).map(tool_calls).transpose()?;
    let is_truncated = take(&["finish_reason"]).is_some_and(|reason| reason == "length");
    let text = match take(&["response", "completion"]) {
        Some(Value::String(text)) => text,
        None | Some(Value::Null) if tool_calls.is_some() => String::new(),
        Some(Value::Null) => return Ok((id, None)),
        Some(other) => other.to_string(),
        None => return Err(format!("it has no `response`; {SHAPE}")),
    };
    Ok((
        id,
        Some(Reply { text, tool_calls: tool_calls.unwrap_or_default(), is_truncated, ..Reply::default() }),
    ))
}

fn tool_calls(calls: Value) -> Result<Vec<ToolCall>, String> {
    let call = |call: &Value| {
        let call = call.get("function").unwrap_or(call);
        let arguments =
            call.get("arguments").map(|given| given.as_str().map_or_else(|| given.to_string(), String::from));
        let name = String::deserialize(call.get("name")?).ok()?;
        Some(ToolCall { name, arguments: arguments.unwrap_or_default(), ..ToolCall::default() })
    };
    let calls = calls.as_array().and_then(|calls| calls.iter().map(call).collect());
    calls.ok_or_else(|| "`tool_calls` must be a list of objects with `name` and `arguments`".into())
}
