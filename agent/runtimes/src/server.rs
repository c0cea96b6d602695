//! A running server with its model loaded, and the stamp of what it really runs.

use crate::choices::Choices;
use crate::described::Container;
use crate::load_report::{Gpu, LoadReport};
use crate::probe::Probe;
use crate::service::Service;
use crate::shortfalls::{GpuShare, shortfalls};
use crate::traffic::Traffic;
use crate::{Error, Fault, Predictor};
use llmfleet_artifacts::{LocalWeights, gguf::Header};
use llmfleet_common::{EngineStamp, GpuLayers, Hardware, PeakMemory, Settings, Sha256};
use llmfleet_inference::{Dialect, Target};
use llmfleet_process::Scratch;
use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::net::{Ipv4Addr, TcpStream};
use std::path::Path;
use std::time::Duration;

/// What our servers call their one model: in Ollama's terms a host, an owner and a name.
pub(crate) const MODEL_NAME: &str = "local/llmfleet/model";
const TIME_TO_START: Duration = Duration::from_secs(300);
/// A busy network share. 100 GB then get an hour and a half.
const SLOWEST_READ_BYTES_PER_SECOND: u64 = 20_000_000;

/// What a runtime needs to load a model.
#[derive(Clone, Copy)]
pub(crate) struct Launch<'a> {
    pub program: &'a Path,
    pub container: Option<&'a Container>,
    pub probe: &'a Probe,
    pub hardware: &'a Hardware,
    pub weights: &'a LocalWeights,
    /// The header of GGUF weights.
    pub header: Option<&'a Header>,
    pub draft: Option<&'a LocalWeights>,
    pub asked: &'a Settings,
    pub choices: &'a Choices,
    pub log: &'a Path,
}

impl Launch<'_> {
    pub(crate) fn limit(&self) -> Duration {
        let bytes = self.weights.size_on_disk().unwrap_or(0);
        TIME_TO_START + Duration::from_secs(bytes / SLOWEST_READ_BYTES_PER_SECOND)
    }
}

/// What a runtime reports once it has.
pub(crate) struct Loaded {
    pub service: Service,
    pub load_time: Duration,
    pub dialect: Dialect,
    pub model_name: String,
    pub context: u32,
    /// Those that it was told to use.
    pub threads: Option<u32>,
    pub report: LoadReport,
    pub gpu_percent: u8,
    pub chat_template_sha256: Option<Sha256>,
    /// What it was started with, by our own names.
    pub settings: BTreeMap<String, String>,
    pub traffic: Option<Traffic>,
    /// The group of a container's processes, which are not the service's.
    pub container_group: Option<u32>,
    pub store: Option<Scratch>,
    pub predictor: Option<Predictor>,
}

impl Loaded {
    /// What llama.cpp and Ollama have in common, with nothing on the GPU.
    pub(crate) fn of_ggml(service: Service, report: LoadReport, launch: &Launch) -> Self {
        let choices = launch.choices;
        let settings = [
            ("batch", choices.batch.to_string()),
            ("gpu_layers", choices.gpu_layers.to_string()),
            ("flash_attention", report.flash_attention.unwrap_or(choices.flash_attention).to_string()),
            ("kv_type", report.kv_type.clone().unwrap_or_else(|| choices.kv_type.clone())),
            ("slots", report.slots.unwrap_or(choices.slots).to_string()),
        ];
        Self {
            load_time: service.started.elapsed(),
            service,
            dialect: Dialect::LlamaCpp,
            model_name: MODEL_NAME.to_owned(),
            context: choices.context,
            threads: Some(choices.threads),
            report,
            gpu_percent: 0,
            chat_template_sha256: None,
            settings: settings.map(|(name, value)| (name.to_owned(), value)).into(),
            traffic: launch.header.and_then(Traffic::of_gguf),
            container_group: None,
            store: None,
            predictor: None,
        }
    }
}

/// Dropping it stops its whole process group.
pub struct Server {
    service: Service,
    target: Target,
    stamp: EngineStamp,
    load_time: Duration,
    gpu_bytes: Option<u64>,
    runner_port: Option<u16>,
    traffic: Option<Traffic>,
    container_group: Option<u32>,
    _store: Option<Scratch>,
    predictor: Option<Predictor>,
}

impl Server {
    pub(crate) fn new(loaded: Loaded, launch: &Launch) -> Result<Self, Error> {
        if let Some(setting) = ignored_setting(launch.asked, &loaded.report) {
            let sentence =
                format!("{} cannot run this model with {setting}; change the plan", loaded.service.kind);
            return Err(loaded.service.error(Fault::Other, sentence));
        }
        let stamp = stamp(&loaded, launch);
        let is_metal = loaded.report.gpus.iter().any(|gpu| gpu.backend == "Metal");
        let unified = is_metal || launch.hardware.inference_gpus().any(|gpu| gpu.unified);
        let speculates = launch.draft.is_some() || loaded.settings.get("mtp").is_some_and(|on| on == "true");
        let Loaded { mut service, dialect, model_name, report, .. } = loaded;
        service.forget_log();
        let root = if matches!(dialect, Dialect::Served { .. }) { "/v1" } else { "" };
        let url = format!("{}{root}", service.url);
        Ok(Self {
            service,
            target: Target { url, dialect, model: model_name, api_key: None, context: Some(stamp.context) },
            stamp,
            load_time: loaded.load_time,
            gpu_bytes: report.gpu_bytes.filter(|_| !unified),
            runner_port: report.runner_port,
            traffic: loaded.traffic.filter(|_| !speculates),
            container_group: loaded.container_group,
            _store: loaded.store,
            predictor: loaded.predictor,
        })
    }

    /// `None` unless this is llama.cpp, with `llama-perplexity` beside it.
    pub fn predictor(&self) -> Option<Predictor> {
        self.predictor.clone()
    }

    pub fn target(&self) -> Target {
        self.target.clone()
    }

    pub fn stamp(&self) -> &EngineStamp {
        &self.stamp
    }

    /// The group of all its processes.
    pub fn process_group(&self) -> u32 {
        self.container_group.unwrap_or(self.service.process_group())
    }

    /// The bytes that decoding one token reads once the context holds `depth` tokens. `None` where that
    /// would be a guess.
    pub fn bytes_per_token(&self, depth: u32) -> Option<u64> {
        self.traffic.as_ref()?.bytes_per_token(depth, self.stamp.settings.get("kv_type")?)
    }

    /// From starting the program until it could answer.
    pub fn load_ms(&self) -> f64 {
        self.load_time.as_secs_f64() * 1e3
    }

    /// The host's figure is the peak resident size of the process group, and unknown for a container. The GPU's is
    /// what the runtime says it allocated there.
    pub fn peak_memory(&self) -> PeakMemory {
        let host_bytes = self.service.peak_rss().filter(|_| self.container_group.is_none());
        PeakMemory { host_bytes, gpu_bytes: self.gpu_bytes }
    }

    /// Why the server is gone, if it is.
    pub fn exit_error(&self) -> Option<Error> {
        if self.service.exit_status().is_some() {
            return Some(self.service.failure(""));
        }
        // Ollama outlives the child that holds its model, and does not always log its end.
        let connection = TcpStream::connect((Ipv4Addr::LOCALHOST, self.runner_port?));
        let refused = connection.is_err_and(|cause| cause.kind() == ErrorKind::ConnectionRefused);
        refused.then(|| {
            self.service.failure("the process that held the model ended, perhaps for lack of memory")
        })
    }

    pub fn log_tail(&self) -> String {
        self.service.log_tail()
    }

    /// Returns once its memory is free.
    pub async fn stop(self) {
        self.service.stop().await;
    }
}

/// A result filed under a setting that did not apply would be a wrong number.
fn ignored_setting(asked: &Settings, report: &LoadReport) -> Option<Settings> {
    let kv_type = asked.kv_type.as_ref().map(|kind| kind.to_lowercase());
    let ignored = Settings {
        flash_attention: asked.flash_attention.filter(|&on| report.flash_attention == Some(!on)),
        kv_type: kv_type.filter(|kind| report.kv_type.as_ref().is_some_and(|used| used != kind)),
        gpus: asked.gpus.clone().filter(|gpus| report.gpus.len() > gpus.len()),
        ..Settings::default()
    };
    (ignored != Settings::default()).then_some(ignored)
}

fn stamp(loaded: &Loaded, launch: &Launch) -> EngineStamp {
    let Launch { asked, choices, hardware, .. } = launch;
    let report = &loaded.report;
    let mut settings: BTreeMap<_, _> = asked.asked().map(|(name, value)| (name.to_owned(), value)).collect();
    settings.extend(loaded.settings.clone());
    settings.extend(launch.draft.map(|draft| ("draft_sha256".to_owned(), draft.sha256.to_string())));
    settings.insert(EngineStamp::ON_GPU.to_owned(), format!("{}%", loaded.gpu_percent));
    let as_planned = match asked.gpu_layers {
        Some(GpuLayers::Count(layers)) => layers == 0 || loaded.gpu_percent > 0,
        _ => choices.cpu_experts.is_some() && choices.gpu_layers == GpuLayers::All && loaded.gpu_percent > 0,
    };
    let share = GpuShare { percent: loaded.gpu_percent, as_planned };
    let cpu_features = report.cpu_features.clone().or_else(|| launch.probe.cpu_features.clone());
    EngineStamp {
        version: launch.probe.version.clone(),
        build: Some(launch.probe.build.clone()),
        device: device_name(if loaded.gpu_percent > 0 { &report.gpus } else { &[] }),
        threads: report.threads.or(loaded.threads),
        context: loaded.context,
        settings,
        shortfalls: shortfalls(hardware, share, cpu_features.as_deref()),
        cpu_features,
        chat_template_sha256: loaded.chat_template_sha256.clone(),
    }
}

fn device_name(gpus: &[Gpu]) -> String {
    let backends = gpus.chunk_by(|a, b| a.backend == b.backend).map(|gpus| {
        let names: Vec<_> = gpus.iter().map(|gpu| gpu.name.as_str()).collect();
        format!("{}: {}", gpus[0].backend, names.join(", "))
    });
    backends.reduce(|all, next| format!("{all}; {next}")).unwrap_or_else(|| "CPU".to_owned())
}

/// Rounds so that only nothing is 0 and only everything is 100.
pub(crate) fn percent(part: u64, whole: u64) -> u8 {
    match part {
        0 => 0,
        _ if part >= whole => 100,
        _ => ((part as f64 / whole as f64 * 100.0) as u8).clamp(1, 99),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_setting_that_the_runtime_dropped_is_named() {
        let asked =
            Settings { kv_type: Some("Q8_0".into()), flash_attention: Some(true), ..Settings::default() };
        let ignored = |flash_attention, kv_type: Option<&str>| {
            let report =
                LoadReport { flash_attention, kv_type: kv_type.map(Into::into), ..LoadReport::default() };
            ignored_setting(&asked, &report).map(|settings| settings.to_string())
        };
        assert_eq!(ignored(Some(true), Some("q8_0")), None);
        assert_eq!(ignored(None, None), None);
        assert_eq!(ignored(Some(false), Some("f16")).unwrap(), "flash_attention=true kv_type=q8_0");
    }

    #[test]
    fn devices_are_grouped_by_backend() {
        let gpu = |backend: &str, name: &str| Gpu { backend: backend.into(), name: name.into() };
        assert_eq!(device_name(&[]), "CPU");
        assert_eq!(
            device_name(&[gpu("CUDA", "A"), gpu("CUDA", "B"), gpu("Vulkan", "C")]),
            "CUDA: A, B; Vulkan: C"
        );
    }

    #[test]
    fn nearly_everything_is_not_everything() {
        assert_eq!(
            [(0, 0), (1, 1000), (999, 1000), (5, 5)].map(|(part, whole)| percent(part, whole)),
            [0, 1, 99, 100]
        );
    }
}
