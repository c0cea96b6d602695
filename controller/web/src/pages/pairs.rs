//! Results that differ in one thing, as `compare` holds them against each other.

use super::FIRST_SWEEP;
use crate::language::Translate;
use crate::page::Page;
use crate::parts::badge;
use crate::parts::figures::{Measure, Trust, figure};
use crate::parts::table::{Cell, Table};
use crate::source::Data;
use llmfleet_advice::compare::{Bytes, Group, compare};
use llmfleet_advice::{Ratio, Verdict};
use llmfleet_analysis::coverage::Standing;
use llmfleet_common::text::nats;
use llmfleet_common::{CompareBy, CompareInquiry};
use maud::{Markup, html};

/// Each may have a side for every machine.
const MOST_SIDES: usize = 150;

pub(super) fn verdict(page: &Page, verdict: Verdict) -> Markup {
    let class = match verdict {
        Verdict::Better | Verdict::Faster => "good",
        _ if verdict.is_regression() => "bad",
        _ => "idle",
    };
    badge(class, page.t(&verdict.to_string()))
}

pub(super) fn show<'a>(page: &Page<'a>, data: &Data<'a>) -> Markup {
    let ways = [
        ("quant", page.t("Quantizations"), CompareBy::Quant),
        ("machine", page.t("Machines"), CompareBy::Machine),
        ("runtime", page.t("Runtimes"), CompareBy::Runtime),
        ("speculation", page.t("Speculative decoding"), CompareBy::Speculation),
    ];
    let (choice, picked) = page.choice("Compare", "by", ways.map(|(name, title, _)| (name, title)));
    let filters =
        page.filters([choice].into_iter().chain(page.narrowing(data, &["model", "variant", "machine"])));
    let by = ways[picked].2;
    let inquiry = CompareInquiry { focus: data.focus(page), by: Some(by), ..CompareInquiry::default() };
    let Some(comparison) = compare(data.records, &inquiry).ok().filter(|one| one.is_answered()) else {
        let command = match by {
            CompareBy::Speculation => "llmfleet sweep speculative",
            CompareBy::Machine => "llmfleet fleet invite",
            _ => FIRST_SWEEP,
        };
        return html! { (filters) (page.empty("No two results differ in this alone.", command)) };
    };
    let groups: Vec<_> = comparison.groups.iter().filter(|group| group.sides.len() > 1).collect();
    let mut sides = 0;
    let shown = groups.iter().take_while(|group| {
        let earlier = sides;
        sides += group.sides.len();
        earlier == 0 || sides <= MOST_SIDES
    });
    let shown: Vec<_> = shown.collect();
    html! {
        (filters)
        @if page.is_live() { p lang="en" { (comparison.headline) } }
        @for (number, group) in shown.iter().enumerate() { (card(page, &format!("group{number}"), group, ways[picked].1, by)) }
        (crate::parts::chart::some_of(page, shown.len(), groups.len()))
        (page.advice(&comparison.notes, &comparison.missing))
    }
}

fn card(page: &Page, id: &str, group: &Group, kind: &str, by: CompareBy) -> Markup {
    let decode = |speed: &llmfleet_advice::Speed| Measure::around(speed.tg_tps, speed.tg_sd);
    let most = group.sides.iter().map(|side| decode(&side.speed).top()).fold(0.0, f64::max);
    let ratio = |ratio: Option<Ratio>| {
        let Ratio { ratio, ci95, .. } = ratio?;
        Some(Cell::keyed(
            ratio,
            html! { (format!("{ratio:.2}×")) @if let Some([low, high]) = ci95 { " " small { (format!("{low:.2}–{high:.2}")) } } },
        ))
    };
    // Quality belongs to the weights, and nothing measures it with drafts.
    let shows_quality = by != CompareBy::Speculation;
    let mut table = Table::new(page, id, &group.sides)
        .stacked()
        .text(kind, |side| {
            let label = page.shown(&side.label);
            let linked = || Cell::text(&label).showing(page.result_link(side.speed.round, &label));
            Some(if by == CompareBy::Machine { page.place(&side.speed.machine) } else { linked() })
        })
        .number("Decode", "tok/s", |side| Some(decode(&side.speed).cell(Trust::of_status(side.speed.status))))
        .bars(|side| {
            Some(page.paint(&side.speed.machine).bar(
                decode(&side.speed),
                most,
                Trust::of_status(side.speed.status),
            ))
        })
        .number("Decode ratio", "95% interval", |side| ratio(side.tg_ratio))
        .text("Verdict", |side| {
            let said = side.tg_ratio.map(|ratio| verdict(page, ratio.verdict));
            let said = said.or(side.is_baseline.then(|| html! { small { (page.t("baseline")) } }))?;
            Some(Cell::text(&said.0).showing(said))
        })
        .number("Prefill ratio", "95% interval", |side| ratio(side.pp_ratio))
        .number("Memory", "GB", |side| side.speed.peak_gb.map(Cell::figure))
        .number("Drafts kept", "%", |side| Some(Cell::written(side.speed.acceptance? * 100.0, figure)))
        .number("KL divergence", "nats", |side| {
            let summary = side.divergence.as_ref().filter(|_| shows_quality)?;
            let trust = Trust { is_marked: !summary.marks().is_empty(), ..Trust::default() };
            Some(Cell::keyed(summary.kl?, trust.styled(&nats(summary.kl?))))
        });
    for suite in
        group.baseline().quality.iter().filter(|_| shows_quality).map(|quality| &quality.suite).take(3)
    {
        table = table.number(&page.shown(suite), "", move |side| {
            let own = side.quality.iter().find(|quality| quality.suite == *suite)?;
            Some(Measure { value: own.score, range: own.ci95 }.share_cell(Trust::of_status(own.status)))
        });
    }
    let table = table.text("Note", |side| {
        let standing =
            Standing { status: side.speed.status, reason: side.speed.reason.clone(), remedy: None };
        Some(page.standing(&standing, Trust::of_status(standing.status)))
    });
    let weights = match group.bytes {
        Bytes::Same => page.t("All loaded the same bytes."),
        Bytes::Different => page.t("They loaded different weights."),
        Bytes::Unproven => page.t("It is not proven that they loaded the same bytes."),
    };
    let differences = group.differences.iter().map(|one| one.what.as_str()).collect::<Vec<_>>().join(", ");
    let differences = Some(differences)
        .filter(|all| !all.is_empty())
        .map(|all| page.tf("What differs: {0}.", &[&page.shown(&all)]));
    let hint = format!("p{}_g{}. {weights} {}", group.n_prompt, group.n_gen, differences.unwrap_or_default());
    page.card(&page.shown(&group.title), &hint, table.show())
}
