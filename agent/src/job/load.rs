//! Running a load task: one watched level at a time.

use super::answer::outcome_of;
use super::measure::{explain, watched};
use super::tasks::{Done, Served};
use super::{Flow, Work, failed};
use crate::pause::unless_paused;
use llmfleet_common::{
    Budget, Ending, Evidence, Failure, JobOutcome, LiveLoad, LoadHalt, LoadLevel, LoadSource, LoadTally,
    LoadTest, Pacing, Progress, ScriptLine,
};
use llmfleet_conditions::Guard;
use llmfleet_driver::{LoadDriver, LoadError};
use llmfleet_inference::Client;
use llmfleet_runtimes::Server;

/// Levels in a row that a pause voided, after which the machine is taken to be at fault.
const MOST_PAUSES: u32 = 3;

impl Work<'_> {
    pub(super) async fn run_load(
        &self,
        test: &LoadTest,
        served: &Served<'_>,
        budget: Option<&Budget>,
    ) -> Flow<Done> {
        let (server, label) = (served.server, test.label());
        let mut guard = self.guard(server, &served.load);
        let client = Client::new(served.target.clone()).map_err(failed)?;
        self.say(&format!("{label}, warming up"));
        guard.begin().await;
        let warming =
            Box::pin(LoadDriver::warmed_up(client, test.clone(), self.script(test)?, budget.cloned()));
        let mut driver = match self.beside(server, &guard, warming).await? {
            Ok(driver) => driver,
            Err(error) => return ending_of(error, server).await.map(Err),
        };
        guard.take_note().await;

        while let Some(pacing) = driver.upcoming() {
            // Someone is watching the arena, and their browser would keep it waiting. The marks still tell.
            if test.arena().is_none() {
                let resting = async {
                    guard.wait_until_cool(|doing| self.say(doing)).await;
                    guard.wait_until_clean(|doing| self.say(doing)).await;
                };
                self.until_stopped(resting).await?;
            }
            let doing = if test.search_up_to.is_some() {
                format!("{label} at {}", pacing.load())
            } else {
                label.clone()
            };
            match self.measure_level(&mut driver, test, pacing, &doing, server, &guard).await? {
                Ok(tally) => {
                    let conditions = guard.end().await;
                    if let Some(failure) = failure_of(&tally, driver.levels().is_empty(), server).await? {
                        return Ok(Err(Ending::Failed(failure)));
                    }
                    driver.keep(LoadLevel { pacing, tally, conditions });
                }
                // A search keeps the levels that this client could hold.
                Err(LoadError::Descriptors { .. }) if !driver.levels().is_empty() => break,
                Err(error) => return ending_of(error, server).await.map(Err),
            }
        }
        let memory = self.peak_memory(server, &guard);
        Ok(Ok(Evidence::Load(driver.finish(memory))))
    }

    async fn measure_level(
        &self,
        driver: &mut LoadDriver,
        test: &LoadTest,
        pacing: Pacing,
        doing: &str,
        server: Option<&Server>,
        guard: &Guard,
    ) -> Flow<Result<LoadTally, LoadError>> {
        let step = Progress::step(format!("{}: {doing}", self.job.series));
        let arena =
            if let Pacing::Batch { number, .. } = pacing { test.arena().zip(Some(number)) } else { None };
        let show = |live| {
            (self.progress)(Progress { load: Some(Box::new(LiveLoad { arena, ..live })), ..step.clone() })
        };
        self.say(doing);
        guard.begin().await;
        let measured =
            self.beside(server, guard, unless_paused(Box::pin(driver.measure(pacing, show)))).await?;
        self.pauses.set(if measured.is_some() { 0 } else { self.pauses.get() + 1 });
        measured.ok_or_else(|| match self.pauses.get() {
            ..MOST_PAUSES => JobOutcome::Stopped,
            _ => failed("the machine stood still during every level, as it does when it swaps or sleeps"),
        })
    }

    /// Only a server of ours is ended for a lack of memory.
    async fn beside<Value>(
        &self,
        server: Option<&Server>,
        guard: &Guard,
        step: impl Future<Output = Value>,
    ) -> Flow<Value> {
        match server {
            Some(_) => watched(self, guard, step).await,
            None => self.until_stopped(step).await,
        }
    }

    fn script(&self, test: &LoadTest) -> Flow<Vec<ScriptLine>> {
        let LoadSource::Script(script) = &test.source else { return Ok(Vec::new()) };
        let lines =
            self.job.attachments.get(&script.attachment).and_then(|text| serde_json::from_str(&text.0).ok());
        let whole = lines.filter(|lines: &Vec<_>| !lines.is_empty() && lines.len() as u64 == script.lines);
        whole.ok_or_else(|| failed(format!("the prompts of {} did not come with the job", script.name)))
    }
}

/// What fails a short request would fail every level, so it ends the job.
async fn ending_of(error: LoadError, server: Option<&Server>) -> Flow<Ending> {
    match &error {
        LoadError::Request(cause) => match cause.beyond_context() {
            Some(words) => {
                Ok(Ending::Unsupported { reason: format!("it is beyond the server's context: {words}") })
            }
            None => Err(outcome_of(cause, explain(error.to_string(), server).await?)),
        },
        LoadError::Truncates { .. } => Ok(Ending::Unsupported { reason: error.to_string() }),
        LoadError::Descriptors { .. } | LoadError::Thread(_) => Ok(Ending::Failed(Failure::new(error))),
    }
}

/// Why a first level gave nothing at all. Errors that came from the death of our server end the job.
async fn failure_of(tally: &LoadTally, is_first: bool, server: Option<&Server>) -> Flow<Option<Failure>> {
    let is_void = is_first && tally.completed == 0 && tally.whole.chunks == 0;
    let cause = match (tally.errors.values().max_by_key(|errors| errors.count), tally.halt) {
        (Some(commonest), _) => {
            let cause =
                format!("no request was answered, and {} failed: {}", tally.failed(), commonest.example);
            return Ok(Some(explain(cause, server).await?).filter(|_| is_void));
        }
        (None, Some(LoadHalt::Budget)) if is_void => return Err(JobOutcome::OverBudget),
        (None, _) => {
            format!("the server sent nothing in {:.1} s; run it longer, or lower the load", tally.seconds)
        }
    };
    Ok(is_void.then(|| Failure::new(cause)))
}
