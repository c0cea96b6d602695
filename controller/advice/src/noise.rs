//! How far a cell's speed moves from one sweep to the next when nothing has changed. Everything here is in natural
//! logarithms, so 0.01 is about 1%.
//!
//! A cell's own variance is drawn toward that of the others by as much as they are alike (Smyth's empirical Bayes).

use jiff::Timestamp;
use llmfleet_analysis::ledger::{Figure, Ledger, SpeedEntry};
use llmfleet_common::stats::Spread;
use serde::{Deserialize, Serialize};
use statrs::distribution::{ContinuousCDF, StudentsT};
use statrs::function::gamma::digamma;

/// A smaller change is not worth anyone's morning.
pub(crate) const LEAST_CHANGE: f64 = 0.02;
const MOST_NIGHTS: usize = 20;
/// A night this many deviations from those before it starts a new level.
const STEP: f64 = 4.2;
/// The median gap between two normal values, in deviations.
const MEDIAN_GAP: f64 = 0.954;
const LEAST_DEVIATION: f64 = 0.0005;
/// Assumed until the fleet has a history: of a machine, and of a hosted model.
const ASSUMED: [Variance; 2] =
    [Variance { value: 0.015 * 0.015, freedom: 10.0 }, Variance { value: 0.1 * 0.1, freedom: 10.0 }];
const LEAST_POOLED_CELLS: usize = 8;
const MOST_POOLED_CELLS: usize = 2000;
/// What a night does to all cells at once shows only as often as there are nights, however many cells there are.
const POOLED_FREEDOM_A_NIGHT: f64 = 2.0;
const LEAST_POOLED_FREEDOM: f64 = 4.0;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(crate) enum Metric {
    Decode,
    Prefill,
}

impl Metric {
    pub(crate) const ALL: [Self; 2] = [Self::Decode, Self::Prefill];

    pub(crate) fn of(self, entry: &SpeedEntry) -> Option<Figure> {
        match self {
            Self::Decode => entry.figures.tg_tps,
            Self::Prefill => entry.figures.pp_tps,
        }
    }
}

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
pub(crate) struct Noise([[Pool; 2]; 2]);

/// One sweep's result of a cell.
#[derive(Clone, Copy)]
pub(crate) struct Night<'a> {
    pub entry: &'a SpeedEntry,
    pub value: f64,
    figure: Figure,
    was_repeated: bool,
}

/// Where a cell has stood.
pub(crate) struct Past<'a> {
    /// The mean since its last step, of `nights` sweeps up to `last`.
    pub level: f64,
    pub nights: usize,
    pub last: Night<'a>,
    /// A newest night that left the level and has not been measured again.
    pub stray: Option<Night<'a>>,
    /// Of one night.
    pub variance: Variance,
}

impl Noise {
    /// From results before `end` alone, so that a sweep is judged alike while it runs and afterwards.
    pub(crate) fn of(ledger: &Ledger, end: Timestamp) -> Self {
        let cells = ledger.lines().flat_map(|line| &line.speed);
        let cells: Vec<_> = cells.filter(|cell| cell.get(1).is_some_and(|second| second.at < end)).collect();
        let pools = |hosted: bool| {
            let alike: Vec<_> = cells.iter().filter(|cell| is_hosted(&cell[0]) == hosted).collect();
            let histories =
                alike.iter().step_by(alike.len().div_ceil(MOST_POOLED_CELLS).max(1)).map(|cell| {
                    cell.iter()
                        .filter(|entry| entry.at < end && entry.visit.setup.lineage.is_none())
                        .collect()
                });
            let histories: Vec<Vec<_>> = histories.collect();
            Metric::ALL.map(|metric| {
                let nights = histories.iter().map(|history| nights(history, metric));
                Pool::of(
                    &nights.filter(|nights| nights.len() > 1).collect::<Vec<_>>(),
                    ASSUMED[usize::from(hosted)],
                )
            })
        };
        let (local, hosted) = (pools(false), pools(true));
        Self([[local[0], hosted[0]], [local[1], hosted[1]]])
    }

    /// `now` adds the scatter of a result that is not part of the history.
    pub(crate) fn past<'a>(
        &self,
        history: &[&'a SpeedEntry],
        metric: Metric,
        now: Option<Figure>,
    ) -> Option<Past<'a>> {
        let nights = nights(history, metric);
        let pool = self.0[metric as usize][usize::from(is_hosted(nights.first()?.entry))];
        let levels = Levels::of(&nights, pool.scale);
        let newest = *nights.last()?;
        let is_stray = levels.start > 0 && levels.start + 1 == nights.len() && !newest.was_repeated;
        let settled =
            if is_stray { &nights[levels.start_before..levels.start] } else { &nights[levels.start..] };

        let (own, prior) = (levels.squares / levels.freedom, pool.variance);
        let freedom = prior.freedom + levels.freedom;
        let is_noisier =
            levels.freedom > 0.0 && own > prior.value * (1.0 + 4.0 * (2.0 / levels.freedom).sqrt());
        let value = if is_noisier { own } else { (prior.value * prior.freedom + levels.squares) / freedom };
        // Nights cannot agree better than the runs within them do.
        let of_runs =
            |figure: Figure| Some((figure.sd()? / figure.median()).powi(2) / f64::from(figure.runs()));
        let scatters = settled.iter().map(|night| night.figure).chain(now).filter_map(of_runs);
        let within = llmfleet_analysis::statistics::mean(scatters).unwrap_or(0.0);
        Some(Past {
            level: settled.iter().map(|night| night.value).sum::<f64>() / settled.len() as f64,
            nights: settled.len(),
            last: *settled.last()?,
            stray: is_stray.then_some(newest),
            variance: Variance { value: value.max(within), freedom },
        })
    }
}

impl Pool {
    fn of(cells: &[Vec<Night>], assumed: Variance) -> Self {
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
    fn of(nights: &[Night], pooled_scale: f64) -> Self {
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
fn nights<'a>(history: &[&'a SpeedEntry], metric: Metric) -> Vec<Night<'a>> {
    let has_calm = history.iter().any(|entry| metric.of(entry).is_some() && !entry.remarks.is_disturbed());
    let mut nights: Vec<Night> = Vec::with_capacity(history.len().min(MOST_NIGHTS));
    for &entry in history.iter().rev().filter(|entry| !has_calm || !entry.remarks.is_disturbed()) {
        let Some(figure) = metric.of(entry) else { continue };
        if let Some(later) = nights.last_mut().filter(|later| later.entry.visit.sweep == entry.visit.sweep) {
            later.was_repeated = true;
        } else if nights.len() < MOST_NIGHTS {
            nights.push(Night { entry, value: figure.median().ln(), figure, was_repeated: false });
        } else {
            break;
        }
    }
    nights.reverse();
    nights
}

fn gaps<'a>(nights: &'a [Night]) -> impl Iterator<Item = f64> + 'a {
    nights.windows(2).map(|pair| (pair[1].value - pair[0].value).abs())
}

fn is_hosted(entry: &SpeedEntry) -> bool {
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
