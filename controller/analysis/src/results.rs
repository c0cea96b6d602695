//! Closed rounds, and the flat rows that `--json` and exports make of them.

use crate::coverage::{Line, Standing, Status};
use crate::speed::{Pair, SpeedSummary};
use jiff::Timestamp;
use llmfleet_common::stats::Spread;
use llmfleet_common::text::memory_gb;
use llmfleet_common::{
    Caveat, Cell, Drafts, Ending, EngineStamp, Format, ImportId, Imported, OutsideTool, Placement, Round,
    RoundId, Sample, Settings, Sha256, Stamp, SweepId, Test,
};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct SpeedResult {
    pub round: Round,
    pub ending: Ending,
    pub closed_at: Timestamp,
    pub summary: SpeedSummary,
}

impl SpeedResult {
    pub fn standing(&self) -> Standing {
        let marks: Vec<_> = self.summary.marks.iter().map(ToString::to_string).collect();
        Standing::of(&self.ending, &marks).with_origin(self.round.imported.as_ref())
    }
}

/// Where an imported result came from, in words.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Provenance {
    pub import: ImportId,
    pub tool: OutsideTool,
    pub method: String,
    pub options: BTreeMap<String, String>,
    pub limits: Vec<String>,
}

impl From<&Imported> for Provenance {
    fn from(imported: &Imported) -> Self {
        Self {
            import: imported.import,
            tool: imported.tool,
            method: imported.method.to_string(),
            options: imported.options.clone(),
            limits: imported.limits.iter().map(ToString::to_string).collect(),
        }
    }
}

/// One cell. Each figure is the median of its runs, or their mean where another tool measured it, and
/// `figures` has its spread.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Row {
    pub variant_key: String,
    pub model_id: Option<String>,
    pub fmt: Option<Format>,
    pub quant: Option<String>,
    pub tier: Option<String>,
    pub runtime: String,
    pub runtime_version: Option<String>,
    pub settings: Settings,
    pub machine: Option<String>,
    pub profile: Option<String>,
    pub chip: Option<String>,
    pub device: Option<String>,
    pub sha256: Option<Sha256>,
    /// `speed` or `sustained`.
    pub test: &'static str,
    pub scenario: String,
    pub n_prompt: u32,
    pub n_gen: u32,
    pub status: Status,
    pub reason: Option<String>,
    /// Whether the variant's key now stands for other weights.
    pub weights_changed: bool,
    pub imported: Option<Provenance>,
    pub runs: u32,
    pub pp_tps: Option<f64>,
    pub tg_tps: Option<f64>,
    /// The tokens that were in the context when decoding began, by the test's design.
    pub decode_depth: Option<u32>,
    pub ttft_ms: Option<f64>,
    pub tpot_ms: Option<f64>,
    pub wall_s: Option<f64>,
    /// The share of drafted tokens that were kept.
    pub acceptance: Option<f64>,
    /// Decode speed over that of the pair's other half. [`Self::add_speedups`] fills it.
    pub speedup: Option<f64>,
    pub mbu: Option<f64>,
    pub watts: Option<f64>,
    pub tokens_per_joule: Option<f64>,
    /// By the server's count.
    pub prompt_tokens: Option<f64>,
    pub output_tokens: Option<f64>,
    pub cached_tokens: Option<u32>,
    pub load_s: Option<f64>,
    pub peak_mem_gb: Option<f64>,
    pub peak_gpu_mem_gb: Option<f64>,
    /// The runtime takes a fixed share of the GPU's memory, so the peak is not what the model needs.
    pub memory_reserved: Option<bool>,
    /// How much of the model is on the GPU.
    pub gpu_percent: Option<u8>,
    pub context: Option<u32>,
    pub weight_bytes: Option<u64>,
    /// What an endpoint charged for its runs.
    pub cost_usd: Option<f64>,
    pub ts: Option<Timestamp>,
    pub sweep: Option<SweepId>,
    pub round: Option<RoundId>,
    pub log_tail: Option<String>,
    pub figures: Option<SpeedSummary>,
    pub stamp: Option<Stamp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub samples: Option<Vec<Sample>>,
}

impl Row {
    pub fn of_result(result: SpeedResult) -> Self {
        let standing = result.standing();
        let SpeedResult { round, ending, closed_at, summary } = result;
        let (machine, engine) = (round.stamp.machine.as_ref(), round.stamp.engine.as_ref());
        let is_outside = standing.status == Status::Imported;
        let middle = |spread: Option<Spread>| {
            spread.map(|spread| if is_outside { spread.mean } else { spread.median })
        };
        let from_empty = round.imported.iter().any(|one| one.limits.contains(&Caveat::EmptyContext));
        let depth = round.cell.test.scenario().map(|scenario| if from_empty { 0 } else { scenario.n_prompt });
        Self {
            imported: round.imported.as_ref().map(Provenance::from),
            decode_depth: summary.tg_tps.and(depth),
            model_id: Some(round.model.model_id),
            fmt: Some(round.model.format),
            quant: Some(round.model.quant),
            tier: Some(round.model.tier),
            runtime_version: engine.and_then(|engine| engine.version.clone()),
            machine: machine.map(|machine| machine.name.clone()),
            profile: machine.map(|machine| machine.profile.clone()),
            chip: machine.and_then(|machine| machine.hardware.chip.clone()),
            device: engine.map(|engine| engine.device.clone()),
            sha256: round.stamp.sha256.clone(),
            runs: summary.runs,
            pp_tps: middle(summary.pp_tps),
            tg_tps: middle(summary.tg_tps),
            ttft_ms: middle(summary.ttft_ms),
            tpot_ms: middle(summary.tpot_ms),
            wall_s: middle(summary.wall_ms).map(|ms| ms / 1e3),
            acceptance: summary.drafts.map(Drafts::acceptance),
            mbu: middle(summary.mbu),
            watts: middle(summary.watts),
            tokens_per_joule: middle(summary.tokens_per_joule),
            prompt_tokens: middle(summary.prompt_tokens),
            output_tokens: middle(summary.output_tokens),
            cached_tokens: summary.cached_tokens,
            load_s: round.load_ms.map(|ms| ms / 1e3),
            peak_mem_gb: summary.peak_memory.host_bytes.map(memory_gb),
            peak_gpu_mem_gb: summary.peak_memory.gpu_bytes.map(memory_gb),
            memory_reserved: engine.filter(|_| !is_outside).map(EngineStamp::reserves_memory),
            gpu_percent: engine.and_then(EngineStamp::gpu_percent),
            context: engine.filter(|_| !is_outside).map(|engine| engine.context),
            weight_bytes: round.weight_bytes,
            cost_usd: summary.cost_usd,
            ts: Some(closed_at),
            sweep: Some(round.sweep),
            round: Some(round.id),
            log_tail: if let Ending::Failed(failure) = ending { failure.log_tail } else { None },
            figures: standing.status.has_figures().then_some(summary),
            stamp: Some(round.stamp),
            ..Self::without_result(round.cell, standing)
        }
    }

    pub fn add_speedups(rows: &mut [Self]) {
        for index in 0..rows.len() {
            rows[index].speedup = Pair::of(&rows[index], rows).and_then(Pair::speedup);
        }
    }

    /// A row for each speed test of a line that has no result to show.
    pub fn of_line(line: &Line) -> impl Iterator<Item = Self> {
        line.verdicts.iter().flat_map(move |verdict| {
            verdict.tests.iter().filter(|test| test.scenario().is_some()).map(move |&test| {
                let mut row = Self::without_result(line.series.cell(test), verdict.standing.clone());
                match line.series.placement {
                    Placement::Once | Placement::Pooled { .. } => {}
                    Placement::Profile(_) => row.profile = Some(line.place.clone()),
                    Placement::Machine(_) => row.machine = Some(line.place.clone()),
                }
                row
            })
        })
    }

    fn without_result(cell: Cell, standing: Standing) -> Self {
        let scenario = cell.test.scenario().unwrap_or_default();
        Self {
            variant_key: cell.variant_key,
            model_id: None,
            fmt: None,
            quant: None,
            tier: None,
            runtime: cell.runtime,
            runtime_version: None,
            settings: cell.settings,
            machine: None,
            profile: None,
            chip: None,
            device: None,
            sha256: None,
            test: match cell.test {
                Test::Sustained { .. } => "sustained",
                _ => "speed",
            },
            scenario: cell.test.to_string(),
            n_prompt: scenario.n_prompt,
            n_gen: scenario.n_gen,
            status: standing.status,
            reason: standing.reason,
            weights_changed: false,
            imported: None,
            runs: 0,
            pp_tps: None,
            tg_tps: None,
            decode_depth: None,
            ttft_ms: None,
            tpot_ms: None,
            wall_s: None,
            acceptance: None,
            speedup: None,
            mbu: None,
            watts: None,
            tokens_per_joule: None,
            prompt_tokens: None,
            output_tokens: None,
            cached_tokens: None,
            load_s: None,
            peak_mem_gb: None,
            peak_gpu_mem_gb: None,
            memory_reserved: None,
            gpu_percent: None,
            context: None,
            weight_bytes: None,
            cost_usd: None,
            ts: None,
            sweep: None,
            round: None,
            log_tail: None,
            figures: None,
            stamp: None,
            samples: None,
        }
    }
}
