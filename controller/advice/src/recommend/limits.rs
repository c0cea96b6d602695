//! Whether a result is within the limits. What is unknown does not pass.

use super::{Cost, Fitness};
use crate::scope::{Cell, Scope};
use crate::words::{figure, percent, tidy};
use llmfleet_common::text::{dollars, memory_gb};
use llmfleet_common::{EngineStamp, ModelFacts, Requirements};

/// The memory that it needs at the context that was asked for, and the first limit that it is not known to meet.
pub(super) fn check(
    cell: &Cell,
    scope: &Scope,
    limits: &Requirements,
    quality: Option<&Fitness>,
    cost: Option<&Cost>,
) -> (Option<f64>, Option<String>) {
    let (visit, figures) = (cell.visit(), &cell.newest.figures);
    let engine = visit.setup.engine.as_ref();
    let is_reserved = engine.is_some_and(EngineStamp::reserves_memory);
    let wants_facts = limits.context.is_some() || is_reserved;
    let facts = wants_facts.then(|| Some(&scope.subject(cell.variant())?.weights()?.facts)).flatten();
    let cache_gb = |tokens: u32| Some(memory_gb(facts?.kv_bytes_per_token?.saturating_mul(tokens.into())));
    let loaded = engine.map_or(cell.scenario.tokens(), |engine| engine.context);
    let beyond_loaded =
        limits.context.and_then(|tokens| tokens.checked_sub(loaded)).filter(|&tokens| tokens > 0);
    let reckoned = || facts.and_then(|facts| Some(memory_gb(facts.weight_bytes) + cache_gb(loaded)?));
    let measured = if is_reserved { reckoned() } else { crate::peak_gb(cell.newest) };
    let needed =
        measured.zip(beyond_loaded.map_or(Some(0.0), cache_gb)).map(|(loaded, more)| tidy(loaded + more));
    let is_hosted = cell.place == crate::scope::HOSTED;

    let context = || {
        let tokens = limits.context.filter(|&tokens| tokens > cell.scenario.tokens())?;
        let room =
            visit.machine.as_ref().and_then(|machine| machine.hardware.model_memory_bytes()).map(memory_gb);
        match (facts.and_then(|facts: &ModelFacts| facts.context_length), needed.zip(room)) {
            (Some(longest), _) if longest < tokens => Some(format!("its context ends at {longest} tokens")),
            (None, _) => Some(format!("it is not known to hold {tokens} tokens")),
            _ if beyond_loaded.is_none() => None,
            (_, Some((needed, room))) => (needed > room)
                .then(|| format!("at that context it needs {} GB and has {}", figure(needed), figure(room))),
            (_, None) => Some("its memory at that context is unknown".into()),
        }
    };
    let ttft_ms = figures.ttft_ms.map(|figure| figure.median());
    let tg_tps = (limits.context.is_none() || cell.has_true_decode()).then(|| cell.tg_tps());
    let breach = context()
        .or_else(|| {
            over("memory", needed, limits.max_memory_gb.filter(|_| !is_hosted), |gb| figure(gb) + " GB")
        })
        .or_else(|| under("decode speed", tg_tps, limits.min_tg_tps, |tps| figure(tps) + " tok/s"))
        .or_else(|| over("TTFT", ttft_ms, limits.max_ttft_ms, |ms| figure(ms) + " ms"))
        .or_else(|| under("quality", quality.map(|fitness| fitness.least), limits.min_quality, percent))
        .or_else(|| over("cost", cost.and_then(|cost| cost.usd_per_mtok), limits.max_usd_per_mtok, dollars));
    (needed, breach)
}

fn over(what: &str, value: Option<f64>, most: Option<f64>, show: fn(f64) -> String) -> Option<String> {
    most.filter(|&most| value.is_none_or(|value| value > most)).map(|most| beyond(what, value, most, show))
}

fn under(what: &str, value: Option<f64>, least: Option<f64>, show: fn(f64) -> String) -> Option<String> {
    least
        .filter(|&least| value.is_none_or(|value| value < least))
        .map(|least| beyond(what, value, least, show))
}

fn beyond(what: &str, value: Option<f64>, limit: f64, show: fn(f64) -> String) -> String {
    let Some(value) = value else { return format!("its {what} is unknown") };
    let side = if value > limit { "over" } else { "under" };
    format!("its {what} of {} is {side} the limit of {}", show(value), show(limit))
}
