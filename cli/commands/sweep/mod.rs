//! `sweep`: measures what is missing.

mod follow;
mod manage;
mod preview;
mod until;

use crate::connection::{Connection, await_fleet};
use crate::context::Context;
use crate::failure::{bad_input, exit_code};
use crate::output::{self, ProgressLine};
use crate::scope::{Scope, shell_word};
use crate::views;
use anyhow::Result;
use futures::{StreamExt, stream};
use jiff::Timestamp;
use llmfleet_agent::Station;
use llmfleet_analysis::coverage::{Coverage, Remedy};
use llmfleet_analysis::results::Row;
use llmfleet_analysis::status::{Overview, Recurring, SweepReport, SweepStatus};
use llmfleet_common::{Failure, Pinned, Source, Subject, SweepEnd, SweepId, SweepRequest, exit};
use llmfleet_process::HostLock;
use llmfleet_proto::Call;
use llmfleet_registry::{UNKNOWN_QUANT, tier_of};
use std::collections::HashSet;
use std::process::ExitCode;
use std::time::{Duration, Instant};

const JOINING_TIME: Duration = Duration::from_secs(5);
const PINS_AT_ONCE: usize = 8;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  llmfleet sweep quick
  llmfleet sweep --variant 'qwen3.5-4b-*' --prompt 256,4096 --gen 128 --dry-run
  llmfleet sweep night.yaml --detach --until 07:00")]
pub(crate) struct Args {
    #[command(subcommand)]
    action: Option<manage::Action>,
    /// Measure again, even what is stored
    #[arg(long)]
    rerun: bool,
    /// A higher one goes first where sweeps share a machine [default: 0]
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    priority: Option<i32>,
    /// Measure on this machine, even where a fleet's controller is running
    #[arg(long, conflicts_with = "detach")]
    here: bool,
    /// Run a plan that has a `schedule` now, and do not make it recur
    #[arg(long)]
    once: bool,
    #[command(flatten)]
    launch: Launch,
    #[command(flatten)]
    scope: Scope,
}

#[derive(clap::Args)]
struct Launch {
    /// Show the cells, the download and a time estimate, and measure nothing
    #[arg(long)]
    dry_run: bool,
    /// Agree to a download of more than 2 GB
    #[arg(long, short)]
    yes: bool,
    /// Hand the sweep to the fleet's controller and return
    #[arg(long)]
    detach: bool,
    /// Start only what will end by then: 07:00, 8h or 2027-03-01T07:00
    #[arg(long, value_name = "TIME", value_parser = until::parse)]
    until: Option<Timestamp>,
}

pub(crate) async fn run(args: Args, context: &Context) -> Result<ExitCode> {
    if let Some(action) = args.action {
        return manage::run(action, context).await;
    }
    let mut chosen = args.scope.choose(context)?;
    chosen.plan.priority = args.priority.unwrap_or(chosen.plan.priority);
    chosen.plan.schedule.take_if(|_| args.once);
    if chosen.plan.schedule.is_some() && (args.here || args.launch.until.is_some()) {
        return Err(bad_input(
            "this plan recurs on the fleet; add --once to run it now, or give it an `until` of its own",
        ));
    }
    if args.launch.detach || (chosen.plan.schedule.is_some() && !args.launch.dry_run) {
        await_fleet(context).await;
    }
    Connection::with(context, async |connection| {
        let overview = await_machines(connection, !args.here && !args.launch.detach).await?;
        let variants = chosen.variants(context, &overview.variants_with_results);
        if variants.is_empty() {
            return Err(bad_input(
                "you have no variants of your own yet; try `llmfleet sweep quick`, or `llmfleet models add`",
            ));
        }
        if !overview.serves_fleet && overview.machines > 0 && !args.here && !args.launch.detach {
            output::warn("the fleet's controller is not running, so only this machine is measured");
        }
        let request = SweepRequest::new(chosen.plan, variants, args.rerun);
        // The same command would measure everything again, and without `--rerun` nothing.
        let again = if args.rerun { retry_command(request.id) } else { args.scope.sweep_command(&[]) };
        Box::pin(args.launch.start(request, args.here, &overview, &again, connection, context)).await
    })
    .await
}

fn retry_command(id: SweepId) -> String {
    format!("llmfleet sweep retry {}", id.short())
}

/// Gives the first agent, which a script may have just put in the background, the time to connect.
async fn await_machines(connection: &mut Connection, needs_one: bool) -> Result<Overview> {
    let started = Instant::now();
    loop {
        let overview: Overview = connection.ask(&Call::Overview).await?;
        if !needs_one || !overview.serves_fleet || overview.machines > 0 || started.elapsed() > JOINING_TIME {
            return Ok(overview);
        }
        tokio::time::sleep(JOINING_TIME / 50).await;
    }
}

impl Launch {
    /// `again` is the command that measures what this sweep leaves.
    async fn start(
        &self,
        mut request: SweepRequest,
        here: bool,
        overview: &Overview,
        again: &str,
        connection: &mut Connection,
        context: &Context,
    ) -> Result<ExitCode> {
        if self.detach && !overview.serves_fleet {
            return Err(bad_input(
                "--detach needs a controller that stays; start `llmfleet controller --agent` first",
            ));
        }
        let recurs = request.plan.schedule.is_some();
        if recurs && !overview.serves_fleet && !self.dry_run {
            return Err(bad_input(
                "a plan with a `schedule` needs `llmfleet controller` running; add --once to run it now",
            ));
        }
        let is_unattended = self.detach || recurs;
        request.rerun |= recurs && request.plan.max_age_s.is_none();
        request.until = self.until.or_else(|| until::of_plan(&request.plan));
        let mut station =
            if here || !overview.serves_fleet { Some(survey(context, &mut request).await?) } else { None };
        pin(&mut request.subjects, context).await?;
        let mut coverage: Coverage = connection.ask(&Call::Coverage(Box::new(request.clone()))).await?;
        let nobody_can_call = |coverage: &Coverage| {
            let remedies = coverage.required_gaps().map(|(_, verdict)| &verdict.standing.remedy);
            remedies
                .map(|remedy| matches!(remedy, Some(Remedy::AllowEndpoint { .. })))
                .reduce(|all, next| all && next)
        };
        if station.is_none() && !is_unattended && nobody_can_call(&coverage) == Some(true) {
            station = Some(survey(context, &mut request).await?);
            coverage = connection.ask(&Call::Coverage(Box::new(request.clone()))).await?;
        }
        check_has_work(&request, &coverage, is_unattended)?;
        for (line, verdict) in coverage.required_gaps() {
            if let Some(Remedy::AllowEndpoint { host }) = &verdict.standing.remedy {
                let key = &line.series.variant_key;
                output::warn(format_args!(
                    "no agent can call {host}; measure it from here with `llmfleet sweep --here --variant {}`",
                    shell_word(key)
                ));
            }
        }

        let download = preview::download_bytes(&request, &coverage, station.as_ref(), context).await;
        if self.dry_run {
            preview::show(&coverage, download, again, context.json)?;
            return Ok(exit_code(
                request.subjects.iter().all(|subject| !matches!(subject.pinned, Pinned::Failed(_))),
            ));
        }
        output::confirm_download(download, self.yes)?;
        if station.is_none() {
            hand_over_local_files(&request, &coverage, connection, context).await?;
        }
        request.started_at = Timestamp::now();
        if recurs {
            return schedule(request, connection, context.json).await;
        }
        if self.detach {
            return detach(&connection.ask(&Call::Submit(Box::new(request))).await?, context.json);
        }
        preview::announce(&coverage, download);
        let id = request.id;
        let was_interrupted = match station {
            Some(station) => Box::pin(follow::measure_here(request, station, connection)).await?,
            None => {
                connection.ask::<SweepStatus>(&Call::Submit(Box::new(request))).await?;
                return follow_and_report(id, again, connection, context).await;
            }
        };
        let code = report(id, again, connection, context).await?;
        Ok(if was_interrupted { ExitCode::from(exit::INTERRUPTED) } else { code })
    }
}

/// An unattended sweep may wait for its machines to join.
fn check_has_work(request: &SweepRequest, coverage: &Coverage, is_unattended: bool) -> Result<()> {
    let selection = &request.plan.selection;
    if coverage.lines.is_empty() {
        let runtimes = selection.runtimes.join(" or ");
        return Err(bad_input(format!(
            "none of these variants runs on {runtimes}; name another runtime, or none"
        )));
    }
    if is_unattended
        || !coverage.verdicts().any(|(_, verdict)| verdict.standing.remedy == Some(Remedy::Invite))
    {
        return Ok(());
    }
    let asked = selection.machines.join(",");
    Err(bad_input(match &request.here {
        Some(machine) => format!("`{asked}` does not match this machine, which is `{}`", machine.name),
        None if asked.is_empty() => {
            "the fleet has no machine yet; see `llmfleet fleet invite`, or add --here".into()
        }
        None => format!("no machine matches `{asked}`; see `llmfleet fleet list`"),
    }))
}

/// A variant that cannot be found now would fail every night.
async fn schedule(request: SweepRequest, connection: &mut Connection, json: bool) -> Result<ExitCode> {
    for subject in &request.subjects {
        if let Pinned::Failed(failure) = &subject.pinned {
            anyhow::bail!(
                "the plan was not scheduled, since {} fails: {}",
                subject.variant.key,
                failure.cause
            );
        }
    }
    let recurring: Recurring = connection.ask(&Call::Schedule(Box::new(request))).await?;
    if json {
        output::json(&recurring)?;
    } else {
        output::paragraph(&views::recurrence(&recurring))?;
        let name = shell_word(&recurring.name);
        output::next_step(&format!(
            "`--once` runs it now, and `llmfleet sweep unschedule {name}` ends its turns."
        ))?;
    }
    Ok(ExitCode::SUCCESS)
}

async fn survey(context: &Context, request: &mut SweepRequest) -> Result<Station> {
    let station = context.station().await?;
    station.machine.runtimes.iter().filter_map(|offer| offer.problem.as_ref()).for_each(output::warn);
    request.here = Some(station.machine.clone());
    Ok(station)
}

/// A variant that cannot be pinned goes on with its cause, to be stored as a failure.
async fn pin(subjects: &mut [Subject], context: &Context) -> Result<()> {
    let (library, progress) = (context.library(), ProgressLine::new());
    let sink = progress.sink();
    let unpinned: Vec<_> =
        subjects.iter_mut().filter(|subject| subject.variant.endpoint().is_none()).collect();
    let will_hash = |subject: &&mut Subject| {
        matches!(subject.variant.source, Source::File { .. } | Source::Hub { path: Some(_), .. })
            && library.pinned(&subject.variant).is_none()
    };
    let say_waiting = || progress.keep("Waiting for a speed measurement to end.");
    let _hashing =
        if unpinned.iter().any(will_hash) { Some(HostLock::shared(say_waiting).await?) } else { None };
    let pin_one = async |subject: &mut Subject| {
        let pinned = library.pin_with_progress(&subject.variant, &sink).await;
        subject.pinned = pinned.map_or_else(|error| Pinned::Failed(Failure::new(error)), Pinned::Weights);
        label_by_header(subject).into_iter().for_each(|news| progress.keep(&format!("warning: {news}")));
    };
    stream::iter(unpinned).for_each_concurrent(PINS_AT_ONCE, pin_one).await;
    Ok(())
}

/// Gives a variant its file's own quantization where its label says nothing, or something else. Makers name
/// their mixes freely, so only another bit width counts as that.
fn label_by_header(subject: &mut Subject) -> Option<String> {
    let real = subject.weights()?.facts.quant.clone()?;
    let variant = &mut subject.variant;
    let bits = |quant| {
        Some(tier_of(quant).replace("bf", "").replace("fp", "").replace("bit", ""))
            .filter(|bits| bits.parse::<u8>().is_ok())
    };
    let is_wrong = bits(&variant.quant).zip(bits(&real)).is_some_and(|(said, found)| said != found);
    let news = is_wrong.then(|| {
        format!("{} is labelled {} and its file is {real}; results say {real}", variant.key, variant.quant)
    });
    if is_wrong || variant.quant == UNKNOWN_QUANT {
        (variant.tier, variant.quant) = (tier_of(&real).into(), real);
    }
    news
}

/// The controller opens no path of the operator's, and agents may have none of them.
async fn hand_over_local_files(
    request: &SweepRequest,
    coverage: &Coverage,
    connection: &Connection,
    context: &Context,
) -> Result<()> {
    let (library, progress) = (context.library(), ProgressLine::new());
    let wanted: HashSet<_> =
        coverage.required_gaps().flat_map(|(line, _)| line.series.variant_keys()).collect();
    let subjects = request
        .subjects
        .iter()
        .filter(|subject| request.plan.schedule.is_some() || wanted.contains(&subject.variant.key));
    for weights in subjects.filter_map(Subject::weights) {
        llmfleet_blobs::upload(connection.channel(), weights, &library, &progress.sink()).await?;
    }
    Ok(())
}

fn detach(status: &SweepStatus, json: bool) -> Result<ExitCode> {
    if json {
        output::json(status)?;
    } else {
        let id = status.id.short();
        output::paragraph(&format!("Sweep {id} has started: {}.", views::sweep_progress(status)))?;
        output::next_step(&format!(
            "`llmfleet sweep show {id}` tells how it went, and `--follow` waits for its end."
        ))?;
    }
    Ok(ExitCode::SUCCESS)
}

async fn follow_and_report(
    id: SweepId,
    again: &str,
    connection: &mut Connection,
    context: &Context,
) -> Result<ExitCode> {
    if follow::watch_fleet(id, connection).await? {
        return report(id, again, connection, context).await;
    }
    output::say(format_args!("The sweep goes on. `llmfleet sweep cancel {}` stops it.", id.short()));
    Ok(ExitCode::from(exit::INTERRUPTED))
}

async fn report(
    id: SweepId,
    again: &str,
    connection: &mut Connection,
    context: &Context,
) -> Result<ExitCode> {
    let SweepReport { status, results, rest } = connection.ask(&Call::SweepReport(id)).await?;
    let mut rows: Vec<Row> =
        results.into_iter().map(Row::of_result).chain(rest.lines.iter().flat_map(Row::of_line)).collect();
    Row::add_speedups(&mut rows);
    let has_figures = rows.iter().any(|row| row.status.is_covered());
    let has_gaps = rows.iter().any(|row| row.status.is_gap());
    if context.json {
        output::json(&rows)?;
    } else {
        views::results::show(&rows)?;
        let ending = match status.end {
            Some(SweepEnd::Finished) => String::new(),
            Some(end) => format!(" ({end})"),
            None => format!(" (running{})", status.waiting.map(|why| format!("; {why}")).unwrap_or_default()),
        };
        output::paragraph(&format!("Sweep {}{ending}: {}.", id.short(), status.tally))?;
        output::next_step(&match (status.end, has_gaps) {
            (None, _) => format!("`llmfleet sweep show {} --follow` waits for its end.", id.short()),
            (_, true) => format!("`{again}` measures what failed or is left."),
            _ => "`llmfleet results --detail` shows every figure and its stamp, and `llmfleet models list` what else \
                  could be measured."
                .into(),
        })?;
    }
    Ok(exit_code(status.end.is_none() || (has_figures && !has_gaps)))
}
