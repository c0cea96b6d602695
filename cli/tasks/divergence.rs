//! A plan's `divergence`.

use super::{Resolved, Wishes};
use anyhow::Result;

pub(super) fn resolve(_wishes: &Wishes, _resolved: &mut Resolved) -> Result<()> {
    Ok(())
}
