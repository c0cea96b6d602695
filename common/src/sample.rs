//! What one request gave. Samples are raw: every rate is derived later, by the controller.

mod conditions;
mod decode;
pub mod packed;

pub use conditions::*;

use crate::{Billing, RoundId, SampleId};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Sample {
    pub id: SampleId,
    pub round: RoundId,
    /// The run's number in its round, from 0. Spoiled runs have numbers too.
    pub unit: u32,
    pub at: Timestamp,
    pub run: SpeedRun,
    pub memory: PeakMemory,
    #[serde(default)]
    pub conditions: Conditions,
    #[serde(default)]
    pub traffic: Option<Traffic>,
}

/// One run of a speed scenario.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct SpeedRun {
    pub timing: Timing,
    /// On an endpoint: near-empty prompts, timed just before this one.
    pub baselines: Vec<Timing>,
    /// Requests made for this run, the kept one included.
    pub attempts: u32,
    /// Request fields that the endpoint refused, and that this run went without.
    pub rejected_fields: Vec<String>,
}

impl SpeedRun {
    pub fn cost_usd(&self, price: crate::Price) -> Option<f64> {
        self.baselines.iter().chain([&self.timing]).map(|timing| price.of(timing.into())).sum()
    }
}

/// One streamed answer, by the client's clock and the server's counts. Times count from sending.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Timing {
    /// The whole prompt, cached tokens included.
    pub prompt_tokens: Option<u32>,
    pub cached_tokens: Option<u32>,
    /// All generated tokens, reasoning included.
    pub output_tokens: Option<u32>,
    pub reasoning_tokens: Option<u32>,
    /// When each chunk with text or reasoning arrived.
    #[serde(with = "packed")]
    pub chunk_us: Vec<u64>,
    /// The length of each chunk's text.
    #[serde(with = "packed")]
    pub chunk_bytes: Vec<u32>,
    /// The running count of tokens at each chunk. Empty unless the server sent one with every chunk.
    #[serde(with = "packed")]
    pub chunk_totals: Vec<u32>,
    pub first_answer_us: Option<u64>,
    pub total_us: u64,
    pub engine: Option<EngineTimings>,
    pub finish_reason: Option<String>,
    pub served_model: Option<String>,
    /// `None` where nothing was drafted, or the server does not say.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub drafts: Option<Drafts>,
    #[serde(skip_serializing_if = "Billing::is_plain")]
    pub billing: Billing,
}

/// The engine's count of the tokens that speculative decoding proposed and kept.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Drafts {
    pub drafted: u32,
    pub accepted: u32,
}

impl Drafts {
    pub fn total(all: impl IntoIterator<Item = Self>) -> Option<Self> {
        all.into_iter().reduce(|sum, one| Self {
            drafted: sum.drafted.saturating_add(one.drafted),
            accepted: sum.accepted.saturating_add(one.accepted),
        })
    }

    pub fn acceptance(self) -> f64 {
        f64::from(self.accepted) / f64::from(self.drafted)
    }
}

impl Timing {
    /// The running count of tokens at each chunk, where that is known and not estimated.
    pub fn running_tokens(&self) -> Option<Vec<u32>> {
        let chunks = self.chunk_us.len() as u32;
        if chunks > 0 && self.chunk_totals.len() == self.chunk_us.len() {
            return Some(self.chunk_totals.clone());
        }
        // The token that ends an answer is counted, and has no text.
        let end_token = u32::from(self.finish_reason.as_deref() == Some("stop"));
        let one_each = (chunks..=chunks + end_token).contains(&self.output_tokens?);
        (chunks > 0 && one_each && !self.hides_reasoning()).then(|| (1..=chunks).collect())
    }

    /// From the first chunk to the last.
    pub fn decode_us(&self) -> Option<u64> {
        self.chunk_us.last()?.checked_sub(*self.chunk_us.first()?)
    }

    /// How many chunks came before the answer began.
    pub fn reasoning_chunks(&self) -> usize {
        self.chunk_us.partition_point(|&at| self.first_answer_us.is_none_or(|answer| at < answer))
    }

    /// Whether the server reasoned without streaming it, or streamed only a summary. No token is shorter
    /// than a byte.
    pub fn hides_reasoning(&self) -> bool {
        let streamed = self.chunk_bytes.iter().take(self.reasoning_chunks()).map(|&bytes| u64::from(bytes));
        self.reasoning_tokens.is_some_and(|tokens| u64::from(tokens) > streamed.sum())
    }

    /// This answer as if it had been capped at `tokens`, if it got that far and its chunks can be counted.
    pub fn first_tokens(&self, tokens: u32) -> Option<Self> {
        let totals = self.running_tokens().filter(|totals| totals.last() >= Some(&tokens))?;
        let chunks = totals.partition_point(|&total| total <= tokens);
        let last = chunks.checked_sub(1)?;
        let engine = |engine| EngineTimings { decode_steps: None, decode_us: None, ..engine };
        let mut cut = Self {
            output_tokens: Some(totals[last]),
            reasoning_tokens: self.reasoning_tokens.map(|reasoning| reasoning.min(totals[last])),
            first_answer_us: self.first_answer_us.filter(|&at| at <= self.chunk_us[last]),
            total_us: self.chunk_us[last],
            engine: self.engine.clone().map(engine),
            finish_reason: None,
            drafts: None,
            ..self.clone()
        };
        cut.chunk_us.truncate(chunks);
        cut.chunk_bytes.truncate(chunks);
        cut.chunk_totals.truncate(chunks);
        Some(cut)
    }

    /// Whether the answer is under 90% of the stated length.
    pub fn is_short_of(&self, n_gen: u32) -> bool {
        self.output_tokens.is_some_and(|tokens| u64::from(tokens) * 10 < u64::from(n_gen) * 9)
    }

    /// Whether the prompt is off the stated length by more than 2% and more than 4 tokens.
    pub fn misses_prompt_length(&self, n_prompt: u32) -> bool {
        self.prompt_tokens.is_some_and(|tokens| tokens.abs_diff(n_prompt) > (n_prompt / 50).max(4))
    }
}

/// The server's own stopwatch.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct EngineTimings {
    /// The tokens that `prefill_us` covers.
    pub prefill_tokens: Option<u32>,
    pub prefill_us: Option<u64>,
    /// The steps that `decode_us` covers.
    pub decode_steps: Option<u32>,
    pub decode_us: Option<u64>,
}

/// The most that a runtime has held since it started. Unified memory counts as the host's.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct PeakMemory {
    pub host_bytes: Option<u64>,
    pub gpu_bytes: Option<u64>,
}
