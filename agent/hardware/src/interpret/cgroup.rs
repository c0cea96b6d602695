//! A container's limits: the tightest on the way from this process's cgroup up to the root.

use super::{count, field, number, positive};
use crate::{Capture, QuotaPeriods};
use std::path::Path;

const ROOT: &str = "/sys/fs/cgroup";
/// For each version: the controller, the file with its limit, and the key of anonymous memory.
const MEMORY_FILES: [(&str, &str, &str); 2] =
    [("", "memory.max", "anon"), ("memory", "memory.limit_in_bytes", "total_rss")];
const CPU_USAGE_FILES: [(&str, &str); 2] = [("", "cpu.stat"), ("cpu", "cpu.stat")];

/// Every file that [`memory_bytes`] and [`cpus`] look at.
#[cfg(target_os = "linux")]
pub(crate) fn limit_files(capture: &Capture) -> Vec<String> {
    let files = [
        ("", "memory.max"),
        ("", "cpu.max"),
        ("memory", "memory.limit_in_bytes"),
        ("cpu", "cpu.cfs_quota_us"),
        ("cpu", "cpu.cfs_period_us"),
    ];
    paths(capture, &files)
}

/// Every file that [`available_bytes`] and [`quota_periods`] look at.
#[cfg(target_os = "linux")]
pub(crate) fn usage_files(capture: &Capture) -> Vec<String> {
    let memory =
        MEMORY_FILES.map(|(controller, limit, _)| [(controller, limit), (controller, "memory.stat")]);
    paths(capture, &[memory.as_flattened(), &CPU_USAGE_FILES].concat())
}

fn paths(capture: &Capture, files: &[(&str, &str)]) -> Vec<String> {
    let within =
        |&(controller, file)| folders(capture, controller).map(move |folder| format!("{folder}/{file}"));
    files.iter().flat_map(within).collect()
}

/// Cached files are given back on demand, so only anonymous memory counts as used.
pub(super) fn available_bytes(capture: &Capture) -> Option<u64> {
    let left = MEMORY_FILES.into_iter().flat_map(|(controller, limit, used)| {
        folders(capture, controller).filter_map(move |folder| {
            let limit: u64 = count(capture.file(format!("{folder}/{limit}"))?)?;
            Some(limit.saturating_sub(number(field(capture.file(folder + "/memory.stat")?, used, ' ')?)?))
        })
    });
    left.min()
}

/// Of the nearest group that has a quota.
pub(super) fn quota_periods(capture: &Capture) -> Option<QuotaPeriods> {
    paths(capture, &CPU_USAGE_FILES).into_iter().find_map(|path| {
        let value = |key| field(capture.file(&path)?, key, ' ');
        Some(QuotaPeriods { all: count(value("nr_periods")?)?, throttled: number(value("nr_throttled")?)? })
    })
}

pub(super) fn memory_bytes(capture: &Capture) -> Option<u64> {
    let v2 = folders(capture, "").map(|folder| folder + "/memory.max");
    let v1 = folders(capture, "memory").map(|folder| folder + "/memory.limit_in_bytes");
    v2.chain(v1).filter_map(|path| count(capture.file(path)?)).min()
}

/// Whole CPUs, since a thread beyond the quota stalls all the others.
pub(super) fn cpus(capture: &Capture) -> Option<u32> {
    let v2 = folders(capture, "").filter_map(|folder| capture.file(folder + "/cpu.max")?.split_once(' '));
    let v1 = folders(capture, "cpu").filter_map(|folder| {
        capture.file(format!("{folder}/cpu.cfs_quota_us")).zip(capture.file(folder + "/cpu.cfs_period_us"))
    });
    let shares = v2.chain(v1).filter_map(|(quota, period)| Some(positive(quota)? / positive(period)?));
    shares.map(|share| (share as u32).max(1)).min()
}

/// Version 2 is the controller with no name.
fn folders<'a>(capture: &'a Capture, controller: &'a str) -> impl Iterator<Item = String> {
    let own = capture.file("/proc/self/cgroup").unwrap_or_default().lines().find_map(|line| {
        let (controllers, path) = line.split_once(':')?.1.split_once(':')?;
        controllers.split(',').any(|name| name == controller).then_some(path.trim_start_matches('/'))
    });
    let mount = Path::new(ROOT).join(controller);
    let ancestors = Path::new(own.unwrap_or_default()).ancestors();
    ancestors.map(move |path| mount.join(path).to_string_lossy().trim_end_matches('/').to_owned())
}
