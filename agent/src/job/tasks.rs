//! The part of a job beyond the speed matrix: each task, and then any questions, on a server that suits it.

use super::{Flow, Work, failed, spills_off_the_gpu};
use crate::rounds::{Load, new_round};
use llmfleet_artifacts::LocalWeights;
use llmfleet_common::{Budget, Ending, Evidence, Failure, Placement, RoundNews, Solitude, Task};
use llmfleet_inference::Target;
use llmfleet_process::HostLock;
use llmfleet_runtimes::{Capacity, Server};

/// Requests at once, for work that is not timed.
const ENDPOINT_SLOTS: u32 = 4;
const CPU_SLOTS: u32 = 4;
const GPU_SLOTS: u32 = 8;
/// The share of a machine's memory that weights and caches may fill, where fewer slots would do.
const MEMORY_SHARE: f64 = 0.6;

/// What a job's requests go to.
pub(super) enum Source<'a> {
    Endpoint(Target),
    Weights { files: &'a LocalWeights, draft: Option<&'a LocalWeights> },
}

/// A model that is ready for requests.
pub(super) struct Served<'a> {
    pub target: Target,
    /// `None` for an endpoint.
    pub server: Option<&'a Server>,
    pub slots: u32,
    pub load: Load,
}

/// A task's evidence, or how it ended without any. The job goes on either way.
pub(super) type Done = Result<Evidence, Ending>;

impl Work<'_> {
    pub(super) async fn do_tasks(&self, source: &Source<'_>) -> Flow {
        for task in &self.job.tasks {
            let keep = self.duty.borrow().as_ref().and_then(|duty| duty.keep.clone());
            if keep.is_some_and(|keep| !keep.contains(&task.test())) {
                continue;
            }
            let (load, done) = Box::pin(self.do_task(task, source, self.budget().as_ref())).await?;
            let round = new_round(self.job, task.test(), &load);
            let (evidence, ending) = match done {
                Ok(evidence) => (Some(Box::new(evidence)), Some(Ending::Completed)),
                Err(ending) => (None, Some(ending)),
            };
            let news = RoundNews::of(round.id);
            self.report(vec![RoundNews { opened: Some(Box::new(round)), evidence, ending, ..news }]).await?;
        }
        let Some(answering) = self.job.answering else { return Ok(()) };
        Box::pin(self.answer(answering, source)).await
    }

    async fn do_task(&self, task: &Task, source: &Source<'_>, budget: Option<&Budget>) -> Flow<(Load, Done)> {
        let say_waiting = || self.say_waiting();
        let is_elsewhere = self.job.series.placement == Placement::Once
            && self.job.subject.variant.endpoint().is_some_and(|endpoint| !endpoint.is_loopback());
        let _lock = match task.solitude() {
            Solitude::None => Some(self.until_stopped(HostLock::shared(say_waiting)).await?),
            Solitude::OfItsModel if is_elsewhere => None,
            _ => Some(self.until_stopped(HostLock::exclusive(say_waiting)).await?),
        }
        .transpose()
        .map_err(failed)?;
        let served = match task {
            Task::Load(test) => {
                let (slots, depth) = test.slots_and_context();
                let run = async |served: &Served<'_>| self.run_load(test, served, budget).await;
                Box::pin(self.serve(source, Capacity { slots, ..Capacity::of(depth) }, false, run)).await?
            }
            Task::Harness(harness) => {
                let run = async |served: &Served<'_>| self.run_harness(harness, served, budget).await;
                Box::pin(self.serve(source, self.roomy(harness.context), true, run)).await?
            }
            Task::Divergence(test) => return Box::pin(self.run_divergence(test, source)).await,
            Task::Suite(_) => {
                return Err(failed("a suite is graded by the controller, and is no agent's task"));
            }
        };
        Ok(served.unwrap_or_else(|too_large| (self.load_of(source, None), Err(Ending::Failed(too_large)))))
    }

    /// As many slots of `context` tokens as pay off and fit.
    pub(super) fn roomy(&self, context: u32) -> Capacity {
        let hardware = &self.station.machine.hardware;
        let Some(weights) = self.job.subject.weights() else {
            return Capacity { slots: ENDPOINT_SLOTS, ..Capacity::of(context) };
        };
        let depth = context.min(weights.facts.context_length.unwrap_or(u32::MAX));
        let most = if hardware.inference_gpus().next().is_some() { GPU_SLOTS } else { CPU_SLOTS };
        let room = hardware.model_memory_bytes().unwrap_or(0) as f64 * MEMORY_SHARE;
        let fits = |slots: &u32| weights.memory_needed(depth.saturating_mul(*slots)) as f64 <= room;
        Capacity { slots: (1..=most).rfind(fits).unwrap_or(1), ..Capacity::of(depth) }
    }

    /// Runs `work` on the model. The inner error is a lack of memory.
    pub(super) async fn serve<Value>(
        &self,
        source: &Source<'_>,
        mut capacity: Capacity,
        may_shrink: bool,
        work: impl AsyncFnOnce(&Served<'_>) -> Flow<Value>,
    ) -> Flow<Result<(Load, Value), Failure>> {
        let (target, server) = match source {
            Source::Endpoint(target) => (target.clone(), None),
            Source::Weights { files, draft } => loop {
                let can_shrink = may_shrink && capacity.slots > 1;
                match self.start(files, *draft, capacity).await? {
                    Ok(server) if can_shrink && spills_off_the_gpu(&server) => server.stop().await,
                    Ok(server) => break (server.target(), Some(server)),
                    Err(_) if can_shrink => {}
                    Err(too_large) => return Ok(Err(too_large)),
                }
                capacity.slots /= 2;
            },
        };
        let load = self.load_of(source, server.as_ref());
        let served = Served { target, server: server.as_ref(), slots: capacity.slots, load };
        let (flow, load) = (work(&served).await, served.load);
        if let Some(server) = server {
            server.stop().await;
        }
        flow.map(|value| Ok((load, value)))
    }
}
