//! A cell is what was asked: a subject, a test and a placement.

use crate::{Basis, Digest, GpuLayers, MachineId, Settings};
use internment::Intern;
use serde::{Deserialize, Serialize};
use std::fmt;

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Cell {
    pub variant_key: String,
    pub runtime: String,
    pub settings: Settings,
    pub placement: Placement,
    pub test: Test,
}

impl Cell {
    pub fn series(&self) -> Series {
        let Self { variant_key, runtime, settings, placement, .. } = self.clone();
        Series { variant_key, runtime, settings, placement }
    }
}

/// What the cells of one model load have in common: all but the test.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Series {
    pub variant_key: String,
    pub runtime: String,
    pub settings: Settings,
    pub placement: Placement,
}

impl Series {
    /// The runtime, with the settings that were asked of it.
    pub fn serving(&self) -> String {
        crate::text::with_settings(&self.runtime, &self.settings)
    }

    /// The variants whose weights it loads: its own, then any draft's.
    pub fn variant_keys(&self) -> impl Iterator<Item = &String> {
        std::iter::once(&self.variant_key).chain(&self.settings.draft)
    }

    /// The id of the [`crate::Speaker`] that the series is on a basis. The variant's key is no part of it, so
    /// the same bytes under another name are not asked again.
    pub fn speaker(&self, basis: &Basis) -> Digest {
        let machine = if let Placement::Pooled { machine, .. } = self.placement { machine } else { None };
        let kv_type = self.settings.kv_type.as_deref().unwrap_or("f16").to_lowercase();
        let is_on_cpu = self.settings.gpu_layers == Some(GpuLayers::Count(0));
        Digest::of(&(&basis.model, &self.runtime, &basis.runtime_build, kv_type, is_on_cpu, machine))
    }

    pub fn cell(&self, test: Test) -> Cell {
        let Self { variant_key, runtime, settings, placement } = self.clone();
        Cell { variant_key, runtime, settings, placement, test }
    }
}

impl fmt::Display for Series {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} on {}", self.variant_key, self.runtime)?;
        if self.settings != Settings::default() {
            write!(formatter, " ({})", self.settings)?;
        }
        Ok(())
    }
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Placement {
    /// Once for the whole fleet, as for an endpoint.
    Once,
    Profile(String),
    Machine(MachineId),
    /// Quality belongs to the weights, so it is measured once, on whichever machines can.
    Pooled {
        /// The abilities that they must have.
        needs: Vec<String>,
        /// The only one, where a plan asks how each machine answers.
        machine: Option<MachineId>,
    },
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Test {
    Speed(Scenario),
    /// Runs of one scenario with no rest between them.
    Sustained {
        scenario: Scenario,
        seconds: u32,
    },
    Load(TaskId),
    Suite(TaskId),
    Harness(TaskId),
    Divergence(TaskId),
    /// A suite whose answers are compared with each other, and not scored.
    Greedy(TaskId),
    /// One machine's share in answering a series' questions. It is leased like a test, and is no cell.
    Answering(u32),
    /// A batch that the arena asked for. It is measured like a load, and only the arena shows it.
    Arena(TaskId),
}

/// Names a [`crate::Task`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct TaskId {
    label: Intern<String>,
    digest: Digest,
}

impl TaskId {
    pub fn new(label: String, digest: Digest) -> Self {
        Self { label: Intern::new(label), digest }
    }

    pub fn label(self) -> &'static str {
        self.label.as_ref()
    }
}

impl Test {
    /// The lengths of a speed test's requests.
    pub fn scenario(self) -> Option<Scenario> {
        match self {
            Self::Speed(scenario) | Self::Sustained { scenario, .. } => Some(scenario),
            _ => None,
        }
    }

    pub fn is_arena(self) -> bool {
        matches!(self, Self::Arena(_))
    }

    pub fn kind(self) -> TestKind {
        match self {
            Self::Speed(_) | Self::Sustained { .. } => TestKind::Speed,
            Self::Load(_) | Self::Arena(_) => TestKind::Load,
            Self::Suite(_) | Self::Harness(_) | Self::Answering(_) => TestKind::Quality,
            Self::Divergence(_) | Self::Greedy(_) => TestKind::Divergence,
        }
    }

    /// Whether the controller makes its result from stored answers.
    pub fn is_examined(self) -> bool {
        matches!(self, Self::Suite(_) | Self::Greedy(_))
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TestKind {
    Speed,
    Load,
    Quality,
    Divergence,
}

impl fmt::Display for Test {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Speed(scenario) => scenario.fmt(formatter),
            Self::Sustained { scenario, seconds } if seconds % 60 == 0 => {
                write!(formatter, "{scenario}_{}m", seconds / 60)
            }
            Self::Sustained { scenario, seconds } => write!(formatter, "{scenario}_{seconds}s"),
            Self::Load(id)
            | Self::Arena(id)
            | Self::Suite(id)
            | Self::Harness(id)
            | Self::Divergence(id)
            | Self::Greedy(id) => id.label().fmt(formatter),
            Self::Answering(_) => formatter.write_str("answers"),
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Default, Serialize, Deserialize)]
pub struct Scenario {
    pub n_prompt: u32,
    pub n_gen: u32,
}

impl Scenario {
    /// The context that the model must have.
    pub fn tokens(self) -> u32 {
        self.n_prompt.saturating_add(self.n_gen)
    }
}

impl fmt::Display for Scenario {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "p{}_g{}", self.n_prompt, self.n_gen)
    }
}
