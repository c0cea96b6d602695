//! Anthropic's Messages.

use super::{
    Call, CallPart, Counts, Event, Names, Text, arguments_of, cache_write, failure, parse, system_prompt,
    text_and_calls, turns, whole_prompt,
};
use crate::Result;
use llmfleet_common::{Chat, Message, Role, Tool};
use serde::{Deserialize, de::IgnoredAny};
use serde_json::json;

pub(super) const NAMES: Names = Names {
    max_tokens: "max_tokens",
    temperature: "temperature",
    top_p: "top_p",
    stop: "stop_sequences",
    seed: None,
};

pub(super) fn chat(model: &str, chat: &Chat) -> Call {
    let blocks = |message: &Message| match message.role {
        Role::Tool => {
            vec![
                json!({"type": "tool_result", "tool_use_id": message.tool_call_id, "content": message.content}),
            ]
        }
        _ => text_and_calls(
            message,
            json!({"type": "text", "text": message.content}),
            |call| json!({"type": "tool_use", "id": call.id, "name": call.name, "input": arguments_of(call)}),
        ),
    };
    let tool = |tool: &Tool| json!({"name": tool.name, "description": tool.description, "input_schema": tool.parameters});
    let mut body =
        json!({"model": model, "stream": true, "messages": turns(chat, "assistant", "content", blocks)});
    if let Some(system) = system_prompt(chat) {
        body["system"] = json!(system);
    }
    if !chat.tools.is_empty() {
        body["tools"] = chat.tools.iter().map(tool).collect();
    }
    Call::new("messages", body)
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Streamed<'a> {
    #[serde(borrow, rename = "type")]
    kind: Text<'a>,
    index: Option<u32>,
    message: Option<Start<'a>>,
    content_block: Option<Block<'a>>,
    delta: Option<Block<'a>>,
    usage: Option<Usage>,
    error: Option<IgnoredAny>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Start<'a> {
    #[serde(borrow)]
    model: Text<'a>,
    usage: Option<Usage>,
}

/// A block's start, or a delta of a block or of the message.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Block<'a> {
    #[serde(borrow)]
    text: Text<'a>,
    thinking: Text<'a>,
    id: Text<'a>,
    name: Text<'a>,
    partial_json: Text<'a>,
    stop_reason: Option<String>,
}

#[derive(Default, Deserialize)]
struct Usage {
    input_tokens: Option<u32>,
    cache_read_input_tokens: Option<u32>,
    cache_creation_input_tokens: Option<u32>,
    output_tokens: Option<u32>,
    output_tokens_details: Option<Details>,
}

#[derive(Deserialize)]
struct Details {
    thinking_tokens: Option<u32>,
}

pub(super) fn event(payload: &[u8]) -> Result<Event<'_>> {
    let streamed: Streamed = parse(payload)?;
    if streamed.error.is_some() {
        return Err(failure(payload));
    }
    let start = streamed.message.unwrap_or_default();
    // The first event's count of output is a placeholder.
    let opening =
        start.usage.map(|usage| Usage { output_tokens: None, output_tokens_details: None, ..usage });
    let usage = streamed.usage.or(opening).unwrap_or_default();
    let cached = [usage.cache_read_input_tokens, usage.cache_creation_input_tokens];
    let block = streamed.delta.or(streamed.content_block).unwrap_or_default();
    let call = (!block.name.0.is_empty() || !block.partial_json.0.is_empty()).then(|| CallPart {
        index: streamed.index,
        id: block.id.0.into(),
        name: block.name.0.into(),
        arguments: block.partial_json.0.into(),
    });
    Ok(Event {
        text: block.text.0,
        reasoning: block.thinking.0,
        calls: call.into_iter().collect(),
        counts: Counts {
            prompt_tokens: whole_prompt(usage.input_tokens, cached),
            cached_tokens: usage.cache_read_input_tokens,
            billing: cache_write(usage.cache_creation_input_tokens),
            output_tokens: usage.output_tokens,
            reasoning_tokens: usage.output_tokens_details.and_then(|details| details.thinking_tokens),
            ..Counts::default()
        },
        model: start.model.0,
        finish_reason: block.stop_reason,
        last: streamed.kind.0 == "message_stop",
        ..Event::default()
    })
}
