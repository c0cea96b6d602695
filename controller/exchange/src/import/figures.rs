//! Numbers that no measurement gives. They would be shown as figures, or overflow into what JSON cannot store.

use llmfleet_analysis::speed::{SpeedSummary, summarize, summarize_reported};
use llmfleet_analysis::tasks::TaskSummary;
use llmfleet_common::{Evidence, Round, WholeResult};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

/// A perplexity may be vast, and the square of this is still finite.
const LARGEST: f64 = 1e100;
/// Counts are added up and multiplied as whole numbers.
const MOST_COUNT: u64 = 1 << 50;
/// The fields whose numbers may be below zero.
const SIGNED: [&str; 6] = ["reported", "metrics", "weight", "conditions", "drift", "temperature_c"];

/// It derives the figures, so that what cannot be summarised never reaches a journal.
pub(super) fn check(result: &WholeResult) -> Result<(), &'static str> {
    let WholeResult { round, samples, evidence, .. } = result;
    let has_possible_figures = match evidence {
        None => is_possible_speed(&summarize(round, samples)),
        Some(Evidence::ReportedSpeed(speed)) => {
            is_sound(speed) && is_possible_speed(&summarize_reported(round, speed))
        }
        Some(evidence) => is_possible_task(round, evidence),
    };
    (has_possible_figures && is_sound(&(round.price, round.load_ms)))
        .then_some(())
        .ok_or("a figure is negative, or too large to have been measured")
}

/// JSON makes null of what is not finite, so that does not come back the same.
fn is_sound<Figures: Serialize + for<'a> Deserialize<'a> + PartialEq>(figures: &Figures) -> bool {
    let stored = json!(figures);
    is_possible(&stored, false) && Figures::deserialize(&stored).is_ok_and(|read| read == *figures)
}

fn is_possible_speed(summary: &SpeedSummary) -> bool {
    let mut rates = summary.pp_tps.iter().chain(&summary.tg_tps);
    is_possible(&json!(summary), false)
        && rates.all(|rate| rate.median > 0.0 && rate.mean > 0.0)
        && summary.drafts.is_none_or(|drafts| drafts.accepted <= drafts.drafted)
}

fn is_possible_task(round: &Round, evidence: &Evidence) -> bool {
    let stored = json!(evidence);
    let is_storable = Evidence::deserialize(&stored).is_ok() && is_possible(&stored, true);
    is_storable
        && can_count(&stored["load"]["levels"])
        && match (evidence, TaskSummary::of(round, evidence)) {
            (_, Some(TaskSummary::Divergence(summary))) => {
                let ratios = summary.ppl_ratio_ci95.into_iter().flatten().chain(summary.ppl_ratio);
                ratios.chain(summary.ppl).chain(summary.reference_ppl).all(f64::is_finite)
            }
            (_, Some(summary @ (TaskSummary::Load(_) | TaskSummary::Greedy(_)))) => {
                is_possible(&json!(summary), false)
            }
            (Evidence::Scores(scores), _) => {
                let mut items = scores.items.iter();
                is_possible(&stored, false)
                    && items.all(|item| {
                        item.score <= Some(1.0 + 1e-9) && item.weight.is_none_or(f64::is_sign_positive)
                    })
            }
            _ => false,
        }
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
