//! The estimates for one machine, from its bandwidth and from what its chip has run.

use super::model::{Chip, Family};
use super::{Estimate, Fit, Guess, Target, Work};
use crate::scope::{Scope, distance};
use crate::speed::doubt;
use crate::words::{figure, tidy};
use llmfleet_analysis::ledger::SpeedEntry;
use llmfleet_common::text::{count, memory_gb};
use llmfleet_common::{Format, Hardware, LimitKind, Scenario, Settings, Shortfall, Subject, Test};
use std::collections::{BTreeMap, HashMap};

/// What a runtime needs beside the weights and the cache: a share of the weights, and a fixed part.
const BUFFERS: (f64, f64) = (0.05, 0.5);
const OFFLOADED_SPREAD: f64 = 0.5;

/// One variant's result on each chip and runtime, at the scenario nearest to the one asked for.
pub(super) type Results<'a> = HashMap<String, BTreeMap<&'a str, BTreeMap<&'a str, &'a SpeedEntry>>>;

/// Machines with the same one decode alike, whatever else they have.
fn chip_name(hardware: &Hardware) -> String {
    match hardware.inference_gpus().next() {
        Some(gpu) => format!(
            "{} {:?}",
            gpu.name.trim_start_matches("NVIDIA ").trim_start_matches("AMD "),
            gpu.bandwidth_gbps
        ),
        None => hardware.profile(),
    }
}

pub(super) fn unlikeness(entry: &SpeedEntry, scenario: Scenario) -> (u32, u32) {
    distance(entry.test().scenario().unwrap_or_default(), scenario)
}

/// Only plain, undisturbed results of ours in which the chip did all the work.
pub(super) fn results<'a>(scope: &Scope<'a>, scenario: Scenario) -> Results<'a> {
    let (mut results, mut names) = (Results::new(), HashMap::new());
    let is_plain = |entry: &&SpeedEntry| {
        let mut shortfalls = entry.visit.setup.engine.iter().flat_map(|engine| &engine.shortfalls);
        entry.figures.tg_tps.is_some()
            && entry.visit.setup.lineage.is_none()
            && !entry.remarks.is_disturbed()
            && matches!(entry.test(), Test::Speed(_))
            && shortfalls.all(|shortfall| matches!(shortfall, Shortfall::VectorInstructionsUnused { .. }))
    };
    for line in scope.view.lines.iter().filter(|line| line.series.settings == Settings::default()) {
        let newest = line.speed.iter().filter_map(|cell| cell.iter().rev().find(is_plain));
        let Some(entry) = newest.min_by_key(|entry| unlikeness(entry, scenario)) else {
            continue;
        };
        let Some(machine) = &entry.visit.machine else { continue };
        let name = names.entry(&machine.profile).or_insert_with(|| chip_name(&machine.hardware));
        results
            .entry(name.clone())
            .or_default()
            .entry(&line.series.runtime)
            .or_default()
            .insert(&line.series.variant_key, entry);
    }
    results
}

/// The share of the weights that a token reads.
fn active_share(active: Option<f64>, total: Option<f64>) -> f64 {
    active.zip(total).map_or(1.0, |(active, total)| (active / total).clamp(0.01, 1.0))
}

fn depth(scenario: Scenario) -> u32 {
    scenario.n_prompt + scenario.n_gen / 2
}

fn work_of(entry: &SpeedEntry) -> Option<Work<'_>> {
    let setup = &entry.visit.setup;
    let share = active_share(setup.model.about.params_active_b, setup.model.about.params_total_b);
    Some(Work {
        bytes_per_token: entry
            .figures
            .bytes_per_token()
            .or(setup.weight_bytes.map(|bytes| bytes as f64 * share))
            .filter(|&bytes| bytes > 0.0)?,
        quant: &setup.model.quant,
        depth: depth(entry.test().scenario()?),
        is_moe: share < 1.0,
        is_gguf: setup.model.format == Format::Gguf,
    })
}

pub(super) struct Forecaster<'a> {
    target: &'a Target<'a>,
    scenario: Scenario,
    pub chip: Chip,
    /// The chip's results by runtime, the one with the most first.
    pub anchors: Vec<Vec<(&'a SpeedEntry, Work<'a>)>>,
}

impl<'a> Forecaster<'a> {
    pub(super) fn new(target: &'a Target, results: &'a Results, scenario: Scenario) -> Self {
        let of_runtime = |own: &'a BTreeMap<&str, &SpeedEntry>| {
            own.values().filter_map(|&entry| Some((entry, work_of(entry)?))).collect()
        };
        let mut anchors: Vec<Vec<_>> = results
            .get(&chip_name(target.hardware))
            .into_iter()
            .flat_map(BTreeMap::values)
            .map(of_runtime)
            .collect();
        anchors.sort_by_key(|alike| std::cmp::Reverse(alike.len()));
        let mut chip = Chip::of(target.hardware);
        let mut limits = anchors.iter().flatten().filter_map(|(entry, _)| entry.remarks.limit);
        if let Some(read) = limits.find(|limit| limit.kind == LimitKind::CpuRead && chip.family().is_none()) {
            (chip.gbps, chip.is_known) = (read.gbps, true);
        }
        Self { target, scenario, chip, anchors }
    }

    /// `known` is a result of the variant anywhere, which says what a token of it reads.
    pub(super) fn estimate(&self, subject: &Subject, known: Option<&SpeedEntry>) -> Estimate {
        let (variant, hardware) = (&subject.variant, self.target.hardware);
        let facts = subject.weights().map(|weights| &weights.facts);
        let weight_bytes =
            facts.map(|facts| facts.weight_bytes as f64).or(variant.approx_size_gb.map(|gb| gb * 1e9));
        let cache_bytes = |tokens: f64| {
            facts.and_then(|facts| facts.kv_bytes_per_token).map_or(0.0, |each| each as f64 * tokens)
        };
        let least_gb =
            weight_bytes.map(|bytes| memory_gb((bytes + cache_bytes(self.scenario.tokens().into())) as u64));
        let (needs_gb, has_gb) = (
            least_gb.map(|gb| gb * (1.0 + BUFFERS.0) + BUFFERS.1),
            hardware.model_memory_bytes().map(memory_gb),
        );
        let can_offload = variant.format == Format::Gguf && hardware.inference_gpus().any(|gpu| !gpu.unified);
        let has_room_in_ram =
            |over_gb| can_offload && hardware.memory_bytes.is_some_and(|ram| memory_gb(ram) > over_gb);
        let fit = match least_gb.zip(needs_gb).zip(has_gb) {
            None => Fit::Unknown,
            Some(((_, needs), has)) if needs <= has => Fit::Yes,
            Some(((least, _), has)) if least <= has => Fit::Tight,
            Some(((_, needs), has)) if has_room_in_ram(needs - has) => Fit::Partly,
            Some(_) => Fit::No,
        };
        let (depth, share) =
            (depth(self.scenario), active_share(variant.params_active_b, variant.params_total_b));
        let as_measured = known.filter(|entry| entry.figures.bytes_per_token().is_some()).and_then(work_of);
        let as_measured = as_measured
            .map(|work| work.bytes_per_token + cache_bytes(f64::from(depth) - f64::from(work.depth)));
        let bytes = as_measured
            .or(weight_bytes.map(|bytes| bytes * share + cache_bytes(depth.into())))
            .filter(|&bytes| bytes > 0.0);

        let serves = |alike: &&Vec<(&SpeedEntry, Work)>| {
            alike.iter().any(|(entry, _)| entry.visit.setup.model.format == variant.format)
        };
        let is_own = |entry: &SpeedEntry| {
            entry.visit.series.variant_key == variant.key && entry.test().scenario() == Some(self.scenario)
        };
        let (own, anchors): (Vec<_>, Vec<_>) =
            self.anchors.iter().find(serves).into_iter().flatten().partition(|(entry, _)| is_own(entry));
        let speed = |(entry, work): (&SpeedEntry, Work<'a>)| Some((work, entry.figures.tg_tps?.median()));
        let doubtful = anchors.iter().filter(|(entry, _)| doubt(entry) > 0).count();
        let anchors: Vec<_> = anchors.into_iter().filter_map(speed).collect();
        let is_apple = self.chip.family() == Some(Family::Apple);
        let guess = match bytes {
            _ if facts
                .and_then(|facts| facts.context_length)
                .is_some_and(|longest| longest < self.scenario.tokens()) =>
            {
                Err("the prompt is beyond the model's context")
            }
            _ if variant.format == Format::Mlx && !is_apple && anchors.is_empty() => {
                Err("MLX weights are for Apple's chips")
            }
            None => Err("its size is unknown; give it `approx_size_gb` in the registry"),
            _ if fit == Fit::No => Err("it does not fit"),
            _ if !self.chip.is_known && anchors.is_empty() && self.chip.family().is_some() => {
                Err("the chip's bandwidth is unknown, and it has run nothing like it")
            }
            Some(bytes_per_token) => {
                let is_moe = share < 1.0 || variant.architecture.as_deref() == Some("moe");
                let work = Work {
                    bytes_per_token,
                    quant: &variant.quant,
                    depth,
                    is_moe,
                    is_gguf: variant.format == Format::Gguf,
                };
                let on_gpu =
                    has_gb.zip(needs_gb).filter(|_| fit == Fit::Partly).map(|(has, needs)| has / needs);
                Ok(self.offloaded(Guess::of(self.chip, &work, &anchors), &work, on_gpu))
            }
        };
        let rounded = |value: f64| figure(value).parse().unwrap_or(value);
        Estimate {
            variant_key: variant.key.clone(),
            machine: self.target.name.clone(),
            is_owned: self.target.is_owned,
            estimated_tg_tps: guess.ok().map(|guess| rounded(guess.tg_tps)),
            range80: guess.ok().map(|guess| guess.range().map(rounded)),
            basis: guess.map_or_else(str::to_owned, |_| self.basis(anchors.len(), doubtful)),
            fit,
            needs_gb: needs_gb.map(rounded),
            has_gb: has_gb.map(rounded),
            measured_tg_tps: own
                .into_iter()
                .find_map(speed)
                .filter(|_| self.target.is_owned)
                .map(|(_, tps)| tidy(tps)),
        }
    }

    fn offloaded(&self, whole: Guess, work: &Work, on_gpu: Option<f64>) -> Guess {
        let Some(share) = on_gpu else { return whole };
        let in_ram =
            Chip::of_cpu(self.target.hardware).seconds(work.bytes_per_token * (1.0 - share), work.quant);
        Guess {
            tg_tps: (share / whole.tg_tps + in_ram).recip(),
            spread: whole.spread.hypot(OFFLOADED_SPREAD),
        }
    }

    fn basis(&self, anchors: usize, doubtful: usize) -> String {
        match anchors {
            0 if self.chip.is_known => format!("{:.0} GB/s", self.chip.gbps),
            0 => "the number of cores".into(),
            _ if doubtful > 0 => format!("{} of this chip, {doubtful} marked", count(anchors, "result")),
            _ => format!("{} of this chip", count(anchors, "result")),
        }
    }
}
