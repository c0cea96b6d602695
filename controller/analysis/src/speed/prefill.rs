//! Prefill speed: the engine's own where we run it and it says, and otherwise a difference of two TTFTs.

use super::ttft_ms;
use llmfleet_common::{SpeedRun, Timing, stats::Spread};

/// The extra TTFT must exceed this many of its standard errors. Three runs give a rough error, so 2 or 3
/// would often pass noise.
const STANDARD_ERRORS: f64 = 4.0;
/// It must also exceed both of these, since a few runs can agree by chance.
const LEAST_EXTRA_MS: f64 = 5.0;
const LEAST_EXTRA_SHARE: f64 = 0.05;

pub(super) fn by_engine(timing: &Timing) -> Option<f64> {
    let engine = timing.engine.as_ref()?;
    let (tokens, microseconds) = (engine.prefill_tokens.filter(|&tokens| tokens > 0)?, engine.prefill_us?);
    Some(f64::from(tokens) * 1e6 / microseconds as f64)
}

/// Each run's extra tokens over its extra TTFT, against the median near-empty prompt of the round.
pub(super) fn against_baseline(runs: &[&SpeedRun]) -> Option<Spread> {
    let full: Vec<Read> = runs.iter().filter_map(|run| Read::of(&run.timing)).collect();
    let empty: Vec<Read> = runs.iter().flat_map(|run| &run.baselines).filter_map(Read::of).collect();
    let full_ms = Spread::of(full.iter().map(|read| read.ttft_ms))?;
    let empty_ms = Spread::of(empty.iter().map(|read| read.ttft_ms))?;
    let empty_tokens = Spread::of(empty.iter().map(|read| read.tokens))?.median;

    let empty_sd = empty_ms.sd?;
    let variance_of_mean = |spread: Spread| spread.sd.unwrap_or(empty_sd).powi(2) / f64::from(spread.n);
    let error = (variance_of_mean(full_ms) + variance_of_mean(empty_ms)).sqrt();
    let noise = (STANDARD_ERRORS * error).max(LEAST_EXTRA_MS).max(LEAST_EXTRA_SHARE * empty_ms.median);
    if full_ms.median - empty_ms.median <= noise {
        return None;
    }
    let above = full.iter().filter(|read| read.tokens > empty_tokens && read.ttft_ms > empty_ms.median);
    Spread::of(above.map(|read| (read.tokens - empty_tokens) * 1e3 / (read.ttft_ms - empty_ms.median)))
}

/// The tokens that a server really read before it answered.
struct Read {
    tokens: f64,
    ttft_ms: f64,
}

impl Read {
    fn of(timing: &Timing) -> Option<Self> {
        let tokens = timing.prompt_tokens?.saturating_sub(timing.cached_tokens.unwrap_or(0));
        (!timing.hides_reasoning()).then_some(Self { tokens: tokens.into(), ttft_ms: ttft_ms(timing)? })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn timing(tokens: u32, ttft_ms: u64) -> Timing {
        Timing { prompt_tokens: Some(tokens), chunk_us: vec![ttft_ms * 1000], ..Timing::default() }
    }

    /// The median rate of 1,010-token prompts, from the TTFTs of a 10-token prompt and of theirs.
    fn rate(pairs: &[(u64, u64)]) -> Option<f64> {
        let run = |&(empty, full)| SpeedRun {
            timing: timing(1010, full),
            baselines: vec![timing(10, empty)],
            ..SpeedRun::default()
        };
        let runs: Vec<SpeedRun> = pairs.iter().map(run).collect();
        against_baseline(&runs.iter().collect::<Vec<_>>()).map(|spread| spread.median)
    }

    #[test]
    fn the_fixed_delay_is_not_prefill() {
        assert_eq!(rate(&[(100, 600), (98, 590), (103, 615)]), Some(2000.0));
    }

    #[test]
    fn a_difference_within_noise_is_no_rate() {
        assert_eq!(rate(&[(300, 420), (380, 350), (290, 400)]), None);
        assert_eq!(rate(&[(100, 102), (100, 102), (100, 102)]), None);
        assert_eq!(rate(&[(100, 90), (100, 90)]), None);
        assert_eq!(rate(&[(100, 600)]), None, "one baseline does not show the noise");
    }
}
