//! What serves a variant: what was asked of it, what a machine offers, and what really ran.

use crate::{Format, Sha256};
use serde::{Deserialize, Serialize};
use std::{collections::BTreeMap, fmt};

pub const LLAMA_CPP: &str = "llama.cpp";
pub const OLLAMA: &str = "ollama";
pub const ENDPOINT: &str = "endpoint";

/// What a plan asks of a runtime. We choose whatever is `None`, never the runtime.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct Settings {
    pub threads: Option<u32>,
    pub gpu_layers: Option<GpuLayers>,
    pub flash_attention: Option<bool>,
    /// `f16`, `q8_0` or `q4_0`.
    pub kv_type: Option<String>,
}

impl fmt::Display for Settings {
    /// Only what was asked for, so the default is empty.
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let asked = [
            self.threads.map(|threads| format!("threads={threads}")),
            self.gpu_layers.map(|layers| format!("gpu_layers={layers}")),
            self.flash_attention.map(|on| format!("flash_attention={on}")),
            self.kv_type.as_ref().map(|kind| format!("kv_type={kind}")),
        ];
        formatter.write_str(&asked.into_iter().flatten().collect::<Vec<_>>().join(" "))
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
    /// The names of the settings that it cannot honour.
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
    pub threads: u32,
    pub context: u32,
    /// Every other setting that we passed, by our own names.
    pub settings: BTreeMap<String, String>,
    /// `None` where the runtime does not say.
    pub cpu_features: Option<Vec<String>>,
    pub chat_template_sha256: Option<Sha256>,
    pub shortfalls: Vec<Shortfall>,
}
