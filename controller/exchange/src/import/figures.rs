//! Numbers that no measurement gives. They would be shown as figures, or overflow into what JSON cannot store.

use llmfleet_analysis::tasks::TaskSummary;
use llmfleet_common::{Evidence, WholeResult};
use serde::Deserialize;
use serde_json::{Value, json};

/// A perplexity may be vast, and the square of this is still finite.
const LARGEST: f64 = 1e100;
/// Counts are added up and multiplied as whole numbers.
const MOST_COUNT: u64 = 1 << 50;
/// The fields whose numbers may be below zero.
const SIGNED: [&str; 5] = ["reported", "metrics", "weight", "figures", "conditions"];

pub(super) fn check(result: &WholeResult) -> Result<(), &'static str> {
    let WholeResult { round, evidence, .. } = result;
    let stored = json!(evidence);
    let is_storable = Option::<Evidence>::deserialize(&stored).is_ok() && is_possible(&stored, true);
    let is_countable = can_count(&stored["load"]["levels"]);
    let has_possible_figures =
        || match (evidence, evidence.as_ref().and_then(|one| TaskSummary::of(round, one))) {
            (_, Some(TaskSummary::Divergence(summary))) => {
                let ratios = summary.ppl_ratio_ci95.into_iter().flatten().chain(summary.ppl_ratio);
                ratios.chain(summary.ppl).chain(summary.reference_ppl).all(f64::is_finite)
            }
            (_, Some(summary @ (TaskSummary::Load(_) | TaskSummary::Greedy(_)))) => {
                is_possible(&json!(summary), false)
            }
            (Some(Evidence::Scores(scores)), _)
                if scores.items.iter().any(|item| item.weight.is_some_and(f64::is_sign_negative)) =>
            {
                false
            }
            _ => is_possible(&stored, false),
        };
    let is_sound =
        is_storable && is_countable && is_possible(&json!(round.price), false) && has_possible_figures();
    is_sound.then_some(()).ok_or("a figure is negative, or too large to have been measured")
}

fn is_possible(value: &Value, is_signed: bool) -> bool {
    match value {
        Value::Number(number) => {
            number.as_f64().is_some_and(|one| one.abs() < LARGEST && (is_signed || one >= 0.0))
        }
        Value::Array(values) => values.iter().all(|value| is_possible(value, is_signed)),
        Value::Object(fields) => fields
            .iter()
            .all(|(name, value)| is_possible(value, is_signed || SIGNED.contains(&name.as_str()))),
        _ => true,
    }
}

fn can_count(value: &Value) -> bool {
    match value {
        Value::Array(values) => values.iter().all(can_count),
        Value::Object(fields) => fields.values().all(can_count),
        _ => value.as_u64().is_none_or(|count| count < MOST_COUNT),
    }
}
