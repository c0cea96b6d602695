//! From what a harness wrote to the scores that are stored, given what the gateway saw.

use crate::Error;
use crate::folder::Note;
use crate::gateway::{Ledger, unanswered_because};
use llmfleet_common::text::cut_to_store;
use llmfleet_common::{HarnessRun, Outcome, Scores};
use llmfleet_registry::catalogue;

/// Under what one report to the controller may hold.
const MOST_BYTES: usize = 12 << 20;
const LONGEST_RESPONSE: usize = 32 << 10;

pub(crate) fn settle(
    mut scores: Scores,
    run: &HarnessRun,
    note: &Note,
    ledger: &Ledger,
) -> Result<Scores, Error> {
    // A reader that leaves items out on purpose says so.
    if let Some(asked) =
        note.asked.filter(|&asked| asked as usize != scores.items.len() && !scores.is_limited)
    {
        return Err(Error::NoScore(format!("for only {} of {asked} items", scores.items.len())));
    }
    mark_outcomes(&mut scores, ledger)?;
    let is_zero = |value: f64| value == 0.0;
    if run.must_score
        && scores.reported.iter().all(|figure| is_zero(figure.value))
        && scores.items.iter().filter_map(|item| item.score).all(is_zero)
    {
        return Err(Error::AllZero);
    }

    // A plan's own problems stand for the task only if they are as many.
    let usual = catalogue().task_of(run).and_then(|task| task.items).filter(|_| !run.files.is_empty());
    scores.total_items = scores.total_items.or(note.total).max(usual);
    let scored = if scores.items.is_empty() { None } else { Some(scores.items.len() as u32) };
    scores.is_limited |= scored.zip(scores.total_items).is_some_and(|(scored, total)| scored < total);
    scores.task = run.task.clone();
    scores.scorer = Some(format!("{} {}", run.harness, run.version));
    scores.options.extend(run.options.clone());
    scores.options.insert("thinking".into(), run.thinking.to_string());
    if let Some(limit) = run.limit {
        let part = catalogue().harnesses[&run.harness].limits.as_ref();
        let each = part.map(|part| format!(" of each {part}")).unwrap_or_default();
        scores.options.insert("limit".into(), format!("{limit}{each}"));
    }
    scores.options.extend(run.files.iter().map(|(name, id)| (format!("file {name}"), id.to_string())));
    scores.usage = ledger.usage;
    shrink(&mut scores, MOST_BYTES);
    Ok(scores)
}

/// A harness counts a request that failed as a wrong answer, and does not know one that was cut short.
fn mark_outcomes(scores: &mut Scores, ledger: &Ledger) -> Result<(), Error> {
    let mut unanswered = 0;
    for item in &mut scores.items {
        let response = item.response.as_deref().unwrap_or_default();
        if let Some(cause) = unanswered_because(response) {
            (item.outcome, item.detail) = (Outcome::Failed, Some(cause.into()));
            item.response = None;
            unanswered += 1;
        } else if !matches!(item.outcome, Outcome::Right | Outcome::Failed) && ledger.was_truncated(response)
        {
            item.outcome = Outcome::Truncated;
        }
        if item.outcome == Outcome::Failed {
            item.score = None;
            item.metrics.clear();
        }
    }
    let mut failed = scores.items.iter().filter(|item| item.outcome == Outcome::Failed);
    let (first, failed) = (failed.clone().next(), failed.by_ref().count());
    if let Some(error) =
        ledger.error().filter(|_| unanswered < ledger.failures || failed == scores.items.len())
    {
        return Err(error);
    }
    if failed == scores.items.len() && (failed > 0 || scores.reported.is_empty()) {
        return Err(Error::NoScore(
            first.and_then(|item| item.detail.clone()).unwrap_or("for any item".into()),
        ));
    }
    if failed > 0 {
        scores.reported.clear();
    }
    Ok(())
}

/// The whole responses stay in the harness's own files.
fn shrink(scores: &mut Scores, most_bytes: usize) {
    let fits = |scores: &Scores| serde_json::to_vec(scores).is_ok_and(|json| json.len() <= most_bytes);
    let lengths = std::iter::successors(Some(LONGEST_RESPONSE), |&length| (length > 0).then_some(length / 4));
    for length in lengths {
        for response in scores.items.iter_mut().filter_map(|item| item.response.as_mut()) {
            cut_to_store(response, length);
        }
        if fits(scores) {
            return;
        }
    }
    scores.items.clear();
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::readers::{figure, item};
    use llmfleet_common::{ItemScore, Reply, Unanswered};

    fn settled(responses: &[(&str, f64)], ledger: &Ledger, asked: u32) -> Result<Scores, Error> {
        let answered = |(response, score): &(&str, f64)| ItemScore {
            response: Some((*response).into()),
            ..item("id", *score)
        };
        let scores = Scores {
            items: responses.iter().map(answered).collect(),
            reported: vec![figure(None, "pass@1", 0.0, 3)],
            ..Scores::default()
        };
        let run = HarnessRun { must_score: true, ..catalogue().run("evalplus/mbpp").unwrap() };
        settle(scores, &run, &Note { total: Some(378), asked: Some(asked), ..Note::default() }, ledger)
    }

    #[test]
    fn a_failed_request_is_no_wrong_answer() {
        let mut ledger = Ledger::default();
        ledger.add(&Reply { text: "def f(".into(), is_truncated: true, ..Reply::default() });
        let stand_in = ledger.fail(Unanswered::Failed("it answered 500".into()));
        let scores = settled(&[("right", 1.0), ("def f(\n", 0.0), (&stand_in, 0.0)], &ledger, 3).unwrap();
        let outcomes: Vec<_> = scores.items.iter().map(|item| (item.outcome, item.score)).collect();
        assert_eq!(
            outcomes,
            [(Outcome::Right, Some(1.0)), (Outcome::Truncated, Some(0.0)), (Outcome::Failed, None)]
        );
        assert_eq!(scores.items[2].detail.as_deref(), Some("it answered 500"));
        assert!(scores.reported.is_empty() && scores.is_limited);
        assert_eq!(scores.scorer.as_deref(), Some("evalplus 0.3.1"));

        for unplaced_or_alone in [&[("right", 1.0)], &[(stand_in.as_str(), 0.0)]] {
            assert!(matches!(settled(unplaced_or_alone, &ledger, 1), Err(Error::Requests(_))));
        }
    }

    #[test]
    fn missing_items_and_a_preflight_of_zeros_are_failures() {
        let ledger = Ledger::default();
        assert!(matches!(settled(&[("right", 1.0)], &ledger, 2), Err(Error::NoScore(_))));
        assert!(matches!(settled(&[("wrong", 0.0)], &ledger, 1), Err(Error::AllZero)));
    }

    #[test]
    fn responses_give_way_before_items_do() {
        let long = ItemScore { response: Some("가".repeat(5000)), ..item("id", 1.0) };
        let mut scores = Scores { items: vec![long; 10], ..Scores::default() };
        shrink(&mut scores, 30_000);
        let kept = "가".repeat(682) + "\n[The rest was too long to store.]";
        assert_eq!(scores.items[9].response, Some(kept));
        shrink(&mut scores, 300);
        assert!(scores.items.is_empty());
    }
}
