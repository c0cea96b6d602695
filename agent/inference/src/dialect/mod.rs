//! Each API's words for a request and for the events of its answer. Nothing here has a socket or a clock.

mod anthropic;
mod bedrock;
mod cohere;
pub(crate) mod gemini;
pub(crate) mod llama_cpp;
mod ollama;
mod openai;

use crate::{Api, Error, RawPrompt, Result, error::message_in, framing::Framing};
use llmfleet_common::{Billing, Chat, Drafts, EngineTimings, Message, Role, TokenLogprobs, ToolCall};
use serde::{Deserialize, Deserializer, de::IgnoredAny};
use serde_json::{Value, json};
use std::borrow::Cow;

/// A POST, relative to the target's URL.
pub(crate) struct Call {
    pub(crate) path: String,
    pub(crate) body: Value,
}

impl Call {
    pub(crate) fn new(path: impl Into<String>, body: Value) -> Self {
        Self { path: path.into(), body }
    }
}

/// An API's names for the settings of sampling, dotted where they are nested.
pub(crate) struct Names {
    pub(crate) max_tokens: &'static str,
    pub(crate) temperature: &'static str,
    pub(crate) top_p: &'static str,
    pub(crate) stop: &'static str,
    pub(crate) seed: Option<&'static str>,
}

pub(crate) fn names(api: Api) -> &'static Names {
    match api {
        Api::OpenAi | Api::Completions | Api::Cohere => &openai::NAMES,
        Api::Ollama => &ollama::NAMES,
        Api::Anthropic => &anthropic::NAMES,
        Api::Gemini => &gemini::NAMES,
        Api::Bedrock => &bedrock::NAMES,
    }
}

/// The model, the messages and the tools.
pub(crate) fn chat(api: Api, model: &str, chat: &Chat) -> Result<Call> {
    Ok(match api {
        Api::OpenAi => Call::new("chat/completions", openai::chat(model, chat)),
        Api::Completions if !chat.tools.is_empty() => return Err(Error::Unsupported("call tools")),
        Api::Completions => {
            let texts: Vec<_> = chat.messages.iter().map(|message| message.content.as_str()).collect();
            openai::completion(model, &RawPrompt::Text(texts.join("\n\n")))
        }
        Api::Ollama => ollama::chat(model, chat),
        Api::Anthropic => anthropic::chat(model, chat),
        Api::Gemini => gemini::chat(model, chat),
        Api::Cohere => Call::new("chat", openai::chat(model, chat)),
        Api::Bedrock => bedrock::chat(model, chat),
    })
}

pub(crate) fn completion(api: Api, model: &str, prompt: &RawPrompt) -> Result<Call> {
    match (api, prompt) {
        (Api::OpenAi | Api::Completions, _) => Ok(openai::completion(model, prompt)),
        (Api::Ollama, RawPrompt::Text(text)) => Ok(ollama::completion(model, text)),
        (Api::Ollama, RawPrompt::Tokens(_)) => Err(Error::NoTokenizer),
        _ => Err(Error::Unsupported("continue a text without a chat template")),
    }
}

/// The form of a stream.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Wire {
    Api(Api),
    LlamaCompletion,
}

impl Wire {
    pub(crate) fn framing(self) -> Framing {
        match self {
            Self::Api(Api::Ollama) => Framing::JsonLines,
            Self::Api(Api::Bedrock) => Framing::EventStream,
            _ => Framing::ServerSentEvents,
        }
    }

    pub(crate) fn event(self, payload: &[u8]) -> Result<Event<'_>> {
        match self {
            _ if payload == b"[DONE]" => Ok(Event { last: true, ..Event::default() }),
            Self::Api(Api::OpenAi | Api::Completions) => openai::event(payload),
            Self::Api(Api::Ollama) => ollama::event(payload),
            Self::Api(Api::Anthropic) => anthropic::event(payload),
            Self::Api(Api::Gemini) => gemini::event(payload),
            Self::Api(Api::Cohere) => cohere::event(payload),
            Self::Api(Api::Bedrock) => bedrock::event(payload),
            Self::LlamaCompletion => llama_cpp::event(payload),
        }
    }
}

/// What one event of a stream said. A later event's `Some` replaces an earlier one's.
#[derive(Default)]
pub(crate) struct Event<'a> {
    pub(crate) text: Cow<'a, str>,
    pub(crate) reasoning: Cow<'a, str>,
    pub(crate) calls: Vec<CallPart>,
    pub(crate) logprobs: Vec<TokenLogprobs>,
    /// Output that is none of those, such as a control token.
    pub(crate) other_output: bool,
    pub(crate) counts: Counts,
    pub(crate) model: Cow<'a, str>,
    /// The answer is whole, though its counts may follow.
    pub(crate) finish_reason: Option<String>,
    /// Nothing follows.
    pub(crate) last: bool,
}

#[derive(Default, PartialEq)]
pub(crate) struct Counts {
    pub(crate) prompt_tokens: Option<u32>,
    pub(crate) cached_tokens: Option<u32>,
    /// So far.
    pub(crate) output_tokens: Option<u32>,
    pub(crate) reasoning_tokens: Option<u32>,
    pub(crate) engine: Option<EngineTimings>,
    pub(crate) drafts: Option<Drafts>,
    pub(crate) billing: Option<Billing>,
}

/// A tool call, or the next piece of one.
#[derive(Default)]
pub(crate) struct CallPart {
    pub(crate) index: Option<u32>,
    pub(crate) id: String,
    pub(crate) name: String,
    pub(crate) arguments: String,
}

impl Event<'_> {
    /// Its text, and whether that is reasoning, if it says nothing else.
    pub(crate) fn only_text(&self) -> Option<(&str, bool)> {
        let says_more = !self.calls.is_empty() || !self.logprobs.is_empty() || self.other_output;
        if says_more || self.counts != Counts::default() || self.finish_reason.is_some() || self.last {
            return None;
        }
        match (self.text.is_empty(), self.reasoning.is_empty()) {
            (false, true) => Some((&self.text, false)),
            (true, false) => Some((&self.reasoning, true)),
            _ => None,
        }
    }
}

/// A string that is not copied where it has no escapes. Null and absent are empty.
#[derive(Default)]
struct Text<'a>(Cow<'a, str>);

impl<'de: 'a, 'a> Deserialize<'de> for Text<'a> {
    fn deserialize<D: Deserializer<'de>>(json: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        struct Borrowed<'a>(#[serde(borrow)] Cow<'a, str>);
        Ok(Self(Option::<Borrowed>::deserialize(json)?.map(|text| text.0).unwrap_or_default()))
    }
}

impl<'a> Text<'a> {
    fn or(self, other: Self) -> Self {
        if self.0.is_empty() { other } else { self }
    }
}

pub(crate) fn parse<'a, T: Deserialize<'a>>(json: &'a [u8]) -> Result<T> {
    serde_json::from_slice(json).map_err(|_| Error::malformed(json))
}

/// The failure that a body with status 200 reports, if it is a bare error object.
pub(crate) fn reported_error(body: &[u8]) -> Option<Error> {
    #[derive(Deserialize)]
    struct Body {
        error: Option<IgnoredAny>,
    }
    parse::<Body>(body).ok()?.error.map(|_| failure(body))
}

fn failure(event: &[u8]) -> Error {
    Error::InStream(message_in(event))
}

fn ended_by(reason: &str) -> Error {
    Error::InStream(format!("it ended the answer with the reason `{reason}`"))
}

/// For the APIs that count cached tokens apart from the rest. Servers that do not count send zeros.
fn whole_prompt(uncached: Option<u32>, cached: [Option<u32>; 2]) -> Option<u32> {
    Some(cached.into_iter().flatten().fold(uncached?, u32::saturating_add)).filter(|tokens| *tokens > 0)
}

fn cache_write(tokens: Option<u32>) -> Option<Billing> {
    tokens.map(|tokens| Billing { written_to_cache: tokens.into(), ..Billing::default() })
}

/// For the APIs that take it apart from the messages.
fn system_prompt(chat: &Chat) -> Option<String> {
    let system = chat.messages.iter().filter(|message| message.role == Role::System);
    let texts: Vec<_> = system.map(|message| message.content.as_str()).collect();
    (!texts.is_empty()).then(|| texts.join("\n\n"))
}

/// For the APIs in which two sides take turns, and a tool's result is the user's word.
fn turns(chat: &Chat, assistant: &str, key: &str, blocks: impl Fn(&Message) -> Vec<Value>) -> Vec<Value> {
    let spoken: Vec<_> = chat.messages.iter().filter(|message| message.role != Role::System).collect();
    let is_models = |message: &Message| message.role == Role::Assistant;
    let turn = |messages: &[&Message]| {
        let blocks: Vec<_> = messages.iter().flat_map(|message| blocks(message)).collect();
        json!({"role": if is_models(messages[0]) { assistant } else { "user" }, key: blocks})
    };
    spoken.chunk_by(|one, other| is_models(one) == is_models(other)).map(turn).collect()
}

/// An empty text is refused beside a call.
fn text_and_calls(message: &Message, text: Value, call: impl Fn(&ToolCall) -> Value) -> Vec<Value> {
    let has_text = !message.content.is_empty() || message.tool_calls.is_empty();
    has_text.then_some(text).into_iter().chain(message.tool_calls.iter().map(call)).collect()
}

/// For the APIs that take an object, whatever the model wrote.
fn arguments_of(call: &ToolCall) -> Value {
    Value::Object(serde_json::from_str(&call.arguments).unwrap_or_default())
}

/// For the APIs that name a result's tool in place of its call.
fn tool_answered_by<'a>(result: &Message, chat: &'a Chat) -> Option<&'a str> {
    let earlier = chat.messages.iter().take_while(|message| !std::ptr::eq(*message, result));
    let calls = earlier.flat_map(|message| &message.tool_calls);
    calls.filter(|call| Some(&call.id) == result.tool_call_id.as_ref()).last().map(|call| call.name.as_str())
}
