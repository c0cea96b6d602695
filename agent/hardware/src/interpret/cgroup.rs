//! A container's limits: the tightest on the way from this process's cgroup up to the root.

use super::{count, positive};
use crate::Capture;
use std::path::Path;

const ROOT: &str = "/sys/fs/cgroup";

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
    let paths =
        |(controller, file)| folders(capture, controller).map(move |folder| format!("{folder}/{file}"));
    files.into_iter().flat_map(paths).collect()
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
