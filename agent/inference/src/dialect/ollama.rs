//! Ollama's native API, the only one of its two that sets the context and reports timings.

use super::{Call, Event, failure, from_user, parse};
use crate::Result;
use llmfleet_common::EngineTimings;
use serde::{Deserialize, de::IgnoredAny};
use serde_json::{Map, Value, json};

pub(crate) fn generate(model: &str, options: &Map<String, Value>, text: &str, max_tokens: u32) -> Call {
    let mut body = body(model, options, max_tokens);
    body["messages"] = from_user(text);
    Call { path: "api/chat", body }
}

/// Ollama cannot turn its cache off, and would keep the chat template's opening from one prompt to the
/// next. A prompt without the template takes the one slot over.
pub(crate) fn evict_cache(model: &str, options: &Map<String, Value>) -> Call {
    let mut body = body(model, options, 1);
    body["prompt"] = json!("~");
    body["raw"] = json!(true);
    Call { path: "api/generate", body }
}

fn body(model: &str, options: &Map<String, Value>, max_tokens: u32) -> Value {
    let mut options = options.clone();
    // Greedy, whatever the model's own parameters say.
    let ours = [
        ("num_predict", max_tokens),
        ("temperature", 0),
        ("top_k", 1),
        ("repeat_penalty", 1),
        ("presence_penalty", 0),
        ("frequency_penalty", 0),
    ];
    options.extend(ours.map(|(name, value)| (name.to_owned(), json!(value))));
    // Without `truncate` and `shift`, a prompt beyond the context is cut in silence.
    json!({
        "model": model, "options": options, "stream": true, "keep_alive": -1,
        "truncate": false, "shift": false,
    })
}

#[derive(Deserialize)]
struct Line {
    message: Option<Message>,
    #[serde(default)]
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
struct Message {
    content: String,
    thinking: String,
}

pub(super) fn event(payload: &[u8]) -> Result<Event> {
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
    let message = line.message.unwrap_or_default();
    Ok(Event {
        text: message.content,
        reasoning: message.thinking,
        prompt_tokens: line.prompt_eval_count,
        cached_tokens: cached,
        output_tokens: line.eval_count,
        engine: line.done.then_some(engine),
        finish_reason: line.done_reason.filter(|_| line.done),
        last: line.done,
        ..Event::default()
    })
}
