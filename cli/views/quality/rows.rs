//! Quality results as JSON.

use super::board::{Board, Entry, boards, task};
use anyhow::Result;
use llmfleet_analysis::quality::{Judged, on_five};
use llmfleet_analysis::results::Provenance;
use llmfleet_analysis::tasks::TaskResult;
use llmfleet_common::{Ending, TestKind};
use serde_json::{Value, json};

pub(crate) fn rows(results: &[&TaskResult]) -> Result<Vec<Value>> {
    let of_board = |board: &Board| board.entries.iter().map(|entry| row(board, entry)).collect::<Vec<_>>();
    Ok(boards(results).iter().flat_map(of_board).collect())
}

fn row(board: &Board, entry: &Entry) -> Value {
    let (TaskResult { round, ending, closed_at, .. }, standing) = (entry.result, entry.result.standing());
    let figures = entry.summary.cloned().unwrap_or_default();
    let pass_at: serde_json::Map<_, _> =
        figures.pass_at.iter().map(|(k, chance)| (k.to_string(), json!(chance))).collect();
    let levelled = entry.levelled.as_ref().filter(|_| board.is_linked).map(|judged| {
        let score = entry.levelled_score;
        merged(
            json!({"score": score.map(|one| one.score), "ci95": score.map(|one| one.ci95)}),
            judged_row(Some(judged)),
        )
    });
    let scores = json!({
        "variant_key": round.cell.variant_key,
        "suite": task(entry.result),
        "score": figures.score,
        "n": figures.n,
        "ci95": figures.ci95,
        "test": TestKind::Quality,
        "label": board.label,
        "scorer": figures.scorer,
        "status": standing.status,
        "reason": standing.reason,
        "partial": entry.summary.map(|summary| summary.is_partial()),
        "limited": entry.summary.map(|summary| summary.is_limited),
        "marks": entry.marks(),
        "rank": entry.place.map(|place| place.rank),
        "tied": entry.place.map(|place| place.is_tied),
        "total_items": figures.total_items,
        "bundles": figures.bundles,
        "outcomes": Some(figures.outcomes).filter(|outcomes| outcomes.total() > 0),
        "shares": figures.shares,
        "thinking": figures.thinking,
        "pass_at": pass_at,
        "metrics": figures.metrics,
        "reported": figures.reported,
        "breakdowns": figures.breakdowns,
    });
    let judges = figures.judged.iter().flat_map(|judged| &judged.judges);
    let judges =
        judges.map(|one| json!({"judge": one.judge, "metric": one.metric, "mean": one.mean, "n": one.n}));
    let origin = json!({
        "levelled": levelled,
        "judges": judges.collect::<Vec<_>>(),
        "win_rate": figures.judged.as_ref().and_then(|judged| judged.win_rate),
        "model_id": round.model.model_id,
        "fmt": round.model.format,
        "quant": round.model.quant,
        "runtime": round.cell.runtime,
        "settings": round.cell.settings,
        "machines": figures.machines,
        "sha256": round.stamp.sha256,
        "suite_version": figures.version,
        "prompt_tokens": figures.usage.prompt_tokens,
        "output_tokens": figures.usage.output_tokens,
        "reasoning_tokens": figures.usage.reasoning_tokens,
        "cost_usd": figures.cost_usd,
        "imported": round.imported.as_ref().map(Provenance::from),
        "ts": closed_at,
        "sweep": round.sweep,
        "round": round.id,
        "log_tail": if let Ending::Failed(failure) = ending { failure.log_tail.as_ref() } else { None },
        "stamp": round.stamp,
    });
    merged(merged(scores, judged_row(figures.judged.as_ref())), origin)
}

pub(super) fn judged_row(judged: Option<&Judged>) -> Value {
    let composite = judged.and_then(|judged| judged.composite);
    json!({
        "judge_score": judged.and_then(|judged| judged.rubric).map(on_five),
        "g_eval": judged.and_then(|judged| judged.g_eval),
        "composite": composite.map(|one| one.score),
        "composite_ci95": composite.map(|one| one.ci95),
    })
}

pub(super) fn merged(one: Value, other: Value) -> Value {
    let fields = |value| if let Value::Object(fields) = value { Some(fields) } else { None };
    Value::Object([one, other].into_iter().filter_map(fields).flatten().collect())
}
