//! `/v1/chat/completions`.

use super::wire::{Generation, finish_reason, usage_json};
use super::{Refusal, Shared};
use crate::Error;
use axum::Json;
use axum::extract::State;
use axum::http::header;
use axum::response::{IntoResponse, Response};
use llmfleet_common::{Chat, Message, Question, Reply, Role, Tool, ToolCall};
use serde::Deserialize;
use serde_json::{Value, json};
use std::sync::Arc;

const MOST_CHOICES: u32 = 256;

#[derive(Deserialize)]
pub(super) struct Asked {
    messages: Vec<Said>,
    tools: Option<Vec<Offered>>,
    n: Option<u32>,
    stream: Option<bool>,
    response_format: Option<Value>,
    #[serde(flatten)]
    generation: Generation,
}

#[derive(Deserialize)]
struct Said {
    role: Speaker,
    content: Option<Content>,
    tool_calls: Option<Vec<Called>>,
    tool_call_id: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Speaker {
    Developer,
    #[serde(untagged)]
    Known(Role),
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Content {
    Text(String),
    Parts(Vec<Part>),
}

#[derive(Deserialize)]
struct Part {
    text: String,
}

#[derive(Deserialize)]
struct Offered {
    function: Tool,
}

#[derive(Deserialize)]
struct Called {
    id: String,
    function: ToolCall,
}

impl From<Said> for Message {
    fn from(said: Said) -> Self {
        let calls = said.tool_calls.into_iter().flatten();
        Self {
            role: if let Speaker::Known(role) = said.role { role } else { Role::System },
            content: match said.content {
                Some(Content::Text(text)) => text,
                Some(Content::Parts(parts)) => parts.into_iter().map(|part| part.text).collect(),
                None => String::new(),
            },
            tool_calls: calls.map(|call| ToolCall { id: call.id, ..call.function }).collect(),
            tool_call_id: said.tool_call_id,
        }
    }
}

pub(super) async fn complete(
    State(shared): State<Arc<Shared>>,
    Json(asked): Json<Asked>,
) -> Result<Response, Refusal> {
    if asked.response_format.is_some_and(|format| format["type"] != "text") {
        return Err(shared
            .halt(Error::Unsupported("it asks for a `response_format`, which the gateway lacks".into())));
    }
    let (settings, thinking) = (asked.generation.into_chat(&shared.rules), shared.rules.thinking);
    let chat = Chat {
        messages: asked.messages.into_iter().map(Message::from).collect(),
        tools: asked.tools.into_iter().flatten().map(|offered| offered.function).collect(),
        max_tokens: settings.max_tokens.saturating_add(thinking.allowance()),
        thinking,
        ..settings
    };
    let mut replies = Vec::new();
    for repeat in 0..asked.n.unwrap_or(1).min(MOST_CHOICES) {
        let question = Question::chat(chat.clone(), repeat);
        replies.push(shared.note(shared.client.answer(&question).await)?);
    }
    if asked.stream != Some(true) {
        return Ok(Json(body("chat.completion", "message", &replies)).into_response());
    }
    // Nothing is timed through the gateway, so the whole answer is one chunk.
    let events = format!("data: {}\n\ndata: [DONE]\n\n", body("chat.completion.chunk", "delta", &replies));
    Ok(([(header::CONTENT_TYPE, "text/event-stream")], events).into_response())
}

fn body(object: &str, field: &str, replies: &[Reply]) -> Value {
    let choice = |(index, reply): (usize, &Reply)| json!({"index": index, field: message(reply), "finish_reason": finish_reason(reply)});
    json!({
        "id": "llmfleet",
        "object": object,
        "created": jiff::Timestamp::now().as_second(),
        "model": "llmfleet",
        "choices": replies.iter().enumerate().map(choice).collect::<Vec<_>>(),
        "usage": usage_json(replies),
    })
}

fn message(reply: &Reply) -> Value {
    // Harnesses take an empty text for a fault of the server's, and ask again.
    let is_empty = reply.text.is_empty() && reply.tool_calls.is_empty();
    let mut message = json!({"role": "assistant", "content": if is_empty { "\n" } else { &reply.text }});
    if !reply.tool_calls.is_empty() {
        let call = |(index, call): (usize, &ToolCall)| {
            let function = json!({"name": call.name, "arguments": call.arguments});
            json!({"index": index, "id": call.id, "type": "function", "function": function})
        };
        message["tool_calls"] = reply.tool_calls.iter().enumerate().map(call).collect();
    }
    message
}
