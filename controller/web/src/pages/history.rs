//! Speed over time, and what the last sweep changed.

use super::pairs::verdict;
use super::speed::{Lineup, Metric};
use crate::language::Translate;
use crate::page::Page;
use crate::parts::chart::{Chart, Point, Scale};
use crate::parts::figures::{Measure, Trust};
use crate::parts::table::{Cell, Table};
use crate::source::Data;
use llmfleet_advice::changes::{self, Change, Changes};
use llmfleet_analysis::ledger::SpeedEntry;
use llmfleet_common::{ChangesInquiry, SweepId};
use maud::{Markup, html};

const MOST_POINTS: usize = 40;

pub(super) fn chart(page: &Page, data: &Data, lineup: &Lineup, metric: Metric) -> Markup {
    let (traces, note) = lineup.traces(page, |own| {
        let history = data.records.ledger.speed_of(&own.visit.series, lineup.test).iter();
        let point = |entry: &SpeedEntry| {
            let x = Measure::exact(entry.at.as_second() as f64);
            Some(Point { x, y: metric.of(entry)?, trust: Trust::of(entry), label: page.time(entry.at) })
        };
        let alike = history.rev().filter(|entry| entry.visit.setup.lineage == own.visit.setup.lineage);
        alike.filter_map(point).take(MOST_POINTS).collect()
    });
    if traces.iter().all(|trace| trace.points.len() < 2) {
        return Markup::default();
    }
    let chart = Chart {
        x: (page.t("Date (UTC)"), Scale::Time),
        y: &metric.axis(page),
        traces,
        is_joined: true,
        diagonal: None,
    };
    let hint = page.tf("At {0}. Each line has its last {1} results at most.", &[&lineup.test, &MOST_POINTS]);
    page.card("Over time", &hint, html! { (chart.show(page)) (note) })
}

/// `None` where no result had an earlier one.
pub(super) fn changes(page: &Page, data: &Data, sweep: Option<SweepId>) -> Option<Changes> {
    let inquiry =
        ChangesInquiry { focus: data.focus(page), sweep: sweep.map(|id| id.to_string()), since: None };
    changes::changes(data.records, &inquiry).ok().filter(|found| found.cells > 0)
}

pub(super) fn sentence(page: &Page, found: &Changes) -> String {
    let worse = found.changes.iter().filter(|change| change.verdict.is_regression()).count();
    let (better, suspects) = (found.changes.len() - worse, found.suspects.len());
    match worse + better + suspects {
        0 => page.tf("Nothing changed beyond its noise (cells compared: {0}).", &[&found.cells]),
        _ => page.tf(
            "Against earlier results: {0} worse, {1} better and {2} to confirm (cells compared: {3}).",
            &[&worse, &better, &suspects, &found.cells],
        ),
    }
}

pub(super) fn card(page: &Page, found: &Changes) -> Markup {
    let rows: Vec<_> = found
        .changes
        .iter()
        .map(|one| (one, false))
        .chain(found.suspects.iter().map(|one| (one, true)))
        .collect();
    let value =
        |change: &Change, value: Option<f64>| Some(Cell::written(value?, |value| change.metric.show(value)));
    let table = Table::new(page, "changes", &rows)
        .text("Variant", |(one, _)| Some(page.variant(&one.variant_key)))
        .text("Machine", |(one, _)| Some(page.place(one.machine.as_ref()?)))
        .text("Test", |(one, _)| Some(Cell::text(format!("{} {}", page.shown(&one.test), page.t(&one.metric.to_string())))))
        .number("Before", "", |(one, _)| value(one, one.before))
        .number("After", "", |(one, _)| value(one, one.after))
        .number("Change", "95% interval", |(one, _)| {
            let (metric, change) = (one.metric, one.change?);
            let range = one.ci95.map(|[low, high]| format!("{} … {}", metric.step(low), metric.step(high)));
            Some(Cell::keyed(change, html! { (metric.step(change)) " " (page.t(metric.step_unit())) " " small { (range.unwrap_or_default()) } }))
        })
        .text("Verdict", |(one, is_suspect)| {
            let said = html! { (verdict(page, one.verdict)) @if *is_suspect { " " small { (page.t("to confirm")) } } };
            Some(Cell::text(one.verdict.to_string()).showing(said))
        })
        .prose("What else changed", |(one, _)| {
            Some(html! { (page.shown(&one.stamp_changes.iter().map(|change| &*change.what).collect::<Vec<_>>().join(", "))) })
        });
    page.card("What changed", "", table.show())
}

pub(super) fn show<'a>(page: &Page<'a>, data: &Data<'a>) -> Markup {
    let narrowing = page.narrowing(data, &["model", "variant", "machine", "runtime"]);
    let (figure, metric) = Metric::choose(page);
    let (test, lineup) = Lineup::of(page, &data.filtered(page), metric).unzip();
    let chart = lineup.map(|lineup| chart(page, data, &lineup, metric)).unwrap_or_default();
    let found = changes(page, data, None);
    html! {
        (page.filters(narrowing.into_iter().chain(test.into_iter().chain([figure]).map(|one| one.only_live()))))
        @if let Some(found) = &found { p.lead { (sentence(page, found)) } (card(page, found)) }
        (chart)
        @if let Some(found) = &found { (page.advice(&found.notes, &found.missing)) }
        @else if chart.0.is_empty() { (page.empty("Nothing has been measured twice yet.", "llmfleet sweep --rerun")) }
    }
}
