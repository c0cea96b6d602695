//! A load test as it is asked for: a source of requests, a pacing and a stop rule.

use crate::{Effort, Lengths, Message, Sha256, SweepId, Thinking};
use serde::{Deserialize, Serialize};
use std::fmt;

/// The most that llama.cpp serves at once.
const MOST_SLOTS: u32 = 256;
/// For a load that does not say how many requests it keeps open.
const USUAL_SLOTS: u32 = 16;
/// Room for a turn's chat template, and for a prompt that comes out a little long.
const SPARE_TOKENS: u32 = 64;
/// Guesses for estimates.
const USUAL_TOKEN_SECONDS: f64 = 0.03;
const USUAL_HALVINGS: u32 = 3;

/// One level, search or batch. Its JSON is hashed into its cell, so a new field must be left out while it
/// has its default.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct LoadTest {
    pub source: LoadSource,
    /// Where a search starts.
    pub pacing: Pacing,
    pub stop: StopRule,
    pub target: LatencyTarget,
    /// Moves the concurrency or the rate, up to this, to find the highest that meets the target.
    pub search_up_to: Option<f64>,
    pub thinking: Thinking,
    /// Of a server that we start.
    pub slots: Option<u32>,
    /// How long a stream may be silent.
    pub timeout_s: Option<f64>,
    /// Of lengths and arrivals. The text of a prompt is new every time.
    pub seed: u64,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum LoadSource {
    Generated {
        prompt: Lengths,
        generate: Lengths,
        turns: u32,
        /// Between a reply and the next turn.
        pause_s: f64,
        /// The share of each first prompt that all have in common.
        shared_prefix: f64,
    },
    Script(LoadScript),
}

/// The user's prompts, a trace, or the slots of a batch.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct LoadScript {
    pub name: String,
    /// Holds the JSON of a list of [`ScriptLine`]s.
    pub attachment: Sha256,
    pub lines: u64,
    /// Of one pass.
    pub effort: Effort,
    /// What its longest conversation needs.
    pub context: u32,
    /// When its last line is due.
    pub seconds: f64,
    pub pause_s: f64,
    /// Whether prompts go without the number that keeps them out of caches.
    pub is_verbatim: bool,
    /// The arena's sweep that it is for, which then shares its cell with no other.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub arena: Option<SweepId>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ScriptLine {
    pub id: String,
    pub at_s: f64,
    /// Empty where a prompt of `prompt_tokens` is to be generated.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub messages: Vec<Message>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub follow_ups: Vec<String>,
    pub prompt_tokens: u32,
    /// Generated prompts are alike for as long as these are, each standing for [`Self::BLOCK_TOKENS`].
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub blocks: Vec<u64>,
    pub max_tokens: u32,
    /// What a person who rates the answer looks for.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub criteria: Vec<String>,
}

impl ScriptLine {
    pub const BLOCK_TOKENS: u32 = 512;
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Pacing {
    /// Each user sends again as soon as it has its answer.
    Users { concurrency: u32, ramp_s: f64 },
    /// Conversations start whether or not earlier ones have ended, up to `cap` at once.
    Rate { per_second: f64, is_poisson: bool, ramp_s: f64, cap: Option<u32> },
    /// Each line of the script starts at its time, divided by `speed`.
    Replay { speed: f64, cap: Option<u32> },
    /// Every line of the script at once. `number` counts from 1 in its schedule.
    Batch { number: u32, slots: u32 },
}

impl Pacing {
    pub const MAX_STREAMS: u32 = 100_000;

    /// The most conversations that are open at once, where that is stated.
    pub fn concurrency(self) -> Option<u32> {
        match self {
            Self::Users { concurrency, .. } | Self::Batch { slots: concurrency, .. } => Some(concurrency),
            Self::Rate { cap, .. } | Self::Replay { cap, .. } => cap,
        }
    }

    pub fn rate(self) -> Option<f64> {
        if let Self::Rate { per_second, .. } = self { Some(per_second) } else { None }
    }

    pub fn ramp_s(self) -> f64 {
        match self {
            Self::Users { ramp_s, .. } | Self::Rate { ramp_s, .. } => ramp_s,
            Self::Replay { .. } | Self::Batch { .. } => 0.0,
        }
    }

    /// What a search moves: the rate, or else the concurrency.
    pub fn load(self) -> f64 {
        self.rate().unwrap_or_else(|| self.concurrency().unwrap_or(0).into())
    }

    pub fn at_load(mut self, load: f64) -> Self {
        match &mut self {
            Self::Users { concurrency, .. } => *concurrency = load as u32,
            Self::Rate { per_second, .. } => *per_second = load,
            Self::Replay { .. } | Self::Batch { .. } => {}
        }
        self
    }
}

/// Whichever comes first. A conversation of several turns counts once.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct StopRule {
    pub requests: Option<u64>,
    pub seconds: Option<f64>,
}

/// What a request must meet to count as good.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct LatencyTarget {
    pub ttft_ms: Option<f64>,
    pub tpot_ms: Option<f64>,
    pub latency_ms: Option<f64>,
    /// Of a level's requests that must be good.
    pub percent: f64,
}

impl LatencyTarget {
    pub fn has_limit(&self) -> bool {
        self.ttft_ms.or(self.tpot_ms).or(self.latency_ms).is_some()
    }
}

impl fmt::Display for LatencyTarget {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let limits = [("TTFT", self.ttft_ms), ("time per token", self.tpot_ms), ("latency", self.latency_ms)];
        let limits: Vec<_> =
            limits.iter().filter_map(|&(name, ms)| Some(format!("{name} within {} ms", ms?))).collect();
        write!(formatter, "{} for {}% of requests", limits.join(" and "), self.percent)
    }
}

impl LoadTest {
    /// Such as `p256_g128_c0016`. Cells run in the order of their labels, so the numbers are padded.
    pub fn label(&self) -> String {
        let mut label = self.source.label();
        label.extend((self.thinking != Thinking::Off).then(|| format!("+thinking={}", self.thinking)));
        let pace = match (self.pacing, self.search_up_to) {
            (Pacing::Users { .. }, Some(_)) => return label + "_search",
            (Pacing::Rate { .. }, Some(_)) => return label + "_search_rate",
            (Pacing::Users { .. }, _) => String::new(),
            (Pacing::Rate { per_second, is_poisson, .. }, _) => {
                let rate = format!("{per_second:08.3}");
                let kind = if is_poisson { "poisson" } else { "r" };
                format!("_{kind}{}", rate.trim_end_matches('0').trim_end_matches('.'))
            }
            (Pacing::Replay { speed, .. }, _) => format!("_x{speed}"),
            (Pacing::Batch { number, slots }, _) => return format!("{label}_b{number:03}_c{slots}"),
        };
        let concurrency = self.pacing.concurrency().map(|most| format!("_c{most:04}"));
        label + &pace + &concurrency.unwrap_or_default()
    }

    pub fn arena(&self) -> Option<SweepId> {
        if let LoadSource::Script(script) = &self.source { script.arena } else { None }
    }

    /// The concurrency that a [`Self::label`] states.
    pub fn concurrency_in(label: &str) -> Option<u32> {
        label.rsplit_once("_c")?.1.parse().ok()
    }

    /// The requests that a server which we start must hold at once, and the tokens of each.
    pub fn slots_and_context(&self) -> (u32, u32) {
        let stated = self.pacing.concurrency().filter(|_| self.search_up_to.is_none());
        let context = match &self.source {
            LoadSource::Generated { prompt, generate, turns, .. } => {
                let each = prompt.longest() + prompt.longest() / 20 + generate.longest() + SPARE_TOKENS;
                each.saturating_mul(*turns)
            }
            LoadSource::Script(script) => script.context,
        };
        (self.slots.unwrap_or(stated.unwrap_or(USUAL_SLOTS).min(MOST_SLOTS)), context)
    }

    /// The stop rule of a level, with what was left unsaid filled in.
    pub fn stop_at(&self, pacing: Pacing) -> StopRule {
        let StopRule { requests, seconds } = self.stop;
        match (pacing, &self.source) {
            (Pacing::Replay { .. } | Pacing::Batch { .. }, LoadSource::Script(script)) => {
                StopRule { requests: Some(requests.unwrap_or(u64::MAX).min(script.lines)), seconds }
            }
            _ if requests.is_some() || seconds.is_some() => self.stop,
            (Pacing::Users { concurrency, ramp_s: 0.0 }, _) => {
                StopRule { requests: Some((3 * u64::from(concurrency)).max(10)), seconds: None }
            }
            _ => StopRule { requests: None, seconds: Some(pacing.ramp_s() + 30.0) },
        }
    }

    pub fn effort(&self) -> Effort {
        let conversations: f64 = self.levels().map(|pacing| self.guess(pacing).0).sum();
        let [requests, prompt_tokens, output_tokens] =
            self.source.each().map(|each| (each * conversations).ceil() as u64);
        Effort { requests, prompt_tokens, output_tokens }
    }

    /// Where it runs for a stated time, or has more streams than the pace of one says anything about.
    pub fn seconds(&self) -> Option<f64> {
        let is_few = matches!(self.pacing, Pacing::Users { .. } | Pacing::Batch { .. })
            && self.levels().all(|pacing| pacing.load() <= 4.0 && self.stop_at(pacing).seconds.is_none());
        (!is_few).then(|| self.levels().map(|pacing| self.guess(pacing).1).sum())
    }

    pub fn attachments(&self) -> Vec<&Sha256> {
        if let LoadSource::Script(script) = &self.source { vec![&script.attachment] } else { Vec::new() }
    }

    /// Those of a search that goes all the way.
    fn levels(&self) -> impl Iterator<Item = Pacing> {
        let most = self.search_up_to.unwrap_or(0.0);
        let doubled = move |&load: &f64| (load > 0.0 && load < most).then(|| (2.0 * load).min(most));
        let halvings = (0..USUAL_HALVINGS).filter_map(|_| Some(self.search_up_to? / 2.0));
        let loads = std::iter::successors(Some(self.pacing.load()), doubled).chain(halvings);
        loads.map(|load| self.pacing.at_load(load))
    }

    /// The conversations and seconds of one level.
    fn guess(&self, pacing: Pacing) -> (f64, f64) {
        let [turns, _, output_tokens] = self.source.each();
        let each_s = turns * 0.5 + output_tokens * USUAL_TOKEN_SECONDS;
        let per_second = match (pacing, &self.source) {
            (Pacing::Replay { speed, .. }, LoadSource::Script(script)) => {
                script.lines as f64 / (script.seconds / speed + each_s)
            }
            _ => pacing.rate().unwrap_or(pacing.load().max(1.0) / each_s),
        };
        let StopRule { requests, seconds } = self.stop_at(pacing);
        let requests = requests.map_or(f64::INFINITY, |requests| requests as f64);
        let seconds = seconds.unwrap_or(f64::INFINITY).min(requests / per_second + pacing.ramp_s());
        (requests.min(seconds * per_second + 1.0), seconds)
    }
}

impl LoadSource {
    pub fn label(&self) -> String {
        match self {
            Self::Generated { prompt, generate, turns, shared_prefix, .. } => {
                let mut label = format!("p{prompt}_g{generate}");
                label.extend((*turns > 1).then(|| format!("_turns{turns}")));
                label.extend((*shared_prefix > 0.0).then(|| format!("_shared{:.0}", shared_prefix * 100.0)));
                label
            }
            Self::Script(script) => script.name.clone(),
        }
    }

    /// The requests, prompt tokens and output tokens of a mean conversation.
    pub fn each(&self) -> [f64; 3] {
        match self {
            Self::Generated { prompt, generate, turns, .. } => {
                let (prompt, generate, turns) = (prompt.mean(), generate.mean(), f64::from(*turns));
                let history = turns * (turns - 1.0) / 2.0 * (prompt + generate);
                [turns, turns * prompt + history, turns * generate]
            }
            Self::Script(LoadScript { effort, lines, .. }) => {
                [effort.requests, effort.prompt_tokens, effort.output_tokens]
                    .map(|all| all as f64 / (*lines).max(1) as f64)
            }
        }
    }
}
