//! One row as a request, under the names that the usual makers of prompts and traces give its fields.

use jiff::{Timestamp, civil::DateTime, tz::TimeZone};
use llmfleet_common::{Message, Role, ScriptLine, SpeedMatrix};
use serde_json::{Map, Value};

pub(super) const TEXTS: &[&str] = &["prompt", "text", "textinput", "input", "question", "instruction"];
pub(super) const TIMES: [&str; 3] = ["ats", "timestampms", "timestamp"];
pub(super) const PROMPT_LENGTHS: &[&str] =
    &["inputlength", "prompttokens", "inputtokens", "contexttokens", "requesttokens"];
const ANSWER_LENGTHS: &[&str] =
    &["maxtokens", "outputlength", "outputtokens", "generatedtokens", "responsetokens"];

pub(super) fn letters(name: &str) -> String {
    name.to_lowercase().replace(|letter: char| !letter.is_alphanumeric(), "")
}

/// Found by their letters alone, so `Request tokens` is `requesttokens`. An empty one is absent.
struct Fields(Map<String, Value>);

impl Fields {
    fn of(row: Value) -> Result<Self, String> {
        let is_filled =
            |value: &Value| !value.is_null() && value.as_str().is_none_or(|text| !text.trim().is_empty());
        match row {
            Value::Object(fields) => Ok(Self(
                fields
                    .into_iter()
                    .filter(|(_, value)| is_filled(value))
                    .map(|(name, value)| (letters(&name), value))
                    .collect(),
            )),
            Value::String(_) => Self::of(serde_json::json!({ "prompt": row })),
            _ => Err("expected a text or an object with a `prompt`".into()),
        }
    }

    fn get(&self, names: &[&str]) -> Option<&Value> {
        names.iter().find_map(|name| self.0.get(*name))
    }

    fn text(&self, names: &[&str]) -> Option<String> {
        match self.get(names)? {
            Value::String(text) => Some(text.clone()),
            Value::Number(number) => Some(number.to_string()),
            Value::Array(parts) => parts.iter().map(|part| part["text"].as_str()).collect(),
            _ => None,
        }
    }

    fn list(&self, names: &[&str]) -> impl Iterator<Item = &Value> {
        self.get(names).and_then(Value::as_array).into_iter().flatten()
    }

    fn tokens(&self, names: &[&str], most: u32) -> Result<Option<u32>, String> {
        let name = if names == PROMPT_LENGTHS { "prompt" } else { "answer" };
        let whole =
            |value: &Value| number(value).filter(|n| n.fract() == 0.0 && (0.0..=most.into()).contains(n));
        let read = |value: &Value| {
            whole(value).map(|n| n as u32).ok_or_else(|| {
                format!(
                    "the {name}'s length is {:.40}, which is not a whole number from 0 to {most}",
                    value.to_string()
                )
            })
        };
        self.get(names).map(read).transpose()
    }

    /// CSV has the list as a text.
    fn blocks(&self) -> Result<Vec<u64>, String> {
        let blocks = match self.get(&["hashids"]) {
            Some(Value::String(text)) => serde_json::from_str(text),
            Some(list) => serde::Deserialize::deserialize(list),
            None => Ok(Vec::new()),
        };
        blocks.map_err(|_| "its `hash_ids` are no list of whole numbers, such as [0, 1]".into())
    }

    /// A bare `timestamp` is milliseconds in JSON, as Mooncake's, and seconds in CSV, as BurstGPT's.
    fn seconds(&self, is_csv: bool) -> Option<f64> {
        let units = [1.0, 1e3, if is_csv { 1.0 } else { 1e3 }];
        let (value, per_second) =
            TIMES.into_iter().zip(units).find_map(|(name, unit)| Some((self.get(&[name])?, unit)))?;
        number(value).map(|number| number / per_second).or_else(|| {
            let text = value.as_str()?.trim();
            let in_utc = || TimeZone::UTC.to_timestamp(text.parse::<DateTime>().ok()?).ok();
            Some(text.parse::<Timestamp>().ok().or_else(in_utc)?.as_microsecond() as f64 / 1e6)
        })
    }

    /// The first request, and the user's later turns.
    fn conversation(&self) -> Result<(Vec<Message>, Vec<String>), String> {
        let mut messages: Vec<_> =
            self.text(&["system"]).map(|text| Message::new(Role::System, text)).into_iter().collect();
        for message in self.list(&["messages", "conversations"]) {
            let message = Self::of(message.clone())?;
            let role =
                match message.text(&["role", "from"]).unwrap_or_default().trim().to_lowercase().as_str() {
                    "system" | "developer" => Role::System,
                    "user" | "human" => Role::User,
                    "assistant" | "gpt" | "chatgpt" | "bard" | "bing" | "model" => Role::Assistant,
                    _ => return Err("a message's `role` is not system, user or assistant".into()),
                };
            messages.extend(message.text(&["content", "value"]).map(|text| Message::new(role, text)));
        }
        // In ShareGPT's, the model's own replies take the place of the recorded ones.
        if self.get(&["conversations"]).is_some() {
            messages.retain(|message| message.role != Role::Assistant);
        }
        let turns = self.list(&["turns"]).filter_map(|turn| turn.as_str().map(str::to_owned));
        let asked = self.text(TEXTS).into_iter().chain(turns).map(|text| Message::new(Role::User, text));
        let is_history = self.get(&["messages"]).is_some();
        messages.extend(asked.filter(|_| !is_history));
        let users = || {
            messages.iter().enumerate().filter(|(_, message)| message.role == Role::User).map(|(at, _)| at)
        };
        let first_request = if is_history { users().next_back() } else { users().next() };
        let later = messages.split_off(first_request.map_or(0, |at| at + 1));
        let follow_ups = later.into_iter().filter(|message| message.role == Role::User);
        Ok((messages, follow_ups.map(|message| message.content).collect()))
    }
}

fn number(value: &Value) -> Option<f64> {
    value.as_f64().or_else(|| value.as_str()?.trim().parse().ok()).filter(|number| number.is_finite())
}

/// `None` for a request without tokens, which is how traces record a failure.
pub(super) fn line_of(row: Value, is_timed: bool, is_csv: bool) -> Result<Option<ScriptLine>, String> {
    let fields = Fields::of(row)?;
    let (messages, follow_ups) = fields.conversation()?;
    let prompt_tokens =
        fields.tokens(PROMPT_LENGTHS, SpeedMatrix::MAX_PROMPT)?.filter(|_| messages.is_empty());
    let max_tokens = fields.tokens(ANSWER_LENGTHS, SpeedMatrix::MAX_GENERATE)?;
    if [prompt_tokens, max_tokens].contains(&Some(0))
        || (messages.is_empty() && fields.get(&["conversations"]).is_some())
    {
        return Ok(None);
    }
    if messages.is_empty() && prompt_tokens.is_none() {
        return Err("it has no `prompt`, no `messages` with a user's, and no `input_length`".into());
    }
    let timed = || {
        fields
            .seconds(is_csv)
            .ok_or("it has no `timestamp` that is a number, or a date like 2024-05-10 13:00:00")
    };
    Ok(Some(ScriptLine {
        id: fields.text(&["id"]).unwrap_or_default(),
        at_s: if is_timed { timed()? } else { 0.0 },
        messages,
        follow_ups,
        prompt_tokens: prompt_tokens.unwrap_or(0),
        blocks: fields.blocks()?,
        max_tokens: max_tokens.unwrap_or(0),
        criteria: fields.list(&["criteria"]).filter_map(|one| one.as_str().map(str::to_owned)).collect(),
    }))
}
