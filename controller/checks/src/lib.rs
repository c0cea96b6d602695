//! Whether an answer is right. docs/checks.md describes each check.

mod benchpress;
mod code;
mod extract;
mod ifeval;
mod kinds;
mod params;
mod schema;
mod text;

pub use benchpress::from_benchpress;
pub use extract::answer_text;
pub use kinds::{kinds, parameters};
pub use params::scalar;

use kinds::{Rule, Seen};
use llmfleet_common::{Check, Home, Item, Outcome, Reply};
use std::collections::BTreeMap;

/// Longer replies are read away from the runtime's threads.
const INLINE_BYTES: usize = 16 << 10;

/// What one check made of one reply.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Mark {
    /// From 0 to 1.
    pub score: f64,
    /// `Right`, `Wrong` or `Unparsable`; `Failed` where the check itself could not run.
    pub outcome: Outcome,
    pub detail: Option<String>,
    pub metrics: BTreeMap<String, f64>,
}

impl Mark {
    fn share(score: f64, detail: impl FnOnce() -> String) -> Self {
        if score >= 1.0 {
            return Self { score: 1.0, outcome: Outcome::Right, ..Self::default() };
        }
        Self { score, ..Self::zero(Outcome::Wrong, detail()) }
    }

    fn right_if(is_right: bool, detail: impl FnOnce() -> String) -> Self {
        Self::share(f64::from(is_right), detail)
    }

    fn right_unless(fault: Option<String>) -> Self {
        Self::right_if(fault.is_none(), || fault.unwrap_or_default())
    }

    fn unparsable(detail: impl AsRef<str>) -> Self {
        Self::zero(Outcome::Unparsable, detail)
    }

    fn failed(detail: impl AsRef<str>) -> Self {
        Self::zero(Outcome::Failed, detail)
    }

    fn zero(outcome: Outcome, detail: impl AsRef<str>) -> Self {
        Self { outcome, detail: Some(text::clip(detail.as_ref(), 400)), ..Self::default() }
    }

    fn with<const COUNT: usize>(mut self, metrics: [(&str, f64); COUNT]) -> Self {
        self.metrics.extend(metrics.map(|(name, value)| (name.to_owned(), value)));
        self
    }
}

/// Shared by all grading. It limits how much generated code runs at once.
pub struct Checker {
    runner: code::Runner,
}

impl Checker {
    pub fn new(home: &Home) -> Self {
        Self { runner: code::Runner::new(home) }
    }

    /// Gets what the items' checks need, such as Python and a sandbox, or says in one sentence why it cannot.
    pub async fn prepare(&self, items: &[Item]) -> Result<(), String> {
        let mut tasks = Vec::new();
        for item in items {
            for check in item.checks.iter().filter(|check| code::KINDS.contains(&check.kind.as_str())) {
                let rule =
                    kinds::parse(check, item).map_err(|cause| format!("item `{}`: {cause}", item.id))?;
                if let Rule::Code(task) = rule {
                    tasks.push((item.id.as_str(), *task));
                }
            }
        }
        self.runner.vet(&tasks).await
    }

    /// `repeats` holds every reply to the item, `reply` among them.
    pub async fn mark(&self, check: &Check, item: &Item, reply: &Reply, repeats: &[&Reply]) -> Mark {
        let rule = match kinds::parse(check, item) {
            Ok(rule) => rule,
            Err(cause) => return Mark::failed(cause),
        };
        let text = answer_text(&reply.text);
        let silence = match &text {
            None => Some("the reply ends inside its reasoning"),
            Some(text) if text.trim().is_empty() => Some("the reply is empty"),
            Some(_) => None,
        };
        let silence = silence.filter(|_| check.kind != "tool_call" || reply.tool_calls.is_empty());
        let text = text.unwrap_or_default().into_owned();
        let judge = match (rule, silence) {
            (Rule::Code(_), Some(silence)) => return Mark::unparsable(silence),
            (Rule::Code(task), None) => return Box::pin(self.runner.mark(*task, text, item, reply)).await,
            (Rule::Text(judge), _) => judge,
        };
        let repeats = if check.kind == "consistency" { repeats } else { &[] };
        let repeats = repeats.iter().map(|other| answer_text(&other.text).unwrap_or_default().into_owned());
        let seen = Seen { text, tool_calls: reply.tool_calls.clone(), repeats: repeats.collect() };
        let calls = seen.tool_calls.iter().map(|call| &call.arguments);
        let bytes = seen.repeats.iter().chain(calls).map(String::len).sum::<usize>() + seen.text.len();
        let mark = away_if_long(bytes, move || judge(&seen)).await;
        match silence.filter(|_| mark.outcome != Outcome::Failed) {
            // Its metrics still count, so that a mean of them has the score's denominator.
            Some(silence) => Mark { metrics: mark.metrics, ..Mark::unparsable(silence) },
            None => mark,
        }
    }
}

async fn away_if_long<Done: Send + 'static>(
    bytes: usize,
    work: impl FnOnce() -> Done + Send + 'static,
) -> Done {
    if bytes <= INLINE_BYTES {
        return work();
    }
    match tokio::task::spawn_blocking(work).await.map_err(tokio::task::JoinError::try_into_panic) {
        Ok(done) => done,
        Err(Ok(panic)) => std::panic::resume_unwind(panic),
        // The runtime is shutting down.
        Err(Err(_)) => std::future::pending().await,
    }
}

/// Whether the check exists and has what it needs. The error is one sentence.
pub fn validate(check: &Check, item: &Item) -> Result<(), String> {
    kinds::parse(check, item).map(drop)
}
