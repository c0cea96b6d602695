//! What `score` prints.

use crate::output::{self, Column, Table};
use anyhow::Result;
use llmfleet_analysis::quality::QualitySummary;
use llmfleet_common::text::count;
use llmfleet_common::{ItemScore, Lack, Outcome, RoundId, Scores};
use serde::Serialize;
use serde_json::{Map, Value, json};
use std::collections::BTreeMap;

const MOST_SHOWN: usize = 10;

#[derive(Serialize)]
struct Item<'a> {
    id: &'a str,
    /// The mean of its repeats.
    score: Option<f64>,
    /// This and the next two are those of its first answer that is not right.
    outcome: Outcome,
    detail: Option<&'a str>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    metrics: &'a BTreeMap<String, f64>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    repeats: Vec<Option<f64>>,
}

fn by_item(answers: &[ItemScore]) -> impl Iterator<Item = &[ItemScore]> {
    answers.chunk_by(|one, next| one.id == next.id)
}

fn is_missing(repeats: &[ItemScore]) -> bool {
    repeats.iter().all(|answer| answer.lack == Some(Lack::NotAsked))
}

fn items(answers: &[ItemScore]) -> Vec<Item<'_>> {
    let answered = by_item(answers).filter(|repeats| !is_missing(repeats));
    let items = answered.map(|repeats| {
        let scores = || repeats.iter().filter_map(|answer| answer.score);
        let shown = repeats.iter().find(|answer| answer.outcome != Outcome::Right).unwrap_or(&repeats[0]);
        Item {
            id: &shown.id,
            score: scores().reduce(|sum, next| sum + next).map(|sum| sum / scores().count() as f64),
            outcome: shown.outcome,
            detail: shown.detail.as_deref(),
            metrics: &shown.metrics,
            repeats: repeats.iter().filter(|_| repeats.len() > 1).map(|answer| answer.score).collect(),
        }
    });
    items.collect()
}

fn missing(answers: &[ItemScore]) -> Vec<&str> {
    by_item(answers).filter(|repeats| is_missing(repeats)).map(|repeats| repeats[0].id.as_str()).collect()
}

pub(super) fn of_file(summary: &QualitySummary, answers: &[ItemScore]) -> impl Serialize {
    #[derive(Serialize)]
    struct Report<'a> {
        #[serde(flatten)]
        figures: Value,
        items: Vec<Item<'a>>,
    }
    let pass_at: Map<_, _> =
        summary.pass_at.iter().map(|(k, chance)| (k.to_string(), json!(chance))).collect();
    let figures = json!({
        "suite": summary.task,
        "score": summary.score,
        "n": summary.n.unwrap_or(0),
        "ci95": summary.ci95,
        "partial": summary.is_partial(),
        "marks": summary.marks(),
        "total_items": summary.total_items,
        "bundles": summary.bundles,
        "outcomes": summary.outcomes,
        "shares": summary.shares,
        "pass_at": pass_at,
        "metrics": summary.metrics,
        "breakdowns": summary.breakdowns,
        "missing": missing(answers),
    });
    Report { figures, items: items(answers) }
}

/// `rows` are those of `results`. Where there is only one, its fields are also the document's own.
pub(super) fn of_store(mut rows: Vec<Value>, scored: &[(RoundId, Scores)]) -> Value {
    for row in &mut rows {
        let scores = scored.iter().find(|(round, _)| row["round"] == json!(round));
        let answers = scores.map_or(&[][..], |(_, scores)| &scores.items);
        (row["missing"], row["items"]) = (json!(missing(answers)), json!(items(answers)));
    }
    let mut document = match rows.as_slice() {
        [only] => only.clone(),
        _ => json!({"score": null, "n": null, "items": []}),
    };
    document["results"] = rows.into();
    document
}

pub(super) fn show(summary: &QualitySummary, answers: &[ItemScore]) -> Result<()> {
    let percent = |share: f64| format!("{:.1}", 100.0 * share);
    output::paragraph(&match (summary.estimate(), summary.shares) {
        (Some(estimate), Some(shares)) => format!(
            "{}: {}{} over {}, 95% interval {}-{}. Of the answers, {}% are wrong, {}% unparsable and {}% truncated.",
            summary.task,
            percent(estimate.score),
            if summary.marks().is_empty() { "%" } else { "%*" },
            count(estimate.n as usize, "item"),
            percent(estimate.ci95[0]),
            percent(estimate.ci95[1]),
            percent(shares.wrong),
            percent(shares.unparsable),
            percent(shares.truncated),
        ),
        _ => format!("{}: no item has a score.", summary.task),
    })?;
    summary.marks().iter().try_for_each(|mark| output::note("*", &format!("{mark}.")))?;

    let pass_at = summary.pass_at.iter().map(|(k, chance)| (format!("pass@{k}"), *chance));
    let metrics = summary.metrics.iter().map(|(name, mean)| (name.clone(), *mean));
    let figures: Vec<_> = pass_at.chain(metrics).map(|(name, value)| [name, format!("{value:.3}")]).collect();
    print_table([Column::text("figure"), Column::number("value")], figures)?;

    let items = items(answers);
    let faulty: Vec<_> = items.iter().filter(|item| item.outcome != Outcome::Right).collect();
    if !faulty.is_empty() {
        output::print("")?;
    }
    for item in faulty.iter().take(MOST_SHOWN) {
        output::note(&format!("{}:", item.id), item.detail.unwrap_or("it has no score"))?;
    }
    match faulty.len().checked_sub(MOST_SHOWN).filter(|&more| more > 0) {
        Some(more) => {
            output::next_step(&format!("`--json` lists every item, with the {more} more that are not right."))
        }
        None => Ok(()),
    }
}

fn print_table(columns: [Column; 2], rows: Vec<[String; 2]>) -> Result<()> {
    if rows.is_empty() {
        return Ok(());
    }
    let mut table = Table::new(columns);
    rows.into_iter().for_each(|row| table.row(row));
    output::print(format_args!("\n{table}"))
}
