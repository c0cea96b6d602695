//! Measuring a loaded model or an endpoint, one watched request at a time.

use super::{Flow, Work, failed, traffic};
use crate::pause::unless_paused;
use crate::rounds::{Load, Observed, Rounds};
use llmfleet_common::{
    BandwidthLimit, Conditions, Ending, Failure, JobOutcome, Order, PeakMemory, RoundNews, Scenario,
    SpeedRun, Test,
};
use llmfleet_conditions::{Guard, Workload, cpu_limit};
use llmfleet_driver::{SpeedDriver, Step, Wanted};
use llmfleet_inference::{Client, Prompt, Request, Target};
use llmfleet_runtimes::Server;
use std::time::Duration;

/// A request fails a moment before its server's exit can be seen.
const TIME_TO_EXIT: Duration = Duration::from_millis(300);
const PREFLIGHT: Scenario = Scenario { n_prompt: 64, n_gen: 8 };
/// Pauses with no run between them, after which the machine is taken to be at fault.
const MOST_PAUSES: u32 = 5;

struct Session<'a> {
    work: &'a Work<'a>,
    server: Option<&'a Server>,
    client: Client,
    driver: SpeedDriver,
    guard: Guard,
    rounds: Rounds<'a>,
    bandwidth: Option<BandwidthLimit>,
}

impl Work<'_> {
    /// A remote endpoint's machine cannot be watched.
    pub(super) fn guard(&self, server: Option<&Server>, load: &Load) -> Guard {
        let hardware = &self.station.machine.hardware;
        match server {
            Some(server) => Guard::new(Workload {
                process_group: Some(server.process_group()),
                gpu: traffic::gpus_of(server.stamp(), &self.job.series, hardware).into_iter().next().cloned(),
            }),
            None if load.stamp.machine.is_some() => {
                Guard::new(Workload { process_group: None, gpu: hardware.inference_gpus().next().cloned() })
            }
            None => Guard::blind(),
        }
    }

    pub(super) fn peak_memory(&self, server: Option<&Server>, guard: &Guard) -> PeakMemory {
        let mut memory = server.map(Server::peak_memory).unwrap_or_default();
        if !self.station.machine.hardware.inference_gpus().any(|gpu| gpu.unified) {
            memory.gpu_bytes = memory.gpu_bytes.max(guard.peak_gpu_bytes());
        }
        memory
    }

    pub(super) async fn measure(
        &self,
        target: Target,
        server: Option<&Server>,
        orders: &[&Order],
        load: Load,
    ) -> Flow {
        let guard = self.guard(server, &load);
        let client = Client::new(target).map_err(failed)?.with_budget(self.budget());
        let driver =
            SpeedDriver::new(client.clone(), Vec::new()).with_prompts(self.job.series.settings.prompts);
        let rounds = Rounds::new(self.job, orders, load);
        let mut session = Session { work: self, server, client, driver, guard, rounds, bandwidth: None };
        session.check_sense().await?;
        if self.job.orders.is_empty() { session.preflight().await } else { session.run().await }
    }
}

impl Session<'_> {
    async fn check_sense(&mut self) -> Flow {
        let Some(server) = self.server else { return Ok(()) };
        self.work.say("checking its answers");
        self.guard.begin().await;
        let verdict = watched(self.work, &self.guard, self.driver.garbage()).await?;
        self.guard.take_note().await;
        match verdict {
            Ok(None) => Ok(()),
            Ok(Some(garbage)) => Err(failed(garbage)),
            Err(error) => Err(JobOutcome::Failed(explain(error.to_string(), Some(server)).await?)),
        }
    }

    async fn preflight(&mut self) -> Flow {
        let depth = self.work.job.depths.last().copied().unwrap_or(u32::MAX);
        let scenario = Scenario { n_prompt: PREFLIGHT.n_prompt.min(depth - PREFLIGHT.n_gen), ..PREFLIGHT };
        self.driver.want(vec![Wanted { scenario, runs: 1 }]);
        self.work.say("warming up");
        match self.next_step().await? {
            Some(Step::Failed { cause, .. }) => Err(JobOutcome::Failed(self.diagnose(cause).await?)),
            Some(Step::OverBudget) => Err(JobOutcome::OverBudget),
            _ => Ok(()),
        }
    }

    /// An endpoint that has gone away puts the job off, with the runs that it has.
    async fn diagnose(&self, cause: String) -> Flow<Failure> {
        // A fleet can come back to it later. A user at their own machine is told at once.
        if self.server.is_none() && self.work.worker.sweep.is_none() {
            let request = Request { prompt: Prompt::Chat("Say OK.".into()), max_tokens: PREFLIGHT.n_gen };
            let greeted = self.work.until_stopped(Box::pin(self.client.generate_unforced(&request))).await?;
            if let Some(error) = greeted.err().filter(llmfleet_inference::Error::is_outage) {
                return Err(JobOutcome::Postponed(Failure::new(error)));
            }
        }
        explain(cause, self.server).await
    }

    async fn run(&mut self) -> Flow {
        let work = self.work;
        work.report(self.rounds.close_finished()).await?;
        self.bandwidth = work.until_stopped(self.bandwidth_limit()).await?;
        let (mut is_warm, mut sustained) = (false, None);
        loop {
            if let Some(keep) = work.duty.borrow().as_ref().and_then(|duty| duty.keep.as_ref()) {
                self.rounds.keep(keep);
            }
            let due = self.rounds.due();
            self.driver.want(
                due.iter()
                    .filter_map(|&(test, runs)| Some(Wanted { scenario: test.scenario()?, runs }))
                    .collect(),
            );
            let test_of =
                |scenario| due.iter().map(|&(test, _)| test).find(|test| test.scenario() == Some(scenario));
            let Some(next) = self.driver.upcoming().and_then(test_of) else { return Ok(()) };
            if !is_warm {
                self.rest(true).await?;
            } else if matches!(next, Test::Speed(_)) {
                self.rest(false).await?;
            } else if sustained.replace(next) != Some(next) {
                self.rest(true).await?;
            }
            work.say(&if is_warm {
                format!("{next}, {}", self.rounds.next_run(next))
            } else {
                "warming up".into()
            });
            self.guard.begin().await;
            let (scenario, ending) = match self.next_step().await? {
                None => return Ok(()),
                Some(Step::OverBudget) => return Err(JobOutcome::OverBudget),
                Some(Step::WarmedUp) => {
                    is_warm = true;
                    self.guard.take_note().await;
                    continue;
                }
                Some(Step::Measured(runs)) => {
                    let conditions = self.guard.end().await;
                    let runs = runs.into_iter().filter_map(|(scenario, run)| Some((test_of(scenario)?, run)));
                    work.report(self.add_runs(runs.collect(), conditions)).await?;
                    continue;
                }
                Some(Step::Unsupported { scenario, reason }) => (scenario, Ending::Unsupported { reason }),
                Some(Step::Failed { scenario, cause }) => match self.diagnose(cause).await? {
                    failure if is_warm => (scenario, Ending::Failed(failure)),
                    failure => return Err(JobOutcome::Failed(failure)),
                },
            };
            work.report(
                test_of(scenario).and_then(|test| self.rounds.end(test, ending)).into_iter().collect(),
            )
            .await?;
        }
    }

    async fn bandwidth_limit(&mut self) -> Option<BandwidthLimit> {
        let (work, server) = (self.work, self.server?);
        let (hardware, engine) = (&work.station.machine.hardware, server.stamp());
        server.bytes_per_token(0)?;
        if !traffic::is_on_cpu(engine) {
            return traffic::gpu_limit(engine, &work.job.series, hardware);
        }
        let cache = work.station.home.agent().join("read-bandwidth.json");
        cpu_limit(hardware, &cache, &mut self.guard, |doing| work.say(doing)).await
    }

    async fn rest(&mut self, cools_down: bool) -> Flow {
        let (work, guard) = (self.work, &mut self.guard);
        let resting = async {
            guard.wait_until_clean(|doing| work.say(doing)).await;
            if cools_down {
                guard.wait_until_cool(|doing| work.say(doing)).await;
                guard.wait_until_clean(|doing| work.say(doing)).await;
            }
        };
        work.until_stopped(resting).await
    }

    /// The runs come from one request, which ended as the longest of them did.
    fn add_runs(&mut self, runs: Vec<(Test, SpeedRun)>, conditions: Conditions) -> Vec<RoundNews> {
        self.work.pauses.set(0);
        // The best of several short answers may not be the last.
        let ended_last = runs.iter().filter(|(test, run)| {
            run.attempts == 1 || test.scenario().is_some_and(|asked| !run.timing.is_short_of(asked.n_gen))
        });
        let decoding = ended_last.filter_map(|(_, run)| run.timing.decode_us()).max();
        let decode_power = decoding.and_then(|us| self.guard.power(Duration::from_micros(us)));
        let conditions = Conditions { decode_power, ..conditions };
        let memory = self.work.peak_memory(self.server, &self.guard);
        let observe = |(test, run): (Test, SpeedRun)| {
            let traffic = self
                .server
                .zip(self.bandwidth)
                .and_then(|(server, limit)| traffic::of(&run.timing, server, limit));
            Observed { test, run, memory, conditions: conditions.clone(), traffic }
        };
        let observed = runs.into_iter().map(observe).collect();
        let patience = self.guard.patience();
        let news = self.rounds.add_request(observed, patience.is_spent());
        if self.rounds.has_given_up() && !conditions.spoilers.is_empty() {
            patience.give_up();
        }
        news
    }

    async fn next_step(&mut self) -> Flow<Option<Step>> {
        let step = unless_paused(self.driver.next());
        let step = match self.server {
            Some(_) => watched(self.work, &self.guard, step).await?,
            None => self.work.until_stopped(step).await?,
        };
        step.ok_or_else(|| {
            self.work.pauses.update(|pauses| pauses + 1);
            if self.work.pauses.get() < MOST_PAUSES {
                return JobOutcome::Stopped;
            }
            failed("the machine stood still during every run, as it does when it swaps or sleeps")
        })
    }
}

/// Ends the job, and with it our server, if memory runs out.
pub(super) async fn watched<Value>(
    work: &Work<'_>,
    guard: &Guard,
    step: impl Future<Output = Value>,
) -> Flow<Value> {
    tokio::select! {
        value = work.until_stopped(step) => value,
        shortage = guard.watcher().out_of_memory() => Err(failed(shortage)),
    }
}

/// A request that failed because its server died ends the job.
pub(super) async fn explain(cause: String, server: Option<&Server>) -> Flow<Failure> {
    let Some(server) = server else { return Ok(Failure::new(cause)) };
    tokio::time::sleep(TIME_TO_EXIT).await;
    match server.exit_error() {
        Some(error) => Err(JobOutcome::Crashed(error.failure())),
        None => Ok(Failure { cause, log_tail: Some(server.log_tail()) }),
    }
}
