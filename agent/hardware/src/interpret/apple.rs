//! Macs, from `sysctl` and `ioreg`, or from `system_profiler` in either of its forms.

use super::{count, field};
use crate::capture::{IOREG, METAL_LIMIT, PROFILER_JSON, PROFILER_TEXT, SW_VERS, SYSCTL};
use crate::peaks::Part;
use crate::{Capture, CoreTier, Description, Gpu};
use llmfleet_common::{Hardware, Vendor};
use serde_json::Value;

/// Each `hw.optional` key, and llama.cpp's name for it.
const FEATURES: [(&str, &str); 12] = [
    ("sse3", "SSE3"),
    ("supplementalsse3", "SSSE3"),
    ("avx1_0", "AVX"),
    ("avx2_0", "AVX2"),
    ("f16c", "F16C"),
    ("fma", "FMA"),
    ("avx512f", "AVX512"),
    ("neon", "NEON"),
    ("arm.FEAT_FP16", "FP16_VA"),
    ("arm.FEAT_I8MM", "MATMUL_INT8"),
    ("arm.FEAT_DotProd", "DOTPROD"),
    ("arm.FEAT_SME", "SME"),
];
const CORES: &str = "Total Number of Cores";

struct Mac<'a> {
    capture: &'a Capture,
    profiler_json: Vec<Value>,
    /// The parts of the text form, which both have a [`CORES`] line.
    profiler_machine: &'a str,
    profiler_gpu: &'a str,
}

/// `None` where the capture is not a Mac's.
pub(super) fn describe(capture: &Capture) -> Option<Description> {
    [SYSCTL, IOREG, PROFILER_JSON, PROFILER_TEXT].iter().find_map(|name| capture.outputs(name).next())?;
    let mac = Mac::new(capture);
    let chip = mac.chip();
    let gpu = chip.and_then(|chip| gpu(chip, mac.gpu_cores(), count(capture.output(METAL_LIMIT))));
    let core_tiers = mac.core_tiers();
    let cores_in = |wanted: fn(&&CoreTier) -> bool| {
        core_tiers.iter().filter(wanted).map(|tier| tier.cores).reduce(u32::saturating_add)
    };
    let cpu_cores =
        mac.sysctl("hw.physicalcpu").and_then(count).or(cores_in(|_| true)).or(mac.profiled_cores());
    let features = FEATURES.iter().filter(|(key, _)| mac.sysctl(&format!("hw.optional.{key}")) == Some("1"));
    let hardware = Hardware {
        chip: chip.map(String::from),
        arch: chip.map(|chip| if chip.starts_with("Apple") { "aarch64" } else { "x86_64" }.into()),
        os: field(capture.output(SW_VERS), "ProductVersion", ':').map(|version| format!("macOS {version}")),
        cpu_cores,
        gpu_cores: gpu.as_ref().and_then(|gpu| gpu.cores),
        compute_threads: cores_in(|tier| tier.name != "Efficiency").or(cpu_cores),
        cpu_features: features.map(|(_, name)| name.to_string()).collect(),
        memory_bytes: mac.memory_bytes(),
        ..Hardware::default()
    };
    let neural_engines = mac.ioreg("ANEDevicePropertyNumANECores").filter_map(count::<u32>);
    Some(Description {
        hardware,
        model: mac.sysctl("hw.model").or(mac.profiled("machine_model", "Model Identifier")).map(String::from),
        neural_engine_cores: neural_engines.reduce(u32::saturating_add),
        core_tiers,
        gpus: gpu.into_iter().collect(),
        ..Description::default()
    })
}

/// The GPU of an Apple chip. A virtual machine has none that a runtime is expected to use.
pub(super) fn gpu(chip: &str, cores: Option<u32>, memory_bytes: Option<u64>) -> Option<Gpu> {
    let peak = Part { gpu_cores: cores, ..Part::named(chip) }.peak();
    let gpu = Gpu { unified: true, cores, memory_bytes, ..Gpu::new(chip, Vendor::Apple, peak) };
    (chip.starts_with("Apple ") && !chip.contains("Virtual")).then_some(gpu)
}

impl<'a> Mac<'a> {
    fn new(capture: &'a Capture) -> Self {
        let profiler_json = capture.outputs(PROFILER_JSON).flat_map(serde_json::from_str).collect();
        let halves = || {
            let texts = capture.outputs(PROFILER_TEXT);
            texts.map(|text| text.split_at(text.find("Chipset Model").unwrap_or(text.len())))
        };
        let profiler_machine =
            halves().map(|(machine, _)| machine).find(|machine| machine.contains("Memory"));
        let profiler_gpu = halves().map(|(_, gpu)| gpu).find(|gpu| !gpu.is_empty());
        Self {
            capture,
            profiler_json,
            profiler_machine: profiler_machine.unwrap_or_default(),
            profiler_gpu: profiler_gpu.unwrap_or_default(),
        }
    }

    fn sysctl(&self, key: &str) -> Option<&'a str> {
        field(self.capture.output(SYSCTL), key, ':')
    }

    /// Every value of `key`, whether on a line of its own or inside a dictionary.
    fn ioreg(&self, key: &str) -> impl Iterator<Item = &'a str> {
        let quoted = format!("\"{key}\"");
        let mentions =
            self.capture.outputs(IOREG).flat_map(|text| text.split(&quoted).skip(1).collect::<Vec<_>>());
        let values =
            mentions.filter_map(|rest| rest.trim_start().strip_prefix('=')?.split([',', '}', '\n']).next());
        values.map(|value| value.trim().trim_matches('"')).collect::<Vec<_>>().into_iter()
    }

    fn json(&self, key: &str) -> Option<&Value> {
        let in_document = |document| {
            let document: &Value = document;
            document["SPHardwareDataType"][0].get(key).or(document["SPDisplaysDataType"][0].get(key))
        };
        self.profiler_json.iter().find_map(in_document)
    }

    fn profiled(&self, json_key: &str, label: &str) -> Option<&str> {
        self.json(json_key).and_then(Value::as_str).or(field(self.profiler_machine, label, ':'))
    }

    fn chip(&self) -> Option<&str> {
        // Rosetta makes up a name.
        let brand = self.sysctl("machdep.cpu.brand_string").filter(|name| !name.starts_with("VirtualApple"));
        let profiled_gpu = [
            self.json("sppci_model").and_then(Value::as_str),
            field(self.profiler_gpu, "Chipset Model", ':'),
        ];
        let mut gpu_names = self.ioreg("model").chain(profiled_gpu.into_iter().flatten());
        brand.or(self.profiled("chip_type", "Chip")).or(gpu_names.find(|name| name.starts_with("Apple ")))
    }

    fn memory_bytes(&self) -> Option<u64> {
        self.sysctl("hw.memsize").and_then(count).or_else(|| {
            let gigabytes = self.profiled("physical_memory", "Memory")?.strip_suffix("GB")?;
            count::<u64>(gigabytes)?.checked_mul(1 << 30)
        })
    }

    fn gpu_cores(&self) -> Option<u32> {
        let profiled =
            self.json("sppci_cores").and_then(Value::as_str).or(field(self.profiler_gpu, CORES, ':'));
        self.ioreg("gpu-core-count").chain(profiled).find_map(count)
    }

    fn profiled_cores(&self) -> Option<u32> {
        let number = self.json("number_processors").map(Value::to_string);
        number.as_deref().and_then(count).or(field(self.profiler_machine, CORES, ':').and_then(count))
    }

    fn core_tiers(&self) -> Vec<CoreTier> {
        let level = |index: usize| {
            let key = |name| self.sysctl(&format!("hw.perflevel{index}.{name}"));
            tier(key("name")?, key("physicalcpu")?)
        };
        let levels: Vec<_> = (0..).map_while(level).collect();
        let profiled = || self.profiled("number_processors", CORES).map(profiled_tiers).unwrap_or_default();
        if levels.is_empty() { profiled() } else { levels }
    }
}

/// Reads `proc 8:4:4`, `proc 18:6:0:12` or `16 (12 performance and 4 efficiency)`.
fn profiled_tiers(text: &str) -> Vec<CoreTier> {
    let tiers = match *text.split(':').collect::<Vec<_>>() {
        [_, performance, efficiency] => {
            vec![tier("Performance", performance), tier("Efficiency", efficiency)]
        }
        [_, top, efficiency, performance] => {
            vec![tier("Super", top), tier("Performance", performance), tier("Efficiency", efficiency)]
        }
        _ => {
            let listed = text.split_once('(').map_or("", |(_, listed)| listed);
            let words: Vec<_> = listed.split([' ', ',', ')']).collect();
            words.windows(2).map(|pair| tier(pair[1], pair[0])).collect()
        }
    };
    tiers.into_iter().flatten().collect()
}

fn tier(name: &str, cores: &str) -> Option<CoreTier> {
    let (initial, rest) = name.split_at_checked(1)?;
    Some(CoreTier { name: initial.to_uppercase() + rest, cores: count(cores)? })
}
