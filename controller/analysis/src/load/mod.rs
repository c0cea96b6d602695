//! The figures of one load result.

use llmfleet_common::{LoadRun, Round};
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct LoadSummary {}

impl LoadSummary {
    pub fn of(round: &Round, evidence: &LoadRun) -> Self {
        let _ = (round, evidence);
        todo!()
    }

    /// Why it is not ranked as clean.
    pub fn marks(&self) -> Vec<String> {
        todo!()
    }
}
