//! One speed result as the answers show it, why it is what it is, and how it stands to another.

use crate::noise::Noise;
use crate::readings::{Metric, Timed};
use crate::scope::Cell;
use crate::words::{figure, tidy};
use jiff::Timestamp;
use llmfleet_analysis::coverage::Status;
use llmfleet_analysis::ledger::{Figure, SpeedEntry};
use llmfleet_analysis::speed::Mark;
use llmfleet_analysis::statistics::holm;
use llmfleet_common::{EngineStamp, RoundId, Sha256, Spoiler, Thermal};
use serde::{Deserialize, Serialize};

pub(crate) const ALPHA: f64 = 0.05;
/// From this share of the bandwidth on, faster memory is what would help.
const BOUND_MBU: f64 = 0.6;

/// Each figure is the median of its runs.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Speed {
    pub variant_key: String,
    pub model_id: String,
    pub quant: String,
    pub runtime: String,
    pub settings: String,
    /// A machine's name, the profile of several alike, or `endpoint`.
    pub machine: String,
    pub chip: Option<String>,
    pub device: Option<String>,
    pub sha256: Option<Sha256>,
    pub n_prompt: u32,
    pub n_gen: u32,
    pub status: Status,
    pub reason: Option<String>,
    pub runs: u32,
    pub pp_tps: Option<f64>,
    pub tg_tps: f64,
    pub tg_sd: Option<f64>,
    pub ttft_ms: Option<f64>,
    pub peak_mem_gb: Option<f64>,
    pub peak_gpu_mem_gb: Option<f64>,
    /// See [`peak_gb`].
    pub peak_gb: Option<f64>,
    pub context: Option<u32>,
    pub weight_bytes: Option<u64>,
    pub mbu: Option<f64>,
    pub bandwidth_gbps: Option<f64>,
    pub watts: Option<f64>,
    pub tokens_per_joule: Option<f64>,
    pub acceptance: Option<f64>,
    pub ts: Timestamp,
    pub round: RoundId,
}

impl Speed {
    /// The runtime, with the settings that were asked of it.
    pub fn serving(&self) -> String {
        llmfleet_common::text::with_settings(&self.runtime, &self.settings)
    }

    pub(crate) fn of(cell: &Cell) -> Self {
        let SpeedEntry { visit, remarks, round, at, figures } = cell.newest;
        let (series, setup, engine) = (&visit.series, &visit.setup, visit.setup.engine.as_ref());
        let median = |figure: Option<Figure>| figure.map(|figure| tidy(figure.median()));
        Self {
            variant_key: series.variant_key.clone(),
            model_id: setup.model.model_id.clone(),
            quant: setup.model.quant.clone(),
            runtime: series.runtime.clone(),
            settings: series.settings.to_string(),
            machine: cell.place.into(),
            chip: visit.machine.as_ref().and_then(|machine| machine.hardware.chip.clone()),
            device: engine.map(|engine| engine.device.clone()),
            sha256: setup.sha256.clone(),
            n_prompt: cell.scenario.n_prompt,
            n_gen: cell.scenario.n_gen,
            status: remarks.standing.status,
            reason: remarks.standing.reason.clone(),
            runs: figures.tg_tps.map_or(0, Figure::runs),
            pp_tps: median(figures.pp_tps),
            tg_tps: tidy(cell.tg_tps()),
            tg_sd: figures.tg_tps.and_then(Figure::sd).map(tidy),
            ttft_ms: median(figures.ttft_ms),
            peak_mem_gb: figures.peak_mem_gb().map(tidy),
            peak_gpu_mem_gb: figures.peak_gpu_mem_gb().map(tidy),
            peak_gb: peak_gb(cell.newest).map(tidy),
            context: engine.map(|engine| engine.context),
            weight_bytes: setup.weight_bytes,
            mbu: figures.mbu().map(tidy),
            bandwidth_gbps: remarks.limit.map(|limit| limit.gbps),
            watts: figures.watts().map(tidy),
            tokens_per_joule: figures.tokens_per_joule().map(tidy),
            acceptance: figures.acceptance().map(tidy),
            ts: *at,
            round: *round,
        }
    }
}

/// The memory that the model took. `None` where the runtime reserves its share whatever the model needs.
pub fn peak_gb(entry: &SpeedEntry) -> Option<f64> {
    let (figures, engine) = (&entry.figures, entry.visit.setup.engine.as_ref());
    let peak =
        joint_gb(figures.peak_mem_gb(), figures.peak_gpu_mem_gb(), engine.and_then(EngineStamp::gpu_percent));
    peak.filter(|_| !engine.is_some_and(EngineStamp::reserves_memory))
}

/// On a GPU with memory of its own, or else on the host, or on both where the model is split.
pub(crate) fn joint_gb(host: Option<f64>, gpu: Option<f64>, gpu_percent: Option<u8>) -> Option<f64> {
    match gpu.filter(|&gb| gb > 0.0) {
        Some(gpu) if gpu_percent.is_some_and(|percent| percent < 100) => Some(host? + gpu),
        gpu => gpu.or(host),
    }
}

/// Clean results come first, then marked ones, then another tool's.
pub(crate) fn doubt(entry: &SpeedEntry) -> u8 {
    match entry.status() {
        Status::Measured => 0,
        Status::Marked => 1,
        _ => 2,
    }
}

/// What holds it back. `others` are the results that it stands beside.
pub(crate) fn why<'a>(entry: &SpeedEntry, others: impl IntoIterator<Item = &'a SpeedEntry>) -> Vec<String> {
    let (remarks, engine) = (&entry.remarks, entry.visit.setup.engine.as_ref());
    let shortfalls = engine.into_iter().flat_map(|engine| &engine.shortfalls);
    let mut reasons: Vec<_> = shortfalls.map(ToString::to_string).collect();
    if let Some(percent) =
        engine.and_then(EngineStamp::gpu_percent).filter(|percent| (1..100).contains(percent))
        && reasons.is_empty()
    {
        reasons.push(format!("partly on the CPU, with {percent}% on the GPU"));
    }
    if remarks.thermal == Some(Thermal::Throttled)
        || remarks.marks.contains(&Mark::Spoiled(Spoiler::Throttled))
    {
        reasons.push("throttled".into());
    }
    if let Some((mbu, limit)) = entry.figures.mbu().zip(remarks.limit) {
        let bound = if mbu >= BOUND_MBU { "bound" } else { "not bound" };
        reasons.push(format!("{bound} by memory bandwidth, at {:.0}% of {limit}", mbu * 100.0));
    }
    let runtime = &entry.visit.series.runtime;
    let newest =
        others.into_iter().filter(|other| other.visit.series.runtime == *runtime).filter_map(version).max();
    if let Some(((_, own), (_, newest))) = version(entry).zip(newest).filter(|(own, newest)| own.0 < newest.0)
    {
        reasons.push(format!("an older build of {runtime}, {own} against {newest}"));
    }
    reasons
}

/// With the numbers that order it.
fn version(entry: &SpeedEntry) -> Option<(Vec<u64>, &str)> {
    let text = entry.visit.setup.engine.as_ref()?.version.as_deref()?;
    let numbers = text.trim_start_matches(['b', 'v']).split('.').map(|number| number.parse().ok());
    Some((numbers.collect::<Option<_>>()?, text))
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    /// It had a result, and now fails.
    Failing,
    Worse,
    Slower,
    Better,
    Faster,
    WithinNoise,
    /// The noise is not known: a single run, a machine that was disturbed, or other judges.
    Inconclusive,
}

impl Verdict {
    pub fn is_regression(self) -> bool {
        matches!(self, Self::Failing | Self::Worse | Self::Slower)
    }

    pub(crate) fn of_speed(log_ratio: f64) -> Self {
        if log_ratio > 0.0 { Self::Faster } else { Self::Slower }
    }

    pub(crate) fn of_quality(difference: f64) -> Self {
        if difference > 0.0 { Self::Better } else { Self::Worse }
    }
}

impl std::fmt::Display for Verdict {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::WithinNoise => formatter.write_str("within noise"),
            _ => self.serialize(formatter),
        }
    }
}

/// One speed over another.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Ratio {
    pub ratio: f64,
    pub ci95: Option<[f64; 2]>,
    /// After Holm's correction over the answer's ratios.
    pub p: Option<f64>,
    pub verdict: Verdict,
}

impl Ratio {
    /// `None` where they were measured by unlike methods.
    pub(crate) fn of(side: &Cell, base: &Cell, metric: Metric, noise: &Noise) -> Option<Self> {
        let [own, other] = [side.newest.figures.read(metric)?, base.newest.figures.read(metric)?];
        if side.method() != base.method() {
            return None;
        }
        let ratio = own.rate / other.rate;
        let variance = |cell: &Cell| {
            cell.newest.figures.read(metric)?.scatter.filter(|_| !cell.newest.remarks.is_disturbed())?;
            Some(noise.past(&cell.history, metric, None)?.variance)
        };
        let variance = variance(side).zip(variance(base)).map(|(one, other)| one.plus(other));
        let ci95 = variance
            .map(|variance| [-1.0, 1.0].map(|sign| tidy(ratio * (sign * variance.margin_95()).exp())));
        let p = variance.map(|variance| variance.p(ratio.ln()));
        Some(Self { ratio: tidy(ratio), ci95, p, verdict: Verdict::Inconclusive }.judged())
    }

    fn judged(self) -> Self {
        let verdict = match self.p {
            None => Verdict::Inconclusive,
            Some(p) if p < ALPHA => Verdict::of_speed(self.ratio.ln()),
            Some(_) => Verdict::WithinNoise,
        };
        Self { verdict, ..self }
    }

    pub(crate) fn correct<'a>(family: impl IntoIterator<Item = &'a mut Self>) {
        let (ratios, p_values): (Vec<_>, Vec<_>) =
            family.into_iter().filter_map(|ratio| ratio.p.map(|p| (ratio, p))).unzip();
        for (ratio, p) in ratios.into_iter().zip(holm(&p_values)) {
            *ratio = Self { p: Some(p), ..*ratio }.judged();
        }
    }

    pub(crate) fn inverse(self) -> Self {
        let ci95 = self.ci95.map(|[low, high]| [1.0 / high, 1.0 / low]);
        Self { ratio: 1.0 / self.ratio, ci95, ..self }.judged()
    }
}

impl std::fmt::Display for Ratio {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "{}×", figure(self.ratio))?;
        self.ci95.map_or(Ok(()), |[low, high]| write!(formatter, " ({} to {})", figure(low), figure(high)))
    }
}
