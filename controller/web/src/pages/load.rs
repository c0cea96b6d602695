//! Latency against throughput, as the load rises.

use crate::language::Translate;
use crate::page::Page;
use crate::parts::chart::{COLOURS, Chart, Paint, Point, Scale, some_of, traces};
use crate::parts::figures::{Measure, Trust, figure};
use crate::parts::table::{Cell, Table};
use crate::source::{Data, place_of};
use llmfleet_analysis::ledger::TaskEntry;
use llmfleet_analysis::load::{Distribution, LevelSummary, LoadSummary};
use llmfleet_analysis::tasks::TaskSummary;
use llmfleet_common::TestKind;
use maud::{Markup, html};
use std::collections::BTreeSet;

pub(super) type Level<'a> = (&'a TaskEntry, &'a LevelSummary);

fn summary(entry: &TaskEntry) -> Option<&LoadSummary> {
    if let Some(TaskSummary::Load(summary)) = &entry.figures { Some(summary) } else { None }
}

pub(super) fn levels(entry: &TaskEntry) -> impl Iterator<Item = Level<'_>> {
    summary(entry).into_iter().flat_map(|summary| &summary.levels).map(move |level| (entry, level))
}

fn trust(&(entry, level): &Level) -> Trust {
    Trust { is_marked: !level.marks.is_empty(), ..Trust::of(entry) }
}

fn load(page: &Page, level: &LevelSummary) -> Option<(f64, String)> {
    let users = || level.concurrency.map(|users| (users.into(), page.tf("{0} at once", &[&users])));
    level.rate.map(|rate| (rate, page.tf("{0} a second", &[&figure(rate)]))).or_else(users)
}

pub(super) fn table(page: &Page, rows: &[Level]) -> Markup {
    let spread = |of: Option<Distribution>| {
        of.map(|of| Cell::keyed(of.p50, html! { (figure(of.p50)) small { " / " (figure(of.p99)) } }))
    };
    let table = Table::new(page, "levels", rows)
        .text("Variant", |(entry, _)| Some(page.variant(&entry.visit.series.variant_key)))
        .text("Machine", |(entry, _)| Some(page.machine(&entry.visit)))
        .text("Runtime", |(entry, _)| Some(Cell::text(page.shown(&entry.visit.series.serving()))))
        .number("Load", "", |(_, level)| {
            load(page, level).map(|(load, text)| Cell::keyed(load, html! { (text) }))
        })
        .number("Output", "tok/s", |row| Some(Measure::exact(row.1.output_tps?).cell(trust(row))))
        .number("Each user", "tok/s", |(_, level)| level.user_tps.map(Cell::figure))
        .number("First token", "ms, p50 / p99", |(_, level)| spread(level.ttft_ms))
        .number("Each token", "ms, p50 / p99", |(_, level)| spread(level.tpot_ms))
        .number("Within target", "%", |(_, level)| Some(Cell::figure(level.good_share? * 100.0)))
        .number("Requests", "", |(_, level)| Some(Cell::count(level.completed)))
        .number("Failed", "", |(_, level)| (level.failed > 0).then(|| Cell::count(level.failed)))
        .text("Note", |row| {
            let marks = row.1.marks.iter().map(ToString::to_string).collect::<Vec<_>>().join("; ");
            let badges =
                html! { span title=[page.is_live().then_some(&marks)] { (page.badges(trust(row))) } };
            (trust(row) != Trust::default()).then(|| Cell::text(&marks).showing(badges))
        })
        .number("Result", "", |(entry, _)| Some(page.result(entry)));
    page.card("Levels", "", table.show())
}

pub(super) fn charts(page: &Page, rows: &[Level]) -> Markup {
    let name = |entry: &TaskEntry| {
        format!("{} · {}", page.shown(&entry.visit.series.to_string()), page.machine_name(&entry.visit))
    };
    let curves = rows.chunk_by(|one, next| one.0.visit.series == next.0.visit.series);
    let is_one_place = rows.windows(2).all(|pair| place_of(&pair[0].0.visit) == place_of(&pair[1].0.visit));
    let chart = |title: &str, y: &str, latency: fn(&LevelSummary) -> Option<Distribution>| {
        let mut places = Vec::new();
        let points = curves.clone().take(COLOURS).flat_map(|curve| {
            let place = place_of(&curve[0].0.visit);
            let earlier = places.iter().filter(|&&other| other == place).count();
            let paint = if is_one_place { Paint(Some(earlier)) } else { page.paint(place) }.reshaped(earlier);
            places.push(place);
            curve.iter().filter_map(move |row| {
                let Distribution { p50, p99, .. } = latency(row.1)?;
                let (x, y) =
                    (Measure::exact(row.1.output_tps?), Measure { value: p50, range: Some([p50, p99]) });
                let label = load(page, row.1).map(|(_, text)| text).unwrap_or_default();
                Some((name(row.0), paint, Point { x, y, trust: trust(row), label }))
            })
        });
        let (x, traces) = ((page.t("Output (tok/s)"), Scale::Amount), traces(points));
        let chart = Chart { x, y, traces, is_joined: true, diagonal: None }.show(page);
        page.card(
            title,
            page.t("Each point is a level's median, and its bar reaches the 99th percentile."),
            chart,
        )
    };
    let total = curves.clone().count();
    html! {
        div.grid {
            (chart(page.t("The wait against throughput"), page.t("First token (ms)"), |level| level.ttft_ms))
            (chart(page.t("The pace against throughput"), page.t("Each token (ms)"), |level| level.tpot_ms))
        }
        (some_of(page, total.min(COLOURS), total))
    }
}

pub(super) fn show<'a>(page: &Page<'a>, data: &Data<'a>) -> Markup {
    let narrowing = page.narrowing(data, &["variant", "machine", "runtime"]);
    let entries = data.filtered(page).tasks(TestKind::Load);
    let workloads: BTreeSet<_> = entries.iter().filter_map(|entry| Some(&summary(entry)?.workload)).collect();
    let (choice, picked) = page.choice("Workload", "workload", workloads.iter().map(|name| (name, name)));
    let Some(&workload) = workloads.iter().nth(picked) else {
        let command = "llmfleet load --variant KEY --concurrency 1,2,4,8";
        return html! { (page.filters(narrowing)) (page.empty("No load test matches.", command)) };
    };
    let own =
        entries.iter().filter(|entry| summary(entry).is_some_and(|summary| summary.workload == *workload));
    let mut rows: Vec<_> = own.flat_map(|entry| levels(entry)).collect();
    rows.sort_by_key(|(entry, level)| {
        (&entry.visit.series, load(page, level).map(|(load, _)| load.to_bits()))
    });
    html! {
        (page.filters(narrowing.into_iter().chain([choice])))
        p.muted { (page.t("Workload")) ": " (page.shown(workload)) }
        (charts(page, &rows))
        (table(page, &rows))
        (page.downloads("load"))
    }
}
