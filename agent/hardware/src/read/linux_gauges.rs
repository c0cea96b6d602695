//! The files of /proc and /sys that change while a model runs. Their paths are found once.

use super::linux::{GPU_SENSOR_FILES, copy, cpu_sensor_paths, expand, supply_paths, usable_cards, within};
use super::nvml_child::NvmlChild;
use crate::capture::PAGE_BYTES;
use crate::gauges::{Pace, Source};
use crate::interpret::{cgroup_usage_files, reading::process_fields};
use crate::{Capture, Workload};
use llmfleet_common::Vendor;
use std::fs;
use std::time::{Duration, Instant};

const SENSOR_PERIOD: Duration = Duration::from_secs(2);
/// Finding a group's members reads the `stat` of every process.
const MEMBERS_PERIOD: Duration = Duration::from_secs(30);
const COUNTER_FILES: [&str; 7] = [
    "/proc/meminfo",
    "/proc/self/cgroup",
    "/proc/self/stat",
    "/proc/spl/kstat/zfs/arcstats",
    "/proc/stat",
    "/proc/vmstat",
    // The CPUs of a package agree, so every tenth is enough.
    "/sys/devices/system/cpu/cpu*0/thermal_throttle/package_throttle_total_time_ms",
];
const RAPL_FILES: [&str; 3] = ["name", "energy_uj", "max_energy_range_uj"];
const GPU_GAUGE_FILES: [&str; 2] = ["hwmon/*/energy1_input", "gpu_busy_percent"];

pub(crate) fn gauges(workload: &Workload) -> Vec<Source> {
    let (group, gpu) = (workload.process_group, workload.gpu.as_ref());
    let mut counters = readable([COUNTER_FILES.map(String::from).into(), cgroup_files()].concat());
    // The meter of an AMD APU's GPU already covers the whole package.
    if !gpu.is_some_and(|gpu| gpu.unified && gpu.vendor == Vendor::Amd) {
        counters.extend(readable(within(&expand("/sys/class/powercap/intel-rapl:*"), &RAPL_FILES)));
    }
    let (mut members, mut listed_at) = (member_stats(group), Instant::now());
    // SAFETY: it only returns a number.
    let page_bytes = unsafe { libc::sysconf(libc::_SC_PAGESIZE) };
    let kernel = move || {
        if listed_at.elapsed() > MEMBERS_PERIOD {
            (members, listed_at) = (member_stats(group), Instant::now());
        }
        let mut capture = read(counters.iter().chain(&members));
        capture.merge(Capture::with_output(PAGE_BYTES, page_bytes.to_string()));
        capture
    };
    let mut sources = vec![
        Source::new("the kernel", Pace::Always, kernel),
        files("a temperature sensor", Pace::Every(SENSOR_PERIOD), cpu_sensor_paths()),
        files("the power supply", Pace::Every(SENSOR_PERIOD), supply_paths()),
    ];
    sources.extend(gpu.map(|gpu| match gpu.vendor {
        Vendor::Nvidia => {
            let mut nvml = NvmlChild::start();
            Source::new("NVML", Pace::Always, move || nvml.gauges())
        }
        _ => {
            let patterns = within(&usable_cards(), &[&GPU_SENSOR_FILES[..], &GPU_GAUGE_FILES].concat());
            files("the graphics driver", Pace::Always, patterns)
        }
    }));
    sources
}

fn files(subject: &'static str, pace: Pace, patterns: Vec<String>) -> Source {
    let paths: Vec<_> = patterns.iter().flat_map(|pattern| expand(pattern)).collect();
    Source::new(subject, pace, move || read(&paths))
}

fn read<'a>(paths: impl IntoIterator<Item = &'a String>) -> Capture {
    let texts = paths.into_iter().filter_map(|path| Some((path.clone(), fs::read_to_string(path).ok()?)));
    Capture { system_files: texts.collect(), ..Capture::default() }
}

fn readable(patterns: Vec<String>) -> Vec<String> {
    copy(patterns).system_files.into_keys().collect()
}

fn cgroup_files() -> Vec<String> {
    cgroup_usage_files(&copy(["/proc/self/cgroup"]))
}

fn member_stats(group: Option<u32>) -> Vec<String> {
    let Some(group) = group.map(|group| group.to_string()) else { return Vec::new() };
    let mut stats = read(&expand("/proc/*/stat")).system_files;
    stats.retain(|_, stat| process_fields(stat).nth(2) == Some(&group));
    stats.into_keys().collect()
}
