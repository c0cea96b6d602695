//! Makes prompts of a stated length by the server's count: cut to the token where the server tokenizes,
//! and otherwise sized from the counts that it gave for earlier prompts.

use crate::prompt::{FEWEST_WORDS, Text};
use llmfleet_common::Timing;
use llmfleet_inference::{Client, Prompt, Request, Result};
use std::collections::BTreeMap;

/// Usual for English, and used only until the server has counted two lengths.
const USUAL_TOKENS_PER_WORD: f64 = 1.2;
/// Two prompts closer than this say too little about tokens per word.
const LEAST_WORDS_APART: usize = 32;
/// A count under this share of the calibrated length is no error of calibration.
const TRUNCATED_SHARE: f64 = 0.9;

#[derive(Clone, Default)]
pub(crate) struct Sizer {
    /// The server's newest count of tokens for each number of words.
    counted: BTreeMap<usize, u32>,
    prompts_made: usize,
}

pub(crate) struct Answered {
    pub(crate) timing: Timing,
    /// The server counted far fewer tokens than it was sent.
    pub(crate) truncated: bool,
}

impl Sizer {
    /// Asks with a new prompt of `n_prompt` tokens.
    pub(crate) async fn ask(&mut self, client: &Client, n_prompt: u32, max_tokens: u32) -> Result<Answered> {
        if !client.tokenizes() {
            return self.ask_in_words(client, self.words_for(n_prompt), max_tokens).await;
        }
        // Twice the words is enough text for any tokenizer.
        let prompt =
            Prompt::Tokens(cut_to_length(client, &self.text(n_prompt as usize * 2), n_prompt).await?);
        let timing = client.generate(&Request { prompt, max_tokens }).await?.timing;
        Ok(Answered { truncated: falls_far_below(&timing, n_prompt.into()), timing })
    }

    pub(crate) async fn ask_in_words(
        &mut self,
        client: &Client,
        words: usize,
        max_tokens: u32,
    ) -> Result<Answered> {
        let prompt = Prompt::Chat(self.text(words).whole());
        let timing = client.generate(&Request { prompt, max_tokens }).await?.timing;
        Ok(Answered { truncated: self.learn(words, &timing), timing })
    }

    /// Takes the server's count of a prompt of `words` words. Returns whether it was truncated.
    pub(crate) fn learn(&mut self, words: usize, timing: &Timing) -> bool {
        let truncated = falls_far_below(timing, self.least_tokens(words));
        if let Some(tokens) = timing.prompt_tokens.filter(|_| !truncated) {
            self.counted.insert(words, tokens);
        }
        truncated
    }

    fn text(&mut self, words: usize) -> Text {
        self.prompts_made += 1;
        Text::new(words, self.prompts_made)
    }

    /// Steps from the counted prompt that was nearest in length.
    pub(crate) fn words_for(&self, n_prompt: u32) -> usize {
        let nearest = self.counted.iter().min_by_key(|(_, tokens)| tokens.abs_diff(n_prompt));
        let (words, tokens) = nearest.map_or((0, 0), |(&words, &tokens)| (words, tokens));
        let rate = self.tokens_per_word().unwrap_or(USUAL_TOKENS_PER_WORD);
        let words = words as f64 + (f64::from(n_prompt) - f64::from(tokens)) / rate;
        (words.round() as usize).max(FEWEST_WORDS)
    }

    /// The words that add `tokens` to a prompt.
    pub(crate) fn words_worth(&self, tokens: u32) -> usize {
        ((f64::from(tokens) / self.tokens_per_word().unwrap_or(USUAL_TOKENS_PER_WORD)) as usize).max(1)
    }

    /// Whether the chat template and the shortest request are already longer.
    pub(crate) fn cannot_shrink_to(&self, n_prompt: u32) -> bool {
        self.counted.get(&FEWEST_WORDS).is_some_and(|&tokens| tokens > n_prompt)
    }

    /// What a server that reads `words` words whole must count, near enough.
    fn least_tokens(&self, words: usize) -> f64 {
        match (self.tokens_per_word(), self.counted.range(..=words).next_back()) {
            (Some(rate), Some((&fewer, &tokens))) => f64::from(tokens) + (words - fewer) as f64 * rate,
            _ => words as f64,
        }
    }

    fn tokens_per_word(&self) -> Option<f64> {
        let (shortest, longest) = (self.counted.first_key_value()?, self.counted.last_key_value()?);
        let (words, tokens) = (longest.0 - shortest.0, longest.1.checked_sub(*shortest.1)?);
        (words >= LEAST_WORDS_APART && tokens > 0).then(|| f64::from(tokens) / words as f64)
    }
}

pub(crate) fn falls_far_below(timing: &Timing, tokens: f64) -> bool {
    // On a short prompt, a few tokens are a large share.
    let least = (tokens * TRUNCATED_SHARE).min(tokens - LEAST_WORDS_APART as f64);
    timing.prompt_tokens.is_some_and(|counted| f64::from(counted) < least)
}

/// Applies the chat template and drops the end of the passage, so that the request stays whole.
async fn cut_to_length(client: &Client, text: &Text, n_prompt: u32) -> Result<Vec<u32>> {
    let length = n_prompt as usize;
    let templated = client.apply_template(&text.whole()).await?;
    let request_at = templated.rfind(&format!("\n\n{}", text.request)).unwrap_or(templated.len());
    let (head, tail) = templated.split_at(request_at);
    let (mut tokens, tail) = (client.tokenize(head, true).await?, client.tokenize(tail, false).await?);
    let tail = &tail[tail.len().saturating_sub(length / 2)..];
    tokens.truncate(length - tail.len());
    tokens.extend(tail);
    Ok(tokens)
}
