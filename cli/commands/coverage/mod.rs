//! `coverage`: what has a result, and why the rest has none.

mod catalogue;
mod catch_up;

use crate::connection::Connection;
use crate::context::Context;
use crate::failure::exit_code;
use crate::output;
use crate::scope::{Chosen, Scope};
use crate::views::{self, quality_coverage::Untried};
use anyhow::Result;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use llmfleet_analysis::coverage::{Coverage, Status};
use llmfleet_analysis::status::Overview;
use llmfleet_common::{Pinned, SweepRequest, TestKind};
use llmfleet_proto::Call;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

const WATCH_PERIOD: Duration = Duration::from_secs(2);

#[derive(Default, clap::Args)]
#[command(after_help = "Examples:
  llmfleet coverage
  llmfleet coverage full --strict
  llmfleet coverage --machine vendor=nvidia --status failed,stale
  llmfleet coverage --plan && llmfleet sweep catch-up.yaml")]
pub(crate) struct Args {
    /// Exit with 1 if a cell that could be measured is not
    #[arg(long)]
    strict: bool,
    /// Only the cells with one of these statuses
    #[arg(long = "status", value_name = "STATUS", value_delimiter = ',', ignore_case = true, value_parser = status())]
    statuses: Vec<Status>,
    /// Every row and every gap, however many there are
    #[arg(long)]
    all: bool,
    /// Show it again whenever it changes, until Ctrl-C
    #[arg(long, conflicts_with_all = ["strict", "json"])]
    watch: bool,
    /// Write a plan for the missing speeds and standard tasks, most valuable first; `-` prints it [default: catch-up.yaml]
    #[arg(
        long = "plan",
        value_name = "FILE",
        num_args = 0..=1,
        default_missing_value = "catch-up.yaml",
        conflicts_with_all = ["strict", "statuses", "watch", "suite"]
    )]
    catch_up: Option<PathBuf>,
    #[command(flatten)]
    scope: Scope,
}

fn status() -> impl TypedValueParser<Value = Status> {
    let names =
        ["measured", "marked", "imported", "missing", "stale", "queued", "running", "failed", "unsupported"];
    PossibleValuesParser::new(names).try_map(|name| serde_json::from_value(name.to_lowercase().into()))
}

impl Args {
    fn narrow(&self, coverage: &mut Coverage) {
        if !self.statuses.is_empty() {
            coverage.lines.iter_mut().for_each(|line| {
                line.verdicts.retain(|verdict| self.statuses.contains(&verdict.standing.status))
            });
            coverage.lines.retain(|line| !line.verdicts.is_empty());
        }
    }
}

/// What the command shows with no arguments.
pub(super) async fn of_all(connection: &mut Connection, context: &Context) -> Result<Coverage> {
    let args = Args::default();
    let chosen = args.scope.choose(context, false).await?;
    Ok(look(&args, &chosen, connection, context).await?.0)
}

/// What `--json` prints.
pub(super) async fn rows(args: &Args, context: &Context) -> Result<Vec<serde_json::Value>> {
    let (mut coverage, ..) = look_once(args, None, context).await?;
    args.narrow(&mut coverage);
    let command = |variants: &[&str]| args.scope.sweep_command(variants);
    views::coverage::rows(&coverage, &command).map(|row| Ok(serde_json::to_value(row)?)).collect()
}

/// `chosen` is that of an earlier look.
async fn look_once(
    args: &Args,
    chosen: Option<Chosen>,
    context: &Context,
) -> Result<(Coverage, Untried, Chosen)> {
    let choosing = async {
        // Parsed while the store opens.
        llmfleet_registry::catalogue();
        match chosen {
            Some(chosen) => Ok(chosen),
            None => args.scope.choose(context, false).await,
        }
    };
    let look = async |chosen: Chosen, connection: &mut Connection| {
        let (coverage, untried) = Box::pin(look(args, &chosen, connection, context)).await?;
        Ok((coverage, untried, chosen))
    };
    Box::pin(Connection::after(context, choosing, look)).await
}

pub(crate) async fn run(args: Args, context: &Context) -> Result<ExitCode> {
    let command = |variants: &[&str]| args.scope.sweep_command(variants);
    let (mut shown, mut earlier) = (None, None);
    loop {
        // The home is let go between looks, so that a controller can start.
        let (mut coverage, untried, chosen) = look_once(&args, earlier, context).await?;
        if let Some(file) = &args.catch_up {
            return catch_up::write(file, &coverage, &chosen.plan, context.json).map(|()| ExitCode::SUCCESS);
        }
        let is_complete = coverage.required_gaps().next().is_none();
        args.narrow(&mut coverage);
        if context.json {
            output::json(&views::coverage::rows(&coverage, &command).collect::<Vec<_>>())?;
        } else if shown.as_ref() != Some(&coverage.lines) {
            if args.watch {
                output::clear_screen()?;
            }
            if coverage.lines.is_empty() && !args.statuses.is_empty() {
                let statuses: Vec<_> = args.statuses.iter().map(Status::to_string).collect();
                output::paragraph(&format!("No cell is {}.", statuses.join(" or ")))?;
            } else {
                views::coverage::show(&coverage, &untried, args.all, &command)?;
            }
        }
        if !args.watch {
            return Ok(exit_code(is_complete || !args.strict));
        }
        (shown, earlier) = (Some(coverage.lines), Some(chosen));
        tokio::time::sleep(WATCH_PERIOD).await;
    }
}

/// Of the fleet where the home has one, and otherwise of this machine. It uses no network.
async fn look(
    args: &Args,
    chosen: &Chosen,
    connection: &mut Connection,
    context: &Context,
) -> Result<(Coverage, Untried)> {
    let overview: Overview = connection.ask(&Call::Overview).await?;
    let survey =
        async { Ok(if overview.machines == 0 { Some(context.station().await?.machine) } else { None }) };
    let pinning = async { anyhow::Ok(pinned_request(chosen, &overview, context)) };
    let (here, request) = tokio::try_join!(biased; survey, pinning)?;
    let request = SweepRequest { here, ..request };
    let mut coverage: Coverage = connection.ask(&Call::Coverage(Box::new(request.clone()))).await?;
    if args.scope.names_tests() && args.catch_up.is_none() {
        return Ok((coverage, Default::default()));
    }
    let imported = std::mem::take(&mut coverage.imported).into_iter();
    let imported = imported.filter(|line| chosen.is_about(&line.series.variant_key));
    coverage
        .lines
        .extend(imported.filter_map(|line| views::coverage::only(&line, |kind| kind != TestKind::Quality)));
    let everyone = args.all || args.catch_up.is_some();
    let untried = catalogue::add(&mut coverage, request, chosen, everyone, connection, context).await?;
    Ok((coverage, untried))
}

fn pinned_request(chosen: &Chosen, overview: &Overview, context: &Context) -> SweepRequest {
    let variants = chosen.variants(context, &overview.variants_with_results);
    let (mut request, library) = (SweepRequest::new(chosen.plan.clone(), variants, false), context.library());
    for subject in &mut request.subjects {
        subject.pinned = library.pinned(&subject.variant).map_or(Pinned::Nothing, Pinned::Weights);
    }
    request
}
