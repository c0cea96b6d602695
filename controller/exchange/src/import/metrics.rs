//! Figures in lm-eval's shape, which llm-bench's other runners copy, and which of them is the headline.

use llmfleet_common::Reported;
use serde_json::{Map, Value};

/// Stands for the subtask of a headline that is a mean over subtasks.
pub(crate) const AGGREGATED: &str = "<aggregated>";
/// The option of a score that says so.
pub(crate) const HEADLINE: &str = "headline";

/// llm-bench's order of preference.
const HEADLINES: [&str; 22] = [
    "exact_match,flexible-extract",
    "exact_match,strict-match",
    "exact_match,get_response",
    "exact_match,none",
    "pass_at_1,extract_code",
    "pass_at_1,base",
    "pass@1,create_test",
    "pass@1,none",
    "resolved_rate,none",
    "almost_resolved_rate,none",
    "prompt_level_strict_acc,none",
    "prompt_level_loose_acc,none",
    "inst_level_strict_acc,none",
    "overall_accuracy,none",
    "acc,none",
    "acc_norm,none",
    "score,none",
    "rouge_score,none",
    "f1,none",
    "qa_f1_score,none",
    "bleu_max,none",
    "bleurt_max,none",
];

/// One entry of `results`, as figures of `task`.
pub(super) fn figures(task: &str, subtask: &str, values: &Map<String, Value>) -> Vec<Reported> {
    let figure = |(key, value): (&String, &Value)| {
        let (name, filter) = key.split_at(key.find(',').unwrap_or(key.len()));
        let stderr = values.get(&format!("{name}_stderr{filter}")).and_then(Value::as_f64);
        let value = value.as_f64().filter(|_| !name.ends_with("_stderr") && name != "sample_len")?;
        let subtask = (subtask != task).then(|| subtask.into());
        Some(Reported { subtask, metric: key.clone(), value, stderr, n: None })
    };
    values.iter().filter_map(figure).collect()
}

/// Puts the headline first. Where the task has no figure of its own, that is the plain mean over its
/// subtasks, and the answer is true.
pub(super) fn lead_with_headline(figures: &mut Vec<Reported>) -> bool {
    let is_mean = figures.iter().all(|figure| figure.subtask.is_some());
    let preference =
        |figure: &Reported| HEADLINES.iter().position(|one| *one == figure.metric).unwrap_or(usize::MAX);
    let candidates = figures.iter().enumerate().filter(|(_, figure)| is_mean || figure.subtask.is_none());
    let Some((place, chosen)) = candidates.min_by_key(|(_, figure)| preference(figure)) else { return false };
    if !is_mean {
        figures[..=place].rotate_right(1);
        return false;
    }
    let parts = || figures.iter().filter(|figure| figure.metric == chosen.metric);
    let mean =
        |values: Vec<f64>| (!values.is_empty()).then(|| values.iter().sum::<f64>() / values.len() as f64);
    let headline = Reported {
        subtask: None,
        metric: chosen.metric.clone(),
        value: mean(parts().map(|figure| figure.value).collect()).unwrap_or(chosen.value),
        stderr: mean(parts().filter_map(|figure| figure.stderr).collect()),
        n: None,
    };
    figures.insert(0, headline);
    true
}
