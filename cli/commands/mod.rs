//! One module a command.

mod completions;
mod coverage;
mod export;
mod hardware;
mod models;
mod results;
mod runtimes;
mod service;
mod sweep;

use crate::context::Context;
use std::process::ExitCode;

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Measure what is missing
    Sweep(Box<sweep::Args>),
    /// Show stored results
    Results(results::Args),
    /// Show what has a result, and why the rest has none
    Coverage(coverage::Args),
    /// Write stored results as CSV or JSON
    Export(export::Args),
    /// List, check, fetch and add the models of the registry
    Models(models::Args),
    /// Show and move the versions of llama.cpp and Ollama
    Runtimes(runtimes::Args),
    /// Describe this machine
    Hardware(hardware::Args),
    /// Run the controller or the agent as a service of the system
    Service(service::Args),
    /// Print a completion script for a shell
    Completions(completions::Args),
}

impl Command {
    pub(crate) async fn run(self, context: &Context) -> anyhow::Result<ExitCode> {
        match self {
            Self::Sweep(args) => sweep::run(*args, context).await,
            Self::Results(args) => results::run(args, context).await,
            Self::Coverage(args) => coverage::run(args, context).await,
            Self::Export(args) => export::run(args, context).await,
            Self::Service(args) => service::run(args, context).await,
            Self::Completions(args) => completions::run(&args, context.json),
            Self::Models(args) => models::run(args, context).await,
            Self::Runtimes(args) => runtimes::run(args, context).await,
            Self::Hardware(args) => hardware::run(args, context).await,
        }
    }
}
