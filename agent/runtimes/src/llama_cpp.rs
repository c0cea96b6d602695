//! Starts `llama-server`.

use crate::choices::{Choices, PCI_ORDER};
use crate::fault::checked;
use crate::load_report::{LoadReport, listed_gpus, llama_cpp_version};
use crate::offload::expert_bytes_in_ram;
use crate::predictions::{Predictor, TOOL};
use crate::probe::{PROBE_LIMIT, Probe};
use crate::program::tool_beside;
use crate::server::{Launch, Loaded, MODEL_NAME, percent};
use crate::service::Service;
use crate::{Error, Fault};
use llmfleet_common::{GpuLayers, Hardware, LLAMA_CPP, Settings, Sha256};
use llmfleet_process::{Scratch, Spec, run};
use std::net::SocketAddr;
use std::path::Path;

/// The prompt tokens that the server hands to the model at once, as in `llama-bench`.
const LOGICAL_BATCH_TOKENS: u32 = 2048;
/// The server's own ten minutes would cut a long prefill on a slow machine.
const REQUEST_SECONDS: u32 = 24 * 3600;

pub(crate) async fn start(launch: &Launch<'_>, model: &Path) -> Result<Loaded, Error> {
    let Launch { choices, probe, .. } = launch;
    let in_ram = launch.header.map(|header| expert_bytes_in_ram(header, choices));
    if choices.cpu_experts.is_some() && in_ram.is_none_or(|(experts, _)| experts == 0) {
        return Err(Error::Settings("cpu_experts needs a model that has experts in those layers".into()));
    }
    let devices = devices(launch)?;
    let on_devices = |flag| devices.iter().flat_map(move |devices| [flag, devices.as_str()]);
    let placed = |mut spec: Spec| {
        if choices.gpus.is_some() {
            spec = spec.env(PCI_ORDER.0, PCI_ORDER.1);
        }
        spec = match choices.cpu_experts {
            Some(GpuLayers::All) => spec.arg("--cpu-moe"),
            Some(GpuLayers::Count(layers)) => spec.args(["--n-cpu-moe".into(), layers.to_string()]),
            None => spec,
        };
        spec.args(on_devices("--device"))
    };
    let spec = |address| {
        let spec = placed(spec(launch.program, model, choices, probe.terse_log, address));
        let Some(draft) = launch.draft.and_then(|draft| draft.files.first()) else { return spec };
        spec.arg("--model-draft")
            .arg(draft)
            .args(["--n-gpu-layers-draft", if choices.gpu_layer_count() == 0 { "0" } else { "999" }])
            .args(on_devices("--device-draft"))
            .args(probe.names_draft_type.then_some(["--spec-type", "draft-simple"]).into_iter().flatten())
    };
    let service = Service::spawn(LLAMA_CPP, spec, launch.log, launch.limit())?;
    service.ready("/health").await?;
    let mut loaded = describe(service, launch).await?;
    if launch.draft.is_some() && loaded.service.get("/slots").await?[0]["speculative"] != true {
        let sentence = "llama.cpp cannot use this draft; choose one with the model's own vocabulary";
        return Err(loaded.service.error(Fault::Other, sentence.into()));
    }
    if let Some((experts @ 1.., all)) = in_ram {
        loaded.gpu_percent = percent(u64::from(loaded.gpu_percent) * (all - experts), 100 * all);
    }
    loaded.settings.insert("logical_batch".into(), logical_batch(choices).to_string());
    loaded.settings.insert("cache_ram".into(), "0".into());
    let predictor = |tool| Predictor { spec: placed(loading(tool, model, choices)), batch: choices.batch };
    loaded.predictor = tool_beside(launch.program, TOOL).as_deref().map(predictor);
    Ok(loaded)
}

/// What a `llama-server` that is ready says of itself.
pub(crate) async fn describe(service: Service, launch: &Launch<'_>) -> Result<Loaded, Error> {
    let log = service.log_text();
    let (of_model, of_draft) = log.split_once("loading draft model").unwrap_or((&log, ""));
    let mut report = LoadReport::read(of_model);
    let for_draft = LoadReport::read(of_draft).gpu_bytes.unwrap_or(0);
    report.gpu_bytes = report.gpu_bytes.map(|bytes| bytes + for_draft);
    // The layers are counted even where no device takes them.
    let layers = report.gpu_layers.filter(|_| !report.gpus.is_empty());
    let loaded = Loaded::of_ggml(service, report, launch);
    let properties = loaded.service.get("/props").await?;
    let context = properties["default_generation_settings"]["n_ctx"].as_u64().and_then(|n| n.try_into().ok());
    let template = properties["chat_template"].as_str().filter(|template| !template.is_empty());
    Ok(Loaded {
        context: context.unwrap_or(loaded.context),
        gpu_percent: layers.map_or(0, |(on_gpu, all)| percent(on_gpu.into(), all.into())),
        chat_template_sha256: template.map(Sha256::of),
        ..loaded
    })
}

/// The value of `--device`, where not every GPU is to be used.
fn devices(launch: &Launch) -> Result<Option<String>, Error> {
    // With no layer on it, a GPU would still take the prompt's large products.
    if launch.choices.gpu_layer_count() == 0 {
        return Ok(Some("none".into()));
    }
    let (listed, all) = (&launch.probe.gpus, launch.hardware.inference_gpus().count());
    let Some(places) = launch.choices.gpus.as_ref().filter(|places| places.len() < all) else {
        return Ok(None);
    };
    let of_one_backend = listed.chunk_by(|a, b| a.backend == b.backend).next();
    let backend = &of_one_backend.filter(|gpus| gpus.len() == all).ok_or_else(|| {
        Error::Settings(
            "llama.cpp lists other GPUs than the machine has, so `gpus` cannot choose among them".into(),
        )
    })?[0]
        .backend;
    Ok(Some(places.iter().map(|place| format!("{backend}{place}")).collect::<Vec<_>>().join(",")))
}

fn logical_batch(choices: &Choices) -> u32 {
    LOGICAL_BATCH_TOKENS.max(choices.batch)
}

/// What the server and the other tools of its build are all told.
fn loading(program: &Path, model: &Path, choices: &Choices) -> Spec {
    let options = [
        ("--threads", choices.threads.to_string()),
        ("--threads-batch", choices.threads.to_string()),
        ("--n-gpu-layers", choices.gpu_layer_count().to_string()),
        ("--flash-attn", if choices.flash_attention { "on" } else { "off" }.into()),
        ("--cache-type-k", choices.kv_type.clone()),
        ("--cache-type-v", choices.kv_type.clone()),
        ("--fit", "off".into()),
    ];
    let options = options.into_iter().flat_map(|(name, value)| [name.to_owned(), value]);
    Spec::new(program).arg("--model").arg(model).args(options)
}

fn spec(program: &Path, model: &Path, choices: &Choices, terse_log: bool, address: SocketAddr) -> Spec {
    let options = [
        ("--alias", MODEL_NAME.to_owned()),
        ("--host", address.ip().to_string()),
        ("--port", address.port().to_string()),
        ("--parallel", choices.slots.to_string()),
        ("--ctx-size", choices.whole_context().to_string()),
        ("--batch-size", logical_batch(choices).to_string()),
        ("--ubatch-size", choices.batch.to_string()),
        ("--cache-ram", "0".into()),
        ("--ctx-checkpoints", "0".into()),
        ("--timeout", REQUEST_SECONDS.to_string()),
        ("--log-verbosity", if terse_log { "4" } else { "3" }.into()),
    ];
    loading(program, model, choices)
        .args(options.into_iter().flat_map(|(name, value)| [name.to_owned(), value]))
        .args(["--no-context-shift", "--jinja", "--offline"])
        .args(choices.embeds.then_some("--embeddings"))
}

pub(crate) async fn probe(program: &Path) -> Result<Probe, Error> {
    let ask = async |flag| run(&Spec::new(program).arg(flag), PROBE_LIMIT).await;
    let about = checked(LLAMA_CPP, ask("--version").await?)?;
    let about = format!("{}\n{}", about.stdout, about.stderr);
    let (version, commit) = llama_cpp_version(&about).unzip();
    let help = ask("--help").await?.stdout;
    // This option came with the shorter log.
    let terse_log = help.contains("--no-log-prefix");
    Ok(Probe {
        version: version.map(Into::into),
        build: commit.unwrap_or_default().to_owned(),
        gpus: listed_gpus(&ask("--list-devices").await?.stdout),
        cpu_features: start_without_model(program, terse_log).await?.cpu_features,
        terse_log,
        names_draft_type: help.contains("draft-simple"),
    })
}

/// The server checks its options and names its CPU features before it finds that there is no model.
async fn start_without_model(program: &Path, terse_log: bool) -> Result<LoadReport, Error> {
    let folder = Scratch::new()?;
    let choices = Choices::new(&Settings::default(), &Hardware::default(), false, 0)?;
    let spec = |address| {
        spec(program, Path::new("/dev/null"), &choices, terse_log, address).args(["--device", "none"])
    };
    let service = Service::spawn(LLAMA_CPP, spec, &folder.path().join("log"), PROBE_LIMIT)?;
    let ending = service.ready("/health").await;
    let report = LoadReport::read(&service.log_text());
    service.stop().await;
    match ending {
        Err(error @ Error::Runtime { fault: Fault::RefusedOption | Fault::IllegalInstruction, .. }) => {
            Err(error)
        }
        _ => Ok(report),
    }
}
