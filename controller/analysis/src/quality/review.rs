//! One answer beside what was expected of it.

use super::{is_empty, rubric_of};
use llmfleet_common::{Check, Item, ItemScore, Outcome, Procedure, Reply};

/// The parameter in which checks hold the right answer.
const ANSWER: &str = "answer";
/// A rubric's 4 of 5.
const GOOD_MARK: f64 = 0.75;
/// Words that may follow a number, such as its unit.
const TRAILING_WORDS: usize = 2;

/// The right answer, or else the reference, or else what is checked.
pub fn expected(item: &Item) -> Option<String> {
    let describe = |check: &Check| {
        let params = check.params.iter().map(|(name, value)| format!(" {name}={value}"));
        std::iter::once(check.kind.clone()).chain(params).collect::<String>()
    };
    let wishes = || item.checks.iter().map(describe).chain(item.criteria.iter().cloned()).collect::<Vec<_>>();
    let stated = right_answer(item).or_else(|| item.reference.clone());
    stated.or_else(|| Some(wishes().join("; ")).filter(|text| !text.is_empty()))
}

fn right_answer(item: &Item) -> Option<String> {
    if let Some(Procedure::Likeliest { continuations, right, .. }) = &item.procedure {
        return continuations.get(*right).cloned();
    }
    let answer = item.checks.iter().find_map(|check| check.params.get(ANSWER))?;
    Some(answer.as_str().map_or_else(|| answer.to_string(), str::to_owned))
}

/// Why the fault may be in the check, the limit or the server, and not in the model.
pub fn suspicion(answer: &ItemScore, item: Option<&Item>, reply: Option<&Reply>) -> Option<&'static str> {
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
    let stated = || Some(ends_in(&reply?.text, &right_answer(item?)?, answer.outcome == Outcome::Unparsable));
    if answer.outcome != Outcome::Truncated && stated() == Some(true) {
        return Some("the reply ends in the expected answer, yet it scored 0");
    }
    rubric_of(answer).filter(|&mark| mark >= GOOD_MARK).map(|_| "the judges found it good, yet it scored 0")
}

/// With `anywhere`, any place in the last line will do.
fn ends_in(text: &str, answer: &str, anywhere: bool) -> bool {
    // A lone letter keeps its case, so that the article is not option A.
    let words = |text: &str| -> Vec<String> {
        let is_part = |letter: char| letter.is_alphanumeric() || "-.,/".contains(letter);
        let words = text.split(|letter| !is_part(letter)).map(|word| word.trim_end_matches(['.', ',', '-']));
        let fold =
            |word: &str| if word.len() == 1 { word.into() } else { word.to_lowercase().replace(',', "") };
        words.filter(|word| !word.is_empty()).map(fold).collect()
    };
    let (line, answer) = (words(text.trim().lines().last().unwrap_or_default()), words(answer));
    let has_digit =
        |words: &[String]| words.iter().any(|word| word.contains(|letter: char| letter.is_numeric()));
    let may_trail = |rest: &[String]| {
        anywhere
            || rest.is_empty()
            || (has_digit(&answer) && rest.len() <= TRAILING_WORDS && !has_digit(rest))
    };
    !answer.is_empty()
        && (0..line.len()).any(|at| line[at..].strip_prefix(&answer[..]).is_some_and(may_trail))
}
