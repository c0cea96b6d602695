//! Holding a speed result against its cell's past.

use super::{ALPHA, Change, Changes, Inspection, MOST_STEADY_CELLS, Measure, Window, rerun};
use crate::noise::{LEAST_CHANGE, Metric, Noise, Past, Variance};
use crate::speed::Verdict;
use crate::words::tidy;
use jiff::Timestamp;
use llmfleet_analysis::ledger::{Ledger, SpeedEntry};
use llmfleet_analysis::statistics::{Z_95, holm};
use llmfleet_common::{Series, SweepId, Test};

/// A result this unlikely is measured again, whatever the number of cells.
const SUSPECT: f64 = 0.005;
/// The other measurement must be this unlikely by itself.
const AGREES: f64 = 0.05;

/// Tells a running sweep which of its results to measure again.
pub struct Screen {
    noise: Noise,
    sweep: SweepId,
}

impl Screen {
    pub fn new(ledger: &Ledger, sweep: SweepId, started_at: Timestamp) -> Self {
        Self { noise: Noise::of(ledger, started_at), sweep }
    }

    /// Whether the sweep has just one round of the cell, and that is a suspect which no earlier one confirms.
    pub fn wants_again(&self, ledger: &Ledger, series: &Series, test: Test) -> bool {
        let ours = ledger.speed_of(series, test).iter().filter(|entry| entry.visit.setup.lineage.is_none());
        let history: Vec<_> = ours.collect();
        let [before, after @ [_]] = Window::Sweep(self.sweep).split(&history) else { return false };
        let shift = |metric| Shift::of(self.noise.past(before, metric, metric.of(after[0]))?, after, metric);
        Metric::ALL.into_iter().filter_map(shift).any(|shift| shift.p < SUSPECT && !shift.is_confirmed)
    }
}

/// A cell's move from where it stood.
struct Shift<'a> {
    metric: Metric,
    before: &'a SpeedEntry,
    after: &'a SpeedEntry,
    level: f64,
    gap: f64,
    variance: Variance,
    /// 1 for a gap that is no suspect.
    p: f64,
    is_confirmed: bool,
    is_cleared: bool,
}

impl<'a> Shift<'a> {
    fn of(past: Past<'a>, judged: &[&'a SpeedEntry], metric: Metric) -> Option<Self> {
        let variance = past.variance.times(1.0 + 1.0 / past.nights as f64);
        let p = |gap: f64| {
            let is_worth_testing = gap.abs() >= LEAST_CHANGE && gap * gap > Z_95 * Z_95 * variance.value;
            if is_worth_testing { variance.p(gap) } else { 1.0 }
        };
        let measured = |entry: &&'a SpeedEntry| Some((*entry, metric.of(entry)?.median().ln() - past.level));
        let stray = past.stray.map(|night| night.entry);
        let mut newest_first = judged.iter().rev().chain(&stray).filter_map(measured);
        let (after, last_gap) =
            newest_first.next().filter(|(entry, _)| judged.iter().any(|one| one.round == entry.round))?;
        let first = newest_first.next();
        let agreeing =
            first.filter(|(_, gap)| gap * last_gap > 0.0 && p(*gap) < AGREES && p(last_gap) < AGREES);
        // Two rounds of one night share that night's luck, so their mean gets the variance of one.
        let gap = agreeing.map_or(last_gap, |(_, gap)| (gap + last_gap) / 2.0);
        let is_calm = |entry: &SpeedEntry| !entry.remarks.is_disturbed();
        let p_of_gap = Some(p(gap)).filter(|&p| p < SUSPECT).unwrap_or(1.0);
        Some(Self {
            metric,
            before: past.last.entry,
            after,
            level: past.level,
            gap,
            variance,
            p: p_of_gap,
            is_confirmed: agreeing
                .is_some_and(|(first, _)| is_calm(after) && is_calm(first) && is_calm(past.last.entry)),
            is_cleared: p_of_gap >= SUSPECT && first.is_some_and(|(_, gap)| p(gap) < SUSPECT),
        })
    }
}

impl<'a> Inspection<'a> {
    pub(super) fn judge_speed(&self, found: &mut Changes) {
        let focus = self.scope.focus;
        if !focus.suites.is_empty() && focus.prompt.is_empty() && focus.generate.is_empty() {
            return;
        }
        let (mut shifts, mut variances, mut tests) = (Vec::new(), Vec::new(), 0);
        for history in self.scope.view.speed().filter(|history| self.scope.wants(history[0].test())) {
            let Some([before, after]) = self.open(&history, found) else { continue };
            let of_metric = |metric| Shift::of(self.past(&history, &before, &after, metric)?, &after, metric);
            let own = Metric::ALL.map(of_metric);
            found.cleared += usize::from(own.iter().flatten().any(|shift| shift.is_cleared));
            tests += own.iter().flatten().count();
            variances.extend(own[Metric::Decode as usize].as_ref().map(|shift| shift.variance));
            shifts.extend(
                own.into_iter().flatten().filter(|shift| shift.p < 1.0 || found.cells <= MOST_STEADY_CELLS),
            );
        }
        let middle = variances.len() / 2;
        if !variances.is_empty() {
            let usual =
                *variances.select_nth_unstable_by(middle, |one, other| one.value.total_cmp(&other.value)).1;
            let least = usual.margin((ALPHA / tests as f64).min(SUSPECT)).max(LEAST_CHANGE);
            found.sensitivity = Some(tidy(1.0 - (-least).exp()));
        }

        let mut p_values: Vec<_> = shifts.iter().map(|shift| shift.p).collect();
        p_values.resize(tests, 1.0);
        let mut suspects = Vec::new();
        for (shift, p) in shifts.iter().zip(holm(&p_values)) {
            let verdict = if p < ALPHA { Verdict::of_speed(shift.gap) } else { Verdict::WithinNoise };
            let list = match verdict {
                Verdict::WithinNoise if found.cells > MOST_STEADY_CELLS => continue,
                Verdict::WithinNoise => &mut found.within_noise,
                _ if shift.is_confirmed => &mut found.changes,
                _ => {
                    suspects.extend(shift.after.visit.setup.lineage.is_none().then_some(shift.after));
                    &mut found.suspects
                }
            };
            let margin = shift.variance.margin_95();
            list.push(Change {
                metric: if shift.metric == Metric::Decode { Measure::TgTps } else { Measure::PpTps },
                before: Some(tidy(shift.level.exp())),
                after: Some(tidy((shift.level + shift.gap).exp())),
                change: Some(tidy(shift.gap.exp_m1())),
                ci95: Some([shift.gap - margin, shift.gap + margin].map(|gap| tidy(gap.exp_m1()))),
                p: Some(p),
                ..self.change(shift.before, shift.after, verdict)
            });
        }
        found.missing.extend(rerun(&suspects, self.scope));
    }

    /// Between two sweeps the level is the one sweep's alone, and the noise still that of the whole history.
    fn past(
        &self,
        history: &[&'a SpeedEntry],
        before: &[&'a SpeedEntry],
        after: &[&'a SpeedEntry],
        metric: Metric,
    ) -> Option<Past<'a>> {
        let now = metric.of(after.last()?);
        let past = self.noise.past(before, metric, now)?;
        let Window::Between { .. } = self.window else { return Some(past) };
        let earlier = &history[..history.partition_point(|entry| entry.at < self.start)];
        Some(Past {
            variance: self.noise.past(earlier, metric, now).map_or(past.variance, |all| all.variance),
            ..past
        })
    }
}
