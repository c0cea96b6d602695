//! `compare`: machines, quantizations, runtimes, models, speculative pairs or two sweeps.

use super::inquiry::{FocusArgs, inquire};
use crate::context::Context;
use crate::failure::exit_code;
use crate::views;
use anyhow::Result;
use llmfleet_common::{CompareBy, CompareInquiry, Inquiry};
use std::process::ExitCode;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  llmfleet compare smollm2-135m-q8_0              The same bytes on each machine
  llmfleet compare smollm2-135m --tier 4bit       Each machine on its best runtime
  llmfleet compare smollm2-135m                   Its quantizations
  llmfleet compare smollm2-135m smollm2-360m      Two models
  llmfleet compare smollm2-135m-q8_0 --by runtime
  llmfleet compare --sweeps 5f3a9c21,77e0b1d4")]
pub(crate) struct Args {
    /// Variants or models; `*` matches any text [default: all that are measured]
    #[arg(value_name = "NAME")]
    names: Vec<String>,
    /// What the sides are: machine, quant, runtime, model or speculation [default: what the names suggest]
    #[arg(long, value_name = "WHAT", ignore_case = true, hide_possible_values = true)]
    by: Option<By>,
    /// The side that the others are held against [default: the fastest, or the largest quantization]
    #[arg(long, value_name = "NAME")]
    baseline: Option<String>,
    /// Two ids from `sweep list`, or plans' names, the earlier first
    #[arg(long, value_name = "A,B", value_delimiter = ',', num_args = 1..=2, conflicts_with_all = ["by", "baseline"])]
    sweeps: Vec<String>,
    #[command(flatten)]
    focus: FocusArgs,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum By {
    Machine,
    #[value(alias = "quantization")]
    Quant,
    /// Runtimes and their settings
    #[value(alias = "settings")]
    Runtime,
    Model,
    /// With drafts and without
    Speculation,
}

pub(super) fn question(args: Args, context: &Context) -> Result<Inquiry> {
    let by = args.by.map(|by| match by {
        By::Machine => CompareBy::Machine,
        By::Quant => CompareBy::Quant,
        By::Runtime => CompareBy::Runtime,
        By::Model => CompareBy::Model,
        By::Speculation => CompareBy::Speculation,
    });
    let focus = args.focus.focus(args.names, context)?;
    Ok(Inquiry::Compare(CompareInquiry { focus, by, baseline: args.baseline, sweeps: args.sweeps }))
}

pub(crate) async fn run(args: Args, context: &Context) -> Result<ExitCode> {
    let inquiry = question(args, context)?;
    Ok(exit_code(inquire(inquiry, views::advice::comparison, context).await?.is_answered()))
}
