//! `results exclude` and `results restore`.

use crate::context::Context;
use anyhow::Result;
use std::process::ExitCode;

#[derive(clap::Subcommand)]
pub(crate) enum Action {}

pub(crate) async fn run(action: Action, _context: &Context) -> Result<ExitCode> {
    match action {}
}
