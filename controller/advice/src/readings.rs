//! The rates of speed and load results, which are judged alike.

use llmfleet_analysis::ledger::{Entry, Figure, SpeedFigures};
use llmfleet_analysis::load::LevelSummary;
use llmfleet_analysis::tasks::TaskSummary;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Metric {
    Decode,
    Prefill,
    /// Of all users together.
    Output,
    /// Where requests come at a set pace, which fixes the output.
    EachUser,
}

#[derive(Clone, Copy)]
pub(crate) struct Reading {
    /// In tokens a second, and above 0.
    pub rate: f64,
    /// The variance of its logarithm, by its own runs.
    pub scatter: Option<f64>,
}

pub(crate) trait Timed: Sized {
    const METRICS: [Metric; 2];

    fn read(&self, metric: Metric) -> Option<Reading>;

    /// Whether another round should come out alike.
    fn is_calm(entry: &Entry<Self>) -> bool;
}

impl Timed for SpeedFigures {
    const METRICS: [Metric; 2] = [Metric::Decode, Metric::Prefill];

    fn read(&self, metric: Metric) -> Option<Reading> {
        let figure: Figure = if metric == Metric::Decode { self.tg_tps } else { self.pp_tps }?;
        let scatter = figure.sd().map(|sd| (sd / figure.median()).powi(2) / f64::from(figure.runs()));
        Some(Reading { rate: figure.median(), scatter })
    }

    fn is_calm(entry: &Entry<Self>) -> bool {
        !entry.remarks.is_disturbed()
    }
}

impl Timed for Option<TaskSummary> {
    const METRICS: [Metric; 2] = [Metric::Output, Metric::EachUser];

    fn read(&self, metric: Metric) -> Option<Reading> {
        let (level, is_search) = headline(self)?;
        let is_paced = !is_search && level.rate.or(level.trace_speed).is_some();
        let rate = match metric {
            Metric::Output if !is_paced => level.output_tps,
            Metric::EachUser if is_paced => level.user_tps,
            _ => None,
        };
        Some(Reading { rate: rate.filter(|&rate| rate > 0.0)?, scatter: None })
    }

    fn is_calm(entry: &Entry<Self>) -> bool {
        headline(&entry.figures).is_some_and(|(level, _)| level.marks.is_empty())
    }
}

/// A load result's level, and whether a search found it.
fn headline(summary: &Option<TaskSummary>) -> Option<(&LevelSummary, bool)> {
    let Some(TaskSummary::Load(load)) = summary else { return None };
    Some((load.headline()?, load.search.is_some()))
}
