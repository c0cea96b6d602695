//! `models`: the registry and the weights.

mod add;
mod check;
mod list;
mod pull;

pub(super) use add::draft;

use crate::context::Context;
use crate::output::ProgressLine;
use llmfleet_process::HostLock;
use std::process::ExitCode;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  llmfleet models list
  llmfleet models add unsloth/Qwen3.5-4B-GGUF:Q4_K_M
  llmfleet models pull qwen3.5-4b-q4_k_m")]
pub(crate) struct Args {
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Show each model's variants: their size, whether they are here and whether they fit this machine
    List(list::Args),
    /// Validate the registry, and any plans
    Check(check::Args),
    /// Download or build weights
    Pull(pull::Args),
    /// Add a Hugging Face repository, an Ollama tag, a file, a URL or an endpoint to the registry
    Add(Box<add::Args>),
}

pub(crate) async fn run(args: Args, context: &Context) -> anyhow::Result<ExitCode> {
    match args.action.unwrap_or_else(|| Action::List(list::Args::default())) {
        Action::List(args) => list::run(&args, context).await,
        Action::Check(args) => check::run(&args, context).await,
        Action::Pull(args) => pull::run(args, context).await,
        Action::Add(args) => add::run(&args, context).await,
    }
}

/// Transfers and hashing would slow a speed measurement on this machine.
async fn wait_for_measurements(progress: &ProgressLine) -> anyhow::Result<HostLock> {
    Ok(HostLock::shared(|| progress.keep("Waiting for a speed measurement to end.")).await?)
}
