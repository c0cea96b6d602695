//! One answer beside what was expected of it.

use super::{is_empty, rubric_of};
use llmfleet_common::{Check, Item, ItemScore, Reply};

/// A rubric's 4 of 5.
const GOOD_MARK: f64 = 0.75;

/// The right answer, or else the reference, or else what is checked.
pub fn expected(item: &Item) -> Option<String> {
    let describe = |check: &Check| {
        let params = check.params.iter().map(|(name, value)| format!(" {name}={value}"));
        std::iter::once(check.kind.clone()).chain(params).collect::<String>()
    };
    let wishes = || item.checks.iter().map(describe).chain(item.criteria.iter().cloned()).collect::<Vec<_>>();
    let stated = item.right_answer().or_else(|| item.reference.clone());
    stated.or_else(|| Some(wishes().join("; ")).filter(|text| !text.is_empty()))
}

/// Why the fault may be in the check, the limit or the server, and not in the model. The reply only refines it.
pub fn suspicion(answer: &ItemScore, reply: Option<&Reply>) -> Option<&'static str> {
    answer.score.filter(|&score| score == 0.0)?;
    if is_empty(answer) {
        return Some(match reply {
            Some(reply) if reply.is_truncated => {
                "the token limit came before any answer; raise `--max-tokens`"
            }
            Some(reply) if !reply.reasoning.is_empty() => {
                "the reply has only reasoning; check the chat template"
            }
            _ => "the reply is empty; check the chat template and the server",
        });
    }
    if answer.ends_in_answer {
        return Some("the reply ends in the expected answer, yet it scored 0");
    }
    rubric_of(answer).filter(|&mark| mark >= GOOD_MARK).map(|_| "the judges found it good, yet it scored 0")
}
