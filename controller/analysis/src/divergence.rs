//! The figures of one divergence result.

use llmfleet_common::{DivergenceRun, Round};
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct DivergenceSummary {}

impl DivergenceSummary {
    pub fn of(round: &Round, evidence: &DivergenceRun) -> Self {
        let _ = (round, evidence);
        todo!()
    }

    /// Why it is not ranked as clean.
    pub fn marks(&self) -> Vec<String> {
        todo!()
    }
}
