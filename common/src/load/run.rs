//! What a load test gave. Its size does not grow with the length of a run.

use crate::{Conditions, Histogram, LoadTest, Pacing, PeakMemory, Reply, Usage};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct LoadRun {
    pub test: LoadTest,
    /// One, or those that a search tried, in that order.
    pub levels: Vec<LoadLevel>,
    /// Of the requests that were not timed.
    pub warm_up: Usage,
    /// Request fields that the endpoint refused, and that the run went without.
    pub rejected_fields: Vec<String>,
    pub memory: PeakMemory,
}

impl LoadRun {
    pub fn usage(&self) -> Usage {
        self.levels
            .iter()
            .flat_map(|level| [level.tally.usage, level.tally.uncounted])
            .chain([self.warm_up])
            .sum()
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct LoadLevel {
    pub pacing: Pacing,
    pub tally: LoadTally,
    pub conditions: Conditions,
}

/// Seconds count from the level's start, and histograms hold milliseconds.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct LoadTally {
    pub seconds: f64,
    pub completed: u64,
    /// By cause.
    pub errors: BTreeMap<String, LoadErrors>,
    /// Still open when the level ended.
    pub cut: u64,
    /// Completed within the target.
    pub good: u64,
    /// Cut when they had already missed the target.
    pub cut_late: u64,
    pub halt: Option<LoadHalt>,
    pub peak_streams: u32,

    pub ttft: Histogram,
    /// Of turns after the first.
    pub later_ttft: Histogram,
    pub first_answer: Histogram,
    pub tpot: Histogram,
    pub chunk_gaps: Histogram,
    pub latency: Histogram,
    pub ttft_from_schedule: Histogram,
    pub latency_from_schedule: Histogram,

    /// Of the completed requests.
    pub usage: Usage,
    /// A guess at what is billed for those that failed or were cut.
    pub uncounted: Usage,
    pub good_tokens: u64,
    pub whole: LoadOutput,
    /// When the steady window opened and closed.
    pub window: Option<(f64, f64)>,
    pub in_window: LoadOutput,
    pub arrivals: Option<LoadArrivals>,
    pub oddities: LoadOddities,
    pub client: LoadClient,
    /// At most a few hundred, evenly spaced.
    pub timeline: Vec<LoadMoment>,
    pub batch: Option<BatchRun>,
}

impl LoadTally {
    pub fn failed(&self) -> u64 {
        self.errors.values().map(|errors| errors.count).sum()
    }

    /// Of the requests whose fate is known.
    pub fn good_share(&self) -> Option<f64> {
        let judged = self.completed + self.failed() + self.cut_late;
        (judged > 0).then(|| self.good as f64 / judged as f64)
    }

    pub fn meets(&self, percent: f64) -> bool {
        self.good_share().is_some_and(|share| share * 100.0 >= percent - 1e-9)
            && self.halt.is_none()
            && !self.arrivals.is_some_and(LoadArrivals::fell_behind)
            && !self.backlog_grew()
    }

    /// Whether, late in a run at a rate, requests came faster than they ended by more than chance explains.
    pub fn backlog_grew(&self) -> bool {
        let (Some((opened, closed)), Some(_)) = (self.window, self.arrivals) else { return false };
        let late = opened.midpoint(closed)..=closed;
        let mut moments = self.timeline.iter().filter(|moment| late.contains(&moment.at_s));
        moments.next().zip(moments.next_back()).is_some_and(|(first, last)| {
            let sent = last.sent.saturating_sub(first.sent) as f64;
            f64::from(last.streams) - f64::from(first.streams) > 0.1 * sent + 2.0 * sent.sqrt()
        })
    }

    /// Whether the client was too busy, or waited too long for a CPU, to time the streams truly.
    pub fn client_is_saturated(&self) -> bool {
        let ttft = self.ttft.quantile(0.5).unwrap_or(0.0);
        let lags = |share, ms: f64, of_ttft| self.client.lag.quantile(share) > Some(ms.max(ttft * of_ttft));
        self.client.cpu_share > 0.9 || lags(0.9, 8.0, 0.05) || lags(0.99, 50.0, 0.25)
    }

    /// The message of the errors that were the client's own.
    pub fn client_limit(&self) -> Option<&str> {
        self.errors.values().find(|errors| errors.is_client_limit).map(|errors| errors.example.as_str())
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct LoadErrors {
    pub count: u64,
    /// The first one's message.
    pub example: String,
    /// Too few descriptors or ports.
    pub is_client_limit: bool,
}

/// Why a level ended before its stop rule.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum LoadHalt {
    Budget,
    Failures,
}

/// What arrived in some stretch of time, from requests that did not fail.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct LoadOutput {
    /// `None` where the server does not count.
    pub tokens: Option<f64>,
    pub chars: u64,
    pub chunks: u64,
    /// The time that each request was open, summed.
    pub stream_seconds: f64,
}

/// How well the client kept to a rate or a trace.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct LoadArrivals {
    pub due: u64,
    pub started: u64,
    /// Of the last that started.
    pub last_due_s: f64,
    pub last_start_s: f64,
}

impl LoadArrivals {
    /// The share of the offered rate that was sent.
    pub fn reached(self) -> f64 {
        // A timer may be this late without any queue.
        const SLACK_S: f64 = 0.05;
        let by_time = (self.last_due_s + SLACK_S) / self.last_start_s.max(SLACK_S);
        by_time.min((self.started + 1) as f64 / self.due.max(1) as f64).min(1.0)
    }

    pub fn fell_behind(self) -> bool {
        self.reached() < 0.95
    }
}

/// Counts of completed requests that were not what was asked for.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct LoadOddities {
    pub short: u64,
    /// Beyond the chat template and what the test shares on purpose.
    pub cached: u64,
    pub truncated: u64,
    pub without_counts: u64,
    pub not_streamed: u64,
    pub hidden_reasoning: u64,
    /// Over the generated first prompts that the server counted.
    pub sized_prompts: u64,
    pub sized_tokens_wanted: u64,
    pub sized_tokens_counted: u64,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct LoadClient {
    pub threads: u32,
    /// Of one core, on the busiest thread.
    pub cpu_share: f64,
    /// How late a thread was for a timer, which is how late it is for a token.
    pub lag: Histogram,
}

/// The counts are since the level's start.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct LoadMoment {
    pub at_s: f64,
    pub streams: u32,
    pub sent: u64,
    pub failed: u64,
    pub chunks: u64,
    pub first_tokens: u64,
    pub ttft_sum_us: u64,
}

impl LoadMoment {
    pub fn chunks_per_second_since(&self, earlier: &Self) -> f64 {
        let seconds = self.at_s - earlier.at_s;
        if seconds > 0.0 { self.chunks.saturating_sub(earlier.chunks) as f64 / seconds } else { 0.0 }
    }

    pub fn ttft_ms_since(&self, earlier: &Self) -> Option<f64> {
        let count = self.first_tokens.checked_sub(earlier.first_tokens).filter(|&count| count > 0)?;
        Some(self.ttft_sum_us.saturating_sub(earlier.ttft_sum_us) as f64 / 1e3 / count as f64)
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct BatchRun {
    pub slots: Vec<BatchSlot>,
    /// The tokens and characters of each whole step of the window.
    pub steps: Vec<(f64, u32)>,
}

impl BatchRun {
    pub const STEP_S: f64 = 0.25;
}

/// One run of a batch, kept for rating.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct BatchSlot {
    pub item: String,
    pub prompt: String,
    pub criteria: Vec<String>,
    /// Of a slot that failed, as far as it got.
    pub reply: Reply,
    pub error: Option<String>,
}
