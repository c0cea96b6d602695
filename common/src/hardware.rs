//! A machine's nominal hardware. Nothing in here is measured, and unknown is `None`.

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Hardware {
    /// The CPU or system on a chip, such as `Apple M4 Max`.
    pub chip: Option<String>,
    /// The family and model numbers of an x86 CPU, such as `f26m2`. They tell apart the generations that
    /// clouds sell under one name.
    pub chip_generation: Option<String>,
    /// `x86_64` or `aarch64`.
    pub arch: Option<String>,
    /// Name and version, with the kernel's on Linux.
    pub os: Option<String>,
    /// Physical cores.
    pub cpu_cores: Option<u32>,
    /// The cores that a container or an affinity mask leaves this process, where that is fewer.
    pub cpu_limit: Option<u32>,
    /// The cores of an Apple chip's GPU, which its name does not give.
    pub gpu_cores: Option<u32>,
    /// The threads that decoding should use: physical cores of the fast tiers, within any limit on this
    /// process.
    pub compute_threads: Option<u32>,
    /// Vector instruction sets, as llama.cpp spells them: `AVX2`, `AVX512`, `NEON`, `DOTPROD`.
    pub cpu_features: Vec<String>,
    /// RAM, or the container's limit where that is lower.
    pub memory_bytes: Option<u64>,
    /// The peak bandwidth of RAM.
    pub memory_bandwidth_gbps: Option<f64>,
    pub accelerators: Vec<Accelerator>,
    /// The power mode and limits, such as `low` or `balanced, GPU limit 250 W`.
    pub power_mode: Option<String>,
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

/// A card with less only drives a screen.
const LEAST_USEFUL_GPU_BYTES: u64 = 3 << 30;
/// Below this, a PC's integrated GPU shares ordinary two-channel RAM and decodes no faster than its CPU.
const LEAST_USEFUL_SHARED_GBPS: f64 = 200.0;
/// Larger cards are not sold in several sizes under one name.
const LARGEST_AMBIGUOUS_GPU_GB: u64 = 64;
const FILLER_WORDS: [&str; 13] = [
    "amd",
    "apple",
    "core",
    "cpu",
    "edition",
    "geforce",
    "generation",
    "gpu",
    "graphics",
    "intel",
    "nvidia",
    "processor",
    "radeon",
];

impl Hardware {
    /// A readable id that identical machines share, such as `m4-max-16c-40g-48gb` or
    /// `ryzen-9-7950x-16c-64gb-2xrtx-4090-24gb`.
    pub fn profile(&self) -> String {
        let chip = self.chip.as_deref().map(short_name).filter(|name| !name.is_empty());
        let chip = chip.unwrap_or_else(|| "unknown".into());
        let mut parts = vec![chip.clone()];
        if !chip.contains(|letter: char| letter.is_ascii_digit()) {
            parts.extend(self.chip_generation.clone());
        }
        parts.extend(self.cpu_limit.or(self.cpu_cores).map(|cores| format!("{cores}c")));
        parts.extend(self.gpu_cores.map(|cores| format!("{cores}g")));
        parts.extend(self.memory_bytes.map(|bytes| format!("{}gb", nominal_gb(bytes))));
        let mut gpus: Vec<_> = self.inference_gpus().map(|gpu| self.label(gpu)).collect();
        gpus.retain(|label| *label != chip);
        gpus.sort();
        parts.extend(gpus.chunk_by(|a, b| a == b).map(|alike| match alike.len() {
            1 => alike[0].clone(),
            count => format!("{count}x{}", alike[0]),
        }));
        parts.join("-")
    }

    fn label(&self, gpu: &Accelerator) -> String {
        let name = short_name(&gpu.name);
        let tells_apart = |&bytes: &u64| match gpu.unified {
            // Firmware can set aside so much for the GPU that the RAM which is left says little.
            true => self.memory_bytes.is_some_and(|ram| bytes > ram),
            false => !name.contains("gb") && nominal_gb(bytes) <= LARGEST_AMBIGUOUS_GPU_GB,
        };
        match gpu.memory_bytes.filter(tells_apart) {
            Some(bytes) => format!("{name}-{}gb", nominal_gb(bytes)),
            None => name,
        }
    }

    /// The accelerators that a runtime is expected to use, and is marked for leaving idle.
    pub fn inference_gpus(&self) -> impl Iterator<Item = &Accelerator> {
        self.accelerators.iter().filter(|gpu| gpu.suits_inference())
    }

    /// The most memory that a model can have: that of the GPUs it would run on, else RAM.
    pub fn model_memory_bytes(&self) -> Option<u64> {
        match self.inference_gpus().next() {
            Some(_) => self.inference_gpus().map(|gpu| gpu.memory_bytes).sum(),
            None => self.memory_bytes,
        }
    }
}

impl Accelerator {
    /// False for display adapters and weak integrated GPUs.
    pub fn suits_inference(&self) -> bool {
        match (self.unified, self.vendor) {
            (false, _) => self.memory_bytes.is_none_or(|bytes| bytes >= LEAST_USEFUL_GPU_BYTES),
            (true, Vendor::Apple | Vendor::Nvidia) => true,
            (true, _) => self.bandwidth_gbps.is_some_and(|gbps| gbps >= LEAST_USEFUL_SHARED_GBPS),
        }
    }
}

/// The words of a product's name that tell it from others.
fn short_name(name: &str) -> String {
    let name = name.to_lowercase().replace("(r)", " ").replace("(tm)", " ");
    let name =
        ["@", " w/ ", " with "].iter().fold(&*name, |name, end| name.split(end).next().unwrap_or(name));
    let name = name.split_once("th gen ").map_or(name, |(_, rest)| rest);
    let phrases = name.split_whitespace().filter(|phrase| !phrase.trim_end_matches('s').ends_with("-core"));
    let words = phrases.flat_map(|phrase| phrase.split(|letter: char| !letter.is_ascii_alphanumeric()));
    words.filter(|word| !word.is_empty() && !FILLER_WORDS.contains(word)).collect::<Vec<_>>().join("-")
}

/// The size as sold. Kernels and drivers keep a few percent, and not the same few, so an uneven size is
/// rounded up to 1, 1.25, 1.5 or 1.75 times a power of two.
fn nominal_gb(bytes: u64) -> u64 {
    let gigabytes = bytes.div_ceil(1 << 30);
    if bytes.is_multiple_of(1 << 30) {
        return gigabytes;
    }
    gigabytes.next_multiple_of((gigabytes.next_power_of_two() / 8).max(1))
}

#[cfg(test)]
mod tests {
    use super::*;

    const MIB: u64 = 1 << 20;

    fn machine(chip: &str, cores: u32, memory_mib: u64, accelerators: &[Accelerator]) -> Hardware {
        Hardware {
            chip: Some(chip.into()),
            chip_generation: Some("f26m2".into()),
            cpu_cores: Some(cores),
            memory_bytes: Some(memory_mib * MIB),
            accelerators: accelerators.into(),
            ..Hardware::default()
        }
    }

    fn card(name: &str, memory_mib: u64) -> Accelerator {
        Accelerator {
            name: name.into(),
            vendor: Vendor::Nvidia,
            memory_bytes: Some(memory_mib * MIB),
            unified: false,
            driver: None,
            bandwidth_gbps: None,
        }
    }

    fn integrated(name: &str, vendor: Vendor, gbps: f64) -> Accelerator {
        Accelerator { vendor, unified: true, bandwidth_gbps: Some(gbps), ..card(name, 16_000) }
    }

    #[test]
    fn profiles_are_short_and_keep_what_matters() {
        let mac = machine("Apple M5 Max", 18, 36 << 10, &[integrated("Apple M5 Max", Vendor::Apple, 460.0)]);
        assert_eq!(Hardware { gpu_cores: Some(32), ..mac }.profile(), "m5-max-18c-32g-36gb");
        let rtx = card("NVIDIA GeForce RTX 4090", 24_564);
        let cards = [rtx.clone(), integrated("Radeon 610M", Vendor::Amd, 83.0), rtx];
        let desktop = machine("AMD Ryzen 9 7950X 16-Core Processor", 16, 63_400, &cards);
        assert_eq!(desktop.profile(), "ryzen-9-7950x-16c-64gb-2xrtx-4090-24gb");
        let laptop = machine("13th Gen Intel(R) Core(TM) i7-1370P", 14, 31_728, &[]);
        assert_eq!(laptop.profile(), "i7-1370p-14c-32gb");
        let server = machine(
            "Intel(R) Xeon(R) CPU E5-2680 v4 @ 2.40GHz",
            28,
            515_000,
            &[card("NVIDIA H200", 143_771)],
        );
        assert_eq!(Hardware { cpu_limit: Some(8), ..server }.profile(), "xeon-e5-2680-v4-8c-512gb-h200");
        assert_eq!(machine("AMD EPYC", 2, 24_000, &[]).profile(), "epyc-f26m2-2c-24gb");
        assert_eq!(Hardware::default().profile(), "unknown");
    }

    #[test]
    fn what_a_kernel_keeps_does_not_change_the_size() {
        for sold in [8, 12, 16, 24, 32, 48, 64, 96, 128, 192, 256, 384, 512, 768, 1024, 2048] {
            for kept_percent in 0..=9 {
                assert_eq!(nominal_gb((sold << 30) * (100 - kept_percent) / 100 - 4096), sold);
            }
        }
    }

    #[test]
    fn only_useful_gpus_count_for_inference() {
        let gpus = [
            card("NVIDIA GeForce GT 710", 2048),
            integrated("Radeon 890M", Vendor::Amd, 128.0),
            integrated("Radeon 8060S", Vendor::Amd, 256.0),
            integrated("Apple M1", Vendor::Apple, 68.0),
        ];
        let all = machine("any", 8, 32_000, &gpus);
        assert_eq!(
            all.inference_gpus().map(|gpu| &gpu.name).collect::<Vec<_>>(),
            ["Radeon 8060S", "Apple M1"]
        );
        assert_eq!(machine("any", 8, 32_000, &gpus[..2]).model_memory_bytes(), Some(32_000 * MIB));
    }
}
