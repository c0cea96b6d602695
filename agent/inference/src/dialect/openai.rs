//! OpenAI's chat completions and completions, as the many compatible servers speak them.

use super::{
    Call, CallPart, Counts, Event, Names, Text, cache_write, ended_by, failure, llama_cpp::Timings, parse,
};
use crate::{RawPrompt, Result};
use llmfleet_common::{Chat, Message, TokenLogprobs, Tool, ToolCall};
use serde::{Deserialize, de::IgnoredAny};
use serde_json::{Value, json, value::RawValue};
use std::collections::BTreeMap;

pub(super) const NAMES: Names = Names {
    max_tokens: "max_tokens",
    temperature: "temperature",
    top_p: "top_p",
    stop: "stop",
    seed: Some("seed"),
};

/// The finish reasons of vLLM, SGLang, DeepSeek and others for an answer that the server broke off.
const FAILURES: [&str; 5] =
    ["error", "abort", "aborted", "server_interrupted", "insufficient_system_resource"];

/// Cohere takes the same.
pub(super) fn chat(model: &str, chat: &Chat) -> Value {
    let mut body = json!({"model": model, "stream": true});
    body["messages"] = chat.messages.iter().map(message).collect();
    if !chat.tools.is_empty() {
        body["tools"] = chat.tools.iter().map(tool).collect();
    }
    body
}

fn message(message: &Message) -> Value {
    let call = |call: &ToolCall| json!({"id": call.id, "type": "function", "function": {"name": call.name, "arguments": call.arguments}});
    let mut fields = json!({"role": message.role});
    if !message.content.is_empty() || message.tool_calls.is_empty() {
        fields["content"] = json!(message.content);
    }
    if !message.tool_calls.is_empty() {
        fields["tool_calls"] = message.tool_calls.iter().map(call).collect();
    }
    if let Some(id) = &message.tool_call_id {
        fields["tool_call_id"] = json!(id);
    }
    fields
}

pub(super) fn tool(tool: &Tool) -> Value {
    json!({"type": "function", "function": tool})
}

pub(super) fn completion(model: &str, prompt: &RawPrompt) -> Call {
    let prompt = match prompt {
        RawPrompt::Text(text) => json!(text),
        RawPrompt::Tokens(tokens) => json!(tokens),
    };
    Call::new("completions", json!({"model": model, "prompt": prompt, "stream": true}))
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Chunk<'a> {
    #[serde(borrow)]
    choices: Option<Vec<Choice<'a>>>,
    usage: Option<Usage>,
    x_groq: Option<Groq>,
    timings: Option<Timings>,
    model: Text<'a>,
    object: Text<'a>,
    error: Option<IgnoredAny>,
}

#[derive(Deserialize)]
struct Groq {
    usage: Option<Usage>,
    error: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Choice<'a> {
    #[serde(borrow)]
    delta: Option<Delta<'a>>,
    text: Text<'a>,
    logprobs: Option<Logprobs>,
    finish_reason: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Delta<'a> {
    /// A string, or Mistral's list of parts.
    #[serde(borrow)]
    content: Option<&'a RawValue>,
    refusal: Text<'a>,
    reasoning: Text<'a>,
    reasoning_content: Text<'a>,
    tool_calls: Option<Vec<CallDelta>>,
}

/// Ollama and Cohere send the same.
#[derive(Deserialize)]
pub(super) struct CallDelta {
    index: Option<u32>,
    id: Option<String>,
    #[serde(default)]
    function: Value,
}

impl From<CallDelta> for CallPart {
    fn from(CallDelta { index, id, function }: CallDelta) -> Self {
        let arguments = match &function["arguments"] {
            Value::Null => String::new(),
            Value::String(text) => text.clone(),
            whole => whole.to_string(),
        };
        let name = function["name"].as_str().unwrap_or_default().to_owned();
        Self { index, id: id.unwrap_or_default(), name, arguments }
    }
}

/// A chat has `content`, and a completion the other three.
#[derive(Deserialize)]
struct Logprobs {
    content: Option<Vec<Scored>>,
    tokens: Option<Vec<String>>,
    token_logprobs: Option<Vec<Option<f64>>>,
    top_logprobs: Option<Vec<Option<BTreeMap<String, f64>>>>,
}

/// Ollama sends the same.
#[derive(Deserialize)]
pub(super) struct Scored {
    token: String,
    logprob: Option<f64>,
    top_logprobs: Option<Vec<Scored>>,
}

impl Scored {
    pub(super) fn known(self) -> Option<TokenLogprobs> {
        let top =
            self.top_logprobs.into_iter().flatten().filter_map(|rival| Some((rival.token, rival.logprob?)));
        Some(TokenLogprobs { token: self.token, logprob: self.logprob?, top: top.collect() })
    }
}

impl Logprobs {
    fn all(self) -> Vec<TokenLogprobs> {
        let mut tops = self.top_logprobs.into_iter().flatten();
        let scores = self.tokens.into_iter().flatten().zip(self.token_logprobs.into_iter().flatten());
        let of_completion = scores.filter_map(|(token, logprob)| {
            let mut top: Vec<_> = tops.next().flatten().into_iter().flatten().collect();
            top.sort_by(|one, other| other.1.total_cmp(&one.1));
            Some(TokenLogprobs { token, logprob: logprob?, top })
        });
        self.content.into_iter().flatten().filter_map(Scored::known).chain(of_completion).collect()
    }
}

#[derive(Deserialize)]
struct Usage {
    prompt_tokens: Option<u32>,
    completion_tokens: Option<u32>,
    total_tokens: Option<u32>,
    reasoning_tokens: Option<u32>,
    prompt_tokens_details: Option<Details>,
    completion_tokens_details: Option<Details>,
}

#[derive(Default, Deserialize)]
struct Details {
    cached_tokens: Option<u32>,
    cache_write_tokens: Option<u32>,
    reasoning_tokens: Option<u32>,
}

pub(super) fn event(payload: &[u8]) -> Result<Event<'_>> {
    let chunk: Chunk = parse(payload)?;
    if chunk.error.is_some() || chunk.object.0 == "error" {
        return Err(failure(payload));
    }
    let choice = chunk.choices.into_iter().flatten().next().unwrap_or_default();
    let (groq_usage, groq_error) = chunk.x_groq.map(|groq| (groq.usage, groq.error)).unwrap_or_default();
    let is_failure = |reason: &&str| FAILURES.contains(reason);
    if let Some(reason) = choice.finish_reason.as_deref().filter(is_failure).or(groq_error.as_deref()) {
        return Err(ended_by(reason));
    }
    let delta = choice.delta.unwrap_or_default();
    let mut event = Event {
        text: choice.text.or(delta.refusal).0,
        reasoning: delta.reasoning_content.or(delta.reasoning).0,
        calls: delta.tool_calls.into_iter().flatten().map(CallPart::from).collect(),
        logprobs: choice.logprobs.map(Logprobs::all).unwrap_or_default(),
        counts: chunk.timings.map(Counts::from).unwrap_or_default(),
        model: chunk.model.0,
        finish_reason: choice.finish_reason,
        ..Event::default()
    };
    if let Some(content) = delta.content {
        add_content(&mut event, content.get().as_bytes())?;
    }
    if let Some(usage) = chunk.usage.or(groq_usage) {
        add_usage(&mut event.counts, usage);
    }
    Ok(event)
}

fn add_content<'a>(event: &mut Event<'a>, content: &'a [u8]) -> Result<()> {
    if !content.starts_with(b"[") {
        event.text = parse::<Text>(content)?.or(Text(std::mem::take(&mut event.text))).0;
        return Ok(());
    }
    for part in parse::<Vec<Value>>(content)? {
        let thoughts = part["thinking"].as_array().into_iter().flatten();
        event.reasoning.to_mut().extend(thoughts.filter_map(|thought| thought["text"].as_str()));
        event.text.to_mut().extend(part["text"].as_str());
    }
    Ok(())
}

fn add_usage(counts: &mut Counts, usage: Usage) {
    // Servers that do not count send zeros.
    let prompt = usage.prompt_tokens.filter(|&tokens| tokens > 0);
    let completion = usage.completion_tokens.filter(|&tokens| tokens > 0);
    // Some count reasoning in the total alone.
    let unlisted =
        || usage.total_tokens?.checked_sub(prompt?)?.checked_sub(completion?).filter(|&rest| rest > 0);
    let reasoning = usage.completion_tokens_details.and_then(|details| details.reasoning_tokens);
    let cache = usage.prompt_tokens_details.unwrap_or_default();
    counts.prompt_tokens = prompt.or(counts.prompt_tokens);
    counts.cached_tokens = cache.cached_tokens.or(counts.cached_tokens);
    counts.billing = cache_write(cache.cache_write_tokens);
    counts.output_tokens = completion.map(|tokens| tokens + unlisted().unwrap_or(0)).or(counts.output_tokens);
    counts.reasoning_tokens = reasoning.or(usage.reasoning_tokens).max(unlisted());
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Error;

    #[test]
    fn content_may_be_a_list_of_parts() {
        let parts = br#"{"choices":[{"delta":{"content":[{"thinking":[{"text":"hm"}]},{"text":"yes"}]}}]}"#;
        let event = event(parts).unwrap();
        assert_eq!((&*event.reasoning, &*event.text), ("hm", "yes"));
    }

    #[test]
    fn reasoning_that_only_the_total_shows_is_counted_and_zeros_are_unknown() {
        let counts = |prompt: u32, completion: u32, total: u32| {
            let usage =
                json!({"prompt_tokens": prompt, "completion_tokens": completion, "total_tokens": total});
            let counts = event(json!({"usage": usage}).to_string().as_bytes()).unwrap().counts;
            (counts.prompt_tokens, counts.output_tokens, counts.reasoning_tokens)
        };
        assert_eq!(counts(10, 20, 130), (Some(10), Some(120), Some(100)));
        assert_eq!(counts(10, 20, 30), (Some(10), Some(20), None));
        assert_eq!(counts(0, 0, 0), (None, None, None));
    }

    #[test]
    fn a_flat_error_and_an_aborted_answer_are_failures() {
        let flat = event(br#"{"object":"error","message":"out of memory"}"#);
        assert_eq!(flat.err(), Some(Error::InStream("out of memory".to_owned())));
        for reason in ["abort", "aborted", "server_interrupted"] {
            assert!(event(json!({"choices": [{"finish_reason": reason}]}).to_string().as_bytes()).is_err());
        }
    }

    #[test]
    fn a_completions_logprobs_read_like_a_chats() {
        let chat = br#"{"choices":[{"logprobs":{"content":[{"token":"b","logprob":-1,
            "top_logprobs":[{"token":"b","logprob":-1},{"token":"a","logprob":-2}]}]}}]}"#;
        let completion = br#"{"choices":[{"logprobs":{"tokens":["b"],"token_logprobs":[-1],
            "top_logprobs":[{"a":-2,"b":-1}]}}]}"#;
        let logprobs = event(chat).unwrap().logprobs;
        assert_eq!((logprobs[0].top.len(), &logprobs), (2, &event(completion).unwrap().logprobs));
    }
}
