//! `changes`: what got faster, slower, better or worse.

use super::inquiry::{FocusArgs, inquire};
use crate::context::Context;
use crate::failure::exit_code;
use crate::scope::moment;
use crate::views;
use anyhow::Result;
use jiff::Timestamp;
use llmfleet_common::{ChangesInquiry, Inquiry};
use std::process::ExitCode;

#[derive(clap::Args)]
#[command(after_help = "Exits with 1 if anything got slower or worse, is suspected of it or stopped working,
and if nothing was measured. A first sweep has no past, and passes.

Examples:
  llmfleet changes
  llmfleet changes --since 7d --machine tower")]
pub(crate) struct Args {
    /// Only these variants or models
    #[arg(value_name = "NAME")]
    names: Vec<String>,
    /// Each cell's newest result against those before a date or time, or before the last 12h or 7d
    #[arg(long, value_name = "TIME", value_parser = moment, conflicts_with = "sweep")]
    since: Option<Timestamp>,
    /// An id from `sweep list`, a plan's name, or `last` [default: the last that measured something]
    #[arg(long, value_name = "SWEEP")]
    sweep: Option<String>,
    /// List every change, and not only the first 40
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    focus: FocusArgs,
}

pub(super) fn question(args: Args, context: &Context) -> Result<Inquiry> {
    let focus = args.focus.focus(args.names, context)?;
    Ok(Inquiry::Changes(ChangesInquiry { focus, sweep: args.sweep, since: args.since }))
}

pub(crate) async fn run(args: Args, context: &Context) -> Result<ExitCode> {
    let (all, inquiry) = (args.all, question(args, context)?);
    Ok(exit_code(inquire(inquiry, |found| views::advice::changes(found, all), context).await?.passes()))
}
