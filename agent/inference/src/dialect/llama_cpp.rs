//! `llama-server`'s own routes, which take tokens and count every chunk.

use super::{Call, Counts, Event, Text, failure, parse};
use crate::Result;
use llmfleet_common::{Drafts, EngineTimings};
use serde::{Deserialize, de::IgnoredAny};
use serde_json::json;

/// The cheapest greedy chain: one pass over the vocabulary, and no softmax of it.
pub(crate) fn greedy(prompt: &[u32], max_tokens: u32) -> Call {
    let body = json!({"prompt": prompt, "n_predict": max_tokens, "samplers": ["top_k"], "top_k": 1, "temperature": 0});
    Call::new("completion", body)
}

pub(crate) fn generate(prompt: &[u32], max_tokens: u32, forces_length: bool) -> Call {
    let mut call = greedy(prompt, max_tokens);
    (call.body["stream"], call.body["cache_prompt"]) = (true.into(), false.into());
    if forces_length {
        call.body["ignore_eos"] = true.into();
    }
    call
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Chunk<'a> {
    #[serde(borrow)]
    content: Text<'a>,
    tokens: Option<Vec<IgnoredAny>>,
    tokens_predicted: Option<u32>,
    stop: bool,
    stop_type: Option<String>,
    timings: Option<Timings>,
    error: Option<IgnoredAny>,
}

#[derive(Deserialize)]
pub(super) struct Timings {
    cache_n: Option<u32>,
    /// Without the cached tokens.
    prompt_n: Option<u32>,
    prompt_ms: Option<f64>,
    predicted_n: Option<u32>,
    /// From the first token, so one step fewer than `predicted_n`.
    predicted_ms: Option<f64>,
    draft_n: Option<u32>,
    draft_n_accepted: Option<u32>,
}

impl From<Timings> for Counts {
    fn from(timings: Timings) -> Self {
        let microseconds = |ms: f64| (ms * 1e3).round() as u64;
        Self {
            prompt_tokens: timings.prompt_n.map(|read| read.saturating_add(timings.cache_n.unwrap_or(0))),
            cached_tokens: timings.cache_n,
            output_tokens: timings.predicted_n,
            engine: Some(EngineTimings {
                prefill_tokens: timings.prompt_n,
                prefill_us: timings.prompt_ms.map(microseconds),
                decode_steps: timings.predicted_n.map(|tokens| tokens.saturating_sub(1)),
                decode_us: timings.predicted_ms.map(microseconds),
            }),
            drafts: (timings.draft_n.zip(timings.draft_n_accepted))
                .filter(|&(drafted, accepted)| drafted > 0 && accepted <= drafted)
                .map(|(drafted, accepted)| Drafts { drafted, accepted }),
            ..Self::default()
        }
    }
}

pub(super) fn event(payload: &[u8]) -> Result<Event<'_>> {
    let chunk: Chunk = parse(payload)?;
    if chunk.error.is_some() {
        return Err(failure(payload));
    }
    Ok(Event {
        text: chunk.content.0,
        other_output: !chunk.stop && chunk.tokens.is_some_and(|tokens| !tokens.is_empty()),
        counts: Counts {
            output_tokens: chunk.tokens_predicted,
            ..chunk.timings.map(Counts::from).unwrap_or_default()
        },
        finish_reason: chunk.stop_type.filter(|_| chunk.stop),
        last: chunk.stop,
        ..Event::default()
    })
}
