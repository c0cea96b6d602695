//! `dashboard`.

use crate::context::Context;
use anyhow::Result;
use std::process::ExitCode;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  llmfleet dashboard")]
pub(crate) struct Args {}

pub(crate) async fn run(_args: Args, _context: &Context) -> Result<ExitCode> {
    todo!()
}
