//! Why a level is usable but not ranked.

use crate::speed::Mark;
use llmfleet_common::{LoadHalt, LoadLevel, LoadOddities, Pacing, Round};
use serde::{Deserialize, Serialize};
use std::fmt;

/// Of the mean prompt, as a share and in tokens.
const MOST_PROMPT_ERROR: (f64, f64) = (0.05, 4.0);

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum LoadMark {
    /// With the commonest cause's message.
    Errors {
        failed: u64,
        of: u64,
        example: String,
    },
    GaveUp,
    OverBudget,
    ClientLimit(String),
    ClientSaturated {
        cpu_percent: u32,
        lag_ms: u32,
    },
    RateNotReached {
        percent: u32,
    },
    BacklogGrew,
    FewStreams {
        reached: u32,
        wanted: u32,
    },
    NoSteadyWindow,
    SlotsNeverOverlapped,
    NoneCompleted,
    ShortOutputs {
        requests: u64,
    },
    CacheHits {
        requests: u64,
    },
    Truncated {
        requests: u64,
    },
    PromptLength {
        tokens: u64,
        wanted: u64,
    },
    /// What would mark a speed result too.
    AsForSpeed(Mark),
}

impl LoadMark {
    /// What the user can do about it.
    pub fn fix(&self) -> &'static str {
        match self {
            Self::Errors { .. } | Self::GaveUp => "put that right, or lower the load",
            Self::OverBudget => "raise --budget",
            Self::ClientLimit(_) => "raise that limit, or lower the load",
            Self::ClientSaturated { .. } => "run it from a machine with idle cores, or lower the load",
            Self::RateNotReached { .. } => "read the latency from the schedule, or raise --concurrency",
            Self::BacklogGrew => "lower --rate, since these latencies grow with the length of the run",
            Self::FewStreams { .. } | Self::NoSteadyWindow => "run more requests or longer answers",
            Self::SlotsNeverOverlapped => "give the server as many slots as the batch has, or raise --gen",
            Self::NoneCompleted => "raise --duration, or lower --gen",
            Self::ShortOutputs { .. } => "lower --gen, or use a server that can force the length",
            Self::CacheHits { .. } => "turn off the server's prompt cache, or leave out --verbatim",
            Self::Truncated { .. } | Self::PromptLength { .. } => {
                "choose a --prompt that is longer than the chat template and within the server's context"
            }
            Self::AsForSpeed(mark) => mark.fix(),
        }
    }
}

impl fmt::Display for LoadMark {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Errors { failed, of, example } => {
                write!(formatter, "{failed} of {of} requests failed ({example})")
            }
            Self::GaveUp => formatter.write_str("it ended early, since every request was failing"),
            Self::OverBudget => formatter.write_str("the budget ended it early"),
            Self::ClientLimit(message) => write!(formatter, "the client hit its own limit ({message})"),
            Self::ClientSaturated { cpu_percent, lag_ms } => write!(
                formatter,
                "the client was saturated, at {cpu_percent}% of a core and {lag_ms} ms late (p99)"
            ),
            Self::RateNotReached { percent } => {
                write!(formatter, "the offered rate was not reached, only {percent}% of it")
            }
            Self::BacklogGrew => formatter.write_str("requests came faster than the server ended them"),
            Self::FewStreams { reached, wanted } => {
                write!(formatter, "the client had only {reached} of {wanted} streams open at once")
            }
            Self::NoSteadyWindow => {
                formatter.write_str("it had no steady window, so its throughput is that of the whole run")
            }
            Self::SlotsNeverOverlapped => {
                formatter.write_str("a slot ended before all were producing, so it has no window")
            }
            Self::NoneCompleted => formatter.write_str("no request was completed in its time"),
            Self::ShortOutputs { requests } => {
                write!(formatter, "the output was short in {requests} of its requests")
            }
            Self::CacheHits { requests } => write!(formatter, "{requests} of its prompts came from a cache"),
            Self::Truncated { requests } => {
                write!(formatter, "the server truncated {requests} of its prompts")
            }
            Self::PromptLength { tokens, wanted } => {
                write!(formatter, "the server counted {tokens} tokens in a mean prompt, not {wanted}")
            }
            Self::AsForSpeed(mark) => mark.fmt(formatter),
        }
    }
}

pub(super) fn of(round: &Round, level: &LoadLevel, is_steady: bool) -> Vec<LoadMark> {
    let LoadLevel { pacing, tally, conditions } = level;
    let odd = tally.oddities;
    let of_server = || tally.errors.values().filter(|errors| !errors.is_client_limit);
    let unsteadiness = match *pacing {
        // Users who pause, or whose answers are quick, are not all waiting at once.
        Pacing::Users { concurrency, .. } if tally.window.is_none() && tally.peak_streams < concurrency => {
            Some(LoadMark::FewStreams { reached: tally.peak_streams, wanted: concurrency })
        }
        Pacing::Users { .. } | Pacing::Rate { .. } => Some(LoadMark::NoSteadyWindow),
        Pacing::Batch { .. } => Some(LoadMark::SlotsNeverOverlapped),
        Pacing::Replay { .. } => None,
    };
    let own = [
        of_server().max_by_key(|errors| errors.count).map(|commonest| LoadMark::Errors {
            failed: of_server().map(|errors| errors.count).sum(),
            of: tally.completed + tally.failed(),
            example: commonest.example.clone(),
        }),
        tally.halt.map(|halt| if halt == LoadHalt::Budget { LoadMark::OverBudget } else { LoadMark::GaveUp }),
        tally.client_limit().map(|message| LoadMark::ClientLimit(message.into())),
        tally.client_is_saturated().then(|| LoadMark::ClientSaturated {
            cpu_percent: (tally.client.cpu_share * 100.0).round() as u32,
            lag_ms: tally.client.lag.quantile(0.99).unwrap_or(0.0).round() as u32,
        }),
        tally
            .arrivals
            .filter(|arrivals| arrivals.fell_behind())
            .map(|arrivals| LoadMark::RateNotReached { percent: (arrivals.reached() * 100.0) as u32 }),
        tally.backlog_grew().then_some(LoadMark::BacklogGrew),
        unsteadiness.filter(|_| !is_steady),
        (tally.completed == 0).then_some(LoadMark::NoneCompleted),
        (odd.short > 0).then_some(LoadMark::ShortOutputs { requests: odd.short }),
        (odd.cached > 0).then_some(LoadMark::CacheHits { requests: odd.cached }),
        if odd.truncated > 0 {
            Some(LoadMark::Truncated { requests: odd.truncated })
        } else {
            off_length(odd)
        },
    ];
    let shared = [
        (odd.without_counts > 0).then_some(Mark::NoTokenCounts),
        // Any server may deliver the odd short answer at once.
        (odd.not_streamed * 10 > tally.completed).then_some(Mark::NotStreamed),
        (odd.hidden_reasoning > 0).then_some(Mark::HiddenReasoning),
        (conditions.on_battery == Some(true)).then_some(Mark::OnBattery),
        (conditions.low_power == Some(true)).then_some(Mark::LowPower),
    ];
    let spoilers = conditions.spoilers.iter().copied().map(Mark::Spoiled);
    let shortfalls =
        round.stamp.engine.iter().flat_map(|engine| &engine.shortfalls).cloned().map(Mark::Shortfall);
    let shared = shared.into_iter().flatten().chain(spoilers).chain(shortfalls);
    own.into_iter().flatten().chain(shared.map(LoadMark::AsForSpeed)).collect()
}

fn off_length(odd: LoadOddities) -> Option<LoadMark> {
    let tokens = odd.sized_tokens_counted.checked_div(odd.sized_prompts)?;
    let wanted = odd.sized_tokens_wanted / odd.sized_prompts;
    let (share, least) = MOST_PROMPT_ERROR;
    (tokens.abs_diff(wanted) as f64 > least.max(wanted as f64 * share))
        .then_some(LoadMark::PromptLength { tokens, wanted })
}
