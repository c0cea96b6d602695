//! What the tests beyond the speed matrix need, take and cost.

use super::{Line, Planned};
use llmfleet_common::{Digest, ENDPOINT, Effort, Machine, Plan, Subject, Task, Test};
use std::collections::BTreeSet;

/// Of a request that sizes a model's context, where the questions are not known yet.
pub(crate) const LEAST_CONTEXT: u32 = 512;
/// An endpoint's warm-up and baselines, in runs of the scenario.
const EXTRA_RUNS: u64 = 1;

/// A comparison holds only for those who were compared, so they become part of what its cell is.
pub(super) fn name_counterparts(plan: &mut Plan, subjects: &[Subject], machines: &[&Machine]) {
    let keys = subjects.iter().map(|subject| &subject.variant.key);
    let candidates: BTreeSet<_> = keys.filter(|key| !plan.assistants.contains(key)).collect();
    let runtimes: BTreeSet<_> = plan.selection.runtimes.iter().collect();
    let apart: BTreeSet<_> =
        machines.iter().filter(|_| plan.each_machine).map(|machine| machine.id).collect();
    let company = Digest::of(&(candidates, runtimes, &plan.settings, apart));
    for task in &mut plan.tasks {
        match task {
            Task::Suite(run) if run.is_greedy || run.pairwise => run.company = Some(company),
            Task::Divergence(test) => {
                let reference = subjects.iter().find(|subject| subject.variant.key == test.reference);
                test.reference_weights =
                    reference.and_then(Subject::weights).map(|weights| weights.id.clone());
            }
            _ => {}
        }
    }
}

impl Planned {
    /// The tokens of context that the test needs of each request, and of all that run at once.
    pub(crate) fn tokens(&self, test: Test) -> (u32, u32) {
        let (slots, each) = match (test.scenario(), self.tasks.get(&test)) {
            (Some(scenario), _) => (1, scenario.tokens()),
            (_, Some(Task::Load(load))) => load.slots_and_context(),
            (_, Some(Task::Divergence(test))) => (1, test.context),
            // These make do with what the model has, and say of each item whether it fits.
            _ => (1, LEAST_CONTEXT),
        };
        (each, each.saturating_mul(slots))
    }

    /// The variants whose weights the test loads beside its own.
    pub(crate) fn reference(&self, test: Test) -> Option<&Subject> {
        let Task::Divergence(divergence) = self.tasks.get(&test)? else { return None };
        super::subject_of(&self.request, &divergence.reference)
    }

    /// Why the line's runtime cannot do the test.
    pub(super) fn wrong_runtime(&self, line: &Line, test: Test) -> Option<String> {
        let (able, runtime) = (self.tasks.get(&test)?.runtimes(), &line.series.runtime);
        let what = if runtime == ENDPOINT { "an endpoint" } else { runtime };
        (!able.is_empty() && !able.contains(runtime)).then(|| {
            format!("it needs token probabilities, which {} gives and {what} does not", able.join(" or "))
        })
    }

    /// Each endpoint that the test calls, with a guess at what it is asked.
    pub(crate) fn bills(&self, line: &Line, test: Test) -> Vec<(&Subject, Effort)> {
        let task = self.tasks.get(&test);
        let own = test.scenario().map(|scenario| {
            let speed = &self.request.plan.speed;
            let requests = u64::from(speed.max_runs.unwrap_or(0).max(speed.runs)) + EXTRA_RUNS;
            Effort {
                requests,
                prompt_tokens: requests * u64::from(scenario.n_prompt),
                output_tokens: requests * u64::from(scenario.n_gen),
            }
        });
        let mut bills = vec![(self.subject(line), own.or(task.map(Task::effort)).unwrap_or_default())];
        if let Some(Task::Suite(run)) = task
            && let Some(content) = &run.content
        {
            let judges = run.judges.iter().filter_map(|key| super::subject_of(&self.request, key));
            bills.extend(judges.map(|judge| (judge, content.judge)));
        }
        bills.retain(|(subject, _)| subject.variant.endpoint().is_some());
        bills
    }

    /// Of the endpoints whose price is known.
    pub(crate) fn cost_usd(&self, line: &Line, test: Test) -> f64 {
        let cost = |(subject, effort): (&Subject, Effort)| {
            let (price, requests) = (subject.variant.price?, effort.requests.max(1));
            let each = price.of_tokens(effort.prompt_tokens / requests, effort.output_tokens / requests);
            Some(requests as f64 * each)
        };
        self.bills(line, test).into_iter().filter_map(cost).sum()
    }
}
