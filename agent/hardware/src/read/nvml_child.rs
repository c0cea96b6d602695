//! NVML runs in a child process, `llmfleet hardware --nvml`, since a crash in it ends its caller.

use super::nvidia::{from_nvml, only_visible};
use crate::Capture;
use crate::capture::NVML_GAUGES;
use crate::interpret::reading::NvmlGauges;
use nvml_wrapper::enum_wrappers::device::TemperatureSensor;
use nvml_wrapper::enums::device::UsedGpuMemory;
use nvml_wrapper::error::NvmlError;
use nvml_wrapper::struct_wrappers::device::ProcessInfo;
use nvml_wrapper::{Device, Nvml};
use serde_json::json;
use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

pub(super) const CARDS: &str = "cards";
const GAUGES: &str = "gauges";

/// Answers each line of standard input with a line of JSON, until its parent is gone.
pub fn serve_nvml() -> io::Result<()> {
    let nvml = Nvml::init().map_err(io::Error::other)?;
    let cards = from_nvml(&nvml);
    let visible = only_visible(cards.as_ref().cloned().unwrap_or_default());
    let devices = visible.iter().filter_map(|card| nvml.device_by_uuid(card.uuid.as_str()).ok());
    let mut devices: Vec<_> = devices.map(|device| (device, None)).collect();
    for question in io::stdin().lines() {
        let answer = match question?.as_str() {
            CARDS => json!(cards.as_ref().ok()),
            _ => json!(devices.iter_mut().map(|(device, seen)| gauges(device, seen)).collect::<Vec<_>>()),
        };
        writeln!(io::stdout(), "{answer}")?;
    }
    Ok(())
}

/// `seen` is the time of the newest use that was reported before.
fn gauges(device: &Device, seen: &mut Option<u64>) -> NvmlGauges {
    let uses = match device.process_utilization_stats(*seen) {
        Err(NvmlError::NotFound) => Some(Vec::new()),
        uses => uses.ok(),
    };
    *seen = uses.iter().flatten().map(|used| used.timestamp).chain(*seen).max();
    let holders = [device.running_compute_processes(), device.running_graphics_processes()];
    let held = |process: ProcessInfo| match process.used_gpu_memory {
        UsedGpuMemory::Used(bytes) => (process.pid, Some(bytes)),
        UsedGpuMemory::Unavailable => (process.pid, None),
    };
    // A process may be on both lists.
    let holders: BTreeMap<_, _> = holders.into_iter().flatten().flatten().map(held).collect();
    NvmlGauges {
        celsius: device.temperature(TemperatureSensor::Gpu).ok(),
        throttle_reasons: device.current_throttle_reasons().ok().map(|reasons| reasons.bits()),
        millijoules: device.total_energy_consumption().ok(),
        milliwatts: device.power_usage().ok(),
        busy_percent: device.utilization_rates().ok().map(|rates| rates.gpu),
        holders: holders.into_iter().collect(),
        users: uses.map(|uses| uses.iter().map(|used| (used.pid, used.sm_util)).collect()),
    }
}

pub(super) struct NvmlChild(Option<Child>);

impl NvmlChild {
    pub(super) fn start() -> Self {
        // This path holds even after an upgrade has replaced the file. The home is never opened.
        Self::of(Command::new("/proc/self/exe").args(["hardware", "--nvml", "--home", "/"]))
    }

    fn of(command: &mut Command) -> Self {
        let command = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
        Self(command.process_group(0).spawn().ok())
    }

    /// `None` once the child has ended.
    pub(super) fn ask(&mut self, question: &str) -> Option<String> {
        let child = self.0.as_mut()?;
        writeln!(child.stdin.as_mut()?, "{question}").ok()?;
        BufReader::new(child.stdout.as_mut()?).lines().next()?.ok()
    }

    pub(super) fn gauges(&mut self) -> Capture {
        match self.ask(GAUGES) {
            Some(line) => Capture::with_output(NVML_GAUGES, line),
            None => Capture::with_problem("NVML crashed or did not start, so the GPU was not watched"),
        }
    }
}

impl Drop for NvmlChild {
    fn drop(&mut self) {
        if let Some(child) = &mut self.0 {
            child.kill().and_then(|()| child.wait()).ok();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::interpret::reading;

    #[test]
    fn a_crash_gives_null_and_a_reason() {
        let script = r#"read -r _; echo '[{"celsius": 50}]'; read -r _; kill -s KILL $$"#;
        let mut child = NvmlChild::of(Command::new("/bin/sh").args(["-c", script]));
        assert_eq!(reading::of(&child.gauges(), false).state.gpu_temperature_c, Some(50.0));
        for _ in 0..2 {
            let after = reading::of(&child.gauges(), false);
            assert_eq!((after.state.gpu_temperature_c, after.problems.len()), (None, 1));
        }
    }
}
