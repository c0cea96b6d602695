//! What has passed through a gateway.

use crate::Error;
use llmfleet_common::{Reply, Sha256, Unanswered, Usage};
use std::collections::BTreeSet;

const STAND_IN: &str = "llmfleet got no answer: ";

#[derive(Default)]
pub(crate) struct Ledger {
    pub answered: u64,
    pub usage: Usage,
    /// The requests that got a stand-in.
    pub failures: usize,
    pub(super) failures_in_a_row: usize,
    last_failure: Option<Unanswered>,
    truncated: BTreeSet<Sha256>,
}

impl Ledger {
    pub(crate) fn add(&mut self, reply: &Reply) {
        self.answered += 1;
        self.failures_in_a_row = 0;
        self.usage = [self.usage, reply.billed()].into_iter().sum();
        self.truncated.extend(reply.is_truncated.then(|| Sha256::of(reply.text.trim())));
    }

    /// Returns what stands in for the answer.
    pub(crate) fn fail(&mut self, why: Unanswered) -> String {
        self.failures += 1;
        self.failures_in_a_row += 1;
        format!("{STAND_IN}{}", self.last_failure.insert(why))
    }

    pub(crate) fn was_truncated(&self, response: &str) -> bool {
        self.truncated.contains(&Sha256::of(response.trim()))
    }

    /// For a run that its failed requests have spoiled.
    pub(crate) fn error(&self) -> Option<Error> {
        self.last_failure.clone().map(error_of)
    }
}

pub(super) fn error_of(why: Unanswered) -> Error {
    match why {
        Unanswered::Unsupported(cause) => Error::Unsupported(cause),
        other => Error::Requests(other.to_string()),
    }
}

/// The cause, if `response` is a stand-in.
pub(crate) fn unanswered_because(response: &str) -> Option<&str> {
    response.strip_prefix(STAND_IN)
}
