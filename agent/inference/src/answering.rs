//! Whole answers for grading. Nothing here is a measurement, so a request may wait and be sent again.

use crate::reader::think::CLOSE;
use crate::retries::Tries;
use crate::rules::Wish;
use crate::{Answer, Client, Error, RawPrompt, Result};
use llmfleet_common::{Ask, Chat, Message, Question, Reply, Role, Usage};

/// Each API's finish reason for an answer that ran out of tokens.
const CUT_SHORT: [&str; 6] =
    ["length", "limit", "max_tokens", "model_length", "model_context_window_exceeded", "continuation"];
/// No server's context is smaller, so a lower count of a modest prompt is a careless count.
const LEAST_CONTEXT: u32 = 128;
const MODEST_WORDS: u32 = 1000;
/// A server that cuts a prompt counts a power of two, give or take these few tokens.
const CUT_SLACK: u32 = 8;

impl Client {
    /// Answers in full, with retries and within the endpoint's rate limits.
    pub async fn answer(&self, question: &Question) -> Result<Reply> {
        match &question.ask {
            Ask::Chat { chat, follow_ups } => Box::pin(self.converse(chat.clone(), follow_ups)).await,
            Ask::Likelihoods { context, continuations } => {
                Box::pin(self.likelihoods(context, continuations)).await
            }
            Ask::Embeddings { texts } => Box::pin(self.embeddings(texts)).await,
        }
    }

    /// Continues `prompt` with no chat template, with retries. Of `settings`, the messages are not used.
    pub async fn complete(&self, prompt: &RawPrompt, settings: &Chat) -> Result<Reply> {
        let reply = self.reply_to(Wish::to_continue(prompt, settings)).await?;
        if let RawPrompt::Text(text) = prompt {
            refuse_if_cut(&reply, least_tokens(text))?;
        }
        Ok(reply)
    }

    async fn converse(&self, mut chat: Chat, follow_ups: &[String]) -> Result<Reply> {
        let mut reply = self.turn(&chat).await?;
        for follow_up in follow_ups {
            chat.messages
                .extend([Message::new(Role::Assistant, &reply.text), Message::new(Role::User, follow_up)]);
            let next = self.turn(&chat).await?;
            reply = Reply {
                earlier: reply.earlier.into_iter().chain([reply.text]).collect(),
                usage: [reply.usage, next.usage].into_iter().sum(),
                overhead: reply
                    .overhead
                    .into_iter()
                    .chain(next.overhead)
                    .reduce(|one, other| [one, other].into_iter().sum()),
                ttft_ms: reply.ttft_ms,
                total_ms: reply.total_ms.zip(next.total_ms).map(|(before, now)| before + now),
                ..next
            };
        }
        Ok(reply)
    }

    async fn turn(&self, chat: &Chat) -> Result<Reply> {
        let mut reply = self.reply_to(Wish::of(chat)).await?;
        // Some chat templates open the reasoning themselves, so the answer holds only its end.
        if let Some((reasoning, text)) = reply.text.split_once(CLOSE)
            && reply.reasoning.is_empty()
            && !reasoning.contains("<think>")
        {
            (reply.reasoning, reply.text) = (reasoning.to_owned(), text.trim_start().to_owned());
        }
        if self.is_endpoint() {
            refuse_if_cut(&reply, chat.messages.iter().map(|message| least_tokens(&message.content)).sum())?;
            self.confirm_round_count(chat, &mut reply).await?;
        }
        Ok(reply)
    }

    /// A prompt that was cut by little shows only in its round count, which a longer prompt does not raise.
    async fn confirm_round_count(&self, chat: &Chat, reply: &mut Reply) -> Result<()> {
        let counted = reply.usage.prompt_tokens.unwrap_or(0) as u32;
        if !(10..24).any(|power| counted.abs_diff(1 << power) <= CUT_SLACK) {
            return Ok(());
        }
        let mut longer = Chat { max_tokens: 16, thinking: Default::default(), ..chat.clone() };
        longer.messages.iter_mut().rev().take(1).for_each(|last| last.content += &" more".repeat(64));
        let usage = match self.reply_to(Wish::of(&longer)).await {
            Err(error) if error.beyond_context().is_some() => return Ok(()),
            other => other?.usage,
        };
        reply.overhead = Some(usage);
        let has_grown = usage.prompt_tokens > Some((counted + 2 * CUT_SLACK).into());
        if has_grown { Ok(()) } else { Err(Error::PromptCut(counted)) }
    }

    async fn reply_to(&self, wish: Wish<'_>) -> Result<Reply> {
        let mut tries = Tries::new(self, wish.rough_prompt_tokens().saturating_add(wish.chat.max_tokens));
        let mut reply = loop {
            tries.take_turn().await;
            let mut so_far = Reply { is_truncated: true, ..Reply::default() };
            let streamed = self.stream(self.prepare_wish(wish, &tries.conceded)?, |chunk| {
                so_far.text.push_str(chunk.text);
                so_far.reasoning.push_str(chunk.reasoning);
            });
            match streamed.await {
                Ok(answer) => break reply_of(answer),
                // The model's own fault, which another runtime would let run to the limit.
                Err(Error::Repeating) => break so_far,
                Err(error) => tries.recover_from(error).await?,
            }
        };
        tries.succeeded(
            reply.usage.prompt_tokens.zip(reply.usage.output_tokens).map(|(read, wrote)| read + wrote),
        );
        // A server may have refused the stops, or ignored them.
        let stops = wish.chat.sampling.stop.iter().filter(|stop| !stop.is_empty());
        if let Some(end) = stops.filter_map(|stop| reply.text.find(stop)).min() {
            reply.text.truncate(end);
            reply.is_truncated = false;
        }
        let top = usize::from(wish.chat.top_logprobs.unwrap_or(0));
        reply.logprobs.iter_mut().for_each(|token| token.top.truncate(top));
        Ok(reply)
    }
}

impl Answer {
    /// Whether it ran out of tokens.
    pub fn is_cut_short(&self) -> bool {
        let reason = self.timing.finish_reason.as_deref().unwrap_or_default();
        CUT_SHORT.iter().any(|known| reason.eq_ignore_ascii_case(known))
    }
}

fn reply_of(answer: Answer) -> Reply {
    let is_truncated = answer.is_cut_short();
    let Answer { text, reasoning, tool_calls, logprobs, timing, .. } = answer;
    Reply {
        text,
        reasoning,
        tool_calls,
        logprobs,
        is_truncated,
        usage: Usage::from(&timing),
        ttft_ms: timing.chunk_us.first().map(|us| *us as f64 / 1e3),
        total_ms: Some(timing.total_us as f64 / 1e3),
        ..Reply::default()
    }
}

/// No tokenizer counts much less: a token for each word, or for three letters of a script without spaces.
fn least_tokens(text: &str) -> u32 {
    let of_word = |word: &str| (word.chars().filter(|letter| *letter >= '\u{2e80}').count() / 3).max(1);
    text.split_whitespace().map(of_word).sum::<usize>() as u32
}

fn refuse_if_cut(reply: &Reply, least: u32) -> Result<()> {
    match reply.usage.prompt_tokens.map(|counted| counted as u32) {
        Some(counted)
            if counted < least - least / 5 && (counted >= LEAST_CONTEXT || least > MODEST_WORDS) =>
        {
            Err(Error::PromptCut(counted))
        }
        _ => Ok(()),
    }
}
