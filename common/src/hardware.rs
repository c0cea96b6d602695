//! A machine's nominal hardware. Nothing in here is measured, and unknown is `None`.

use crate::text::memory_gb;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Hardware {
    /// The CPU or system on a chip, such as `Apple M4 Max`.
    pub chip: Option<String>,
    /// `x86_64` or `aarch64`.
    pub arch: Option<String>,
    /// Name and version, with the kernel's on Linux.
    pub os: Option<String>,
    /// Physical cores.
    pub cpu_cores: Option<u32>,
    /// The threads that decoding should use: physical cores of the fast tiers, within any limit on this
    /// process.
    pub compute_threads: Option<u32>,
    /// Vector instruction sets, as llama.cpp spells them: `AVX2`, `AVX512`, `NEON`, `DOTPROD`.
    pub cpu_features: Vec<String>,
    /// RAM, or the container's limit where that is lower.
    pub memory_bytes: Option<u64>,
    pub accelerators: Vec<Accelerator>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Accelerator {
    pub name: String,
    pub vendor: Vendor,
    /// What a model can use.
    pub memory_bytes: Option<u64>,
    /// Whether that memory is part of the machine's RAM.
    pub unified: bool,
    pub driver: Option<String>,
    pub bandwidth_gbps: Option<f64>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Vendor {
    Apple,
    Nvidia,
    Amd,
    Intel,
}

impl Hardware {
    /// A readable id that identical machines share, such as `apple-m4-max-16c-48gb`.
    pub fn profile(&self) -> String {
        let mut parts = vec![self.chip.clone().unwrap_or_else(|| "unknown".into())];
        parts.extend(self.cpu_cores.map(|cores| format!("{cores}c")));
        parts.extend(self.memory_bytes.map(|bytes| format!("{}gb", memory_gb(bytes).ceil())));
        parts.extend(self.accelerators.iter().map(|accelerator| accelerator.name.clone()));
        let joined = parts.join(" ").to_lowercase();
        let words = joined.split(|letter: char| !letter.is_alphanumeric()).filter(|word| !word.is_empty());
        words.collect::<Vec<_>>().join("-")
    }

    /// The accelerators that a runtime is expected to use, and is marked for leaving idle.
    pub fn inference_gpus(&self) -> impl Iterator<Item = &Accelerator> {
        self.accelerators.iter()
    }

    /// The most memory that a model can have: that of the GPUs it would run on, else RAM.
    pub fn model_memory_bytes(&self) -> Option<u64> {
        match self.inference_gpus().next() {
            Some(_) => self.inference_gpus().map(|gpu| gpu.memory_bytes).sum(),
            None => self.memory_bytes,
        }
    }
}
