//! Building a schedule of batches, and starting one.

use super::lobby::{Choices, limit_fields, preset_options};
use super::page;
use super::parts::{table, tabs, whereabouts};
use llmfleet_common::text::local_time;
use llmfleet_common::{Bout, BoutPrompt, PageBatch, PageSchedule};
use maud::{Markup, html};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

/// The first of `schedules` is the built-in one.
pub fn schedules_page(choices: &Choices, schedules: &[PageSchedule], bouts: &[Bout]) -> String {
    let runs: Vec<_> = bouts.iter().filter(|bout| !bout.is_round()).collect();
    let main = html! {
        h1 { "Arena" }
        (tabs("../", false))
        form.card method="post" action="start" {
            h2 { "Run a schedule" }
            p.muted {
                "A batch sends all its slots to one variant at once, and the next starts when they have ended. "
                "Any cost or download is shown first."
            }
            (choices.picker(0))
            .fields {
                label.wide {
                    "Schedule"
                    select name="schedule" data-keep { @for schedule in schedules { option { (schedule.name) } } }
                }
                (limit_fields())
            }
            .actions { button.primary { "Start the batches" } }
        }
        section.card { h2 { "Schedules" } (schedule_table(schedules)) }
        @if !runs.is_empty() { section.card { h2 { "Runs" } (run_table(&runs)) } }
    };
    page("Batches", &main)
}

fn schedule_table(schedules: &[PageSchedule]) -> Markup {
    let head = html! { th { "Name" } th.n { "Batches" } th.n { "Answers" } th.n { "Most at once" } th { span.unseen { "Change" } } };
    let body = html! {
        @for (place, PageSchedule { name, batches }) in schedules.iter().enumerate() {
            tr {
                th scope="row" { (name) @if place == 0 { " " span.badge { "built in" } } }
                td.n { (batches.iter().map(|batch| batch.repeat).sum::<u32>()) }
                td.n { (batches.iter().map(|batch| batch.repeat * batch.concurrency).sum::<u32>()) }
                td.n { (batches.iter().map(|batch| batch.concurrency).max().unwrap_or_default()) }
                td.n {
                    a href={ "schedule?name=" (utf8_percent_encode(name, NON_ALPHANUMERIC)) } {
                        @if place == 0 { "Build one from it" } @else { "Edit" }
                    }
                }
            }
        }
    };
    table("Schedules", &head, &body)
}

fn run_table(runs: &[&Bout]) -> Markup {
    let head = html! { th { "Variant" } th { "Schedule" } th { "Started" } th { "Where" } th.n { "Slots" } };
    let body = html! {
        @for run in runs {
            @for side in &run.sides {
                tr {
                    th scope="row" { a href={ "bout?id=" (run.id) } { (side.variant_key) } }
                    td { (run.schedule.as_deref().unwrap_or_default()) }
                    td { (local_time(run.at)) }
                    td { (whereabouts(side)) }
                    td.n { (run.batches.iter().map(Vec::len).sum::<usize>()) }
                }
            }
        }
    };
    table("Runs", &head, &body)
}

pub fn editor_page(presets: &[BoutPrompt], schedule: &PageSchedule, is_built_in: bool) -> String {
    let head = html! { th { "Tasks" } th { "Slots" } th { "Times" } th { span.unseen { "Change" } } };
    let body = html! { @for batch in &schedule.batches { (row(presets, batch)) } };
    let main = html! {
        h1 { "A schedule of batches" }
        (tabs("../", false))
        form.card.rows method="post" action="schedule" {
            .fields {
                label.wide { "Name" input name="name" required maxlength="60" value=[(!is_built_in).then_some(&schedule.name)]; }
            }
            p.muted { "Rows run from the top. Slots take a tier's tasks in turn, and its next batch goes on from there." }
            (table("Batches", &head, &body))
            .actions {
                button.primary { "Save" }
                @if !is_built_in {
                    button formaction="unschedule" formnovalidate name="saved" value=(schedule.name)
                        data-confirm="Delete this schedule? Its runs stay." { "Delete" }
                }
            }
        }
    };
    page("A schedule of batches", &main)
}

fn row(presets: &[BoutPrompt], batch: &PageBatch) -> Markup {
    let mut tiers: Vec<_> = presets.iter().filter_map(|preset| preset.tier.as_ref()).collect();
    tiers.dedup();
    html! {
        tr {
            td {
                select name="tasks" aria-label="Tasks" {
                    option value="" { "All tasks" }
                    @for tier in tiers {
                        option value=(tier) selected[batch.difficulty.as_ref() == Some(tier)] { "All " (tier) " tasks" }
                    }
                    (preset_options(presets, batch.items.first().map(String::as_str)))
                }
            }
            td { input type="number" name="slots" aria-label="Slots" min="1" max="256" required value=(batch.concurrency); }
            td { input type="number" name="times" aria-label="Times" min="1" max="256" required value=(batch.repeat); }
            td.n {
                @for (name, text) in [("up", "Up"), ("down", "Down"), ("copy", "Copy"), ("remove", "Remove")] {
                    button type="button" data-move=(name) { (text) }
                }
            }
        }
    }
}
