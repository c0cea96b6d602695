//! What really ran.

use crate::{EngineStamp, Hardware, Machine, MachineId, Placement, Series, Sha256};
use serde::{Deserialize, Serialize};

/// Raised when a change in how we measure makes new figures unlike old ones, which reopens every cell.
pub const METHOD_VERSION: u32 = 1;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Stamp {
    pub basis: Basis,
    /// `None` for an endpoint, whose hardware is not the caller's.
    pub machine: Option<MachineStamp>,
    /// `None` for an endpoint, and where no model loaded.
    pub engine: Option<EngineStamp>,
    pub sha256: Option<Sha256>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct MachineStamp {
    pub id: MachineId,
    pub name: String,
    pub profile: String,
    /// With what a cluster manager granted.
    #[serde(default)]
    pub labels: Vec<String>,
    pub hardware: Hardware,
}

/// The part of a stamp that is known before a job starts. A result is stale once its cell would run on
/// another basis.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Basis {
    pub method: u32,
    /// The id of the weights, or an endpoint's URL and model.
    pub model: String,
    pub runtime_build: Option<String>,
    pub os: Option<String>,
    pub driver: Option<String>,
    #[serde(default)]
    pub power_mode: Option<String>,
}

impl Basis {
    /// An endpoint's basis has no machine.
    pub fn on(machine: Option<&Machine>, runtime: &str, model: String) -> Self {
        let hardware = machine.map(|machine| &machine.hardware);
        Self {
            method: METHOD_VERSION,
            model,
            runtime_build: machine
                .and_then(|machine| machine.offer(runtime))
                .map(|offer| offer.build.clone()),
            os: hardware.and_then(|hardware| hardware.os.clone()),
            driver: hardware
                .and_then(|hardware| hardware.inference_gpus().find_map(|gpu| gpu.driver.clone())),
            power_mode: hardware.and_then(|hardware| hardware.power_mode.clone()),
        }
    }

    /// What of a machine can change a model's answers: the runtime's version and the device that it computes on.
    pub fn of_answers(machine: Option<&Machine>, runtime: &str, model: String) -> Self {
        let engine = machine.filter(|_| runtime != crate::ENDPOINT).and_then(|machine| {
            let offer = machine.offer(runtime)?;
            let gpu = machine.hardware.inference_gpus().next().filter(|_| !offer.leaves_gpu_idle());
            let device = gpu.map_or("the CPU".into(), |gpu| format!("a GPU of {:?}", gpu.vendor));
            Some(format!("{runtime} {} on {device}", offer.version.as_ref().unwrap_or(&offer.build)))
        });
        Self { runtime_build: engine, ..Self::on(None, runtime, model) }
    }

    /// The basis on which `machine` would run the series.
    pub fn of(series: &Series, machine: Option<&Machine>, model: String) -> Self {
        match series.placement {
            Placement::Once => Self::on(None, &series.runtime, model),
            Placement::Pooled { .. } => Self::of_answers(machine, &series.runtime, model),
            Placement::Profile(_) | Placement::Machine(_) => Self::on(machine, &series.runtime, model),
        }
    }

    /// Names each part in which `now` differs.
    pub fn changes(&self, now: &Self) -> Vec<&'static str> {
        (self.model != now.model).then_some("the model").into_iter().chain(self.other_changes(now)).collect()
    }

    pub fn is_alike_but_for_the_model(&self, other: &Self) -> bool {
        self.other_changes(other).next().is_none()
    }

    fn other_changes(&self, now: &Self) -> impl Iterator<Item = &'static str> {
        // Every field is named, so that a new one cannot be forgotten here.
        let Self { method, model: _, runtime_build, os, driver, power_mode } = self;
        let parts = [
            ("the measuring method", *method != now.method),
            ("the runtime's build", *runtime_build != now.runtime_build),
            ("the OS", *os != now.os),
            ("the driver", *driver != now.driver),
            ("the power mode", *power_mode != now.power_mode),
        ];
        parts.into_iter().filter_map(|(name, changed)| changed.then_some(name))
    }
}
