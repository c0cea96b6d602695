//! How far variants are from each other: in token probabilities, and in their greedy answers.

use super::answers::{may_quote, text};
use crate::language::Translate;
use crate::page::Page;
use crate::parts::chart::Paint;
use crate::parts::figures::{Measure, Trust};
use crate::parts::table::{Cell, Pager, Table};
use crate::source::Data;
use llmfleet_analysis::divergence::{Pair, pairs};
use llmfleet_analysis::ledger::TaskEntry;
use llmfleet_analysis::tasks::{TaskResult, TaskSummary};
use llmfleet_common::text::nats;
use llmfleet_common::{Evidence, TestKind};
use maud::{Markup, html};

const PROMPTS_A_PAGE: usize = 10;

pub(super) fn table(page: &Page, entries: &[&TaskEntry]) -> Markup {
    let rows = entries.iter().filter_map(|&entry| match &entry.figures {
        Some(TaskSummary::Divergence(summary)) => {
            Some((entry, summary, Measure { value: summary.kl?, range: summary.kl_ci95 }))
        }
        _ => None,
    });
    let mut rows: Vec<_> = rows.collect();
    rows.sort_by_key(|(entry, _, kl)| (entry.test(), kl.value.max(0.0).to_bits()));
    let most = rows.iter().map(|(.., kl)| kl.top()).fold(0.0, f64::max);
    let fine = |value: f64, range: Option<[f64; 2]>, trust: Trust| {
        let range = range.map(|[low, high]| format!(" {}–{}", nats(low), nats(high))).unwrap_or_default();
        Cell::keyed(value, html! { (trust.styled(&nats(value))) small { (range) } })
    };
    let table = Table::new(page, "kl", &rows)
        .stacked()
        .text("Variant", |(entry, ..)| Some(page.variant(&entry.visit.series.variant_key)))
        .text("Reference", |(_, one, _)| Some(Cell::text(page.shown(&one.reference))))
        .number("KL divergence", "nats", |(entry, _, kl)| Some(fine(kl.value, kl.range, Trust::of(entry))))
        .bars(|(entry, _, kl)| Some(Paint(None).bar(*kl, most, Trust::of(entry))))
        .number("Same top token", "95% interval", |(entry, one, _)| {
            Some(
                Measure { value: one.top_agreement?, range: one.top_agreement_ci95 }
                    .share_cell(Trust::of(entry)),
            )
        })
        .number("Perplexity ratio", "95% interval", |(entry, one, _)| {
            Some(fine(one.ppl_ratio?, one.ppl_ratio_ci95, Trust::of(entry)))
        })
        .number("Text", "tokens", |(_, one, _)| {
            let name = html! { @if let Some(name) = &one.text { " " small { (page.shown(name)) } } };
            Some(Cell::keyed(one.tokens.into(), html! { (one.tokens) (name) }))
        })
        .number("Estimated from", "likeliest tokens", |(_, one, _)| one.top_k.map(Cell::count))
        .text("Note", |(entry, ..)| Some(page.standing(&entry.remarks.standing, Trust::of(entry))))
        .number("Result", "", |(entry, ..)| Some(page.result(entry)));
    page.card("Token probabilities", page.t("Lower is nearer to the reference."), table.show())
}

pub(super) fn show<'a>(page: &Page<'a>, data: &Data<'a>) -> Markup {
    let mut entries = data.tasks(TestKind::Divergence);
    entries.sort_by_key(|entry| entry.test());
    let greedy = entries.iter().filter(|entry| matches!(entry.figures, Some(TaskSummary::Greedy(_))));
    let results: Vec<_> = greedy.filter_map(|entry| data.source.task_result(entry.round)).collect();
    let results: Vec<_> = results.iter().collect();
    let rows: Vec<_> =
        results.chunk_by(|one, next| one.round.cell.test == next.round.cell.test).flat_map(pairs).collect();
    let probabilities = table(page, &entries);
    if probabilities.0.is_empty() && rows.is_empty() {
        return page.empty("No divergence has been measured yet.", "llmfleet sweep divergence");
    }
    let name = |pair: &Pair| match pair.is_noise() {
        true => page.tf("{0}, twice", &[&page.shown(&pair.one)]),
        false => format!("{} · {}", page.shown(&pair.one), page.shown(&pair.other)),
    };
    let two_places = |value: f64| Cell::written(value, |value| format!("{value:.2}"));
    let likeness = Table::new(page, "greedy", &rows)
        .text("Pair", |(pair, _)| Some(Cell::text(name(pair))))
        .number("Identical", "95% interval", |(pair, result)| {
            Some(
                Measure { value: pair.identical, range: pair.identical_ci95 }
                    .share_cell(Trust::of_status(result.standing().status)),
            )
        })
        .number("Prompts", "", |(pair, _)| Some(Cell::count(pair.n)))
        .number("First difference", "words", |(pair, _)| pair.first_word.map(Cell::count))
        .number("Shared words", "Jaccard", |(pair, _)| Some(two_places(pair.word_jaccard)))
        .number("Length ratio", "", |(pair, _)| Some(two_places(pair.len_ratio)))
        .number("Cosine", "", |(pair, _)| pair.cos_sim.map(two_places));
    let options =
        rows.iter().map(|(pair, result)| (format!("{} {}", result.round.id.short(), pair.other), name(pair)));
    let (choice, picked) = page.choice("Pair", "pair", options);
    html! {
        @if !probabilities.0.is_empty() { (probabilities) (page.downloads("divergence")) }
        (page.card("Greedy answers", page.t("A variant against itself shows the noise from run to run."), likeness.show()))
        @if let Some((pair, result)) = rows.get(picked).filter(|_| !page.is_report()) {
            (page.filters([choice.only_live()]))
            (side_by_side(page, data, pair, result))
        }
    }
}

fn side_by_side(page: &Page, data: &Data, pair: &Pair, result: &TaskResult) -> Markup {
    let Some(Evidence::Scores(scores)) = data.source.evidence(result.round.id) else {
        return Markup::default();
    };
    let items = scores.items.iter().filter(|_| may_quote(page, &scores));
    let mut items: Vec<_> = items
        .filter_map(|item| Some((item, item.comparisons.iter().find(|one| one.rival == pair.other)?)))
        .collect();
    items.sort_by(|(_, one), (_, other)| one.likeness.word_jaccard.total_cmp(&other.likeness.word_jaccard));
    let pager = Pager::new(page, "prompts", items.len(), PROMPTS_A_PAGE);
    let suite = scores.suite().and_then(|id| data.source.suite(id)).unwrap_or_default();
    html! {
        div #prompts { @for (item, comparison) in items.iter().skip(pager.first).take(PROMPTS_A_PAGE) { section.card {
            h2 { (page.shown(&item.id)) " " small { (page.t("Shared words")) " " (format!("{:.2}", comparison.likeness.word_jaccard)) } }
            @if let Some(message) = suite.items.iter().find(|own| own.id == item.id).and_then(|own| own.messages.last()) { (text(page, &message.content)) }
            div.grid { @for (name, answer) in [(&pair.one, item.answer), (&pair.other, Some(comparison.answer))] { div {
                h3 { (page.shown(name)) }
                @if let Some(reply) = answer.and_then(|id| data.source.answer(id)?.reply.ok()) { (text(page, &reply.text)) }
            } } }
        } } }
        (pager.show())
    }
}
