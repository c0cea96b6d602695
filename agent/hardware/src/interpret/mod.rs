//! Turns a capture into facts. Nothing here does I/O or depends on the platform.

mod apple;
mod arm;
mod cgroup;
mod conditions;
mod linux;
mod llama_bench;
mod nvidia;
mod pci_gpus;
mod pci_names;
pub(crate) mod reading;
#[cfg(test)]
mod tests;

#[cfg(target_os = "linux")]
pub(crate) use {
    cgroup::{limit_files as cgroup_limit_files, usage_files as cgroup_usage_files},
    conditions::{CPU_SENSORS, JETSON_MODE, PLATFORM_PROFILE},
    nvidia::{SILENT as NVIDIA_SILENT, listing as nvidia_listing},
    pci_gpus::KFD_NODES,
};

pub(crate) use conditions::on_battery;

use crate::capture::{PROBLEMS, STATED_PEAK};
use crate::{Capture, Description, Gpu, PEAK_VARIABLE, Peak, PeakOrigin};
use std::str::FromStr;

pub fn describe(capture: &Capture) -> Description {
    let mut machine = apple::describe(capture).unwrap_or_else(|| linux::describe(capture));
    machine.problems = capture.output(PROBLEMS).lines().map(String::from).collect();
    nvidia::add_gpus(capture, &mut machine);
    machine.gpus.extend(pci_gpus::all(capture));
    llama_bench::fill_in(capture, &mut machine);
    machine.conditions = conditions::of(capture, &machine.gpus);
    machine.hardware.power_mode = conditions::power_settings(capture, &machine.conditions);
    let shared_memory = machine.gpus.iter().filter(|gpu| gpu.unified);
    machine.hardware.memory_bandwidth_gbps =
        shared_memory.filter_map(|gpu| gpu.accelerator().bandwidth_gbps).next();
    if let Some(stated) = capture.outputs(STATED_PEAK).next() {
        apply_stated_peak(stated, &mut machine);
    }
    machine.hardware.accelerators = machine.gpus.iter().map(Gpu::accelerator).collect();
    machine
}

/// It fills gaps only, so that one setting can go to a whole fleet.
fn apply_stated_peak(stated: &str, machine: &mut Description) {
    let Some(gbps) = positive(stated) else {
        return machine.problems.push(format!("{PEAK_VARIABLE} was ignored, as it is not a number above 0"));
    };
    let mut gpus = machine.gpus.iter_mut().filter(|gpu| gpu.accelerator().suits_inference()).peekable();
    if gpus.peek().is_none() {
        machine.hardware.memory_bandwidth_gbps.get_or_insert(gbps);
    }
    for gpu in gpus.filter(|gpu| gpu.peak.is_err()) {
        gpu.peak = Ok(Peak { gbps, origin: PeakOrigin::Stated });
    }
}

/// The value of the first line that reads `key`, `separator`, value.
fn field<'a>(text: &'a str, key: &str, separator: char) -> Option<&'a str> {
    let mut pairs = text.lines().filter_map(|line| line.trim_start().split_once(separator));
    let (_, value) = pairs.find(|(name, _)| name.trim_end() == key)?;
    Some(value.trim().trim_matches('"')).filter(|value| !value.is_empty())
}

/// The number that `text` starts with, as in `81559 MiB`.
fn number<T: FromStr>(text: &str) -> Option<T> {
    text.split_whitespace().next()?.parse().ok()
}

/// A count or size. Tools print 0 for one that they do not know.
fn count<T: FromStr + Default + PartialEq>(text: &str) -> Option<T> {
    number(text).filter(|count| *count != T::default())
}

fn positive(text: &str) -> Option<f64> {
    number(text).filter(|&value: &f64| value > 0.0 && value.is_finite())
}

fn hex(text: &str) -> Option<u64> {
    u64::from_str_radix(text.trim().trim_start_matches("0x"), 16).ok()
}
