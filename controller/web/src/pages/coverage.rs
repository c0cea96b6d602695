//! Which cells have a result, and the reason and the fix for each gap.

use super::FIRST_SWEEP;
use crate::language::Translate;
use crate::layout::Section;
use crate::page::{Content, Page};
use crate::parts::table::{Cell, Table};
use crate::parts::{badge, clipped, prose};
use crate::source::{Data, place_of};
use llmfleet_analysis::coverage::{Coverage, Standing, Status};
use llmfleet_common::text::with_settings;
use llmfleet_common::{Series, Test, TestKind};
use maud::{Markup, html};
use std::collections::{BTreeMap, BTreeSet};

const CELLS_OF_A_MATRIX: usize = 900;
const MOST_COLUMNS: usize = 60;
const MOST_NAMED: usize = 3;

/// Gives the command that closes a gap of some variants, or of all.
pub type Fix<'a> = &'a dyn Fn(&Standing, &[&str]) -> Option<String>;

/// Cells of one series that stand alike.
struct Patch<'a> {
    series: &'a Series,
    place: &'a str,
    tests: &'a [Test],
    status: Status,
}

#[derive(Clone, Copy)]
struct Tally {
    worst: Status,
    covered: usize,
    total: usize,
}

fn look(status: Status) -> (&'static str, &'static str) {
    match status {
        Status::Measured => ("good", "✓"),
        Status::Marked => ("warn", "!"),
        Status::Imported => ("other", "i"),
        Status::Missing => ("idle", "·"),
        Status::Stale => ("warn", "~"),
        Status::Queued => ("h1", "…"),
        Status::Running => ("h2", "›"),
        Status::Failed => ("bad", "×"),
        Status::Unsupported => ("idle", "–"),
    }
}

fn content(page: &Page, body: Markup) -> Content {
    Content { title: page.t("Coverage").into(), section: Section::Coverage, body }
}

/// What the public sees: the results that there are, with no word of the plans.
pub(super) fn stored(page: &Page, data: &Data) -> Content {
    let speeds = data.speeds().into_iter().map(|entry| (&entry.visit, &entry.remarks));
    let tasks = data.tasks(TestKind::Quality).into_iter().map(|entry| (&entry.visit, &entry.remarks));
    let patches = speeds.chain(tasks).map(|(visit, remarks)| Patch {
        series: &visit.series,
        place: place_of(visit),
        tests: std::slice::from_ref(&remarks.test),
        status: remarks.standing.status,
    });
    content(page, matrices(page, &patches.collect::<Vec<_>>()))
}

pub(crate) fn planned(page: &Page, coverage: &Coverage, fix: Fix) -> Content {
    let patches = coverage.verdicts().map(|(line, verdict)| Patch {
        series: &line.series,
        place: &line.place,
        tests: &verdict.tests,
        status: verdict.standing.status,
    });
    let mut gaps = BTreeMap::<_, (usize, BTreeSet<&str>, BTreeSet<&str>)>::new();
    for (line, verdict) in coverage.verdicts() {
        let is_obstacle =
            matches!(verdict.standing.status, Status::Failed | Status::Unsupported | Status::Stale);
        if (verdict.required && verdict.standing.status.is_gap()) || is_obstacle {
            let (cells, variants, places) = gaps.entry((&verdict.standing, verdict.required)).or_default();
            *cells += verdict.tests.len();
            variants.insert(&line.series.variant_key);
            places.insert(&line.place);
        }
    }
    let gaps: Vec<_> = gaps.into_iter().collect();
    let some = |names: &BTreeSet<&str>| {
        let first = names.iter().take(MOST_NAMED).copied().collect::<Vec<_>>().join(", ");
        html! { (first) @if names.len() > MOST_NAMED { " +" (names.len() - MOST_NAMED) } }
    };
    let table = Table::new(page, "gaps", &gaps)
        .text("State", |((standing, _), _)| {
            let status = standing.status.to_string();
            Some(Cell::text(&status).showing(badge(
                if standing.status == Status::Failed { "bad" } else { "idle" },
                page.t(&status),
            )))
        })
        .number("Cells", "", |(_, (cells, ..))| Some(Cell::count(*cells)))
        .prose("Where", |(_, (_, variants, places))| {
            Some(html! { (some(variants)) br; small { (some(places)) } })
        })
        .prose("Reason", |((standing, _), _)| Some(prose(&clipped(standing.reason.as_ref()?, 600))))
        .prose("Fix", |((standing, is_required), (_, variants, _))| {
            let named: Vec<_> = variants.iter().copied().filter(|_| variants.len() <= MOST_NAMED).collect();
            Some(html! { code { (fix(standing, &named).filter(|_| *is_required)?) } })
        });
    let hint = page.tf("`{0}` writes a plan for the tasks that are missing.", &[&"llmfleet coverage --plan"]);
    let patches: Vec<_> = patches.collect();
    let has_tasks_left = patches
        .iter()
        .any(|patch| patch.status == Status::Missing && patch.tests[0].kind() == TestKind::Quality);
    content(
        page,
        html! {
            (matrices(page, &patches))
            (page.card("Gaps", "", table.show()))
            @if has_tasks_left { p.muted { (prose(&hint)) } }
        },
    )
}

fn matrices(page: &Page, patches: &[Patch]) -> Markup {
    if patches.is_empty() {
        return page.empty("There is no cell to show.", FIRST_SWEEP);
    }
    let mut totals = BTreeMap::<_, usize>::new();
    patches.iter().for_each(|patch| *totals.entry(patch.status).or_default() += patch.tests.len());
    let tiles = totals.iter().rev().fold(page.facts(), |tiles, (status, cells)| {
        tiles.fact(&format!("{} {}", look(*status).1, page.t(&status.to_string())), Some(cells))
    });
    let is_timed = |test: &Test| matches!(test.kind(), TestKind::Speed | TestKind::Load);
    let timed = || patches.iter().filter(|patch| patch.tests.iter().any(is_timed));
    let by_place = timed().any(|patch| Some(patch.place) != timed().next().map(|first| first.place));
    let hint = if by_place {
        page.t("A cell has the most pressing state of its tests, and the count of those with figures.")
    } else {
        ""
    };
    html! {
        (tiles.tiles())
        (page.card("Speed", hint, matrix(page, "timed", patches, by_place, &is_timed)))
        (page.card("Quality", "", matrix(page, "scored", patches, false, &|test| !is_timed(test))))
    }
}

/// Rows with the most pressing state come first.
fn matrix(
    page: &Page,
    id: &str,
    patches: &[Patch],
    by_place: bool,
    is_wanted: &dyn Fn(&Test) -> bool,
) -> Markup {
    type Column<'a> = (&'a str, Option<Test>, &'a str);
    let (mut rows, mut columns) = (BTreeMap::<_, BTreeMap<Column, Tally>>::new(), BTreeSet::new());
    for &Patch { series, place, tests, status } in
        patches.iter().filter(|patch| patch.tests.iter().any(is_wanted))
    {
        let row = rows.entry((&series.variant_key, &series.runtime, &series.settings)).or_default();
        for &test in tests.iter().filter(|test| is_wanted(test)) {
            let column = match test {
                _ if by_place => (place, None, ""),
                Test::Suite(id) | Test::Harness(id) => ("", None, id.label()),
                _ => ("", Some(test), ""),
            };
            let tally = row.entry(column).or_insert_with(|| {
                columns.insert(column);
                Tally { worst: status, covered: 0, total: 0 }
            });
            *tally = Tally {
                worst: tally.worst.min(status),
                covered: tally.covered + usize::from(status.has_figures()),
                total: tally.total + 1,
            };
        }
    }
    let mut rows: Vec<_> = rows.into_iter().collect();
    rows.sort_by_cached_key(|(_, cells)| cells.values().map(|tally| tally.worst).min());
    let mut table = Table::new(page, id, &rows).text("Variant", |&((key, runtime, settings), _)| {
        let serving = with_settings(runtime, settings);
        Some(Cell::text(key).showing(html! { (page.shown(key)) " " small { (page.shown(&serving)) } }))
    });
    for column @ (place, test, label) in columns.iter().take(MOST_COLUMNS) {
        let title = test.map_or_else(|| format!("{place}{label}"), |test| test.to_string());
        table = table.number(&page.task_name(&title), "", move |(_, cells)| {
            let Tally { worst, covered, total } = *cells.get(column)?;
            let (class, sign) = look(worst);
            let shown =
                html! { (sign) @if total > 1 && (1..total).contains(&covered) { " " (covered) "/" (total) } };
            Some(
                Cell::keyed(covered as f64 / total as f64, shown)
                    .styled(class.into(), Some(page.t(&worst.to_string()).into())),
            )
        });
    }
    html! { (table.matrix(CELLS_OF_A_MATRIX).show()) (crate::parts::chart::some_of(page, columns.len().min(MOST_COLUMNS), columns.len())) }
}
