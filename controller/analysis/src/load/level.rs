//! The figures of one level.

use super::{BatchSummary, LoadMark, marks};
use llmfleet_common::{Histogram, LoadErrors, LoadLevel, LoadTally, LoadTest, Pacing, Round, Usage};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// A window with less of a level's output than this says too little about it.
const LEAST_WINDOW_SHARE: f64 = 0.1;
const MOST_MOMENTS: usize = 60;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct LevelSummary {
    /// The users, the slots, or the cap on a rate or a trace.
    pub concurrency: Option<u32>,
    /// Offered, in conversations a second.
    pub rate: Option<f64>,
    pub poisson: bool,
    pub rate_reached: Option<f64>,
    pub trace_speed: Option<f64>,
    pub completed: u64,
    pub failed: u64,
    pub cut: u64,
    pub errors: BTreeMap<String, LoadErrors>,
    pub seconds: f64,
    /// `None` without a steady window. The rates are then those of the whole level.
    pub steady_seconds: Option<f64>,
    pub output_tps: Option<f64>,
    /// For each open request, waiting included.
    pub user_tps: Option<f64>,
    /// For each request once its tokens flow.
    pub user_decode_tps: Option<f64>,
    pub whole_output_tps: Option<f64>,
    pub requests_per_s: Option<f64>,
    pub mean_streams: Option<f64>,
    pub peak_streams: u32,
    pub ttft_ms: Option<Distribution>,
    pub later_turn_ttft_ms: Option<Distribution>,
    pub first_answer_ms: Option<Distribution>,
    pub tpot_ms: Option<Distribution>,
    /// The gaps between chunks.
    pub itl_ms: Option<Distribution>,
    pub latency_ms: Option<Distribution>,
    pub ttft_from_schedule_ms: Option<Distribution>,
    pub latency_from_schedule_ms: Option<Distribution>,
    /// These four need a target.
    pub good_share: Option<f64>,
    pub goodput_rps: Option<f64>,
    pub goodput_tps: Option<f64>,
    pub meets_target: Option<bool>,
    /// Of the completed requests.
    pub usage: Usage,
    pub client_cpu: f64,
    pub client_threads: u32,
    pub client_lag_ms: Option<Distribution>,
    pub batch: Option<BatchSummary>,
    pub timeline: Vec<Moment>,
    /// Empty for a level that may be ranked.
    pub marks: Vec<LoadMark>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Distribution {
    pub n: u64,
    pub mean: f64,
    pub min: f64,
    pub p50: f64,
    pub p90: f64,
    pub p95: f64,
    pub p99: f64,
    pub max: f64,
}

impl Distribution {
    pub fn of(histogram: &Histogram) -> Option<Self> {
        let [min, p50, p90, p95, p99, max] =
            [0.0, 0.5, 0.9, 0.95, 0.99, 1.0].map(|share| histogram.quantile(share));
        let (n, mean) = (histogram.count(), histogram.mean()?);
        Some(Self { n, mean, min: min?, p50: p50?, p90: p90?, p95: p95?, p99: p99?, max: max? })
    }
}

/// The stretch of a level that ends at `at_s`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Moment {
    pub at_s: f64,
    pub streams: u32,
    pub failed: u64,
    pub output_tps: Option<f64>,
    pub ttft_ms: Option<f64>,
}

pub(super) fn ratio(amount: f64, of: f64) -> Option<f64> {
    Some(amount / of).filter(|ratio| ratio.is_finite() && of > 0.0)
}

impl LevelSummary {
    pub(super) fn of(round: &Round, test: &LoadTest, level: &LoadLevel) -> Self {
        let LoadLevel { pacing, tally, .. } = level;
        let holds_enough = tally.in_window.chunks as f64 >= tally.whole.chunks as f64 * LEAST_WINDOW_SHARE;
        let steady_seconds = tally.window.map(|(opened, closed)| closed - opened).filter(|&seconds| {
            seconds > 0.0 && tally.in_window.chunks > 0 && (holds_enough || tally.batch.is_some())
        });
        let (output, seconds) = steady_seconds.map_or((tally.whole, tally.seconds), |s| (tally.in_window, s));
        let output_tps = output.tokens.and_then(|tokens| ratio(tokens, seconds));
        // Counting ends would miss the requests that straddle the window's edges.
        let all_tokens = tally.usage.output_tokens.map(|tokens| tokens as f64);
        let in_answers = output_tps.zip(all_tokens).and_then(|(tps, all)| ratio(tps, all));
        let per_second = |requests: u64| match in_answers {
            Some(in_answers) => Some(in_answers * requests as f64),
            None => ratio(requests as f64, tally.seconds).filter(|_| tally.completed > 0),
        };
        let has_target = test.target.has_limit();
        Self {
            concurrency: pacing.concurrency(),
            rate: pacing.rate(),
            poisson: matches!(pacing, Pacing::Rate { is_poisson: true, .. }),
            rate_reached: pacing.rate().zip(tally.arrivals).map(|(rate, arrivals)| {
                if arrivals.fell_behind() { rate * arrivals.reached() } else { rate }
            }),
            trace_speed: if let Pacing::Replay { speed, .. } = pacing { Some(*speed) } else { None },
            completed: tally.completed,
            failed: tally.failed(),
            cut: tally.cut,
            errors: tally.errors.clone(),
            seconds: tally.seconds,
            steady_seconds,
            output_tps,
            user_tps: output.tokens.and_then(|tokens| ratio(tokens, output.stream_seconds)),
            user_decode_tps: tally.tpot.mean().and_then(|ms| ratio(1e3, ms)),
            whole_output_tps: tally.whole.tokens.and_then(|tokens| ratio(tokens, tally.seconds)),
            requests_per_s: per_second(tally.completed),
            mean_streams: ratio(output.stream_seconds, seconds),
            peak_streams: tally.peak_streams,
            ttft_ms: Distribution::of(&tally.ttft),
            later_turn_ttft_ms: Distribution::of(&tally.later_ttft),
            first_answer_ms: Distribution::of(&tally.first_answer),
            tpot_ms: Distribution::of(&tally.tpot),
            itl_ms: Distribution::of(&tally.chunk_gaps),
            latency_ms: Distribution::of(&tally.latency),
            ttft_from_schedule_ms: Distribution::of(&tally.ttft_from_schedule),
            latency_from_schedule_ms: Distribution::of(&tally.latency_from_schedule),
            good_share: tally.good_share().filter(|_| has_target),
            goodput_rps: per_second(tally.good).filter(|_| has_target),
            goodput_tps: in_answers.map(|each| each * tally.good_tokens as f64).filter(|_| has_target),
            meets_target: has_target.then(|| tally.meets(test.target.percent)),
            usage: tally.usage,
            client_cpu: tally.client.cpu_share,
            client_threads: tally.client.threads,
            client_lag_ms: Distribution::of(&tally.client.lag),
            batch: BatchSummary::of(level, steady_seconds),
            timeline: timeline(tally),
            marks: marks::of(round, level, steady_seconds.is_some()),
        }
    }
}

fn timeline(tally: &LoadTally) -> Vec<Moment> {
    let tokens_per_chunk = tally.whole.tokens.and_then(|tokens| ratio(tokens, tally.whole.chunks as f64));
    let kept = || tally.timeline.iter().step_by(tally.timeline.len().div_ceil(MOST_MOMENTS).max(1));
    let stretches = kept().zip(kept().skip(1));
    stretches
        .map(|(earlier, now)| Moment {
            at_s: now.at_s,
            streams: now.streams,
            failed: now.failed.saturating_sub(earlier.failed),
            output_tps: tokens_per_chunk.map(|each| each * now.chunks_per_second_since(earlier)),
            ttft_ms: now.ttft_ms_since(earlier),
        })
        .collect()
}
