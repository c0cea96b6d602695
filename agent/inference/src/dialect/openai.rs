//! OpenAI's chat completions, as the many compatible servers speak them.

use super::{Call, Event, failure, from_user, llama_cpp::Timings, parse};
use crate::{Error, Result};
use serde::{Deserialize, de::IgnoredAny};
use serde_json::{Value, json};

/// Fields that a request can do without. `max_tokens` gives way to `max_completion_tokens`, which is not
/// the first choice because some servers ignore it in silence.
const OPTIONAL_FIELDS: [&str; 4] = ["ignore_eos", "max_tokens", "temperature", "stream_options"];

pub(crate) fn generate(model: &str, text: &str, max_tokens: u32, rejected: &[&str]) -> Call {
    let mut body = json!({"model": model, "messages": from_user(text), "stream": true});
    let values = [json!(true), json!(max_tokens), json!(0), json!({"include_usage": true})];
    for (field, value) in OPTIONAL_FIELDS.into_iter().zip(values) {
        if !rejected.contains(&field) {
            body[field] = value;
        } else if field == "max_tokens" {
            body["max_completion_tokens"] = value;
        }
    }
    Call { path: "chat/completions", body }
}

/// The field, not yet given up, that `error` most likely objects to.
pub(crate) fn rejected_field(error: &Error, rejected: &[&str]) -> Option<&'static str> {
    let Error::Refused { status: 400 | 422, message, .. } = error else { return None };
    let message = message.to_lowercase();
    let mut sent = OPTIONAL_FIELDS.into_iter().filter(|field| !rejected.contains(field));
    let named = sent.clone().find(|field| message.contains(field));
    // A refusal that names nothing is put down to the one field that is not OpenAI's own.
    let vague = !["model", "key"].iter().any(|word| message.contains(word));
    named.or(sent.find(|&field| vague && field == "ignore_eos")).filter(|_| error.beyond_context().is_none())
}

#[derive(Deserialize)]
struct Chunk {
    choices: Option<Vec<Choice>>,
    usage: Option<Usage>,
    timings: Option<Timings>,
    model: Option<String>,
    object: Option<String>,
    error: Option<IgnoredAny>,
}

#[derive(Default, Deserialize)]
struct Choice {
    delta: Option<Delta>,
    finish_reason: Option<String>,
}

#[derive(Default, Deserialize)]
struct Delta {
    /// A string, or Mistral's list of parts.
    #[serde(default)]
    content: Value,
    reasoning: Option<String>,
    reasoning_content: Option<String>,
    tool_calls: Option<Vec<IgnoredAny>>,
}

#[derive(Default, Deserialize)]
struct Usage {
    prompt_tokens: Option<u32>,
    completion_tokens: Option<u32>,
    total_tokens: Option<u32>,
    reasoning_tokens: Option<u32>,
    prompt_tokens_details: Option<Details>,
    completion_tokens_details: Option<Details>,
}

#[derive(Deserialize)]
struct Details {
    cached_tokens: Option<u32>,
    reasoning_tokens: Option<u32>,
}

pub(super) fn event(payload: &[u8]) -> Result<Event> {
    if payload == b"[DONE]" {
        return Ok(Event { last: true, ..Event::default() });
    }
    let chunk: Chunk = parse(payload)?;
    if chunk.error.is_some() || chunk.object.as_deref() == Some("error") {
        return Err(failure(payload));
    }
    let choice = chunk.choices.into_iter().flatten().next().unwrap_or_default();
    if let Some(reason @ ("error" | "abort")) = choice.finish_reason.as_deref() {
        return Err(Error::InStream(format!("it ended the answer with the reason `{reason}`")));
    }
    let delta = choice.delta.unwrap_or_default();
    let mut event = Event {
        reasoning: delta
            .reasoning_content
            .filter(|text| !text.is_empty())
            .or(delta.reasoning)
            .unwrap_or_default(),
        other_output: delta.tool_calls.is_some_and(|calls| !calls.is_empty()),
        model: chunk.model.filter(|model| !model.is_empty()),
        finish_reason: choice.finish_reason.filter(|reason| !reason.is_empty()),
        ..chunk.timings.map(Event::from).unwrap_or_default()
    };
    add_content(&mut event, delta.content);
    add_usage(&mut event, chunk.usage.unwrap_or_default());
    Ok(event)
}

fn add_content(event: &mut Event, content: Value) {
    match content {
        Value::String(text) => event.text = text,
        Value::Array(parts) => {
            for part in parts {
                let thoughts = part["thinking"].as_array().into_iter().flatten();
                event.reasoning.extend(thoughts.filter_map(|thought| thought["text"].as_str()));
                event.text.extend(part["text"].as_str());
            }
        }
        _ => {}
    }
}

fn add_usage(event: &mut Event, usage: Usage) {
    // Servers that do not count send zeros.
    let prompt = usage.prompt_tokens.filter(|&tokens| tokens > 0);
    let completion = usage.completion_tokens.filter(|&tokens| tokens > 0);
    // Some count reasoning in the total alone.
    let unlisted =
        || usage.total_tokens?.checked_sub(prompt?)?.checked_sub(completion?).filter(|&rest| rest > 0);
    let reasoning = usage.completion_tokens_details.and_then(|details| details.reasoning_tokens);
    let cached = usage.prompt_tokens_details.and_then(|details| details.cached_tokens);
    event.prompt_tokens = prompt.or(event.prompt_tokens);
    event.cached_tokens = cached.or(event.cached_tokens);
    event.output_tokens = completion.map(|tokens| tokens + unlisted().unwrap_or(0)).or(event.output_tokens);
    event.reasoning_tokens = reasoning.or(usage.reasoning_tokens).max(unlisted());
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(chunk: Value) -> Result<Event> {
        event(chunk.to_string().as_bytes())
    }

    #[test]
    fn content_may_be_a_list_of_parts() {
        let content =
            json!([{"type": "thinking", "thinking": [{"text": "hm"}]}, {"type": "text", "text": "yes"}]);
        let event = read(json!({"choices": [{"delta": {"content": content}}]})).unwrap();
        assert_eq!((event.reasoning.as_str(), event.text.as_str()), ("hm", "yes"));
    }

    #[test]
    fn reasoning_that_only_the_total_shows_is_counted_and_zeros_are_unknown() {
        let counts = |prompt: u32, completion: u32, total: u32| {
            let usage =
                json!({"prompt_tokens": prompt, "completion_tokens": completion, "total_tokens": total});
            let event = read(json!({"usage": usage})).unwrap();
            (event.prompt_tokens, event.output_tokens, event.reasoning_tokens)
        };
        assert_eq!(counts(10, 20, 130), (Some(10), Some(120), Some(100)));
        assert_eq!(counts(10, 20, 30), (Some(10), Some(20), None));
        assert_eq!(counts(0, 0, 0), (None, None, None));
    }

    #[test]
    fn a_flat_error_and_an_aborted_answer_are_failures() {
        let flat = read(json!({"object": "error", "message": "out of memory"}));
        assert_eq!(flat.err(), Some(Error::InStream("out of memory".to_owned())));
        assert!(read(json!({"choices": [{"finish_reason": "abort"}]})).is_err());
    }

    #[test]
    fn only_a_refusal_of_a_field_gives_one_up() {
        let blamed = |message: &str, rejected: &[&str]| {
            rejected_field(
                &Error::Refused { url: String::new(), status: 400, message: message.into() },
                rejected,
            )
        };
        assert_eq!(blamed("'temperature' is not supported with this model", &[]), Some("temperature"));
        assert_eq!(blamed("bad request", &[]), Some("ignore_eos"));
        assert_eq!(blamed("bad request", &["ignore_eos"]), None);
        assert_eq!(blamed("no such model", &[]), None);
        assert_eq!(blamed("max_tokens exceeds the context length", &[]), None);
    }
}
