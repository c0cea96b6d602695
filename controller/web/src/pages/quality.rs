//! One task's leaderboard, and what its scores are made of.

use super::{answers, heatmap, tradeoffs};
use crate::boards::{Board, Row, boards};
use crate::language::Translate;
use crate::page::Page;
use crate::parts::Choice;
use crate::parts::chart::Paint;
use crate::parts::figures::{Measure, Trust};
use crate::parts::table::{Cell, Table};
use crate::source::Data;
use llmfleet_analysis::quality::{Facet, Shares};
use llmfleet_common::Route;
use llmfleet_common::text::dollars;
use maud::{Markup, html};
use std::collections::BTreeMap;

pub(super) const FIRST_SUITE: &str = "llmfleet sweep --suite smoke";
const MOST_PARTS: usize = 30;
const CELLS_OF_A_GRID: usize = 200;

pub(super) fn choose<'a, 'b>(
    page: &Page,
    boards: &'b [Board<'a>],
) -> (Choice<'static>, Option<&'b Board<'a>>) {
    let (choice, picked) = page.choice("Task", "suite", boards.iter().map(|board| (&board.id, &board.name)));
    (choice, boards.get(picked))
}

pub(super) fn route(boards: &[Board], board: &Board) -> Route {
    let route = Route::to("quality.html");
    if boards[0].id == board.id { route } else { route.with("suite", &board.id) }
}

pub(super) fn link(page: &Page, boards: &[Board], board: &Board) -> Cell {
    Cell::text(&board.name).showing(page.link(route(boards, board), &board.name))
}

/// Scores belong to the weights, so their bars have no machine's colour.
pub(super) fn bar(row: &Row) -> Option<Markup> {
    Some(Paint(None).bar(row.score?, 1.0, row.trust))
}

pub(super) fn show<'a>(page: &Page<'a>, data: &Data<'a>) -> Markup {
    let boards = boards(page, data);
    let (choice, Some(board)) = choose(page, &boards) else {
        return page.empty("No task has been scored yet.", FIRST_SUITE);
    };
    html! {
        (page.filters([choice]))
        (leaderboard(page, board))
        div.grid { (tradeoffs::show(page, data, board)) (companies(page, board)) }
        (parts(page, "parts", &board.rows))
        (page.downloads("quality"))
    }
}

fn leaderboard(page: &Page, board: &Board) -> Markup {
    let share = |row: &Row, of: fn(Shares) -> f64| {
        let share = Some(of(row.summary.shares?)).filter(|&share| share > 0.0)?;
        Some(Cell::figure(share * 100.0))
    };
    let table = Table::new(page, "board", &board.rows)
        .text("Variant", |row| Some(row.cell(page)))
        .number("Rank", "", |row| row.place.map(|place| Cell::keyed(place.rank.into(), html! { (place) })))
        .number("Score", "95% interval", |row| {
            let other_scale = || {
                row.summary
                    .reported
                    .first()
                    .map(|headline| Measure::around(headline.value, headline.stderr).cell(row.trust))
            };
            row.score.map(|score| score.share_cell(row.trust)).or_else(other_scale)
        })
        .bars(bar)
        .number("Items", "", |row| row.summary.n.map(Cell::count))
        .number("Unparsable", "%", |row| share(row, |shares| shares.unparsable))
        .number("Truncated", "%", |row| share(row, |shares| shares.truncated))
        .number("Failed", "%", |row| share(row, |shares| shares.failed))
        .number("Cost", "", |row| Some(Cell::written(row.summary.cost_usd?, dollars)))
        .text("Note", |row| Some(page.standing(&row.entry.remarks.standing, row.trust)))
        .number("Result", "", |row| Some(page.result(row.entry)));
    let first = board.rows[0].summary;
    let hints = [
        first.scorer.as_ref().map(|scorer| page.tf("Scored by {0}.", &[&page.shown(scorer)])),
        first
            .reported
            .first()
            .map(|headline| page.tf("The figure is {0}.", &[&page.shown(&headline.metric)])),
        Some(match board.rows.iter().any(|row| row.place.is_some()) {
            true => page.t("A rank counts only those that are clearly better, so = marks a tie.").into(),
            false => page.t("Ranks need two whole results with intervals, measured alike.").into(),
        }),
        (!board.is_linked && first.judged.is_some()).then(|| {
            page.t("Their judges never marked an answer together, so the scores cannot be compared.").into()
        }),
    ];
    let hint = hints.into_iter().flatten().collect::<Vec<String>>().join(" ");
    page.card(&board.name, &hint, html! { (table.show()) (answers::link(page, board)) })
}

fn companies(page: &Page, board: &Board) -> Markup {
    let mut companies = BTreeMap::<_, Vec<_>>::new();
    for row in board.rows.iter().filter(|row| row.score.is_some()) {
        if let Some(company) = &row.entry.visit.setup.model.about.company {
            companies.entry(company).or_default().push(row);
        }
    }
    let mut rows: Vec<_> = companies.into_iter().map(|(name, rows)| (name, rows[0], rows.len())).collect();
    rows.sort_by_key(|(_, best, _)| std::cmp::Reverse(best.score.map(|score| score.value.to_bits())));
    let table = Table::new(page, "companies", &rows)
        .text("Company", |(name, ..)| Some(Cell::text(page.shown(name))))
        .text("Its best", |(_, best, _)| Some(best.cell(page)))
        .number("Score", "95% interval", |(_, best, _)| Some(best.score?.share_cell(best.trust)))
        .number("Out of", "", |&(.., count)| Some(Cell::count(count)));
    html! { @if rows.len() > 1 { (page.card("By company", "", table.show())) } }
}

/// A grid for each way in which the items are grouped.
pub(super) fn parts(page: &Page, id: &str, rows: &[Row]) -> Markup {
    let grid = |name: &str, title: &str, cells: &dyn Fn(&Row) -> Vec<(String, Measure)>| {
        let rows: Vec<_> =
            rows.iter().map(|row| (row, cells(row))).filter(|(_, cells)| !cells.is_empty()).collect();
        let mut seen = std::collections::HashSet::new();
        let parts: Vec<_> = rows
            .iter()
            .flat_map(|(_, cells)| cells)
            .map(|(part, _)| part)
            .filter(|part| seen.insert(*part))
            .collect();
        let id = format!("{id}-{name}");
        let mut table = Table::new(page, &id, &rows).text("Variant", |(row, _)| Some(row.cell(page)));
        for &part in parts.iter().take(MOST_PARTS) {
            table = table.number(&page.shown(part), "", move |(row, cells)| {
                let (_, score) = cells.iter().find(|(own, _)| own == part)?;
                Some(heatmap::cell(*score, Trust { is_marked: false, ..row.trust }))
            });
        }
        let hint = match parts.len() {
            ..=MOST_PARTS => page.t("Percentages. A cell's tooltip has its 95% interval.").into(),
            all => page.tf("Percentages, of the first {0} of {1} parts.", &[&MOST_PARTS, &all]),
        };
        html! { @if parts.len() > 1 { (page.card(title, &hint, table.matrix(CELLS_OF_A_GRID).show())) } }
    };
    let subtasks = |row: &Row| {
        let reported = &row.summary.reported;
        let own = reported
            .iter()
            .filter(|one| one.metric == reported[0].metric && (0.0..=1.0).contains(&one.value));
        own.filter_map(|one| Some((one.subtask.clone()?, Measure::exact(one.value)))).collect()
    };
    let facets = [
        (Facet::Category, page.t("By category")),
        (Facet::Subcategory, page.t("By subcategory")),
        (Facet::Difficulty, page.t("By difficulty")),
        (Facet::Bundle, page.t("By bundle")),
    ];
    html! {
        @for (facet, title) in facets {
            (grid(&facet.to_string(), title, &|row| {
                let groups = row.summary.breakdowns.get(&facet).into_iter().flatten();
                groups.filter_map(|group| Some((group.name.clone(), Measure { value: group.score?, range: group.ci95 }))).collect()
            }))
        }
        (grid("subtask", page.t("By subtask"), &subtasks))
    }
}
