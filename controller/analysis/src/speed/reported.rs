//! The figures of rates that came without their timings.

use super::{SpeedSummary, marks};
use llmfleet_common::stats::Spread;
use llmfleet_common::{Caveat, Drafts, PeakMemory, ReportedRun, ReportedSpeed, Round, Timing};
use serde::Deserialize;

pub fn summarize_reported(round: &Round, reported: &ReportedSpeed) -> SpeedSummary {
    if let Some(figures) = &reported.figures {
        return SpeedSummary::deserialize(figures).unwrap_or_default();
    }
    let runs = &reported.runs;
    let spread = |figure: fn(&ReportedRun) -> Option<f64>| Spread::of(runs.iter().filter_map(figure));
    let stated_sd = if let [only] = &runs[..] { only.sd } else { None };
    let rate = |figure| spread(figure).map(|spread| Spread { sd: spread.sd.or(stated_sd), ..spread });
    let misses_weights =
        round.imported.as_ref().is_some_and(|one| one.limits.contains(&Caveat::MemoryWithoutWeights));
    let memory = spread(|run| run.peak_mem_gb).filter(|_| !misses_weights);
    let scenario = round.cell.test.scenario().unwrap_or_default();
    let counts = |&ReportedRun { prompt_tokens, output_tokens, .. }| Timing {
        prompt_tokens,
        output_tokens,
        ..Timing::default()
    };
    let counts: Vec<_> = runs.iter().map(counts).collect();
    SpeedSummary {
        runs: runs.len() as u32,
        pp_tps: rate(|run| run.pp_tps),
        tg_tps: rate(|run| run.tg_tps),
        wall_ms: spread(|run| Some(run.wall_s? * 1e3)),
        prompt_tokens: spread(|run| run.prompt_tokens.map(f64::from)),
        output_tokens: spread(|run| run.output_tokens.map(f64::from)),
        peak_memory: PeakMemory {
            host_bytes: memory.map(|gigabytes| (gigabytes.mean * f64::from(1 << 30)).round() as u64),
            gpu_bytes: None,
        },
        drafts: runs.iter().map(|run| run.drafts).collect::<Option<Vec<_>>>().and_then(Drafts::total),
        marks: marks::of_lengths(counts.iter(), scenario, false).into_iter().flatten().collect(),
        ..SpeedSummary::default()
    }
}
