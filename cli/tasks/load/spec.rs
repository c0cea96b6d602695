//! The levels that flags or one entry of a plan's `load` ask for.

use super::script::{self, Reading};
use super::values::{
    Count, Effort, Few, Length, Millis, Percent, Rate, Seconds, Share, Streams, Tokens, Wait,
};
use super::{BatchSpec, add};
use crate::failure::bad_input;
use crate::tasks::Resolved;
use anyhow::Result;
use llmfleet_common::{LatencyTarget, Lengths, LoadSource, LoadTest, Pacing, SpeedMatrix, StopRule};
use serde::Deserialize;
use std::path::{Path, PathBuf};

const USUAL_CONCURRENCY: [u32; 3] = [1, 4, 16];
const USUAL_PROMPT: Lengths = Lengths::Fixed(256);
const USUAL_ANSWER: Lengths = Lengths::Fixed(128);
const USUAL_PERCENTILE: f64 = 99.0;
/// How far a search goes: to this many users, or to this many times its first rate.
const USUAL_MOST_USERS: f64 = 256.0;
const USUAL_RATE_GAIN: f64 = 64.0;
const MOST_LEVELS: usize = 256;

#[derive(Default, clap::Args, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct LoadSpec {
    /// Users who each send again once answered; with --rate or --trace, the most at once [default: 1,4,16]
    #[arg(long, value_name = "N", value_delimiter = ',', help_heading = "Pacing")]
    #[serde(deserialize_with = "llmfleet_registry::comma_list")]
    concurrency: Vec<Streams>,
    /// Requests a second, whether or not earlier ones have ended
    #[arg(long, value_name = "R", value_delimiter = ',', help_heading = "Pacing")]
    #[serde(deserialize_with = "llmfleet_registry::comma_list")]
    rate: Vec<Rate>,
    /// Space the requests of --rate at random, as independent users would
    #[arg(long, help_heading = "Pacing")]
    poisson: bool,
    /// Start the users, or raise the rate from zero, evenly over this time
    #[arg(long, value_name = "SECONDS", help_heading = "Pacing")]
    ramp: Option<Seconds>,
    /// Replay timestamped requests: JSONL as Mooncake's, or CSV as Azure's or BurstGPT's
    #[arg(long, value_name = "FILE", help_heading = "Pacing")]
    trace: Option<PathBuf>,
    /// Replay this many times as fast [default: 1]
    #[arg(long, value_name = "X", value_delimiter = ',', help_heading = "Pacing")]
    #[serde(deserialize_with = "llmfleet_registry::comma_list")]
    trace_speed: Vec<Rate>,
    /// End each level after this many requests or chats [default: 3 a user, and at least 10]
    #[arg(long, value_name = "N", help_heading = "Pacing")]
    requests: Option<Count>,
    /// End each level after this time, such as 90s or 10m [default with --rate or --ramp: 30s more]
    #[arg(long, value_name = "TIME", help_heading = "Pacing")]
    duration: Option<Seconds>,

    /// Prompt tokens: 256, 128-512, normal:MEAN:SD or lognormal:MEAN:SD [default: 256]
    #[arg(long, value_name = "N", value_delimiter = ',', help_heading = "Requests")]
    #[serde(deserialize_with = "llmfleet_registry::comma_list")]
    prompt: Vec<Length>,
    /// Generated tokens, written alike; the limit for your own prompts [default: 128]
    #[arg(long = "gen", value_name = "N", value_delimiter = ',', help_heading = "Requests")]
    #[serde(rename = "gen", deserialize_with = "llmfleet_registry::comma_list")]
    generate: Vec<Length>,
    /// Make each request a chat of this many turns
    #[arg(long, value_name = "N", help_heading = "Requests")]
    turns: Option<Few>,
    /// Wait this long between a reply and the next turn
    #[arg(long, value_name = "SECONDS", help_heading = "Requests")]
    pause: Option<Seconds>,
    /// The share of each prompt that all have in common, such as 0.8
    #[arg(long, value_name = "SHARE", value_delimiter = ',', help_heading = "Requests")]
    #[serde(deserialize_with = "llmfleet_registry::comma_list")]
    shared_prefix: Vec<Share>,
    /// Your own prompts, in turn: JSONL, JSON, CSV, or text with one a line
    #[arg(long, value_name = "FILE", help_heading = "Requests")]
    prompts: Option<PathBuf>,
    /// Send your prompts without the number that keeps them out of caches
    #[arg(long, help_heading = "Requests")]
    verbatim: bool,
    /// off, on, low, medium or high [default: off]
    #[arg(long, value_name = "EFFORT", help_heading = "Requests")]
    thinking: Option<Effort>,
    /// Fail a request that is silent for this long [default: 5m, and 2m once it has begun]
    #[arg(long, value_name = "TIME", help_heading = "Requests")]
    timeout: Option<Wait>,
    /// Requests at once on a server that llmfleet starts [default: the concurrency, else 16]
    #[arg(long, value_name = "N", help_heading = "Requests")]
    slots: Option<Few>,
    /// Of lengths and arrivals [default: 0]
    #[arg(long, value_name = "N", help_heading = "Requests")]
    seed: Option<u64>,

    /// A good request has its first token within this time, such as 500ms
    #[arg(long, value_name = "TIME", help_heading = "Target")]
    max_ttft: Option<Millis>,
    /// ... takes at most this long for each later token
    #[arg(long, value_name = "TIME", help_heading = "Target")]
    max_tpot: Option<Millis>,
    /// ... and ends within this time
    #[arg(long, value_name = "TIME", help_heading = "Target")]
    max_latency: Option<Millis>,
    /// A level meets the target if this percentage of its requests is good [default: 99]
    #[arg(long, value_name = "P", help_heading = "Target")]
    percentile: Option<Percent>,
    /// Find the highest concurrency that meets the target, or from --rate the highest rate
    #[arg(long, help_heading = "Target")]
    search: bool,
    /// Search no higher [default: 256 users, or 64 times --rate]
    #[arg(long, value_name = "N", help_heading = "Target")]
    up_to: Option<Rate>,
}

/// An entry whose fields go together.
#[derive(Deserialize)]
#[serde(try_from = "LoadSpec")]
pub(super) struct Checked(pub LoadSpec);

impl TryFrom<LoadSpec> for Checked {
    type Error = String;

    fn try_from(spec: LoadSpec) -> Result<Self, String> {
        spec.check(|name| format!("`{}`", name.replace('-', "_"))).map(|()| Self(spec))
    }
}

fn flag(name: &str) -> String {
    format!("--{name}")
}

impl LoadSpec {
    /// Those that a batch schedule has no use for.
    fn given(&self) -> Vec<&'static str> {
        let fields = [
            ("concurrency", !self.concurrency.is_empty()),
            ("rate", !self.rate.is_empty()),
            ("poisson", self.poisson),
            ("ramp", self.ramp.is_some()),
            ("trace", self.trace.is_some()),
            ("trace-speed", !self.trace_speed.is_empty()),
            ("requests", self.requests.is_some()),
            ("duration", self.duration.is_some()),
            ("prompt", !self.prompt.is_empty()),
            ("turns", self.turns.is_some()),
            ("pause", self.pause.is_some()),
            ("shared-prefix", !self.shared_prefix.is_empty()),
            ("prompts", self.prompts.is_some()),
            ("seed", self.seed.is_some()),
            ("max-ttft", self.max_ttft.is_some()),
            ("max-tpot", self.max_tpot.is_some()),
            ("max-latency", self.max_latency.is_some()),
            ("percentile", self.percentile.is_some()),
            ("search", self.search),
            ("up-to", self.up_to.is_some()),
        ];
        fields.into_iter().filter_map(|(name, is_given)| is_given.then_some(name)).collect()
    }

    /// `shown` spells a field as the user did.
    fn check(&self, shown: fn(&str) -> String) -> Result<(), String> {
        const LIMITS: &[&str] = &["max-ttft", "max-tpot", "max-latency"];
        const EXCLUDES: [(&str, &[&str]); 2] = [
            ("trace", &["rate", "ramp", "prompt", "prompts", "turns", "shared-prefix", "search"]),
            ("prompts", &["prompt", "turns", "shared-prefix"]),
        ];
        const NEEDS: [(&str, &[&str]); 7] = [
            ("poisson", &["rate"]),
            ("trace-speed", &["trace"]),
            ("pause", &["turns", "prompts", "trace"]),
            ("verbatim", &["prompts", "trace"]),
            ("search", LIMITS),
            ("percentile", LIMITS),
            ("up-to", &["search"]),
        ];
        let mut given = self.given();
        given.extend(self.verbatim.then_some("verbatim"));
        let has = |name: &&str| given.contains(name);
        for (name, others) in EXCLUDES.into_iter().filter(|(name, _)| has(name)) {
            if let Some(other) = others.iter().copied().find(has) {
                return Err(format!("{} does not go with {}; leave one out", shown(name), shown(other)));
            }
        }
        if let Some((name, needed)) = NEEDS.into_iter().find(|(name, any)| has(name) && !any.iter().any(has))
        {
            let needed: Vec<_> = needed.iter().map(|name| shown(name)).collect();
            return Err(format!("{} needs {}", shown(name), needed.join(" or ")));
        }
        let [ramp_s, duration_s] = [self.ramp, self.duration].map(|time| Some(time?.0));
        let lists = [&self.prompt, &self.generate].map(Vec::len);
        let levels = lists
            .iter()
            .chain(&[self.shared_prefix.len(), self.pacings().len()])
            .map(|n| *n.max(&1))
            .product::<usize>();
        let first = self.pacings()[0].load();
        let faults = [
            (
                duration_s.is_some_and(|s| s <= ramp_s.unwrap_or(0.0)),
                "duration",
                format!("must be above zero, and longer than any {}", shown("ramp")),
            ),
            (
                self.prompt.iter().any(|length| length.0.mean() < SpeedMatrix::MIN_PROMPT.into()),
                "prompt",
                format!(
                    "needs at least {} tokens, for a chat template and a request",
                    SpeedMatrix::MIN_PROMPT
                ),
            ),
            (
                self.generate.iter().any(|length| length.0.longest() > SpeedMatrix::MAX_GENERATE),
                "gen",
                format!("takes at most {} tokens", SpeedMatrix::MAX_GENERATE),
            ),
            (
                (has(&"prompts") || has(&"trace"))
                    && self.generate.iter().any(|length| !matches!(length.0, Lengths::Fixed(_))),
                "gen",
                "takes plain numbers where the requests come from a file".into(),
            ),
            (
                self.search && self.pacings().len() > 1,
                "search",
                "starts from one level, and not from a list".into(),
            ),
            (
                self.up_to.is_some_and(|most| most.0 < first),
                "up-to",
                format!("is below the first level, {first}"),
            ),
            (
                levels > MOST_LEVELS,
                "concurrency",
                format!("and the other lists make {levels} levels, and the limit is {MOST_LEVELS}"),
            ),
        ];
        faults
            .into_iter()
            .find(|(is_wrong, ..)| *is_wrong)
            .map_or(Ok(()), |(_, name, fault)| Err(format!("{} {fault}", shown(name))))
    }

    pub(crate) fn resolve_flags(&self, resolved: &mut Resolved) -> Result<()> {
        self.check(flag).map_err(bad_input)?;
        self.resolve(Path::new(""), resolved)
    }

    /// What these flags say of a batch schedule.
    pub(crate) fn for_batches(&self, schedule: String) -> Result<BatchSpec> {
        if let Some(name) = self.given().first() {
            return Err(bad_input(format!("--batches does not go with {}; leave one out", flag(name))));
        }
        let generate = match self.generate[..] {
            [] => None,
            [Length(Lengths::Fixed(tokens))] => {
                Some(Tokens::try_from(tokens.to_string()).map_err(bad_input)?)
            }
            _ => return Err(bad_input("with --batches, --gen takes one number")),
        };
        let Self { verbatim, thinking, timeout, slots, .. } = *self;
        Ok(BatchSpec { schedule, generate, verbatim, thinking, timeout, slots })
    }

    pub(super) fn resolve(&self, folder: &Path, resolved: &mut Resolved) -> Result<()> {
        let target = LatencyTarget {
            ttft_ms: self.max_ttft.map(|limit| limit.0),
            tpot_ms: self.max_tpot.map(|limit| limit.0),
            latency_ms: self.max_latency.map(|limit| limit.0),
            percent: self.percentile.map_or(USUAL_PERCENTILE, |percent| percent.0),
        };
        for source in self.sources(folder, resolved)? {
            for pacing in self.pacings() {
                let usual_most = pacing.rate().map_or(USUAL_MOST_USERS, |rate| rate * USUAL_RATE_GAIN);
                let test = LoadTest {
                    source: source.clone(),
                    pacing,
                    stop: self.stop(),
                    target,
                    search_up_to: self
                        .search
                        .then(|| self.up_to.map_or(usual_most, |most| most.0).max(pacing.load())),
                    thinking: self.thinking.map(|effort| effort.0).unwrap_or_default(),
                    slots: self.slots.map(|slots| slots.0),
                    timeout_s: self.timeout.map(|time| time.0),
                    seed: self.seed.unwrap_or(0),
                };
                add(test, resolved);
            }
        }
        Ok(())
    }

    fn stop(&self) -> StopRule {
        StopRule { requests: self.requests.map(|count| count.0), seconds: self.duration.map(|time| time.0) }
    }

    /// At least one.
    fn pacings(&self) -> Vec<Pacing> {
        let (ramp_s, is_poisson) = (self.ramp.map_or(0.0, |time| time.0), self.poisson);
        let caps = or_only(self.concurrency.iter().map(|streams| Some(streams.0)), None);
        let capped =
            |loads: Vec<f64>| loads.into_iter().flat_map(|load| caps.iter().map(move |&cap| (load, cap)));
        if self.trace.is_some() {
            let speeds = or_only(self.trace_speed.iter().map(|speed| speed.0), 1.0);
            return capped(speeds).map(|(speed, cap)| Pacing::Replay { speed, cap }).collect();
        }
        if !self.rate.is_empty() {
            let rates = self.rate.iter().map(|rate| rate.0).collect();
            return capped(rates)
                .map(|(per_second, cap)| Pacing::Rate { per_second, is_poisson, ramp_s, cap })
                .collect();
        }
        let usual = &USUAL_CONCURRENCY[..if self.search { 1 } else { USUAL_CONCURRENCY.len() }];
        let users = caps.iter().flat_map(|cap| cap.as_ref().map_or(usual, std::slice::from_ref));
        users.map(|&concurrency| Pacing::Users { concurrency, ramp_s }).collect()
    }

    fn sources(&self, folder: &Path, resolved: &mut Resolved) -> Result<Vec<LoadSource>> {
        let pause_s = self.pause.map_or(0.0, |time| time.0);
        if let Some(file) = self.trace.as_ref().or(self.prompts.as_ref()) {
            let (file, StopRule { requests, seconds }) = (folder.join(file), self.stop());
            let fastest = self.trace_speed.iter().map(|speed| speed.0).reduce(f64::max).unwrap_or(1.0);
            let reading = Reading {
                is_timed: self.trace.is_some(),
                lines: requests,
                seconds: seconds.map(|s| s * fastest),
            };
            let (lines, thinking) =
                (script::read(&file, reading)?, self.thinking.map(|effort| effort.0).unwrap_or_default());
            let limits = or_only(self.generate.iter().map(|length| Some(length.0.longest())), None);
            let source = |limit: Option<u32>| {
                let name =
                    script::name_of(&file) + &limit.map(|tokens| format!("_g{tokens}")).unwrap_or_default();
                script::attach(
                    name,
                    script::limited(lines.clone(), limit, thinking),
                    pause_s,
                    self.verbatim,
                    resolved,
                )
            };
            return limits.into_iter().map(source).collect();
        }
        let (mut sources, turns) = (Vec::new(), self.turns.map_or(1, |turns| turns.0));
        for prompt in or_only(self.prompt.iter().map(|length| length.0), USUAL_PROMPT) {
            for generate in or_only(self.generate.iter().map(|length| length.0), USUAL_ANSWER) {
                for shared_prefix in or_only(self.shared_prefix.iter().map(|share| share.0), 0.0) {
                    sources.push(LoadSource::Generated { prompt, generate, turns, pause_s, shared_prefix });
                }
            }
        }
        Ok(sources)
    }
}

fn or_only<Value>(values: impl Iterator<Item = Value>, usual: Value) -> Vec<Value> {
    Some(values.collect::<Vec<_>>()).filter(|values| !values.is_empty()).unwrap_or_else(|| vec![usual])
}
