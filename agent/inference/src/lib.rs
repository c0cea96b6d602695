//! The streaming client. `transport` moves bytes, `framing` cuts them into events, `dialect` knows each API's
//! words, `rules` adds each provider's fields, and `reader` turns timed events into an answer.

mod answering;
mod client;
mod concessions;
mod dialect;
mod discovery;
mod embeddings;
mod error;
mod framing;
mod headers;
mod likelihood;
mod reader;
mod request;
mod retries;
mod rules;
mod sigv4;
mod target;
mod tokenizer;
mod transport;
mod veil;

pub use client::{Client, Patience, Prepared};
pub use error::{Error, Hints, Result};
pub use likelihood::{Rival, ScoredToken};
pub use llmfleet_registry::Api;
pub use reader::{Answer, AnswerReader, Chunk};
pub use request::{Prompt, RawPrompt, Request, Timed};
pub use target::{AwsCredentials, Dialect, Remote, Target};
