//! A plan's `settings`, as every combination of their values.

use crate::Registry;
use crate::fields::Fields;
use crate::lists::Values;
use crate::problem::{Fault, Findings, one_of};
use crate::values::{once_each, read_values, switch, whole};
use llmfleet_common::{Format, GpuLayers, Settings};
use serde::Deserialize;
use std::collections::BTreeSet;
use std::fmt::Display;

/// Each combination of settings loads every model again.
const MAX_SETTINGS: usize = 1000;
const MAX_THREADS: u32 = 4096;
const MAX_LAYERS: u32 = 9999;
/// llama.cpp raises a smaller batch to this.
const MIN_BATCH: u32 = 32;
const MAX_BATCH: u32 = 131_072;
const MAX_GPU: u32 = 255;

pub(crate) const SETTING_NAMES: [&str; 7] =
    ["threads", "gpu_layers", "flash_attention", "kv_type", "batch", "cpu_experts", "draft"];

#[derive(Deserialize)]
pub(crate) struct SettingsEntry {
    threads: Option<Values>,
    gpu_layers: Option<Values>,
    flash_attention: Option<Values>,
    kv_type: Option<Values>,
    batch: Option<Values>,
    cpu_experts: Option<Values>,
    gpus: Option<Values>,
    draft: Option<Values>,
    mtp: Option<Values>,
    fans: Option<Values>,
}

/// An entry whose fields hold lists stands for every combination of them.
pub(crate) fn read_settings(
    entries: &[Fields<SettingsEntry>],
    registry: &Registry,
    findings: &mut Findings,
) -> Vec<Settings> {
    let mut all = Vec::new();
    for entry in entries {
        findings.errors.extend(entry.refuse_unknown(&[]));
        let word = |kind, text: &str, words| one_of(kind, text, words).map(str::to_owned);
        let mut grid = Grid { rows: vec![Settings::default()], findings };
        grid.vary(
            &entry.threads,
            |text| whole("`threads`", text, 1..=MAX_THREADS),
            |row, value| row.threads = Some(value),
        );
        grid.vary(
            &entry.gpu_layers,
            |text| layers("`gpu_layers`", text),
            |row, value| row.gpu_layers = Some(value),
        );
        grid.vary(&entry.flash_attention, switch, |row, value| row.flash_attention = Some(value));
        grid.vary(
            &entry.kv_type,
            |text| word("KV type", text, &Settings::KV_TYPES),
            |row, value| row.kv_type = Some(value),
        );
        grid.vary(
            &entry.batch,
            |text| whole("`batch`", text, MIN_BATCH..=MAX_BATCH),
            |row, value| row.batch = Some(value),
        );
        grid.vary(
            &entry.cpu_experts,
            |text| layers("`cpu_experts`", text),
            |row, value| row.cpu_experts = Some(value),
        );
        grid.vary(&entry.gpus, gpus, |row, value| row.gpus = value);
        grid.vary(&entry.draft, |text| draft(text, registry), |row, value| row.draft = value);
        grid.vary(&entry.mtp, switch, |row, value| row.mtp = Some(value));
        grid.vary(
            &entry.fans,
            |text| word("fan mode", text, &Settings::FAN_MODES),
            |row, value| row.fans = Some(value),
        );
        if all.len() + grid.rows.len() > MAX_SETTINGS {
            let message = format!("the settings make more than {MAX_SETTINGS} combinations; list fewer");
            findings.errors.push(Fault::new(entry.start(), message));
            break;
        }
        all.extend(grid.rows);
    }
    once_each(all)
}

struct Grid<'a> {
    rows: Vec<Settings>,
    findings: &'a mut Findings,
}

impl Grid<'_> {
    /// Stops growing just past the limit.
    fn vary<T: PartialEq + Clone, E: Display>(
        &mut self,
        values: &Option<Values>,
        read: impl Fn(&str) -> Result<T, E>,
        set: impl Fn(&mut Settings, T),
    ) {
        let Some(values) = read_values(values, read, self.findings) else { return };
        let with = |row: &Settings, value: &T| {
            let mut row = row.clone();
            set(&mut row, value.clone());
            row
        };
        let rows = self.rows.iter().flat_map(|row| values.iter().map(|value| with(row, value)));
        self.rows = rows.take(MAX_SETTINGS + 1).collect();
    }
}

fn layers(field: &str, text: &str) -> Result<GpuLayers, String> {
    if text.eq_ignore_ascii_case("all") {
        return Ok(GpuLayers::All);
    }
    whole(field, text, 0..=MAX_LAYERS)
        .map(GpuLayers::Count)
        .map_err(|_| format!("{field} takes `all` or a number from 0 to {MAX_LAYERS}, not `{text}`"))
}

fn gpus(text: &str) -> Result<Option<Vec<u32>>, String> {
    if text.eq_ignore_ascii_case("all") {
        return Ok(None);
    }
    let places: Result<BTreeSet<u32>, _> =
        text.split(['+', ',']).map(|place| whole("", place.trim(), 0..=MAX_GPU)).collect();
    places
        .map(|places| Some(places.into_iter().collect()))
        .map_err(|_| format!("`gpus` takes `all`, a GPU's number such as 0, or several as 0+1, not `{text}`"))
}

fn draft(text: &str, registry: &Registry) -> Result<Option<String>, String> {
    if text.eq_ignore_ascii_case("none") {
        return Ok(None);
    }
    registry.check_variant(text).map_err(|unknown| unknown.to_string())?;
    match registry.get(text) {
        Some(variant) if variant.format == Format::Gguf => Ok(Some(variant.key.clone())),
        _ => Err(format!("`draft` takes `none` or the key of one GGUF variant, not `{text}`")),
    }
}
