//! What changed as lines, and what did not as a table.

use super::{close, or_dash, table};
use crate::output::{self, Column};
use anyhow::Result;
use llmfleet_advice::Verdict;
use llmfleet_advice::changes::{Change, Changes};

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
    let value = |change: &Change, value: Option<f64>| or_dash(value.map(|value| change.metric.show(value)));
    let moved = |&Change { metric, change, ci95, verdict, .. }: &Change| {
        let interval = ci95.map(|[low, high]| format!(" ({} to {})", metric.step(low), metric.step(high)));
        let doubt = if verdict == Verdict::WithinNoise { "" } else { "?" };
        let (unit, interval) = (metric.step_unit(), interval.unwrap_or_default());
        or_dash(
            change.map(|step| format!("{} {unit}{interval}{doubt}", metric.step(step)).replace(" %", "%")),
        )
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
