//! One result in the ledger.

use crate::coverage::{Standing, Status};
use crate::speed::{Mark, SpeedSummary};
use crate::tasks::TaskSummary;
use jiff::Timestamp;
use llmfleet_common::stats::Spread;
use llmfleet_common::text::memory_gb;
use llmfleet_common::{
    BandwidthLimit, Basis, Digest, Drafts, EngineStamp, Imported, MachineStamp, ModelLabel, Price, Round,
    RoundId, Series, Sha256, SweepId, Test, Thermal,
};
use serde::{Deserialize, Serialize};
use std::num::NonZeroU32;
use std::sync::Arc;

pub struct Entry<Figures> {
    pub visit: Arc<Visit>,
    pub remarks: Arc<Remarks>,
    pub round: RoundId,
    /// When it closed.
    pub at: Timestamp,
    pub figures: Figures,
}

pub type SpeedEntry = Entry<SpeedFigures>;
/// One that failed or is unsupported has no summary.
pub type TaskEntry = Entry<Option<TaskSummary>>;

impl<Figures> Entry<Figures> {
    pub fn test(&self) -> Test {
        self.remarks.test
    }

    pub fn status(&self) -> Status {
        self.remarks.standing.status
    }
}

/// What the results of one job share.
pub struct Visit {
    pub series: Arc<Series>,
    pub sweep: SweepId,
    pub machine: Option<Arc<MachineStamp>>,
    pub setup: Arc<Setup>,
}

/// A round's stamp and labels, but for its machine.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Setup {
    pub model: ModelLabel,
    pub basis: Basis,
    pub engine: Option<EngineStamp>,
    pub sha256: Option<Sha256>,
    pub weight_bytes: Option<u64>,
    pub price: Option<Price>,
    /// Without the lists that are each result's own.
    pub imported: Option<Imported>,
    /// Equal for results that were measured alike. `None` is llmfleet's own method, here or in another fleet.
    pub lineage: Option<Digest>,
}

impl Setup {
    pub(super) fn of(round: &Round) -> Self {
        let shared = |imported: &Imported| {
            let (origins, replaces, also_from) = Default::default();
            Imported { origins, replaces, also_from, ..imported.clone() }
        };
        Self {
            model: round.model.clone(),
            basis: round.stamp.basis.clone(),
            engine: round.stamp.engine.clone(),
            sha256: round.stamp.sha256.clone(),
            weight_bytes: round.weight_bytes,
            price: round.price,
            imported: round.imported.as_ref().map(shared),
            lineage: round.imported.as_ref().filter(|one| !one.is_like_ours()).map(Imported::lineage),
        }
    }

    /// How another tool measured it, if one did.
    pub fn foreign(&self) -> Option<&Imported> {
        self.lineage.and(self.imported.as_ref())
    }
}

/// What is said of a result beside its figures.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Remarks {
    pub test: Test,
    pub standing: Standing,
    pub marks: Vec<Mark>,
    pub thermal: Option<Thermal>,
    /// What its MBU is a share of.
    pub limit: Option<BandwidthLimit>,
    pub power_covers: Option<String>,
    pub served_model: Option<String>,
}

impl Remarks {
    pub(super) fn of(test: Test, standing: Standing, summary: &SpeedSummary) -> Self {
        Self {
            test,
            standing,
            marks: summary.marks.clone(),
            thermal: summary.thermal,
            limit: summary.traffic.map(|traffic| traffic.limit),
            power_covers: summary.power_covers.clone(),
            served_model: summary.served_model.clone(),
        }
    }

    /// Whether it is marked for how the machine was at the time, so that another round may well differ.
    pub fn is_disturbed(&self) -> bool {
        self.marks.iter().any(|mark| {
            matches!(mark, Mark::Spoiled(_) | Mark::OnBattery | Mark::Drift { .. } | Mark::Unstable { .. })
        })
    }
}

/// One figure over the runs of a round, to about seven digits.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Figure {
    pub(super) median: f32,
    /// Not a number for a single run.
    pub(super) sd: f32,
    pub(super) runs: NonZeroU32,
}

impl Figure {
    fn of(spread: Option<Spread>) -> Option<Self> {
        let spread = spread.filter(|spread| (spread.median as f32).is_normal() && spread.median > 0.0)?;
        let runs = NonZeroU32::new(spread.n).unwrap_or(NonZeroU32::MIN);
        Some(Self { median: spread.median as f32, sd: packed(spread.sd), runs })
    }

    /// Above 0.
    pub fn median(self) -> f64 {
        self.median.into()
    }

    pub fn sd(self) -> Option<f64> {
        unpacked(self.sd)
    }

    pub fn runs(self) -> u32 {
        self.runs.get()
    }
}

#[derive(Debug, Clone, Copy)]
pub struct SpeedFigures {
    pub tg_tps: Option<Figure>,
    pub pp_tps: Option<Figure>,
    pub ttft_ms: Option<Figure>,
    /// In the order of their methods. What is unknown is not a number.
    pub(super) others: [f32; 7],
}

impl SpeedFigures {
    pub(super) fn of(summary: &SpeedSummary) -> Self {
        let median = |spread: Option<Spread>| spread.map(|spread| spread.median);
        let others = [
            median(summary.mbu),
            median(summary.watts),
            median(summary.tokens_per_joule),
            summary.peak_memory.host_bytes.map(memory_gb),
            summary.peak_memory.gpu_bytes.map(memory_gb),
            summary.traffic.map(|traffic| traffic.bytes_per_token as f64),
            summary.drafts.map(Drafts::acceptance),
        ];
        Self {
            tg_tps: Figure::of(summary.tg_tps),
            pp_tps: Figure::of(summary.pp_tps),
            ttft_ms: Figure::of(summary.ttft_ms),
            others: others.map(packed),
        }
    }

    pub fn mbu(&self) -> Option<f64> {
        unpacked(self.others[0])
    }

    pub fn watts(&self) -> Option<f64> {
        unpacked(self.others[1])
    }

    pub fn tokens_per_joule(&self) -> Option<f64> {
        unpacked(self.others[2])
    }

    pub fn peak_mem_gb(&self) -> Option<f64> {
        unpacked(self.others[3])
    }

    pub fn peak_gpu_mem_gb(&self) -> Option<f64> {
        unpacked(self.others[4])
    }

    pub fn bytes_per_token(&self) -> Option<f64> {
        unpacked(self.others[5])
    }

    pub fn acceptance(&self) -> Option<f64> {
        unpacked(self.others[6])
    }
}

fn packed(value: Option<f64>) -> f32 {
    value.map_or(f32::NAN, |value| value as f32)
}

fn unpacked(value: f32) -> Option<f64> {
    value.is_finite().then(|| value.into())
}
