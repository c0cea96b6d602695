//! Starts `llama-server`.

use crate::choices::{BATCH_TOKENS, Choices};
use crate::fault::checked;
use crate::files::scratch_folder;
use crate::load_report::{LoadReport, listed_gpus, llama_cpp_version};
use crate::probe::{PROBE_LIMIT, Probe};
use crate::server::{Launch, Loaded, MODEL_NAME, percent};
use crate::service::Service;
use crate::{Error, Fault, Kind};
use llmfleet_common::{Hardware, Settings, Sha256};
use llmfleet_inference::Dialect;
use llmfleet_process::{Spec, run};
use std::net::SocketAddr;
use std::path::Path;

/// The prompt tokens that the server hands to the model at once, as in `llama-bench`.
const LOGICAL_BATCH_TOKENS: u32 = 2048;
/// The server's own ten minutes would cut a long prefill on a slow machine.
const REQUEST_SECONDS: u32 = 24 * 3600;

pub(crate) async fn start(launch: &Launch<'_>, model: &Path) -> Result<Loaded, Error> {
    let spec = |address| spec(launch.program, model, launch.choices, launch.probe.terse_log, address);
    let service = Service::spawn(Kind::LlamaCpp, spec, launch.log, launch.limit())?;
    service.ready("/health").await?;
    let load_time = service.started.elapsed();
    let properties = service.get("/props").await?;
    let context = properties["default_generation_settings"]["n_ctx"].as_u64().and_then(|n| n.try_into().ok());
    let template = properties["chat_template"].as_str().filter(|template| !template.is_empty());
    let report = LoadReport::read(&service.log_text());
    // The layers are counted even where no device takes them.
    let layers = report.gpu_layers.filter(|_| !report.gpus.is_empty());
    Ok(Loaded {
        service,
        load_time,
        dialect: Dialect::LlamaCpp,
        context: context.unwrap_or(launch.choices.context),
        gpu_percent: layers.map_or(0, |(on_gpu, all)| percent(on_gpu.into(), all.into())),
        report,
        chat_template_sha256: template.map(Sha256::of),
        own_settings: vec![("logical_batch", LOGICAL_BATCH_TOKENS.to_string()), ("cache_ram", "0".into())],
        store: None,
    })
}

fn spec(program: &Path, model: &Path, choices: &Choices, terse_log: bool, address: SocketAddr) -> Spec {
    let options = [
        ("--alias", MODEL_NAME.to_owned()),
        ("--host", address.ip().to_string()),
        ("--port", address.port().to_string()),
        ("--parallel", "1".into()),
        ("--ctx-size", choices.context.to_string()),
        ("--threads", choices.threads.to_string()),
        ("--threads-batch", choices.threads.to_string()),
        ("--batch-size", LOGICAL_BATCH_TOKENS.to_string()),
        ("--ubatch-size", BATCH_TOKENS.to_string()),
        ("--n-gpu-layers", choices.gpu_layer_count().to_string()),
        ("--flash-attn", if choices.flash_attention { "on" } else { "off" }.into()),
        ("--cache-type-k", choices.kv_type.clone()),
        ("--cache-type-v", choices.kv_type.clone()),
        ("--cache-ram", "0".into()),
        ("--ctx-checkpoints", "0".into()),
        ("--fit", "off".into()),
        ("--timeout", REQUEST_SECONDS.to_string()),
        ("--log-verbosity", if terse_log { "4" } else { "3" }.into()),
    ];
    // With no layer on it, a GPU would still take the prompt's large products.
    let no_gpu = (choices.gpu_layer_count() == 0).then_some(["--device", "none"]);
    Spec::new(program)
        .arg("--model")
        .arg(model)
        .args(options.into_iter().flat_map(|(name, value)| [name.to_owned(), value]))
        .args(no_gpu.into_iter().flatten())
        .args(["--no-context-shift", "--jinja", "--offline"])
}

pub(crate) async fn probe(program: &Path) -> Result<Probe, Error> {
    let ask = async |flag| run(&Spec::new(program).arg(flag), PROBE_LIMIT).await;
    let about = checked(Kind::LlamaCpp, ask("--version").await?)?;
    let about = format!("{}\n{}", about.stdout, about.stderr);
    let (version, commit) = llama_cpp_version(&about).unzip();
    // This option came with the shorter log.
    let terse_log = ask("--help").await?.stdout.contains("--no-log-prefix");
    Ok(Probe {
        version: version.map(Into::into),
        build: commit.unwrap_or_default().to_owned(),
        gpus: listed_gpus(&ask("--list-devices").await?.stdout),
        cpu_features: start_without_model(program, terse_log).await?.cpu_features,
        terse_log,
    })
}

/// The server checks its options and names its CPU features before it finds that there is no model.
async fn start_without_model(program: &Path, terse_log: bool) -> Result<LoadReport, Error> {
    let folder = scratch_folder()?;
    let choices = Choices::new(&Settings::default(), &Hardware::default(), false, 0)?;
    let spec = |address| spec(program, Path::new("/dev/null"), &choices, terse_log, address);
    let service = Service::spawn(Kind::LlamaCpp, spec, &folder.path().join("log"), PROBE_LIMIT)?;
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
