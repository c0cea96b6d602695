//! All that is known of one variant.

use super::speed::{Lineup, Metric};
use super::{divergence, history, load, quality};
use crate::boards::boards;
use crate::language::Translate;
use crate::layout::Section;
use crate::page::{Content, Page};
use crate::parts::figures::{Measure, Trust, figure};
use crate::parts::table::{Cell, Table};
use crate::source::{Data, place_of};
use llmfleet_advice::predict::predict;
use llmfleet_analysis::ledger::Setup;
use llmfleet_common::text::{dollars, file_size};
use llmfleet_common::{PredictInquiry, Route, TestKind};
use maud::{Markup, html};
use std::collections::BTreeSet;

pub(super) fn about(page: &Page, setup: &Setup) -> Markup {
    let (model, about) = (&setup.model, &setup.model.about);
    let billions = |total: f64| match about.params_active_b.filter(|&active| active < total) {
        Some(active) => page.tf("{0} B, of which {1} B are active", &[&total, &active]),
        None => format!("{total} B"),
    };
    let facts = page
        .facts()
        .stored("Model", Some(&model.model_id))
        .stored("Company", about.company.as_ref())
        .stored("Launched", about.launch_date)
        .fact("Parameters", about.params_total_b.map(billions))
        .stored("Quantization", Some(format!("{} {}", model.format, model.quant)))
        .fact("Size", setup.weight_bytes.map(file_size))
        .fact(
            "Price",
            setup.price.map(|price| {
                page.tf(
                    "{0} in and {1} out, a million tokens",
                    &[&dollars(price.input), &dollars(price.output)],
                )
            }),
        )
        .fact("SHA-256", setup.sha256.as_ref().map(|hash| html! { code { (hash.as_str()) } }));
    page.card("Weights", "", facts.list())
}

pub(super) fn show<'a>(page: &Page<'a>, data: &Data<'a>) -> Option<Content> {
    let (key, own) = (page.asked("variant")?, data.filtered(page));
    let visits = own.view.lines.iter().flat_map(|line| line.visits());
    let setup = &visits.max_by_key(|(at, visit)| (visit.setup.sha256.is_some(), *at))?.1.setup;
    let siblings = data
        .view
        .lines
        .iter()
        .filter(|line| line.setup().is_some_and(|other| other.model.model_id == setup.model.model_id));
    let siblings: BTreeSet<_> = siblings.map(|line| &line.series.variant_key).collect();
    let boards = boards(page, data);
    let scores: Vec<_> = boards
        .iter()
        .flat_map(|board| board.rows.iter().map(move |row| (board, row)))
        .filter(|(_, row)| row.key() == key)
        .collect();
    let scores = Table::new(page, "scores", &scores)
        .text("Task", |(board, _)| Some(quality::link(page, &boards, board)))
        .number("Score", "95% interval", |(_, row)| Some(row.score?.share_cell(row.trust)))
        .bars(|(_, row)| quality::bar(row))
        .number("Rank", "", |(board, row)| {
            row.place.map(|place| {
                Cell::keyed(place.rank.into(), html! { (place) small { " / " (board.rows.len()) } })
            })
        })
        .number("Items", "", |(_, row)| row.summary.n.map(Cell::count))
        .text("Note", |(_, row)| Some(page.standing(&row.entry.remarks.standing, row.trust)))
        .number("Result", "", |(_, row)| Some(page.result(row.entry)));
    let loads = own.tasks(TestKind::Load);
    let levels: Vec<_> = loads.iter().flat_map(|entry| load::levels(entry)).collect();
    let body = html! {
        @if siblings.len() > 1 { nav.tabs aria-label=(page.t("Variants")) { @for sibling in siblings {
            a href=[page.href(Route::to("model.html").with("variant", sibling))] aria-current=[(sibling == key).then_some("page")] { (page.shown(sibling)) }
        } } }
        (about(page, setup))
        @if let Some((test, lineup)) = Lineup::of(page, &own, Metric::Decode) {
            @if page.is_live() { (page.filters_keeping("variant", [test])) }
            (lineup.table(page))
            div.grid { (lineup.against_prompt(page)) (history::chart(page, data, &lineup, Metric::Decode)) }
        }
        (predictions(page, &own))
        (page.card("Quality", "", scores.show()))
        (divergence::table(page, &own.tasks(TestKind::Divergence)))
        (load::table(page, &levels))
        (page.downloads("speed"))
    };
    Some(Content { title: page.shown(key).into(), section: Section::Speed, body })
}

fn predictions(page: &Page, data: &Data) -> Markup {
    let inquiry = PredictInquiry { focus: data.focus(page), ..PredictInquiry::default() };
    let prediction = predict(data.records, &inquiry).unwrap_or_default();
    let timed = data.speeds().into_iter().filter(|entry| entry.figures.tg_tps.is_some());
    let timed: BTreeSet<_> = timed.map(|entry| page.places.number(place_of(&entry.visit))).collect();
    let unmeasured =
        prediction.estimates.iter().filter(|one| !timed.contains(&page.places.number(&one.machine)));
    let rows: Vec<_> = unmeasured
        .filter_map(|one| Some((one, Measure { value: one.estimated_tg_tps?, range: one.range80 })))
        .collect();
    let (most, trust) = (
        rows.iter().map(|(_, guess)| guess.top()).fold(0.0, f64::max),
        Trust { is_predicted: true, ..Trust::default() },
    );
    let table = Table::new(page, "predictions", &rows)
        .text("Machine", |(one, _)| Some(page.place(&one.machine)))
        .number("Decode", "tok/s", |(_, guess)| {
            let range = guess.range.map(|[low, high]| format!(" {}–{}", figure(low), figure(high)));
            Some(Cell::keyed(
                guess.value,
                html! { (trust.styled(&figure(guess.value))) small { (range.unwrap_or_default()) } },
            ))
        })
        .bars(|(one, guess)| Some(page.paint(&one.machine).bar(*guess, most, trust)))
        .text("Fits", |(one, _)| Some(Cell::text(page.t(&one.fit.to_string()))))
        .text("Note", |_| Some(Cell::default().showing(page.badges(trust))));
    let hint = page.tf(
        "Estimates at p{0}_g{1}. Four measurements in five should fall within the range.",
        &[&prediction.n_prompt, &prediction.n_gen],
    );
    page.card("Where it has not run", &hint, table.show())
}
