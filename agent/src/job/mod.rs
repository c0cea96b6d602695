//! Doing one job: fetch, load, measure, report.

mod answer;
mod bill;
mod divergence;
mod harness;
mod load;
mod measure;
mod tasks;
mod traffic;

pub(crate) use bill::Bill;

use crate::Station;
use crate::link::Duty;
use crate::outbox::Outbox;
use crate::rounds::{Load, Rounds};
use llmfleet_artifacts::LocalWeights;
use llmfleet_blobs::{PrepareError, Supplier};
use llmfleet_common::{
    Ending, Endpoint, Failure, Job, JobOutcome, LeaseId, News, Order, Placement, Progress, ProgressSink,
    Report, RoundNews, Settings, Shortfall, Stamp, Subject, Worker,
};
use llmfleet_conditions::{Watcher, Workload, check_room};
use llmfleet_inference::Client;
use llmfleet_process::HostLock;
use llmfleet_runtimes::{Capacity, Fault, Server, endpoint_target};
use std::cell::Cell;
use std::path::Path;
use tasks::Source;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;
use tonic::transport::Channel;

/// The error ends the job early.
type Flow<Value = ()> = Result<Value, JobOutcome>;

pub(crate) struct Work<'a> {
    pub lease: LeaseId,
    pub job: &'a Job,
    pub station: &'a Station,
    pub worker: Worker,
    pub channel: Channel,
    pub outbox: &'a Outbox,
    pub duty: watch::Receiver<Option<Duty>>,
    pub stop: &'a CancellationToken,
    pub progress: ProgressSink,
    pub log: &'a Path,
    pub pauses: &'a Cell<u32>,
    pub bill: Option<Bill>,
}

fn failed(cause: impl ToString) -> JobOutcome {
    JobOutcome::Failed(Failure::new(cause))
}

fn spills_off_the_gpu(server: &Server) -> bool {
    server.stamp().shortfalls.iter().any(|one| matches!(one, Shortfall::GpuPartlyUsed { .. }))
}

fn outcome_of(error: llmfleet_runtimes::Error) -> JobOutcome {
    use llmfleet_runtimes::Error::{Install, NoPythonIndex, Runtime, Weights};
    match &error {
        Runtime { fault: Fault::Crashed | Fault::PortTaken, .. } => JobOutcome::Crashed(error.failure()),
        Weights(cause) if cause.is_transient() => JobOutcome::Postponed(error.failure()),
        Install(cause) if cause.is_transient() => JobOutcome::Postponed(error.failure()),
        NoPythonIndex { .. } => JobOutcome::Postponed(error.failure()),
        _ => JobOutcome::Failed(error.failure()),
    }
}

impl Work<'_> {
    pub(crate) async fn run(&self) -> JobOutcome {
        let flow = match self.job.subject.variant.endpoint() {
            Some(endpoint) => self.charging(Box::pin(self.call_endpoint(endpoint))).await,
            // Boxed, since a debug build copies these large futures from frame to frame.
            None => Box::pin(self.serve_weights()).await,
        };
        flow.err().unwrap_or(JobOutcome::Done)
    }

    async fn call_endpoint(&self, endpoint: &Endpoint) -> Flow {
        let is_on_fleet = self.worker.sweep.is_none();
        let bound = is_on_fleet.then(|| self.station.bindings.apply(endpoint)).transpose().map_err(failed)?;
        let target = endpoint_target(bound.as_ref().unwrap_or(endpoint)).map_err(outcome_of)?;
        if is_on_fleet {
            // A server that is down now may be back later in the night.
            let client = Client::new(target.clone()).map_err(failed)?;
            let connected = self.until_stopped(Box::pin(client.connect())).await?;
            connected.map_err(|error| answer::outcome_of(&error, Failure::new(&error)))?;
        }
        let source = Source::Endpoint(target.clone());
        if self.has_speed_work() {
            let _alone =
                self.until_stopped(HostLock::exclusive(|| self.say_waiting())).await?.map_err(failed)?;
            let orders: Vec<_> = self.job.orders.iter().collect();
            Box::pin(self.measure(target, None, &orders, self.load_of(&source, None))).await?;
        }
        Box::pin(self.do_tasks(&source)).await
    }

    fn has_speed_work(&self) -> bool {
        !self.job.orders.is_empty() || self.job.is_preflight()
    }

    async fn serve_weights(&self) -> Flow {
        let for_draft = self.station.supplier.as_ref().map(Supplier::beside);
        let (weights, draft) = self.until_stopped(Box::pin(self.prepare(for_draft.as_ref()))).await??;
        if self.has_speed_work() {
            Box::pin(self.measure_weights(&weights, draft.as_ref())).await?;
        }
        Box::pin(self.do_tasks(&Source::Weights { files: &weights, draft: draft.as_ref() })).await
    }

    async fn measure_weights(&self, files: &LocalWeights, draft: Option<&LocalWeights>) -> Flow {
        let source = Source::Weights { files, draft };
        let _alone = self.until_stopped(HostLock::exclusive(|| self.say_waiting())).await?.map_err(failed)?;
        let mut left: Vec<&Order> = self.job.orders.iter().collect();
        for (index, &depth) in self.job.depths.iter().enumerate() {
            let smaller = self.job.depths.get(index + 1).copied();
            let needs_this_depth = |order: &mut &Order| {
                smaller.is_none() || order.test.scenario().map(|asked| asked.tokens()) > smaller
            };
            match self.start(files, draft, Capacity::of(depth)).await? {
                Ok(server) => {
                    // A smaller context may let the whole model onto the GPU.
                    let spills = spills_off_the_gpu(&server);
                    let orders: Vec<_> =
                        left.extract_if(.., |order| !spills || needs_this_depth(order)).collect();
                    let flow = self
                        .measure(
                            server.target(),
                            Some(&server),
                            &orders,
                            self.load_of(&source, Some(&server)),
                        )
                        .await;
                    server.stop().await;
                    flow?;
                }
                Err(too_large) if smaller.is_some() => {
                    let orders: Vec<_> = left.extract_if(.., needs_this_depth).collect();
                    let mut rounds = Rounds::new(self.job, &orders, self.load_of(&source, None));
                    let failures = orders
                        .iter()
                        .filter_map(|order| rounds.end(order.test, Ending::Failed(too_large.clone())));
                    self.report(failures.collect()).await?;
                }
                Err(too_large) => return Err(JobOutcome::Failed(too_large)),
            }
            if left.is_empty() {
                break;
            }
        }
        Ok(())
    }

    /// The inner error is a lack of memory, which a smaller context may cure.
    async fn start(
        &self,
        files: &LocalWeights,
        draft: Option<&LocalWeights>,
        capacity: Capacity,
    ) -> Flow<Result<Server, Failure>> {
        self.start_as(&self.job.subject, &self.job.series.settings, files, draft, capacity).await
    }

    async fn start_as(
        &self,
        subject: &Subject,
        settings: &Settings,
        files: &LocalWeights,
        draft: Option<&LocalWeights>,
        capacity: Capacity,
    ) -> Flow<Result<Server, Failure>> {
        let runtime = &self.job.series.runtime;
        let watcher = Watcher::start(Workload::default());
        let (now, hardware) = (watcher.now().await, &self.station.machine.hardware);
        let room =
            subject.weights().map(|weights| check_room(weights, capacity.tokens(), settings, hardware, &now));
        if let Some(Err(shortage)) = room {
            return Ok(Err(Failure::new(shortage)));
        }
        self.say("loading");
        let starting = self.until_stopped(
            self.station.runtimes.start_with_draft(runtime, files, draft, settings, capacity, self.log),
        );
        tokio::select! {
            started = starting => match started? {
                Err(error) if error.is_out_of_memory() => Ok(Err(error.failure())),
                started => started.map(Ok).map_err(outcome_of),
            },
            // Its memory comes free too late for a smaller load to follow.
            shortage = watcher.out_of_memory() => Err(failed(shortage)),
        }
    }

    /// The model's weights, and any draft's.
    async fn prepare(&self, for_draft: Option<&Supplier>) -> Flow<(LocalWeights, Option<LocalWeights>)> {
        let _beside_others = HostLock::shared(|| self.say_waiting()).await.map_err(failed)?;
        let install = self.station.runtimes.install(&self.job.series.runtime, &self.progress);
        let obtain = async {
            let weights = Box::pin(self.obtain(&self.job.subject, self.station.supplier.as_ref())).await?;
            let Some(draft) = &self.job.draft else { return Ok((weights, None)) };
            Ok((weights, Some(Box::pin(self.obtain(draft, for_draft)).await?)))
        };
        let prepared = tokio::try_join!(obtain, async { install.await.map_err(outcome_of) });
        prepared.map(|(weights, ())| weights)
    }

    /// A fleet's agent downloads nothing itself, and builds only what no other machine has built.
    async fn obtain(&self, subject: &Subject, supplier: Option<&Supplier>) -> Flow<LocalWeights> {
        let weights = subject.weights().ok_or_else(|| failed("its weights were not pinned"))?;
        let by_ourselves = || self.station.runtimes.prepare_weights(weights, &self.progress);
        let Some(supplier) = supplier else { return by_ourselves().await.map_err(outcome_of) };
        supplier.prepare(weights, &self.progress, by_ourselves).await.map_err(|error| match error {
            PrepareError::Build(error) => outcome_of(error),
            PrepareError::Transfer(error) if error.is_transient() => {
                JobOutcome::Postponed(Failure::new(error))
            }
            PrepareError::Transfer(error) => failed(error),
        })
    }

    fn load_of(&self, source: &Source, server: Option<&Server>) -> Load {
        let files = if let Source::Weights { files, .. } = source { Some(*files) } else { None };
        let is_hosted_here =
            matches!(self.job.series.placement, Placement::Profile(_) | Placement::Machine(_));
        let stamp = Stamp {
            basis: self.job.basis.clone(),
            machine: (files.is_some() || is_hosted_here).then(|| self.station.machine.stamp()),
            engine: server.map(|server| server.stamp().clone()),
            sha256: files.map(|files| files.sha256.clone()),
        };
        let weight_bytes = files.and_then(LocalWeights::size_on_disk);
        Load { stamp, load_ms: server.map(Server::load_ms), weight_bytes }
    }

    async fn report(&self, mut news: Vec<RoundNews>) -> Flow {
        news.extend(self.bill.as_ref().and_then(Bill::news));
        if news.is_empty() {
            return Ok(());
        }
        self.until_stopped(self.outbox.send(Report { lease: self.lease, news: News::Rounds(news) })).await
    }

    /// `step` is always started, so a report is queued even when the job has just been stopped.
    async fn until_stopped<Value>(&self, step: impl Future<Output = Value>) -> Flow<Value> {
        let mut duty = self.duty.clone();
        let is_withdrawn = |duty: &Option<Duty>| {
            duty.as_ref().and_then(|duty| duty.keep.as_ref()).is_some_and(Vec::is_empty)
        };
        tokio::select! {
            biased;
            value = step => Ok(value),
            () = self.stop.cancelled() => Err(JobOutcome::Stopped),
            _ = duty.wait_for(is_withdrawn) => Err(JobOutcome::Stopped),
        }
    }

    fn say(&self, doing: &str) {
        (self.progress)(Progress::step(format!("{}: {doing}", self.job.series)));
    }

    fn say_waiting(&self) {
        self.say("waiting for other llmfleet work on this machine");
    }
}
