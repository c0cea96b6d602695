//! The subcommands of `sweep`.

use super::Launch;
use super::report::{follow_and_report, report, retry_command};
use crate::connection::Connection;
use crate::context::Context;
use crate::failure::bad_input;
use crate::output::{self, Column, Table, local_time, rough_duration};
use crate::views::{recurrence, sweep_progress};
use anyhow::Result;
use jiff::Timestamp;
use llmfleet_analysis::status::{JobEntry, Overview, Recurring, SweepStatus};
use llmfleet_common::{Plan, SweepRequest};
use llmfleet_proto::Call;
use std::process::ExitCode;

const SWEEPS_LISTED: usize = 20;

#[derive(clap::Subcommand)]
pub(super) enum Action {
    /// List sweeps, newest last
    #[command(after_help = "Example:\n  llmfleet sweep list")]
    List {
        /// Not only the last 20
        #[arg(long)]
        all: bool,
    },
    /// Show a sweep's results and gaps
    #[command(after_help = "Example:\n  llmfleet sweep show --follow")]
    Show {
        #[command(flatten)]
        which: Which,
        /// Wait for its end first
        #[arg(long, short)]
        follow: bool,
    },
    /// Show a sweep's jobs, with the end of the runtime's log for each that failed
    #[command(after_help = "Example:\n  llmfleet sweep logs 5f3a9c21")]
    Logs(Which),
    /// Stop a sweep, keeping what it has measured
    #[command(after_help = "Example:\n  llmfleet sweep cancel 5f3a9c21")]
    Cancel(Which),
    /// List the plans that recur
    #[command(after_help = "Example:\n  llmfleet sweep schedules")]
    Schedules,
    /// Stop a plan from recurring
    #[command(after_help = "Example:\n  llmfleet sweep unschedule night")]
    Unschedule {
        /// The plan's name
        name: String,
    },
    /// Measure what a sweep failed or left
    #[command(after_help = "Example:\n  llmfleet sweep retry --until 07:00")]
    Retry {
        #[command(flatten)]
        which: Which,
        #[command(flatten)]
        launch: Launch,
    },
}

#[derive(clap::Args)]
pub(super) struct Which {
    /// An id from `sweep list`, a plan's name, or `last` [default: last]
    #[arg(value_name = "SWEEP")]
    sweep: Option<String>,
}

impl Which {
    /// The newest that is meant, after any earlier ones that still run.
    async fn candidates(&self, connection: &mut Connection) -> Result<(Vec<SweepStatus>, SweepStatus)> {
        let named = self.sweep.clone().filter(|text| text != "last");
        let mut sweeps: Vec<_> = connection.ask(&Call::Sweeps { named, last: 1 }).await?;
        let newest = sweeps.pop().ok_or_else(|| match &self.sweep {
            Some(text) => bad_input(format!("there is no sweep `{text}`; see `llmfleet sweep list`")),
            None => bad_input("there has been no sweep yet; try `llmfleet sweep quick`"),
        })?;
        Ok((sweeps, newest))
    }

    async fn find(&self, connection: &mut Connection) -> Result<SweepStatus> {
        Ok(self.candidates(connection).await?.1)
    }
}

pub(super) async fn run(action: Action, context: &Context) -> Result<ExitCode> {
    Connection::with(context, async |connection| {
        match action {
            Action::List { all } => {
                let last = if all || context.json { usize::MAX } else { SWEEPS_LISTED };
                list(&connection.ask::<Vec<_>>(&Call::Sweeps { named: None, last }).await?, context.json)?;
            }
            Action::Show { which, follow } => {
                let SweepStatus { id, end, .. } = which.find(connection).await?;
                if follow && end.is_none() && !connection.is_own() {
                    return follow_and_report(id, &retry_command(id), connection, context).await;
                }
                return report(id, &retry_command(id), connection, context).await;
            }
            Action::Logs(which) => {
                let status = which.find(connection).await?;
                logs(&status, &connection.ask::<Vec<_>>(&Call::SweepJobs(status.id)).await?, context.json)?;
            }
            Action::Cancel(which) => {
                let (earlier, newest) = which.candidates(connection).await?;
                let running = || earlier.iter().chain([&newest]).filter(|status| status.end.is_none());
                if which.sweep.is_none() && running().count() > 1 {
                    return Err(bad_input("several sweeps are running; name one from `llmfleet sweep list`"));
                }
                let id = running().next_back().unwrap_or(&newest).id;
                let status = super::follow::cancel(id, connection).await?;
                if context.json {
                    output::json(&status)?;
                } else {
                    output::paragraph(&format!(
                        "Sweep {} has ended ({}): {}.",
                        id.short(),
                        state(&status),
                        status.tally
                    ))?;
                    output::next_step(&format!("`{}` measures what it left.", retry_command(id)))?;
                }
            }
            Action::Schedules => schedules(&connection.ask::<Vec<_>>(&Call::Schedules).await?, context.json)?,
            Action::Unschedule { name } => {
                let removed: Recurring = connection.ask(&Call::Unschedule(name)).await?;
                if context.json {
                    output::json(&removed)?;
                } else {
                    output::paragraph(&format!(
                        "{} recurs no more. A sweep of it that is running goes on.",
                        removed.name
                    ))?;
                }
            }
            Action::Retry { which, launch } => {
                let id = which.find(connection).await?.id;
                let overview: Overview = connection.ask(&Call::Overview).await?;
                let first: SweepRequest = connection.ask(&Call::SweepRequest(id)).await?;
                let here = first.here.is_some();
                return Box::pin(launch.start(
                    retried(first),
                    here,
                    &overview,
                    &retry_command(id),
                    connection,
                    context,
                ))
                .await;
            }
        }
        Ok(ExitCode::SUCCESS)
    })
    .await
}

/// What was too old for the first sweep is too old for this one, and what that one measured is not.
fn retried(first: SweepRequest) -> SweepRequest {
    let mut plan = Plan { schedule: None, until: None, ..first.plan };
    let since_first = Timestamp::now().duration_since(first.started_at).as_secs().max(0).unsigned_abs() + 1;
    plan.max_age_s =
        if first.rerun { Some(0) } else { plan.max_age_s }.map(|age| age.saturating_add(since_first));
    SweepRequest::new(plan, first.subjects.into_iter().map(|subject| subject.variant), false)
}

fn state(status: &SweepStatus) -> String {
    match (status.end, &status.waiting) {
        (Some(end), _) => end.to_string(),
        (None, Some(_)) => "waiting".into(),
        (None, None) => "running".into(),
    }
}

fn list(sweeps: &[SweepStatus], json: bool) -> Result<()> {
    if json {
        return output::json(&sweeps);
    }
    if sweeps.is_empty() {
        output::paragraph("There has been no sweep yet.")?;
        return output::next_step("`llmfleet sweep quick` measures a small model.");
    }
    let mut table = Table::new(["sweep", "plan", "started", "state", "cells"].map(Column::text));
    for status in sweeps {
        let cells = if status.end.is_some() { status.tally.to_string() } else { sweep_progress(status) };
        let name = status.name.clone().unwrap_or_else(|| "-".into());
        table.row([status.id.short(), name, local_time(status.started_at), state(status), cells]);
    }
    output::print(table)?;
    output::next_step(
        "`llmfleet sweep show SWEEP` has its results, and `llmfleet sweep logs SWEEP` its jobs.",
    )
}

fn schedules(schedules: &[Recurring], json: bool) -> Result<()> {
    if json {
        return output::json(&schedules);
    }
    schedules.iter().try_for_each(|recurring| output::paragraph(&recurrence(recurring)))?;
    if schedules.is_empty() {
        output::paragraph("No plan recurs.")?;
    }
    output::next_step(
        "`llmfleet sweep PLAN` makes a plan with a `schedule` recur, or replaces the one of its name.",
    )
}

fn logs(status: &SweepStatus, jobs: &[JobEntry], json: bool) -> Result<()> {
    if json {
        return output::json(&jobs);
    }
    for job in jobs {
        let cause = job.outcome.failure().map(|failure| format!(": {}", failure.cause)).unwrap_or_default();
        let outcome = format!("{}{cause}", job.outcome.word());
        let took =
            rough_duration(job.ended_at.duration_since(job.started_at).as_secs().max(0).unsigned_abs());
        output::note(
            &local_time(job.started_at),
            &format!("{}: {}, {took}, {outcome}", job.machine, job.series),
        )?;
        if let Some(tail) = job.outcome.failure().and_then(|failure| failure.log_tail.as_ref()) {
            output::log_tail(tail)?;
        }
    }
    for activity in &status.activities {
        output::note("now", &format!("{}: {}", activity.machine, activity.progress.activity))?;
    }
    if jobs.is_empty() && status.activities.is_empty() {
        output::paragraph(&format!("Sweep {} has run no job.", status.id.short()))?;
    }
    output::next_step("each machine keeps its runtimes' whole logs in the `logs` folder of its home.")
}
