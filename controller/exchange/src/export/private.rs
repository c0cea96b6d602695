//! Takes out of a result whatever can quote a private prompt or answer. No figure changes.

use llmfleet_analysis::load::LoadMark;
use llmfleet_analysis::quality::is_empty;
use llmfleet_analysis::tasks::{TaskResult, TaskSummary};
use llmfleet_common::{BatchSlot, Ending, Evidence, LoadErrors, Outcome, Reply, Scores, WholeResult};
use std::collections::BTreeMap;

const NO_ANSWER: &str = "it got no answer";

pub fn redact(result: &mut WholeResult) {
    drop_log(&mut result.ending);
    match &mut result.evidence {
        Some(Evidence::Scores(scores)) if !scores.is_public => redact_scores(scores),
        Some(Evidence::Load(run)) => {
            for tally in run.levels.iter_mut().map(|level| &mut level.tally) {
                keep_causes_only(&mut tally.errors);
                tally.batch.iter_mut().flat_map(|batch| &mut batch.slots).for_each(redact_slot);
            }
        }
        Some(Evidence::Scores(_) | Evidence::Divergence(_) | Evidence::ReportedSpeed(_)) | None => {}
    }
}

/// The same for the figures that rows are made of.
pub fn redact_summary(result: &mut TaskResult) {
    drop_log(&mut result.ending);
    let Some(TaskSummary::Load(summary)) = &mut result.summary else { return };
    for level in &mut summary.levels {
        for mark in &mut level.marks {
            if let LoadMark::Errors { example, .. } = mark {
                let cause = level.errors.iter().find(|(_, errors)| errors.example == *example);
                *example = cause.map(|(cause, _)| cause.clone()).unwrap_or_default();
            }
        }
        keep_causes_only(&mut level.errors);
    }
}

fn drop_log(ending: &mut Ending) {
    if let Ending::Failed(failure) = ending {
        failure.log_tail = None;
    }
}

/// A server's message can quote the request.
fn keep_causes_only(errors: &mut BTreeMap<String, LoadErrors>) {
    for (cause, errors) in errors.iter_mut().filter(|(_, errors)| !errors.is_client_limit) {
        errors.example = cause.clone();
    }
}

fn redact_scores(scores: &mut Scores) {
    scores.log_tail = None;
    for item in &mut scores.items {
        item.is_empty = is_empty(item);
        item.response = None;
        item.detail = (item.outcome == Outcome::Failed).then(|| NO_ANSWER.into());
        item.verdicts.iter_mut().for_each(|verdict| verdict.rationale = None);
    }
}

fn redact_slot(slot: &mut BatchSlot) {
    let Reply { is_truncated, usage, ttft_ms, total_ms, .. } = slot.reply;
    *slot = BatchSlot {
        item: std::mem::take(&mut slot.item),
        reply: Reply { is_truncated, usage, ttft_ms, total_ms, ..Reply::default() },
        error: slot.error.as_ref().map(|_| NO_ANSWER.into()),
        ..BatchSlot::default()
    };
}
