//! Comparisons, changes, recommendations and predictions.

use crate::core::{Core, store_failure};
use crate::service::{Answer, later};
use llmfleet_advice::{Records, SweepNote, changes, compare, predict, recommend};
use llmfleet_common::{Evidence, Inquiry};
use std::sync::OnceLock;
use tonic::Status;

impl Core {
    pub(crate) fn inquire(&self, asked: Inquiry) -> Result<Answer, Status> {
        self.advise(|records| match &asked {
            Inquiry::Compare(asked) => compare::compare(records, asked).map(later),
            Inquiry::Changes(asked) => changes::changes(records, asked).map(later),
            Inquiry::Recommend(asked) => recommend::recommend(records, asked).map(later),
            Inquiry::Predict(asked) => predict::predict(records, asked).map(later),
        })
    }

    pub(crate) fn advise<Advice>(
        &self,
        answer: impl FnOnce(&Records) -> Result<Advice, llmfleet_advice::Error>,
    ) -> Result<Advice, Status> {
        let (store, mut unreadable) = (&self.store, OnceLock::new());
        let scores = |round| match store.evidence(round).map_err(|error| drop(unreadable.set(error))) {
            Ok(Some(Evidence::Scores(scores))) => Some(scores),
            _ => None,
        };
        let sweeps = self.store.sweeps().iter().filter(|(_, entry)| !entry.is_arena);
        let sweeps = sweeps.map(|(&id, entry)| SweepNote {
            id,
            name: entry.name.clone(),
            started_at: entry.started_at,
        });
        let advice = answer(&Records {
            ledger: self.store.ledger().map_err(store_failure)?,
            members: self.store.members().values().map(|member| &member.machine).collect(),
            sweeps: sweeps.collect(),
            pinned: self.store.subjects(),
            scores: &scores,
        });
        match unreadable.take() {
            Some(error) => Err(store_failure(error)),
            None => advice.map_err(|error| Status::invalid_argument(error.to_string())),
        }
    }
}
