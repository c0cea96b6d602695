//! From an item to its score: the questions to ask, the checks and the judges.

use llmfleet_checks::Checker;
use llmfleet_common::{Answer, Effort, Item, ItemScore, Question, Suite, SuiteRun};
use std::sync::Arc;

/// Raise it with any change to a check or a judge's prompt.
pub const VERSION: u32 = 1;

#[derive(Debug, Clone, PartialEq)]
pub struct Model {
    /// Tells the oracle whom to ask.
    pub seat: usize,
    /// The variant's key, with the runtime, settings or machine where the sweep has several.
    pub name: String,
    /// Shared by all quantizations of one model.
    pub model_id: String,
    /// The most tokens that it can hold on the machines that serve it.
    pub context: Option<u32>,
}

/// One candidate taking one suite.
pub struct Exam {
    pub run: SuiteRun,
    pub suite: Arc<Suite>,
    pub candidate: Model,
    /// The sweep's other candidates.
    pub rivals: Vec<Model>,
    pub judges: Vec<Model>,
    pub embedder: Option<Model>,
}

/// Gives a stored answer, or waits for an agent's. One question to one model is only ever asked once.
pub trait Oracle: Sync {
    fn ask(&self, model: &Model, question: Question) -> impl Future<Output = Answer> + Send;
}

/// One score for each repeat. The future is `Send`.
pub async fn grade(exam: &Exam, item: &Item, oracle: &impl Oracle, checker: &Checker) -> Vec<ItemScore> {
    let _ = (exam, item, oracle, checker);
    todo!()
}

/// Whether the item's checks exist and have what they need. The error is one sentence.
pub fn validate(item: &Item) -> Result<(), String> {
    let _ = item;
    todo!()
}

/// Whether the run names the judges and the embedder that the suite needs. The error is one sentence.
pub fn check_panel(run: &SuiteRun, suite: &Suite) -> Result<(), String> {
    let _ = (run, suite);
    todo!()
}

/// The work of one candidate, and of each judge for it.
pub fn effort(run: &SuiteRun, suite: &Suite) -> (Effort, Effort) {
    let _ = (run, suite);
    todo!()
}
