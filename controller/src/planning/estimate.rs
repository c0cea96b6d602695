//! How long cells will take: from the series' own results, else from its profile's, else from a guess.
//! Estimates order work and are shown as estimates. None becomes a result.

use super::{Line, Planned};
use llmfleet_advice::predict::model::Chip;
use llmfleet_common::{Effort, Hardware, Scenario, SuiteRun, Task as Asked, Test};
use llmfleet_scheduler::Task;
use llmfleet_store::{Pace, Store};

/// The depth at which attention costs about as much as the weights do.
const DOUBLING_DEPTH: f64 = 8192.0;
/// How much faster a few slots decode together than one alone.
const BATCHING_GAIN: f64 = 2.0;
const USUAL_QUESTION: Effort = Effort { requests: 1, prompt_tokens: 300, output_tokens: 200 };
/// Of the answer to a needle's question.
const NEEDLE_TOKENS: u32 = 8;
const WARM_UP_TOKENS: f64 = 48.0;
const UNKNOWN_WEIGHT_BYTES: u64 = 5_000_000_000;
const GUESSED_BYTES: u64 = 1_000_000_000;
const ENDPOINT_GUESS: Pace = Pace {
    n_prompt: 1000,
    first_token_seconds: 0.5,
    token_seconds: 0.02,
    load_seconds: 0.0,
    weight_bytes: None,
};

impl Planned {
    /// The seconds that loading takes, and a task for each of `tests`, which are in order.
    pub(crate) fn estimate(&self, line: &Line, tests: &[Test], store: &Store) -> (f64, Vec<Task<Test>>) {
        let stored = store.series().get(&line.series);
        let own_paces = || {
            let cells = stored.into_iter().flat_map(|stored| stored.cells());
            cells.filter_map(|(_, cell)| cell.usable.as_ref()?.pace)
        };
        let borrowed = self.borrowed_pace(line, store);
        let pace_near = |n_prompt: u32| {
            own_paces().min_by_key(|pace| pace.n_prompt.abs_diff(n_prompt)).unwrap_or(borrowed)
        };

        let task = |(index, &test): (usize, &Test)| {
            let Some(scenario) = test.scenario() else {
                let stated = match self.tasks.get(&test) {
                    Some(Asked::Load(load)) => load.seconds(),
                    Some(Asked::Suite(SuiteRun { content: Some(content), .. })) => {
                        let prompts =
                            content.fills.iter().filter_map(|fill| fill.tokens(self.most_context(line)));
                        let seconds = |n_prompt| {
                            run_seconds(pace_near(n_prompt), Scenario { n_prompt, n_gen: NEEDLE_TOKENS })
                        };
                        prompts.map(seconds).reduce(|sum, next| sum + next)
                    }
                    _ => None,
                };
                let effort = self.tasks.get(&test).map(Asked::effort).unwrap_or_default();
                let seconds = stated.unwrap_or_else(|| seconds_of(effort, pace_near(0)));
                return Task { id: test, bundle: u32::MAX / 2 + index as u32, seconds };
            };
            if let Test::Sustained { seconds, .. } = test {
                let runs = f64::from(self.request.plan.speed.runs);
                let least = runs * run_seconds(pace_near(scenario.n_prompt), scenario);
                return Task { id: test, bundle: u32::MAX, seconds: least.max(seconds.into()) };
            }
            let open = stored.and_then(|stored| store.unfinished(stored.cell(test)?.open?));
            let runs = self.request.plan.speed.runs.saturating_sub(open.map_or(0, |open| open.runs)).max(1);
            // A longer answer to the same prompt holds this one.
            let is_held = line.series.settings.prompts.is_none()
                && matches!(tests.get(index + 1), Some(Test::Speed(next)) if next.n_prompt == scenario.n_prompt);
            let seconds = if is_held {
                0.0
            } else {
                f64::from(runs) * run_seconds(pace_near(scenario.n_prompt), scenario)
            };
            Task { id: test, bundle: scenario.n_prompt, seconds }
        };
        let pace = pace_near(0);
        let warm_up =
            f64::from(pace.first_token_seconds).min(5.0) + WARM_UP_TOKENS * f64::from(pace.token_seconds);
        (f64::from(pace.load_seconds) + warm_up, tests.iter().enumerate().map(task).collect())
    }

    /// Of one question, whatever it asks.
    pub(crate) fn question_seconds(&self, line: &Line, store: &Store) -> f64 {
        seconds_of(USUAL_QUESTION, self.borrowed_pace(line, store))
    }

    fn borrowed_pace(&self, line: &Line, store: &Store) -> Pace {
        let Some(machine) = &line.pool.example else { return ENDPOINT_GUESS };
        let subject = self.subject(line);
        let variant = &subject.variant;
        let stated = variant.approx_size_gb.map(|gigabytes| (gigabytes * 1e9) as u64);
        let bytes = subject
            .weights()
            .map(|weights| weights.facts.weight_bytes)
            .or(stated)
            .unwrap_or(UNKNOWN_WEIGHT_BYTES);
        let active_share =
            variant.params_active_b.zip(variant.params_total_b).map_or(1.0, |(active, all)| active / all);

        let pace = store.latest_pace(&machine.profile).unwrap_or_else(|| guess(&machine.hardware));
        let (known, read) =
            (pace.weight_bytes.unwrap_or(bytes).max(1) as f64, bytes as f64 * active_share.clamp(0.01, 1.0));
        let chip = Chip::of(&machine.hardware);
        Pace {
            first_token_seconds: pace.first_token_seconds * (read / known) as f32,
            token_seconds: pace.token_seconds
                * (chip.seconds(read, &variant.quant) / chip.seconds(known, "")) as f32,
            load_seconds: 1.0 + bytes as f32 / 1e9,
            ..pace
        }
    }
}

fn seconds_of(effort: Effort, pace: Pace) -> f64 {
    let prefill =
        f64::from(pace.first_token_seconds) * effort.prompt_tokens as f64 / f64::from(pace.n_prompt);
    prefill + effort.output_tokens as f64 * f64::from(pace.token_seconds) / BATCHING_GAIN
}

fn run_seconds(pace: Pace, scenario: Scenario) -> f64 {
    let (known, wanted) = (f64::from(pace.n_prompt), f64::from(scenario.n_prompt));
    let slowdown = (DOUBLING_DEPTH + wanted) / (DOUBLING_DEPTH + known);
    let prefill = f64::from(pace.first_token_seconds) * wanted / known;
    (prefill + f64::from(scenario.n_gen) * f64::from(pace.token_seconds)) * slowdown
}

/// Decode speed is what `predict` expects of the bandwidth, and prefill goes some times faster than reading.
pub(super) fn guess(hardware: &Hardware) -> Pace {
    let chip = Chip::of(hardware);
    let prefill_lead = if chip.family().is_some() { 9.0 } else { 3.0 };
    let reading_seconds = (GUESSED_BYTES as f64 / 1e9 / chip.gbps) as f32;
    Pace {
        n_prompt: 256,
        first_token_seconds: 256.0 * reading_seconds / prefill_lead,
        token_seconds: chip.seconds(GUESSED_BYTES as f64, "") as f32,
        load_seconds: 0.0,
        weight_bytes: Some(GUESSED_BYTES),
    }
}
