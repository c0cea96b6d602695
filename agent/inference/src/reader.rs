//! Builds an answer from a body's bytes and the times at which they arrived.

use crate::dialect::{Event, reported_error};
use crate::{Dialect, Error, Result, framing::Framer};
use llmfleet_common::Timing;

/// Five times what the longest answer that we ask for takes on the wordiest API.
const MAX_BODY_MB: usize = 256;
/// How much of a body is kept to explain one that turns out not to be a stream.
const OPENING_BYTES: usize = 16 << 10;
/// Ollama ends a stream without a word once a token has come this often in a row.
const OLLAMA_REPEAT_LIMIT: usize = 30;

#[derive(Debug, Clone)]
pub struct Answer {
    pub text: String,
    pub reasoning: String,
    pub tool_calls: Vec<llmfleet_common::ToolCall>,
    pub logprobs: Vec<llmfleet_common::TokenLogprobs>,
    /// What `timing` counts from.
    pub sent: std::time::Instant,
    pub timing: Timing,
}

impl Default for Answer {
    fn default() -> Self {
        let (text, reasoning, tool_calls, logprobs, timing) = Default::default();
        Self { text, reasoning, tool_calls, logprobs, sent: std::time::Instant::now(), timing }
    }
}

impl PartialEq for Answer {
    fn eq(&self, other: &Self) -> bool {
        (&self.text, &self.reasoning, &self.timing) == (&other.text, &other.reasoning, &other.timing)
    }
}

/// One event with output. A part of a tool call, or a control token, has neither text nor reasoning.
#[derive(Debug, Clone, Copy)]
pub struct Chunk<'a> {
    /// When its last byte was read.
    pub at: std::time::Instant,
    pub text: &'a str,
    pub reasoning: &'a str,
    /// The answer's tokens so far, where the server counts with each chunk.
    pub tokens: Option<u32>,
}

pub struct AnswerReader {
    framer: Framer,
    so_far: SoFar,
    opening: Vec<u8>,
    body_bytes: usize,
    last_read_us: u64,
    stops_repeats: bool,
}

struct SoFar {
    parse: fn(&[u8]) -> Result<Event>,
    answer: Answer,
    events: usize,
    ended: bool,
    /// The newest chunk, trimmed, and how often it has come in a row.
    repeated: (String, usize),
}

impl AnswerReader {
    pub fn new(dialect: &Dialect) -> Self {
        let so_far = SoFar {
            parse: dialect.event_parser(),
            answer: Answer::default(),
            events: 0,
            ended: false,
            repeated: Default::default(),
        };
        Self {
            framer: Framer::new(dialect.framing()),
            so_far,
            opening: Vec::new(),
            body_bytes: 0,
            last_read_us: 0,
            stops_repeats: matches!(dialect, Dialect::Ollama { .. }),
        }
    }

    /// Takes the bytes that arrived `at_us` after the request was sent.
    pub fn push(&mut self, bytes: &[u8], at_us: u64) -> Result<()> {
        self.last_read_us = at_us;
        self.body_bytes += bytes.len();
        if self.body_bytes > MAX_BODY_MB << 20 {
            return Err(Error::TooLarge { what: "an answer", megabytes: MAX_BODY_MB });
        }
        if self.so_far.events == 0 {
            self.opening.extend(bytes.iter().take(OPENING_BYTES - self.opening.len()));
        }
        self.framer.push(bytes, |payload| self.so_far.add(payload, at_us))
    }

    pub(crate) fn chunks(&self) -> usize {
        self.so_far.answer.timing.chunk_us.len()
    }

    /// Whether the server has said why it stopped. Its counts may still follow.
    pub(crate) fn is_whole(&self) -> bool {
        self.so_far.answer.timing.finish_reason.is_some()
    }

    pub(crate) fn has_ended(&self) -> bool {
        self.so_far.ended
    }

    pub fn finish(mut self) -> Result<Answer> {
        // The last event may lack its blank line. If it does not parse, the body was cut inside it.
        match self.framer.push(b"\n\n", |payload| self.so_far.add(payload, self.last_read_us)) {
            Ok(()) | Err(Error::Malformed(_)) => {}
            Err(error) => return Err(error),
        }
        let SoFar { mut answer, events, ended, repeated, .. } = self.so_far;
        let timing = &mut answer.timing;
        if events == 0 && !self.opening.is_empty() && !self.opening.starts_with(b":") {
            return Err(reported_error(&self.opening).unwrap_or_else(|| Error::malformed(&self.opening)));
        }
        // Gateways close a broken stream with `[DONE]` too, so that alone does not show a whole answer.
        if timing.finish_reason.is_none() && !(ended && timing.output_tokens.is_some()) {
            let gave_up = self.stops_repeats && repeated.1 >= OLLAMA_REPEAT_LIMIT;
            return Err(if gave_up { Error::Repeating } else { Error::Truncated });
        }
        let totals = &timing.chunk_totals;
        let counted = totals.len() == timing.chunk_us.len() && totals.is_sorted_by(|a, b| a < b);
        if !counted {
            timing.chunk_totals.clear();
        }
        Ok(answer)
    }
}

impl SoFar {
    fn add(&mut self, payload: &[u8], at_us: u64) -> Result<()> {
        if self.ended {
            return Ok(());
        }
        let event = (self.parse)(payload)?;
        self.events += 1;
        self.ended = event.last;
        if !event.text.is_empty() || !event.reasoning.is_empty() || event.other_output {
            self.add_chunk(&event, at_us);
        }
        update(&mut self.answer.timing.drafts, event.drafts);
        let timing = &mut self.answer.timing;
        timing.total_us = at_us;
        update(&mut timing.prompt_tokens, event.prompt_tokens);
        update(&mut timing.cached_tokens, event.cached_tokens);
        update(&mut timing.output_tokens, event.output_tokens);
        update(&mut timing.reasoning_tokens, event.reasoning_tokens);
        update(&mut timing.engine, event.engine);
        update(&mut timing.served_model, event.model);
        update(&mut timing.finish_reason, event.finish_reason);
        Ok(())
    }

    fn add_chunk(&mut self, event: &Event, at_us: u64) {
        let Answer { text, reasoning, timing, .. } = &mut self.answer;
        text.push_str(&event.text);
        reasoning.push_str(&event.reasoning);
        timing.chunk_us.push(at_us);
        timing.chunk_bytes.push((event.text.len() + event.reasoning.len()) as u32);
        timing.chunk_totals.extend(event.output_tokens);
        if !event.text.is_empty() || event.other_output {
            timing.first_answer_us.get_or_insert(at_us);
        }
        let piece = if event.text.is_empty() { &event.reasoning } else { &event.text }.trim();
        let (last, times) = &mut self.repeated;
        *times = if last == piece { *times + 1 } else { 1 };
        piece.clone_into(last);
    }
}

fn update<T>(known: &mut Option<T>, newer: Option<T>) {
    if newer.is_some() {
        *known = newer;
    }
}
