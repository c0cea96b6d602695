//! Shows divergence results, those that failed too.

use anyhow::Result;
use llmfleet_analysis::tasks::TaskResult;
use serde_json::Value;

pub(crate) fn rows(_results: &[&TaskResult]) -> Result<Vec<Value>> {
    todo!()
}

pub(crate) fn show(_results: &[&TaskResult]) -> Result<()> {
    todo!()
}
