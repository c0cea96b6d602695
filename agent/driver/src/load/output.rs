//! How many tokens arrived in a stretch of time. A server counts tokens only when an answer ends, so each
//! answer's count is shared out among its chunks.

use llmfleet_common::{LoadOutput, Timing};

/// Up to this mean, chunks hold one token each, and their lengths say nothing more.
const SINGLE_TOKEN_CHUNKS: f64 = 1.1;

/// Seconds count from the level's start.
#[derive(Clone, Copy)]
pub(super) struct Arrival {
    pub(super) at_s: f64,
    pub(super) chars: u32,
}

/// The streamed tokens of some answers, and what held them.
#[derive(Clone, Copy, Default)]
pub(super) struct Density {
    tokens: u64,
    chunks: u64,
    chars: u64,
}

impl Density {
    /// An answer without a count adds nothing.
    pub(super) fn add(&mut self, timing: &Timing, chars: u64) {
        if let Some(tokens) = timing.output_tokens {
            self.tokens += u64::from(tokens - hidden_tokens(timing));
            self.chunks += timing.chunk_us.len() as u64;
            self.chars += chars;
        }
    }

    pub(super) fn or(self, other: Self) -> Self {
        if self.chunks > 0 { self } else { other }
    }

    pub(super) fn tokens_per_chunk(self) -> f64 {
        if self.chunks > 0 && self.tokens > 0 { self.tokens as f64 / self.chunks as f64 } else { 1.0 }
    }

    pub(super) fn tokens_in(self, chunks: u64, chars: u64) -> Option<f64> {
        let is_by_length = self.tokens_per_chunk() > SINGLE_TOKEN_CHUNKS && self.chars > 0;
        let (part, all) = if is_by_length { (chars, self.chars) } else { (chunks, self.chunks) };
        (all > 0).then(|| self.tokens as f64 * part as f64 / all as f64)
    }
}

fn hidden_tokens(timing: &Timing) -> u32 {
    timing.reasoning_tokens.min(timing.output_tokens).filter(|_| timing.hides_reasoning()).unwrap_or(0)
}

/// One request that did not fail.
pub(super) struct Flow<'a> {
    sent_s: f64,
    ended_s: f64,
    arrivals: &'a [Arrival],
    /// Empty for a request that was cut or not counted.
    density: Density,
    hidden_tokens: u32,
}

impl<'a> Flow<'a> {
    pub(super) fn new(sent_s: f64, ended_s: f64, arrivals: &'a [Arrival], timing: Option<&Timing>) -> Self {
        let mut density = Density::default();
        timing.inspect(|timing| density.add(timing, chars_of(arrivals)));
        Self { sent_s, ended_s, arrivals, density, hidden_tokens: timing.map_or(0, hidden_tokens) }
    }

    /// What arrived after `from_s`, up to `to_s`.
    pub(super) fn between(&self, from_s: f64, to_s: f64) -> LoadOutput {
        let until = |at_s: f64| self.arrivals.partition_point(|arrival| arrival.at_s <= at_s);
        let arrived = self.arrivals.get(until(from_s)..until(to_s)).unwrap_or_default();
        let (chunks, chars) = (arrived.len() as u64, chars_of(arrived));
        let overlap = |end_s: f64| (end_s.min(to_s) - self.sent_s.max(from_s)).max(0.0);
        // Hidden reasoning is taken to fill the wait for the first chunk.
        let shown_s = self.arrivals.first().map_or(self.ended_s, |first| first.at_s);
        let hidden = (self.hidden_tokens > 0 && shown_s > self.sent_s)
            .then(|| f64::from(self.hidden_tokens) * overlap(shown_s) / (shown_s - self.sent_s));
        let tokens = add(self.density.tokens_in(chunks, chars), hidden);
        LoadOutput { tokens, chars, chunks, stream_seconds: overlap(self.ended_s) }
    }
}

pub(super) fn chars_of(arrivals: &[Arrival]) -> u64 {
    arrivals.iter().map(|arrival| u64::from(arrival.chars)).sum()
}

fn add(one: Option<f64>, other: Option<f64>) -> Option<f64> {
    one.into_iter().chain(other).reduce(|sum, next| sum + next)
}

/// A sum of outputs. Those without a count are converted last, at the density of those with one.
#[derive(Default)]
pub(super) struct Total {
    all: LoadOutput,
    uncounted_chunks: u64,
    uncounted_chars: u64,
}

impl Total {
    pub(super) fn add(&mut self, output: LoadOutput) {
        if output.tokens.is_none() {
            self.uncounted_chunks += output.chunks;
            self.uncounted_chars += output.chars;
        }
        self.all.tokens = add(self.all.tokens, output.tokens);
        self.all.chars += output.chars;
        self.all.chunks += output.chunks;
        self.all.stream_seconds += output.stream_seconds;
    }

    pub(super) fn at(&self, density: Density) -> LoadOutput {
        let uncounted = density.tokens_in(self.uncounted_chunks, self.uncounted_chars);
        LoadOutput { tokens: add(self.all.tokens, uncounted).filter(|_| self.all.chunks > 0), ..self.all }
    }
}
