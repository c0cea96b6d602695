//! Doing one job: fetch, load, measure, report.

use crate::Station;
use crate::link::Duty;
use crate::outbox::Outbox;
use crate::pause::unless_paused;
use crate::rounds::{Load, Rounds};
use llmfleet_artifacts::LocalWeights;
use llmfleet_common::{
    Ending, Endpoint, Failure, Job, JobOutcome, LeaseId, News, Order, Placement, Progress, ProgressSink, Report,
    RoundNews, Scenario, Shortfall, Stamp, Test,
};
use llmfleet_driver::{SpeedDriver, Step, Wanted};
use llmfleet_inference::{Client, Target};
use llmfleet_process::HostLock;
use llmfleet_runtimes::{Fault, Server, endpoint_target};
use std::cell::Cell;
use std::path::Path;
use std::time::Duration;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

/// A request fails a moment before its server's exit can be seen.
const TIME_TO_EXIT: Duration = Duration::from_millis(300);
const PREFLIGHT: Scenario = Scenario { n_prompt: 64, n_gen: 8 };
/// Pauses with no run between them, after which the machine is taken to be at fault.
const MOST_PAUSES: u32 = 5;

/// The error ends the job early.
type Flow<Value = ()> = Result<Value, JobOutcome>;

pub(crate) struct Work<'a> {
    pub lease: LeaseId,
    pub job: &'a Job,
    pub station: &'a Station,
    pub is_in_fleet: bool,
    pub outbox: &'a Outbox,
    pub duty: watch::Receiver<Option<Duty>>,
    pub stop: &'a CancellationToken,
    pub progress: ProgressSink,
    pub log: &'a Path,
    pub pauses: &'a Cell<u32>,
}

fn failed(cause: impl ToString) -> JobOutcome {
    JobOutcome::Failed(Failure::new(cause))
}

fn outcome_of(error: llmfleet_runtimes::Error) -> JobOutcome {
    use llmfleet_runtimes::Error::{Runtime, Weights};
    match &error {
        Runtime { fault: Fault::Crashed | Fault::PortTaken, .. } => JobOutcome::Crashed(error.failure()),
        Weights(cause) if cause.is_transient() => JobOutcome::Crashed(error.failure()),
        _ => JobOutcome::Failed(error.failure()),
    }
}

impl Work<'_> {
    pub(crate) async fn run(&self) -> JobOutcome {
        let flow = match self.job.subject.variant.endpoint() {
            Some(endpoint) => self.call_endpoint(endpoint).await,
            None => self.serve_weights().await,
        };
        flow.err().unwrap_or(JobOutcome::Done)
    }

    async fn call_endpoint(&self, endpoint: &Endpoint) -> Flow {
        let mut endpoint = endpoint.clone();
        // The controller says where to call, but only this machine says which key may go there.
        if self.is_in_fleet && endpoint.key_variable().is_some() {
            let host = endpoint.host();
            let bound = self
                .station
                .keys
                .get(&host)
                .ok_or_else(|| failed(format!("this agent has no key for {host}")))?;
            if host == Endpoint::OPENAI_HOST && !endpoint.url.starts_with("https://") {
                return Err(failed(format!("the key for {host} goes over https only")));
            }
            endpoint.key_env = Some(bound.clone());
        }
        let target = endpoint_target(&endpoint).map_err(outcome_of)?;
        let _alone = self.until_stopped(HostLock::exclusive(|| self.say_waiting())).await?.map_err(failed)?;
        let machine = (self.job.series.placement != Placement::Once).then(|| self.station.machine.stamp());
        let stamp = Stamp { basis: self.job.basis.clone(), machine, engine: None, sha256: None };
        let load = Load { stamp, load_ms: None, weight_bytes: None };
        self.measure(target, None, &self.job.orders.iter().collect::<Vec<_>>(), load).await
    }

    async fn serve_weights(&self) -> Flow {
        let weights = self.until_stopped(self.prepare()).await??;
        let _alone = self.until_stopped(HostLock::exclusive(|| self.say_waiting())).await?.map_err(failed)?;
        let (runtime, settings) = (&self.job.series.runtime, &self.job.series.settings);
        let mut left: Vec<&Order> = self.job.orders.iter().collect();
        for (index, &depth) in self.job.depths.iter().enumerate() {
            let smaller = self.job.depths.get(index + 1).copied();
            let needs_this_depth =
                |order: &mut &Order| smaller.is_none_or(|smaller| order.test.tokens() > smaller);
            self.say("loading");
            match self
                .until_stopped(self.station.runtimes.start(runtime, &weights, settings, depth, self.log))
                .await?
            {
                Ok(server) => {
                    // A smaller context may let the whole model onto the GPU.
                    let spills = server
                        .stamp()
                        .shortfalls
                        .iter()
                        .any(|one| matches!(one, Shortfall::GpuPartlyUsed { .. }));
                    let orders: Vec<_> =
                        left.extract_if(.., |order| !spills || needs_this_depth(order)).collect();
                    let flow = self
                        .measure(server.target(), Some(&server), &orders, self.load(&weights, Some(&server)))
                        .await;
                    server.stop().await;
                    flow?;
                }
                Err(error) if error.is_out_of_memory() && smaller.is_some() => {
                    let orders: Vec<_> = left.extract_if(.., needs_this_depth).collect();
                    let mut rounds = Rounds::new(self.job, &orders, self.load(&weights, None));
                    let failures = orders
                        .iter()
                        .filter_map(|order| rounds.end(order.test, Ending::Failed(error.failure())));
                    self.report(failures.collect()).await?;
                }
                Err(error) => return Err(outcome_of(error)),
            }
            if left.is_empty() {
                break;
            }
        }
        Ok(())
    }

    async fn prepare(&self) -> Flow<LocalWeights> {
        let weights = self.job.subject.weights().ok_or_else(|| failed("its weights were not pinned"))?;
        let runtimes = &self.station.runtimes;
        let _beside_others = HostLock::shared(|| self.say_waiting()).await.map_err(failed)?;
        let install = runtimes.install(&self.job.series.runtime, &self.progress);
        let prepared = tokio::try_join!(runtimes.prepare_weights(weights, &self.progress), install);
        prepared.map(|(weights, ())| weights).map_err(outcome_of)
    }

    fn load(&self, weights: &LocalWeights, server: Option<&Server>) -> Load {
        let stamp = Stamp {
            basis: self.job.basis.clone(),
            machine: Some(self.station.machine.stamp()),
            engine: server.map(|server| server.stamp().clone()),
            sha256: Some(weights.sha256.clone()),
        };
        let weight_bytes = weights.files.iter().map(|file| Some(file.metadata().ok()?.len())).sum();
        Load { stamp, load_ms: server.map(Server::load_ms), weight_bytes }
    }

    async fn measure(&self, target: Target, server: Option<&Server>, orders: &[&Order], load: Load) -> Flow {
        let is_preflight = self.job.orders.is_empty();
        let mut rounds = Rounds::new(self.job, orders, load);
        let mut wanted: Vec<_> =
            rounds.runs_left().map(|(Test::Speed(scenario), runs)| Wanted { scenario, runs }).collect();
        let depth = self.job.depths.last().copied().unwrap_or(u32::MAX);
        let trial = Scenario { n_prompt: PREFLIGHT.n_prompt.min(depth - PREFLIGHT.n_gen), ..PREFLIGHT };
        wanted.extend(is_preflight.then_some(Wanted { scenario: trial, runs: 1 }));
        let mut driver = SpeedDriver::new(Client::new(target).map_err(failed)?, wanted);
        let mut is_warm = false;
        self.say("warming up");
        while let Some(step) = self.next_step(&mut driver).await? {
            let news = match step {
                Step::WarmedUp if is_preflight => break,
                Step::WarmedUp => {
                    is_warm = true;
                    Vec::new()
                }
                Step::Measured(runs) => {
                    self.pauses.set(0);
                    let memory = server.map(Server::peak_memory).unwrap_or_default();
                    runs.into_iter()
                        .filter_map(|(scenario, run)| rounds.add_run(Test::Speed(scenario), run, memory))
                        .collect()
                }
                Step::Unsupported { scenario, reason } => {
                    rounds.end(Test::Speed(scenario), Ending::Unsupported { reason }).into_iter().collect()
                }
                Step::Failed { scenario, cause } => {
                    let failure = explain(cause, server).await?;
                    if !is_warm {
                        return Err(JobOutcome::Failed(failure));
                    }
                    rounds.end(Test::Speed(scenario), Ending::Failed(failure)).into_iter().collect()
                }
            };
            self.report(news).await?;
            if let Some(keep) = self.duty.borrow().as_ref().and_then(|duty| duty.keep.as_ref()) {
                driver.retain(|scenario| keep.contains(&Test::Speed(scenario)));
            }
            if let Some(scenario) = driver.upcoming().filter(|_| is_warm) {
                self.say(&format!("{scenario}, {}", rounds.next_run(Test::Speed(scenario))));
            }
        }
        Ok(())
    }

    async fn next_step(&self, driver: &mut SpeedDriver) -> Flow<Option<Step>> {
        self.until_stopped(unless_paused(driver.next())).await?.ok_or_else(|| {
            self.pauses.update(|pauses| pauses + 1);
            if self.pauses.get() < MOST_PAUSES {
                return JobOutcome::Stopped;
            }
            failed("the machine stood still during every run, as it does when it swaps or sleeps")
        })
    }

    async fn report(&self, news: Vec<RoundNews>) -> Flow {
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

/// A request that failed because its server died ends the job.
async fn explain(cause: String, server: Option<&Server>) -> Flow<Failure> {
    let Some(server) = server else { return Ok(Failure::new(cause)) };
    tokio::time::sleep(TIME_TO_EXIT).await;
    match server.exit_error() {
        Some(error) => Err(JobOutcome::Crashed(error.failure())),
        None => Ok(Failure { cause, log_tail: Some(server.log_tail()) }),
    }
}
