//! What `compare`, `changes`, `recommend` and `predict` have in common.

use crate::connection::Connection;
use crate::context::Context;
use crate::output;
use crate::scope::Filters;
use anyhow::Result;
use llmfleet_common::{Focus, Inquiry, Pinned, Subject};
use llmfleet_proto::Call;
use serde::{Serialize, de::DeserializeOwned};

#[derive(clap::Args)]
pub(super) struct FocusArgs {
    #[command(flatten)]
    filters: Filters,
    /// Only the variants of this width, such as 4bit
    #[arg(long = "tier", value_name = "TIER", value_delimiter = ',')]
    tiers: Vec<String>,
    /// Only the quality of these suites and tasks
    #[arg(long = "suite", value_name = "NAME", value_delimiter = ',')]
    suites: Vec<String>,
}

impl FocusArgs {
    pub(super) fn focus(self, names: Vec<String>, context: &Context) -> Result<Focus> {
        let Self { filters, tiers, suites } = self;
        let (selection, catalogue) = (filters.selection(), catalogue(context)?);
        Ok(Focus {
            names,
            selection,
            tiers,
            prompt: filters.prompt,
            generate: filters.generate,
            suites,
            catalogue,
        })
    }
}

/// The registry, with nothing pinned.
pub(crate) fn catalogue(context: &Context) -> Result<Vec<Subject>> {
    let registry = context.registry()?.with_built_in();
    Ok(registry
        .variants()
        .iter()
        .map(|variant| Subject { variant: variant.clone(), pinned: Pinned::Nothing })
        .collect())
}

pub(super) async fn ask<Answer: DeserializeOwned>(inquiry: Inquiry, context: &Context) -> Result<Answer> {
    let call = Call::Inquire(Box::new(inquiry));
    Connection::with(context, async |connection| connection.ask(&call).await).await
}

/// Prints the answer, as JSON or by `show`.
pub(super) async fn inquire<Answer: Serialize + DeserializeOwned>(
    inquiry: Inquiry,
    show: impl FnOnce(&Answer) -> Result<()>,
    context: &Context,
) -> Result<Answer> {
    let answer = ask(inquiry, context).await?;
    if context.json { output::json(&answer) } else { show(&answer) }.map(|()| answer)
}

pub(super) fn positive(text: &str) -> Result<f64, &'static str> {
    text.trim()
        .parse()
        .ok()
        .filter(|number: &f64| number.is_normal() && *number > 0.0)
        .ok_or("give a number above 0")
}
