//! `man`: a page for each command.

use crate::{Cli, output};
use clap::CommandFactory;
use llmfleet_common::FileContext;
use std::path::PathBuf;
use std::process::ExitCode;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  llmfleet man ~/.local/share/man/man1")]
pub(crate) struct Args {
    #[arg(value_name = "DIR")]
    folder: PathBuf,
}

pub(crate) fn run(Args { folder }: &Args, json: bool) -> anyhow::Result<ExitCode> {
    let write = || clap_mangen::generate_to(Cli::command(), folder);
    std::fs::create_dir_all(folder).and_then(|()| write()).on_file("write", folder)?;
    if json {
        output::json(&serde_json::json!({"path": folder.to_string_lossy()}))?;
    } else {
        output::paragraph(&format!("Wrote the pages to {}; try `man llmfleet-sweep`.", folder.display()))?;
    }
    Ok(ExitCode::SUCCESS)
}
