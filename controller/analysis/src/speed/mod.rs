//! The figures of one speed round. `docs/speed.md` defines each.

mod marks;
mod pair;
mod prefill;
mod reported;
mod sustained;

pub use marks::Mark;
pub use pair::Pair;
pub use reported::summarize_reported;
pub use sustained::Sustained;

use llmfleet_common::stats::{Percentiles, Spread};
use llmfleet_common::{
    Conditions, Drafts, ENDPOINT, LimitKind, PeakMemory, PromptKind, Round, Sample, SpeedRun, Spoiler,
    Thermal, Timing, Traffic,
};
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct SpeedSummary {
    /// Those that count.
    pub runs: u32,
    /// Spoiled runs that were measured again, and are in no figure.
    pub discarded_runs: u32,
    pub discarded_for: BTreeSet<Spoiler>,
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
    /// The share of the memory's bandwidth that decoding used, from 0 to about 1.
    pub mbu: Option<Spread>,
    pub traffic: Option<Traffic>,
    /// While decoding.
    pub watts: Option<Spread>,
    pub tokens_per_joule: Option<Spread>,
    pub power_covers: Option<String>,
    /// The worst of the runs, as are the next two.
    pub thermal: Option<Thermal>,
    pub temperature_c: Option<f64>,
    pub foreign_cores: Option<f64>,
    pub sensor_problems: BTreeSet<String>,
    pub sustained: Option<Sustained>,
    pub prompts: Option<PromptKind>,
    /// Of all the runs together.
    pub drafts: Option<Drafts>,
    pub served_model: Option<String>,
    /// Request fields that the endpoint refused.
    pub rejected_fields: Vec<String>,
    /// Of all its runs, those that were discarded too.
    pub cost_usd: Option<f64>,
    /// Empty for a clean result.
    pub marks: Vec<Mark>,
}

pub fn summarize(round: &Round, stored: &[Sample]) -> SpeedSummary {
    let (samples, discarded): (Vec<_>, Vec<_>) = stored.iter().partition(|sample| sample.conditions.counts());
    let conditions = || samples.iter().map(|sample| &sample.conditions);
    let worst = |figure: fn(&Conditions) -> Option<f64>| conditions().filter_map(figure).reduce(f64::max);
    // Figures of unlike meters or limits do not pool.
    let traffic = samples.iter().rev().find_map(|sample| sample.traffic);
    // A limit that is too low would make every share too high.
    let traffic = traffic.filter(|traffic| traffic.limit.kind != LimitKind::BusyCpuRead);
    let covers = conditions().rev().find_map(|one| Some(&one.decode_power.as_ref()?.covers));
    let watts = |sample: &Sample| {
        Some(sample.conditions.decode_power.as_ref().filter(|power| Some(&power.covers) == covers)?.watts)
    };
    let speed = |sample: &Sample| sample.run.timing.tokens_per_second();
    let mbu = |sample: &Sample| {
        Some(speed(sample)? * sample.traffic?.bytes_per_token as f64 / (traffic?.limit.gbps * 1e9))
    };
    let runs: Vec<&SpeedRun> = samples.iter().map(|sample| &sample.run).collect();
    let timings = || runs.iter().map(|run| &run.timing);
    let spread = |figure: fn(&Timing) -> Option<f64>| Spread::of(timings().filter_map(figure));
    let peak = |part: fn(PeakMemory) -> Option<u64>| samples.iter().filter_map(|one| part(one.memory)).max();
    let by_engine = spread(prefill::by_engine).filter(|_| round.cell.runtime != ENDPOINT);
    SpeedSummary {
        runs: runs.len() as u32,
        discarded_runs: discarded.len() as u32,
        discarded_for: discarded.iter().flat_map(|sample| &sample.conditions.spoilers).copied().collect(),
        pp_tps: by_engine.or_else(|| prefill::against_baseline(&runs)),
        tg_tps: spread(Timing::tokens_per_second),
        ttft_ms: spread(ttft_ms),
        first_answer_ms: spread(|timing| timing.first_answer_us.map(ms)),
        tpot_ms: spread(Timing::ms_per_token),
        wall_ms: spread(|timing| Some(ms(timing.total_us))),
        prompt_tokens: spread(|timing| timing.prompt_tokens.map(f64::from)),
        output_tokens: spread(|timing| timing.output_tokens.map(f64::from)),
        itl_ms: Percentiles::of(timings().filter_map(Timing::token_gaps_ms).flatten()),
        chunk_gap_ms: Percentiles::of(timings().flat_map(Timing::chunk_gaps_ms)),
        cached_tokens: timings().filter_map(|timing| timing.cached_tokens).max(),
        peak_memory: PeakMemory {
            host_bytes: peak(|memory| memory.host_bytes),
            gpu_bytes: peak(|memory| memory.gpu_bytes),
        },
        mbu: Spread::of(samples.iter().filter_map(|sample| mbu(sample))),
        traffic,
        watts: Spread::of(samples.iter().filter_map(|sample| watts(sample))),
        tokens_per_joule: Spread::of(
            samples.iter().filter_map(|sample| Some(speed(sample)? / watts(sample)?)),
        ),
        power_covers: covers.cloned(),
        thermal: conditions().filter_map(|one| one.thermal).max(),
        temperature_c: worst(|one| one.temperature_c),
        foreign_cores: worst(|one| one.foreign_cores),
        sensor_problems: conditions().flat_map(|one| &one.problems).cloned().collect(),
        sustained: Sustained::of(round.cell.test, &samples),
        prompts: round.cell.settings.prompts,
        drafts: Drafts::total(timings().filter_map(|timing| timing.drafts)),
        served_model: timings().rev().find_map(|timing| timing.served_model.clone()),
        rejected_fields: runs.last().map(|run| run.rejected_fields.clone()).unwrap_or_default(),
        cost_usd: round
            .price
            .filter(|_| !stored.is_empty())
            .and_then(|price| stored.iter().map(|sample| sample.run.cost_usd(price)).sum()),
        marks: marks::of(round, &samples),
    }
}

fn ttft_ms(timing: &Timing) -> Option<f64> {
    timing.chunk_us.first().copied().map(ms)
}

fn ms(microseconds: u64) -> f64 {
    microseconds as f64 / 1e3
}
