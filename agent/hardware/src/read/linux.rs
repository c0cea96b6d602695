//! Copies the files of /proc and /sys that describe a machine.

use super::{Reader, Sensors, lines_where, nvidia};
use crate::Capture;
use crate::interpret::{CPU_SENSORS, JETSON_MODE, KFD_NODES, PLATFORM_PROFILE, cgroup_limit_files};
use llmfleet_common::text::name_matches;
use std::fs;
use std::path::Path;

const MACHINE_FILES: [&str; 14] = [
    JETSON_MODE,
    PLATFORM_PROFILE,
    "/etc/os-release",
    "/proc/cpuinfo",
    "/proc/device-tree/compatible",
    "/proc/device-tree/model",
    "/proc/meminfo",
    "/proc/self/cgroup",
    "/proc/self/status",
    "/proc/sys/kernel/osrelease",
    "/sys/class/dmi/id/product_name",
    "/sys/devices/system/cpu/cpu*/cache/index2/shared_cpu_list",
    "/sys/devices/system/cpu/cpu*/cpu_capacity",
    "/sys/devices/system/cpu/cpu*/topology/thread_siblings_list",
];
const GPU_FILES: [&str; 5] =
    ["uevent", "revision", "mem_info_vram_total", "mem_info_gtt_total", "hwmon/*/power1_cap"];
pub(super) const GPU_SENSOR_FILES: [&str; 5] = [
    "hwmon/*/temp*_input",
    "hwmon/*/temp*_crit",
    "hwmon/*/power1_average",
    "hwmon/*/power1_input",
    "tile0/gt0/freq0/throttle/reason_*",
];
/// The beginnings of lines that identify one unit.
const IDENTIFIERS: [&str; 3] = ["Serial", "unique_id", "hive_id"];

pub(super) fn readers(sensors: Sensors) -> Vec<Reader> {
    let mut readers: Vec<Reader> =
        vec![("the kernel", machine), ("the graphics driver", gpus), ("NVIDIA's driver", nvidia::read)];
    if sensors == Sensors::Read {
        readers.push(("a sensor", sensor_files));
    }
    readers
}

fn machine() -> Capture {
    let mut capture = copy(MACHINE_FILES);
    if let Some(status) = capture.system_files.get_mut("/proc/self/status") {
        *status = lines_where(status, |line| line.starts_with("Cpus_allowed_list"));
    }
    capture.merge(copy(cgroup_limit_files(&capture)));
    capture
}

fn gpus() -> Capture {
    let mut capture = copy(within(&usable_cards(), &GPU_FILES));
    capture
        .merge(copy(within(&expand(&format!("{KFD_NODES}/*")), &["properties", "mem_banks/0/properties"])));
    capture.merge(copy(["/sys/module/amdgpu/version"]));
    capture
}

fn sensor_files() -> Capture {
    copy([cpu_sensor_paths(), within(&usable_cards(), &GPU_SENSOR_FILES), supply_paths()].concat())
}

pub(super) fn cpu_sensor_paths() -> Vec<String> {
    let mut cpu_sensors = expand("/sys/class/hwmon/*");
    cpu_sensors.retain(|sensor| {
        content(&format!("{sensor}/name")).is_some_and(|name| CPU_SENSORS.contains(&name.trim()))
    });
    within(&cpu_sensors, &["name", "temp*_input", "temp*_crit"])
}

pub(crate) fn power_source() -> Capture {
    copy(supply_paths())
}

pub(super) fn supply_paths() -> Vec<String> {
    let mut paths = within(&expand("/sys/class/power_supply/*"), &["type", "status", "scope"]);
    paths.push(PLATFORM_PROFILE.into());
    paths
}

/// A container sees all of the host's cards in /sys, but has device nodes only for those that it was given.
pub(super) fn usable_cards() -> Vec<String> {
    let has_device_node = |card: &String| {
        let nodes = expand(&format!("{card}/drm/renderD*"));
        nodes
            .iter()
            .filter_map(|node| Path::new(node).file_name())
            .any(|name| Path::new("/dev/dri").join(name).exists())
    };
    expand("/sys/class/drm/card*/device").into_iter().filter(has_device_node).collect()
}

pub(super) fn within(folders: &[String], files: &[&str]) -> Vec<String> {
    folders.iter().flat_map(|folder| files.iter().map(move |file| format!("{folder}/{file}"))).collect()
}

pub(super) fn copy(patterns: impl IntoIterator<Item = impl AsRef<str>>) -> Capture {
    let paths = patterns.into_iter().flat_map(|pattern| expand(pattern.as_ref()));
    let system_files = paths.filter_map(|path| content(&path).map(|text| (path, text))).collect();
    Capture { system_files, ..Capture::default() }
}

/// A file's text, without identifiers.
pub(super) fn content(path: &str) -> Option<String> {
    let text = String::from_utf8_lossy(&fs::read(path).ok()?).into_owned();
    Some(lines_where(&text, |line| !IDENTIFIERS.iter().any(|identifier| line.starts_with(identifier))))
}

/// The paths that `pattern` may mean, where `*` stands for any part of a name.
pub(super) fn expand(pattern: &str) -> Vec<String> {
    pattern.split('/').skip(1).fold(vec![String::new()], |folders, part| {
        if !part.contains('*') {
            return within(&folders, &[part]);
        }
        let entries = folders.iter().flat_map(fs::read_dir).flatten().flatten();
        let fitting = entries.filter(|entry| name_matches(part, &entry.file_name().to_string_lossy()));
        fitting.map(|entry| entry.path().to_string_lossy().into_owned()).collect()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn copies_leave_identifiers_behind() {
        let folder = tempfile::tempdir().unwrap();
        for node in ["node0", "other"] {
            fs::create_dir(folder.path().join(node)).unwrap();
            let text = "simd_count 24\nunique_id 1234\nSerial\t: 10000000abcd\n";
            fs::write(folder.path().join(node).join("properties"), text).unwrap();
        }
        let root = folder.path().display();
        let capture = copy([format!("{root}/node*/properties"), format!("{root}/missing")]);
        assert_eq!(
            capture.system_files,
            [(format!("{root}/node0/properties"), "simd_count 24\n".into())].into()
        );
    }
}
