//! One sweep: its progress, its timeline and its logs. Only the owner sees it.

use super::fleet::{action, stale};
use super::history;
use crate::language::Translate;
use crate::layout::Section;
use crate::page::{Content, Page};
use crate::parts::chart::share;
use crate::parts::figures::Trust;
use crate::parts::table::{Cell, Table};
use crate::parts::{badge, clipped, prose};
use crate::source::Data;
use jiff::Timestamp;
use llmfleet_analysis::coverage::Status;
use llmfleet_analysis::ledger::Entry;
use llmfleet_analysis::status::SweepStatus;
use llmfleet_common::text::{dollars, rough_duration};
use llmfleet_common::{Failure, JobOutcome, RoundId, Route, SweepId};
use maud::{Markup, html};
use std::collections::BTreeMap;

const MOST_CAUSES: usize = 5;
/// In characters, from the end.
const LONGEST_LOG: usize = 4000;

pub(super) fn route(id: SweepId) -> Route {
    Route::to("sweep.html").with("id", id)
}

pub(super) fn name(page: &Page, sweep: &SweepStatus) -> String {
    sweep
        .name
        .as_ref()
        .map_or_else(|| sweep.id.short(), |name| format!("{} ({})", page.shown(name), sweep.id.short()))
}

pub(super) fn state(page: &Page, sweep: &SweepStatus) -> String {
    page.t(&sweep.end.map_or("running".into(), |end| end.to_string())).into()
}

pub(super) fn took(from: Timestamp, to: Timestamp) -> Cell {
    Cell::written(to.duration_since(from).as_secs_f64(), |seconds| rough_duration(seconds.round() as u64))
}

pub(super) fn failure(page: &Page, Failure { cause, log_tail }: &Failure) -> Markup {
    let end = |log: &str| log.char_indices().rev().nth(LONGEST_LOG).map_or(0, |(start, _)| start);
    html! {
        (prose(&clipped(cause, 600)))
        @if let Some(log) = log_tail { details { summary { (page.t("Log")) } pre { (&log[end(log)..]) } } }
    }
}

pub(super) fn progress(page: &Page, sweep: &SweepStatus) -> Markup {
    let (total, name) = (sweep.tally.total(), name(page, sweep));
    let done = total - sweep.tally.left;
    html! { section.card {
        h2 { (page.link(route(sweep.id), &name)) }
        progress value=(done) max=(total.max(1)) aria-label=(name) {}
        p {
            (page.tf("{0} of {1} cells are done.", &[&done, &total]))
            @if let Some(seconds) = sweep.seconds_left { " " (page.tf("About {0} is left.", &[&rough_duration(seconds)])) }
        }
        ul.notes {
            @if let Some(why) = &sweep.waiting { li { (prose(why)) } }
            @for one in &sweep.activities { li { strong { (one.machine) } " " (one.progress.activity) } }
            @for cause in &sweep.failures { li { (badge("bad", page.t("failed"))) " " (prose(&clipped(cause, 600))) } }
        }
        (action(page, "cancel", sweep.id, page.t("Cancel"), &name))
    } }
}

/// Its commonest causes of failure, each with one result that has it.
pub(super) fn failures(page: &Page, data: &Data, sweep: &SweepStatus) -> Markup {
    fn failed<Figures>(
        cells: &[Vec<Entry<Figures>>],
        sweep: SweepId,
    ) -> impl Iterator<Item = (Option<&str>, &str, RoundId)> {
        let own = cells
            .iter()
            .flatten()
            .filter(move |entry| entry.visit.sweep == sweep && entry.status() == Status::Failed);
        own.map(|entry| {
            (entry.remarks.standing.reason.as_deref(), &*entry.visit.series.variant_key, entry.round)
        })
    }
    let mut causes = BTreeMap::new();
    for line in data.view.lines.iter().filter(|_| sweep.tally.failed > 0) {
        for (cause, variant, round) in failed(&line.speed, sweep.id).chain(failed(&line.tasks, sweep.id)) {
            causes.entry(cause.unwrap_or_default()).or_insert((0, variant, round)).0 += 1;
        }
    }
    let mut causes: Vec<_> = causes.into_iter().collect();
    causes.sort_by_key(|(_, (cells, ..))| std::cmp::Reverse(*cells));
    html! { @if !causes.is_empty() { ul.notes { @for (cause, (cells, variant, round)) in causes.iter().take(MOST_CAUSES) { li {
        (badge("bad", &format!("{} × {cells}", page.t("failed")))) " " (page.result_link(*round, variant)) ": " (prose(&clipped(cause, 400)))
    } } } } }
}

pub(super) fn show<'a>(page: &Page<'a>, data: &Data<'a>) -> Option<Content> {
    let sweep = data.source.sweep(page.asked("id")?.parse().ok()?)?;
    let (mut jobs, end) = (data.source.jobs(sweep.id), sweep.ended_at.unwrap_or_else(Timestamp::now));
    jobs.sort_by_key(|job| job.outcome.failure().is_none());
    let at = |moment: Timestamp| {
        moment.duration_since(sweep.started_at).div_duration_f64(end.duration_since(sweep.started_at))
    };
    let table = Table::new(page, "jobs", &jobs)
        .text("Job", |job| Some(Cell::text(job.series.to_string())))
        .text("Machine", |job| Some(page.place_called(&job.machine, &job.machine)))
        .text("Began", |job| Some(Cell::text(page.time(job.started_at))))
        .number("Took", "", |job| Some(took(job.started_at, job.ended_at)))
        .bars(|job| {
            let class = page.paint(&job.machine).class(Trust { is_marked: job.outcome != JobOutcome::Done, ..Trust::default() });
            Some(html! { svg.bar.(class) aria-hidden="true" {
                rect x=(share(at(job.started_at))) y="1" height="12" width=(share((at(job.ended_at) - at(job.started_at)).max(0.002))) {}
            } })
        })
        .text("State", |job| {
            let (word, class) = (job.outcome.word(), if job.outcome.failure().is_some() { "bad" } else { "idle" });
            Some(Cell::text(word).showing(badge(class, page.t(word))))
        })
        .prose("Reason", |job| Some(failure(page, job.outcome.failure()?)));
    let tally = sweep.tally;
    let tiles = page
        .facts()
        .fact("Measured", Some(tally.measured))
        .fact("Already stored", Some(tally.reused))
        .fact("Failed", Some(tally.failed))
        .fact("Unsupported", Some(tally.unsupported))
        .fact("Left over", Some(tally.left))
        .fact("Cost", (sweep.spent_usd > 0.0).then(|| dollars(sweep.spent_usd)));
    let found = sweep.end.and_then(|_| history::changes(page, data, Some(sweep.id)));
    let body = html! {
        (stale(page))
        div #sweep data-live[sweep.end.is_none()] {
            p.lead { (page.time(sweep.started_at)) " · " (state(page, &sweep)) }
            @if sweep.end.is_none() { (progress(page, &sweep)) }
            (tiles.tiles())
            (page.card("Failures", "", failures(page, data, &sweep)))
            (page.card("Timeline", page.t("Bars span the sweep from its start to its end. Jobs that went wrong come first."), table.show()))
            @if let Some(found) = &found { p { (history::sentence(page, found)) } (history::card(page, found)) }
        }
    };
    Some(Content {
        title: format!("{} {}", page.t("Sweep"), name(page, &sweep)),
        section: Section::Fleet,
        body,
    })
}
