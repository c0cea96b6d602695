//! Gemini's `streamGenerateContent`.

use super::{
    Call, CallPart, Counts, Event, Names, Text, arguments_of, ended_by, failure, parse, system_prompt,
    text_and_calls, tool_answered_by, turns,
};
use crate::{Result, sigv4::encoded};
use llmfleet_common::{Chat, Message, Role, Tool};
use serde::{Deserialize, de::IgnoredAny};
use serde_json::{Value, json};

pub(super) const NAMES: Names = Names {
    max_tokens: "generationConfig.maxOutputTokens",
    temperature: "generationConfig.temperature",
    top_p: "generationConfig.topP",
    stop: "generationConfig.stopSequences",
    seed: Some("generationConfig.seed"),
};

/// What the API takes for an earlier call whose own signature was not kept.
const NO_SIGNATURE: &str = "skip_thought_signature_validator";

/// The finish reasons that are neither the model's doing nor a filter's.
const FAILURES: [&str; 4] =
    ["OTHER", "MALFORMED_RESPONSE", "MISSING_THOUGHT_SIGNATURE", "PUP_LIMITED_DISABLED"];

pub(crate) fn route(model: &str, action: &str) -> String {
    format!("models/{}:{action}", encoded(model.trim_start_matches("models/")))
}

pub(super) fn chat(model: &str, chat: &Chat) -> Call {
    let parts = |message: &Message| match message.role {
        Role::Tool => {
            let name = tool_answered_by(message, chat);
            vec![json!({"functionResponse": {"name": name, "response": {"output": message.content}}})]
        }
        _ => text_and_calls(
            message,
            json!({"text": message.content}),
            |call| json!({"functionCall": {"name": call.name, "args": arguments_of(call)}, "thoughtSignature": NO_SIGNATURE}),
        ),
    };
    let tool = |tool: &Tool| json!({"name": tool.name, "description": tool.description, "parametersJsonSchema": tool.parameters});
    let mut body = json!({"contents": turns(chat, "model", "parts", parts)});
    if let Some(system) = system_prompt(chat) {
        body["systemInstruction"] = json!({"parts": [{"text": system}]});
    }
    if !chat.tools.is_empty() {
        body["tools"] = json!([{"functionDeclarations": chat.tools.iter().map(tool).collect::<Value>()}]);
    }
    Call::new(route(model, "streamGenerateContent?alt=sse"), body)
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Response<'a> {
    #[serde(borrow)]
    candidates: Vec<Candidate<'a>>,
    prompt_feedback: Value,
    usage_metadata: Usage,
    model_version: Text<'a>,
    error: Option<IgnoredAny>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Candidate<'a> {
    #[serde(borrow)]
    content: Content<'a>,
    finish_reason: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Content<'a> {
    #[serde(borrow)]
    parts: Vec<Part<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Part<'a> {
    #[serde(borrow)]
    text: Text<'a>,
    thought: bool,
    function_call: Option<FunctionCall>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct FunctionCall {
    id: String,
    name: String,
    args: Option<Value>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Usage {
    prompt_token_count: Option<u32>,
    cached_content_token_count: Option<u32>,
    candidates_token_count: Option<u32>,
    thoughts_token_count: Option<u32>,
}

pub(super) fn event(payload: &[u8]) -> Result<Event<'_>> {
    let response: Response = parse(payload)?;
    if response.error.is_some() {
        return Err(failure(payload));
    }
    let (candidate, usage) =
        (response.candidates.into_iter().next().unwrap_or_default(), response.usage_metadata);
    if let Some(reason) = candidate.finish_reason.as_deref().filter(|reason| FAILURES.contains(reason)) {
        return Err(ended_by(reason));
    }
    let output = usage.candidates_token_count.into_iter().chain(usage.thoughts_token_count);
    let blocked = response.prompt_feedback["blockReason"].as_str().map(str::to_owned);
    let mut event = Event {
        counts: Counts {
            prompt_tokens: usage.prompt_token_count,
            cached_tokens: usage.cached_content_token_count,
            output_tokens: output.reduce(u32::saturating_add),
            reasoning_tokens: usage.thoughts_token_count,
            ..Counts::default()
        },
        model: response.model_version.0,
        finish_reason: candidate.finish_reason.or(blocked),
        ..Event::default()
    };
    for part in candidate.content.parts {
        *(if part.thought { &mut event.reasoning } else { &mut event.text }) += part.text.0;
        event.calls.extend(part.function_call.map(|FunctionCall { id, name, args }| CallPart {
            index: None,
            id,
            name,
            arguments: args.map(|args| args.to_string()).unwrap_or_default(),
        }));
    }
    Ok(event)
}
