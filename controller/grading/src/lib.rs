//! From an item to its score: the questions to ask, the checks and the judges.

mod asking;
mod divergence;
mod ending;
mod judges;
mod planning;
mod procedures;
mod scoring;
#[cfg(test)]
mod tests;

pub use planning::{check_panel, effort, fills, judged_kinds, validate};
pub use procedures::forget_times;

use futures::future::join;
use llmfleet_checks::Checker;
use llmfleet_common::{Answer, Item, ItemScore, Lack, Question, Suite, SuiteRun};
use planning::needs_judge;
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
    // The rare ways are boxed, since thousands of these futures wait at once.
    if let Some(procedure) = &item.procedure {
        return Box::pin(procedures::run(exam, item, procedure, oracle, checker)).await;
    }
    if needs_judge(item) && judges::panel(exam).is_empty() {
        let why = if exam.judges.is_empty() { "it needs a judge" } else { "no model judges itself" };
        let unjudged = |repeat| ItemScore {
            lack: Some(Lack::NoJudge),
            detail: Some(why.into()),
            ..scoring::blank(item, repeat)
        };
        return (0..asking::repeats(&exam.run, item)).map(unjudged).collect();
    }
    let answers = asking::answers(&exam.run, item, &exam.candidate, oracle).await;
    let scores = scoring::score_answers(exam, item, &answers, oracle, checker);
    let Some(first) = answers[0].reply.as_ref().ok().filter(|_| exam.run.pairwise) else {
        return scores.await;
    };
    let (mut scores, duels) = join(scores, Box::pin(judges::duels(exam, item, first, oracle))).await;
    scores[0].duels = duels;
    scores
}
