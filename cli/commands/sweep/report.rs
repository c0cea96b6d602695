//! What `sweep` says once it has handed its sweep over, or seen it end.

use super::{Launched, follow};
use crate::connection::Connection;
use crate::context::Context;
use crate::failure::exit_code;
use crate::output::{self};
use crate::views;
use anyhow::Result;
use llmfleet_analysis::coverage::Status;
use llmfleet_analysis::load::LoadSummary;
use llmfleet_analysis::results::Row;
use llmfleet_analysis::status::{Recurring, SweepReport, SweepStatus};
use llmfleet_analysis::tasks::TaskResult;
use llmfleet_common::text::{dollars, shell_word};
use llmfleet_common::{Pinned, SweepEnd, SweepId, SweepRequest, exit};
use llmfleet_proto::Call;
use std::process::ExitCode;

pub(crate) fn retry_command(id: SweepId) -> String {
    format!("llmfleet sweep retry {}", id.short())
}

/// A variant that cannot be found now would fail every night.
pub(super) async fn schedule(
    request: SweepRequest,
    connection: &mut Connection,
    json: bool,
) -> Result<ExitCode> {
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

pub(super) fn detach(status: &SweepStatus, json: bool) -> Result<ExitCode> {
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

pub(super) async fn follow_and_report(
    id: SweepId,
    again: &str,
    connection: &mut Connection,
    context: &Context,
) -> Result<ExitCode> {
    follow_fleet(id, connection).await?.report(id, again, connection, context).await
}

pub(super) async fn follow_fleet(id: SweepId, connection: &mut Connection) -> Result<Launched> {
    if follow::watch_fleet(id, connection).await? {
        return Ok(Launched::Ended { was_interrupted: false });
    }
    output::say(format_args!("The sweep goes on. `llmfleet sweep cancel {}` stops it.", id.short()));
    Ok(Launched::Told(ExitCode::from(exit::INTERRUPTED)))
}

impl Launched {
    pub(super) async fn report(
        self,
        id: SweepId,
        again: &str,
        connection: &mut Connection,
        context: &Context,
    ) -> Result<ExitCode> {
        match self {
            Self::Told(code) => Ok(code),
            Self::Ended { was_interrupted } => {
                let code = report(id, again, connection, context).await?;
                Ok(if was_interrupted { ExitCode::from(exit::INTERRUPTED) } else { code })
            }
        }
    }
}

pub(super) async fn report(
    id: SweepId,
    again: &str,
    connection: &mut Connection,
    context: &Context,
) -> Result<ExitCode> {
    let SweepReport { status, results, tasks, rest } = connection.ask(&Call::SweepReport(id)).await?;
    let mut rows: Vec<Row> =
        results.into_iter().map(Row::of_result).chain(rest.lines.iter().flat_map(Row::of_line)).collect();
    Row::add_speedups(&mut rows);
    let lost_requests = tasks.iter().filter_map(TaskResult::load).any(LoadSummary::falls_short);
    let mut summaries = tasks.iter().filter_map(TaskResult::quality);
    let is_unjudged = summaries.any(|summary| summary.score.is_none() && summary.outcomes.no_verdict > 0);
    let others = views::tasks::Tasks::new(tasks, &rest);
    let statuses = || rows.iter().map(|row| row.status).chain(others.statuses());
    let (has_figures, has_gaps) = (statuses().any(Status::is_covered), statuses().any(Status::is_gap));
    if context.json {
        let speed = rows.iter().map(serde_json::to_value).collect::<Result<Vec<_>, _>>()?;
        output::json(&[speed, others.rows()?].concat())?;
    } else {
        if !rows.is_empty() {
            views::results::show(&rows)?;
        }
        others.show()?;
        let spent = if status.spent_usd > 0.0 {
            format!(", for {}", dollars(status.spent_usd))
        } else {
            String::new()
        };
        let ending = match status.end {
            Some(SweepEnd::Finished) => String::new(),
            Some(end) => format!(" ({end})"),
            None => format!(" (running{})", status.waiting.map(|why| format!("; {why}")).unwrap_or_default()),
        };
        output::paragraph(&format!("Sweep {}{ending}: {}{spent}.", id.short(), status.tally))?;
        output::next_step(&match (status.end, has_gaps) {
            (None, _) => format!("`llmfleet sweep show {} --follow` waits for its end.", id.short()),
            (_, true) => format!("`{again}` measures what failed or is left."),
            _ if is_unjudged => {
                "no verdict could be read, so a score is missing; name a stronger `--judge`.".into()
            }
            _ if rows.is_empty() => others.next_step(),
            _ => "`llmfleet compare` ranks these, `llmfleet changes` holds them against earlier sweeps, and \
                  `llmfleet results --detail` has every figure."
                .into(),
        })?;
    }
    Ok(exit_code(status.end.is_none() || (has_figures && !has_gaps && !lost_requests && !is_unjudged)))
}
