//! What every agent does: stay connected, take a job, do it, and see its reports delivered.

use crate::job::{Bill, Work};
use crate::link::{Board, Duty, Link};
use crate::outbox::Outbox;
use crate::{Error, Station, logs};
use llmfleet_common::{Failure, Job, JobOutcome, LeaseId, METHOD_VERSION, News, Report, SweepId, Worker};
use llmfleet_proto::identity::Dialer;
use llmfleet_proto::{from_json, trace};
use std::cell::{Cell, RefCell};
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;
use tonic::transport::Channel;
use tracing::Instrument;

/// How long a stopping agent tries to deliver what it has.
const PARTING_TIME: Duration = Duration::from_secs(3);
const SIGNAL_SPREAD: Duration = Duration::from_secs(1);

pub(crate) struct Agent {
    pub board: Board,
    worker: Worker,
    outbox: Outbox,
    pauses: Cell<u32>,
    channel: RefCell<Option<Channel>>,
}

impl Agent {
    /// `last_job` is one from before a restart, whose reports are still in the outbox.
    pub(crate) fn new(
        station: &Station,
        sweep: Option<SweepId>,
        outbox: Outbox,
        last_job: Option<LeaseId>,
    ) -> Self {
        station.runtimes.reap_scratch();
        let board = Board {
            machine: watch::Sender::new(station.machine.clone()),
            duty: watch::Sender::new(last_job.map(|lease| Duty { lease, grant: None, keep: None })),
            activity: watch::Sender::default(),
            readiness: watch::Sender::default(),
            pulse: watch::Sender::default(),
        };
        Self {
            board,
            worker: Worker { machine: station.machine.id, sweep },
            outbox,
            pauses: Cell::new(0),
            channel: RefCell::default(),
        }
    }

    /// Runs `work` with the link and the deliveries beside it. A refusal by the controller ends it.
    pub(crate) async fn connected(
        &self,
        channel: Channel,
        dialer: Option<&Dialer>,
        work: impl Future<Output = Result<(), Error>>,
    ) -> Result<(), Error> {
        let run = dialer.map(Dialer::start_run).transpose()?.unwrap_or_default();
        self.channel.replace(Some(channel.clone()));
        let link = Link {
            board: &self.board,
            outbox: &self.outbox,
            channel: channel.clone(),
            sweep: self.worker.sweep,
            dialer,
            run,
        };
        tokio::select! {
            refusal = link.keep_up() => Err(refusal),
            refusal = self.outbox.deliver(channel, self.worker) => Err(refusal),
            outcome = work => outcome,
        }
    }

    pub(crate) async fn next_duty(&self) -> Duty {
        let mut duties = self.board.duty.subscribe();
        let duty = duties.wait_for(Option::is_some).await.ok().and_then(|duty| duty.clone());
        duty.expect("the board outlives its readers")
    }

    /// `None` for a job from before a restart, whose end is in the outbox already.
    pub(crate) async fn perform(
        &self,
        duty: &Duty,
        station: &Station,
        interrupt: &CancellationToken,
    ) -> Option<JobOutcome> {
        let grant = duty.grant.as_ref()?;
        let span = tracing::info_span!("agent job", machine = station.machine.name);
        trace::continue_in(&span, &grant.trace);
        Some(match from_json(&grant.json) {
            Ok(job) => self.do_job(duty.lease, &job, station, interrupt).instrument(span).await,
            Err(status) => JobOutcome::Failed(Failure::new(status.message())),
        })
    }

    /// Sees the job's reports delivered. An agent that is stopping then asks for no other job.
    pub(crate) async fn conclude(
        &self,
        lease: LeaseId,
        outcome: Option<JobOutcome>,
        stop: &CancellationToken,
    ) {
        let mut finish = std::pin::pin!(async {
            if let Some(outcome) = outcome {
                self.outbox.send(Report { lease, news: News::Ended(outcome) }).await;
            }
            self.outbox.finish_job().await;
        });
        if stop.run_until_cancelled(&mut finish).await.is_none() {
            tokio::time::timeout(PARTING_TIME, finish).await.ok();
        }
        if !stop.is_cancelled() {
            self.board.activity.send_replace(None);
            self.board.duty.send_replace(None);
        }
    }

    async fn do_job(
        &self,
        lease: LeaseId,
        job: &Job,
        station: &Station,
        stop: &CancellationToken,
    ) -> JobOutcome {
        if job.basis.method != METHOD_VERSION {
            let cause = "this agent measures by another method than the controller's; run one llmfleet version on both";
            return JobOutcome::Failed(Failure::new(cause));
        }
        // The controller has just been told of the change, and plans again.
        if !job.suits(&station.machine) || stop.is_cancelled() {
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
            worker: self.worker,
            channel: self.channel.borrow().clone().expect("jobs come over a connection"),
            outbox: &self.outbox,
            duty: self.board.duty.subscribe(),
            stop,
            progress: Arc::new(move |progress| _ = activity.send_replace(Some(progress))),
            log: &log,
            pauses: &self.pauses,
            bill: Bill::of(job),
        };
        let mut outcome = Box::pin(work.run()).await;
        // A cluster manager signals the runtime and the agent together, and that is no crash.
        if matches!(outcome, JobOutcome::Crashed(_))
            && tokio::time::timeout(SIGNAL_SPREAD, stop.cancelled()).await.is_ok()
        {
            outcome = JobOutcome::Stopped;
        }
        let cause = outcome.failure().map(|failure| format!(": {}", failure.cause)).unwrap_or_default();
        tracing::info!("{} is {}{cause}", job.series, outcome.word());
        outcome
    }
}
