//! The CPU, memory and system of a Linux machine.

use super::{arm, cgroup, count, field, hex, number, pci_gpus};
use crate::{Capture, CoreTier, Description};
use llmfleet_common::Hardware;
use std::cmp::Reverse;
use std::collections::BTreeMap;

/// Each flag of /proc/cpuinfo, and llama.cpp's name for it.
const FEATURES: [(&str, &str); 19] = [
    ("pni", "SSE3"),
    ("ssse3", "SSSE3"),
    ("avx", "AVX"),
    ("avx_vnni", "AVX_VNNI"),
    ("avx2", "AVX2"),
    ("f16c", "F16C"),
    ("fma", "FMA"),
    ("bmi2", "BMI2"),
    ("avx512f", "AVX512"),
    ("avx512vbmi", "AVX512_VBMI"),
    ("avx512_vnni", "AVX512_VNNI"),
    ("avx512_bf16", "AVX512_BF16"),
    ("amx_int8", "AMX_INT8"),
    ("asimd", "NEON"),
    ("asimdhp", "FP16_VA"),
    ("i8mm", "MATMUL_INT8"),
    ("sve", "SVE"),
    ("asimddp", "DOTPROD"),
    ("sme", "SME"),
];
const EFFICIENCY: &str = "Efficiency";

#[derive(Default)]
struct Core {
    /// Empty where the kind of core is not known.
    tier: String,
    /// Higher is faster.
    rank: u32,
    /// Whether this process may run on it.
    allowed: bool,
}

pub(super) fn describe(capture: &Capture) -> Description {
    let cpuinfo = capture.file("/proc/cpuinfo").unwrap_or_default();
    let info = |key| field(cpuinfo, key, ':');
    let cores = cores(capture, cpuinfo);
    let is_arm = info("CPU part").is_some();
    let core_tiers = Some(tiers(&cores)).filter(|tiers| is_arm || tiers.len() > 1).unwrap_or_default();
    let arm_name = || core_tiers.iter().map(|tier| tier.name.as_str()).collect::<Vec<_>>().join(" + ");
    let x86_name = info("model name").map(|name| name.split_whitespace().collect::<Vec<_>>().join(" "));
    let flags: Vec<_> = info("flags").or(info("Features")).unwrap_or_default().split(' ').collect();

    let cores_where =
        |wanted: fn(&&Core) -> bool| Some(cores.iter().filter(wanted).count() as u32).filter(|&n| n > 0);
    let cpu_cores = cores_where(|_| true);
    let usable = cores_where(|core| core.allowed).into_iter().chain(cgroup::cpus(capture)).min();
    let fast = cores_where(|core| {
        core.allowed && core.tier != EFFICIENCY && !arm::LITTLE_CORES.contains(&&*core.tier)
    });

    let hardware = Hardware {
        chip: if is_arm { Some(arm_name()).filter(|name| !name.is_empty()) } else { x86_name },
        chip_generation: info("cpu family")
            .zip(info("model"))
            .map(|(family, model)| format!("f{family}m{model}")),
        arch: if is_arm { Some("aarch64".into()) } else { info("flags").map(|_| "x86_64".into()) },
        os: os(capture),
        cpu_cores,
        cpu_limit: usable.filter(|&usable| Some(usable) < cpu_cores),
        compute_threads: fast.into_iter().chain(usable).min(),
        cpu_features: FEATURES
            .iter()
            .filter(|(flag, _)| flags.contains(flag))
            .map(|(_, name)| name.to_string())
            .collect(),
        memory_bytes: memory_bytes(capture),
        ..Hardware::default()
    };
    let models =
        ["/sys/class/dmi/id/product_name", "/proc/device-tree/model", "/sys/firmware/devicetree/base/model"];
    let model = models.iter().find_map(|path| capture.file(path)).map(String::from);
    Description { hardware, model, core_tiers, ..Description::default() }
}

fn os(capture: &Capture) -> Option<String> {
    let name = capture.file("/etc/os-release").and_then(|release| field(release, "PRETTY_NAME", '='));
    let kernel = capture.file("/proc/sys/kernel/osrelease").map(|version| format!("Linux {version}"));
    name.map(String::from).into_iter().chain(kernel).reduce(|name, kernel| format!("{name}, {kernel}"))
}

fn memory_bytes(capture: &Capture) -> Option<u64> {
    let kilobytes =
        capture.file("/proc/meminfo").and_then(|meminfo| count::<u64>(field(meminfo, "MemTotal", ':')?));
    let total = kilobytes.and_then(|size| size.checked_mul(1024)).or_else(|| pci_gpus::ram_bytes(capture))?;
    Some(cgroup::memory_bytes(capture).map_or(total, |limit| limit.min(total)))
}

/// One entry for each physical core.
fn cores(capture: &Capture, cpuinfo: &str) -> Vec<Core> {
    let affinity =
        capture.file("/proc/self/status").and_then(|status| field(status, "Cpus_allowed_list", ':'));
    let mut cores = BTreeMap::<String, Core>::new();
    for block in cpuinfo.split("\n\n") {
        let info = |key| field(block, key, ':');
        let Some(cpu) = info("processor").and_then(number::<u32>) else { continue };
        let file = |name| capture.file(format!("/sys/devices/system/cpu/cpu{cpu}/{name}"));
        let siblings = file("topology/thread_siblings_list");
        let position =
            info("physical id").zip(info("core id")).map(|(socket, core)| format!("{socket}/{core}"));
        let core =
            cores.entry(siblings.map(String::from).or(position).unwrap_or(cpu.to_string())).or_default();
        core.allowed |= affinity.is_none_or(|list| lists(list, cpu));
        if let Some((implementer, part)) =
            info("CPU implementer").and_then(hex).zip(info("CPU part").and_then(hex))
        {
            core.tier = arm::core_name(implementer, part);
            core.rank = file("cpu_capacity").and_then(number).unwrap_or(0);
        } else if info("vendor_id") == Some("GenuineIntel") {
            // Efficiency cores share their L2 cache. Frequencies would split one kind of core into several.
            let shares_cache =
                file("cache/index2/shared_cpu_list").is_some_and(|sharers| Some(sharers) != siblings);
            (core.tier, core.rank) =
                if shares_cache { (EFFICIENCY.into(), 0) } else { ("Performance".into(), 1) };
        }
    }
    cores.into_values().collect()
}

fn tiers(cores: &[Core]) -> Vec<CoreTier> {
    let mut by_name = BTreeMap::<&str, (u32, u32)>::new();
    for core in cores {
        let (rank, cores) = by_name.entry(&core.tier).or_default();
        (*rank, *cores) = (core.rank.max(*rank), *cores + 1);
    }
    let mut tiers: Vec<_> = by_name.into_iter().collect();
    tiers.sort_by_key(|&(_, (rank, _))| Reverse(rank));
    tiers.into_iter().map(|(name, (_, cores))| CoreTier { name: name.into(), cores }).collect()
}

/// Whether a list such as `0-3,8` holds `cpu`.
fn lists(list: &str, cpu: u32) -> bool {
    list.split(',').any(|range| {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        number(first).zip(number(last)).is_some_and(|(first, last)| (first..=last).contains(&cpu))
    })
}
