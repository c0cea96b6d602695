//! One result, down to its stamp and its raw samples.

use super::{divergence, load, machine, model, quality, sweep};
use crate::boards::boards;
use crate::language::Translate;
use crate::layout::Section;
use crate::page::{Content, Page};
use crate::parts::figures::{Measure, Trust, figure};
use crate::parts::table::{Cell, Table};
use crate::parts::{badge, prose};
use crate::source::Data;
use llmfleet_analysis::ledger::{Entry, SpeedEntry, TaskEntry};
use llmfleet_analysis::speed::{SpeedSummary, summarize};
use llmfleet_analysis::tasks::TaskSummary;
use llmfleet_common::stats::Spread;
use llmfleet_common::{Ending, Evidence, Round, RoundId, Route, Sample, TestKind};
use maud::{Markup, html};
use serde_json::{Value, json};

enum Found<'a> {
    Speed(&'a SpeedEntry),
    Task(&'a TaskEntry),
}

fn find<'a>(page: &Page, data: &Data<'a>) -> Option<Found<'a>> {
    let round: RoundId = page.asked("id")?.parse().ok()?;
    data.view.lines.iter().find_map(|line| {
        let task = || line.tasks.iter().flatten().find(|entry| entry.round == round).map(Found::Task);
        line.speed.iter().flatten().find(|entry| entry.round == round).map(Found::Speed).or_else(task)
    })
}

/// The owner's download. The site has no such file, since a stamp names its machine.
pub(crate) fn whole(page: &Page, data: &Data) -> Option<Value> {
    let source = data.source;
    Some(match find(page, data).filter(|_| page.is_live())? {
        Found::Speed(Entry { round, .. }) => {
            json!({"result": source.speed_result(*round)?, "samples": source.samples(*round), "evidence": source.evidence(*round)})
        }
        Found::Task(Entry { round, .. }) => {
            json!({"result": source.task_result(*round)?, "evidence": source.evidence(*round)})
        }
    })
}

pub(super) fn show<'a>(page: &Page<'a>, data: &Data<'a>) -> Option<Content> {
    Some(match find(page, data)? {
        Found::Speed(entry) => {
            let result = data.source.speed_result(entry.round)?;
            let body = html! { (figures(page, &result.summary, Trust::of(entry))) (runs(page, data, &result.round)) };
            frame(page, entry, Trust::of(entry), &result.ending, body)
        }
        Found::Task(entry) => {
            let (result, trust) = (data.source.task_result(entry.round)?, Trust::of_task(entry));
            let levels: Vec<_> = load::levels(entry).collect();
            let body = html! {
                (scores(page, data, entry))
                (load::charts(page, &levels))
                (load::table(page, &levels))
                (divergence::table(page, &[entry]))
            };
            frame(page, entry, trust, &result.ending, body)
        }
    })
}

fn frame<Figures>(
    page: &Page,
    entry: &Entry<Figures>,
    trust: Trust,
    ending: &Ending,
    body: Markup,
) -> Content {
    let Entry { visit, remarks, .. } = entry;
    let (setup, engine) = (&visit.setup, visit.setup.engine.as_ref());
    let pairs = |all: &std::collections::BTreeMap<String, String>| {
        all.iter().map(|(name, value)| format!("{name}={}", page.shown(value))).collect::<Vec<_>>().join(" ")
    };
    let sweep = || page.link(sweep::route(visit.sweep), &visit.sweep.short());
    let stamp = page
        .facts()
        .fact("Variant", Some(page.variant(&visit.series.variant_key).markup))
        .fact("Machine", Some(page.machine(visit).markup))
        .fact("Measured", Some(page.time(entry.at)))
        .fact("Sweep", (page.is_live() && setup.imported.is_none()).then(sweep))
        .stored("Runtime", Some(visit.series.serving()))
        .stored("Version", engine.and_then(|engine| engine.version.as_ref()))
        .stored("Build", engine.and_then(|engine| engine.build.as_ref()))
        .stored("Device", engine.map(|engine| &engine.device))
        .fact("Threads", engine.and_then(|engine| engine.threads))
        .fact("Context", engine.map(|engine| engine.context).filter(|&tokens| tokens > 0))
        .fact("Settings", engine.filter(|_| page.is_live()).map(|engine| pairs(&engine.settings)))
        .fact("Served as", remarks.served_model.as_ref().filter(|_| page.is_live()))
        .stored("Method", setup.foreign().map(|one| format!("{}: {}", one.tool, one.method)))
        .fact("Options", setup.imported.as_ref().filter(|_| page.is_live()).map(|one| pairs(&one.options)));
    let standing = page.standing(&remarks.standing, trust).markup;
    let body = html! {
        @if !standing.0.is_empty() { section.card {
            (standing) " "
            @match ending {
                Ending::Failed(failure) if page.is_live() => { (sweep::failure(page, failure)) }
                _ => { span lang="en" { (prose(&page.reason(&remarks.standing).unwrap_or_default())) } }
            }
            @for mark in remarks.marks.iter().filter(|_| page.is_live() && setup.imported.is_none()) { p.muted lang="en" { (mark) ": " (mark.fix()) } }
        } }
        (body)
        div.grid {
            (page.card("Stamp", "", stamp.list()))
            (model::about(page, setup))
            @if let Some(own) = &visit.machine { (machine::hardware(page, &own.hardware)) }
        }
        @if page.is_live() { p.muted {
            (page.t("Download:")) " " a download href=[page.href(Route::to("result.json").with("id", entry.round))] { "JSON" }
        } }
    };
    let section = if matches!(entry.test().kind(), TestKind::Speed | TestKind::Load) {
        Section::Speed
    } else {
        Section::Quality
    };
    Content {
        title: page.shown(&format!("{} · {}", page.shown(&visit.series.variant_key), entry.test())).into(),
        section,
        body,
    }
}

fn figures(page: &Page, summary: &SpeedSummary, trust: Trust) -> Markup {
    let tile = |spread: Option<Spread>, unit: &str| {
        spread.map(|spread| html! { (Measure::around(spread.median, spread.sd).cell(trust).markup) " " small { (unit) } })
    };
    let tiles = page
        .facts()
        .fact("Decode", tile(summary.tg_tps, "tok/s"))
        .fact("Prefill", tile(summary.pp_tps, "tok/s"))
        .fact("First token", tile(summary.ttft_ms, "ms"))
        .fact("Power", tile(summary.watts, "W"))
        .fact("MBU", summary.mbu.map(|mbu| format!("{:.0}%", mbu.median * 100.0)))
        .fact("Runs", Some(summary.runs).filter(|&runs| runs > 0));
    tiles.tiles()
}

fn runs(page: &Page, data: &Data, round: &Round) -> Markup {
    if let Some(Evidence::ReportedSpeed(reported)) = data.source.evidence(round.id) {
        let rows: Vec<_> = reported.runs.iter().zip(1..).collect();
        let table = Table::new(page, "runs", &rows)
            .text("Run", |&(_, number): &(_, u32)| Some(Cell::count(number)))
            .number("Decode", "tok/s", |(run, _)| run.tg_tps.map(Cell::figure))
            .number("Prefill", "tok/s", |(run, _)| run.pp_tps.map(Cell::figure))
            .number("Prompt", "tokens", |(run, _)| run.prompt_tokens.map(Cell::count))
            .number("Output", "tokens", |(run, _)| run.output_tokens.map(Cell::count))
            .number("Memory", "GB", |(run, _)| run.peak_mem_gb.map(Cell::figure))
            .text("Date", |(run, _)| Some(Cell::text(page.time(run.at?))));
        return page.card("Runs", "", table.show());
    }
    let samples = data.source.samples(round.id);
    // A spoiled run has figures too, although it is in none of the result's.
    let alone = |sample: &Sample, of: fn(SpeedSummary) -> Option<Spread>| {
        let mut counted = sample.clone();
        counted.conditions.tolerated = true;
        let trust = Trust { is_marked: !sample.conditions.spoilers.is_empty(), ..Trust::default() };
        Some(Measure::exact(of(summarize(round, &[counted]))?.median).cell(trust))
    };
    let table = Table::new(page, "runs", &samples)
        .text("Run", |one| Some(Cell::count(one.unit + 1)))
        .number("Decode", "tok/s", |one| alone(one, |own| own.tg_tps))
        .number("Prefill", "tok/s", |one| alone(one, |own| own.pp_tps))
        .number("First token", "ms", |one| alone(one, |own| own.ttft_ms))
        .number("Prompt", "tokens", |one| one.run.timing.prompt_tokens.map(Cell::count))
        .number("Output", "tokens", |one| one.run.timing.output_tokens.map(Cell::count))
        .number("Power", "W", |one| alone(one, |own| own.watts))
        .number("Temperature", "°C", |one| one.conditions.temperature_c.map(Cell::figure))
        .number("Other programs", "cores", |one| {
            Some(Cell::written(one.conditions.foreign_cores?, |cores| format!("{cores:.2}")))
        })
        .prose("Note", |one| {
            Some(html! {
                @if !one.conditions.counts() { (badge("marked", page.t("left out"))) " " }
                (one.conditions.spoilers.iter().map(ToString::to_string).collect::<Vec<_>>().join("; "))
            })
        });
    page.card("Runs", "", table.show())
}

fn scores<'a>(page: &Page<'a>, data: &Data<'a>, entry: &TaskEntry) -> Markup {
    let Some(TaskSummary::Quality(summary)) = &entry.figures else { return Markup::default() };
    let (outcomes, counted) = (summary.outcomes, |count: u32| Some(count).filter(|&count| count > 0));
    let score = summary
        .score
        .map(|value| Measure { value, range: summary.ci95 }.share_cell(Trust::of_task(entry)).markup);
    let tiles = page
        .facts()
        .fact("Score", score)
        .fact("Items", summary.n)
        .fact("Unparsable", counted(outcomes.unparsable))
        .fact("Truncated", counted(outcomes.truncated))
        .fact("Failed", counted(outcomes.failed));
    let passes = summary.pass_at.iter().map(|(k, chance)| (format!("pass@{k}"), *chance));
    let reported = summary
        .reported
        .iter()
        .filter(|one| one.subtask.is_none())
        .map(|one| (one.metric.clone(), one.value));
    let others = reported.chain(passes).chain(summary.metrics.clone());
    let others = others.fold(page.facts(), |facts, (name, value)| {
        facts.fact(
            &page.shown(&name),
            Some(if value.abs() < 1.0 { format!("{value:.3}") } else { figure(value) }),
        )
    });
    let mut rows: Vec<_> = boards(page, data).into_iter().flat_map(|board| board.rows).collect();
    rows.retain(|row| row.entry.round == entry.round);
    html! { (tiles.tiles()) (quality::parts(page, "parts", &rows)) (page.card("Further figures", "", others.list())) }
}
