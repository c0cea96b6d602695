//! What the controller says of itself, its sweeps and its machines.

use crate::coverage::Coverage;
use crate::results::SpeedResult;
use jiff::Timestamp;
use llmfleet_common::{
    Conditions, JobOutcome, Machine, Progress, Schedule, Series, SweepEnd, SweepId, Tally,
};
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;
use std::fmt;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Overview {
    /// False for a controller that a command started for its own use.
    pub serves_fleet: bool,
    pub machines: usize,
    pub variants_with_results: BTreeSet<String>,
    /// Those that have imported results only.
    #[serde(default)]
    pub variants_imported: BTreeSet<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct SweepStatus {
    pub id: SweepId,
    pub name: Option<String>,
    pub started_at: Timestamp,
    pub ended_at: Option<Timestamp>,
    pub end: Option<SweepEnd>,
    pub tally: Tally,
    /// On hosted models whose price is known.
    #[serde(default)]
    pub spent_usd: f64,
    pub seconds_left: Option<u64>,
    /// The cells whose results differ from earlier sweeps', and are still to be measured a second time.
    #[serde(default)]
    pub suspects: usize,
    pub activities: Vec<Activity>,
    /// The first few, for telling at once.
    pub failures: Vec<String>,
    /// Why nothing runs, if nothing does.
    pub waiting: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Activity {
    pub machine: String,
    pub progress: Progress,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct SweepReport {
    pub status: SweepStatus,
    /// For each cell that a stored result decides, in the plan's order.
    pub results: Vec<SpeedResult>,
    /// The same for the tests beyond the speed matrix.
    #[serde(default)]
    pub tasks: Vec<crate::tasks::TaskResult>,
    /// The other cells.
    pub rest: Coverage,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct JobEntry {
    pub series: Series,
    pub machine: String,
    pub started_at: Timestamp,
    pub ended_at: Timestamp,
    pub outcome: JobOutcome,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct MachineStatus {
    pub machine: Machine,
    pub state: MachineState,
    /// Why it is in that state, or what it is doing.
    pub detail: Option<String>,
    pub job: Option<Series>,
    pub last_contact: Option<Timestamp>,
    pub version: Option<String>,
    /// How far its clock is ahead of the controller's.
    pub clock_skew_s: Option<i64>,
    /// During the last sample of the job that it is doing.
    #[serde(default)]
    pub conditions: Option<Conditions>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum MachineState {
    Idle,
    Busy,
    /// Its own settings keep it from working just now.
    Resting,
    Draining,
    Drained,
    SetAside,
    /// Connected, but silent.
    Suspect,
    Offline,
}

impl MachineState {
    pub const ALL: [Self; 8] = [
        Self::Idle,
        Self::Busy,
        Self::Resting,
        Self::Draining,
        Self::Drained,
        Self::SetAside,
        Self::Suspect,
        Self::Offline,
    ];
}

impl fmt::Display for MachineState {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(formatter)
    }
}

/// It has no `Debug`, so that the token reaches no log.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Invited {
    pub token: String,
    pub addresses: Vec<String>,
    pub uses: u32,
    pub expires_at: Timestamp,
}

/// A plan that runs by itself.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Recurring {
    pub name: String,
    pub schedule: Schedule,
    pub next: Option<Timestamp>,
}
