//! Two variants' answers to the same items, side by side.

use super::quality::{self, FIRST_SUITE};
use crate::boards::{Board, Row, boards};
use crate::language::Translate;
use crate::page::Page;
use crate::parts::figures::percent;
use crate::parts::table::Pager;
use crate::parts::{badge, clipped};
use crate::source::Data;
use llmfleet_analysis::quality::{Paired, expected};
use llmfleet_common::{Evidence, ItemScore, Outcome, Route, Scores};
use maud::{Markup, html};
use std::collections::HashMap;

const ITEMS_A_PAGE: usize = 10;
/// In characters. With the items of a page, it bounds the page's weight.
const LONGEST_TEXT: usize = 2000;

pub(super) fn scores(data: &Data, row: &Row) -> Option<Scores> {
    if let Evidence::Scores(scores) = data.source.evidence(row.entry.round)? { Some(scores) } else { None }
}

pub(super) fn may_quote(page: &Page, scores: &Scores) -> bool {
    page.publication().is_none_or(|publication| publication.has_private_answers || scores.is_public)
}

fn has_items(row: &Row) -> bool {
    row.summary.outcomes.total() > 0
}

pub(super) fn link(page: &Page, board: &Board) -> Markup {
    let route = Route::to("answers.html").with("suite", &board.id);
    html! { @if page.is_live() && board.rows.iter().any(has_items) { p { (page.link(route, page.t("Read the answers"))) } } }
}

pub(super) fn text(page: &Page, text: &str) -> Markup {
    html! { pre.answer tabindex="0" { @if text.trim().is_empty() { small { (page.t("(empty)")) } } @else { (clipped(text, LONGEST_TEXT)) } } }
}

pub(super) fn show<'a>(page: &Page<'a>, data: &Data<'a>) -> Markup {
    let mut boards = boards(page, data);
    boards.iter_mut().for_each(|board| board.rows.retain(has_items));
    boards.retain(|board| !board.rows.is_empty());
    let (suite, Some(board)) = quality::choose(page, &boards) else {
        return page.empty("No answers are stored yet.", FIRST_SUITE);
    };
    let pick = |title, key, shift: usize| {
        let rows: Vec<_> = board.rows.iter().cycle().skip(shift).take(board.rows.len()).collect();
        let (choice, picked) =
            page.choice(title, key, rows.iter().map(|row| (row.entry.round, row.name(page))));
        (choice.only_live(), rows[picked])
    };
    let ((left, one), (right, other)) = (pick(page.t("Left"), "left", 0), pick(page.t("Right"), "right", 1));
    let filters = page.filters([suite, left, right]);
    let rows = [one].into_iter().chain((other.entry.round != one.entry.round).then_some(other));
    let sides: Vec<_> = rows.filter_map(|row| Some((row.name(page), scores(data, row)?))).collect();
    let Some((_, first)) = sides.first().filter(|_| sides.iter().all(|(_, scores)| may_quote(page, scores)))
    else {
        return html! { (filters) section.card.empty { p.lead { (page.t("This task's prompts and answers are not published.")) } } };
    };
    let by_id: Vec<HashMap<_, _>> = sides
        .iter()
        .map(|(_, scores)| scores.items.iter().map(|item| ((&item.id, item.repeat), item)).collect())
        .collect();
    let answers = |item: &'_ ItemScore| {
        by_id
            .iter()
            .map(|own| own.get(&(&item.id, item.repeat)).map(|&found| found.clone()))
            .collect::<Vec<_>>()
    };
    let mut items: Vec<_> = first.items.iter().collect();
    items.sort_by_cached_key(|item| {
        let agrees = by_id
            .iter()
            .all(|own| own.get(&(&item.id, item.repeat)).is_none_or(|other| other.outcome == item.outcome));
        (agrees, item.outcome == Outcome::Right)
    });
    let pager = Pager::new(page, "items", items.len(), ITEMS_A_PAGE);
    let suite = first.suite().and_then(|id| data.source.suite(id)).unwrap_or_default();
    let paired = sides.get(1).and_then(|(_, second)| Paired::of(first, second));
    html! {
        (filters)
        @if let Some(Paired { n, gained, lost, p, .. }) = paired {
            p.lead { (page.tf("Of {0} shared items, {1} does better on {2} and {3} on {4} (p = {5}).", &[&n, &sides[0].0, &lost, &sides[1].0, &gained, &format!("{p:.3}")])) }
        }
        p.muted #items { (page.tf("Items on which they differ come first. Texts are cut at {0} characters.", &[&LONGEST_TEXT])) }
        @for item in items.iter().skip(pager.first).take(ITEMS_A_PAGE) {
            @let asked = suite.items.iter().find(|own| own.id == item.id);
            section.card {
                h2 { (page.shown(&item.id)) }
                @if let Some(message) = asked.and_then(|asked| asked.messages.last()) { (text(page, &message.content)) }
                @if let Some(right) = asked.and_then(expected) { p.muted { (page.t("Expected:")) " " (clipped(&right, 300)) } }
                div.grid { @for ((name, _), own) in sides.iter().zip(answers(item)) { div { @if let Some(own) = own { (answer(page, data, name, &own)) } } } }
            }
        }
        (pager.show())
    }
}

fn answer(page: &Page, data: &Data, name: &str, item: &ItemScore) -> Markup {
    let reply = item.answer.and_then(|id| data.source.answer(id)?.reply.ok());
    let (class, outcome) = match item.outcome {
        Outcome::Right => ("good", page.t("right")),
        Outcome::Wrong => ("bad", page.t("wrong")),
        Outcome::Unparsable => ("warn", page.t("unparsable")),
        Outcome::Truncated => ("warn", page.t("truncated")),
        Outcome::Failed => ("bad", page.t("failed")),
    };
    let calls =
        reply.iter().flat_map(|reply| &reply.tool_calls).filter_map(|call| serde_json::to_string(call).ok());
    let said = reply.as_ref().map(|reply| reply.text.clone()).or(item.response.clone());
    let said = said.map(|said| [said].into_iter().chain(calls).collect::<Vec<_>>().join("\n"));
    html! {
        h3 { (name) " " (badge(class, outcome)) @if let Some(score) = item.score.filter(|score| score.fract() > 0.0) { " " small { (percent(score)) } } }
        @if let Some(reply) = reply.filter(|reply| !reply.reasoning.is_empty()) {
            details { summary { (page.t("Reasoning")) } (text(page, &reply.reasoning)) }
        }
        @if let Some(said) = &said { (text(page, said)) }
        // A check may quote a program's log.
        @if let Some(detail) = item.detail.as_ref().filter(|_| page.is_live()) { p.muted { (clipped(detail, 400)) } }
    }
}
