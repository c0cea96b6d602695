//! A request's body: the API's words, then the provider's fields, less what the server has refused.

use crate::concessions::{Concessions, Kind, Optional};
use crate::dialect::{self, Call};
use crate::{Api, Dialect, Error, RawPrompt, Result, Target};
use llmfleet_common::{Chat, Sha256, Thinking, rough_tokens};
use llmfleet_registry::Provider;
use serde_json::{Map, Value, json};

/// The request fields that keep a model from ending its answer.
const FORCING_FIELDS: [&str; 3] = ["ignore_eos", "logit_bias", "min_tokens"];
/// Each gives way to the other. Some servers ignore the second in silence, so it is rarely the first choice.
const LIMIT_FIELDS: [&str; 2] = ["max_tokens", "max_completion_tokens"];
/// The least that Anthropic takes.
const LEAST_THINKING_BUDGET: u32 = 1024;

/// All that decides a request.
#[derive(Clone, Copy)]
pub(crate) struct Wish<'a> {
    pub(crate) chat: &'a Chat,
    /// In place of the chat's messages.
    pub(crate) raw: Option<&'a RawPrompt>,
    /// Otherwise the model thinks as it does by default.
    pub(crate) sets_thinking: bool,
    pub(crate) forces_length: bool,
    pub(crate) shuns_cache: bool,
    pub(crate) asks_for_cache: bool,
}

impl<'a> Wish<'a> {
    pub(crate) fn of(chat: &'a Chat) -> Self {
        Self {
            chat,
            raw: None,
            sets_thinking: true,
            forces_length: false,
            shuns_cache: false,
            asks_for_cache: false,
        }
    }

    pub(crate) fn to_continue(prompt: &'a RawPrompt, settings: &'a Chat) -> Self {
        Self { raw: Some(prompt), sets_thinking: false, ..Self::of(settings) }
    }

    /// On the high side, for a budget.
    pub(crate) fn most_prompt_tokens(&self) -> u32 {
        match self.raw {
            Some(RawPrompt::Tokens(tokens)) => tokens.len() as u32,
            Some(RawPrompt::Text(text)) => rough_tokens(text),
            None => self.chat.rough_prompt_tokens(),
        }
    }

    /// Good enough for a deadline, and for nothing else.
    pub(crate) fn rough_prompt_tokens(&self) -> u32 {
        (match self.raw {
            Some(RawPrompt::Tokens(tokens)) => tokens.len(),
            Some(RawPrompt::Text(text)) => text.len() / 4,
            None => self.chat.messages.iter().map(|message| message.content.len()).sum::<usize>() / 4,
        }) as u32
    }
}

struct Draft<'a> {
    call: Call,
    optional: Vec<Optional>,
    provider: &'static Provider,
    conceded: &'a Concessions,
    wish: Wish<'a>,
}

pub(crate) fn compose(
    target: &Target,
    provider: &'static Provider,
    wish: Wish<'_>,
    conceded: &Concessions,
) -> Result<(Call, Vec<Optional>)> {
    let mut call = match wish.raw {
        Some(prompt) => dialect::completion(provider.api, &target.model, prompt)?,
        None if wish.chat.messages.is_empty() => {
            return Err(Error::Unsupported("answer a chat with no message"));
        }
        None => dialect::chat(provider.api, &target.model, wish.chat)?,
    };
    if target.dialect == Dialect::LlamaCpp {
        call.path.insert_str(0, "v1/");
    }
    add_load_options(&mut call.body, &target.dialect);
    adapt_history(&mut call.body, provider);
    let mut draft = Draft { call, optional: Vec::new(), provider, conceded, wish };
    draft.add_limit();
    draft.add_sampling();
    draft.add_logprobs();
    for (fields, are_wanted, kind) in [
        (&provider.fields, true, Kind::Usual),
        (&provider.greedy, wish.chat.sampling.temperature == 0.0, Kind::Extra),
        (&provider.forcing, wish.forces_length, Kind::Extra),
        (&provider.uncached, wish.shuns_cache, Kind::Extra),
        (&provider.cached, wish.asks_for_cache, Kind::Extra),
    ] {
        for (field, value) in fields.iter().filter(|_| are_wanted) {
            draft.offer(field, draft.filled(value), None, kind);
        }
    }
    if wish.sets_thinking {
        draft.add_thinking();
    }
    let Draft { mut call, optional, .. } = draft;
    match &target.dialect {
        Dialect::Served { fields } => {
            let refused = conceded.fields();
            let is_kept = |name: &str| {
                (wish.forces_length || !FORCING_FIELDS.contains(&name))
                    && !refused.iter().any(|field| field.split('.').next() == Some(name))
            };
            merge(&mut call.body, fields.iter().filter(|(name, _)| is_kept(name)));
        }
        Dialect::Remote(remote) => merge(&mut call.body, &remote.endpoint.params),
        _ => {}
    }
    Ok((call, optional))
}

/// Our Ollama loads the model again unless each request repeats them.
pub(crate) fn add_load_options(body: &mut Value, dialect: &Dialect) {
    if let Dialect::Ollama { options } = dialect {
        (body["options"], body["keep_alive"]) = (options.clone().into(), json!(-1));
    }
}

fn adapt_history(body: &mut Value, provider: &Provider) {
    let has_tools = body.get("tools").is_some();
    let shorten = |id: &mut Value| {
        let Some((length, text)) = provider.call_id_length.zip(id.as_str()) else { return };
        if text.len() != length || !text.bytes().all(|byte| byte.is_ascii_alphanumeric()) {
            *id = Sha256::of(text).as_str().chars().take(length).collect::<String>().into();
        }
    };
    for message in body.get_mut("messages").and_then(Value::as_array_mut).into_iter().flatten() {
        if has_tools && message["role"] == "assistant" {
            merge(message, &provider.replies_with_tools);
        }
        message.get_mut("tool_call_id").into_iter().for_each(shorten);
        let calls = message.get_mut("tool_calls").and_then(Value::as_array_mut).into_iter().flatten();
        calls.filter_map(|call| call.get_mut("id")).for_each(shorten);
    }
}

impl Draft<'_> {
    fn add_limit(&mut self) {
        let (usual, limit) = (dialect::names(self.provider.api).max_tokens, json!(self.wish.chat.max_tokens));
        if self.provider.api != Api::OpenAi || self.wish.raw.is_some() {
            return set(&mut self.call.body, usual, limit);
        }
        let first = self.renamed(usual);
        if !self.offer(first, limit.clone(), None, Kind::Limit) {
            set(&mut self.call.body, LIMIT_FIELDS[usize::from(first == LIMIT_FIELDS[0])], limit);
        }
    }

    fn add_sampling(&mut self) {
        let (names, Chat { sampling, thinking, .. }) = (dialect::names(self.provider.api), self.wish.chat);
        // What a model refuses only while it thinks is still sent when it does not.
        let level = Some(*thinking).filter(|level| *level != Thinking::Off);
        let temperature = if sampling.temperature == 0.0 { json!(0) } else { json!(sampling.temperature) };
        let settings = [
            sampling.top_p.map(|share| (names.top_p, json!(share))),
            Some((names.temperature, temperature)),
            names.seed.zip(sampling.seed.map(Value::from)),
            (!sampling.stop.is_empty()).then(|| (names.stop, json!(sampling.stop))),
        ];
        for (name, value) in settings.into_iter().flatten() {
            self.offer(self.renamed(name), value, level, Kind::Usual);
        }
    }

    fn add_logprobs(&mut self) {
        let Some(top) = self.wish.chat.top_logprobs else { return };
        match (self.provider.api, self.wish.raw) {
            (Api::Completions, _) | (Api::OpenAi, Some(_)) => {
                self.offer("logprobs", json!(top.max(1)), None, Kind::Usual);
            }
            (Api::OpenAi | Api::Ollama, _) if self.offer("logprobs", json!(true), None, Kind::Usual) => {
                self.offer("top_logprobs", json!(top.max(1)), None, Kind::Usual);
            }
            _ => {}
        }
    }

    fn add_thinking(&mut self) {
        let (provider, level) = (self.provider, Some(self.wish.chat.thinking));
        let fields = match self.wish.chat.thinking {
            Thinking::Off => &provider.thinking_off,
            Thinking::On => &provider.thinking_on,
            Thinking::Low | Thinking::Medium | Thinking::High => &provider.thinking_effort,
        };
        for (field, values) in fields {
            let index = self.conceded.values_given_up(field, level);
            let Some(value) = values.get(index) else { continue };
            let filled = self.filled(value);
            set(&mut self.call.body, field, filled);
            let kind = Kind::Thinking { value, index: index as u8, is_last: index + 1 == values.len() };
            self.optional.push(Optional { field, level, kind });
        }
        let is_set = self.optional.iter().any(|one| matches!(one.kind, Kind::Thinking { .. }));
        if !is_set && level == Some(Thinking::Off) {
            for (field, value) in &provider.thinking_least {
                self.offer(field, value.clone(), level, Kind::Usual);
            }
        }
    }

    /// Returns whether it is sent.
    fn offer(&mut self, field: &'static str, value: Value, level: Option<Thinking>, kind: Kind) -> bool {
        let is_sent = self.conceded.values_given_up(field, level) == 0;
        if is_sent {
            set(&mut self.call.body, field, value);
            self.optional.push(Optional { field, level, kind });
        }
        is_sent
    }

    fn renamed(&self, name: &'static str) -> &'static str {
        self.provider.rename.get(name).map_or(name, String::as_str)
    }

    fn filled(&self, value: &Value) -> Value {
        let Chat { thinking, max_tokens, .. } = self.wish.chat;
        match value {
            Value::Object(fields) => {
                fields.iter().map(|(name, value)| (name.clone(), self.filled(value))).collect()
            }
            _ if value == "{effort}" => json!(thinking),
            _ if value == "{budget}" => {
                json!(thinking.allowance().min(max_tokens.saturating_sub(1)).max(LEAST_THINKING_BUDGET))
            }
            _ if value == "{unique}" => json!(format!("{:032x}", fastrand::u128(..))),
            _ => value.clone(),
        }
    }
}

fn set(body: &mut Value, dotted: &str, value: Value) {
    *dotted.split('.').fold(body, |place, name| &mut place[name]) = value;
}

/// As a JSON merge patch: objects are merged, and a null removes.
fn merge<'a>(body: &mut Value, patch: impl IntoIterator<Item = (&'a String, &'a Value)>) {
    if !body.is_object() {
        *body = Map::new().into();
    }
    for (name, value) in patch {
        match value {
            Value::Null => drop(body.as_object_mut().map(|fields| fields.shift_remove(name))),
            Value::Object(fields) => merge(&mut body[name], fields),
            _ => body[name] = value.clone(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn history_for(provider: &str) -> Value {
        let mut body = json!({"tools": [], "messages": [
            {"role": "assistant", "tool_calls": [{"id": "call_0"}, {"id": "aB3dE6gH9"}]},
            {"role": "tool", "tool_call_id": "call_0"},
        ]});
        adapt_history(&mut body, Provider::named(provider).unwrap());
        body["messages"].take()
    }

    #[test]
    fn earlier_turns_take_the_form_that_the_provider_demands() {
        let mistral = history_for("mistral");
        let id = mistral[1]["tool_call_id"].as_str().unwrap();
        assert!(id.len() == 9 && id.bytes().all(|byte| byte.is_ascii_alphanumeric()), "{id}");
        assert_eq!(mistral[0]["tool_calls"], json!([{"id": id}, {"id": "aB3dE6gH9"}]));
        let deepseek = history_for("deepseek");
        assert!(
            deepseek[0]["reasoning_content"].is_string() && deepseek[1].get("reasoning_content").is_none()
        );
        assert_eq!(history_for("openai")[1]["tool_call_id"], "call_0");
    }
}
