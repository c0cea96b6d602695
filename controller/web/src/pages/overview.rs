//! Last night in a few sentences, and the best choice for each machine.

use super::{FIRST_SWEEP, history, sweep};
use crate::boards::boards;
use crate::language::Translate;
use crate::layout::Section;
use crate::page::{Content, Page};
use crate::parts::figures::{Measure, Trust};
use crate::parts::table::{Cell, Table};
use crate::source::Data;
use llmfleet_advice::Records;
use llmfleet_advice::recommend::{Candidate, Recommendation, recommend};
use llmfleet_analysis::status::SweepStatus;
use llmfleet_common::{Focus, RecommendInquiry, Route};
use maud::{Markup, html};
use std::collections::HashSet;

pub(super) fn show<'a>(page: &Page<'a>, data: &Data<'a>) -> Content {
    Content { title: page.t("Overview").into(), section: Section::Overview, body: body(page, data) }
}

fn body<'a>(page: &Page<'a>, data: &Data<'a>) -> Markup {
    let last = data
        .records
        .sweeps
        .iter()
        .max_by_key(|note| note.started_at)
        .and_then(|note| data.source.sweep(note.id));
    let lines = || data.view.lines.iter().filter(|line| line.speed.len() + line.tasks.len() > 0);
    if last.is_none() && lines().next().is_none() {
        return page.empty("Nothing has been measured yet.", FIRST_SWEEP);
    }
    // Each reads the whole ledger.
    let (records, focus) = (data.records, data.focus(page));
    let (found, choices) = std::thread::scope(|scope| {
        let choices = scope.spawn(move || best_choices(records, focus));
        let found = last.as_ref().and_then(|last| history::changes(page, data, Some(last.id)));
        (found, choices.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    });
    let boards = boards(page, data);
    let variants: HashSet<_> = lines().map(|line| &line.series.variant_key).collect();
    let places: HashSet<_> =
        lines().filter_map(|line| Some(&line.visits().next()?.1.machine.as_ref()?.profile)).collect();
    let tiles = page
        .facts()
        .fact("Variants", Some(variants.len()))
        .fact("Kinds of machine", Some(places.len()))
        .fact("Speed results", Some(lines().map(|line| line.speed.len()).sum::<usize>()))
        .fact("Quality results", Some(boards.iter().map(|board| board.rows.len()).sum::<usize>()));
    let leaders: Vec<_> = boards
        .iter()
        .filter_map(|board| {
            Some((board, board.rows.iter().min_by_key(|row| (row.score.is_none(), row.trust))?))
        })
        .collect();
    let leaders: Vec<_> = leaders.into_iter().filter(|(_, row)| !row.trust.is_partial).collect();
    let leaders = Table::new(page, "leaders", &leaders)
        .text("Task", |(board, _)| Some(super::quality::link(page, &boards, board)))
        .number("Score", "95% interval", |(_, row)| Some(row.score?.share_cell(row.trust)))
        .bars(|(_, row)| super::quality::bar(row))
        .text("Variant", |(_, row)| Some(row.cell(page)))
        .number("Out of", "", |(board, _)| Some(Cell::count(board.rows.len())))
        .text("Note", |(_, row)| {
            let tie =
                row.place.filter(|place| place.is_tied).map(|_| html! { small { (page.t("tied")) " " } });
            Some(
                Cell::text(row.trust.class())
                    .showing(html! { (tie.unwrap_or_default()) (page.badges(row.trust)) }),
            )
        });
    html! {
        @if let Some(last) = &last { section.card {
            p.lead { (night(page, last)) @if let Some(found) = &found { " " (history::sentence(page, found)) } }
            @if page.is_live() { (sweep::failures(page, data, last)) p { (page.link(sweep::route(last.id), page.t("Its timeline and logs"))) } }
        } }
        (tiles.tiles())
        @if let Some(found) = &found { (history::card(page, found)) }
        @if let Some(choices) = &choices { (best(page, choices)) }
        (page.card("The highest score on each task", "", leaders.show()))
        @if !page.is_report() { p.muted { (page.link(Route::to("method.html"), page.t("What the figures and their marks mean"))) } }
    }
}

fn night(page: &Page, last: &SweepStatus) -> String {
    let (name, started, tally) = (sweep::name(page, last), page.time(last.started_at), last.tally);
    let state = sweep::state(page, last);
    let opening = page.tf("The last sweep, {0}, began at {1}: {2}.", &[&name, &started, &state]);
    let counts = page.tf(
        "It measured {0} of {1} cells; {2} were already stored and {3} failed.",
        &[&tally.measured, &tally.total(), &tally.reused, &tally.failed],
    );
    format!("{opening} {counts}")
}

pub(super) fn recommendation(page: &Page, data: &Data) -> Option<Recommendation> {
    best_choices(data.records, data.focus(page))
}

fn best_choices(records: &Records, focus: Focus) -> Option<Recommendation> {
    let inquiry = RecommendInquiry { focus, ..RecommendInquiry::default() };
    recommend(records, &inquiry).ok().filter(Recommendation::is_answered)
}

/// The columns that every list of candidates has.
pub(super) fn candidates<'a, Row>(
    page: &'a Page<'a>,
    table: Table<'a, Row>,
    of: fn(&Row) -> &Candidate,
    most: f64,
) -> Table<'a, Row> {
    let decode = move |row| Measure::around(of(row).speed.tg_tps, of(row).speed.tg_sd);
    let trust = move |row| Trust::of_status(of(row).speed.status);
    table
        .text("Variant", move |row| Some(page.variant(&of(row).speed.variant_key)))
        .number("Decode", "tok/s", move |row| Some(decode(row).cell(trust(row))))
        .bars(move |row| Some(page.paint(&of(row).speed.machine).bar(decode(row), most, trust(row))))
        .text("Runtime", move |row| Some(Cell::text(page.shown(&of(row).speed.serving()))))
        .number("Quality", "95% interval", move |row| {
            let quality = of(row).quality.as_ref()?;
            let trust =
                Trust { is_partial: !quality.is_clean && !trust(row).is_imported, ..Trust::default() };
            Some(Measure { value: quality.score?, range: quality.ci95 }.share_cell(trust))
        })
        .number("Memory", "GB", move |row| of(row).memory_gb.map(Cell::figure))
        .text("Note", move |row| Some(Cell::text(trust(row).class()).showing(page.badges(trust(row)))))
}

pub(super) fn rule(page: &Page, choices: &Recommendation) -> String {
    match &choices.yardstick {
        Some(yardstick) => page.tf(
            "The fastest of those whose quality cannot be told from the best, by {0}.",
            &[&page.shown(yardstick)],
        ),
        None => page.t("No quality is measured, so this is only the fastest.").into(),
    }
}

fn best(page: &Page, choices: &Recommendation) -> Markup {
    let rows: Vec<_> = choices.picks.iter().filter_map(|pick| Some((pick, pick.winner.as_ref()?))).collect();
    let most =
        rows.iter().map(|(_, one)| one.speed.tg_tps + one.speed.tg_sd.unwrap_or(0.0)).fold(0.0, f64::max);
    let table = Table::new(page, "best", &rows).text("Machine", |(pick, _)| Some(page.place(&pick.subject)));
    let table = candidates(page, table, |row| row.1, most);
    page.card(
        "The best choice for each machine",
        &rule(page, choices),
        html! { (table.show()) (page.advice(&[], &choices.missing)) },
    )
}
