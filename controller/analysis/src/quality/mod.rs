//! The figures of one quality result.

use llmfleet_common::{Round, Scores};
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct QualitySummary {}

impl QualitySummary {
    pub fn of(round: &Round, evidence: &Scores) -> Self {
        let _ = (round, evidence);
        todo!()
    }

    /// Why it is not ranked as clean.
    pub fn marks(&self) -> Vec<String> {
        todo!()
    }
}

impl QualitySummary {
    /// Whether items that were asked for have no score, so that another sweep has work to do.
    pub fn has_gaps(&self) -> bool {
        todo!()
    }
}
