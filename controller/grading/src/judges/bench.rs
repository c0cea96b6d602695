//! Asking one judge until its reply can be read.

use super::prompts::Prompt;
use super::reading::{self, excerpt};
use crate::scoring::said;
use crate::{Model, Oracle};
use llmfleet_common::{Chat, Question, Reply, Thinking, Unanswered};

const TRIES: u32 = 2;
/// One for each mark, and no more than any provider allows.
const TOP_LOGPROBS: u8 = 5;

pub(super) struct Bench<'a, O> {
    pub oracle: &'a O,
    pub judge: &'a Model,
}

pub(super) struct Finding {
    /// From 0 to 1.
    pub score: f64,
    pub rationale: Option<String>,
}

/// Why there is no verdict.
pub(super) struct Miss {
    pub cause: String,
    /// Whether asking later may bring one.
    pub is_pending: bool,
}

impl<O: Oracle> Bench<'_, O> {
    /// A mark from 1 to 5, weighted by its rivals' probabilities where those are wanted and given.
    pub(super) async fn mark(&self, prompt: Prompt, is_weighted: bool) -> Result<Finding, Miss> {
        let read = |reply: &Reply| {
            let mark = reading::mark(&reply.text)?;
            let mean = reading::expected_mark(&reply.logprobs, mark).filter(|_| is_weighted);
            let score = (mean.unwrap_or(mark.into()) - 1.0) / 4.0;
            Some(Finding { score, rationale: reading::rationale(&reply.text) })
        };
        self.read(prompt, is_weighted.then_some(TOP_LOGPROBS), read).await
    }

    pub(super) async fn read<Found>(
        &self,
        prompt: Prompt,
        top_logprobs: Option<u8>,
        read: impl Fn(&Reply) -> Option<Found>,
    ) -> Result<Found, Miss> {
        let (mut max_tokens, mut last) = (prompt.max_tokens, String::new());
        for repeat in 0..TRIES {
            let chat = Chat { top_logprobs, ..Chat::of_prompt(prompt.text(repeat > 0), max_tokens) };
            let reply = ask(self.oracle, self.judge, Question::chat(chat, repeat)).await?;
            let reply = Reply { text: said(&reply).into_owned(), ..reply };
            if let Some(found) = read(&reply) {
                return Ok(found);
            }
            // A model that cannot stop reasoning may have spent the whole limit on that.
            if reply.is_truncated && (reply.text.trim().is_empty() || !reply.reasoning.is_empty()) {
                max_tokens += Thinking::Medium.allowance();
            }
            last = reply.text;
        }
        let cause = format!("the reply of {} could not be read: \"{}\"", self.judge.name, excerpt(&last));
        Err(Miss { cause, is_pending: false })
    }
}

pub(super) async fn ask(oracle: &impl Oracle, model: &Model, question: Question) -> Result<Reply, Miss> {
    oracle.ask(model, question).await.reply.map_err(|why| Miss {
        cause: format!("{}: {why}", model.name),
        is_pending: !matches!(why, Unanswered::Unsupported(_)),
    })
}
