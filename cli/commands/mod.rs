//! One module a command.

mod agent;
mod answers;
mod ask;
mod backup;
mod changes;
mod compare;
mod completions;
mod controller;
mod coverage;
mod dashboard;
mod doctor;
mod endpoint_flags;
mod evaluate;
mod exclude;
mod export;
mod fleet;
mod hardware;
mod import;
mod inquiry;
mod load;
mod man;
mod mcp;
mod models;
mod predict;
mod recommend;
mod results;
mod runtimes;
mod score;
mod service;
mod suites;
pub(crate) mod sweep;

use crate::context::Context;
use std::path::PathBuf;
use std::process::ExitCode;

// In the order of the help, whose headings are in `help.rs`.
#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Measure the speed or quality that has no result yet
    Sweep(Box<sweep::Args>),
    /// Measure a server under load
    Load(Box<load::Args>),
    /// Stream one answer, with its timings
    Ask(Box<ask::Args>),
    /// Score stored answers again, or a file of responses
    Score(Box<score::Args>),

    /// Show stored results, or withdraw some
    Results(results::Args),
    /// Show what has a result, and why the rest has none
    Coverage(coverage::Args),
    /// Show the answers that lost marks
    Answers(Box<answers::Args>),
    /// Open the results in a browser
    Dashboard(Box<dashboard::Args>),

    /// Compare machines, quantizations, runtimes, models or sweeps
    Compare(Box<compare::Args>),
    /// Show what got faster, slower, better or worse
    Changes(Box<changes::Args>),
    /// Choose a variant for each machine, or a machine for a model
    Recommend(Box<recommend::Args>),
    /// Estimate speed and fit where nothing was measured
    Predict(Box<predict::Args>),
    /// Test candidates against acceptance criteria
    Evaluate(Box<evaluate::Args>),

    /// List, check, fetch and add the models of the registry
    Models(models::Args),
    /// List and show the quality suites
    Suites(Box<suites::Args>),
    /// List and update the programs that serve models
    Runtimes(runtimes::Args),
    /// Describe this machine
    Hardware(hardware::Args),
    /// Check this machine, and say how to fix what is wrong
    Doctor(Box<doctor::Args>),

    /// Serve a fleet: hold its results, and hand out its work
    Controller(controller::Args),
    /// Work for a fleet's controller
    Agent(agent::Args),
    /// Invite, list, drain and remove the fleet's machines
    Fleet(fleet::Args),
    /// Run the controller or the agent as a service of the system
    Service(service::Args),

    /// Take in another tool's or another fleet's results
    Import(Box<import::Args>),
    /// Write stored results as files, a report or a site
    Export(export::Args),
    /// Copy the store to one file, also while the controller runs
    Backup(backup::BackupArgs),
    /// Go back to a backup
    Restore(backup::RestoreArgs),

    /// Answer a coding assistant over MCP
    Mcp(Box<mcp::Args>),
    /// Print a completion script for a shell
    Completions(completions::Args),
    /// Write the man pages into a folder
    Man(man::Args),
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
            Self::Load(args) => Box::pin(load::run(*args, context)).await,
            Self::Ask(args) => Box::pin(ask::run(*args, context)).await,
            Self::Suites(args) => Box::pin(suites::run(*args, context)).await,
            Self::Score(args) => Box::pin(score::run(*args, context)).await,
            Self::Answers(args) => Box::pin(answers::run(*args, context)).await,
            Self::Compare(args) => Box::pin(compare::run(*args, context)).await,
            Self::Changes(args) => Box::pin(changes::run(*args, context)).await,
            Self::Recommend(args) => Box::pin(recommend::run(*args, context)).await,
            Self::Predict(args) => Box::pin(predict::run(*args, context)).await,
            Self::Evaluate(args) => Box::pin(evaluate::run(*args, context)).await,
            Self::Import(args) => Box::pin(import::run(*args, context)).await,
            Self::Dashboard(args) => Box::pin(dashboard::run(*args, context)).await,
            Self::Mcp(args) => Box::pin(mcp::run(*args, context)).await,
            Self::Doctor(args) => Box::pin(doctor::run(*args, context)).await,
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
            Self::Man(args) => man::run(&args, context.json),
            Self::Models(args) => models::run(args, context).await,
            Self::Runtimes(args) => runtimes::run(args, context).await,
            Self::Hardware(args) => hardware::run(args, context).await,
        }
    }
}
