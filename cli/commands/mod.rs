//! One module a command.

mod agent;
mod backup;
mod completions;
mod controller;
mod coverage;
mod export;
mod fleet;
mod hardware;
mod models;
mod results;
mod runtimes;
mod service;
mod sweep;

use crate::context::Context;
use std::path::PathBuf;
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
    /// Serve a fleet: hold its results, and hand out its work
    Controller(controller::Args),
    /// Work for a fleet's controller
    Agent(agent::Args),
    /// Invite, list, drain and remove the fleet's machines
    Fleet(fleet::Args),
    /// Copy the store to one file, also while the controller runs
    Backup(backup::BackupArgs),
    /// Go back to a backup
    Restore(backup::RestoreArgs),
    /// Run the controller or the agent as a service of the system
    Service(service::Args),
    /// Print a completion script for a shell
    Completions(completions::Args),
}

#[derive(clap::Args)]
pub(crate) struct EnvFile {
    /// NAME=value lines for keys and HF_TOKEN, readable by its owner alone
    #[arg(long, value_name = "FILE")]
    pub env_file: Option<PathBuf>,
}

impl Command {
    /// The name and the environment of a command that stays.
    pub(crate) fn service(&self) -> Option<(&'static str, &EnvFile)> {
        match self {
            Self::Controller(args) => Some(("controller", &args.env)),
            Self::Agent(args) => Some(("agent", &args.env)),
            _ => None,
        }
    }

    pub(crate) async fn run(self, context: &Context) -> anyhow::Result<ExitCode> {
        match self {
            Self::Sweep(args) => Box::pin(sweep::run(*args, context)).await,
            Self::Results(args) => results::run(args, context).await,
            Self::Coverage(args) => coverage::run(args, context).await,
            Self::Export(args) => export::run(args, context).await,
            Self::Controller(args) => Box::pin(controller::run(args, context)).await,
            Self::Agent(args) => Box::pin(agent::run(args, context)).await,
            Self::Fleet(args) => fleet::run(args, context).await,
            Self::Backup(args) => backup::backup(args, context).await,
            Self::Restore(args) => backup::restore(args, context).await,
            Self::Service(args) => service::run(args, context).await,
            Self::Completions(args) => completions::run(&args, context.json),
            Self::Models(args) => models::run(args, context).await,
            Self::Runtimes(args) => runtimes::run(args, context).await,
            Self::Hardware(args) => hardware::run(args, context).await,
        }
    }
}
