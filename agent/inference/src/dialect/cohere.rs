//! The events of Cohere's chat, version 2. Its request is OpenAI's.

use super::{CallPart, Counts, Event, Text, ended_by, failure, openai::CallDelta, parse};
use crate::{Error, Result};
use llmfleet_common::Billing;
use serde::{Deserialize, de::IgnoredAny};
use serde_json::{Value, value::RawValue};

#[derive(Default, Deserialize)]
#[serde(default)]
struct Streamed<'a> {
    #[serde(borrow, rename = "type")]
    kind: Text<'a>,
    index: Option<u32>,
    /// Its shape depends on the kind.
    delta: Option<&'a RawValue>,
    error: Option<IgnoredAny>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Delta<'a> {
    #[serde(borrow)]
    message: Said<'a>,
    finish_reason: Option<String>,
    error: Option<String>,
    usage: Value,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Said<'a> {
    #[serde(borrow)]
    content: Content<'a>,
    tool_plan: Text<'a>,
    tool_calls: Option<CallDelta>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Content<'a> {
    #[serde(borrow)]
    text: Text<'a>,
    thinking: Text<'a>,
}

pub(super) fn event(payload: &[u8]) -> Result<Event<'_>> {
    const KINDS: [&str; 6] = [
        "content-delta",
        "content-start",
        "tool-plan-delta",
        "tool-call-start",
        "tool-call-delta",
        "message-end",
    ];
    let streamed: Streamed = parse(payload)?;
    if streamed.error.is_some() {
        return Err(failure(payload));
    }
    let Some(delta) = streamed.delta.filter(|_| KINDS.contains(&&*streamed.kind.0)) else {
        return Ok(Event::default());
    };
    let Delta { message, finish_reason, error, usage } = parse(delta.get().as_bytes())?;
    match (error.filter(|error| !error.is_empty()), finish_reason.as_deref()) {
        (Some(error), _) => return Err(Error::InStream(error)),
        (_, Some(reason @ ("ERROR" | "TIMEOUT"))) => return Err(ended_by(reason)),
        _ => {}
    }
    let count = |place| usage.pointer(place).and_then(Value::as_f64).map(|tokens| tokens as u32);
    let (prompt_tokens, output_tokens) = (count("/tokens/input_tokens"), count("/tokens/output_tokens"));
    let free = |tokens: Option<u32>, billed| {
        tokens.zip(count(billed)).map_or(0, |(tokens, billed)| u64::from(tokens.saturating_sub(billed)))
    };
    let billing = Billing {
        free_prompt: free(prompt_tokens, "/billed_units/input_tokens"),
        free_output: free(output_tokens, "/billed_units/output_tokens"),
        ..Billing::default()
    };
    Ok(Event {
        text: message.content.text.0,
        reasoning: message.content.thinking.or(message.tool_plan).0,
        calls: message
            .tool_calls
            .into_iter()
            .map(|call| CallPart { index: streamed.index, ..call.into() })
            .collect(),
        counts: Counts {
            prompt_tokens,
            cached_tokens: count("/cached_tokens"),
            output_tokens,
            billing: prompt_tokens.map(|_| billing),
            ..Counts::default()
        },
        last: finish_reason.is_some(),
        finish_reason,
        ..Event::default()
    })
}
