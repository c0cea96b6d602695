//! The agent: it asks a controller for jobs, does them one at a time, and reports each run.

mod config;
mod job;
mod link;
mod logs;
mod outbox;
mod pause;
mod rounds;
mod station;

pub use station::Station;

use job::Work;
use link::{Board, Duty, Link};
use llmfleet_common::{Failure, FileError, Job, JobOutcome, LeaseId, METHOD_VERSION, News, Report, SweepId};
use llmfleet_process::FileLock;
use llmfleet_proto::from_json;
use outbox::Outbox;
use std::cell::Cell;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::watch;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;
use tonic::transport::Channel;

/// How long a stopping agent tries to deliver what it has.
const PARTING_TIME: Duration = Duration::from_secs(3);
/// How often an idle agent looks for a new driver, runtime or setting.
const SURVEY_PERIOD: Duration = Duration::from_secs(300);

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    File(#[from] FileError),
    #[error(transparent)]
    Config(#[from] llmfleet_registry::Invalid),
    #[error(transparent)]
    Runtimes(#[from] llmfleet_runtimes::Error),
    #[error(transparent)]
    Outbox(#[from] llmfleet_journal::Error),
    #[error("an agent is already running in {}; stop it, or give this one another --home", .0.display())]
    AlreadyRunning(PathBuf),
    /// In the controller's words.
    #[error("{0}")]
    Refused(String),
}

pub struct Agent {
    station: Station,
    /// The only sweep that it serves, where it runs inside a command.
    sweep: Option<SweepId>,
    outbox: Outbox,
    board: Board,
    _lock: Option<FileLock>,
}

impl Agent {
    /// An agent inside a command, with that command's keys and `localhost`.
    pub fn for_sweep(station: Station, sweep: SweepId) -> Self {
        Self::new(station, Some(sweep), Outbox::in_memory(), None, None)
    }

    /// The home's one agent of a fleet.
    pub fn for_fleet(station: Station) -> Result<Self, Error> {
        let folder = station.home.agent();
        let lock = FileLock::try_take(folder.join("lock"))?;
        let lock = lock.ok_or_else(|| Error::AlreadyRunning(station.home.root().into()))?;
        let (outbox, last_job) = Outbox::on_disk(&folder.join("outbox"))?;
        Ok(Self::new(station, None, outbox, last_job, Some(lock)))
    }

    fn new(
        station: Station,
        sweep: Option<SweepId>,
        outbox: Outbox,
        last_job: Option<LeaseId>,
        lock: Option<FileLock>,
    ) -> Self {
        let board = Board {
            machine: watch::Sender::new(station.machine.clone()),
            duty: watch::Sender::new(last_job.map(|lease| Duty { lease, job_json: None, keep: None })),
            activity: watch::Sender::default(),
            readiness: watch::Sender::default(),
            has_work: watch::Sender::default(),
        };
        Self { station, sweep, outbox, board, _lock: lock }
    }

    /// Works until `stop` is cancelled, or the controller refuses it. `channel` must connect again by itself.
    pub async fn run(self, channel: Channel, stop: CancellationToken) -> Result<(), Error> {
        let link = Link { board: &self.board, channel: channel.clone(), sweep: self.sweep };
        tokio::select! {
            refusal = link.keep_up() => Err(refusal),
            refusal = self.outbox.deliver(channel, self.station.machine.id) => Err(refusal),
            () = self.work(&stop) => Ok(()),
        }
    }

    async fn work(&self, stop: &CancellationToken) {
        let (mut duties, pauses) = (self.board.duty.subscribe(), Cell::new(0));
        while !stop.is_cancelled() {
            let duty = tokio::select! {
                duty = duties.wait_for(Option::is_some) => duty.ok().and_then(|duty| duty.clone()),
                () = sleep(SURVEY_PERIOD) => None,
                () = stop.cancelled() => return,
            };
            let fresh = self.survey_again().await;
            let Some(Duty { lease, job_json, .. }) = duty else { continue };
            let outcome = match job_json.map(|json| from_json::<Job>(&json)) {
                Some(Ok(job)) => Some(
                    self.do_job(lease, &job, fresh.as_ref().unwrap_or(&self.station), stop, &pauses).await,
                ),
                Some(Err(status)) => Some(JobOutcome::Failed(Failure::new(status.message()))),
                None => None,
            };
            let mut finish = std::pin::pin!(async {
                if let Some(outcome) = outcome {
                    self.outbox.send(Report { lease, news: News::Ended(outcome) }).await;
                }
                self.outbox.finish_job().await;
            });
            if stop.run_until_cancelled(&mut finish).await.is_none() {
                timeout(PARTING_TIME, finish).await.ok();
            }
            // An agent that is stopping does not ask for more.
            if !stop.is_cancelled() {
                self.board.activity.send_replace(None);
                self.board.duty.send_replace(None);
            }
        }
    }

    /// A fleet's agent runs for months, and must not stamp results with what it saw at its start.
    async fn survey_again(&self) -> Option<Station> {
        if self.sweep.is_some() {
            return None;
        }
        let surveyed = Station::survey(&self.station.home, Some(self.station.machine.name.clone())).await;
        let station = surveyed.inspect_err(|error| tracing::warn!("{error}")).ok()?;
        self.board
            .machine
            .send_if_modified(|told| std::mem::replace(told, station.machine.clone()) != station.machine);
        Some(station)
    }

    async fn do_job(
        &self,
        lease: LeaseId,
        job: &Job,
        station: &Station,
        stop: &CancellationToken,
        pauses: &Cell<u32>,
    ) -> JobOutcome {
        if job.basis.method != METHOD_VERSION {
            let cause = "this agent measures by another method than the controller's; run one llmfleet version on both";
            return JobOutcome::Failed(Failure::new(cause));
        }
        // The controller has just been told, and plans again.
        if !job.suits(&station.machine) {
            return JobOutcome::Stopped;
        }
        tracing::info!("starting {}", job.series);
        let log = logs::new_log(&station.home, &job.series, lease);
        self.outbox.start_job(lease, &log);
        let activity = self.board.activity.clone();
        let work = Work {
            lease,
            job,
            station,
            is_in_fleet: self.sweep.is_none(),
            outbox: &self.outbox,
            duty: self.board.duty.subscribe(),
            stop,
            progress: Arc::new(move |progress| _ = activity.send_replace(Some(progress))),
            log: &log,
            pauses,
        };
        let outcome = work.run().await;
        match outcome.failure() {
            Some(failure) => tracing::info!("{} failed: {}", job.series, failure.cause),
            None => tracing::info!("ended {}", job.series),
        }
        outcome
    }
}
