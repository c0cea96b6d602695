//! `completions`: a script for the user's shell.

use crate::{Cli, output};
use clap::CommandFactory;
use std::process::ExitCode;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  llmfleet completions bash > ~/.local/share/bash-completion/completions/llmfleet
  llmfleet completions zsh > ~/.zfunc/_llmfleet
  llmfleet completions fish > ~/.config/fish/completions/llmfleet.fish")]
pub(crate) struct Args {
    #[arg(ignore_case = true)]
    shell: clap_complete::Shell,
}

pub(crate) fn run(args: &Args, json: bool) -> anyhow::Result<ExitCode> {
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut Cli::command(), "llmfleet", &mut script);
    if json {
        output::json(&serde_json::json!({"script": String::from_utf8(script)?}))?;
    } else {
        output::write(&script)?;
    }
    Ok(ExitCode::SUCCESS)
}
