//! A batch schedule: each batch, and then each concurrency.

use super::{Cell, Level, p50, table};
use crate::output::{self, Column};
use crate::views::{figure, grouped};
use anyhow::Result;
use llmfleet_analysis::load::{BatchSummary, Throughput};

/// One batch, or all of one concurrency.
struct Line {
    name: String,
    slots: Option<u32>,
    completed: u64,
    failed: u64,
    tokens: Option<Throughput>,
    chars: Option<Throughput>,
    ttft: Option<String>,
}

impl Line {
    /// A batch that lost a slot ran at another concurrency, so it joins no others.
    fn of(name: String, levels: &[&Level]) -> Self {
        let whole = levels.iter().filter(|level| level.figures.failed == 0 || levels.len() == 1);
        let pooled = |unit: fn(&BatchSummary) -> Option<Throughput>| {
            Throughput::pooled(whole.clone().filter_map(|level| unit(level.figures.batch.as_ref()?)))
        };
        let star = levels.iter().map(|level| level.star()).max().unwrap_or_default();
        Self {
            name: name + star,
            slots: levels[0].figures.concurrency,
            completed: levels.iter().map(|level| level.figures.completed).sum(),
            failed: levels.iter().map(|level| level.figures.failed).sum(),
            tokens: pooled(|batch| batch.tokens),
            chars: pooled(|batch| batch.chars),
            ttft: None,
        }
    }
}

fn columns(first: &str) -> Vec<Cell<Line>> {
    vec![
        (Column::text(first), |line| Some(line.name.clone())),
        (Column::number("slots"), |line| Some(line.slots?.to_string())),
        (Column::number("done"), |line| Some(line.completed.to_string())),
        (Column::number("failed"), |line| (line.failed > 0).then(|| line.failed.to_string())),
        (Column::number("tok/s\nmean"), |line| Some(figure(line.tokens?.average))),
        (Column::number("tok/s\npeak"), |line| line.tokens?.peak.map(figure)),
        (Column::number("tok/s\nmin"), |line| line.tokens?.minimum.map(figure)),
        (Column::number("char/s\nmean"), |line| Some(figure(line.chars?.average))),
        (Column::number("char/s\npeak"), |line| line.chars?.peak.map(figure)),
        (Column::number("char/s\nmin"), |line| line.chars?.minimum.map(figure)),
        (Column::number("window\ns").optional(), |line| Some(figure(line.chars?.seconds))),
        (Column::number("TTFT\nms").optional(), |line| line.ttft.clone()),
    ]
}

pub(super) fn show(levels: &[Level]) -> Result<()> {
    let number = |level: &Level| level.figures.batch.as_ref().map_or(0, |batch| batch.number);
    let line = |level: &Level| Line {
        ttft: p50(level.figures.ttft_ms),
        ..Line::of(number(level).to_string(), &[level])
    };
    output::print(format_args!(
        "{}\n",
        table(&levels.iter().map(line).collect::<Vec<_>>(), columns("batch"))
    ))?;
    let alike = grouped(levels, |level| level.figures.concurrency);
    if alike.len() < levels.len() {
        let lines: Vec<_> =
            alike.iter().map(|(_, levels)| Line::of(levels.len().to_string(), levels)).collect();
        output::print(format_args!("{}\n", table(&lines, columns("batches"))))?;
    }
    output::paragraph(
        "Rates are those while all slots were producing; peak and min are over any second of that.",
    )
}
