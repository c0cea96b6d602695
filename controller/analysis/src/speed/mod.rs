//! The figures of one speed round. `docs/speed.md` defines each.

mod decode;
mod marks;
mod prefill;

pub use marks::Mark;

use llmfleet_common::stats::{Percentiles, Spread};
use llmfleet_common::{ENDPOINT, PeakMemory, Round, Sample, SpeedRun, Timing};
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct SpeedSummary {
    pub runs: u32,
    /// Prefill, in tokens a second.
    pub pp_tps: Option<Spread>,
    /// Decode, in tokens a second.
    pub tg_tps: Option<Spread>,
    /// To the first text, reasoning included.
    pub ttft_ms: Option<Spread>,
    /// To the first text after the reasoning.
    pub first_answer_ms: Option<Spread>,
    /// Each run's mean time per token.
    pub tpot_ms: Option<Spread>,
    pub wall_ms: Option<Spread>,
    pub prompt_tokens: Option<Spread>,
    pub output_tokens: Option<Spread>,
    /// The time of each token of every run. `None` where chunks carry several and do not say how many.
    pub itl_ms: Option<Percentiles>,
    /// The time between chunks, whatever they carry.
    pub chunk_gap_ms: Option<Percentiles>,
    /// The most that any run read from a cache, where the server says.
    pub cached_tokens: Option<u32>,
    pub peak_memory: PeakMemory,
    pub served_model: Option<String>,
    /// Request fields that the endpoint refused.
    pub rejected_fields: Vec<String>,
    /// Empty for a clean result.
    pub marks: Vec<Mark>,
}

pub fn summarize(round: &Round, samples: &[Sample]) -> SpeedSummary {
    let runs: Vec<&SpeedRun> = samples.iter().map(|sample| &sample.run).collect();
    let timings = || runs.iter().map(|run| &run.timing);
    let spread = |figure: fn(&Timing) -> Option<f64>| Spread::of(timings().filter_map(figure));
    let peak = |part: fn(PeakMemory) -> Option<u64>| samples.iter().filter_map(|one| part(one.memory)).max();
    let on_endpoint = round.cell.runtime == ENDPOINT;
    SpeedSummary {
        runs: runs.len() as u32,
        pp_tps: if on_endpoint { prefill::against_baseline(&runs) } else { spread(prefill::by_engine) },
        tg_tps: spread(|timing| Some(1e3 / decode::ms_per_token(timing)?)),
        ttft_ms: spread(ttft_ms),
        first_answer_ms: spread(|timing| timing.first_answer_us.map(ms)),
        tpot_ms: spread(decode::ms_per_token),
        wall_ms: spread(|timing| Some(ms(timing.total_us))),
        prompt_tokens: spread(|timing| timing.prompt_tokens.map(f64::from)),
        output_tokens: spread(|timing| timing.output_tokens.map(f64::from)),
        itl_ms: Percentiles::of(timings().filter_map(decode::token_gaps_ms).flatten()),
        chunk_gap_ms: Percentiles::of(timings().flat_map(|timing| decode::gaps_ms(&timing.chunk_us))),
        cached_tokens: timings().filter_map(|timing| timing.cached_tokens).max(),
        peak_memory: PeakMemory {
            host_bytes: peak(|memory| memory.host_bytes),
            gpu_bytes: peak(|memory| memory.gpu_bytes),
        },
        served_model: timings().rev().find_map(|timing| timing.served_model.clone()),
        rejected_fields: runs.last().map(|run| run.rejected_fields.clone()).unwrap_or_default(),
        marks: marks::of(round, &runs),
    }
}

fn ttft_ms(timing: &Timing) -> Option<f64> {
    timing.chunk_us.first().copied().map(ms)
}

fn ms(microseconds: u64) -> f64 {
    microseconds as f64 / 1e3
}
