//! The names in a saved `llama-bench` result, for a machine of which nothing better is at hand.

use super::{apple, nvidia};
use crate::capture::{LLAMA_BENCH_CSV, LLAMA_BENCH_JSON};
use crate::{Capture, Description};
use serde::Deserialize;
use serde_json::Deserializer;

#[derive(Deserialize)]
struct Row {
    cpu_info: String,
    #[serde(default)]
    gpu_info: String,
}

pub(super) fn fill_in(capture: &Capture, machine: &mut Description) {
    let json = capture.outputs(LLAMA_BENCH_JSON).find_map(|text| {
        Deserializer::from_str(text.trim_start().trim_start_matches('[')).into_iter::<Row>().next()?.ok()
    });
    let csv = || {
        capture
            .outputs(LLAMA_BENCH_CSV)
            .find_map(|text| csv::Reader::from_reader(text.as_bytes()).deserialize().next()?.ok())
    };
    let Some(row) = json.or_else(csv) else { return };
    // The libraries in use come first, as in `Accelerate, Apple M4 Pro`.
    let chip = row.cpu_info.rsplit(", ").next().filter(|chip| !chip.is_empty());
    machine.hardware.chip = machine.hardware.chip.take().or(chip.map(String::from));
    if machine.gpus.is_empty() {
        let gpu = |name: &str| {
            if name.starts_with("NVIDIA ") { Some(nvidia::named(name)) } else { apple::gpu(name, None, None) }
        };
        machine.gpus = row.gpu_info.split(", ").filter_map(gpu).collect();
    }
}
