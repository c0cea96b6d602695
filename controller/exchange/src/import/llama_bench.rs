//! The output of `llama-bench -o json`, `jsonl` or `csv`. Each of its tests is one result: a prefill with no
//! decode, or a decode whose prompt is the test's depth.

use super::draft::{Draft, Subject, gpu_named};
use super::input::{Fields, Input};
use super::{ImportError, Known};
use llmfleet_common::{
    Caveat, Digest, EngineStamp, Format, GpuLayers, Hardware, LLAMA_CPP, OutsideMethod, OutsideTool,
    ReportedRun, Scenario, Settings, Source, Variant,
};
use llmfleet_registry::{UNKNOWN_QUANT, quant_in};
use std::collections::BTreeMap;

/// The parameters that our settings have no place for, with the values that need no mention.
const PARAMETERS: [(&str, &[&str]); 21] = [
    ("n_batch", &["2048"]),
    ("cpu_mask", &["0x0"]),
    ("cpu_strict", &["0"]),
    ("poll", &["50"]),
    ("split_mode", &["layer"]),
    ("main_gpu", &["0"]),
    ("no_kv_offload", &["0"]),
    ("devices", &["auto"]),
    ("tensor_split", &["0"]),
    ("tensor_buft_overrides", &["none"]),
    ("use_mmap", &["1"]),
    ("use_direct_io", &["0"]),
    ("load_mode", &["auto", "mmap"]),
    ("lazy_mode", &["auto"]),
    ("embeddings", &["0"]),
    ("no_op_offload", &["0"]),
    ("no_host", &["0"]),
    ("fit_target", &["0"]),
    ("fit_min_ctx", &["0"]),
    ("type_v", &[]),
    ("model_size", &[]),
];
const USUAL_BATCH: u32 = 512;
/// From this many, `-ngl` means every layer.
const ALL_LAYERS: f64 = 99.0;

pub(super) fn read(input: &Input, known: &Known) -> Result<Vec<Draft>, ImportError> {
    input.rows()?.iter().map(|row| test(row, known)).collect()
}

fn test(row: &Fields, known: &Known) -> Result<Draft, ImportError> {
    let whole = |name| row.needed(name, row.whole(name)?);
    let (prompt, generated, depth) =
        (whole("n_prompt")?, whole("n_gen")?, row.whole("n_depth")?.unwrap_or(0));
    let (at, path) = (row.time("test_time")?, row.name("model_filename")?);
    let mean = row.needed("avg_ts", row.measured("avg_ts")?)?;
    let tokens = f64::from(prompt) + f64::from(generated);
    let run = |rate: f64, seconds: Option<f64>| ReportedRun {
        at: Some(at),
        pp_tps: (generated == 0).then_some(rate),
        tg_tps: (prompt == 0).then_some(rate),
        wall_s: seconds,
        ..ReportedRun::default()
    };
    let of_sample = |nanoseconds: &serde_json::Value| {
        let seconds = nanoseconds.as_f64().filter(|&time| time > 0.0).map(|time| time / 1e9);
        seconds
            .map(|time| run(tokens / time, seconds))
            .ok_or_else(|| row.wrong("samples_ns", "has a value that is no time"))
    };
    let samples = row.values.get("samples_ns").and_then(|times| times.as_array());
    let mut runs = samples.into_iter().flatten().map(of_sample).collect::<Result<Vec<_>, _>>()?;
    let (has_samples, mean_ns) = (!runs.is_empty(), row.measured("avg_ns")?);
    if !has_samples {
        runs.push(ReportedRun {
            sd: row.measured("stddev_ts")?,
            ..run(mean, mean_ns.map(|time| time / 1e9))
        });
    }
    let scenario = match prompt {
        0 if generated == 0 => return Err(row.wrong("n_gen", "and `n_prompt` are both 0")),
        0 => Scenario { n_prompt: depth, n_gen: generated },
        _ => Scenario { n_prompt: prompt, n_gen: generated },
    };
    let subject = subject(row, &path, known);
    let mut draft =
        Draft::of_runs(OutsideTool::LlamaBench, OutsideMethod::LlamaBench, subject, scenario, runs);
    draft.settings = settings(row)?;
    draft.options = options(row, &draft.settings);
    let limits = [
        (prompt > 0 && generated > 0).then_some(Caveat::CombinedRate),
        (prompt > 0 && depth > 0).then_some(Caveat::PrefillAtDepth { tokens: depth }),
        (!has_samples).then_some(Caveat::MeanOnly),
    ];
    draft.limits = limits.into_iter().flatten().collect();
    draft.options.extend((prompt > 0 && depth > 0).then(|| ("n_depth".into(), depth.to_string())));
    draft.options.extend((prompt > 0 && generated > 0).then(|| ("test".into(), "pg".into())));
    let test = (at, &path, prompt, generated, depth, &draft.settings, &draft.options, format!("{mean:.2}"));
    let levels = ["mean"].into_iter().chain(has_samples.then_some("samples"));
    draft.origins = levels.map(|level| Digest::of(&(OutsideTool::LlamaBench, &test, level))).collect();
    draft.weight_bytes = row.measured("model_size")?.map(|bytes| bytes as u64);
    (draft.hardware, draft.engine) = (hardware(row), Some(engine(row, &draft.settings)));
    draft.options.extend(draft.engine.as_ref().map(|engine| ("device".into(), engine.device.clone())));
    Ok(draft)
}

fn subject(row: &Fields, path: &str, known: &Known) -> Subject {
    let name = path.rsplit(['/', '\\']).next().unwrap_or(path);
    let is_its_file = |variant: &&Variant| match &variant.source {
        Source::File { path: own } | Source::Hub { path: Some(own), .. } => {
            own.ends_with(path.trim_start_matches("./"))
        }
        _ => false,
    };
    let mut listed = known.registry.variants().iter().filter(is_its_file);
    if let (Some(variant), None) = (listed.next(), listed.next()) {
        return Subject { runtime: LLAMA_CPP.into(), ..Subject::of(variant) };
    }
    let stem = name.strip_suffix(".gguf").unwrap_or(name);
    let stem = stem.split_once("-00001-of-").map_or(stem, |(whole, _)| whole);
    let quant = quant_in(stem).or_else(|| quant_in(&row.text("model_type")?));
    let quant = quant.unwrap_or_else(|| UNKNOWN_QUANT.into());
    let bare =
        stem.to_ascii_uppercase().strip_suffix(&quant.to_ascii_uppercase()).map(|bare| &stem[..bare.len()]);
    let model_id = bare.map(|bare| bare.trim_end_matches(['-', '.', '_'])).filter(|bare| !bare.is_empty());
    Subject::new(stem, model_id.unwrap_or(stem), Format::Gguf, &quant)
}

/// The same in each of its formats.
fn parameter(row: &Fields, name: &str) -> Option<String> {
    Some(match (row.text(name)?.to_lowercase(), row.number(name)) {
        (_, Ok(Some(number))) => number.to_string(),
        (word, _) if word == "true" => "1".into(),
        (word, _) if word == "false" => "0".into(),
        _ => row.text(name)?,
    })
}

fn settings(row: &Fields) -> Result<Settings, ImportError> {
    let layers = row.number("n_gpu_layers")?.filter(|layers| (0.0..ALL_LAYERS).contains(layers));
    Ok(Settings {
        threads: row.whole("n_threads")?,
        gpu_layers: layers.map(|layers| GpuLayers::Count(layers as u32)),
        flash_attention: match parameter(row, "flash_attn").as_deref() {
            Some("1" | "on") => Some(true),
            Some("0" | "off") => Some(false),
            _ => None,
        },
        kv_type: row.text("type_k").filter(|kind| kind != "f16"),
        batch: row.whole("n_ubatch")?.filter(|&batch| batch != USUAL_BATCH),
        cpu_experts: row.whole("n_cpu_moe")?.filter(|&layers| layers > 0).map(GpuLayers::Count),
        ..Settings::default()
    })
}

fn options(row: &Fields, settings: &Settings) -> BTreeMap<String, String> {
    let key_type = settings.kv_type.as_deref().unwrap_or("f16");
    let unusual = |&(name, usual): &(&str, &[&str])| {
        let value = parameter(row, name).filter(|value| !usual.contains(&&**value))?;
        (name != "type_v" || value != key_type).then(|| (name.to_owned(), value))
    };
    PARAMETERS.iter().filter_map(unusual).collect()
}

/// A BLAS library lists itself before the CPU.
fn hardware(row: &Fields) -> Option<Hardware> {
    let chip = row.text("cpu_info").and_then(|listed| Some(listed.rsplit(", ").next()?.to_owned()));
    let accelerators: Vec<_> =
        row.text("gpu_info").unwrap_or_default().split(", ").filter_map(gpu_named).collect();
    (chip.is_some() || !accelerators.is_empty()).then(|| Hardware {
        chip,
        accelerators,
        ..Hardware::default()
    })
}

fn engine(row: &Fields, settings: &Settings) -> EngineStamp {
    let has_device = row.text("devices").is_none_or(|devices| devices != "none");
    let gpus =
        row.text("gpu_info").filter(|_| has_device && settings.gpu_layers != Some(GpuLayers::Count(0)));
    let backends = row.text("backends").unwrap_or_else(|| "GPU".into());
    EngineStamp {
        // A package that was not built from a checkout says 0 or 1.
        version: parameter(row, "build_number").filter(|number| number.len() > 1),
        build: row.text("build_commit"),
        device: gpus.map_or("CPU".into(), |gpus| format!("{backends}: {gpus}")),
        threads: settings.threads,
        ..EngineStamp::default()
    }
}
