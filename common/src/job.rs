//! Work on its way from the controller to an agent, and how it ends.

use crate::{
    Answer, Attachment, Basis, Digest, Ending, Evidence, Failure, LeaseId, Machine, MachineId, Placement,
    Round, RoundId, Sample, Series, Sha256, Speaker, Stamp, Subject, SweepId, Task, Test,
};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

/// One agent. A machine has the fleet's, and one inside each command that measures there.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Worker {
    pub machine: MachineId,
    /// The only sweep that a command's agent serves.
    pub sweep: Option<SweepId>,
}

/// The right of one worker to report on some cells.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Lease {
    pub id: LeaseId,
    pub sweep: SweepId,
    pub worker: Worker,
    pub series: Series,
    pub tests: Vec<Test>,
    pub at: Timestamp,
}

/// Cells that share one model load. A job with nothing to do is a preflight: it loads and warms up.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Job {
    pub sweep: SweepId,
    pub subject: Subject,
    /// The variant that the series' settings name as their draft.
    #[serde(default)]
    pub draft: Option<Subject>,
    pub series: Series,
    pub basis: Basis,
    /// The tokens that each of the plan's tests needs, largest first. The first that fits is loaded,
    /// however few cells are missing, so that memory compares across nights.
    pub depths: Vec<u32>,
    pub orders: Vec<Order>,
    /// They run after the orders.
    #[serde(default)]
    pub tasks: Vec<Task>,
    /// What its tasks name.
    #[serde(default)]
    pub attachments: std::collections::BTreeMap<Sha256, Attachment>,
    /// The variants that its tasks compare with.
    #[serde(default)]
    pub references: Vec<Subject>,
    /// Where the job is to fetch questions and answer them.
    #[serde(default)]
    pub answering: Option<Answering>,
    /// What the job may spend.
    #[serde(default)]
    pub budget_usd: Option<f64>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Answering {
    /// What each question gets.
    pub context: u32,
    /// Whether the questions are for embeddings, which a server must be started for.
    pub embeds: bool,
    /// Whether the questions are timed, and so have the model and the machine to themselves.
    #[serde(default)]
    pub is_timed: bool,
}

impl Job {
    pub fn is_preflight(&self) -> bool {
        self.orders.is_empty() && self.tasks.is_empty() && self.answering.is_none()
    }

    /// False where the machine has changed since the job was planned.
    pub fn suits(&self, machine: &Machine) -> bool {
        let placement = &self.series.placement;
        Basis::of(&self.series, Some(machine), self.basis.model.clone()) == self.basis
            && !matches!(placement, Placement::Profile(profile) if *profile != machine.hardware.profile())
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Order {
    pub test: Test,
    pub runs: u32,
    pub max_runs: Option<u32>,
    pub interrupted: Option<OpenRound>,
}

/// A round to carry on with, if the stamp turns out the same.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct OpenRound {
    pub id: RoundId,
    pub stamp: Stamp,
    /// Spoiled ones included.
    pub runs_done: u32,
    pub samples: Vec<Sample>,
}

/// What an agent has to say of a job. It is stored whole or not at all, and once however often it is sent.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Report {
    pub lease: LeaseId,
    pub news: News,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum News {
    /// One request can add to several rounds.
    Rounds(Vec<RoundNews>),
    /// The model is loaded, and its answers follow.
    Speaking(Box<Speaker>),
    Answers {
        speaker: Digest,
        answers: Vec<Answer>,
    },
    Ended(JobOutcome),
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct RoundNews {
    pub round: RoundId,
    pub opened: Option<Box<Round>>,
    pub sample: Option<Box<Sample>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub evidence: Option<Box<Evidence>>,
    /// What the job has cost so far, apart from its answers. It comes alone, under an id that is no round's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub spent_usd: Option<f64>,
    pub ending: Option<Ending>,
}

impl RoundNews {
    pub fn of(round: RoundId) -> Self {
        Self { round, opened: None, sample: None, evidence: None, spent_usd: None, ending: None }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum JobOutcome {
    Done,
    /// Ended through no fault of the job's: a cancel, a drain, a sleep.
    Stopped,
    /// Its next request could have passed the sweep's budget.
    OverBudget,
    /// It would fail again on this machine.
    Failed(Failure),
    /// The runtime or the agent died, and may not the next time.
    Crashed(Failure),
    /// What it needs could not be fetched, and may be later.
    Postponed(Failure),
}

impl JobOutcome {
    pub fn word(&self) -> &'static str {
        match self {
            Self::Done => "done",
            Self::Stopped => "stopped",
            Self::OverBudget => "budget spent",
            Self::Failed(_) => "failed",
            Self::Crashed(_) => "crashed",
            Self::Postponed(_) => "postponed",
        }
    }

    pub fn failure(&self) -> Option<&Failure> {
        match self {
            Self::Failed(failure) | Self::Crashed(failure) | Self::Postponed(failure) => Some(failure),
            Self::Done | Self::Stopped | Self::OverBudget => None,
        }
    }
}
