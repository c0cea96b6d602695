//! Runtimes that are described as data, in `models/servers.yaml` or an agent's config.

mod container;
mod description;
mod model_folder;

pub(crate) use container::Container;
pub(crate) use description::{Description, Entry};

use crate::fault::checked;
use crate::load_report::{Gpu, LoadReport};
use crate::probe::{PROBE_LIMIT, Probe};
use crate::server::{Launch, Loaded, percent};
use crate::service::Service;
use crate::traffic::Traffic;
use crate::{Error, llama_cpp};
use description::{Api, Quirk};
use llmfleet_common::{EngineStamp, GpuLayers, Sha256, Vendor};
use llmfleet_inference::Dialect;
use llmfleet_process::{Spec, run};
use model_folder::ModelFolder;
use serde_json::{Map, json};
use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::path::Path;
use std::time::Duration;

/// No logit outweighs it.
const BANNING_BIAS: i32 = -10_000;

pub(crate) async fn probe(description: &Description, program: &Path) -> Result<Probe, Error> {
    if description.version.is_empty() {
        return Ok(Probe::default());
    }
    let output =
        checked(&description.name, run(&Spec::new(program).args(&description.version), PROBE_LIMIT).await?)?;
    let version =
        [&output.stdout, &output.stderr].into_iter().find_map(|text| text.lines().rev().find_map(version_in));
    Ok(Probe {
        build: version.unwrap_or_default().to_owned(),
        version: version.map(Into::into),
        ..Probe::default()
    })
}

/// The first word that has the form `1.2`, with anything after it.
fn version_in(text: &str) -> Option<&str> {
    text.split([' ', ',', '(', ')', ':']).map(|word| word.trim_start_matches('v')).find(|word| {
        word.split_once('.').is_some_and(|(major, rest)| {
            major.parse::<u32>().is_ok() && rest.starts_with(|letter: char| letter.is_ascii_digit())
        })
    })
}

pub(crate) async fn start(
    description: &Description,
    launch: &Launch<'_>,
    first: &Path,
) -> Result<Loaded, Error> {
    let folder = ModelFolder::of(launch.weights);
    let context = launch.choices.context.min(launch.weights.facts.context_length.unwrap_or(u32::MAX));
    let (option_args, mut settings) = description.options_for(launch.asked);
    let mut values = placeholders(description, launch, context);
    settings.extend(
        values
            .iter()
            .filter(|(name, _)| description.is_stamped(name))
            .map(|(name, value)| ((*name).to_owned(), value.clone())),
    );
    let model = folder.as_ref().map_or(first, |folder| &folder.path);
    let contained = launch.container.map(|container| container.prepare(launch, model)).transpose()?;
    values.insert(
        "model",
        contained.as_ref().map_or(model, |contained| &contained.model).display().to_string(),
    );
    let gpu_variables = launch.choices.gpu_variables(launch.hardware)?;

    let spec = |address: SocketAddr| {
        let host = if contained.is_some() { "0.0.0.0".into() } else { address.ip().to_string() };
        values.extend([("host", host), ("port", address.port().to_string())]);
        let words = description.command[1..].iter().chain(option_args).chain(&description.extra_args);
        let mut spec = Spec::new(launch.program).args(words.map(|word| description::fill(word, &values)));
        spec.env.extend(
            description
                .env
                .iter()
                .map(|(name, value)| (name.into(), description::fill(value, &values).into())),
        );
        spec.env.extend(gpu_variables.into_iter().map(|(name, value)| (name.into(), value.into())));
        match &contained {
            Some(contained) => contained.around(spec, &description.command[0], address),
            None => with_own_tools(spec),
        }
    };
    let limit = launch.limit() + Duration::from_secs(description.start_minutes * 60);
    let service = Service::spawn(&description.name, spec, launch.log, limit)?;
    if description.quirks.contains(&Quirk::LoadsLate) {
        // Such a server outlives a failed load, and only a request shows how the load went.
        service.listens(&description.ready).await?;
        let request = json!({"model": description.model_name, "prompt": "a", "max_tokens": 1});
        service.post("/v1/completions", &request).await?;
    } else {
        service.ready(&description.ready).await?;
    }
    let mut loaded = match description.dialect {
        Api::LlamaCpp => llama_cpp::describe(service, launch).await?,
        Api::OpenAi => {
            let (report, gpu_percent) = placement(description, launch, &service.log_text());
            let dialect = Dialect::Served { fields: request_fields(description, folder.as_ref()) };
            Loaded { dialect, context, gpu_percent, ..Loaded::of_ggml(service, report, launch) }
        }
    };
    loaded.threads.take_if(|_| !description.uses("threads"));
    if let Some(kv_type) = loaded.report.kv_type.clone() {
        settings.insert("kv_type".into(), kv_type);
    }
    if description.quirks.contains(&Quirk::ReservesMemory) {
        settings.insert(EngineStamp::MEMORY.into(), EngineStamp::RESERVED.into());
    }
    if let Some(folder) = folder {
        loaded.chat_template_sha256 = folder.chat_template().map(Sha256::of);
        let kv_bytes = launch.weights.facts.kv_bytes_per_token;
        loaded.traffic =
            kv_bytes.and_then(|bytes| Traffic::of_safetensors(&launch.weights.files, &folder.config, bytes));
    }
    if let Some(contained) = contained {
        loaded.container_group = Some(contained.process_group().await?);
    }
    Ok(Loaded { model_name: description.model_name.clone(), settings, ..loaded })
}

/// Those that are known before the server has a port.
fn placeholders(description: &Description, launch: &Launch, context: u32) -> BTreeMap<&'static str, String> {
    let Launch { asked, choices, .. } = launch;
    let folder =
        launch.program.canonicalize().ok().and_then(|program| Some(program.parent()?.display().to_string()));
    BTreeMap::from([
        ("model_name", description.model_name.clone()),
        ("program_folder", folder.unwrap_or_default()),
        ("context", context.to_string()),
        ("slots", choices.slots.to_string()),
        ("threads", choices.threads.to_string()),
        ("batch", asked.batch.or(description.batch).unwrap_or(choices.batch).to_string()),
        ("gpu_layers", choices.gpu_layer_count().to_string()),
        ("gpu_count", asked.gpus_of(launch.hardware).count().max(1).to_string()),
    ])
}

/// A Python server calls the compilers that were installed beside it.
fn with_own_tools(spec: Spec) -> Spec {
    let inherited = std::env::var_os("PATH").unwrap_or_default();
    let folders =
        spec.program.parent().map(Path::to_owned).into_iter().chain(std::env::split_paths(&inherited));
    match std::env::join_paths(folders) {
        Ok(path) if !spec.env.contains_key(std::ffi::OsStr::new("PATH")) => spec.env("PATH", path),
        _ => spec,
    }
}

/// These servers do not say where the model is, so it is taken to be where it was sent.
fn placement(description: &Description, launch: &Launch, log: &str) -> (LoadReport, u8) {
    let signs = &description.gpu_signs;
    let is_on_gpu = launch.choices.gpu_layers != GpuLayers::Count(0)
        && (signs.is_empty() || signs.iter().any(|sign| log.contains(sign)));
    let usable = launch
        .asked
        .gpus_of(launch.hardware)
        .filter(|gpu| is_on_gpu && description.gpus.contains(&gpu.vendor));
    let used = usable.take(if description.uses("gpu_count") { usize::MAX } else { 1 }).map(|gpu| {
        let backend = match gpu.vendor {
            Vendor::Apple => "Metal",
            Vendor::Nvidia => "CUDA",
            Vendor::Amd => "ROCm",
            Vendor::Intel => "XPU",
        };
        Gpu { backend: backend.into(), name: gpu.name.clone() }
    });
    let gpus: Vec<_> = used.collect();
    let layers = launch.header.and_then(|header| header.model_integer("block_count"));
    let share = match layers {
        _ if gpus.is_empty() => 0,
        Some(layers) => percent(launch.choices.gpu_layer_count().into(), layers.saturating_add(1)),
        None => 100,
    };
    (LoadReport { gpus, ..LoadReport::default() }, share)
}

fn request_fields(description: &Description, folder: Option<&ModelFolder>) -> Map<String, serde_json::Value> {
    let mut fields = description.request.clone();
    if let Some(folder) = folder.filter(|_| description.quirks.contains(&Quirk::NoIgnoreEos)) {
        let banned = folder.end_tokens().into_iter().map(|id| (id.to_string(), BANNING_BIAS.into()));
        fields.insert("logit_bias".into(), banned.collect::<Map<_, _>>().into());
    }
    fields
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_version_is_found_among_other_words() {
        let lines =
            ["mtplx 2.12.2", "sglang version: 1.0.1", "v0.36.0rc1+cu130", "INFO 01-02 10:00:00 [a.py:3] ok"];
        assert_eq!(lines.map(version_in), [Some("2.12.2"), Some("1.0.1"), Some("0.36.0rc1+cu130"), None]);
    }
}
