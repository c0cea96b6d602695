//! Whether an answer is right.

use llmfleet_common::{Check, Home, Item, Outcome, Reply};
use std::collections::BTreeMap;

/// What one check made of one reply.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Mark {
    /// From 0 to 1.
    pub score: f64,
    /// `Right`, `Wrong` or `Unparsable`; `Failed` where the check itself could not run.
    pub outcome: Outcome,
    pub detail: Option<String>,
    pub metrics: BTreeMap<String, f64>,
}

/// Shared by all grading. It limits how much generated code runs at once.
pub struct Checker {}

impl Checker {
    pub fn new(home: &Home) -> Self {
        let _ = home;
        Self {}
    }

    /// Gets what the items' checks need, such as Python and a sandbox, or says in one sentence why it cannot.
    pub async fn prepare(&self, items: &[Item]) -> Result<(), String> {
        let _ = items;
        todo!()
    }

    /// `repeats` holds every reply to the item, `reply` among them.
    pub async fn mark(&self, check: &Check, item: &Item, reply: &Reply, repeats: &[&Reply]) -> Mark {
        let _ = (check, item, reply, repeats);
        todo!()
    }
}

/// The names of all checks.
pub fn kinds() -> Vec<&'static str> {
    todo!()
}

/// Whether the check exists and has what it needs. The error is one sentence.
pub fn validate(check: &Check, item: &Item) -> Result<(), String> {
    let _ = (check, item);
    todo!()
}

/// The checks that stand for one of BenchPress's, whose parameters are the prompt's other keys. A type that only
/// judges score has none.
pub fn from_benchpress(
    check_type: &str,
    params: &serde_json::Map<String, serde_json::Value>,
) -> Result<Vec<Check>, String> {
    let _ = (check_type, params);
    todo!()
}
