//! Work on its way from the CLI to the controller, and from there to an agent.

use crate::{Basis, Cell, Failure, Plan, RoundId, Settings, Stamp, SweepId, Variant, Weights};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

/// Everything that a sweep needs, since the controller opens no path of the operator's.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct SweepRequest {
    pub id: SweepId,
    pub started_at: Timestamp,
    pub plan: Plan,
    pub subjects: Vec<Subject>,
    /// Only results newer than `started_at` count.
    pub rerun: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Subject {
    pub variant: Variant,
    pub pinned: Pinned,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Pinned {
    Weights(Weights),
    /// An endpoint has no files, and a command that only reads does not look up new ones.
    Nothing,
    Failed(Failure),
}

impl Subject {
    pub fn weights(&self) -> Option<&Weights> {
        match &self.pinned {
            Pinned::Weights(weights) => Some(weights),
            Pinned::Nothing | Pinned::Failed(_) => None,
        }
    }
}

/// Cells that share one model load.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Job {
    pub sweep: SweepId,
    pub subject: Subject,
    pub runtime: String,
    pub settings: Settings,
    pub basis: Basis,
    /// The tokens that each of the plan's tests needs, largest first. The first that fits is loaded,
    /// however few cells are missing, so that memory compares across nights.
    pub depths: Vec<u32>,
    pub orders: Vec<Order>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Order {
    pub cell: Cell,
    pub runs: u32,
    pub interrupted: Option<OpenRound>,
}

/// A round to carry on with, if the stamp turns out the same.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct OpenRound {
    pub id: RoundId,
    pub stamp: Stamp,
    pub runs_done: u32,
}
