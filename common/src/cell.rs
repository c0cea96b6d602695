//! A cell is what was asked: a subject, a test and a placement.

use crate::{MachineId, Settings};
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
    /// The variants whose weights it loads: its own, then any draft's.
    pub fn variant_keys(&self) -> impl Iterator<Item = &String> {
        std::iter::once(&self.variant_key).chain(&self.settings.draft)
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
}

impl Test {
    /// The lengths of its requests.
    pub fn scenario(self) -> Scenario {
        match self {
            Self::Speed(scenario) | Self::Sustained { scenario, .. } => scenario,
        }
    }

    /// The context that the model must have.
    pub fn tokens(self) -> u32 {
        self.scenario().n_prompt.saturating_add(self.scenario().n_gen)
    }
}

impl fmt::Display for Test {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Speed(scenario) => scenario.fmt(formatter),
            Self::Sustained { scenario, seconds } if seconds % 60 == 0 => {
                write!(formatter, "{scenario}_{}m", seconds / 60)
            }
            Self::Sustained { scenario, seconds } => write!(formatter, "{scenario}_{seconds}s"),
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Scenario {
    pub n_prompt: u32,
    pub n_gen: u32,
}

impl fmt::Display for Scenario {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "p{}_g{}", self.n_prompt, self.n_gen)
    }
}
