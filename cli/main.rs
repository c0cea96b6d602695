//! The `llmfleet` binary: arguments in, tables and exit codes out.

mod allocator;
mod commands;
mod connection;
mod context;
mod failure;
mod help;
mod output;
mod scope;
mod signals;
mod tasks;
mod telemetry;
mod views;
#[cfg(test)]
#[path = "tests/docs/wording.rs"]
mod wording;

use clap::{CommandFactory, FromArgMatches, Parser};
use context::{Context, GlobalArgs};
use std::process::ExitCode;

#[derive(Parser)]
#[command(
    name = "llmfleet",
    version,
    about,
    max_term_width = 100,
    after_help = "Examples, to start with:
  llmfleet sweep quick             Fetch a small model and measure three quantizations
  llmfleet compare smollm2-135m    See which is fastest, and why
  llmfleet models add --help       Bring a model of your own

A variant is one model in one quantization, or one hosted model. A cell is one test
of a variant on one kind of machine. A sweep measures the cells that a plan lists."
)]
struct Cli {
    #[command(subcommand)]
    command: commands::Command,
    #[command(flatten)]
    global: GlobalArgs,
}

fn main() -> ExitCode {
    let arguments = help::with_groups(Cli::command()).get_matches();
    let cli = Cli::from_arg_matches(&arguments).unwrap_or_else(|error| error.exit());
    run(cli).unwrap_or_else(|error| failure::report(&error))
}

fn run(cli: Cli) -> anyhow::Result<ExitCode> {
    let context = Context::new(cli.global)?;
    if let Some(file) = cli.command.service().and_then(|(_, env)| env.env_file.as_ref()) {
        for (name, value) in llmfleet_overnight::env_file::read(file).map_err(failure::bad_input)? {
            // SAFETY: this is still the only thread.
            unsafe { std::env::set_var(name, value) };
        }
    }
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build()?;
    let service = cli.command.service().map(|(name, _)| name);
    let telemetry = runtime.block_on(async { telemetry::start(service) })?;
    let outcome = runtime.block_on(cli.command.run(&context));
    drop(telemetry);
    // An interrupted command does not wait for a hash or an unpacking to end.
    runtime.shutdown_background();
    outcome
}
