//! Items that are more than a conversation.

use crate::{Exam, Oracle};
use llmfleet_checks::Checker;
use llmfleet_common::{Effort, Item, ItemScore, Procedure, SuiteRun};

/// One score for each repeat.
pub(crate) async fn run(
    exam: &Exam,
    item: &Item,
    procedure: &Procedure,
    oracle: &impl Oracle,
    checker: &Checker,
) -> Vec<ItemScore> {
    let _ = (exam, item, procedure, oracle, checker);
    todo!()
}

/// The candidate's work for one item, over all its repeats.
pub(crate) fn effort(run: &SuiteRun, item: &Item, procedure: &Procedure) -> Effort {
    let _ = (run, item, procedure);
    todo!()
}
