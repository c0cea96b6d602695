//! A sweep as the CLI hands it to the controller, and how it ends.

use crate::{Failure, Machine, Plan, RoundId, Series, SweepId, Test, Variant, Weights};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use std::fmt;

/// Everything that a sweep needs, since the controller opens no path of the operator's.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct SweepRequest {
    pub id: SweepId,
    /// Set by the controller, so that one clock judges what is old.
    pub started_at: Timestamp,
    pub plan: Plan,
    pub subjects: Vec<Subject>,
    /// Only results newer than `started_at` count.
    pub rerun: bool,
    /// Nothing starts that would not end by then.
    pub until: Option<Timestamp>,
    /// The caller's machine, where the caller's own agent measures in place of the fleet. Such a sweep ends
    /// with its caller.
    pub here: Option<Machine>,
}

impl SweepRequest {
    /// For the fleet, with nothing pinned yet.
    pub fn new(plan: Plan, variants: impl IntoIterator<Item = Variant>, rerun: bool) -> Self {
        let subjects =
            variants.into_iter().map(|variant| Subject { variant, pinned: Pinned::Nothing }).collect();
        Self {
            id: SweepId::generate(),
            started_at: Timestamp::now(),
            plan,
            subjects,
            rerun,
            until: None,
            here: None,
        }
    }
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

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SweepEnd {
    Finished,
    /// What is left would not fit before the deadline.
    OutOfTime,
    /// What is left needs machines that are away.
    NoMachine,
    Cancelled,
    /// The command that was measuring on its own machine went away.
    Interrupted,
    /// The controller was not running when a recurring plan was due.
    Missed,
    /// What is left would cost more than the budget allows.
    OverBudget,
}

impl fmt::Display for SweepEnd {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Finished => "finished",
            Self::OutOfTime => "out of time",
            Self::NoMachine => "machines away",
            Self::Cancelled => "cancelled",
            Self::Interrupted => "interrupted",
            Self::Missed => "missed",
            Self::OverBudget => "budget spent",
        })
    }
}

/// How each of a sweep's cells stood at its end.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct SweepOutcome {
    /// In the plan's order.
    pub results: Vec<RoundId>,
    pub gaps: Vec<Gap>,
}

/// Cells without a result.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Gap {
    pub series: Series,
    pub place: String,
    pub tests: Vec<Test>,
    pub is_unsupported: bool,
    pub reason: String,
}

/// A sweep's cells, counted.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tally {
    /// Covered by this sweep.
    pub measured: usize,
    /// Covered by an earlier sweep, or by one that ran beside it.
    pub reused: usize,
    pub unsupported: usize,
    pub failed: usize,
    pub left: usize,
}

impl Tally {
    pub fn total(self) -> usize {
        self.measured + self.reused + self.unsupported + self.failed + self.left
    }
}

impl std::iter::Sum for Tally {
    fn sum<Tallies: Iterator<Item = Self>>(tallies: Tallies) -> Self {
        tallies.fold(Self::default(), |sum, next| Self {
            measured: sum.measured + next.measured,
            reused: sum.reused + next.reused,
            unsupported: sum.unsupported + next.unsupported,
            failed: sum.failed + next.failed,
            left: sum.left + next.left,
        })
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} measured", self.measured)?;
        let others = [
            (self.reused, "already stored"),
            (self.unsupported, "unsupported"),
            (self.failed, "failed"),
            (self.left, "left"),
        ];
        let mut shown = others.into_iter().filter(|(cells, _)| *cells > 0);
        shown.try_for_each(|(cells, kind)| write!(formatter, ", {cells} {kind}"))
    }
}
