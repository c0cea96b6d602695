//! The machine's state and counters at one moment. A counter means something only beside an earlier one.

use crate::Conditions;

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Reading {
    pub state: Conditions,
    pub cpu: Option<CpuTime>,
    pub quota: Option<QuotaPeriods>,
    /// The time for which heat has slowed the CPU.
    pub throttled_s: Option<f64>,
    pub swap: Option<Swap>,
    /// What a program can take without swapping, within any container's limit.
    pub available_bytes: Option<u64>,
    pub foreign_gpu_percent: Option<f64>,
    /// What our processes hold on NVIDIA cards.
    pub own_gpu_bytes: Option<u64>,
    pub meters: Vec<Meter>,
    /// What could not be read, and why.
    pub problems: Vec<String>,
}

/// Summed over all logical CPUs.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct CpuTime {
    pub cpus: u32,
    pub busy_s: f64,
    /// Of this process and the workload's group.
    pub own_s: f64,
    pub stolen_s: Option<f64>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct QuotaPeriods {
    pub all: u64,
    pub throttled: u64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Swap {
    pub in_bytes: u64,
    pub out_bytes: u64,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Meter {
    pub id: String,
    pub covers: Covers,
    pub value: MeterValue,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Covers {
    CpuPackage,
    Ram,
    Gpu,
    WholeMachine,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum MeterValue {
    Joules { total: f64, wraps_at: Option<f64> },
    Watts(f64),
}
