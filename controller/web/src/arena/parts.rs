//! What the pages of rounds and of batches share.

use super::live::{phase, slot_id};
use super::stage::page_in;
use crate::parts::clipped;
use llmfleet_analysis::arena::{BoutReport, Run};
use llmfleet_common::{ArenaVote, Bout, BoutPrompt, Contender, ENDPOINT, Spot};
use maud::{Markup, html};

pub(super) const NONE: &str = "–";
const TITLE_CHARS: usize = 60;

pub fn spot_name(Spot { heat, batch, slot }: Spot) -> String {
    format!("{heat}-{batch}-{slot}")
}

pub fn parse_spot(name: &str) -> Option<Spot> {
    let places: Vec<usize> = name.split('-').map(|place| place.parse().ok()).collect::<Option<_>>()?;
    let [heat, batch, slot] = places[..] else { return None };
    Some(Spot { heat, batch, slot })
}

pub(super) fn figure(value: Option<f64>) -> String {
    value.map_or(NONE.into(), llmfleet_common::text::figure)
}

pub(super) fn percent(share: Option<f64>) -> String {
    share.map_or(NONE.into(), |share| format!("{:.0}%", share * 100.0))
}

pub(super) fn title_of(prompt: &BoutPrompt) -> String {
    prompt.item.clone().unwrap_or_else(|| clipped(&prompt.text, TITLE_CHARS))
}

pub(super) fn whereabouts(side: &Contender) -> String {
    match side.runtime.as_str() {
        ENDPOINT => format!("an endpoint, called from {}", side.machine),
        runtime => format!("{runtime} on {}", side.machine),
    }
}

/// The page's toggle shows one of the two.
pub(super) fn either(tokens: impl maud::Render, chars: impl maud::Render) -> Markup {
    html! { span.tokens { (tokens) } span.chars { (chars) } }
}

pub(super) fn speed([tokens, chars]: [Option<f64>; 2]) -> Markup {
    either(figure(tokens), figure(chars))
}

pub(super) fn speed_unit() -> Markup {
    either("tok/s", "char/s")
}

pub(super) fn table(name: &str, head: &Markup, body: &Markup) -> Markup {
    html! { .scroll tabindex="0" role="region" aria-label=(name) { table { thead { tr { (head) } } tbody { (body) } } } }
}

pub(super) fn tabs(root: &str, is_of_rounds: bool) -> Markup {
    html! {
        nav.tabs aria-label="Arena" {
            a href={ (root) "arena" } aria-current=[is_of_rounds.then_some("true")] { "Rounds" }
            a href={ (root) "arena/batches" } aria-current=[(!is_of_rounds).then_some("true")] { "Batches" }
        }
    }
}

fn choice(label: &str, name: &str, options: &[(&str, &str)]) -> Markup {
    html! {
        .choice role="radiogroup" aria-label=(label) {
            span { (label) }
            @for (place, (value, text)) in options.iter().enumerate() {
                label { input type="radio" name=(name) value=(value) checked[place == 0] data-keep; (text) }
            }
        }
    }
}

pub(super) fn views(has_pages: bool) -> Markup {
    html! {
        .views {
            @if has_pages {
                (choice("Show", "tab", &[("page", "Page"), ("raw", "Raw")]))
                (choice("Shape", "shape", &[("square", "1:1"), ("wide", "16:9"), ("tall", "9:16")]))
                (choice("Overflow", "margin", &[("0", "Off"), ("1", "Near"), ("2", "Wide"), ("3", "Far")]))
            }
            (choice("Speed in", "unit", &[("tokens", "Tokens"), ("chars", "Characters")]))
        }
    }
}

pub(super) fn has_page(run: Run) -> bool {
    run.reply().is_some_and(|reply| page_in(&reply.text).is_some())
}

pub(super) fn asked(prompt: &BoutPrompt) -> Markup {
    html! { details.asked { summary { "The prompt" } pre tabindex="0" { (prompt.text) } } }
}

/// Where the script follows the sweeps, and says how they stand.
pub(super) fn follower(report: &BoutReport) -> Markup {
    html! {
        @if report.is_running() {
            p role="status" data-follow={ "live?id=" (report.bout.id) } data-phase=(phase(report)) {}
        }
    }
}

pub(super) fn action(bout: &Bout, path: &str, content: &Markup) -> Markup {
    html! { form method="post" action=(path) { input type="hidden" name="id" value=(bout.id); (content) } }
}

pub(super) fn housekeeping(report: &BoutReport) -> Markup {
    let bout = &report.bout;
    html! {
        @if report.is_running() { (action(bout, "stop", &html! { button { "Stop" } })) }
        a.button href={ "export?id=" (bout.id) } { "Export" }
        (action(bout, "delete", &html! { button data-confirm="Delete it, with its votes?" { "Delete" } }))
    }
}

pub(super) fn live_speed() -> Markup {
    html! { span.tokens data-part="tokens" { (NONE) } span.chars data-part="chars" { (NONE) } }
}

fn reasoning(text: &str, is_live: bool) -> Markup {
    html! {
        details.reasoning open[is_live] {
            summary { "Reasoning" }
            pre tabindex="0" data-part=[is_live.then_some("reasoning")] { (text) }
        }
    }
}

/// An answer as it streams, or as it is stored. `speeds` are in tokens and characters.
pub(super) fn answer(bout: &Bout, run: Run, name: &str, speeds: [Option<f64>; 2]) -> Markup {
    if run.is_pending() {
        return html! {
            div id=(slot_id(run.spot)) {
                dl.figures {
                    div { dt { "Speed, " (speed_unit()) } dd { (live_speed()) } }
                    div { dt { "Characters" } dd data-part="length" { (NONE) } }
                }
                p.muted data-part="state" { "Getting ready" }
                (reasoning("", true))
                pre.stream tabindex="0" data-part="text" {}
            }
        };
    }
    html! {
        @if let Some(fault) = run.fault() {
            p.alert {
                "No whole answer"
                @if bout.is_blind { ". The cause shows with the names." } @else { ": " (fault) "." }
            }
        }
        @if let Some(reply) = run.reply() {
            @let count = |count: Option<u64>| count.map_or(NONE.into(), |count| count.to_string());
            dl.figures {
                div { dt { "Speed, " (speed_unit()) } dd { (speed(speeds)) } }
                div { dt { "First token, ms" } dd { (figure(reply.ttft_ms)) } }
                div { dt { "Time, s" } dd { (figure(run.seconds())) } }
                div {
                    dt { (either("Tokens", "Characters")) }
                    dd { (either(count(reply.usage.output_tokens), count(run.chars().map(|chars| chars as u64)))) }
                }
                @if !reply.reasoning.is_empty() || reply.usage.reasoning_tokens > Some(0) {
                    div {
                        dt { "Of them reasoning" }
                        dd { (either(count(reply.usage.reasoning_tokens), reply.reasoning.chars().count())) }
                    }
                }
            }
            @if reply.is_truncated { p.muted { span.badge.warn { "cut off" } " It reached its limit of tokens." } }
            (reasoning(&reply.reasoning, false))
            @if has_page(run) {
                iframe title={ "The page of " (name) } sandbox="allow-scripts"
                    data-source={ "frame?id=" (bout.id) "&at=" (spot_name(run.spot)) } {}
            }
            pre tabindex="0" { (reply.text) }
        }
    }
}

/// A round needs every check. A batch's answer may keep some open.
pub(super) fn ballot(run: Run, name: &str, needs_all: bool) -> Markup {
    let field = spot_name(run.spot);
    html! {
        fieldset.ballot {
            @if run.prompt.checks.is_empty() {
                legend { "Rate " (name) " from 1 to 10" }
                .choice.grades {
                    @for grade in 1..=10 { label { input type="radio" name=(field) value=(grade) required; (grade) } }
                }
            } @else {
                legend { "Check " (name) }
                @for (place, check) in run.prompt.checks.iter().enumerate() {
                    .check-row {
                        span { (check) }
                        .choice role="radiogroup" aria-label=(check) {
                            @for (passes, value, text) in [(true, "pass", "Pass"), (false, "fail", "Fail")] {
                                label {
                                    input type="radio" name={ (field) "-" (place) } value=(value)
                                        required[needs_all] checked[passed(run, place) == Some(passes)];
                                    (text)
                                }
                            }
                        }
                    }
                }
                .actions {
                    button type="button" data-all="pass" { "All pass" }
                    button type="button" data-all="fail" { "All fail" }
                    button type="button" data-all="" { "Clear" }
                }
            }
        }
    }
}

pub(super) fn passed(run: Run, check: usize) -> Option<bool> {
    let ArenaVote::Checks(checks) = run.vote? else { return None };
    *checks.get(check)?
}
