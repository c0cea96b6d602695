//! A plan's `harnesses`.

use super::{Resolved, Wishes};
use anyhow::Result;

/// Whether `--suite` takes the name as a harness's task.
pub(crate) fn knows(name: &str) -> bool {
    name.starts_with("lm-eval/")
}

pub(super) fn resolve(_wishes: &Wishes, _resolved: &mut Resolved) -> Result<()> {
    Ok(())
}
