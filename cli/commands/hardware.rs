//! `llmfleet hardware`: this machine, or the one that a saved folder describes.

use crate::context::Context;
use crate::failure::bad_input;
use crate::output::{self, Column, ProgressLine, Table};
use anyhow::Result;
use llmfleet_common::text::{count, memory_gb};
use llmfleet_common::{Hardware, Progress, Vendor};
use llmfleet_conditions::{Guard, Workload};
use llmfleet_hardware::{
    Capture, CaptureError, Description, Gpu, PEAK_VARIABLE, Peak, PeakOrigin, ReadBandwidth, describe,
    measure_read_bandwidth,
};
use llmfleet_process::HostLock;
use serde_json::{Value, json};
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;
use tokio::task::spawn_blocking;

/// A sweep holds the host for minutes, which is too long to wait for one figure.
const HOST_LOCK_PATIENCE: Duration = Duration::from_millis(500);

#[derive(clap::Args)]
#[command(after_help = "Examples:
  llmfleet hardware                  Describe this machine and measure its RAM
  llmfleet hardware --save my-box    Also keep what was read, for a bug report
  llmfleet hardware --from my-box    Describe the machine that was saved")]
pub(crate) struct Args {
    /// Describe saved output in place of this machine
    #[arg(long, value_name = "DIR")]
    from: Option<PathBuf>,
    /// Write what was read to a new folder, without serial numbers
    #[arg(long, value_name = "DIR", conflicts_with = "from")]
    save: Option<PathBuf>,
    /// Answer another llmfleet's questions to NVML, so that a crash in it ends only this process
    #[cfg(target_os = "linux")]
    #[arg(long, hide = true)]
    nvml: bool,
}

struct Report {
    machine: Description,
    /// The error says why it is unknown.
    measured: Result<ReadBandwidth, String>,
}

pub(crate) async fn run(args: Args, context: &Context) -> Result<ExitCode> {
    #[cfg(target_os = "linux")]
    if args.nvml {
        llmfleet_hardware::serve_nvml()?;
        return Ok(ExitCode::SUCCESS);
    }
    let capture = match &args.from {
        Some(folder) => Capture::load(folder).map_err(bad_input)?,
        None => spawn_blocking(Capture::of_this_machine).await?,
    };
    if let Some(folder) = &args.save {
        match capture.save(folder) {
            Err(occupied @ CaptureError::Occupied(_)) => return Err(bad_input(occupied)),
            saved => saved?,
        }
        output::say(format_args!("Saved what was read in {}.", folder.display()));
    }
    let machine = describe(&capture);
    let measured = match args.from {
        Some(_) => Err("saved output cannot be measured".into()),
        None => measure(machine.hardware.clone()).await,
    };
    machine.problems.iter().for_each(output::warn);
    let report = Report { machine, measured };
    if context.json {
        output::json(&report.json())?;
    } else {
        report.print()?;
    }
    Ok(ExitCode::SUCCESS)
}

async fn measure(hardware: Hardware) -> Result<ReadBandwidth, String> {
    let alone = tokio::time::timeout(HOST_LOCK_PATIENCE, HostLock::exclusive(|| ())).await;
    let alone = alone.map_err(|_| "another llmfleet command is using this machine")?;
    let _alone = alone.map_err(|cause| cause.to_string())?;
    let progress = ProgressLine::new();
    progress.show(&Progress::step("measuring memory bandwidth"));
    let mut guard = Guard::new(Workload::default());
    guard.begin().await;
    let measured = spawn_blocking(move || measure_read_bandwidth(&hardware)).await;
    progress.clear();
    if let Some(spoiler) = guard.take_note().await.spoilers.first() {
        return Err(format!("it would be too low because of {spoiler}"));
    }
    measured
        .map_err(|cause| cause.to_string())?
        .ok_or_else(|| "it takes 1 GB of RAM to outgrow the caches".into())
}

impl Report {
    fn json(&self) -> Value {
        let Description { hardware, conditions, .. } = &self.machine;
        let peak = self.machine.peak().ok();
        let measured = self.measured.as_ref().ok();
        let unknown: serde_json::Map<_, _> =
            self.unknowns().into_iter().map(|gap| (gap.field, gap.reason.into())).collect();
        json!({
            "profile": hardware.profile(),
            "model": self.machine.model,
            "os": hardware.os,
            "arch": hardware.arch,
            "chip": hardware.chip,
            "cpu_cores": hardware.cpu_cores,
            "cpu_limit": hardware.cpu_limit,
            "core_tiers": self.machine.core_tiers,
            "compute_threads": hardware.compute_threads,
            "cpu_features": hardware.cpu_features,
            "neural_engine_cores": self.machine.neural_engine_cores,
            "memory_gb": gigabytes(hardware.memory_bytes),
            "model_memory_gb": gigabytes(hardware.model_memory_bytes()),
            "bandwidth_gbps": {
                "peak": peak.map(|peak| hundredths(peak.gbps)),
                "peak_origin": peak.map(|peak| peak.origin),
                "measured": measured.map(|read| hundredths(read.median)),
                "cpu_read": measured,
            },
            "accelerators": self.machine.gpus.iter().map(gpu_json).collect::<Vec<_>>(),
            "thermal": conditions.thermal,
            "cpu_temperature_c": conditions.cpu_temperature_c,
            "power_source": conditions.power_source,
            "power_mode": conditions.power_mode,
            "power_settings": hardware.power_mode,
            "unknown": unknown,
            "problems": self.machine.problems,
        })
    }

    /// Each promised figure that is null, and why.
    fn unknowns(&self) -> Vec<Unknown> {
        let Description { hardware, conditions, gpus, .. } = &self.machine;
        let unread = |missing: bool| missing.then(|| "nothing that was read gives it".to_owned());
        let no_verdict =
            conditions.thermal.is_none().then(|| "no sensor says how near its limit it is".into());
        let mut unknowns = Vec::new();
        let mut note = |field: &str, label: &str, reason: Option<String>| {
            unknowns.extend(reason.map(|reason| Unknown {
                field: field.into(),
                label: label.into(),
                reason,
            }));
        };
        note("chip", "Chip", unread(hardware.chip.is_none()));
        note("cpu_cores", "Cores", unread(hardware.cpu_cores.is_none()));
        note("memory_gb", "Memory", unread(hardware.memory_bytes.is_none()));
        note("bandwidth_gbps.peak", "Peak bandwidth", self.machine.peak().err());
        note("bandwidth_gbps.measured", "CPU read speed", self.measured.clone().err());
        note("thermal", "Thermal state", no_verdict);
        for (index, gpu) in gpus.iter().enumerate() {
            let reason = match gpu.vendor {
                Vendor::Apple => "Metal's limit was not read",
                _ => "its driver does not give it",
            };
            let memory = gpu.memory_bytes.is_none().then(|| reason.into());
            note(&format!("accelerators[{index}].memory_gb"), &format!("GPU {index} memory"), memory);
            let peak = gpu.peak.clone().err();
            note(&format!("accelerators[{index}].bandwidth_gbps"), &format!("GPU {index} bandwidth"), peak);
        }
        unknowns
    }

    fn print(&self) -> Result<()> {
        let Description { hardware, conditions, .. } = &self.machine;
        let mut table = Table::new([Column::text("Profile"), Column::text(hardware.profile())]);
        let mut row = |label: &str, value: Option<String>| {
            if let Some(value) = value.filter(|value| !value.is_empty()) {
                table.row([label.into(), value]);
            }
        };
        row("Model", self.machine.model.clone());
        row("System", hardware.os.clone());
        row("Chip", hardware.chip.clone());
        row("Cores", hardware.cpu_cores.map(|cores| cores_text(cores, &self.machine)));
        row("Vector units", Some(hardware.cpu_features.join(" ")));
        row("Neural Engine", self.machine.neural_engine_cores.map(|cores| format!("{cores} cores")));
        row("Memory", hardware.memory_bytes.map(memory_text));
        for (index, gpu) in self.machine.gpus.iter().enumerate() {
            row(&format!("GPU {index}"), Some(gpu_text(gpu)));
        }
        row("Peak bandwidth", self.machine.peak().ok().map(peak_text));
        row("CPU read speed", self.measured.as_ref().ok().map(measured_text));
        row("Thermal state", json!(conditions.thermal).as_str().map(String::from));
        row("CPU temperature", conditions.cpu_temperature_c.map(|degrees| format!("{degrees:.0} °C")));
        row("Power source", conditions.power_source.map(String::from));
        row("Power mode", hardware.power_mode.clone());
        for unknown in self.unknowns() {
            row(&unknown.label, Some(format!("unknown: {}", unknown.reason)));
        }
        output::print(table)?;
        let next = "`llmfleet models list` shows what fits this machine.";
        match self.machine.peak() {
            Ok(_) => output::next_step(next),
            Err(_) => {
                output::next_step(&format!("{next} If you know its peak bandwidth, set {PEAK_VARIABLE}."))
            }
        }
    }
}

struct Unknown {
    /// Its place in the JSON.
    field: String,
    label: String,
    reason: String,
}

fn gpu_json(gpu: &Gpu) -> Value {
    let peak = gpu.peak.as_ref().ok();
    json!({
        "name": gpu.name,
        "vendor": gpu.vendor,
        "memory_gb": gigabytes(gpu.memory_bytes),
        "unified": gpu.unified,
        "bandwidth_gbps": peak.map(|peak| hundredths(peak.gbps)),
        "bandwidth_origin": peak.map(|peak| peak.origin),
        "cores": gpu.cores,
        "driver": gpu.driver,
        "for_inference": gpu.accelerator().suits_inference(),
        "mig_instances": gpu.mig_instances,
        "thermal": gpu.thermal,
        "temperature_c": gpu.temperature_c,
        "power_w": gpu.power_w,
    })
}

fn gigabytes(bytes: Option<u64>) -> Option<f64> {
    bytes.map(|bytes| hundredths(memory_gb(bytes)))
}

fn hundredths(value: f64) -> f64 {
    (value * 100.0).round() / 100.0
}

fn memory_text(bytes: u64) -> String {
    format!("{:.1} GB", memory_gb(bytes))
}

fn cores_text(cores: u32, machine: &Description) -> String {
    let tiers: Vec<_> =
        machine.core_tiers.iter().map(|tier| format!("{} {}", tier.cores, tier.name)).collect();
    let parts = [
        Some(if tiers.is_empty() { cores.to_string() } else { format!("{cores} ({})", tiers.join(", ")) }),
        machine.hardware.cpu_limit.map(|limit| format!("limited to {limit}")),
        machine
            .hardware
            .compute_threads
            .map(|threads| format!("runtimes get {}", count(threads as usize, "thread"))),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join("; ")
}

fn gpu_text(gpu: &Gpu) -> String {
    let split = |instances: &Vec<String>| match instances.as_slice() {
        [] => "split by MIG, so a model gets only a part".into(),
        all => format!("split by MIG into {}, of which a model gets the first", all.join(" + ")),
    };
    let parts = [
        Some(gpu.name.clone()),
        gpu.cores.map(|cores| format!("{cores} cores")),
        gpu.memory_bytes.map(|bytes| memory_text(bytes) + if gpu.unified { " unified" } else { "" }),
        gpu.peak.as_ref().ok().map(|peak| format!("{:.0} GB/s", peak.gbps)),
        gpu.driver.as_ref().map(|version| format!("driver {version}")),
        gpu.temperature_c.map(|degrees| format!("{degrees:.0} °C")),
        gpu.power_w.map(|watts| format!("{watts:.0} W")),
        gpu.mig_instances.as_ref().map(split),
        (!gpu.accelerator().suits_inference()).then(|| "not expected to run models".into()),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
}

fn peak_text(peak: Peak) -> String {
    let origin = match peak.origin {
        PeakOrigin::Device => "from the memory clock",
        PeakOrigin::Table => "from the built-in table",
        PeakOrigin::Stated => "as stated",
    };
    format!("{:.0} GB/s, {origin}", peak.gbps)
}

fn measured_text(read: &ReadBandwidth) -> String {
    let ReadBandwidth { median, min, max, n, threads } = *read;
    format!("{median:.1} GB/s ({min:.1} to {max:.1}, n={n}) on {}", count(threads, "thread"))
}
