//! From an item's answers to their scores.

use crate::ending::ends_in;
use crate::judges::{self, Hearing};
use crate::{Exam, Oracle};
use futures::future::{join, join_all};
use llmfleet_checks::{Checker, Mark};
use llmfleet_common::{Answer, Check, Item, ItemScore, Lack, Outcome, Reply, Unanswered};
use std::borrow::Cow;

/// The item's name, tags and weight, with no score yet.
pub(crate) fn blank(item: &Item, repeat: u32) -> ItemScore {
    let (id, tags) = (item.id.clone(), item.tags.clone());
    ItemScore { id, repeat, tags, weight: item.weight, outcome: Outcome::Failed, ..ItemScore::default() }
}

pub(crate) fn unanswered(item: &Item, repeat: u32, why: &Unanswered) -> ItemScore {
    let lack = match why {
        Unanswered::Failed(_) => None,
        Unanswered::Unsupported(_) => Some(Lack::Unsupported),
        Unanswered::NotAsked => Some(Lack::NotAsked),
    };
    ItemScore { lack, detail: Some(why.to_string()), ..blank(item, repeat) }
}

pub(crate) fn is_empty(reply: &Reply) -> bool {
    said(reply).trim().is_empty() && reply.tool_calls.is_empty()
}

/// Without any reasoning that the server left in it.
pub(crate) fn said(reply: &Reply) -> Cow<'_, str> {
    llmfleet_checks::answer_text(&reply.text).unwrap_or_default()
}

/// Applies the item's checks and judges to the candidate's answers, which are in the order of their repeats.
pub(crate) async fn score_answers(
    exam: &Exam,
    item: &Item,
    answers: &[Answer],
    oracle: &impl Oracle,
    checker: &Checker,
) -> Vec<ItemScore> {
    let replies: Vec<&Reply> = answers.iter().filter_map(|answer| answer.reply.as_ref().ok()).collect();
    let mut scores = Vec::new();
    for (repeat, answer) in (0..).zip(answers) {
        let replies = &replies;
        scores.push(async move {
            let reply = match &answer.reply {
                Ok(reply) => reply,
                Err(why) => return unanswered(item, repeat, why),
            };
            let (marks, hearing) =
                join(marks(item, reply, replies, checker), judges::hear(exam, item, reply, oracle)).await;
            let score =
                combine(ItemScore { answer: Some(answer.id), ..blank(item, repeat) }, reply, marks, hearing);
            let is_missed = score.score == Some(0.0) && score.outcome != Outcome::Truncated;
            let is_last = |right: String| ends_in(&reply.text, &right, score.outcome == Outcome::Unparsable);
            ItemScore { ends_in_answer: is_missed && item.right_answer().is_some_and(is_last), ..score }
        });
    }
    join_all(scores).await
}

/// The checks that need no judge.
pub(crate) fn plain_checks(item: &Item) -> impl Iterator<Item = &Check> {
    item.checks.iter().filter(|check| judges::Method::named(&check.kind).is_none())
}

/// Whatever gives a [`Mark`] counts as one check here.
async fn marks(item: &Item, reply: &Reply, repeats: &[&Reply], checker: &Checker) -> Vec<Mark> {
    let mut marks = Vec::new();
    for check in plain_checks(item) {
        marks.push(checker.mark(check, item, reply, repeats).await);
    }
    marks
}

/// The score is the mean of the checks that gave one, and the answer is right if it passed them all.
fn combine(blank: ItemScore, reply: &Reply, marks: Vec<Mark>, hearing: Hearing) -> ItemScore {
    let Hearing { mut verdicts, parts, mut metrics, lack } = hearing;
    if let Some(broken) = marks.iter().find(|mark| mark.outcome == Outcome::Failed) {
        return ItemScore { detail: broken.detail.clone(), ..blank };
    }
    let count = marks.len() as f64 + parts.iter().map(|part| part.weight).sum::<f64>();
    if count == 0.0 {
        let detail = verdicts.iter().find_map(|verdict| verdict.rationale.clone());
        return ItemScore { verdicts, lack, detail, ..blank };
    }
    verdicts.iter_mut().for_each(|verdict| verdict.weight /= count);
    let scores = marks.iter().map(|mark| mark.score).chain(parts.iter().map(|part| part.score * part.weight));
    let score = (scores.sum::<f64>() / count).clamp(0.0, 1.0);

    let missed = marks.iter().filter(|mark| mark.outcome != Outcome::Right);
    let mut causes: Vec<&str> = missed.clone().filter_map(|mark| mark.detail.as_deref()).collect();
    causes.extend(parts.iter().filter_map(|part| part.complaint.as_deref()));
    // Saying nothing would pass any check that only forbids something.
    let is_empty = is_empty(reply);
    if is_empty {
        causes = vec!["the reply is empty"];
    }
    let outcome = match (missed.clone().next(), parts.iter().any(|part| part.complaint.is_some())) {
        (None, false) if !is_empty => Outcome::Right,
        _ if reply.is_truncated => Outcome::Truncated,
        _ if is_empty || missed.clone().any(|mark| mark.outcome == Outcome::Unparsable) => {
            Outcome::Unparsable
        }
        _ => Outcome::Wrong,
    };
    if outcome == Outcome::Truncated {
        causes.insert(0, "it hit the token limit");
    }
    let detail = (!causes.is_empty()).then(|| causes.join("; "));
    metrics.extend(marks.into_iter().flat_map(|mark| mark.metrics));
    let score = Some(if is_empty { 0.0 } else { score });
    ItemScore { outcome, score, detail, metrics, verdicts, lack, is_empty, ..blank }
}
