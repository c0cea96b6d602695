//! Describes this machine.

use llmfleet_common::Hardware;
use sysinfo::{CpuRefreshKind, MemoryRefreshKind, RefreshKind, System};

/// The nominal facts of this machine.
pub fn detect() -> Hardware {
    let wanted = RefreshKind::nothing().with_cpu(CpuRefreshKind::nothing());
    let system = System::new_with_specifics(wanted.with_memory(MemoryRefreshKind::nothing().with_ram())).ok();
    let system = system.as_ref();
    let threads = std::thread::available_parallelism().ok().map(|count| count.get() as u32);
    Hardware {
        chip: system.and_then(|system| Some(system.cpus().first()?.brand().to_owned())),
        arch: Some(std::env::consts::ARCH.into()),
        cpu_cores: threads,
        compute_threads: threads,
        memory_bytes: system.map(System::total_memory),
        ..Hardware::default()
    }
}
