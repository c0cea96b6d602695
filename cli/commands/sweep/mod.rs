//! `sweep`: measures what is missing.

mod follow;
mod manage;
mod preview;
mod report;
pub(crate) mod rescore;
mod subjects;
mod until;

use crate::connection::{Connection, await_fleet};
use crate::context::Context;
use crate::failure::{bad_input, exit_code};
use crate::output::{self};
use crate::scope::Scope;
use anyhow::Result;
use jiff::Timestamp;
use llmfleet_agent::Station;
use llmfleet_analysis::coverage::{Coverage, Remedy};
use llmfleet_analysis::status::{Overview, SweepStatus};
use llmfleet_common::text::shell_word;
use llmfleet_common::{Attachment, Pinned, SweepRequest};
use llmfleet_proto::Call;
pub(crate) use preview::download_bytes;
pub(crate) use report::retry_command;
use report::{detach, follow_fleet, schedule};
use std::process::ExitCode;
use std::time::{Duration, Instant};
use subjects::hand_over_local_files;
pub(crate) use subjects::pin;

const JOINING_TIME: Duration = Duration::from_secs(5);

#[derive(clap::Args)]
#[command(after_help = "Examples:
  llmfleet sweep quick
  llmfleet sweep --model qwen3.5-4b --prompt 256,4096 --gen 128 --dry-run
  llmfleet sweep --variant 'smollm2-135m-q*' --suite gsm8k --limit 200
  llmfleet sweep --variant 'smollm2-135m-q*' --divergence smollm2-135m-f16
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

#[derive(Default, clap::Args)]
pub(crate) struct Launch {
    /// Show the cells, the download and a time estimate, and measure nothing
    #[arg(long)]
    dry_run: bool,
    /// Agree to a download of more than 2 GB, and to a cost of more than $1
    #[arg(long, short)]
    yes: bool,
    /// End the sweep before hosted models cost more than this
    #[arg(long, value_name = "USD", value_parser = llmfleet_registry::parse_dollars)]
    budget: Option<f64>,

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
    let mut chosen = args.scope.choose(context, true).await?;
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
    let left_out = std::mem::take(&mut chosen.left_out);
    left_out.iter().for_each(output::warn);
    let is_watched = !(args.launch.detach || args.launch.dry_run || chosen.plan.schedule.is_some());
    let code = Connection::with(context, async |connection| {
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
        args.launch.attach(chosen.attachments, connection).await?;
        Box::pin(args.launch.start(request, args.here, &overview, &again, connection, context)).await
    })
    .await?;
    if left_out.is_empty() || !is_watched || code != ExitCode::SUCCESS {
        return Ok(code);
    }
    anyhow::bail!("{}; then run this again", left_out.join("\n"))
}

/// Gives the first agent, which a script may have just put in the background, the time to connect.
pub(crate) async fn await_machines(connection: &mut Connection, needs_one: bool) -> Result<Overview> {
    let started = Instant::now();
    loop {
        let overview: Overview = connection.ask(&Call::Overview).await?;
        if !needs_one || !overview.serves_fleet || overview.machines > 0 || started.elapsed() > JOINING_TIME {
            return Ok(overview);
        }
        tokio::time::sleep(JOINING_TIME / 50).await;
    }
}

/// What became of a sweep.
pub(crate) enum Launched {
    /// It was only previewed, or goes on without this command, and the user knows.
    Told(ExitCode),
    Ended {
        was_interrupted: bool,
    },
}

impl Launch {
    pub(crate) fn detaches(&self) -> bool {
        self.detach
    }

    /// Hands over what the sweep's tasks name.
    pub(crate) async fn attach(
        &self,
        attachments: Vec<Attachment>,
        connection: &mut Connection,
    ) -> Result<()> {
        for attachment in attachments {
            if attachment.0.len() > Attachment::MAX_BYTES {
                let (size, most) = (attachment.0.len() >> 20, Attachment::MAX_BYTES >> 20);
                return Err(bad_input(format!(
                    "a suite or a file of prompts has {size} MB, and the limit is {most}; split it"
                )));
            }
            if !self.dry_run {
                connection.ask::<()>(&Call::Attach(attachment)).await?;
            }
        }
        Ok(())
    }

    /// `again` is the command that measures what this sweep leaves.
    pub(crate) async fn start(
        &self,
        request: SweepRequest,
        here: bool,
        overview: &Overview,
        again: &str,
        connection: &mut Connection,
        context: &Context,
    ) -> Result<ExitCode> {
        let (id, publish) = (request.id, request.plan.publish.clone());
        let launched = self.measure(request, here, overview, again, connection, context).await?;
        let publish = publish.filter(|_| matches!(launched, Launched::Ended { was_interrupted: false }));
        let code = launched.report(id, again, connection, context).await?;
        if let Some(wanted) = publish {
            super::export::pages::publish(&wanted, connection, context).await?;
        }
        Ok(code)
    }

    /// [`Self::start`], without the report at its end.
    pub(crate) async fn measure(
        &self,
        mut request: SweepRequest,
        here: bool,
        overview: &Overview,
        again: &str,
        connection: &mut Connection,
        context: &Context,
    ) -> Result<Launched> {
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
        request.plan.budget_usd = self.budget.or(request.plan.budget_usd);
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

        let download = download_bytes(&request, &coverage, station.as_ref(), context).await;
        if self.dry_run {
            preview::show(&coverage, download, again, context.json)?;
            return Ok(Launched::Told(exit_code(
                request.subjects.iter().all(|subject| !matches!(subject.pinned, Pinned::Failed(_))),
            )));
        }
        output::confirm_download(download, self.yes)?;
        preview::confirm_cost(&coverage, request.plan.budget_usd, self.yes)?;
        if station.is_none() {
            hand_over_local_files(&request, &coverage, connection, context).await?;
        }
        request.started_at = Timestamp::now();
        if recurs {
            return schedule(request, connection, context.json).await.map(Launched::Told);
        }
        if self.detach {
            return detach(&connection.ask(&Call::Submit(Box::new(request))).await?, context.json)
                .map(Launched::Told);
        }
        preview::announce(&coverage, download);
        let id = request.id;
        let was_interrupted = match station {
            Some(station) => Box::pin(follow::measure_here(request, station, connection)).await?,
            None => {
                connection.ask::<SweepStatus>(&Call::Submit(Box::new(request))).await?;
                return follow_fleet(id, connection).await;
            }
        };
        Ok(Launched::Ended { was_interrupted })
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

async fn survey(context: &Context, request: &mut SweepRequest) -> Result<Station> {
    let station = context.station().await?;
    station.machine.runtimes.iter().filter_map(|offer| offer.problem.as_ref()).for_each(output::warn);
    request.here = Some(station.machine.clone());
    Ok(station)
}
