//! Bedrock's ConverseStream.

use super::{
    Call, CallPart, Counts, Event, Names, Text, arguments_of, cache_write, parse, system_prompt,
    text_and_calls, turns, whole_prompt,
};
use crate::{Result, sigv4::encoded};
use llmfleet_common::{Chat, Message, Role, Tool};
use serde::Deserialize;
use serde_json::{Value, json};

pub(super) const NAMES: Names = Names {
    max_tokens: "inferenceConfig.maxTokens",
    temperature: "inferenceConfig.temperature",
    top_p: "inferenceConfig.topP",
    stop: "inferenceConfig.stopSequences",
    seed: None,
};

pub(super) fn chat(model: &str, chat: &Chat) -> Call {
    let blocks = |message: &Message| match message.role {
        Role::Tool => {
            vec![
                json!({"toolResult": {"toolUseId": message.tool_call_id, "content": [{"text": message.content}]}}),
            ]
        }
        _ => text_and_calls(
            message,
            json!({"text": message.content}),
            |call| json!({"toolUse": {"toolUseId": call.id, "name": call.name, "input": arguments_of(call)}}),
        ),
    };
    let tool = |tool: &Tool| {
        // An empty description is refused.
        let description = if tool.description.is_empty() { &tool.name } else { &tool.description };
        json!({"toolSpec": {"name": tool.name, "description": description, "inputSchema": {"json": tool.parameters}}})
    };
    let mut body = json!({"messages": turns(chat, "assistant", "content", blocks)});
    if let Some(system) = system_prompt(chat) {
        body["system"] = json!([{"text": system}]);
    }
    if !chat.tools.is_empty() {
        body["toolConfig"] = json!({"tools": chat.tools.iter().map(tool).collect::<Value>()});
    }
    Call::new(format!("model/{}/converse-stream", encoded(model)), body)
}

/// No two kinds of event share a field's meaning, so the frame's `:event-type` is not needed.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Streamed<'a> {
    content_block_index: Option<u32>,
    #[serde(borrow)]
    start: Option<Block<'a>>,
    delta: Option<Block<'a>>,
    stop_reason: Option<String>,
    usage: Option<Usage>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Block<'a> {
    #[serde(borrow)]
    text: Text<'a>,
    reasoning_content: Reasoning<'a>,
    tool_use: Option<ToolUse>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Reasoning<'a> {
    #[serde(borrow)]
    text: Text<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ToolUse {
    tool_use_id: String,
    name: String,
    input: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Usage {
    input_tokens: Option<u32>,
    cache_read_input_tokens: Option<u32>,
    cache_write_input_tokens: Option<u32>,
    output_tokens: Option<u32>,
}

pub(super) fn event(payload: &[u8]) -> Result<Event<'_>> {
    let streamed: Streamed = parse(payload)?;
    let block = streamed.delta.or(streamed.start).unwrap_or_default();
    let index = streamed.content_block_index;
    let call =
        |call: ToolUse| CallPart { index, id: call.tool_use_id, name: call.name, arguments: call.input };
    let counts = |usage: Usage| Counts {
        prompt_tokens: whole_prompt(
            usage.input_tokens,
            [usage.cache_read_input_tokens, usage.cache_write_input_tokens],
        ),
        cached_tokens: usage.cache_read_input_tokens,
        billing: cache_write(usage.cache_write_input_tokens),
        output_tokens: usage.output_tokens,
        ..Counts::default()
    };
    Ok(Event {
        text: block.text.0,
        reasoning: block.reasoning_content.text.0,
        calls: block.tool_use.into_iter().map(call).collect(),
        last: streamed.usage.is_some(),
        counts: streamed.usage.map(counts).unwrap_or_default(),
        finish_reason: streamed.stop_reason,
        ..Event::default()
    })
}
