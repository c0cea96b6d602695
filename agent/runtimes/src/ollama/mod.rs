//! Starts an Ollama of our own, with a store of its own.

mod model;
mod store;
mod template;

pub(crate) use store::{Store, WEIGHTS};

use crate::Error;
use crate::load_report::LoadReport;
use crate::probe::{PROBE_LIMIT, Probe};
use crate::server::{Launch, Loaded, MODEL_NAME, percent};
use crate::service::Service;
use llmfleet_common::OLLAMA;
use llmfleet_inference::Dialect;
use llmfleet_process::{Scratch, Spec};
use serde_json::{Map, json};
use std::net::SocketAddr;
use std::path::Path;
use std::time::Duration;

/// Starts the daemon, with no model loaded.
pub(crate) async fn serve(
    program: &Path,
    store: &Store,
    variables: &[(&str, &str)],
    log: &Path,
    limit: Duration,
) -> Result<Service, Error> {
    let always = [
        ("OLLAMA_KEEP_ALIVE", "-1"),
        ("OLLAMA_LOAD_TIMEOUT", "-1"),
        ("OLLAMA_MAX_LOADED_MODELS", "1"),
        ("OLLAMA_NOPRUNE", "1"),
        ("OLLAMA_NO_CLOUD", "1"),
        // Later releases serve through llama-server, whose saved prompts would add up to 8 GB to the peak.
        ("LLAMA_ARG_CACHE_RAM", "0"),
        ("LLAMA_ARG_CTX_CHECKPOINTS", "0"),
    ];
    let spec = |address: SocketAddr| {
        let spec = Spec::new(program).arg("serve").env("OLLAMA_HOST", address.to_string());
        // It keeps a key and reads settings under HOME.
        let spec = spec.env("OLLAMA_MODELS", &store.folder).env("HOME", &store.folder);
        always.iter().chain(variables).fold(spec, |spec, (name, value)| spec.env(name, value))
    };
    let service = Service::spawn(OLLAMA, spec, log, limit)?;
    service.ready("/api/version").await?;
    Ok(service)
}

pub(crate) async fn start(launch: &Launch<'_>, file: &Path) -> Result<Loaded, Error> {
    let choices = launch.choices;
    let folder = Scratch::new()?;
    let store = Store { folder: folder.path().to_owned() };
    let model = model::add(&store, file, &launch.weights.sha256)?;
    let gpu_variables = choices.gpu_variables(launch.hardware)?;
    let slots = choices.slots.to_string();
    let mut variables = vec![
        ("OLLAMA_NUM_PARALLEL", slots.as_str()),
        ("OLLAMA_FLASH_ATTENTION", if choices.flash_attention { "1" } else { "0" }),
        ("OLLAMA_KV_CACHE_TYPE", choices.kv_type.as_str()),
    ];
    variables.extend(gpu_variables.iter().map(|(name, value)| (*name, value.as_str())));
    let service = serve(launch.program, &store, &variables, launch.log, launch.limit()).await?;
    let context = choices.context.min(model.context_length.unwrap_or(u32::MAX));
    let options = [
        ("num_ctx", context),
        ("num_thread", choices.threads),
        ("num_gpu", choices.gpu_layer_count()),
        ("num_batch", choices.batch),
    ];
    let options: Map<_, _> =
        options.into_iter().map(|(name, value)| (name.to_owned(), value.into())).collect();
    service.post("/api/generate", &json!({"model": MODEL_NAME, "options": options, "stream": false})).await?;
    let report = LoadReport::read(&service.log_text());
    let mut loaded = Loaded::of_ggml(service, report, launch);

    let running = loaded.service.get("/api/ps").await?;
    let figure = |name: &str| running["models"][0][name].as_u64();
    let report = &mut loaded.report;
    report.gpu_bytes = figure("size_vram").filter(|&bytes| bytes > 0);
    // The input layer stays in RAM even when every other is on the GPU, so layers say more than bytes.
    let gpu_percent = match (report.gpu_bytes, report.gpu_layers) {
        (None, _) => 0,
        (Some(_), Some((on_gpu, all))) => percent(on_gpu.into(), all.into()),
        (Some(bytes), None) => percent(bytes, figure("size").unwrap_or(bytes)),
    };
    Ok(Loaded {
        dialect: Dialect::Ollama { options },
        context: figure("context_length").and_then(|tokens| tokens.try_into().ok()).unwrap_or(context),
        gpu_percent,
        chat_template_sha256: model.chat_template_sha256,
        store: Some(folder),
        ..loaded
    })
}

/// The daemon looks for GPUs before it answers. It names its CPU features only once a model loads.
pub(crate) async fn probe(program: &Path) -> Result<Probe, Error> {
    let folder = Scratch::new()?;
    let store = Store { folder: folder.path().to_owned() };
    let service = serve(program, &store, &[], &folder.path().join("log"), PROBE_LIMIT).await?;
    let version = service.get("/api/version").await?["version"].as_str().map(str::to_owned);
    let gpus = LoadReport::read(&service.log_text()).gpus;
    service.stop().await;
    Ok(Probe { build: version.clone().unwrap_or_default(), version, gpus, ..Probe::default() })
}
