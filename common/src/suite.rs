//! The one model that every format of suite loads into.

use crate::{Message, Sampling, Sha256, Thinking, Tool};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Suite {
    pub name: String,
    /// Those that a run picked.
    pub items: Vec<Item>,
    /// The items of the whole suite.
    pub total: u32,
    /// Whether its prompts and answers may be published without asking.
    pub is_public: bool,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Item {
    pub id: String,
    pub messages: Vec<Message>,
    /// The user's later turns. Checks see the reply to the last.
    pub follow_ups: Vec<String>,
    pub tools: Vec<Tool>,
    /// For the answer, without what thinking adds.
    pub max_tokens: Option<u32>,
    pub tags: Tags,
    pub checks: Vec<Check>,
    /// In the suite's score. `None` is 1.
    pub weight: Option<f64>,
    /// An ideal answer, for judges.
    pub reference: Option<String>,
    /// What judges and voters look for.
    pub criteria: Vec<String>,
    /// Retrieved passages, best first, for the RAG metrics, citations and quotes.
    pub contexts: Vec<String>,
    /// For an item that is more than a conversation.
    pub procedure: Option<Procedure>,
}

impl Item {
    /// Where a check or its procedure states one.
    pub fn right_answer(&self) -> Option<String> {
        if let Some(Procedure::Likeliest { continuations, right, .. }) = &self.procedure {
            return continuations.get(*right).cloned();
        }
        let answer = self.checks.iter().find_map(|check| check.params.get("answer"))?;
        Some(answer.as_str().map_or_else(|| answer.to_string(), str::to_owned))
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Tags {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub category: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub subcategory: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub difficulty: Option<String>,
    /// Items of one bundle are not independent, so intervals cluster by it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bundle: Option<String>,
    /// Which of AI_Eval's five categories it counts for in a fitness profile.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub skill: Option<String>,
}

/// A checker's or a judge's name, with its parameters. Grading validates both.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Check {
    pub kind: String,
    #[serde(default)]
    pub params: Map<String, Value>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Procedure {
    /// The likeliest continuation is the model's choice.
    Likeliest { context: String, continuations: Vec<String>, right: usize },
    /// The item's prompt ends a text that fills a share of the model's own context, and hides one fact.
    Needle(Needle),
    /// The model writes notes, which then stand in the item's prompt in place of [`Note::PLACE`].
    Memory { notes: Vec<Note> },
    /// The greedy answer is compared with a second one and with the other candidates', and gets no score.
    Greedy,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Needle {
    pub fact: String,
    /// Like the fact, but about something else.
    pub decoys: Vec<String>,
    /// Of the text around them.
    pub seed: u64,
    pub fill_percent: u32,
    /// How much of the text comes before the fact.
    pub depth_percent: u32,
    /// In place of the model's own context, where that is larger or unknown.
    pub context: Option<u32>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Note {
    /// Stands before the note's text.
    pub title: String,
    /// Each is a prompt of its own, with the note so far in place of [`Note::PLACE`]. Its reply is the note.
    pub lessons: Vec<String>,
}

impl Note {
    pub const PLACE: &str = "{memory}";
}

/// One suite as a plan asks for it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct SuiteRun {
    pub name: String,
    /// Changes whenever the whole suite's items would, and is known without downloading them.
    pub version: String,
    /// Whether its items ask how likely a text is, which few runtimes can say.
    pub needs_likelihoods: bool,
    /// Whether its items are [`Procedure::Greedy`].
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_greedy: bool,
    /// Stands for all who are compared, so that a newcomer makes another cell. The controller fills it in.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub company: Option<crate::Digest>,
    /// Raised with any check or judge's prompt, which scores stored answers again.
    pub grader: u32,
    /// Of a generated suite, where it is not the default.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub seed: Option<u32>,
    pub pick: Pick,
    pub thinking: Thinking,
    pub sampling: Sampling,
    /// In place of each item's.
    pub max_tokens: Option<u32>,
    /// Answers to each item. 0 and 1 are one.
    pub repeats: u32,
    /// Variant keys.
    pub judges: Vec<String>,
    /// The key of the variant that embeds texts.
    pub embedder: Option<String>,
    /// Whether each answer is also compared with those of the sweep's other variants.
    pub pairwise: bool,
    /// The rubric's share of the composite score. The rest is G-Eval's. `None` is half.
    pub judge_weight: Option<f64>,
    /// `None` where a command that only reads has not loaded the items. It is no part of the cell's identity.
    pub content: Option<SuiteContent>,
}

/// An empty list does not narrow anything.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Pick {
    pub ids: Vec<String>,
    pub categories: Vec<String>,
    pub difficulties: Vec<String>,
    /// A seeded, stratified sample. A larger one holds each smaller.
    pub limit: Option<u32>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct SuiteContent {
    /// Holds the JSON of a [`Suite`].
    pub attachment: Sha256,
    pub candidate: Effort,
    /// What each judge is asked for one candidate.
    pub judge: Effort,
    /// One for each request that hides a needle, since its size depends on the model.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub fills: Vec<Fill>,
}

/// A prompt that fills a share of the model's context, or of a smaller one.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Fill {
    pub percent: u32,
    pub context: Option<u32>,
}

impl Fill {
    /// `None` where neither context is known.
    pub fn tokens(self, model_context: Option<u32>) -> Option<u32> {
        Some(self.context.into_iter().chain(model_context).min()? / 100 * self.percent)
    }
}

/// A guess at the work of one cell, for times and costs that are shown as estimates.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Effort {
    pub requests: u64,
    pub prompt_tokens: u64,
    pub output_tokens: u64,
}

impl SuiteRun {
    /// Such as `gsm8k`, or `gsm8k:50+thinking=on`.
    pub fn label(&self) -> String {
        let Pick { ids, categories, difficulties, limit } = &self.pick;
        let mut label = self.name.clone();
        label.extend(categories.iter().chain(difficulties).map(|word| format!(":{word}")));
        label.extend((!ids.is_empty()).then(|| ":ids".to_owned()));
        label.extend(limit.map(|limit| format!(":{limit}")));
        label.extend((self.thinking != Thinking::Off).then(|| format!("+thinking={}", self.thinking)));
        let temperature = self.sampling.temperature;
        label.extend((temperature != 0.0).then(|| format!("+temperature={temperature}")));
        label.extend((self.repeats > 1).then(|| format!("+repeats={}", self.repeats)));
        label.extend(self.max_tokens.map(|tokens| format!("+max_tokens={tokens}")));
        label.extend(self.seed.or(self.sampling.seed).map(|seed| format!("+seed={seed}")));
        label
    }
}
