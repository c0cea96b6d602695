//! A schedule's run: its grid of slots, its throughput, and the review of its answers.

use super::live::slot_id;
use super::page;
use super::parts::{self, action, figure, percent, speed, speed_unit, spot_name, table, title_of};
use llmfleet_analysis::arena::{BatchResult, BoutReport, Run, TierTally};
use llmfleet_analysis::load::Throughput;
use llmfleet_common::text::{count, dollars};
use llmfleet_common::{Bout, Spot};
use maud::{Markup, html};
use serde::Deserialize;
use std::collections::{BTreeMap, BTreeSet};

const SHOWN: [(&str, &str); 3] = [("", "All"), ("unrated", "Unrated"), ("rated", "Rated")];
const ORDERS: [(&str, &str); 4] =
    [("", "In order"), ("time", "By time"), ("speed", "By speed"), ("score", "By score")];

/// Which answers the list has, and in what order.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Review {
    show: String,
    sort: String,
}

fn answer_link(bout: &Bout, spot: Spot) -> String {
    format!("answer?id={}&at={}", bout.id, spot_name(spot))
}

pub fn run_page(report: &BoutReport, review: &Review) -> String {
    let (bout, unfinished) = (&report.bout, report.unfinished());
    let title = format!("Schedule {}", bout.schedule.as_deref().unwrap_or_default());
    let results = report.heats.iter().flat_map(|heat| &heat.results);
    let cost = results.filter_map(|result| result.result.load()?.cost_usd).reduce(|sum, next| sum + next);
    let main = html! {
        .heading {
            h1 { (title) }
            .actions {
                @if !report.is_running() && !unfinished.is_empty() {
                    (action(bout, "again", &html! { button.primary { "Resume" } }))
                }
                (parts::housekeeping(report))
                a.button href="batches" { "All runs" }
            }
        }
        @for side in &bout.sides {
            p {
                b { (side.variant_key) } ", " (parts::whereabouts(side)) ". "
                (bout.batches.len() - unfinished.len()) " of " (bout.batches.len()) " batches are done"
                @if let Some(cost) = cost { ", for " (dollars(cost)) } "."
            }
        }
        @if let Some(fault) = unfinished.first().and_then(|&batch| report.run(0, batch, 0)?.fault()) {
            p.alert { "Batch " (unfinished[0] + 1) " has no answers: " (fault) "." }
        }
        (parts::follower(report))
        (parts::views(false))
        section.card {
            h2 { "Slots" }
            p.muted { "✓ is answered, a number is its score, and ✕ failed. A dashed slot was restarted." }
            @for batch in 0..bout.batches.len() { (batch_row(report, batch)) }
        }
        @if unfinished.len() < bout.batches.len() {
            .grid { (throughput(report)) (tallies(report)) }
            (review_list(report, review))
        }
    };
    page(&title, &main)
}

fn batch_row(report: &BoutReport, batch: usize) -> Markup {
    let runs: Vec<_> =
        (0..report.bout.batches[batch].len()).filter_map(|slot| report.run(0, batch, slot)).collect();
    let is_next = |run: &&Run| {
        let asked = &report.bout.heats[run.spot.heat].batches;
        run.is_pending() && asked.iter().find(|&&other| run.heat.result(other).is_none()) == Some(&batch)
    };
    let (streaming, others): (Vec<&Run>, Vec<&Run>) = runs.iter().partition(is_next);
    html! {
        .batch {
            span { "Batch " (batch + 1) " × " (runs.len()) }
            div {
                @if !others.is_empty() { ul.slots { @for run in others { li { (mark(&report.bout, *run)) } } } }
                @if !streaming.is_empty() {
                    ul.slots.streams {
                        @for run in streaming {
                            li id=(slot_id(run.spot)) {
                                b { (title_of(run.prompt)) }
                                small { span data-part="state" { "Waiting" } " · " (parts::live_speed()) " " (speed_unit()) }
                                pre data-part="text" aria-hidden="true" {}
                            }
                        }
                    }
                }
            }
        }
    }
}

fn mark(bout: &Bout, run: Run) -> Markup {
    if run.result().is_none() {
        return html! { span.mark title=(title_of(run.prompt)) { "·" } };
    }
    let (sign, state) = match run.score() {
        Some(score) => (format!("{:.0}", score * 100.0), percent(Some(score))),
        None if run.is_answered() => ("✓".into(), "answered".into()),
        None => ("✕".into(), "failed".into()),
    };
    let name = format!("{}: {state}", title_of(run.prompt));
    html! {
        a.good[run.is_answered()].bad[!run.is_answered()].again[run.is_restart]
            href=(answer_link(bout, run.spot)) title=(name) aria-label=(name) { (sign) }
    }
}

fn throughput(report: &BoutReport) -> Markup {
    let mut by_slots = BTreeMap::<_, Vec<_>>::new();
    for (batch, slots) in report.bout.batches.iter().enumerate() {
        if let Some(level) = report.window(batch).and_then(BatchResult::level) {
            by_slots.entry(slots.len()).or_default().push(level);
        }
    }
    let head = html! {
        th { "Slots" } th.n { "Batches" }
        @for name in ["Average", "Peak", "Minimum"] { th.n { (name) small { (speed_unit()) } } }
    };
    let body = html! {
        @for (slots, levels) in by_slots.iter().rev() {
            @let batches = || levels.iter().filter_map(|level| level.batch.as_ref());
            @let tokens = Throughput::pooled(batches().filter_map(|batch| batch.tokens));
            @let rates = [tokens, Throughput::pooled(batches().filter_map(|batch| batch.chars))];
            tr {
                td {
                    (slots)
                    @if levels.iter().any(|level| !level.marks.is_empty()) { " " span.badge.marked { "marked" } }
                }
                td.n { (levels.len()) }
                td.n { (speed(rates.map(|rate| Some(rate?.average)))) }
                td.n { (speed(rates.map(|rate| rate?.peak))) }
                td.n { (speed(rates.map(|rate| rate?.minimum))) }
            }
        }
    };
    let marks = by_slots.iter().flat_map(|(slots, levels)| {
        levels.iter().flat_map(|level| &level.marks).map(move |mark| (*slots, mark.to_string()))
    });
    let restarts = report.runs().filter(|run| run.is_restart).count();
    html! {
        section.card {
            h2 { "Throughput" }
            p.muted { "Of all slots together, from when each has spoken until the first ends." }
            (table("Throughput", &head, &body))
            @for (slots, mark) in BTreeSet::from_iter(marks) { p.muted { "At " (count(slots, "slot")) ", " (mark) "." } }
            @if restarts > 0 {
                p.muted {
                    "These figures are of the batches as they first ran, and leave out " (count(restarts, "restarted slot")) "."
                }
            }
        }
    }
}

fn tallies(report: &BoutReport) -> Markup {
    let head = html! { th { "Tier" } th.n { "Answered" } th.n { "Rated" } th.n { "Checks passed" } th.n { "Share" } };
    let body = html! {
        @for TierTally { tier, runs, answered, rated, checks_voted, checks_passed } in TierTally::of(report) {
            tr {
                td { (tier) }
                td.n { (answered) " of " (runs) }
                td.n { (rated) }
                td.n { (checks_passed) " of " (checks_voted) }
                td.n { (percent((checks_voted > 0).then(|| f64::from(checks_passed) / f64::from(checks_voted)))) }
            }
        }
    };
    html! {
        section.card {
            h2 { "By tier" }
            p.muted { "The checks that passed, of those that you have voted on." }
            (table("By tier", &head, &body))
        }
    }
}

fn review_list(report: &BoutReport, Review { show, sort }: &Review) -> Markup {
    let is_shown = |run: &Run| match show.as_str() {
        "rated" => run.score().is_some(),
        "unrated" => run.score().is_none() && run.is_answered(),
        _ => run.result().is_some(),
    };
    let key = |run: &Run| match sort.as_str() {
        "time" => run.seconds(),
        "speed" => run.speeds().into_iter().flatten().next().map(|speed| -speed),
        "score" => run.score().map(|score| -score),
        _ => None,
    };
    let mut runs: Vec<_> =
        report.runs().filter(is_shown).map(|run| (key(&run).unwrap_or(f64::MAX), run)).collect();
    runs.sort_by(|one, other| one.0.total_cmp(&other.0));
    let head = html! {
        th { "Task" } th.n { "Batch" } th.n { "Slots" } th.n { "Time" small { "s" } }
        th.n { "Speed, with the wait" small { (speed_unit()) } } th.n { "Score" }
    };
    let body = html! {
        @for (_, run) in &runs {
            tr {
                th scope="row" {
                    a href=(answer_link(&report.bout, run.spot)) { (title_of(run.prompt)) }
                    @if !run.is_answered() { " " span.badge.bad { "failed" } }
                    @if run.is_restart { " " span.badge.warn { "restarted alone" } }
                }
                td.n { (run.spot.batch + 1) }
                td.n { (if run.is_restart { 1 } else { report.bout.batches[run.spot.batch].len() }) }
                td.n { (figure(run.seconds())) }
                td.n { (speed(run.speeds())) }
                td.n { (percent(run.score())) }
            }
        }
    };
    let known = |options: &[(&'static str, &str)], value: &str| {
        options.iter().map(|(known, _)| *known).find(|known| *known == value).unwrap_or_default()
    };
    let now = (known(&SHOWN, show), known(&ORDERS, sort));
    let link = |wanted: (&str, &str), text: &str| {
        html! {
            a href={ "bout?id=" (report.bout.id) "&show=" (wanted.0) "&sort=" (wanted.1) "#review" }
                aria-current=[(wanted == now).then_some("true")] { (text) }
        }
    };
    html! {
        section.card #review {
            h2 { "Review" }
            .heading {
                nav.tabs aria-label="Which answers" { @for (show, text) in SHOWN { (link((show, now.1), text)) } }
                nav.tabs aria-label="Their order" { @for (sort, text) in ORDERS { (link((now.0, sort), text)) } }
            }
            @if runs.is_empty() { p { "There are none." } } @else { (table("Answers", &head, &body)) }
        }
    }
}

pub fn answer_page(report: &BoutReport, run: Run) -> String {
    let (bout, title, at) = (&report.bout, title_of(run.prompt), spot_name(run.spot));
    let main = html! {
        .heading {
            h1 { (title) }
            .actions {
                @if run.result().is_some() {
                    (action(bout, "again", &html! {
                        button name="at" value=(at) data-confirm=[run.vote.map(|_| "The new answer will have no vote. Restart?")] {
                            "Restart this slot"
                        }
                    }))
                }
                a.button href={ "bout?id=" (bout.id) "#review" } { "All answers" }
            }
        }
        p.muted {
            @for side in &bout.sides { (side.variant_key) ", " }
            "slot " (run.spot.slot + 1) " of batch " (run.spot.batch + 1) ". Its speed includes its wait."
            @if run.is_restart { " It was restarted and ran alone, so it is no part of the batch's throughput." }
        }
        (parts::asked(run.prompt))
        @if run.is_pending() { (parts::follower(report)) }
        (parts::views(parts::has_page(run)))
        .grid {
            section.card.side { (parts::answer(bout, run, "the answer", run.speeds())) }
            @if run.is_answered() {
                section.card {
                    (action(bout, "vote", &html! {
                        (parts::ballot(run, "the answer", false))
                        .actions { button.primary name="at" value=(at) { "Save, and go to the next" } }
                    }))
                }
            }
        }
    };
    page(&title, &main)
}
