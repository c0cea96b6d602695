//! The `llmfleet` binary: arguments in, tables and exit codes out.

mod commands;
mod connection;
mod context;
mod failure;
mod output;
mod scope;
mod signals;
mod views;

use clap::Parser;
use context::{Context, GlobalArgs};
use std::process::ExitCode;
use tracing_subscriber::EnvFilter;

#[derive(Parser)]
#[command(
    name = "llmfleet",
    version,
    about,
    max_term_width = 100,
    after_help = "Example:\n  llmfleet sweep quick    Fetch a small model and a runtime, and measure three quantizations"
)]
struct Cli {
    #[command(subcommand)]
    command: commands::Command,
    #[command(flatten)]
    global: GlobalArgs,
}

fn main() -> ExitCode {
    let cli = Cli::parse();
    let filter = std::env::var("LLMFLEET_LOG").unwrap_or_else(|_| "llmfleet=warn".into());
    let log = tracing_subscriber::fmt().with_env_filter(EnvFilter::new(filter)).with_writer(std::io::stderr);
    log.with_target(false).without_time().init();
    run(cli).unwrap_or_else(|error| failure::report(&error))
}

fn run(cli: Cli) -> anyhow::Result<ExitCode> {
    let context = Context::new(cli.global)?;
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build()?;
    let outcome = runtime.block_on(cli.command.run(&context));
    // An interrupted command does not wait for a hash or an unpacking to end.
    runtime.shutdown_background();
    outcome
}
