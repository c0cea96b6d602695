//! Builds an answer from a body's bytes and the times at which they arrived.

mod shortcut;
pub(crate) mod think;

use crate::dialect::{CallPart, Event, Wire, reported_error};
use crate::{Api, Dialect, Error, Result, framing::Framer};
use llmfleet_common::{Timing, TokenLogprobs, ToolCall};
use shortcut::Shortcut;
use std::time::{Duration, Instant};
use think::Splitter;

/// Five times what the longest answer that we ask for takes on the wordiest API.
const MAX_BODY_MB: usize = 256;
/// How much of a body is kept to explain one that turns out not to be a stream.
const OPENING_BYTES: usize = 16 << 10;
/// Ollama ends a stream without a word once a token has come this often in a row.
const OLLAMA_REPEAT_LIMIT: usize = 30;
const MOST_RESERVED_CHUNKS: u32 = 512;

#[derive(Debug, Clone)]
pub struct Answer {
    pub text: String,
    pub reasoning: String,
    pub tool_calls: Vec<ToolCall>,
    pub logprobs: Vec<TokenLogprobs>,
    /// What `timing` counts from: just before the connection is taken or opened.
    pub sent: Instant,
    pub timing: Timing,
}

impl Default for Answer {
    fn default() -> Self {
        let (text, reasoning, tool_calls, logprobs, timing) = Default::default();
        Self { text, reasoning, tool_calls, logprobs, sent: Instant::now(), timing }
    }
}

/// Whenever they were sent.
impl PartialEq for Answer {
    fn eq(&self, other: &Self) -> bool {
        (&self.text, &self.reasoning, &self.tool_calls, &self.logprobs, &self.timing)
            == (&other.text, &other.reasoning, &other.tool_calls, &other.logprobs, &other.timing)
    }
}

/// One event with output. A part of a tool call, or a control token, has neither text nor reasoning.
#[derive(Debug, Clone, Copy)]
pub struct Chunk<'a> {
    /// When its last byte was read.
    pub at: Instant,
    pub text: &'a str,
    pub reasoning: &'a str,
    /// The answer's tokens so far, where the server counts with each chunk.
    pub tokens: Option<u32>,
    /// No event, but the end of the text, which was held back since a secret starts like it.
    pub is_remainder: bool,
}

pub struct AnswerReader {
    framer: Framer,
    so_far: SoFar,
    opening: Vec<u8>,
    body_bytes: usize,
}

struct SoFar {
    wire: Wire,
    keeps_text: bool,
    shortcut: Shortcut,
    splitter: Splitter,
    answer: Answer,
    /// When the bytes at hand arrived, and how long after sending that was.
    now: (Instant, u64),
    /// The server's number for each tool call.
    call_indexes: Vec<Option<u32>>,
    has_events: bool,
    ended: bool,
    /// The newest chunk, trimmed, and how often it has come in a row.
    repeated: (String, usize),
}

impl AnswerReader {
    /// For what [`Client::generate`](crate::Client::generate) asks of the dialect.
    pub fn new(dialect: &Dialect) -> Self {
        match dialect {
            Dialect::LlamaCpp => Self::sent_now(Wire::LlamaCompletion, false, true, 0),
            _ => Self::of(dialect.provider().map(|provider| provider.api).unwrap_or_default()),
        }
    }

    pub fn of(api: Api) -> Self {
        Self::sent_now(Wire::Api(api), true, true, 0)
    }

    pub(crate) fn sent_now(wire: Wire, is_chat: bool, keeps_text: bool, max_tokens: u32) -> Self {
        let mut answer = Answer::default();
        let chunks = max_tokens.min(MOST_RESERVED_CHUNKS) as usize;
        answer.timing.chunk_us.reserve(chunks);
        answer.timing.chunk_bytes.reserve(chunks);
        let so_far = SoFar {
            wire,
            keeps_text,
            shortcut: Shortcut::default(),
            splitter: if is_chat { Splitter::default() } else { Splitter::off() },
            now: (answer.sent, 0),
            answer,
            call_indexes: Vec::new(),
            has_events: false,
            ended: false,
            repeated: Default::default(),
        };
        Self { framer: Framer::new(wire.framing()), so_far, opening: Vec::new(), body_bytes: 0 }
    }

    pub(crate) fn sent(&self) -> Instant {
        self.so_far.answer.sent
    }

    /// Takes the bytes that arrived `at_us` after the request was sent.
    pub fn push(&mut self, bytes: &[u8], at_us: u64) -> Result<()> {
        self.push_at(bytes, self.sent() + Duration::from_micros(at_us), &mut |_| {})
    }

    pub(crate) fn push_at(
        &mut self,
        bytes: &[u8],
        at: Instant,
        on_chunk: &mut dyn FnMut(Chunk<'_>),
    ) -> Result<()> {
        self.so_far.now = (at, (at - self.sent()).as_micros() as u64);
        self.body_bytes += bytes.len();
        if self.body_bytes > MAX_BODY_MB << 20 {
            return Err(Error::TooLarge { what: "an answer", megabytes: MAX_BODY_MB });
        }
        self.framer.push(bytes, |payload| self.so_far.add(payload, on_chunk))?;
        if !self.so_far.has_events {
            self.opening.extend(bytes.iter().take(OPENING_BYTES - self.opening.len()));
        }
        Ok(())
    }

    /// The chunks so far, whether the server has said why it stopped, and whether it has said all.
    pub(crate) fn progress(&self) -> (usize, bool, bool) {
        let timing = &self.so_far.answer.timing;
        (timing.chunk_us.len(), timing.finish_reason.is_some(), self.so_far.ended)
    }

    pub fn finish(self) -> Result<Answer> {
        self.finish_with(&mut |_| {})
    }

    pub(crate) fn finish_with(mut self, on_chunk: &mut dyn FnMut(Chunk<'_>)) -> Result<Answer> {
        // If the last event does not parse, the body was cut inside it.
        match self.framer.finish(|payload| self.so_far.add(payload, on_chunk)) {
            Ok(()) | Err(Error::Malformed(_)) => {}
            Err(error) => return Err(error),
        }
        let SoFar { mut answer, has_events, ended, repeated, splitter, keeps_text, wire, .. } = self.so_far;
        let timing = &mut answer.timing;
        if !has_events && !self.opening.is_empty() && !self.opening.starts_with(b":") {
            return Err(reported_error(&self.opening).unwrap_or_else(|| Error::malformed(&self.opening)));
        }
        // Gateways close a broken stream with `[DONE]` too, so neither that nor a running count shows a whole answer.
        let has_last_count = timing.output_tokens.is_some()
            && (timing.chunk_totals.is_empty() || wire == Wire::LlamaCompletion);
        if timing.finish_reason.is_none() && !(ended && has_last_count) {
            return Err(if repeated.1 >= OLLAMA_REPEAT_LIMIT { Error::Repeating } else { Error::Truncated });
        }
        let totals = &timing.chunk_totals;
        let counted = totals.len() == timing.chunk_us.len() && totals.is_sorted_by(|a, b| a < b);
        // A summary of the reasoning does not arrive at the pace of the tokens that are counted with it.
        if !counted || (timing.hides_reasoning() && timing.reasoning_chunks() > 0) {
            timing.chunk_totals.clear();
        }
        if keeps_text {
            let held = splitter.finish();
            answer.text.push_str(&held.text);
            answer.reasoning.push_str(&held.reasoning);
        }
        for (number, call) in answer.tool_calls.iter_mut().enumerate() {
            if call.id.is_empty() {
                call.id = format!("call_{number}");
            }
            if call.arguments.is_empty() {
                call.arguments = "{}".into();
            }
        }
        Ok(answer)
    }
}

impl SoFar {
    fn add(&mut self, payload: &[u8], on_chunk: &mut dyn FnMut(Chunk<'_>)) -> Result<()> {
        if self.ended {
            return Ok(());
        }
        if let Some(piece) = self.shortcut.text_in(payload) {
            let (text, reasoning) = if self.shortcut.is_reasoning { ("", piece) } else { (piece, "") };
            self.add_chunk(text, reasoning, false, None, on_chunk);
        } else {
            self.add_parsed(payload, on_chunk)?;
        }
        self.answer.timing.total_us = self.now.1;
        Ok(())
    }

    fn add_parsed(&mut self, payload: &[u8], on_chunk: &mut dyn FnMut(Chunk<'_>)) -> Result<()> {
        let event = self.wire.event(payload)?;
        self.shortcut.learn(payload, &event);
        let Event { text, reasoning, calls, logprobs, other_output, counts, model, finish_reason, last } =
            event;
        (self.has_events, self.ended) = (true, last);
        let other_output = other_output || !calls.is_empty();
        if !text.is_empty() || !reasoning.is_empty() || other_output {
            self.add_chunk(&text, &reasoning, other_output, counts.output_tokens, on_chunk);
        }
        if self.keeps_text {
            calls.into_iter().for_each(|part| self.add_to_call(part));
            self.answer.logprobs.extend(logprobs);
        }
        let timing = &mut self.answer.timing;
        update(&mut timing.drafts, counts.drafts);
        update(&mut timing.prompt_tokens, counts.prompt_tokens);
        update(&mut timing.cached_tokens, counts.cached_tokens);
        update(&mut timing.output_tokens, counts.output_tokens);
        update(&mut timing.reasoning_tokens, counts.reasoning_tokens);
        timing.billing = counts.billing.unwrap_or(timing.billing);
        update(&mut timing.engine, counts.engine);
        update(&mut timing.finish_reason, finish_reason.filter(|reason| !reason.is_empty()));
        if !model.is_empty() && timing.served_model.as_deref() != Some(&model) {
            timing.served_model = Some(model.into_owned());
        }
        Ok(())
    }

    fn add_chunk(
        &mut self,
        written: &str,
        reasoning: &str,
        other_output: bool,
        tokens: Option<u32>,
        on_chunk: &mut dyn FnMut(Chunk<'_>),
    ) {
        let ((at, at_us), answer) = (self.now, &mut self.answer);
        answer.timing.chunk_us.push(at_us);
        answer.timing.chunk_bytes.push((written.len() + reasoning.len()) as u32);
        answer.timing.chunk_totals.extend(tokens);
        if self.wire == Wire::Api(Api::Ollama) {
            let piece = if written.is_empty() { reasoning } else { written }.trim();
            let (last, times) = &mut self.repeated;
            *times = if last == piece { *times + 1 } else { 1 };
            piece.clone_into(last);
        }
        let mut split = self.splitter.split(written);
        if split.opens {
            answer.text.clear();
            answer.timing.first_answer_us = None;
        }
        if !split.text.is_empty() || other_output {
            answer.timing.first_answer_us.get_or_insert(at_us);
        }
        let reasoning = if split.reasoning.is_empty() {
            reasoning
        } else {
            split.reasoning.insert_str(0, reasoning);
            &split.reasoning
        };
        if self.keeps_text {
            answer.text.push_str(&split.text);
            answer.reasoning.push_str(reasoning);
        }
        on_chunk(Chunk { at, text: &split.text, reasoning, tokens, is_remainder: false });
    }

    /// Some servers give every call the same index, and a new id.
    fn add_to_call(&mut self, part: CallPart) {
        let calls = &mut self.answer.tool_calls;
        let is_same = |place: &usize| match &calls[*place].id {
            id if id.is_empty() || part.id.is_empty() => part.index.is_some() || part.name.is_empty(),
            id => *id == part.id,
        };
        match self.call_indexes.iter().rposition(|index| *index == part.index).filter(is_same) {
            Some(place) => {
                calls[place].arguments.push_str(&part.arguments);
                if !part.name.is_empty() {
                    calls[place].name = part.name;
                }
            }
            None => {
                self.call_indexes.push(part.index);
                calls.push(ToolCall { id: part.id, name: part.name, arguments: part.arguments });
            }
        }
    }
}

fn update<T>(known: &mut Option<T>, newer: Option<T>) {
    if newer.is_some() {
        *known = newer;
    }
}
