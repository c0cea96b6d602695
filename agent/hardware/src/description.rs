//! All that a capture says about a machine.

use llmfleet_common::{Accelerator, Hardware, Thermal, Vendor};
use serde::Serialize;

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Description {
    /// What a result is stamped with.
    pub hardware: Hardware,
    /// The maker's name for the box.
    pub model: Option<String>,
    /// Fastest first; empty where the cores are alike and unnamed.
    pub core_tiers: Vec<CoreTier>,
    pub neural_engine_cores: Option<u32>,
    pub gpus: Vec<Gpu>,
    pub conditions: Conditions,
    /// What could not be read, and why.
    pub problems: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct CoreTier {
    pub name: String,
    pub cores: u32,
}

/// A whole card, or the GPU of a chip.
#[derive(Debug, Clone, PartialEq)]
pub struct Gpu {
    pub name: String,
    pub vendor: Vendor,
    pub unified: bool,
    pub driver: Option<String>,
    pub memory_bytes: Option<u64>,
    /// Apple's GPU cores, NVIDIA's CUDA cores or AMD's compute units.
    pub cores: Option<u32>,
    /// The error says why it is unknown.
    pub peak: Result<Peak, String>,
    /// Set when MIG is on, to the instances that are known, such as `3g.40gb`.
    pub mig_instances: Option<Vec<String>>,
    pub temperature_c: Option<f64>,
    pub power_w: Option<f64>,
    pub thermal: Option<Thermal>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Peak {
    pub gbps: f64,
    pub origin: PeakOrigin,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum PeakOrigin {
    /// The device's own memory clock, times the width of its bus.
    Device,
    Table,
    Stated,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Conditions {
    /// The worst that any sensor says.
    pub thermal: Option<Thermal>,
    pub cpu_temperature_c: Option<f64>,
    /// Of the hottest GPU.
    pub gpu_temperature_c: Option<f64>,
    /// `ac` or `battery`.
    pub power_source: Option<&'static str>,
    /// `automatic`, `low` or `high`.
    pub power_mode: Option<&'static str>,
}

impl Gpu {
    pub(crate) fn new(name: impl Into<String>, vendor: Vendor, peak: Result<Peak, String>) -> Self {
        Self {
            name: name.into(),
            vendor,
            unified: false,
            driver: None,
            memory_bytes: None,
            cores: None,
            peak,
            mig_instances: None,
            temperature_c: None,
            power_w: None,
            thermal: None,
        }
    }

    /// What a runtime gets. Under MIG that is the first instance, whose share of the bandwidth is unknown.
    pub fn accelerator(&self) -> Accelerator {
        let whole = Accelerator {
            name: self.name.clone(),
            vendor: self.vendor,
            memory_bytes: self.memory_bytes,
            unified: self.unified,
            driver: self.driver.clone(),
            bandwidth_gbps: self.peak.as_ref().ok().map(|peak| peak.gbps),
        };
        let Some(instances) = &self.mig_instances else { return whole };
        let instance = instances.first().map_or("", String::as_str);
        let gigabytes =
            instance.split_once("gb").and_then(|(size, _)| size.rsplit('.').next()?.parse::<u16>().ok());
        Accelerator {
            name: format!("{} MIG {instance}", self.name).trim_end().into(),
            memory_bytes: gigabytes.map(|gigabytes| u64::from(gigabytes) << 30),
            bandwidth_gbps: None,
            ..whole
        }
    }
}

impl Description {
    /// The peak bandwidth of the memory that a model would run in: the GPUs', else RAM's.
    pub fn peak(&self) -> Result<Peak, String> {
        let mut gpus = self.gpus.iter().filter(|gpu| gpu.accelerator().suits_inference());
        let Some(first) = gpus.next() else { return self.ram_peak() };
        match gpus.all(|gpu| gpu.peak == first.peak) {
            true => first.peak.clone(),
            false => Err("the GPUs differ, so each has its own figure".into()),
        }
    }

    fn ram_peak(&self) -> Result<Peak, String> {
        let shared = self.gpus.iter().filter(|gpu| gpu.unified).find_map(|gpu| gpu.peak.clone().ok());
        let stated =
            self.hardware.memory_bandwidth_gbps.map(|gbps| Peak { gbps, origin: PeakOrigin::Stated });
        shared.or(stated).ok_or_else(|| "it depends on the installed RAM, which only root can list".into())
    }
}
