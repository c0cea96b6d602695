//! Requests that are not measured. They find how the server counts a prompt and cuts up an answer.

use super::LoadError;
use super::output::Density;
use super::source::Source;
use crate::prompt::{Text, frame_words};
use crate::warm_up::SHORT_ANSWER_TOKENS;
use llmfleet_common::{Budget, Timing, Usage};
use llmfleet_inference::{Client, Error, Timed};

/// Longer prompts repeat the passage, so this length gives theirs without a long prefill.
const LONGEST_SIZED: u32 = 2048;
const MOST_SIZINGS: u64 = 3;
/// A server that breaks off the odd answer is measured, and its errors are counted.
const MOST_ATTEMPTS: u32 = 3;

#[derive(Default)]
pub(super) struct WarmUp {
    pub(super) usage: Usage,
    pub(super) budget: Option<Budget>,
    pub(super) density: Density,
    /// Of one stream on an idle server.
    pub(super) chunks_per_second: f64,
}

impl WarmUp {
    pub(super) async fn run(
        client: &mut Client,
        source: &mut Source,
        budget: Option<Budget>,
    ) -> Result<Self, LoadError> {
        let mut paying = client.clone().with_budget(budget.clone());
        let mut warm_up = Self { usage: paying.probe().await?, budget, ..Self::default() };
        // A level's ledger does its own paying.
        *client = paying.with_budget(None);
        let timing = warm_up.ask(client, source, Text::new(frame_words(), 0).whole(), false).await?;
        source.template_tokens = timing.prompt_tokens.unwrap_or(0);
        source.sizer.learn(frame_words(), &timing);
        let wanted = source.mean_prompt_tokens().filter(|_| timing.prompt_tokens.is_some());
        let Some(wanted) = wanted.map(|tokens| tokens.min(LONGEST_SIZED)) else { return Ok(warm_up) };
        for number in 1..=MOST_SIZINGS {
            let words = source.sizer.words_for(wanted);
            let (prompt, _) = source.renewed().generated(words, number, &[]);
            let timing = warm_up.ask(client, source, prompt, false).await?;
            let counted = timing.prompt_tokens.unwrap_or(wanted);
            if source.sizer.learn(words, &timing) {
                return Err(LoadError::Truncates { wanted, counted });
            }
            if counted.abs_diff(wanted) <= wanted / 100 || source.sizer.cannot_shrink_to(wanted) {
                break;
            }
        }
        Ok(warm_up)
    }

    /// Sends a level's shared prefix once, so that its first requests find it as its later ones do.
    pub(super) async fn fill_cache(&mut self, client: &Client, source: &Source) -> Result<(), Error> {
        if let Some(tokens) = source.mean_prompt_tokens().filter(|_| source.shares_a_prefix()) {
            let (prompt, _) = source.generated(source.sizer.words_for(tokens), 0, &[]);
            match self.ask(client, source, prompt, true).await {
                // The level ends for the same reason, and says so.
                Ok(_) | Err(Error::OverBudget) => {}
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }

    async fn ask(
        &mut self,
        client: &Client,
        source: &Source,
        prompt: String,
        uses_cache: bool,
    ) -> Result<Timing, Error> {
        let chat = source.chat(prompt, SHORT_ANSWER_TOKENS);
        let timed = Timed { forces_length: true, uses_cache, keeps_text: true };
        let (client, mut attempts) = (client.clone().with_budget(self.budget.clone()), 0);
        let answer = loop {
            attempts += 1;
            match client.stream(client.prepare(&chat, timed)?, |_| {}).await {
                Err(Error::Truncated | Error::InStream(_) | Error::Repeating) if attempts < MOST_ATTEMPTS => {
                }
                outcome => break outcome?,
            }
        };
        let (timing, chars) = (answer.timing, answer.text.chars().chain(answer.reasoning.chars()).count());
        self.usage = [self.usage, Usage::from(&timing)].into_iter().sum();
        self.density.add(&timing, chars as u64);
        let rate = timing.chunk_us.len() as f64 * 1e6 / timing.total_us.max(1) as f64;
        let decoding = timing.ms_per_token().map_or(rate, |ms| 1e3 / ms / self.density.tokens_per_chunk());
        self.chunks_per_second = self.chunks_per_second.max(decoding);
        Ok(timing)
    }
}
