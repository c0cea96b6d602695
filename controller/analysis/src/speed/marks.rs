//! Why a result is usable but not clean.

use llmfleet_common::stats::{Spread, drift};
use llmfleet_common::{Round, Sample, Scenario, Shortfall, SpeedRun, Spoiler, Test, Timing};
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;
use std::fmt;

/// A start-of-text token and its like, which every prompt shares.
const ALWAYS_SHARED_TOKENS: u32 = 4;
/// A natural answer ends where the model likes, but a shorter one says little about its speed.
const LEAST_NATURAL_TOKENS: u32 = 32;
const MOST_DRIFT: f64 = 0.08;
const MOST_DEVIATION: f64 = 0.10;
/// The speed of a shorter answer scatters with the scheduler, whatever the machine's state.
const LEAST_JUDGED_US: u64 = 200_000;
/// A sustained test cannot repeat a run, and its medians bear one spoiled run in this many.
const SUSTAINED_RUNS_PER_SPOILED: usize = 10;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Mark {
    /// The shortest run.
    ShortOutput {
        tokens: u32,
        wanted: u32,
    },
    /// The run that is farthest off.
    PromptLength {
        tokens: u32,
        wanted: u32,
    },
    CachedPrompt {
        tokens: u32,
    },
    NoTokenCounts,
    NotStreamed,
    HiddenReasoning,
    Shortfall(Shortfall),
    /// Spoiled runs count, since the machine did not become clean.
    Spoiled(Spoiler),
    OnBattery,
    LowPower,
    /// Of decode speed, from the first run to the last.
    Drift {
        percent: i32,
    },
    /// The standard deviation of decode speed.
    Unstable {
        percent: u32,
    },
}

impl Mark {
    /// What the user can do about it.
    pub fn fix(&self) -> &'static str {
        match self {
            Self::Spoiled(Spoiler::Throttled) | Self::Drift { .. } => {
                "cool the machine and sweep with --rerun, or measure its hot speed with --sustained 10m"
            }
            Self::Spoiled(Spoiler::CpuQuota) => {
                "raise the limit or use fewer threads, then sweep with --rerun"
            }
            Self::Spoiled(_) => "sweep with --rerun when the machine is quiet",
            Self::OnBattery => "plug it in, then sweep with --rerun",
            Self::LowPower => "turn that off, then sweep again",
            Self::Unstable { .. } => "sweep with --rerun and more --runs",
            Self::ShortOutput { .. } => {
                "ask for fewer tokens with --gen, or use llama.cpp, which forces the length"
            }
            Self::PromptLength { .. } => {
                "choose a --prompt that is longer than the chat template and within the server's context"
            }
            Self::CachedPrompt { .. } => "turn off the server's prompt cache, then sweep with --rerun",
            Self::NoTokenCounts => "make the server send `usage` in its streams, then sweep with --rerun",
            Self::NotStreamed => {
                "ask for more tokens with --gen, and turn off buffering in any proxy on the way"
            }
            Self::HiddenReasoning => {
                "compare its decode speed alone, or measure a model that does not reason"
            }
            Self::Shortfall(Shortfall::GpuUnused { .. }) => {
                "put a build for this GPU on PATH, then sweep again"
            }
            Self::Shortfall(Shortfall::GpuPartlyUsed { .. }) => {
                "choose a smaller quantization or a shorter --prompt, so that the model fits the GPU"
            }
            Self::Shortfall(Shortfall::VectorInstructionsUnused { .. }) => {
                "put a build for this CPU on PATH, then sweep again"
            }
        }
    }
}

impl fmt::Display for Mark {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::ShortOutput { tokens, wanted } => {
                write!(formatter, "the output was short: {tokens} of {wanted} tokens")
            }
            Self::PromptLength { tokens, wanted } => {
                write!(formatter, "the server counted {tokens} prompt tokens, not {wanted}")
            }
            Self::CachedPrompt { tokens } => write!(formatter, "{tokens} prompt tokens came from a cache"),
            Self::NoTokenCounts => {
                formatter.write_str("the server sent no token counts, so rates are unknown")
            }
            Self::NotStreamed => {
                formatter.write_str("an answer arrived all at once, so it has no decode speed")
            }
            Self::HiddenReasoning => {
                formatter.write_str("TTFT includes reasoning that the server does not stream")
            }
            Self::Shortfall(shortfall) => shortfall.fmt(formatter),
            Self::Spoiled(spoiler) => write!(formatter, "runs were spoiled by {spoiler}"),
            Self::OnBattery => formatter.write_str("the machine ran on its battery"),
            Self::LowPower => formatter.write_str("the machine was in a low-power mode"),
            Self::Drift { percent } => {
                write!(formatter, "decode speed drifted by {percent:+}% across the runs")
            }
            Self::Unstable { percent } => write!(formatter, "decode speed was unstable, by ±{percent}%"),
        }
    }
}

pub(super) fn of(round: &Round, samples: &[&Sample]) -> Vec<Mark> {
    let scenario = round.cell.test.scenario().unwrap_or_default();
    let runs: Vec<_> = samples.iter().map(|sample| &sample.run).collect();
    let timings = || runs.iter().map(|run| &run.timing);
    let settings = &round.cell.settings;
    let [short_output, prompt_length] = of_lengths(timings(), scenario, settings.prompts.is_some());
    let mut several_tokens =
        timings().filter(|timing| timing.output_tokens > Some(1) && !timing.hides_reasoning());
    let marks = [
        short_output,
        prompt_length,
        runs.iter()
            .filter_map(|run| cached_beyond_template(run))
            .max()
            .map(|tokens| Mark::CachedPrompt { tokens }),
        timings()
            .any(|timing| timing.prompt_tokens.and(timing.output_tokens).is_none())
            .then_some(Mark::NoTokenCounts),
        several_tokens.any(|timing| timing.ms_per_token().is_none()).then_some(Mark::NotStreamed),
        timings().any(|timing| timing.hides_reasoning()).then_some(Mark::HiddenReasoning),
        samples.iter().any(|sample| sample.conditions.on_battery == Some(true)).then_some(Mark::OnBattery),
        samples.iter().any(|sample| sample.conditions.low_power == Some(true)).then_some(Mark::LowPower),
        // With drafts, speed varies with the text of each answer.
        (matches!(round.cell.test, Test::Speed(_)) && settings.without_speculation().is_none())
            .then(|| unsteadiness(&runs))
            .flatten(),
    ];
    let spoilers = spoilers(round.cell.test, samples).into_iter().map(Mark::Spoiled);
    let shortfalls = round.stamp.engine.iter().flat_map(|engine| &engine.shortfalls);
    marks.into_iter().flatten().chain(spoilers).chain(shortfalls.cloned().map(Mark::Shortfall)).collect()
}

pub(super) fn of_lengths<'a>(
    timings: impl Iterator<Item = &'a Timing> + Clone,
    scenario: Scenario,
    is_natural: bool,
) -> [Option<Mark>; 2] {
    let least_gen = if is_natural { scenario.n_gen.min(LEAST_NATURAL_TOKENS) } else { scenario.n_gen };
    let short = timings.clone().filter(|timing| timing.is_short_of(least_gen));
    let off_length = timings.filter(|timing| !is_natural && timing.misses_prompt_length(scenario.n_prompt));
    let farthest =
        off_length.filter_map(|timing| timing.prompt_tokens).max_by_key(|n| n.abs_diff(scenario.n_prompt));
    let shortest = short.filter_map(|timing| timing.output_tokens).min();
    [
        shortest.map(|tokens| Mark::ShortOutput { tokens, wanted: scenario.n_gen }),
        farthest.map(|tokens| Mark::PromptLength { tokens, wanted: scenario.n_prompt }),
    ]
}

fn spoilers(test: Test, samples: &[&Sample]) -> BTreeSet<Spoiler> {
    let spoiled = || samples.iter().map(|sample| &sample.conditions.spoilers).filter(|all| !all.is_empty());
    match test {
        Test::Sustained { .. } if spoiled().count() * SUSTAINED_RUNS_PER_SPOILED <= samples.len() => {
            BTreeSet::new()
        }
        _ => spoiled().flatten().copied().collect(),
    }
}

fn unsteadiness(runs: &[&SpeedRun]) -> Option<Mark> {
    let judged = runs.iter().filter(|run| run.timing.decode_us() >= Some(LEAST_JUDGED_US));
    let speeds: Vec<_> = judged.filter_map(|run| run.timing.tokens_per_second()).collect();
    if let Some(change) = drift(&speeds).filter(|change| change.abs() > MOST_DRIFT) {
        return Some(Mark::Drift { percent: (change * 100.0).round() as i32 });
    }
    let spread = Spread::of(speeds).filter(|spread| spread.n >= 3)?;
    let deviation = spread.sd? / spread.median;
    (deviation > MOST_DEVIATION).then(|| Mark::Unstable { percent: (deviation * 100.0).ceil() as u32 })
}

/// A near-empty prompt is little more than the chat template, so its length bounds the template's share.
fn cached_beyond_template(run: &SpeedRun) -> Option<u32> {
    let template = run.baselines.iter().filter_map(|baseline| baseline.prompt_tokens).max();
    run.timing.cached_tokens.filter(|&cached| cached > template.unwrap_or(ALWAYS_SHARED_TOKENS))
}
