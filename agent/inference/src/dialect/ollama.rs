//! Ollama's native API, the only one of its two that sets the context and reports timings.

use super::openai::{self, CallDelta, Scored};
use super::{Call, CallPart, Counts, Event, Names, Text, arguments_of, failure, parse, tool_answered_by};
use crate::Result;
use llmfleet_common::{Chat, EngineTimings, Message, ToolCall};
use serde::{Deserialize, de::IgnoredAny};
use serde_json::{Value, json};

pub(super) const NAMES: Names = Names {
    max_tokens: "options.num_predict",
    temperature: "options.temperature",
    top_p: "options.top_p",
    stop: "options.stop",
    seed: Some("options.seed"),
};

pub(super) fn chat(model: &str, chat: &Chat) -> Call {
    let call = |call: &ToolCall| json!({"function": {"name": call.name, "arguments": arguments_of(call)}});
    let message = |message: &Message| {
        let mut fields = json!({"role": message.role, "content": message.content});
        if !message.tool_calls.is_empty() {
            fields["tool_calls"] = message.tool_calls.iter().map(call).collect();
        }
        if let Some(name) = tool_answered_by(message, chat) {
            fields["tool_name"] = json!(name);
        }
        fields
    };
    let mut body = body(model);
    body["messages"] = chat.messages.iter().map(message).collect();
    if !chat.tools.is_empty() {
        body["tools"] = chat.tools.iter().map(openai::tool).collect();
    }
    Call::new("api/chat", body)
}

pub(super) fn completion(model: &str, text: &str) -> Call {
    let mut body = body(model);
    (body["prompt"], body["raw"]) = (json!(text), json!(true));
    Call::new("api/generate", body)
}

/// Without `truncate` and `shift`, a prompt beyond the context is cut in silence.
fn body(model: &str) -> Value {
    json!({"model": model, "stream": true, "truncate": false, "shift": false})
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Line<'a> {
    #[serde(borrow)]
    message: Option<Said<'a>>,
    response: Text<'a>,
    thinking: Text<'a>,
    logprobs: Option<Vec<Scored>>,
    done: bool,
    done_reason: Option<String>,
    prompt_eval_count: Option<u32>,
    prompt_eval_cached_count: Option<u32>,
    prompt_eval_duration: Option<u64>,
    eval_count: Option<u32>,
    eval_duration: Option<u64>,
    error: Option<IgnoredAny>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Said<'a> {
    #[serde(borrow)]
    content: Text<'a>,
    thinking: Text<'a>,
    tool_calls: Option<Vec<CallDelta>>,
}

pub(super) fn event(payload: &[u8]) -> Result<Event<'_>> {
    let line: Line = parse(payload)?;
    if line.error.is_some() {
        return Err(failure(payload));
    }
    let cached = line.prompt_eval_cached_count;
    let engine = EngineTimings {
        prefill_tokens: line.prompt_eval_count.map(|tokens| tokens.saturating_sub(cached.unwrap_or(0))),
        prefill_us: line.prompt_eval_duration.map(|ns| ns / 1000),
        decode_steps: line.eval_count.map(|tokens| tokens.saturating_sub(1)),
        decode_us: line.eval_duration.map(|ns| ns / 1000),
    };
    let said = line.message.unwrap_or_default();
    Ok(Event {
        text: said.content.or(line.response).0,
        reasoning: said.thinking.or(line.thinking).0,
        calls: said.tool_calls.into_iter().flatten().map(CallPart::from).collect(),
        logprobs: line.logprobs.into_iter().flatten().filter_map(Scored::known).collect(),
        counts: Counts {
            prompt_tokens: line.prompt_eval_count,
            cached_tokens: cached,
            output_tokens: line.eval_count,
            engine: line.done.then_some(engine),
            ..Counts::default()
        },
        finish_reason: line.done_reason.filter(|_| line.done),
        last: line.done,
        ..Event::default()
    })
}
