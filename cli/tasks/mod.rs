//! From flags and a plan's sections to tasks, with the files that they name.

mod divergence;
pub(crate) mod harnesses;
pub(crate) mod load;
pub(crate) mod suites;

use crate::context::Context;
use anyhow::Result;
use llmfleet_common::{Attachment, Task};
use llmfleet_registry::Registry;
use std::path::Path;

/// The flags of `sweep` and `coverage` that ask for more than speed.
#[derive(Clone, Default, clap::Args)]
pub(crate) struct TaskFlags {
    #[command(flatten)]
    pub suites: suites::SuiteFlags,
}

pub(crate) struct PlanText<'a> {
    pub text: &'a str,
    /// The paths in it count from this file's folder.
    pub path: &'a Path,
}

/// What each kind of task is resolved from.
pub(crate) struct Wishes<'a> {
    pub context: &'a Context,
    pub registry: &'a Registry,
    pub plan: Option<PlanText<'a>>,
    pub flags: &'a TaskFlags,
    /// False for a command that only reads, which downloads nothing.
    pub may_fetch: bool,
}

#[derive(Default)]
pub(crate) struct Resolved {
    pub tasks: Vec<Task>,
    pub attachments: Vec<Attachment>,
}

impl Wishes<'_> {
    /// Finds every mistake before a model loads.
    pub(crate) async fn resolve(&self) -> Result<Resolved> {
        let mut resolved = Resolved::default();
        load::resolve(self, &mut resolved)?;
        Box::pin(suites::resolve(self, &mut resolved)).await?;
        harnesses::resolve(self, &mut resolved)?;
        divergence::resolve(self, &mut resolved)?;
        Ok(resolved)
    }
}
