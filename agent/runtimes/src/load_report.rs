//! What a runtime's log says about its build and the model that it loaded. Ollama embeds llama.cpp, so
//! one reader serves both.

use regex::Regex;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::sync::LazyLock;

macro_rules! pattern {
    ($text:expr) => {{
        static PATTERN: LazyLock<Regex> = LazyLock::new(|| Regex::new($text).expect("the pattern is valid"));
        &*PATTERN
    }};
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Gpu {
    /// Such as `CUDA`, `Metal` or `Vulkan`.
    pub backend: String,
    pub name: String,
}

impl Gpu {
    /// `device` is ggml's name for it, such as `CUDA0`.
    fn new(device: &str, name: &str) -> Self {
        let backend = match device.trim_end_matches(|letter: char| letter.is_ascii_digit()) {
            "MTL" => "Metal",
            other => other,
        };
        Self { backend: backend.to_owned(), name: name.to_owned() }
    }
}

/// Whatever the log does not state is `None` or empty.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct LoadReport {
    pub threads: Option<u32>,
    pub cpu_features: Option<Vec<String>>,
    pub flash_attention: Option<bool>,
    pub kv_type: Option<String>,
    pub gpus: Vec<Gpu>,
    /// The layers on the GPU, and the layers in all.
    pub gpu_layers: Option<(u32, u32)>,
    /// The buffers that the runtime allocated on its GPUs.
    pub gpu_bytes: Option<u64>,
    /// Ollama serves some architectures one request at a time, whatever it is told.
    pub slots: Option<u32>,
    /// Where Ollama's child that holds the model listens.
    pub runner_port: Option<u16>,
}

impl LoadReport {
    pub(crate) fn read(log: &str) -> Self {
        let last = |pattern: &Regex| Some(pattern.captures_iter(log).last()?.get(1)?.as_str());
        let flash_attention = last(pattern!(r"(?:flash_attn += |FlashAttention:)((?:[Ee]n|[Dd]is)abled)"));
        // Ollama leaves the type empty where it keeps f16.
        let kv_type = last(pattern!(r"(?:, K \(| KvCacheType:)([a-z0-9_]*)"));
        let layers = pattern!(r"offloaded ([0-9]+)/([0-9]+) layers to GPU").captures_iter(log).last();
        Self {
            threads: last(pattern!(r"(?:system_info: n_threads = | NumThreads:)([0-9]+)"))
                .and_then(|threads| threads.parse().ok()),
            cpu_features: cpu_features(log),
            flash_attention: flash_attention.map(|state| state.eq_ignore_ascii_case("enabled")),
            kv_type: kv_type.map(|kind| if kind.is_empty() { "f16" } else { kind }.to_owned()),
            gpus: gpus(log),
            gpu_layers: layers.and_then(|found| Some((found[1].parse().ok()?, found[2].parse().ok()?))),
            gpu_bytes: gpu_bytes(log),
            slots: last(pattern!(r#"(?: Parallel:|msg="starting llama-server" .* -np )([0-9]+)"#))
                .and_then(|slots| slots.parse().ok()),
            runner_port: last(pattern!(
                r#"msg="starting (?:runner|llama-server)" .* --model .* --port ([0-9]+)"#
            ))
            .and_then(|port| port.parse().ok()),
        }
    }
}

fn cpu_features(log: &str) -> Option<Vec<String>> {
    const NOT_INSTRUCTIONS: [&str; 5] = ["LLAMAFILE", "OPENMP", "REPACK", "ACCELERATE", "KLEIDIAI"];
    let (flags, flag) = match pattern!(r"system_info: .*\| CPU : ([^:\n]*)").captures(log) {
        Some(llama_cpp) => (llama_cpp.get(1)?, pattern!(r"([A-Z0-9_]+) = 1 ")),
        None => (pattern!(r" msg=system .*").find(log)?, pattern!(r" CPU\.[0-9]\.([A-Z0-9_]+)=1")),
    };
    let mut features = Vec::new();
    for (_, [name]) in flag.captures_iter(flags.as_str()).map(|found| found.extract()) {
        if !NOT_INSTRUCTIONS.contains(&name) && !features.iter().any(|known| known == name) {
            features.push(name.to_owned());
        }
    }
    Some(features)
}

/// Those that Ollama discovered, or those that llama.cpp loaded the model on.
fn gpus(log: &str) -> Vec<Gpu> {
    let discovered = pattern!(r#"msg="inference compute" .*library=([^ ]+) .*description=("[^"]*"|[^ ]*)"#);
    let in_use = pattern!(r": using device ([^ ]+) \((.*)\) \([^()]*\) - [0-9]+ MiB free");
    let lines = if discovered.is_match(log) { discovered } else { in_use };
    let devices = lines.captures_iter(log).filter(|found| &found[1] != "cpu");
    devices.map(|found| Gpu::new(&found[1], found[2].trim_matches('"'))).collect()
}

/// Reads `llama-server --list-devices`, which also lists BLAS libraries, with no memory.
pub(crate) fn listed_gpus(output: &str) -> Vec<Gpu> {
    let devices =
        pattern!(r"(?m)^ +([^ :]+): (.*) \([1-9][0-9]* MiB, [0-9]+ MiB free\)").captures_iter(output);
    devices.map(|found| Gpu::new(&found[1], &found[2])).collect()
}

fn gpu_bytes(log: &str) -> Option<u64> {
    let buffer = pattern!(r": +([^ ]+) +(model|KV|RS|compute|output) buffer size = +([0-9.]+) MiB");
    let mut mebibytes = 0.0;
    // A compute buffer can be reserved again, and then replaces the one before.
    let mut compute = BTreeMap::new();
    for (_, [device, purpose, size]) in buffer.captures_iter(log).map(|found| found.extract()) {
        if device.starts_with("CPU") || device.ends_with("_Host") || device == "AMX" {
            continue;
        }
        let size: f64 = size.parse().ok()?;
        match purpose {
            "compute" => drop(compute.insert(device, size)),
            _ => mebibytes += size,
        }
    }
    mebibytes += compute.values().sum::<f64>();
    (mebibytes > 0.0).then_some((mebibytes * f64::from(1 << 20)) as u64)
}

/// Reads `llama-server --version`: the build's number and its commit.
pub(crate) fn llama_cpp_version(output: &str) -> Option<(&str, &str)> {
    let semantic = pattern!(r"(?m)^version: [^ ]+ \(build ([0-9]+), commit (.*)\)").captures(output);
    let found = semantic.or_else(|| pattern!(r"(?m)^version: ([^ ]+) \((.*)\)").captures(output));
    let (_, [number, commit]) = found?.extract();
    Some((number, commit))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::strings;

    fn gpu(backend: &str, name: &str) -> Gpu {
        Gpu { backend: backend.into(), name: name.into() }
    }

    #[test]
    fn reads_llama_cpp_on_a_cpu() {
        let expected = LoadReport {
            threads: Some(2),
            cpu_features: Some(strings(&["SSE3"])),
            flash_attention: Some(false),
            kv_type: Some("f16".into()),
            ..LoadReport::default()
        };
        assert_eq!(LoadReport::read(include_str!("../captures/llama-cpp-loaded.log")), expected);
    }

    #[test]
    fn reads_ollama_on_a_cpu() {
        let report = LoadReport::read(include_str!("../captures/ollama-loaded.log"));
        assert_eq!((report.threads, report.flash_attention), (Some(2), Some(true)));
        assert_eq!((report.kv_type.as_deref(), report.gpu_bytes), (Some("q8_0"), None));
        assert_eq!(report.gpus, []);
        assert_eq!((report.runner_port, report.slots), (Some(46227), Some(1)));
        assert_eq!(
            report.cpu_features.unwrap().join(" "),
            "SSE3 SSSE3 AVX AVX2 F16C FMA BMI2 AVX512 AVX512_VBMI AVX512_VNNI"
        );
    }

    #[test]
    fn reads_llama_cpp_on_a_software_vulkan_device() {
        let report = LoadReport::read(include_str!("../captures/llama-cpp-vulkan.log"));
        assert_eq!(report.gpus, [gpu("Vulkan", "llvmpipe (LLVM 15.0.6, 256 bits)")]);
        assert_eq!((report.gpu_layers, report.flash_attention), (Some((20, 31)), Some(true)));
        assert_eq!(report.gpu_bytes.map(|bytes| bytes >> 20), Some(201));
    }

    /// These lines follow the format strings of the two programs; they are not captures.
    #[test]
    fn reads_gpu_lines() {
        let report = LoadReport::read(
            "system_info: n_threads = 8 (n_threads_batch = 8) / 16 | CUDA : ARCHS = 890 | USE_GRAPHS = 1 | \
             CPU : SSE3 = 1 | AVX2 = 1 | OPENMP = 1 | \n\
             load: using device CUDA0 (NVIDIA GeForce RTX 4090) (0000:01:00.0) - 23000 MiB free\n\
             load: using device Vulkan1 (AMD Radeon (RADV NAVI31)) (unknown id) - 20000 MiB free\n\
             load_tensors: offloaded 20/33 layers to GPU\n\
             load_tensors:   CPU_Mapped model buffer size =   900.00 MiB\n\
             load_tensors:        CUDA0 model buffer size =  4000.00 MiB\n\
             llama_context:  CUDA_Host  output buffer size =     0.50 MiB\n\
             llama_kv_cache:      CUDA0 KV buffer size =    64.00 MiB\n\
             sched_reserve:      CUDA0 compute buffer size =    16.00 MiB\n\
             sched_reserve:      CUDA0 compute buffer size =    32.00 MiB\n",
        );
        let both = [gpu("CUDA", "NVIDIA GeForce RTX 4090"), gpu("Vulkan", "AMD Radeon (RADV NAVI31)")];
        assert_eq!(report.gpus, both);
        assert_eq!((report.gpu_layers, report.gpu_bytes), (Some((20, 33)), Some(4096 << 20)));
        assert_eq!(report.cpu_features, Some(strings(&["SSE3", "AVX2"])));

        let ollama =
            r#"msg="inference compute" id=0 library=Metal name=Metal description="Apple M4 Max" libdirs="""#;
        assert_eq!(LoadReport::read(ollama).gpus, [gpu("Metal", "Apple M4 Max")]);
    }

    /// These follow the format strings too.
    #[test]
    fn reads_later_releases() {
        let report = LoadReport::read(
            r#"msg="starting llama-server" cmd="/o/llama-server --model /m --port 4711 --host 127.0.0.1 -c 512 -np 1 -b 512""#,
        );
        assert_eq!((report.runner_port, report.slots), (Some(4711), Some(1)));
        let about = "version: 0.4.1-dev (build 10991, commit 930e2fa59)\nbuilt with AppleClang";
        assert_eq!(llama_cpp_version(about), Some(("10991", "930e2fa59")));
    }

    #[test]
    fn a_blas_library_is_not_a_gpu() {
        let listing = "Available devices:\n  BLAS: MKL (0 MiB, 0 MiB free)\n";
        assert_eq!(listed_gpus(listing), []);
        let with_metal = format!("{listing}  MTL0: Apple M4 Max (36864 MiB, 36863 MiB free)\n");
        assert_eq!(listed_gpus(&with_metal), [gpu("Metal", "Apple M4 Max")]);
    }

    #[test]
    fn a_silent_log_states_nothing() {
        assert_eq!(LoadReport::read("listening\n"), LoadReport::default());
        assert_eq!(llama_cpp_version("usage"), None);
        assert_eq!(llama_cpp_version("version: 1 (3c585b3)\nbuilt with GNU"), Some(("1", "3c585b3")));
    }
}
