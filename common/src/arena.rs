//! The arena: what was asked of whom, and how a person rated the answers. The answers are those of sweeps.

use crate::{BoutId, SweepId, Thinking};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

/// A round of two variants on one prompt, or one variant's run of a batch schedule.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Bout {
    pub id: BoutId,
    pub at: Timestamp,
    /// The schedule's name. A round has none.
    pub schedule: Option<String>,
    /// A round's are shuffled.
    pub sides: Vec<Contender>,
    pub prompts: Vec<BoutPrompt>,
    /// Each slot is a place in `prompts`. A round is one batch of one slot.
    pub batches: Vec<Vec<usize>>,
    pub thinking: Thinking,
    pub heats: Vec<Heat>,
    pub ballots: Vec<Ballot>,
    /// Until a round's vote is in, or is waived.
    pub is_blind: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Contender {
    pub variant_key: String,
    pub runtime: String,
    /// Its name, and for an endpoint the caller's.
    pub machine: String,
    /// Whether it runs inside the dashboard's command, and not on the fleet.
    pub is_here: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct BoutPrompt {
    /// A preset's id. A typed prompt has none.
    pub item: Option<String>,
    pub tier: Option<String>,
    pub text: String,
    pub checks: Vec<String>,
    pub max_tokens: u32,
}

/// One sweep of a bout.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Heat {
    pub sweep: SweepId,
    pub side: usize,
    /// Places in the bout's `batches`.
    pub batches: Vec<usize>,
    /// The one slot that it asks again, alone.
    pub restarts: Option<usize>,
}

/// Names an answer by its places in a bout's `heats`, its `batches`, and that batch.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Spot {
    pub heat: usize,
    pub batch: usize,
    pub slot: usize,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Ballot {
    pub spot: Spot,
    pub vote: ArenaVote,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ArenaVote {
    /// Whether each of the prompt's checks passed. `None` is not voted on.
    Checks(Vec<Option<bool>>),
    /// From 1 to 10.
    Grade(u8),
}

impl ArenaVote {
    /// From 0 to 1. `None` while a check is open.
    pub fn score(&self) -> Option<f64> {
        match self {
            Self::Checks(checks) => {
                let passed: usize = checks.iter().map(|check| check.map(usize::from)).sum::<Option<_>>()?;
                (!checks.is_empty()).then(|| passed as f64 / checks.len() as f64)
            }
            Self::Grade(grade) => Some(f64::from(*grade) / 10.0),
        }
    }
}

impl Bout {
    pub fn is_round(&self) -> bool {
        self.schedule.is_none()
    }

    pub fn prompt(&self, batch: usize, slot: usize) -> Option<&BoutPrompt> {
        self.prompts.get(*self.batches.get(batch)?.get(slot)?)
    }

    pub fn vote(&self, spot: Spot) -> Option<&ArenaVote> {
        self.ballots.iter().find(|ballot| ballot.spot == spot).map(|ballot| &ballot.vote)
    }

    /// Of each side of a round that has its vote.
    pub fn scores(&self) -> Option<[f64; 2]> {
        let score = |heat| self.vote(Spot { heat, batch: 0, slot: 0 })?.score();
        self.is_round().then_some([score(0)?, score(1)?])
    }
}

/// Batches of the `pages` suite, with the fields of a schedule's file.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct PageSchedule {
    pub name: String,
    pub batches: Vec<PageBatch>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct PageBatch {
    pub difficulty: Option<String>,
    #[serde(default)]
    pub items: Vec<String>,
    pub concurrency: u32,
    pub repeat: u32,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ArenaChange {
    Opened(Box<Bout>),
    Continued {
        bout: BoutId,
        heat: Heat,
    },
    /// Each ballot replaces any earlier one on its answer. Even none ends a round's blindness.
    Voted {
        bout: BoutId,
        ballots: Vec<Ballot>,
    },
    Deleted(BoutId),
    /// Takes the place of any schedule of its name.
    ScheduleSaved(PageSchedule),
    ScheduleDeleted(String),
}

/// Each names its answer.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ArenaCall {
    /// `()`.
    Change(ArenaChange),
    /// `Vec<Bout>`, newest first.
    Bouts,
    /// `Vec<PageSchedule>`.
    Schedules,
    /// `BoutReport`. Without `answers` it has only the sweeps' statuses, which cost little.
    Report { bout: BoutId, answers: bool },
}
