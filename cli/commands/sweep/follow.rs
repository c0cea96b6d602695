//! Showing a sweep's progress until it ends.

use crate::connection::{Connection, explain, is_lost};
use crate::output::ProgressLine;
use crate::signals::stop_signal;
use crate::views::{load::LiveView, sweep_progress};
use anyhow::Result;
use llmfleet_agent::{Station, serve_sweep};
use llmfleet_analysis::status::SweepStatus;
use llmfleet_common::{Progress, SweepId, SweepRequest};
use llmfleet_proto::{Call, Operator, from_json};
use std::collections::HashSet;
use std::io::{IsTerminal, stderr};
use std::time::Duration;
use tokio_util::sync::CancellationToken;
use tonic::Status;

const RECONNECT_PERIOD: Duration = Duration::from_secs(1);
const WHY_REPEATED: &str = "This takes longer than announced: a speed that differs from earlier sweeps is measured \
    a second time, to tell a change from noise.";

/// Runs the sweep on an agent of this command's own. Returns whether the user interrupted it.
pub(super) async fn measure_here(
    request: SweepRequest,
    station: Station,
    connection: &mut Connection,
) -> Result<bool> {
    let (id, interrupt, done) = (request.id, stop_signal()?, CancellationToken::new());
    let agent = serve_sweep(station, id, connection.channel(), done.clone());
    let submit = Call::Submit(Box::new(request));
    let follow = async {
        let mut display = Display::new(false);
        loop {
            connection.ask::<SweepStatus>(&submit).await?;
            match interrupt.run_until_cancelled(display.watch(id, &mut connection.operator)).await {
                Some(Ok(())) => break,
                // Another command was the controller, and has ended.
                Some(Err(status)) if is_lost(&status) => {}
                Some(Err(status)) => return Err(explain(status)),
                None => {
                    cancel(id, connection).await?;
                    break;
                }
            }
        }
        done.cancel();
        Ok(())
    };
    tokio::try_join!(follow, async { Ok(agent.await?) })?;
    Ok(interrupt.is_cancelled())
}

/// Waits until the sweep has scored the answers that it has.
pub(super) async fn cancel(id: SweepId, connection: &mut Connection) -> Result<SweepStatus> {
    let status: SweepStatus = connection.ask(&Call::Cancel(id)).await?;
    if status.ended_at.is_some() {
        return Ok(status);
    }
    Display::new(false).watch(id, &mut connection.operator).await.map_err(explain)?;
    connection.ask(&Call::Cancel(id)).await
}

/// Returns false if the user stopped watching before the sweep ended.
pub(super) async fn watch_fleet(id: SweepId, connection: &mut Connection) -> Result<bool> {
    let mut display = Display::new(true);
    let watch = async {
        loop {
            match display.watch(id, &mut connection.operator).await {
                // Taking the home's lock here would keep the controller from starting again.
                Err(status) if is_lost(&status) => {
                    display.line.show(&Progress::step("waiting for the controller"))
                }
                outcome => return outcome.map_err(explain),
            }
            tokio::time::sleep(RECONNECT_PERIOD).await;
        }
    };
    Ok(stop_signal()?.run_until_cancelled(watch).await.transpose()?.is_some())
}

struct Display {
    line: ProgressLine,
    names_machines: bool,
    told: HashSet<String>,
    live: LiveView,
}

impl Display {
    fn new(names_machines: bool) -> Self {
        Self { line: ProgressLine::new(), names_machines, told: HashSet::new(), live: LiveView::default() }
    }

    async fn watch(&mut self, id: SweepId, operator: &mut Operator) -> Result<(), Status> {
        let mut statuses = operator.watch(id).await?;
        while let Some(document) = statuses.message().await? {
            let status: SweepStatus = from_json(&document.json)?;
            if status.ended_at.is_some() {
                return Ok(());
            }
            self.show(status);
        }
        Err(Status::unavailable("the controller has stopped"))
    }

    fn show(&mut self, status: SweepStatus) {
        // The report is about to tell them anyway.
        for failure in status.failures.iter().filter(|_| status.tally.left > 0) {
            if self.told.insert(failure.clone()) {
                self.line.keep(&format!("failed: {failure}"));
            }
        }
        if status.suspects > 0 && self.told.insert(WHY_REPEATED.into()) {
            self.line.keep(WHY_REPEATED);
        }
        self.line.overall(&sweep_progress(&status));
        let others = status.activities.len().saturating_sub(1);
        match (status.waiting, status.activities.into_iter().next()) {
            (Some(why), _) => self.line.show(&Progress::step(format!("waiting: {why}"))),
            (None, Some(mut first)) => {
                // A log gets one line for a level, and not one for each look at it.
                if let Some(live) = first.progress.load.take().filter(|_| stderr().is_terminal()) {
                    let level = first.progress.activity.rsplit('_').next().unwrap_or_default();
                    self.line.overall(&format!("{level}, {} s", live.seconds));
                    first.progress.activity = self.live.line(&live);
                }
                if self.names_machines {
                    let others = if others > 0 { format!(" and {others} more") } else { String::new() };
                    first.progress.activity =
                        format!("{}{others}: {}", first.machine, first.progress.activity);
                }
                self.line.show(&first.progress);
            }
            (None, None) => {}
        }
    }
}
