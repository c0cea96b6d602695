//! Each API's words for a request and for the events of its answer. Nothing here has a socket or a clock.

pub(crate) mod llama_cpp;
pub(crate) mod ollama;
pub(crate) mod openai;

use crate::{Dialect, Error, Result, error::message_in, framing::Framing};
use llmfleet_common::{Drafts, EngineTimings};
use serde::{Deserialize, de::IgnoredAny};
use serde_json::{Value, json};

/// A POST, relative to the target's URL.
pub(crate) struct Call {
    pub(crate) path: &'static str,
    pub(crate) body: Value,
}

/// What one event of a stream said. A later event's `Some` replaces an earlier one's.
#[derive(Default)]
pub(crate) struct Event {
    pub(crate) text: String,
    pub(crate) reasoning: String,
    /// Output that is neither, such as a control token or part of a tool call.
    pub(crate) other_output: bool,
    pub(crate) prompt_tokens: Option<u32>,
    pub(crate) cached_tokens: Option<u32>,
    /// So far.
    pub(crate) output_tokens: Option<u32>,
    pub(crate) reasoning_tokens: Option<u32>,
    pub(crate) engine: Option<EngineTimings>,
    pub(crate) drafts: Option<Drafts>,
    pub(crate) model: Option<String>,
    /// The answer is whole, though its counts may follow.
    pub(crate) finish_reason: Option<String>,
    /// Nothing follows.
    pub(crate) last: bool,
}

impl Dialect {
    pub(crate) fn framing(&self) -> Framing {
        match self {
            Self::OpenAi | Self::Served { .. } | Self::LlamaCpp => Framing::ServerSentEvents,
            Self::Ollama { .. } => Framing::JsonLines,
        }
    }

    pub(crate) fn event_parser(&self) -> fn(&[u8]) -> Result<Event> {
        match self {
            Self::OpenAi | Self::Served { .. } => openai::event,
            Self::LlamaCpp => llama_cpp::event,
            Self::Ollama { .. } => ollama::event,
        }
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

fn from_user(text: &str) -> Value {
    json!([{"role": "user", "content": text}])
}
