//! What serves a variant: what was asked of it, what a machine offers, and what really ran.

use crate::{Accelerator, Format, Hardware, Sha256, text::count};
use serde::{Deserialize, Serialize};
use std::{collections::BTreeMap, fmt};

pub const LLAMA_CPP: &str = "llama.cpp";
pub const OLLAMA: &str = "ollama";
pub const ENDPOINT: &str = "endpoint";
pub const MTPLX: &str = "mtplx";

/// A runtime that ships with llmfleet. An agent's config may describe more.
pub struct BuiltInRuntime {
    pub name: &'static str,
    pub other_names: &'static [&'static str],
    pub format: Format,
    /// False for one that serves a few models only, and so runs only where it is named.
    pub is_general: bool,
}

impl BuiltInRuntime {
    /// Of two that serve a variant equally well, the earlier is taken.
    pub const ALL: [Self; 8] = [
        Self { name: LLAMA_CPP, other_names: &["llama-server"], format: Format::Gguf, is_general: true },
        Self { name: OLLAMA, other_names: &[], format: Format::Gguf, is_general: true },
        Self {
            name: ENDPOINT,
            other_names: &["openai-compatible", "openai", "api"],
            format: Format::Api,
            is_general: true,
        },
        Self { name: "mlx", other_names: &["mlx-lm"], format: Format::Mlx, is_general: true },
        Self { name: "vllm", other_names: &[], format: Format::Safetensors, is_general: true },
        Self { name: "sglang", other_names: &[], format: Format::Safetensors, is_general: true },
        Self { name: "ds4", other_names: &[], format: Format::Gguf, is_general: false },
        Self { name: MTPLX, other_names: &[], format: Format::Mlx, is_general: false },
    ];

    pub fn named(name: &str) -> Option<&'static Self> {
        Self::ALL.iter().find(|runtime| runtime.name == name)
    }
}

/// What a plan asks of a runtime. We choose whatever is `None`, never the runtime.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct Settings {
    pub threads: Option<u32>,
    pub gpu_layers: Option<GpuLayers>,
    pub flash_attention: Option<bool>,
    /// One of [`Self::KV_TYPES`].
    pub kv_type: Option<String>,
    /// The prompt tokens of one pass through the model.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub batch: Option<u32>,
    /// The layers, from the first, whose experts stay in RAM.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cpu_experts: Option<GpuLayers>,
    /// Places among the machine's inference GPUs, ascending.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub gpus: Option<Vec<u32>>,
    /// The key of the variant that drafts tokens.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub draft: Option<String>,
    /// Whether the model's own multi-token heads draft.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mtp: Option<bool>,
    /// One of [`Self::FAN_MODES`].
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fans: Option<String>,
    /// Set on both halves of a speculative pair. It is asked of the driver, and not of the runtime.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub prompts: Option<PromptKind>,
}

/// A natural task, answered to its own end. A repeated passage or a forced answer is too easy to draft.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PromptKind {
    Prose,
    Code,
    Edit,
}

impl PromptKind {
    pub const ALL: [Self; 3] = [Self::Prose, Self::Code, Self::Edit];
    /// The prompt length that their cells are filed under. No task is longer.
    pub const TOKENS: u32 = 256;
}

impl fmt::Display for PromptKind {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Prose => "prose",
            Self::Code => "code",
            Self::Edit => "edit",
        })
    }
}

impl Settings {
    pub const KV_TYPES: [&str; 4] = ["f16", "q8_0", "q4_0", "fp8"];
    pub const FAN_MODES: [&str; 3] = ["default", "smart", "max"];
    /// Each setting's name, with its values where they can be listed.
    pub const DIMENSIONS: [(&str, &[&str]); 10] = [
        ("threads", &[]),
        ("gpu_layers", &[]),
        ("flash_attention", &["true", "false"]),
        ("kv_type", &Self::KV_TYPES),
        ("batch", &[]),
        ("cpu_experts", &[]),
        ("gpus", &[]),
        ("draft", &[]),
        ("mtp", &["true", "false"]),
        ("fans", &Self::FAN_MODES),
    ];

    /// The name and value of each setting that was asked for.
    pub fn asked(&self) -> impl Iterator<Item = (&'static str, String)> {
        fn text(value: Option<impl ToString>) -> Option<String> {
            value.map(|value| value.to_string())
        }
        let joined = |gpus: &Vec<u32>| gpus.iter().map(u32::to_string).collect::<Vec<_>>().join("+");
        let values = [
            text(self.threads),
            text(self.gpu_layers),
            text(self.flash_attention),
            self.kv_type.as_ref().map(|kind| kind.to_lowercase()),
            text(self.batch),
            text(self.cpu_experts),
            self.gpus.as_ref().map(joined),
            self.draft.clone(),
            text(self.mtp),
            self.fans.clone(),
        ];
        Self::DIMENSIONS.into_iter().zip(values).filter_map(|((name, _), value)| Some((name, value?)))
    }

    /// The other half of a speculative pair: the same settings with nothing drafting. `None` where nothing
    /// does.
    pub fn without_speculation(&self) -> Option<Self> {
        let plain = Self { draft: None, mtp: self.mtp.map(|_| false), ..self.clone() };
        (plain != *self).then_some(plain)
    }

    /// Without those that change only how fast a model answers.
    pub fn for_answers(&self) -> Self {
        let Self { kv_type, gpu_layers, cpu_experts, gpus, .. } = self.clone();
        Self { kv_type, gpu_layers, cpu_experts, gpus, ..Self::default() }
    }

    /// The GPUs of `hardware` that the model may use.
    pub fn gpus_of<'a>(&'a self, hardware: &'a Hardware) -> impl Iterator<Item = &'a Accelerator> {
        let is_chosen = |place: &u32| self.gpus.as_ref().is_none_or(|gpus| gpus.contains(place));
        (0..).zip(hardware.inference_gpus()).filter(move |(place, _)| is_chosen(place)).map(|(_, gpu)| gpu)
    }

    /// Why a runtime cannot run as asked on `hardware`. `lacks` is as in [`RuntimeOffer`].
    pub fn refusal(
        &self,
        runtime: &str,
        lacks: &[String],
        hardware: &Hardware,
        uses_gpu: bool,
    ) -> Option<String> {
        let gpus = if uses_gpu { hardware.inference_gpus().count() } else { 0 };
        let keeps_off_the_gpu = self.gpu_layers == Some(GpuLayers::Count(0));
        if let Some(kv_type) =
            self.kv_type.as_ref().filter(|kind| *kind != "f16" && self.flash_attention == Some(false))
        {
            return Some(format!("kv_type={kv_type} needs flash attention"));
        }
        self.asked().find_map(|(name, value)| {
            let setting = format!("{name}={value}");
            if lacks.iter().any(|lacked| *lacked == name || *lacked == setting) {
                return Some(format!("{runtime} cannot run with {setting}"));
            }
            let needs_gpu = match name {
                "gpu_layers" => !keeps_off_the_gpu,
                "cpu_experts" => value != "0",
                _ => name == "gpus",
            };
            if needs_gpu && (!uses_gpu || keeps_off_the_gpu) {
                return Some(format!("{setting} needs a GPU that {runtime} uses"));
            }
            let is_absent = name == "gpus" && self.gpus.iter().flatten().any(|&place| place as usize >= gpus);
            is_absent.then(|| format!("{setting} counts from 0, and the machine has {}", count(gpus, "GPU")))
        })
    }
}

impl fmt::Display for Settings {
    /// Only what was asked for, so the default is empty.
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let prompts = self.prompts.map(|kind| ("prompts", kind.to_string()));
        let asked: Vec<_> =
            self.asked().chain(prompts).map(|(name, value)| format!("{name}={value}")).collect();
        formatter.write_str(&asked.join(" "))
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum GpuLayers {
    Count(u32),
    All,
}

impl fmt::Display for GpuLayers {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Count(layers) => layers.fmt(formatter),
            Self::All => formatter.write_str("all"),
        }
    }
}

/// A runtime that a machine has or can install.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct RuntimeOffer {
    pub name: String,
    pub version: Option<String>,
    pub origin: ProgramOrigin,
    /// Readable, free of paths, the same before and after installing, and different for another build.
    pub build: String,
    /// Roughly what installing would download; 0 once it is here.
    pub download_bytes: u64,
    pub formats: Vec<Format>,
    pub reads_split_files: bool,
    /// What is known before a model loads.
    pub shortfalls: Vec<Shortfall>,
    /// Why it cannot be used, such as a configured program that does not start.
    pub problem: Option<String>,
    /// The built-in pin for this machine's flavour. A fleet takes the oldest of its machines'.
    #[serde(default)]
    pub default_version: Option<String>,
    /// The settings that it cannot honour, each as `name` or `name=value`.
    #[serde(default)]
    pub lacks: Vec<String>,
    /// Whether it can keep in RAM the layers that do not fit on the GPU.
    #[serde(default)]
    pub offloads: bool,
}

impl RuntimeOffer {
    pub fn leaves_gpu_idle(&self) -> bool {
        self.shortfalls.iter().any(|shortfall| matches!(shortfall, Shortfall::GpuUnused { .. }))
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ProgramOrigin {
    Configured,
    Path,
    #[default]
    Pinned,
}

/// Hardware that a build leaves idle, which makes the machine look slower than it is. Worst first.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Shortfall {
    GpuUnused { gpu: String },
    GpuPartlyUsed { percent: u8 },
    VectorInstructionsUnused { missing: Vec<String> },
}

impl fmt::Display for Shortfall {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::GpuUnused { gpu } => write!(formatter, "the build does not use the {gpu}"),
            Self::GpuPartlyUsed { percent } => {
                write!(formatter, "only {percent}% of the model is on the GPU")
            }
            Self::VectorInstructionsUnused { missing } => {
                write!(formatter, "the build does not use this CPU's {}", missing.join(", "))
            }
        }
    }
}

/// What a runtime that we started reported once its model was loaded.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct EngineStamp {
    pub version: Option<String>,
    /// The exact build: its commit or package.
    pub build: Option<String>,
    /// `CPU`, or the backend and its devices, such as `CUDA: NVIDIA GeForce RTX 4090`.
    pub device: String,
    /// `None` where the runtime chooses them and does not say.
    pub threads: Option<u32>,
    pub context: u32,
    /// Every other setting that we passed, by our own names.
    pub settings: BTreeMap<String, String>,
    /// `None` where the runtime does not say.
    pub cpu_features: Option<Vec<String>>,
    pub chat_template_sha256: Option<Sha256>,
    pub shortfalls: Vec<Shortfall>,
}

impl EngineStamp {
    /// Keys of `settings` that record what came of them.
    pub const ON_GPU: &str = "on_gpu";
    pub const MEMORY: &str = "memory";
    pub const RESERVED: &str = "reserved";

    /// How much of the model is on the GPU.
    pub fn gpu_percent(&self) -> Option<u8> {
        self.settings.get(Self::ON_GPU)?.strip_suffix('%')?.parse().ok()
    }

    /// Whether the runtime takes a fixed share of the GPU's memory, whatever the model needs.
    pub fn reserves_memory(&self) -> bool {
        self.settings.get(Self::MEMORY).is_some_and(|memory| memory == Self::RESERVED)
    }
}
