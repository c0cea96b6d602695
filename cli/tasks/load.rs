//! A plan's `load` and `batches`, and the flags of `load`, which have the same names.

pub(crate) mod arena;
mod batches;
mod script;
mod spec;
mod values;

pub(crate) use batches::{BatchSpec, built_in_schedule};
pub(crate) use spec::LoadSpec;
pub(crate) use values::Millis;

use super::{Resolved, Wishes};
use crate::failure::bad_input;
use anyhow::Result;
use llmfleet_common::{LoadTest, Task};
use llmfleet_registry::parse_yaml;
use serde::Deserialize;
use spec::Checked;
use std::path::Path;

#[derive(Deserialize)]
struct Sections {
    #[serde(default, deserialize_with = "llmfleet_registry::comma_list")]
    load: Vec<Checked>,
    #[serde(default, deserialize_with = "llmfleet_registry::comma_list")]
    batches: Vec<BatchSpec>,
}

pub(super) async fn resolve(wishes: &Wishes<'_>, resolved: &mut Resolved) -> Result<()> {
    let Some(plan) = &wishes.plan else { return Ok(()) };
    let Sections { load, batches } = parse_yaml(plan.text, plan.path).map_err(bad_input)?;
    let folder = plan.path.parent().unwrap_or(Path::new(""));
    for Checked(spec) in load {
        spec.resolve(folder, resolved)?;
    }
    for spec in batches {
        spec.resolve(folder, wishes.context, wishes.may_fetch, resolved).await?;
    }
    Ok(())
}

/// A level that is asked for twice is measured once.
fn add(test: LoadTest, resolved: &mut Resolved) {
    let task = Task::Load(test);
    if !resolved.tasks.contains(&task) {
        resolved.tasks.push(task);
    }
}
