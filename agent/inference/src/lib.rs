//! The streaming client. `client` moves bytes, `framing` cuts them into events, `dialect` knows each API's
//! words, and `reader` turns timed events into an answer.

mod client;
mod dialect;
mod error;
mod framing;
mod reader;
mod request;
mod target;

pub use client::{Client, Patience, Prepared, Rival, ScoredToken};
pub use error::{Error, Result};
pub use reader::{Answer, AnswerReader, Chunk};
pub use request::{Prompt, RawPrompt, Request, Timed};
pub use target::{Dialect, Target};
