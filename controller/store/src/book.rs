//! Keeps the ledger: every result that counts, in memory and in little room.

use crate::Error;
use crate::index::Index;
use llmfleet_analysis::results::SpeedResult;
use llmfleet_analysis::tasks::TaskResult;
use llmfleet_common::RoundId;

pub(crate) struct Book {}

impl Book {
    pub(crate) fn load(_index: &Index) -> Result<Self, Error> {
        Ok(Self {})
    }

    pub(crate) fn save(&mut self, _index: &mut Index) {}

    /// Results may come in any order of time.
    pub(crate) fn add_speed(&mut self, _index: &mut Index, _result: &SpeedResult) {}

    pub(crate) fn add_task(&mut self, _index: &mut Index, _result: &TaskResult) {}

    pub(crate) fn remove(&mut self, _index: &mut Index, _rounds: &[RoundId]) {}
}
