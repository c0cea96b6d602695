//! One module a command.

mod hardware;
mod models;
mod runtimes;

use crate::context::Context;
use std::process::ExitCode;

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// List, check, fetch and add the models of the registry
    Models(models::Args),
    /// Show and move the versions of llama.cpp and Ollama
    Runtimes(runtimes::Args),
    /// Describe this machine
    Hardware(hardware::Args),
}

impl Command {
    pub(crate) async fn run(self, context: &Context) -> anyhow::Result<ExitCode> {
        match self {
            Self::Models(args) => models::run(args, context).await,
            Self::Runtimes(args) => runtimes::run(args, context).await,
            Self::Hardware(args) => hardware::run(args, context).await,
        }
    }
}
