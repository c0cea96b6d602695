//! Two answers side by side. Nothing that tells whose they are is written while the round is blind.

use super::page;
use super::parts::{self, action, answer, asked, ballot, follower, housekeeping, percent, views};
use llmfleet_analysis::arena::{BatchResult, BoutReport, Run};
use llmfleet_common::text::dollars;
use llmfleet_common::{ArenaVote, Bout};
use maud::{Markup, html};

const LETTERS: [&str; 2] = ["A", "B"];

pub fn round_page(report: &BoutReport) -> String {
    let (bout, runs) = (&report.bout, Vec::from_iter(report.runs()));
    let title = bout.prompts.first().map(parts::title_of).unwrap_or_default();
    let takes_vote = bout.is_blind && runs.iter().all(|run| run.is_answered());
    let sides = html! {
        .grid.sides { @for (run, letter) in runs.iter().zip(LETTERS) { (side(bout, *run, letter, takes_vote)) } }
    };
    let main = html! {
        .heading {
            h1 { (title) }
            .actions {
                @if bout.is_blind {
                    (action(bout, "reveal", &html! {
                        button data-confirm=[(takes_vote || report.is_running()).then_some(
                            "The round can then get no vote. Show the names?"
                        )] { "Show the names" }
                    }))
                }
                (housekeeping(report))
                a.button href="../arena" { "Next round" }
            }
        }
        @if bout.is_blind {
            p.muted { "The sides are shuffled, and their names show once your vote is in." }
        } @else {
            p.lead { (outcome(bout)) }
        }
        @if report.is_running() {
            p.muted { "Speed is measured alone, so two sides that share a machine run one after the other." }
        }
        @for prompt in &bout.prompts { (asked(prompt)) }
        (follower(report))
        (views(runs.iter().any(|run| parts::has_page(*run))))
        @if takes_vote {
            (action(bout, "vote", &html! { (sides) button.primary { "Vote, and show the names" } }))
        } @else {
            (sides)
        }
    };
    page(&title, &main)
}

fn outcome(bout: &Bout) -> String {
    let Some(scores) = bout.scores() else { return "This round has no vote.".into() };
    let best = usize::from(scores[1] > scores[0]);
    let [high, low] = [best, 1 - best].map(|side| percent(Some(scores[side])));
    if scores[0] == scores[1] {
        return format!("A tie, at {high} each.");
    }
    format!("{} ({}) won, {high} to {low}.", bout.sides[best].variant_key, LETTERS[best])
}

fn side(bout: &Bout, run: Run, letter: &str, takes_vote: bool) -> Markup {
    let (place, name) = (run.spot.heat, format!("side {letter}"));
    let contender = bout.sides.get(place).filter(|_| !bout.is_blind);
    let level = run.result().and_then(BatchResult::level);
    let window = level.and_then(|level| level.batch.as_ref());
    let speeds =
        window.map_or([None; 2], |batch| [batch.tokens, batch.chars].map(|rate| Some(rate?.average)));
    let has_won = bout.scores().is_some_and(|scores| scores[place] > scores[1 - place]);
    html! {
        section.card.side.won[has_won] {
            @if let Some(contender) = contender {
                h2 { (letter) ": " (contender.variant_key) @if has_won { " " span.badge.good { "won" } } }
                p.muted {
                    (parts::whereabouts(contender))
                    @if let Some(cost) = run.result().and_then(|result| result.result.load()?.cost_usd) {
                        ", for " (dollars(cost))
                    }
                }
            } @else {
                h2 { "Side " (letter) }
            }
            (answer(bout, run, &name, speeds))
            @if contender.is_some() {
                @for mark in level.iter().flat_map(|level| &level.marks) {
                    p.muted { span.badge.marked { "speed marked" } " " (mark) }
                }
            } @else if level.is_some_and(|level| !level.marks.is_empty()) {
                p.muted { span.badge.marked { "speed marked" } " The cause shows with the names." }
            }
            @if takes_vote { (ballot(run, &name, true)) }
            @match run.vote {
                Some(ArenaVote::Grade(grade)) => .ballot { h3 { "Rated " (grade) " of 10" } },
                Some(ArenaVote::Checks(_)) => .ballot {
                    h3 { "Passed " (percent(run.score())) }
                    @for (place, check) in run.prompt.checks.iter().enumerate() {
                        .check-row {
                            span { (check) }
                            @if parts::passed(run, place) == Some(true) { span.badge.good { "pass" } }
                            @else { span.badge.bad { "fail" } }
                        }
                    }
                },
                None => {},
            }
        }
    }
}
