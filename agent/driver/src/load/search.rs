//! Which level comes next. A search doubles its load until the target is missed, and then halves the gap.

use llmfleet_common::{LoadHalt, LoadLevel, LoadTest, Pacing};

/// A search ends once the limit is known within this share.
const PRECISION: f64 = 0.05;
/// A rate that misses the target is lowered down to this share of itself.
const LEAST_SHARE: f64 = 1.0 / 16.0;

pub(super) fn next(test: &LoadTest, levels: &[LoadLevel]) -> Option<Pacing> {
    let Some(LoadLevel { tally: last, .. }) = levels.last() else { return Some(test.pacing) };
    let most = test.search_up_to?;
    // Going on would find the client's limit, and call it the server's.
    let blames_client = last.client_is_saturated() || last.client_limit().is_some();
    if last.halt == Some(LoadHalt::Budget) || (blames_client && !last.meets(test.target.percent)) {
        return None;
    }
    let loads = |met: bool| {
        let alike = levels.iter().filter(move |level| level.tally.meets(test.target.percent) == met);
        alike.map(|level| level.pacing.load())
    };
    let (good, bad) = (loads(true).reduce(f64::max), loads(false).reduce(f64::min));
    let load = match (good, bad) {
        (Some(good), None) => (2.0 * good).min(most),
        (Some(good), Some(bad)) if bad > good * (1.0 + PRECISION) => good.midpoint(bad),
        (None, Some(bad)) if bad > test.pacing.load() * LEAST_SHARE => bad / 2.0,
        _ => return None,
    };
    let next = test.pacing.at_load(load);
    (next.load() > 0.0 && levels.iter().all(|level| level.pacing != next)).then_some(next)
}
