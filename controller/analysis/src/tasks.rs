//! The results of tests beyond the speed matrix.

use crate::coverage::Standing;
use crate::divergence::{DivergenceSummary, GreedySummary};
use crate::load::LoadSummary;
use crate::quality::QualitySummary;
use jiff::Timestamp;
use llmfleet_common::{Ending, Evidence, Round, Test};
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TaskResult {
    pub round: Round,
    pub ending: Ending,
    pub closed_at: Timestamp,
    /// `None` where it failed or is unsupported.
    pub summary: Option<TaskSummary>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TaskSummary {
    Load(Box<LoadSummary>),
    Quality(Box<QualitySummary>),
    Divergence(Box<DivergenceSummary>),
    Greedy(Box<GreedySummary>),
}

impl TaskSummary {
    pub fn of(round: &Round, evidence: &Evidence) -> Option<Self> {
        match evidence {
            Evidence::Load(run) => Some(Self::Load(Box::new(LoadSummary::of(round, run)))),
            Evidence::Scores(scores) if matches!(round.cell.test, Test::Greedy(_)) => {
                Some(Self::Greedy(Box::new(scores.into())))
            }
            Evidence::Scores(scores) => Some(Self::Quality(Box::new(QualitySummary::from(scores)))),
            Evidence::Divergence(run) => Some(Self::Divergence(Box::new(run.into()))),
            Evidence::ReportedSpeed(_) => None,
        }
    }

    fn marks(&self) -> Vec<String> {
        match self {
            Self::Load(summary) => summary.marks(),
            Self::Quality(summary) => summary.marks(),
            Self::Divergence(summary) => summary.marks(),
            Self::Greedy(summary) => summary.marks(),
        }
    }
}

impl TaskResult {
    pub fn standing(&self) -> Standing {
        Standing::of(&self.ending, &self.summary.as_ref().map(TaskSummary::marks).unwrap_or_default())
            .with_origin(self.round.imported.as_ref())
    }

    pub fn load(&self) -> Option<&LoadSummary> {
        if let Some(TaskSummary::Load(summary)) = &self.summary { Some(summary) } else { None }
    }

    pub fn quality(&self) -> Option<&QualitySummary> {
        if let Some(TaskSummary::Quality(summary)) = &self.summary { Some(summary) } else { None }
    }

    /// Whether another sweep has answers left to ask for.
    pub fn has_gaps(&self) -> bool {
        self.quality().is_some_and(QualitySummary::has_gaps)
            || self.greedy().is_some_and(|one| one.pending > 0)
    }

    pub fn greedy(&self) -> Option<&GreedySummary> {
        if let Some(TaskSummary::Greedy(summary)) = &self.summary { Some(summary) } else { None }
    }

    pub fn divergence(&self) -> Option<&DivergenceSummary> {
        if let Some(TaskSummary::Divergence(summary)) = &self.summary { Some(summary) } else { None }
    }
}
