//! The speed test: one request at a time, each serving as many scenarios as it can.

use crate::natural;
use crate::prompt::near_empty;
use crate::sense::garbage;
use crate::sizing::{Answered, Sizer};
use crate::warm_up::{SHORT_ANSWER_TOKENS, warm_up};
use llmfleet_common::{PromptKind, Scenario, SpeedRun, Timing};
use llmfleet_inference::{Client, Error, Prompt, Request};
use std::cmp::Reverse;

/// Prompts tried for one run before the best is kept.
const MOST_ATTEMPTS: u32 = 3;
/// Near-empty prompts that a round needs to show an endpoint's noise.
const LEAST_BASELINES: u32 = 3;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Wanted {
    pub scenario: Scenario,
    pub runs: u32,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Step {
    WarmedUp,
    /// What one request gave: one run of each of these scenarios.
    Measured(Vec<(Scenario, SpeedRun)>),
    /// The scenario is dropped, and the others go on.
    Unsupported {
        scenario: Scenario,
        reason: String,
    },
    /// The scenario is dropped, and the others go on.
    Failed {
        scenario: Scenario,
        cause: String,
    },
    /// The next request could pass the client's budget, so it was not sent.
    OverBudget,
}

/// Sends nothing between calls of [`Self::next`], so the caller can store a run while the server is idle.
pub struct SpeedDriver {
    client: Client,
    sizer: Sizer,
    prompts: Option<PromptKind>,
    /// Shortest prompt first, whose counts size the next. Within a prompt length the longest answer is first,
    /// since it holds the shorter ones.
    pending: Vec<Pending>,
    warm_up: Option<Result<(), Error>>,
}

struct Pending {
    scenario: Scenario,
    runs_left: u32,
    baselines_per_run: u32,
    /// Of the run under way.
    attempts: u32,
    best: Option<SpeedRun>,
}

impl SpeedDriver {
    pub fn new(client: Client, wanted: Vec<Wanted>) -> Self {
        let mut driver =
            Self { client, sizer: Sizer::default(), prompts: None, pending: Vec::new(), warm_up: None };
        driver.want(wanted);
        driver
    }

    /// With a kind, every run is that natural task, whatever the scenario's prompt length.
    pub fn with_prompts(self, prompts: Option<PromptKind>) -> Self {
        Self { prompts, ..self }
    }

    /// Replaces what is left to do. A run that is under way keeps its attempts.
    pub fn want(&mut self, mut wanted: Vec<Wanted>) {
        wanted.retain(|wanted| wanted.runs > 0);
        wanted.sort_by_key(|wanted| (wanted.scenario.n_prompt, Reverse(wanted.scenario.n_gen)));
        let (mut earlier, is_endpoint) = (std::mem::take(&mut self.pending), self.client.is_endpoint());
        let pending =
            |Wanted { scenario, runs }| match earlier.extract_if(.., |one| one.scenario == scenario).next() {
                Some(known) => Pending { runs_left: runs, ..known },
                None => Pending {
                    scenario,
                    runs_left: runs,
                    baselines_per_run: if is_endpoint { LEAST_BASELINES.div_ceil(runs) } else { 0 },
                    attempts: 0,
                    best: None,
                },
            };
        self.pending = wanted.into_iter().map(pending).collect();
    }

    /// Asks a few easy questions. Where no answer makes sense, it says so and quotes one.
    pub async fn garbage(&mut self) -> Result<Option<String>, Error> {
        garbage(&mut self.client).await
    }

    /// `None` once every scenario has its runs or has been dropped.
    pub async fn next(&mut self) -> Option<Step> {
        if let Some(step) = self.drop_one_beyond_context() {
            return Some(step);
        }
        loop {
            let (first, last) = (self.pending.first()?.scenario, self.pending.last()?.scenario);
            let outcome = match &self.warm_up {
                None => {
                    let warmed =
                        warm_up(&mut self.client, &mut self.sizer, first.n_prompt, last.n_prompt).await;
                    Ok(self.warm_up.insert(warmed).is_ok().then_some(Step::WarmedUp))
                }
                // What fails a short request would fail every other, so none is sent.
                Some(Err(error)) => Err(error.clone()),
                Some(Ok(())) => self.attempt(first).await,
            };
            let step = outcome.unwrap_or_else(|error| Some(dropped_for(first, &error)));
            let dropped =
                matches!(step, Some(Step::Unsupported { .. } | Step::Failed { .. } | Step::OverBudget));
            self.pending.retain(|pending| pending.runs_left > 0 && !(dropped && pending.scenario == first));
            if step.is_some() {
                return step;
            }
        }
    }

    /// The scenario that the next request is for.
    pub fn upcoming(&self) -> Option<Scenario> {
        self.pending.first().map(|pending| pending.scenario)
    }

    fn drop_one_beyond_context(&mut self) -> Option<Step> {
        let context = self.client.target().context?;
        let needs = Scenario::tokens;
        let index = self.pending.iter().position(|pending| needs(pending.scenario) > context)?;
        let scenario = self.pending.remove(index).scenario;
        let reason = format!("it needs {} tokens of context, and the model has {context}", needs(scenario));
        Some(Step::Unsupported { scenario, reason })
    }

    /// One try at a run of the first pending scenario. `None` if it gave nothing to store yet.
    async fn attempt(&mut self, scenario: Scenario) -> Result<Option<Step>, Error> {
        let baselines = self.time_baselines().await?;
        self.client.evict_cache().await?;
        if let Some(kind) = self.prompts {
            return self.natural_run(kind, scenario, baselines).await.map(Some);
        }
        self.pending[0].attempts += 1;
        let attempts = self.pending[0].attempts;
        let answered = match self.sizer.ask(&self.client, scenario.n_prompt, scenario.n_gen).await {
            Err(Error::Repeating) if attempts < MOST_ATTEMPTS || self.pending[0].best.is_some() => None,
            other => Some(other?),
        };
        let mut measured = Vec::new();
        if let Some(Answered { timing, truncated }) = answered {
            if let Some(counted) = timing.prompt_tokens.filter(|_| truncated) {
                let reason = format!(
                    "the server truncated a prompt of {} tokens to {counted}; raise its context length",
                    scenario.n_prompt
                );
                return Ok(Some(Step::Unsupported { scenario, reason }));
            }
            let run = SpeedRun { timing, baselines, attempts, rejected_fields: self.rejected_fields() };
            measured = self.share_with_shorter(&run);
            self.pending[0].keep_if_best(run);
        }
        let first = &mut self.pending[0];
        let good = first.best.as_ref().is_some_and(|best| {
            !best.timing.is_short_of(scenario.n_gen) && has_length(&self.sizer, &best.timing, scenario)
        });
        if good || attempts >= MOST_ATTEMPTS {
            let Some(best) = first.best.take() else {
                let cause = format!(
                    "the server sent no text for {MOST_ATTEMPTS} prompts; if the model reasons, raise --gen"
                );
                return Ok(Some(Step::Failed { scenario, cause }));
            };
            measured.push(first.complete(SpeedRun { attempts, ..best }));
        }
        Ok((!measured.is_empty()).then_some(Step::Measured(measured)))
    }

    /// It is kept however short, since picking among answers would favour those that ramble. It serves no
    /// shorter scenario, since the engine counts drafts for a whole answer only.
    async fn natural_run(
        &mut self,
        kind: PromptKind,
        scenario: Scenario,
        baselines: Vec<Timing>,
    ) -> Result<Step, Error> {
        let request = Request { prompt: Prompt::Chat(natural::prompt(kind)), max_tokens: scenario.n_gen };
        let timing = self.client.generate_unforced(&request).await?.timing;
        if timing.chunk_us.is_empty() {
            return Ok(Step::Failed {
                scenario,
                cause: format!("the server sent no text for the {kind} task"),
            });
        }
        let run = SpeedRun { timing, baselines, attempts: 1, rejected_fields: self.rejected_fields() };
        Ok(Step::Measured(vec![self.pending[0].complete(run)]))
    }

    fn rejected_fields(&self) -> Vec<String> {
        self.client.rejected_fields().iter().map(|&field| field.to_owned()).collect()
    }

    async fn time_baselines(&self) -> Result<Vec<Timing>, Error> {
        let mut baselines = Vec::new();
        let n_prompt = self.pending[0].scenario.n_prompt;
        let sharing = self.pending.iter().filter(|pending| pending.scenario.n_prompt == n_prompt);
        let count = sharing.map(|pending| pending.baselines_per_run).max().unwrap_or(0);
        for _ in 0..count {
            let request = Request { prompt: Prompt::Chat(near_empty()), max_tokens: SHORT_ANSWER_TOKENS };
            baselines.push(self.client.generate(&request).await?.timing);
        }
        Ok(baselines)
    }

    /// Gives the start of `run` to each scenario with the same prompt length and a shorter answer.
    fn share_with_shorter(&mut self, run: &SpeedRun) -> Vec<(Scenario, SpeedRun)> {
        let scenario = self.pending[0].scenario;
        if !has_length(&self.sizer, &run.timing, scenario) {
            return Vec::new();
        }
        let shorter =
            self.pending[1..].iter_mut().filter(|other| other.scenario.n_prompt == scenario.n_prompt);
        let share = |other: &mut Pending| {
            let n_gen = other.scenario.n_gen;
            let fits = run.timing.output_tokens? <= n_gen && !run.timing.chunk_us.is_empty();
            let timing = if fits { run.timing.clone() } else { run.timing.first_tokens(n_gen)? };
            let whole = !timing.is_short_of(n_gen);
            whole.then(|| other.complete(SpeedRun { timing, attempts: 1, ..run.clone() }))
        };
        shorter.filter_map(share).collect()
    }
}

impl Pending {
    /// The right prompt length comes first, then the longest answer.
    fn keep_if_best(&mut self, run: SpeedRun) {
        let n_prompt = self.scenario.n_prompt;
        let merit = |run: &SpeedRun| (!run.timing.misses_prompt_length(n_prompt), run.timing.output_tokens);
        if !run.timing.chunk_us.is_empty() && self.best.as_ref().is_none_or(|best| merit(&run) >= merit(best))
        {
            self.best = Some(run);
        }
    }

    fn complete(&mut self, run: SpeedRun) -> (Scenario, SpeedRun) {
        self.runs_left -= 1;
        (self.attempts, self.best) = (0, None);
        (self.scenario, run)
    }
}

/// Whether the prompt was as near to the scenario's length as another could be.
fn has_length(sizer: &Sizer, timing: &Timing, scenario: Scenario) -> bool {
    !timing.misses_prompt_length(scenario.n_prompt) || sizer.cannot_shrink_to(scenario.n_prompt)
}

fn dropped_for(scenario: Scenario, error: &Error) -> Step {
    match error.beyond_context() {
        Some(words) => {
            Step::Unsupported { scenario, reason: format!("it is beyond the server's context: {words}") }
        }
        None if *error == Error::OverBudget => Step::OverBudget,
        None => Step::Failed { scenario, cause: error.to_string() },
    }
}
