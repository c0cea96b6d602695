//! A mock's timings and switches.

use crate::{Asked, Said, Script};
use std::{sync::Arc, time::Duration};

#[derive(Debug, Clone)]
pub struct Behavior {
    /// Before the first token, on top of the prefill.
    pub delay: Duration,
    /// Uncached prompt tokens read a second.
    pub prefill_tps: f64,
    pub per_token: Duration,
    pub tokens_per_chunk: u32,
    /// What the chat template adds before the user's message.
    pub template_tokens: u32,
    /// Cuts words into tokens of this many letters, as an unknown tokenizer would.
    pub letters_per_token: usize,
    /// A request that needs more is refused.
    pub context: u32,
    /// Reads only this much of a prompt, and says nothing.
    pub truncate_at: Option<u32>,
    /// Where each answer ends, whatever was asked. Requests take these in turn, round and round.
    pub stop_at: Vec<u32>,
    /// Reports that every token was drafted, and that three in four were kept, or all of a forced answer.
    pub drafts: bool,
    pub sends_usage: bool,
    /// Request fields that get a 400.
    pub rejects: Vec<&'static str>,
    /// The bearer key. A wrong one is quoted in the 401.
    pub key: Option<String>,
    pub fault: Option<Fault>,
    /// Spares shorter prompts the fault, such as those of a warm-up.
    pub fault_from_prompt_tokens: u32,
    /// What to say. [`Self::replying`] and [`Self::with_replies`] set it.
    pub script: Option<Script>,
}

#[derive(Debug, Clone)]
pub enum Fault {
    Status(u16, String),
    Redirect(String),
    /// A 200 with this body, each piece after its pause.
    Replay(Vec<(Duration, Vec<u8>)>),
    /// An error event, after this many chunks.
    ErrorAfter(usize),
    /// The connection breaks.
    CutAfter(usize),
    /// Only comments follow.
    StallAfter(usize),
    /// The process exits. For [`llama_server_main`](crate::llama_server_main) alone.
    ExitAfter(usize),
    IgnoresLimit,
}

impl Default for Behavior {
    fn default() -> Self {
        Self {
            delay: Duration::from_millis(5),
            prefill_tps: 20_000.0,
            per_token: Duration::from_millis(2),
            tokens_per_chunk: 1,
            template_tokens: 6,
            letters_per_token: usize::MAX,
            context: u32::MAX,
            truncate_at: None,
            stop_at: Vec::new(),
            drafts: false,
            sends_usage: true,
            rejects: Vec::new(),
            key: None,
            fault: None,
            fault_from_prompt_tokens: 0,
            script: None,
        }
    }
}

impl Behavior {
    /// Says what `reply` gives, a text or a [`Said`], without delay.
    pub fn replying<Reply: Into<Said>>(reply: impl Fn(&Asked) -> Reply + Send + Sync + 'static) -> Self {
        let script = Some(Script(Arc::new(move |asked| reply(asked).into())));
        Self { script, delay: Duration::ZERO, per_token: Duration::ZERO, prefill_tps: 1e9, ..Self::default() }
    }

    /// Says the first reply whose words are in the last message, or else nothing.
    pub fn with_replies(replies: impl IntoIterator<Item = (impl Into<String>, impl Into<Said>)>) -> Self {
        let replies: Vec<(String, Said)> =
            replies.into_iter().map(|(words, said)| (words.into(), said.into())).collect();
        Self::replying(move |asked| {
            let found = replies.iter().find(|(words, _)| asked.last().contains(words));
            found.map(|(_, said)| said.clone()).unwrap_or_default()
        })
    }

    pub(crate) fn tokenize(&self, text: &str) -> Vec<u32> {
        let pieces = text.split_whitespace().flat_map(|word| word.as_bytes().chunks(self.letters_per_token));
        let id =
            |piece: &[u8]| piece.iter().fold(0u32, |id, &byte| id.wrapping_mul(16_777_619) ^ u32::from(byte));
        pieces.map(id).collect()
    }

    pub(crate) fn apply_template(&self, message: &str) -> String {
        format!("{}{message}", "# ".repeat(self.template_tokens as usize))
    }
}
