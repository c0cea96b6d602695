//! From flags and a plan's sections to tasks, with the files that they name.

mod divergence;
pub(crate) mod harnesses;
pub(crate) mod load;
pub(crate) mod suites;

use crate::context::Context;
use crate::failure::bad_input;
use anyhow::Result;
use llmfleet_common::{Attachment, Plan, Task, text::nearest};
use llmfleet_registry::Registry;
use std::path::Path;

/// The flags of `sweep` and `coverage` that ask for more than speed.
#[derive(Clone, Default, clap::Args)]
pub(crate) struct TaskFlags {
    #[command(flatten)]
    pub suites: suites::SuiteFlags,
    #[command(flatten)]
    pub divergence: divergence::DivergenceFlags,
}

impl TaskFlags {
    /// Whether they take the place of speed, and of a plan's own tasks.
    pub(crate) fn name_tests(&self) -> bool {
        !self.suites.names.is_empty() || self.divergence.reference.is_some()
    }
}

#[derive(Clone, Copy)]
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
    /// Why each gated suite of the plan could not be had.
    pub left_out: Vec<String>,
}

impl Resolved {
    /// A misspelt name would leave its test to every variant. A suite that was left out may be the one meant.
    pub(crate) fn check_only(&self, plan: &Plan) -> Result<()> {
        let names: Vec<_> = self.tasks.iter().map(|task| task.name().to_lowercase()).collect();
        let known = || names.iter().map(String::as_str).chain([Plan::SPEED]);
        let unknown = plan.only.keys().find(|name| known().all(|own| own != *name));
        let Some(name) = unknown.filter(|_| self.left_out.is_empty()) else { return Ok(()) };
        let near = nearest(name, known()).unwrap_or_default();
        Err(bad_input(format!(
            "the plan's `only` names `{name}`, which is none of its tests; did you mean `{near}`?"
        )))
    }
}

impl Wishes<'_> {
    /// Finds every mistake before a model loads.
    pub(crate) async fn resolve(&self) -> Result<Resolved> {
        let flags = harnesses::with_native_names(self.flags);
        Wishes { flags: &flags, ..*self }.resolve_each().await
    }

    async fn resolve_each(&self) -> Result<Resolved> {
        // `--suite` takes the place of the plan's tasks, and keeps only its judges and its thinking.
        let rest = Wishes { plan: self.plan.filter(|_| !self.flags.name_tests()), ..*self };
        let mut resolved = Resolved::default();
        Box::pin(load::resolve(&rest, &mut resolved)).await?;
        let for_suites = if self.flags.suites.names.is_empty() { &rest } else { self };
        Box::pin(suites::resolve(for_suites, &mut resolved)).await?;
        harnesses::resolve(&rest, &mut resolved)?;
        divergence::resolve(&rest, &mut resolved)?;
        Ok(resolved)
    }
}
