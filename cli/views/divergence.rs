//! Shows divergence results, those that failed too.

pub(crate) mod greedy;

use super::{grouped, some_of, with_settings};
use crate::output::{self, Column, Table};
use anyhow::Result;
use llmfleet_analysis::divergence::DivergenceSummary;
use llmfleet_analysis::tasks::TaskResult;
use llmfleet_common::text::nats;
use llmfleet_common::{Ending, Placement, Test, TestKind};
use serde_json::{Value, json};

/// The results of each test, the newest test first.
pub(crate) fn by_test<'a>(results: &[&'a TaskResult]) -> Vec<(Test, Vec<&'a TaskResult>)> {
    let mut tests = grouped(results.iter().copied(), |result| result.round.cell.test);
    tests.sort_by_key(|(_, results)| std::cmp::Reverse(results.iter().map(|one| one.closed_at).max()));
    for (_, results) in &mut tests {
        let kl = |result: &TaskResult| result.divergence().and_then(|one| one.kl).unwrap_or(f64::INFINITY);
        results.sort_by(|one, other| kl(one).total_cmp(&kl(other)));
    }
    tests
}

pub(crate) fn rows(results: &[&TaskResult]) -> Result<Vec<Value>> {
    let mut rows = Vec::new();
    for (test, results) in by_test(results) {
        if let Test::Greedy(_) = test {
            rows.extend(greedy::rows(&results));
            continue;
        }
        rows.extend(results.iter().map(|result| {
            let summary = result.divergence();
            let mut figures =
                summary.map_or_else(|| nulls(json!(DivergenceSummary::default())), |one| json!(one));
            figures["estimate"] = json!(summary.map(|summary| summary.top_k.is_some()));
            row(result, "kl", figures)
        }));
    }
    Ok(rows)
}

fn nulls(mut figures: Value) -> Value {
    figures
        .as_object_mut()
        .into_iter()
        .flat_map(|fields| fields.values_mut())
        .for_each(|one| *one = Value::Null);
    figures
}

fn row(result: &TaskResult, method: &str, figures: Value) -> Value {
    let (TaskResult { round, ending, closed_at, .. }, standing) = (result, result.standing());
    let head = json!({"variant_key": round.cell.variant_key, "test": TestKind::Divergence, "method": method});
    let origin = json!({
        "label": round.cell.test.to_string(),
        "status": standing.status,
        "reason": standing.reason,
        "model_id": round.model.model_id,
        "quant": round.model.quant,
        "runtime": round.cell.runtime,
        "settings": round.cell.settings,
        "machine": round.stamp.machine.as_ref().map(|machine| &machine.name),
        "sha256": round.stamp.sha256,
        "ts": closed_at,
        "sweep": round.sweep,
        "round": round.id,
        "log_tail": if let Ending::Failed(failure) = ending { failure.log_tail.as_ref() } else { None },
        "stamp": round.stamp,
    });
    let fields = |part| if let Value::Object(fields) = part { Some(fields) } else { None };
    Value::Object([head, figures, origin].into_iter().filter_map(fields).flatten().collect())
}

/// Ends with an empty line.
pub(crate) fn show(results: &[&TaskResult]) -> Result<()> {
    for (test, results) in by_test(results) {
        match test {
            Test::Greedy(_) => greedy::show(test, &results)?,
            _ => show_kl(test, &results)?,
        }
        show_notes(&results)?;
        output::print("")?;
    }
    Ok(())
}

fn show_kl(test: Test, results: &[&TaskResult]) -> Result<()> {
    let measured: Vec<_> = results.iter().filter_map(|result| Some((result, result.divergence()?))).collect();
    let Some((_, first)) = measured.first() else { return output::paragraph(&test.to_string()) };
    let DivergenceSummary { reference, reference_sha256, text, context, chunks, tokens, .. } = first;
    let sha256 = reference_sha256.as_ref().map(|hash| format!(" ({})", hash.short())).unwrap_or_default();
    output::paragraph(&format!(
        "Against {reference}{sha256} on {}: {tokens} tokens, in {chunks} chunks of {context}",
        text.as_deref().unwrap_or("the built-in text")
    ))?;
    let figures = ["KL\nnats", "same top\ntoken %", "perplexity\nratio"].map(Column::number);
    let mut table = Table::new(
        [Column::text("variant")].into_iter().chain(figures).chain([Column::number("KL\np99").optional()]),
    );
    for (result, one) in &measured {
        let star = if one.marks().is_empty() { "" } else { "*" };
        table.row([
            format!("{}{star}", name(result)),
            kl(one),
            ranged(one.top_agreement, one.top_agreement_ci95, |share| format!("{:.1}", 100.0 * share)),
            ranged(one.ppl_ratio, one.ppl_ratio_ci95, |ratio| format!("{ratio:.3}")),
            one.kl_p99.map_or("-".into(), nats),
        ]);
    }
    output::print(format_args!("{table}\n"))?;
    let has_floor = measured.iter().any(|(result, _)| result.round.cell.variant_key == *reference);
    let floor =
        if has_floor { " The reference's own row is a second run, and so the noise floor." } else { "" };
    output::paragraph(&format!("Under each figure is its 95% interval.{floor}"))
}

/// With its interval on a second line.
pub(super) fn kl(summary: &DivergenceSummary) -> String {
    let estimate = if summary.top_k.is_some() { "estimate " } else { "" };
    format!("{estimate}{}", ranged(summary.kl, summary.kl_ci95, nats))
}

fn ranged(value: Option<f64>, ci95: Option<[f64; 2]>, write: fn(f64) -> String) -> String {
    let interval = ci95.map(|[low, high]| format!("\n{}-{}", write(low), write(high)));
    value.map_or("-".into(), write) + &interval.unwrap_or_default()
}

fn name(result: &TaskResult) -> String {
    let (cell, machine) = (&result.round.cell, result.round.stamp.machine.as_ref());
    let apart = machine.filter(|_| matches!(cell.placement, Placement::Pooled { machine: Some(_), .. }));
    with_settings(&cell.variant_key, &cell.settings)
        + &apart.map(|one| format!(" at {}", one.name)).unwrap_or_default()
}

fn show_notes(results: &[&TaskResult]) -> Result<()> {
    let notes = results.iter().filter_map(|result| {
        let standing = result.standing();
        let label = if result.summary.is_some() { "*".into() } else { format!("{}:", standing.status) };
        Some(((label, standing.reason?), name(result), &result.ending))
    });
    for ((label, text), about) in grouped(notes, |(note, ..)| note.clone()) {
        output::note(&label, &format!("{}: {text}.", some_of(about.iter().map(|(_, name, _)| &**name), 3)))?;
        if let (.., Ending::Failed(failure)) = about[0] {
            failure.log_tail.iter().try_for_each(|tail| output::log_tail(tail))?;
        }
    }
    Ok(())
}
