//! Holding a speed or load result against its cell's past.

use super::company::{Company, Trails};
use super::{ALPHA, Change, Changes, Inspection, MOST_STEADY_CELLS, Measure, Window};
use crate::noise::{LEAST_CHANGE, Noise, Past, Variance};
use crate::readings::{Metric, Timed};
use crate::speed::Verdict;
use crate::words::tidy;
use jiff::Timestamp;
use llmfleet_analysis::ledger::{Entry, Ledger, SpeedFigures};
use llmfleet_analysis::statistics::{Z_95, holm};
use llmfleet_common::{Series, SweepId, Test};
use std::cell::LazyCell;

/// A result this unlikely is measured again, whatever the number of cells.
const SUSPECT: f64 = 0.005;
/// The other measurement must be this unlikely by itself.
const AGREES: f64 = 0.05;
/// The share of [`ALPHA`] for the tests of single cells.
const FOR_CELLS: f64 = 0.5;
/// That for the tests of series, and again for those of machines.
const FOR_COMPANY: f64 = 0.25;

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
        let shift = |metric| Shift::of(&self.noise.past(before, metric, Some(after[0]))?, after, metric);
        let mut shifts = SpeedFigures::METRICS.into_iter().filter_map(shift);
        shifts.any(|shift| shift.p < SUSPECT && !shift.is_confirmed)
    }
}

/// A cell's move from where it stood.
struct Shift<'a, Figures> {
    metric: Metric,
    before: &'a Entry<Figures>,
    after: &'a Entry<Figures>,
    level: f64,
    gap: f64,
    variance: Variance,
    /// 1 for a gap that is no suspect.
    p: f64,
    is_confirmed: bool,
    is_cleared: bool,
}

impl<'a, Figures: Timed> Shift<'a, Figures> {
    fn of(past: &Past<'a, Figures>, judged: &[&'a Entry<Figures>], metric: Metric) -> Option<Self> {
        let (before, variance) =
            (past.settled.last()?.entry, past.variance.times(1.0 + 1.0 / past.settled.len() as f64));
        let p = |gap: f64| {
            let is_worth_testing = gap.abs() >= LEAST_CHANGE && gap * gap > Z_95 * Z_95 * variance.value;
            if is_worth_testing { variance.p(gap) } else { 1.0 }
        };
        let measured =
            |entry: &&'a Entry<Figures>| Some((*entry, entry.figures.read(metric)?.rate.ln() - past.level));
        let mut newest_first = judged.iter().rev().chain(&past.stray).filter_map(measured);
        let (after, last_gap) =
            newest_first.next().filter(|(entry, _)| judged.iter().any(|one| one.round == entry.round))?;
        let first = newest_first.next();
        let agreeing =
            first.filter(|(_, gap)| gap * last_gap > 0.0 && p(*gap) < AGREES && p(last_gap) < AGREES);
        // Two rounds of one night share that night's luck, so their mean gets the variance of one.
        let gap = agreeing.map_or(last_gap, |(_, gap)| (gap + last_gap) / 2.0);
        let p_of_gap = Some(p(gap)).filter(|&p| p < SUSPECT).unwrap_or(1.0);
        Some(Self {
            metric,
            before,
            after,
            level: past.level,
            gap,
            variance,
            p: p_of_gap,
            is_confirmed: agreeing
                .is_some_and(|(first, _)| [before, first, after].into_iter().all(Figures::is_calm)),
            is_cleared: p_of_gap >= SUSPECT && first.is_some_and(|(_, gap)| p(gap) < SUSPECT),
        })
    }

    fn is_ours(&self) -> bool {
        self.after.visit.setup.lineage.is_none()
    }
}

impl<'a> Inspection<'a> {
    /// Returns the suspects that llmfleet can measure again.
    pub(super) fn judge_timed<Figures: Timed + 'a>(
        &self,
        histories: impl Iterator<Item = Vec<&'a Entry<Figures>>>,
        found: &mut Changes,
    ) -> Vec<&'a Entry<Figures>> {
        let (mut shifts, mut variances, mut tests) = (Vec::new(), Vec::new(), 0);
        let mut trails = Figures::METRICS.map(|_| Trails::default());
        for history in histories {
            let Some([before, after]) = self.open(&history, found) else { continue };
            let mut is_cleared = false;
            for (metric, trails) in Figures::METRICS.into_iter().zip(&mut trails) {
                let Some(past) = self.past(&history, &before, &after, metric) else { continue };
                let Some(shift) = Shift::of(&past, &after, metric) else { continue };
                if shift.is_ours() && Figures::is_calm(shift.after) {
                    trails.add(&shift.after.visit.series, &past, shift.gap);
                }
                (is_cleared, tests) = (is_cleared || shift.is_cleared, tests + 1);
                variances.extend((metric == Metric::Decode).then_some(shift.variance));
                shifts.extend((shift.p < 1.0 || found.cells <= MOST_STEADY_CELLS).then_some(shift));
            }
            found.cleared += usize::from(is_cleared);
        }
        found.sensitivity = found.sensitivity.or(sensitivity(variances, tests));

        let companies = LazyCell::new(|| trails.each_ref().map(Company::of));
        let in_company = |shift: &Shift<Figures>| {
            let company = &companies[usize::from(shift.metric != Figures::METRICS[0])];
            let p_values = company.p_values(&shift.after.visit.series, shift.gap).into_iter().flatten();
            p_values.map(|p| p * Figures::METRICS.len() as f64 / FOR_COMPANY).fold(1.0, f64::min)
        };
        let mut p_values: Vec<_> = shifts.iter().map(|shift| shift.p).collect();
        p_values.resize(tests, 1.0);
        let mut suspects = Vec::new();
        for (shift, alone) in shifts.iter().zip(holm(&p_values)) {
            let mut p = (alone / FOR_CELLS).min(1.0);
            if p >= ALPHA && shift.p < SUSPECT && shift.is_ours() {
                p = p.min(in_company(shift));
            }
            let verdict = if p < ALPHA { Verdict::of_speed(shift.gap) } else { Verdict::WithinNoise };
            let list = match verdict {
                Verdict::WithinNoise if found.cells > MOST_STEADY_CELLS => continue,
                Verdict::WithinNoise => &mut found.within_noise,
                _ if shift.is_confirmed => &mut found.changes,
                _ => {
                    suspects.extend(shift.is_ours().then_some(shift.after));
                    &mut found.suspects
                }
            };
            let margin = shift.variance.margin_95();
            list.push(Change {
                metric: match shift.metric {
                    Metric::Decode => Measure::TgTps,
                    Metric::Prefill => Measure::PpTps,
                    Metric::Output => Measure::OutputTps,
                    Metric::EachUser => Measure::UserTps,
                },
                before: Some(tidy(shift.level.exp())),
                after: Some(tidy((shift.level + shift.gap).exp())),
                change: Some(tidy(shift.gap.exp_m1())),
                ci95: Some([shift.gap - margin, shift.gap + margin].map(|gap| tidy(gap.exp_m1()))),
                p: Some(p),
                ..self.change(shift.before, shift.after, verdict)
            });
        }
        suspects
    }

    /// Between two sweeps the level is the one sweep's alone, and the noise still that of the whole history.
    fn past<Figures: Timed>(
        &self,
        history: &[&'a Entry<Figures>],
        before: &[&'a Entry<Figures>],
        after: &[&'a Entry<Figures>],
        metric: Metric,
    ) -> Option<Past<'a, Figures>> {
        let now = after.last().copied();
        let past = self.noise.past(before, metric, now)?;
        let Window::Between { .. } = self.window else { return Some(past) };
        let earlier = &history[..history.partition_point(|entry| entry.at < self.start)];
        Some(Past {
            variance: self.noise.past(earlier, metric, now).map_or(past.variance, |all| all.variance),
            ..past
        })
    }
}

/// See [`Changes::sensitivity`].
fn sensitivity(mut variances: Vec<Variance>, tests: usize) -> Option<f64> {
    let middle = variances.len().checked_sub(1)?.div_ceil(2);
    let (_, usual, _) =
        variances.select_nth_unstable_by(middle, |one, other| one.value.total_cmp(&other.value));
    let least = usual.margin((ALPHA * FOR_CELLS / tests as f64).min(SUSPECT)).max(LEAST_CHANGE);
    Some(tidy(1.0 - (-least).exp()))
}
