//! What the cells around a suspect say of it.
//!
//! Nights shift, so one cell among hundreds cannot show a small change. A real cause seldom moves just one, though:
//! new weights or settings move a series, and a new driver a machine. Each is held against its own past nights, so
//! nothing is assumed of how alike its cells move.

use crate::noise::{LEAST_CHANGE, LEAST_DEVIATION, Past, Variance};
use llmfleet_common::stats::Spread;
use llmfleet_common::{Placement, Series, SweepId};
use std::collections::HashMap;

/// A past sweep, or `None` for the result that is judged.
type When = Option<SweepId>;

/// How far a series' cells were from their levels: a sum and a count for each night.
type Trail = Vec<(When, f64, f64)>;

/// Those of one metric.
#[derive(Default)]
pub(super) struct Trails<'a>(Vec<(&'a Series, Trail)>);

impl<'a> Trails<'a> {
    /// The cells of a series come one after another.
    pub(super) fn add<Figures>(&mut self, series: &'a Series, past: &Past<Figures>, gap: f64) {
        if self.0.last().is_none_or(|(last, _)| !std::ptr::eq(*last, series)) {
            self.0.push((series, Vec::with_capacity(past.settled.len() + 1)));
        }
        let (_, trail) = self.0.last_mut().expect("it was just pushed");
        let nights =
            past.settled.iter().map(|night| (Some(night.entry.visit.sweep), night.value - past.level));
        for (when, gap) in nights.chain([(None, gap)]) {
            match trail.iter_mut().find(|(known, ..)| *known == when) {
                Some((_, sum, cells)) => (*sum, *cells) = (*sum + gap, *cells + 1.0),
                None => trail.push((when, gap, 1.0)),
            }
        }
    }
}

pub(super) struct Company<'a> {
    /// The mean gap of each night.
    series: HashMap<&'a Series, HashMap<When, f64>>,
    /// Those of a machine's series, ascending.
    machines: HashMap<&'a Placement, HashMap<When, Vec<f64>>>,
}

impl<'a> Company<'a> {
    pub(super) fn of(trails: &Trails<'a>) -> Self {
        let (series, machines) = Default::default();
        let mut company = Self { series, machines };
        for (series, trail) in &trails.0 {
            let means = || trail.iter().map(|&(when, sum, cells)| (when, sum / cells));
            let machine = company.machines.entry(&series.placement).or_default();
            means().for_each(|(when, gap)| machine.entry(when).or_default().push(gap));
            company.series.insert(series, means().collect());
        }
        let nights = company.machines.values_mut().flat_map(HashMap::values_mut);
        nights.for_each(|gaps| gaps.sort_by(f64::total_cmp));
        company
    }

    /// The p-values of a move in the direction of `gap`, after Bonferroni's correction: of the series, with what
    /// each night did to the rest of its machine taken out, and of the machine's median series.
    pub(super) fn p_values(&self, series: &Series, gap: f64) -> [Option<f64>; 2] {
        let Some((own, machine)) = self.series.get(series).zip(self.machines.get(&series.placement)) else {
            return [None; 2];
        };
        let has_moved = |mean: f64| mean * gap.signum() >= LEAST_CHANGE;
        let apart = own.iter().filter_map(|(when, &gap)| {
            let mut others = machine[when].clone();
            others.remove(others.partition_point(|&other| other < gap));
            Some((*when, gap - median(&others)?))
        });
        let tides = machine.iter().filter_map(|(when, gaps)| Some((*when, median(gaps)?)));
        let of_series = has_moved(own[&None]).then(|| p_of_newest(apart.collect(), gap)).flatten();
        let of_machine = median(&machine[&None]).filter(|&tide| has_moved(tide));
        let of_machine = of_machine.and_then(|_| p_of_newest(tides.collect(), gap));
        [of_series.map(|p| p * self.series.len() as f64), of_machine.map(|p| p * self.machines.len() as f64)]
    }
}

fn median(sorted: &[f64]) -> Option<f64> {
    Some(sorted.get(sorted.len() / 2)?.midpoint(sorted[(sorted.len() - 1) / 2]))
}

/// By Student's test against the nights before it. `None` where it went against `direction`.
fn p_of_newest(mut nights: HashMap<When, f64>, direction: f64) -> Option<f64> {
    let (newest, past) = (nights.remove(&None)?, Spread::of(nights.into_values())?);
    let (gap, count) = (newest - past.mean, f64::from(past.n));
    let variance = Variance { value: past.sd?.max(LEAST_DEVIATION).powi(2), freedom: count - 1.0 };
    (gap * direction > 0.0).then(|| variance.times(1.0 + 1.0 / count).p(gap))
}
