//! What the machine was doing while a sample ran. `docs/conditions.md` has the limits.

use serde::{Deserialize, Serialize};
use std::fmt;

/// Each figure covers the whole sample, and each state is its worst.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Conditions {
    pub thermal: Option<Thermal>,
    pub temperature_c: Option<f64>,
    pub on_battery: Option<bool>,
    pub low_power: Option<bool>,
    /// The CPU time of other programs, in cores.
    pub foreign_cores: Option<f64>,
    pub foreign_gpu_percent: Option<f64>,
    /// The share of the CPU time we wanted that the hypervisor kept.
    pub stolen_percent: Option<f64>,
    /// The share of a container's periods in which it ran out of CPU time.
    pub quota_percent: Option<f64>,
    /// In and out.
    pub swapped_bytes: Option<u64>,
    pub decode_power: Option<Power>,
    /// Empty for a clean sample.
    pub spoilers: Vec<Spoiler>,
    /// It counts although it is spoiled, since measuring again would not help.
    pub tolerated: bool,
    /// Sensors that failed or did not answer.
    pub problems: Vec<String>,
}

impl Conditions {
    /// Whether the sample is part of its round's result.
    pub fn counts(&self) -> bool {
        self.spoilers.is_empty() || self.tolerated
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Thermal {
    Nominal,
    /// Under pressure, but not yet slowed.
    Warm,
    Throttled,
}

impl Thermal {
    pub fn throttled_if(throttled: bool) -> Self {
        if throttled { Self::Throttled } else { Self::Nominal }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Spoiler {
    Throttled,
    CpuBusy,
    GpuBusy,
    CpuStolen,
    CpuQuota,
    Swapping,
    PowerChanged,
}

impl fmt::Display for Spoiler {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Throttled => "throttling",
            Self::CpuBusy => "other programs on the CPU",
            Self::GpuBusy => "other programs on the GPU",
            Self::CpuStolen => "other guests of the host",
            Self::CpuQuota => "the container's CPU limit",
            Self::Swapping => "swapping",
            Self::PowerChanged => "a change of power source or mode",
        })
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Power {
    pub watts: f64,
    /// Such as `CPU package + GPU`.
    pub covers: String,
}

/// What a decoded token reads, and how fast that memory can be read.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Traffic {
    pub bytes_per_token: u64,
    pub limit: BandwidthLimit,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct BandwidthLimit {
    pub gbps: f64,
    pub kind: LimitKind,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum LimitKind {
    Peak,
    CpuRead,
    /// Measured on a machine that would not become quiet, so probably too low.
    BusyCpuRead,
}

impl fmt::Display for BandwidthLimit {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let gbps = self.gbps;
        match self.kind {
            LimitKind::Peak => write!(formatter, "the peak of {gbps:.0} GB/s"),
            LimitKind::CpuRead => write!(formatter, "the CPU's measured {gbps:.1} GB/s"),
            LimitKind::BusyCpuRead => write!(formatter, "the CPU's {gbps:.1} GB/s, measured while busy"),
        }
    }
}
