//! A quality result, item by item. Analysis derives its score and intervals.

use crate::{SampleId, Sha256, SuiteRun, Tags, Usage};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Scores {
    /// The suite's or the harness task's name, whatever part of it ran.
    pub task: String,
    /// The outside program that scored it, with its version. `None` is llmfleet itself. Scores of different
    /// scorers are never merged.
    pub scorer: Option<String>,
    /// How llmfleet ran it.
    pub run: Option<SuiteRun>,
    /// How an outside program ran it.
    pub options: BTreeMap<String, String>,
    /// The items of the whole task, where that is known.
    pub total_items: Option<u32>,
    /// Whether only a part of the task was asked for.
    pub is_limited: bool,
    /// Whether its prompts and answers may be published without asking.
    pub is_public: bool,
    /// Empty where the scorer gives totals only.
    pub items: Vec<ItemScore>,
    /// An outside scorer's own figures, the headline first.
    pub reported: Vec<Reported>,
    /// The names of the machines that answered.
    pub machines: Vec<String>,
    /// The candidate's requests.
    pub usage: Usage,
    /// Judging included.
    pub cost_usd: Option<f64>,
    /// The end of an outside scorer's log.
    pub log_tail: Option<String>,
}

impl Scores {
    /// The attachment that holds the items.
    pub fn suite(&self) -> Option<&Sha256> {
        Some(&self.run.as_ref()?.content.as_ref()?.attachment)
    }
}

/// One answer to one item.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ItemScore {
    pub id: String,
    pub repeat: u32,
    pub outcome: Outcome,
    /// From 0 to 1. `None` where it failed, and where nothing that checks it gave a verdict.
    pub score: Option<f64>,
    /// `None` is 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub weight: Option<f64>,
    pub tags: Tags,
    /// The stored answer.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub answer: Option<SampleId>,
    /// The answer itself, where an outside scorer or an import brought it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub response: Option<String>,
    /// Why it did not get full marks.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub detail: Option<String>,
    /// Further figures by name, such as `inst_level_loose` or `faithfulness`.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub metrics: BTreeMap<String, f64>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub verdicts: Vec<Verdict>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub duels: Vec<Duel>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub comparisons: Vec<crate::Comparison>,
    /// Why it has no score, or one from only some of its checks. `None` with [`Outcome::Failed`] is a failure.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lack: Option<Lack>,
    /// The reply had neither text nor a tool call.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_empty: bool,
    /// It scored 0 though the reply ends in the expected answer, so the check may be at fault.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub ends_in_answer: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Lack {
    /// It is beyond the model's context or its runtime. Asking again would change nothing.
    Unsupported,
    NotAsked,
    /// The run names no judge that may judge this model.
    NoJudge,
    /// No judge gave a mark that could be read.
    NoVerdict,
}

/// The first four stay in the denominator. A failure makes the score partial.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Right,
    /// It has less than full marks from a check, or less than the pass mark from judges.
    #[default]
    Wrong,
    Unparsable,
    Truncated,
    /// There is no answer to score.
    Failed,
}

/// One judge's mark.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Verdict {
    pub judge: String,
    /// `rubric`, or the name of a G-Eval or RAG metric.
    pub metric: String,
    /// From 0 to 1, so a rubric's 1 to 5 is (mark - 1) / 4. `None` where the reply stayed unreadable.
    pub score: Option<f64>,
    pub rationale: Option<String>,
    /// What the item's score gains for each unit of this mark.
    pub weight: f64,
    /// The judge could not be reached, so a later sweep asks again.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_pending: bool,
}

impl Verdict {
    pub const RUBRIC: &str = "rubric";
    pub const G_EVAL: [&str; 3] = ["correctness", "coherence", "instruction_following"];
}

/// One judge's preference, over both orders.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Duel {
    /// This result's own name, as its rivals' duels have it.
    pub candidate: String,
    pub rival: String,
    pub judge: String,
    /// 1 for a win, 0 for a loss, and a half for a tie or a verdict that flips with the order.
    pub share: Option<f64>,
    pub has_flipped: bool,
    /// The judge could not be reached, so a later sweep asks again.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_pending: bool,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Reported {
    /// `None` for the whole task.
    pub subtask: Option<String>,
    pub metric: String,
    pub value: f64,
    pub stderr: Option<f64>,
    pub n: Option<u32>,
}
