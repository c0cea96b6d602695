//! Sides in tables, with why they differ and what else does.

use super::changes::{change_lines, steady};
use super::{close, flagged, number, or_dash, percent, table};
use crate::output::{self, Column};
use crate::views::{figure, grouped, some_of};
use anyhow::Result;
use llmfleet_advice::compare::{Bytes, Comparison, Group, Quality, Side};
use llmfleet_advice::{Difference, Gap, Ratio, Speed};
use llmfleet_analysis::divergence::DivergenceSummary;
use llmfleet_common::CompareBy;
use std::collections::BTreeSet;

const MOST_NAMES: usize = 4;

pub(crate) fn comparison(answer: &Comparison) -> Result<()> {
    output::paragraph(&answer.headline)?;
    if let Some(found) = &answer.sweeps {
        change_lines(found, false)?;
        steady(&found.within_noise)?;
    }
    answer.groups.iter().try_for_each(|one| group(one, answer.by))?;
    close(&answer.headline, &answer.notes, &answer.missing)
}

fn group(group: &Group, by: CompareBy) -> Result<()> {
    let bytes = match group.bytes {
        Bytes::Same => "the same bytes",
        Bytes::Different => "different bytes",
        Bytes::Unproven => "bytes not proven the same",
    };
    output::print("")?;
    output::paragraph(&format!("{}, p{}_g{}, {bytes}", group.title, group.n_prompt, group.n_gen))?;
    let sides = &group.sides;
    let varies =
        |field: fn(&Speed) -> &str| sides.iter().any(|side| field(&side.speed) != field(&sides[0].speed));
    let (shows_variant, shows_runtime) = (varies(|speed| &speed.variant_key), varies(|speed| &speed.runtime));
    let name = |side: &Side| flagged(side.label.clone(), side.speed.status);
    let served = |side: &Side| {
        let variant = (shows_variant && by == CompareBy::Machine).then_some(&*side.speed.quant);
        let runtime = (shows_runtime && by != CompareBy::Runtime).then_some(&*side.speed.runtime);
        variant.into_iter().chain(runtime).collect::<Vec<_>>().join(" on ")
    };
    table(
        sides,
        vec![
            (Column::number("rank"), &|side: &Side| or_dash(side.rank.map(|rank| rank.to_string()))),
            (Column::text(""), &name),
            (Column::text("as"), &served),
            (Column::number("prefill\ntok/s"), &|side| number(side.speed.pp_tps)),
            (Column::number("decode\ntok/s"), &|side| figure(side.speed.tg_tps)),
            (Column::number("TTFT\nms"), &|side| number(side.speed.ttft_ms)),
            (Column::number("memory\nGB"), &|side| number(side.speed.peak_gb)),
            (Column::number("MBU"), &|side| {
                or_dash(side.speed.mbu.map(|mbu| format!("{:.0}%", mbu * 100.0)))
            }),
            (Column::number("tok/J"), &|side| number(side.speed.tokens_per_joule)),
            (Column::number("drafts\nkept"), &|side| or_dash(side.speed.acceptance.map(percent))),
            (Column::number("runs").optional(), &|side| side.speed.runs.to_string()),
        ],
    )?;
    let others: Vec<_> = sides.iter().filter(|side| !side.is_baseline).collect();
    if !others.is_empty() {
        let ratio = |ratio: Option<Ratio>| or_dash(ratio.map(|ratio| format!("{ratio} {}", ratio.verdict)));
        output::print("")?;
        table(
            &others,
            vec![
                (Column::text(format!("against {}", group.baseline().label)), &|side: &&Side| name(side)),
                (Column::text("decode"), &|side| {
                    side.tg_ratio.map_or("another method".into(), |own| ratio(Some(own)))
                }),
                (Column::text("prefill"), &|side| ratio(side.pp_ratio)),
            ],
        )?;
    }
    divergence(sides)?;
    quality(sides)?;
    let remarks = |side: &Side| {
        let said = |why: &&String| !side.speed.reason.as_ref().is_some_and(|reason| reason.contains(*why));
        side.speed.reason.iter().chain(side.why.iter().filter(said)).cloned().collect::<Vec<_>>().join("; ")
    };
    let remarks = grouped(sides.iter().filter(|side| !remarks(side).is_empty()), |side| remarks(side));
    // What the sides are is no difference to warn of.
    let asked: &[&str] = match by {
        CompareBy::Machine => &["machine"],
        CompareBy::Quant | CompareBy::Model => &["weights"],
        _ => &["runtime", "settings"],
    };
    let is_news = |difference: &&Difference| !asked.contains(&&*difference.what);
    let differences: Vec<_> = group.differences.iter().filter(is_news).collect();
    if !remarks.is_empty() || !differences.is_empty() {
        output::print("")?;
    }
    for (text, alike) in remarks {
        let names: Vec<_> = alike.into_iter().map(name).collect();
        output::note(
            &format!("{}:", some_of(names.iter().map(String::as_str), MOST_NAMES)),
            &format!("{text}."),
        )?;
    }
    differences.into_iter().try_for_each(|Difference { what, values }| {
        let holders = grouped(values.iter().zip(sides), |(value, _)| value.as_deref().unwrap_or("unknown"));
        let held = |(value, sides): &(&str, Vec<(_, &Side)>)| {
            format!("{value} ({})", some_of(sides.iter().map(|(_, side)| &*side.label), 2))
        };
        let values: Vec<_> = holders.iter().map(held).collect();
        output::note(&format!("Differs in {what}:"), &some_of(values.iter().map(String::as_str), MOST_NAMES))
    })
}

/// The same weights have one figure, wherever they ran.
fn divergence(sides: &[Side]) -> Result<()> {
    let mut seen = BTreeSet::new();
    let rows = sides.iter().filter_map(|side| Some((&side.speed.variant_key, side.divergence.as_ref()?)));
    let rows: Vec<_> = rows.filter(|(key, one)| seen.insert((*key, one.kl.map(f64::to_bits)))).collect();
    let basis = |one: &DivergenceSummary| (one.reference.clone(), one.text.clone(), one.context, one.chunks);
    grouped(rows, |(_, one)| basis(one)).iter().try_for_each(|((reference, text, ..), rows)| {
        let text = text.as_ref().map(|name| format!(" on {name}")).unwrap_or_default();
        output::print("")?;
        table(
            rows,
            vec![
                (Column::text(format!("against {reference}{text}")), &|(key, _): &(
                    &String,
                    &DivergenceSummary,
                )| { (*key).clone() }),
                (Column::number("KL nats\n95% interval"), &|(_, one)| crate::views::divergence::kl(one)),
                (Column::number("same top\ntoken"), &|(_, one)| or_dash(one.top_agreement.map(percent))),
            ],
        )
    })
}

fn quality(sides: &[Side]) -> Result<()> {
    let mut rows: Vec<_> =
        sides.iter().flat_map(|side| side.quality.iter().map(move |one| (side, one))).collect();
    // The same weights have one score, wherever they ran.
    let mut seen = BTreeSet::new();
    rows.retain(|(side, one)| seen.insert((&side.speed.variant_key, &one.suite, one.score.to_bits())));
    rows.sort_by_key(|(_, one)| &one.suite);
    let gap = |gap: Gap| {
        let interval = gap.ci95.map(|[low, high]| format!(" ({:+.1} to {:+.1})", low * 100.0, high * 100.0));
        let interval = interval.unwrap_or_default();
        let unpaired = if gap.paired_items.is_some() { "" } else { ", unpaired" };
        format!("{:+.1}{interval} {}{unpaired}", gap.difference * 100.0, gap.verdict)
    };
    let items = |one: &Quality| match (one.n, one.is_limited) {
        (Some(n), true) => format!("{n}, a part"),
        (None, true) => "a part".into(),
        (n, false) => or_dash(n.map(|n| n.to_string())),
    };
    for rows in rows.chunk_by(|(_, one), (_, other)| one.suite == other.suite) {
        output::print("")?;
        table(
            rows,
            vec![
                (Column::text(&rows[0].1.suite), &|(side, _): &(&Side, &Quality)| {
                    side.speed.variant_key.clone()
                }),
                (Column::number("score"), &|(_, one)| flagged(percent(one.score), one.status)),
                (Column::number("items"), &|(_, one)| items(one)),
                (Column::text("points against the baseline"), &|(_, one)| or_dash(one.gap.map(gap))),
            ],
        )?;
    }
    let marks = rows.iter().filter_map(|(_, one)| Some((one.reason.as_ref()?, one.suite.as_str())));
    for (number, (reason, alike)) in grouped(marks, |(reason, _)| *reason).iter().enumerate() {
        if number == 0 {
            output::print("")?;
        }
        let suites = some_of(alike.iter().map(|(_, suite)| *suite), MOST_NAMES);
        output::note(&format!("Not clean on {suites}:"), &format!("{reason}."))?;
    }
    Ok(())
}
