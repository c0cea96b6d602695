//! What a whole process tree used, start-up included.

use anyhow::{Context, Result, ensure};
use std::collections::HashMap;
use std::fs::File;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;
use sysinfo::{Pid, ProcessRefreshKind, ProcessesToUpdate, System};

pub(crate) const STDOUT: &str = "stdout";
const SAMPLING_PERIOD: Duration = Duration::from_millis(500);
/// Linux counts a peak in kilobytes, and macOS in bytes.
const PEAK_UNIT: u64 = if cfg!(target_os = "macos") { 1 } else { 1024 };

pub(crate) struct Cost {
    pub cpu_s: f64,
    /// Resident, summed over the processes.
    pub peak_bytes: u64,
}

/// The kernel's account is exact, but misses descendants that nobody waited for and peaks that were shared among
/// several. Samples catch those, so each figure is the larger of the two.
pub(crate) fn of(command: &mut Command, folder: &Path) -> Result<Cost> {
    let log = folder.join("stderr");
    command.stdin(Stdio::null()).stdout(File::create(folder.join(STDOUT))?).stderr(File::create(&log)?);
    let id = command.spawn().with_context(|| format!("cannot start {:?}", command.get_program()))?.id();
    let (mut system, mut cpu_ms, mut peak_bytes) =
        (System::new()?, HashMap::from([(Pid::from_u32(id), 0)]), 0);
    let wanted = ProcessRefreshKind::nothing().without_tasks().with_cpu().with_memory();
    let (status, usage) = loop {
        if let Some(end) = reap(id) {
            break end;
        }
        system.refresh_processes_specifics(ProcessesToUpdate::All, true, wanted);
        let mut bytes = 0;
        for (pid, process) in system.processes() {
            if cpu_ms.contains_key(pid) || process.parent().is_some_and(|parent| cpu_ms.contains_key(&parent))
            {
                cpu_ms.insert(*pid, process.accumulated_cpu_time());
                bytes += process.memory();
            }
        }
        peak_bytes = bytes.max(peak_bytes);
        std::thread::sleep(SAMPLING_PERIOD);
    };
    let log = std::fs::read_to_string(log)?;
    // A client that lost some requests may exit with 1, and its report then says so.
    ensure!(
        libc::WIFEXITED(status) && libc::WEXITSTATUS(status) <= 1,
        "it failed: {}",
        log.lines().last().unwrap_or_default()
    );
    let seconds = |time: libc::timeval| time.tv_sec as f64 + time.tv_usec as f64 / 1e6;
    Ok(Cost {
        cpu_s: (seconds(usage.ru_utime) + seconds(usage.ru_stime))
            .max(cpu_ms.values().sum::<u64>() as f64 / 1e3),
        peak_bytes: peak_bytes.max(usage.ru_maxrss as u64 * PEAK_UNIT),
    })
}

/// `None` while it runs.
fn reap(id: u32) -> Option<(i32, libc::rusage)> {
    // SAFETY: all zeroes are a valid `rusage`, and both pointers outlive the call.
    unsafe {
        let (mut status, mut usage) = (0, std::mem::zeroed());
        (libc::wait4(id as i32, &mut status, libc::WNOHANG, &mut usage) != 0).then_some((status, usage))
    }
}
