//! The checks that need a judge, and which of them an item gets.

use llmfleet_checks::scalar;
use llmfleet_common::text::nearest;
use llmfleet_common::{Check, Item, Verdict};
use serde_json::Value;

/// A rubric's 4 of 5 passes.
const DEFAULT_THRESHOLD: f64 = 0.7;
const PARAMETERS: [&str; 4] = ["answer", "criteria", "question", "threshold"];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Method {
    Rubric,
    GEval,
    Faithfulness,
    AnswerRelevancy,
    ContextPrecision,
    ContextRecall,
    Hallucination,
}

impl Method {
    pub(crate) const ALL: [Self; 7] = [
        Self::Rubric,
        Self::GEval,
        Self::Faithfulness,
        Self::AnswerRelevancy,
        Self::ContextPrecision,
        Self::ContextRecall,
        Self::Hallucination,
    ];

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Rubric => Verdict::RUBRIC,
            Self::GEval => "g_eval",
            Self::Faithfulness => "faithfulness",
            Self::AnswerRelevancy => "answer_relevancy",
            Self::ContextPrecision => "context_precision",
            Self::ContextRecall => "context_recall",
            Self::Hallucination => "hallucination",
        }
    }

    pub(crate) fn named(kind: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|method| method.name() == kind)
    }

    /// The names of its verdicts.
    pub(super) fn metrics(self) -> Vec<&'static str> {
        if self == Self::GEval { Verdict::G_EVAL.into() } else { vec![self.name()] }
    }

    /// To each judge, for one answer.
    pub(crate) fn requests(self) -> u64 {
        match self {
            Self::GEval => 3,
            Self::Faithfulness | Self::ContextRecall => 2,
            Self::Rubric | Self::AnswerRelevancy | Self::ContextPrecision | Self::Hallucination => 1,
        }
    }

    /// Whether it rates the passages, and so is the same whatever the model answers.
    pub(super) fn rates_retrieval(self) -> bool {
        matches!(self, Self::ContextPrecision | Self::ContextRecall)
    }

    pub(crate) fn validate(self, check: &Check, item: &Item) -> Result<(), String> {
        let name = self.name();
        for (key, value) in &check.params {
            let (is_fit, shape) = match key.as_str() {
                "threshold" => {
                    (value.as_f64().is_some_and(|x| (0.0..=1.0).contains(&x)), "a number from 0 to 1")
                }
                "criteria" => (texts(value).is_some(), "a text or a list of texts"),
                "answer" | "question" => (scalar(value).is_some(), "a text"),
                _ => {
                    let near = nearest(key, PARAMETERS).unwrap_or_default();
                    return Err(format!("`{name}` has no parameter `{key}`; did you mean `{near}`?"));
                }
            };
            if !is_fit {
                return Err(format!("the `{key}` of `{name}` must be {shape}"));
            }
        }
        let needs_passages = !matches!(self, Self::Rubric | Self::GEval | Self::AnswerRelevancy);
        if needs_passages && item.contexts.is_empty() {
            return Err(format!("`{name}` needs the item's `contexts`"));
        }
        if self == Self::ContextRecall && Charge::new(self, item, Some(check)).reference.is_none() {
            return Err(format!("`{name}` needs the item's `reference`"));
        }
        Ok(())
    }
}

fn texts(value: &Value) -> Option<Vec<String>> {
    value.as_array().map_or_else(|| Some(vec![scalar(value)?]), |values| values.iter().map(scalar).collect())
}

/// One thing that the judges are asked about an item's answers.
pub(crate) struct Charge {
    pub method: Method,
    /// Whether it is a part of the item's score. The others give figures beside it.
    pub(super) counts: bool,
    pub(super) threshold: f64,
    pub(super) reference: Option<String>,
    pub(super) criteria: Vec<String>,
    /// In place of the user's last turn.
    pub(super) question: Option<String>,
}

impl Charge {
    pub(super) fn new(method: Method, item: &Item, check: Option<&Check>) -> Self {
        let param = |key: &str| check?.params.get(key);
        let rates_answer = |check: &Check| !Method::named(&check.kind).is_some_and(Method::rates_retrieval);
        let counts = match check {
            Some(_) => !method.rates_retrieval() || !item.checks.iter().any(rates_answer),
            None => item.checks.is_empty(),
        };
        Self {
            method,
            counts,
            threshold: param("threshold").and_then(Value::as_f64).unwrap_or(DEFAULT_THRESHOLD),
            reference: param("answer").and_then(scalar).or_else(|| item.reference.clone()),
            criteria: [item.criteria.clone(), param("criteria").and_then(texts).unwrap_or_default()].concat(),
            question: param("question").and_then(scalar),
        }
    }
}

/// Whether the item tells judges what a good answer is.
pub(crate) fn has_standard(item: &Item) -> bool {
    item.reference.is_some() || !item.criteria.is_empty()
}

/// Those that the item lists, and the rubric and G-Eval wherever it has a standard. Checks of one kind are one.
pub(crate) fn charges(item: &Item) -> Vec<Charge> {
    let charge = |method: Method| {
        let mut listed = item.checks.iter().filter(|check| check.kind == method.name());
        let first = listed.next();
        let is_implied = matches!(method, Method::Rubric | Method::GEval) && has_standard(item);
        let mut charge = (first.is_some() || is_implied).then(|| Charge::new(method, item, first))?;
        charge.criteria.extend(listed.filter_map(|check| texts(check.params.get("criteria")?)).flatten());
        Some(charge)
    };
    Method::ALL.into_iter().filter_map(charge).collect()
}
