//! Which of a sweep's speed results it measures a second time. That follows from what is stored, so it holds
//! across a restart and happens once a cell.

use crate::core::Core;
use crate::planning::Line;
use crate::sweeps::ActiveSweep;
use llmfleet_advice::changes::Screen;
use llmfleet_common::Test;

/// A sweep with fewer runs is a quick look.
const LEAST_RUNS: u32 = 3;

impl Core {
    pub(crate) fn wants_again(&self, active: &ActiveSweep, line: &Line, test: Test) -> bool {
        let request = &active.planned.request;
        if !matches!(test, Test::Speed(_)) || request.plan.speed.runs < LEAST_RUNS {
            return false;
        }
        // The sweep's summary reports an index that cannot be read.
        let Ok(ledger) = self.store.ledger() else { return false };
        let screen =
            active.lasting.screen.get_or_init(|| Screen::new(ledger, request.id, request.started_at));
        screen.wants_again(ledger, &line.series, test) && self.can_afford(active, line, test)
    }

    /// Money is spent on it only from a budget, and only what the cells that are still to come leave of that.
    fn can_afford(&self, active: &ActiveSweep, line: &Line, test: Test) -> bool {
        let (planned, variant) = (&active.planned, &active.planned.subject(line).variant);
        if variant.price.is_none() {
            return variant
                .endpoint()
                .is_none_or(|endpoint| endpoint.is_loopback() || !endpoint.has_secrets());
        }
        let owed = |line: &Line| -> f64 {
            let stored = self.store.series().get(&line.series);
            let is_owed = |&&other: &&Test| match active.own_result(&line.series, other) {
                Some(own) => own.is_suspect,
                None => planned.find(line, stored, other).head.is_none(),
            };
            line.tests.iter().filter(is_owed).map(|&other| planned.cost_usd(line, other)).sum()
        };
        let is_counted = active.own_result(&line.series, test).is_some_and(|own| own.is_suspect);
        let own = if is_counted { 0.0 } else { planned.cost_usd(line, test) };
        let needed = || own + planned.lines.iter().map(owed).sum::<f64>();
        planned.cost_usd(line, test) == 0.0
            || self.budget_left(planned.request.id).is_some_and(|left| left >= needed())
    }
}
