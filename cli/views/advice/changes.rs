//! What changed as lines, and what did not as a table.

use super::{close, interval, or_dash, percent, table};
use crate::output::{self, Column};
use crate::views::figure;
use anyhow::Result;
use llmfleet_advice::Verdict;
use llmfleet_advice::changes::{Change, Changes, Measure};

const MOST_CHANGES: usize = 40;

pub(crate) fn changes(found: &Changes, all: bool) -> Result<()> {
    output::paragraph(&found.headline)?;
    change_lines(found, all)?;
    close(&found.headline, &found.notes, &found.missing)
}

pub(super) fn change_lines(found: &Changes, all: bool) -> Result<()> {
    found
        .lines(if all { usize::MAX } else { MOST_CHANGES })
        .iter()
        .try_for_each(|line| output::note("-", line))
}

pub(super) fn steady(cells: &[Change]) -> Result<()> {
    if cells.is_empty() {
        return Ok(());
    }
    let value = |change: &Change, value: Option<f64>| {
        or_dash(value.map(if change.metric == Measure::Score { percent } else { figure }))
    };
    let moved = |change: &Change| {
        let interval = interval(change.ci95);
        let doubt = if change.verdict == Verdict::WithinNoise { "" } else { "?" };
        or_dash(change.change.map(|share| format!("{:+.1}%{interval}{doubt}", share * 100.0)))
    };
    let varies = |field: fn(&Change) -> Option<&String>| {
        move |change: &Change| {
            field(change)
                .filter(|_| cells.iter().any(|other| field(other) != field(change)))
                .cloned()
                .unwrap_or_default()
        }
    };
    output::print("")?;
    table(
        cells,
        vec![
            (Column::text("within noise"), &|change: &Change| change.variant_key.clone()),
            (Column::text("runtime"), &varies(|change| Some(&change.runtime))),
            (Column::text("machine"), &varies(|change| change.machine.as_ref())),
            (Column::text("test"), &|change| format!("{} {}", change.test, change.metric)),
            (Column::number("before"), &|change| value(change, change.before)),
            (Column::number("after"), &|change| value(change, change.after)),
            (Column::number("change"), &moved),
        ],
    )
}
