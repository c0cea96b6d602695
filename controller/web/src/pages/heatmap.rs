//! Every variant on every task.

use super::quality::{FIRST_SUITE, route};
use crate::boards::{Row, boards};
use crate::language::Translate;
use crate::page::Page;
use crate::parts::figures::{Measure, Trust, interval};
use crate::parts::table::{Cell, Table};
use crate::source::Data;
use maud::{Markup, html};
use std::collections::BTreeMap;

const SHADES: f64 = 6.0;
const MOST_CELLS: usize = 1500;
const MOST_TASKS: usize = 100;

pub(super) fn cell(score: Measure, trust: Trust) -> Cell {
    let class = format!("h{} {}", (score.value * SHADES).clamp(0.0, SHADES - 1.0) as u8, trust.class());
    Cell::written(score.value, |share| format!("{:.0}", share * 100.0))
        .styled(class.trim_end().into(), score.range.map(interval))
}

pub(super) fn show<'a>(page: &Page<'a>, data: &Data<'a>) -> Markup {
    let filters = page.filters(page.narrowing(data, &["model"]));
    let (boards, shown) = (boards(page, data), data.filtered(page));
    let mut variants: BTreeMap<&str, BTreeMap<usize, &Row>> =
        shown.view.lines.iter().map(|line| (&*line.series.variant_key, BTreeMap::new())).collect();
    for (number, board) in boards.iter().enumerate() {
        for row in &board.rows {
            let Some(own) = variants.get_mut(row.key()) else { continue };
            own.entry(number)
                .and_modify(|known| *known = std::cmp::min_by_key(*known, row, |one| one.trust))
                .or_insert(row);
        }
    }
    let mut rows: Vec<_> = variants.into_iter().filter(|(_, own)| !own.is_empty()).collect();
    rows.sort_by_cached_key(|(_, own)| {
        let sum: f64 = own.values().filter_map(|row| Some(row.score?.value)).sum();
        std::cmp::Reverse((own.len(), sum.abs().to_bits()))
    });
    if rows.is_empty() {
        return html! { (filters) (page.empty("No task has been scored yet.", FIRST_SUITE)) };
    }
    let mut table = Table::new(page, "heat", &rows).text("Variant", |(key, _)| Some(page.variant(key)));
    for (number, board) in boards.iter().enumerate().take(MOST_TASKS) {
        let score = move |(_, own): &(_, BTreeMap<usize, &Row>)| {
            own.get(&number).and_then(|row| Some(cell(row.score?, row.trust)))
        };
        table = table.number(&board.name, "", score).linked(page.href(route(&boards, board)));
    }
    let hint = page.t("Percentages; italic is imported, * marked and † partial. A task leads to its leaderboard and subtasks.");
    let note = crate::parts::chart::some_of(page, boards.len().min(MOST_TASKS), boards.len());
    html! { (filters) (page.card("Scores", hint, html! { (table.matrix(MOST_CELLS).show()) (note) })) (page.downloads("quality")) }
}
