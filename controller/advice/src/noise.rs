//! How far a cell's speed moves from one sweep to the next when nothing has changed. Everything here is in natural
//! logarithms, so 0.01 is about 1%.
//!
//! A cell's own variance is drawn toward that of the others by as much as they are alike (Smyth's empirical Bayes).

use crate::readings::{Metric, Reading, Timed};
use jiff::Timestamp;
use llmfleet_analysis::ledger::{Entry, Ledger};
use llmfleet_common::TestKind;
use llmfleet_common::stats::Spread;
use statrs::distribution::{ContinuousCDF, StudentsT};
use statrs::function::gamma::digamma;

/// A smaller change is not worth anyone's morning.
pub(crate) const LEAST_CHANGE: f64 = 0.02;
const MOST_NIGHTS: usize = 20;
/// A night this many deviations from those before it starts a new level.
const STEP: f64 = 4.2;
/// The median gap between two normal values, in deviations.
const MEDIAN_GAP: f64 = 0.954;
pub(crate) const LEAST_DEVIATION: f64 = 0.0005;
/// The deviations that are assumed until the fleet has a history: of a machine, and of a hosted model.
const ASSUMED_OF_SPEED: [f64; 2] = [0.015, 0.1];
const ASSUMED_OF_LOAD: [f64; 2] = [0.03, 0.1];
const ASSUMED_FREEDOM: f64 = 10.0;
const LEAST_POOLED_CELLS: usize = 8;
const MOST_POOLED_CELLS: usize = 2000;
/// What a night does to all cells at once shows only as often as there are nights, however many cells there are.
const POOLED_FREEDOM_A_NIGHT: f64 = 2.0;
const LEAST_POOLED_FREEDOM: f64 = 4.0;

#[derive(Debug, Clone, Copy)]
pub(crate) struct Variance {
    pub value: f64,
    pub freedom: f64,
}

impl Variance {
    pub(crate) fn times(self, factor: f64) -> Self {
        Self { value: self.value * factor, ..self }
    }

    /// Of a sum or a difference, with Welch's degrees of freedom.
    pub(crate) fn plus(self, other: Self) -> Self {
        let (value, doubt) = (self.value + other.value, |one: Self| one.value * one.value / one.freedom);
        Self { value, freedom: value * value / (doubt(self) + doubt(other)) }
    }

    /// Two-sided.
    pub(crate) fn p(self, difference: f64) -> f64 {
        2.0 * self.student().sf(difference.abs() / self.value.sqrt())
    }

    /// The least difference whose p-value is `p`.
    pub(crate) fn margin(self, p: f64) -> f64 {
        self.student().inverse_cdf(1.0 - p / 2.0) * self.value.sqrt()
    }

    /// Fisher's series for the same at 0.05, which is a hundred times faster and within 0.2% from 4 degrees on.
    pub(crate) fn margin_95(self) -> f64 {
        let terms = [1.959_964, 2.372_272, 2.822_500, 2.555_850, 1.589_500];
        terms.into_iter().rev().fold(0.0, |sum, term| sum / self.freedom + term) * self.value.sqrt()
    }

    fn student(self) -> StudentsT {
        StudentsT::new(0.0, 1.0, self.freedom).expect("a variance has degrees of freedom")
    }
}

/// What the cells of one kind have in common.
#[derive(Clone, Copy)]
struct Pool {
    variance: Variance,
    /// A deviation that steps do not inflate, by which they are found.
    scale: f64,
}

/// By metric, and then by whether the model is hosted.
pub(crate) struct Noise([[Pool; 2]; 4]);

/// One sweep's result of a cell.
pub(crate) struct Night<'a, Figures> {
    pub entry: &'a Entry<Figures>,
    pub value: f64,
    scatter: Option<f64>,
    was_repeated: bool,
}

/// Where a cell has stood.
pub(crate) struct Past<'a, Figures> {
    /// Those since its last step, of which there is at least one.
    pub settled: Vec<Night<'a, Figures>>,
    /// Their mean.
    pub level: f64,
    /// A newest result that left the level and has not been measured again.
    pub stray: Option<&'a Entry<Figures>>,
    /// Of one night.
    pub variance: Variance,
}

impl Noise {
    /// From results before `end` alone, so that a sweep is judged alike while it runs and afterwards.
    pub(crate) fn of(ledger: &Ledger, end: Timestamp) -> Self {
        let speed = ledger.lines().map(|line| &line.speed[..]);
        let [decode, prefill] = pools(speed, |_| true, end, ASSUMED_OF_SPEED);
        let is_load = |entry: &Entry<_>| entry.test().kind() == TestKind::Load;
        let [output, each_user] =
            pools(ledger.lines().map(|line| &line.tasks[..]), is_load, end, ASSUMED_OF_LOAD);
        Self([decode, prefill, output, each_user])
    }

    /// `now` adds the scatter of a result that is not part of the history.
    pub(crate) fn past<'a, Figures: Timed>(
        &self,
        history: &[&'a Entry<Figures>],
        metric: Metric,
        now: Option<&Entry<Figures>>,
    ) -> Option<Past<'a, Figures>> {
        let mut nights = nights(history, metric);
        let pool = self.0[metric as usize][usize::from(is_hosted(nights.first()?.entry))];
        let levels = Levels::of(&nights, pool.scale);
        let is_alone = levels.start > 0 && levels.start + 1 == nights.len();
        let stray = nights.pop_if(|newest| is_alone && !newest.was_repeated).map(|night| night.entry);
        nights.drain(..if stray.is_some() { levels.start_before } else { levels.start });

        let (own, prior) = (levels.squares / levels.freedom, pool.variance);
        let freedom = prior.freedom + levels.freedom;
        let is_noisier =
            levels.freedom > 0.0 && own > prior.value * (1.0 + 4.0 * (2.0 / levels.freedom).sqrt());
        let value = if is_noisier { own } else { (prior.value * prior.freedom + levels.squares) / freedom };
        // Nights cannot agree better than the runs within them do.
        let now = now.and_then(|entry| entry.figures.read(metric)?.scatter);
        let within =
            llmfleet_analysis::statistics::mean(nights.iter().filter_map(|night| night.scatter).chain(now));
        Some(Past {
            level: nights.iter().map(|night| night.value).sum::<f64>() / nights.len() as f64,
            settled: nights,
            stray,
            variance: Variance { value: value.max(within.unwrap_or(0.0)), freedom },
        })
    }
}

/// In the order of [`Noise`]. Each of `lines` has the cells of one series.
fn pools<'a, Figures: Timed + 'a>(
    lines: impl Iterator<Item = &'a [Vec<Entry<Figures>>]>,
    is_wanted: impl Fn(&Entry<Figures>) -> bool,
    end: Timestamp,
    assumed: [f64; 2],
) -> [[Pool; 2]; 2] {
    let mut kinds = [Vec::new(), Vec::new()];
    for cells in lines.filter(|cells| !cells.is_empty()) {
        let has_past = |cell: &&Vec<_>| {
            cell.get(1).is_some_and(|second: &Entry<_>| second.at < end && is_wanted(second))
        };
        kinds[usize::from(is_hosted(&cells[0][0]))].extend(cells.iter().filter(has_past));
    }
    let histories = kinds.map(|cells| {
        let counts = |entry: &&Entry<_>| entry.at < end && entry.visit.setup.lineage.is_none();
        let sample = cells.iter().step_by(cells.len().div_ceil(MOST_POOLED_CELLS).max(1));
        sample.map(|&cell| cell.iter().filter(counts).collect()).collect::<Vec<Vec<_>>>()
    });
    Figures::METRICS.map(|metric| {
        [0, 1].map(|kind| {
            let nights = histories[kind].iter().map(|history| nights(history, metric));
            let assumed = Variance { value: assumed[kind].powi(2), freedom: ASSUMED_FREEDOM };
            Pool::of(&nights.filter(|nights| nights.len() > 1).collect::<Vec<_>>(), assumed)
        })
    })
}

impl Pool {
    fn of<Figures>(cells: &[Vec<Night<Figures>>], assumed: Variance) -> Self {
        let usual_gap = Spread::of(cells.iter().flat_map(|nights| gaps(nights)));
        let Some(gap) = usual_gap.filter(|_| cells.len() >= LEAST_POOLED_CELLS) else {
            return Self { variance: assumed, scale: assumed.value.sqrt() };
        };
        let scale = (gap.median / MEDIAN_GAP).max(LEAST_DEVIATION);
        let levels = cells.iter().map(|nights| Levels::of(nights, scale));
        let levels: Vec<_> = levels.filter(|levels| levels.freedom > 0.0).collect();
        // The logarithm of a sample's variance has a known bias and a known variance of its own.
        let bias = |freedom: f64| digamma(freedom / 2.0) - (freedom / 2.0).ln();
        let unbiased =
            |one: &Levels| (one.squares / one.freedom).max(LEAST_DEVIATION.powi(2)).ln() - bias(one.freedom);
        let Some(logs) = Spread::of(levels.iter().map(unbiased)) else {
            return Self { variance: assumed, scale };
        };
        let chance = levels.iter().map(|one| trigamma(one.freedom / 2.0)).sum::<f64>() / levels.len() as f64;
        let unlikeness = logs.sd.unwrap_or(0.0).powi(2) - chance;
        let nights =
            Spread::of(levels.iter().map(|one| one.freedom + 1.0)).map_or(0.0, |nights| nights.median);
        let supported = if unlikeness > 0.0 { 2.0 / unlikeness + 1.0 } else { f64::INFINITY };
        let freedom = supported.min(POOLED_FREEDOM_A_NIGHT * nights).max(LEAST_POOLED_FREEDOM);
        let value = (logs.mean + bias(supported.clamp(LEAST_POOLED_FREEDOM, 1e3))).exp();
        Self { variance: Variance { value, freedom }, scale }
    }
}

/// A history, cut where it steps.
struct Levels {
    /// Of the nights around the mean of their own level.
    squares: f64,
    freedom: f64,
    /// The first night of the last level, and of the one before it.
    start: usize,
    start_before: usize,
}

impl Levels {
    fn of<Figures>(nights: &[Night<Figures>], pooled_scale: f64) -> Self {
        let mut own_gaps = [0.0; MOST_NIGHTS];
        let count = own_gaps.iter_mut().zip(gaps(nights)).map(|(slot, gap)| *slot = gap).count();
        let own_gap = (count >= 3)
            .then(|| *own_gaps[..count].select_nth_unstable_by((count - 1) / 2, f64::total_cmp).1);
        let scale = own_gap.map_or(pooled_scale, |gap| pooled_scale.max(gap / MEDIAN_GAP));
        let mut levels = Self { squares: 0.0, freedom: 0.0, start: 0, start_before: 0 };
        let mut mean = nights[0].value;
        for (number, night) in nights.iter().enumerate().skip(1) {
            let (known, gap) = ((number - levels.start) as f64, night.value - mean);
            if gap.abs() > (STEP * scale * (1.0 + 1.0 / known).sqrt()).max(LEAST_CHANGE) {
                (levels.start_before, levels.start, mean) = (levels.start, number, night.value);
            } else {
                levels.squares += gap * gap * known / (known + 1.0);
                levels.freedom += 1.0;
                mean += gap / (known + 1.0);
            }
        }
        levels
    }
}

/// The last round of each recent sweep. Those that were disturbed count only where no other does.
fn nights<'a, Figures: Timed>(history: &[&'a Entry<Figures>], metric: Metric) -> Vec<Night<'a, Figures>> {
    let has_calm =
        history.iter().any(|entry| entry.figures.read(metric).is_some() && Figures::is_calm(entry));
    let mut nights: Vec<Night<_>> = Vec::with_capacity(history.len().min(MOST_NIGHTS));
    for &entry in history.iter().rev().filter(|entry| !has_calm || Figures::is_calm(entry)) {
        let Some(Reading { rate, scatter }) = entry.figures.read(metric) else { continue };
        if let Some(later) = nights.last_mut().filter(|later| later.entry.visit.sweep == entry.visit.sweep) {
            later.was_repeated = true;
        } else if nights.len() < MOST_NIGHTS {
            nights.push(Night { entry, value: rate.ln(), scatter, was_repeated: false });
        } else {
            break;
        }
    }
    nights.reverse();
    nights
}

fn gaps<Figures>(nights: &[Night<Figures>]) -> impl Iterator<Item = f64> {
    nights.windows(2).map(|pair| (pair[1].value - pair[0].value).abs())
}

fn is_hosted<Figures>(entry: &Entry<Figures>) -> bool {
    entry.visit.machine.is_none() && entry.visit.series.runtime == llmfleet_common::ENDPOINT
}

/// Three steps of its recurrence, and then its asymptotic series.
fn trigamma(x: f64) -> f64 {
    let far = x + 3.0;
    (0..3).map(|step| (x + f64::from(step)).powi(-2)).sum::<f64>()
        + 1.0 / far
        + 0.5 / (far * far)
        + far.powi(-3) / 6.0
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_series_agree_with_the_functions_that_they_stand_for() {
        for freedom in [4.0, 4.5, 10.0, 29.0, 200.0] {
            let variance = Variance { value: 4.0, freedom };
            assert!((variance.margin_95() / variance.margin(0.05) - 1.0).abs() < 2e-3, "{freedom}");
            assert!((variance.p(variance.margin(0.001)) - 0.001).abs() < 1e-6);
        }
        assert!((trigamma(0.5) - std::f64::consts::PI.powi(2) / 2.0).abs() < 1e-4);
    }
}
