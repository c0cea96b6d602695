//! Fills a share of the model's own context, and reports how fast the answer came.

use super::haystack;
use crate::{Exam, Oracle, asking, scoring};
use llmfleet_checks::Checker;
use llmfleet_common::{
    Answer, Chat, Fill, Item, ItemScore, Message, Needle, Question, Role, Unanswered, rough_tokens,
};

/// Of the context, kept free for the error of the estimate.
const MARGIN: f64 = 0.02;
const MOST_PROBE_BYTES: u32 = 6000;
const PROBE_REPLY_TOKENS: u32 = 16;
/// A prompt that the server counts at less than this share of the estimate has been cut.
const LEAST_SHARE_READ: f64 = 0.85;
/// With more of the prompt in a cache, its time is not that of a prefill.
const MOST_SHARE_CACHED: f64 = 0.1;
/// Our own servers send each token as it comes. An endpoint may send a short answer in one piece.
const LEAST_TIMED_TOKENS: u64 = 4;
const LEAST_TIMED_ENDPOINT_TOKENS: u64 = 32;
const TIMES: [&str; 3] = ["ttft_ms", "pp_tps", "tg_tps"];

pub(crate) fn fill(needle: &Needle) -> Fill {
    Fill { percent: needle.fill_percent, context: needle.context }
}

/// For the scores of a result that several machines answered, whose mean time would be that of none.
pub fn forget_times(score: &mut ItemScore) {
    score.metrics.retain(|name, _| !name.split_once('@').is_some_and(|(figure, _)| TIMES.contains(&figure)));
}

/// How this model's tokenizer and template count our text.
#[derive(Clone, Copy)]
struct Scale {
    context: u32,
    bare_tokens: f64,
    tokens_a_byte: f64,
    /// Otherwise the server gives no counts, and it is a guess on the high side.
    is_measured: bool,
}

pub(super) async fn scores(
    exam: &Exam,
    item: &Item,
    needle: &Needle,
    oracle: &impl Oracle,
    checker: &Checker,
) -> Vec<ItemScore> {
    let repeats = 0..asking::repeats(&exam.run, item);
    let scale = match scale(exam, needle, oracle).await {
        Ok(scale) => scale,
        Err(why) => return repeats.map(|repeat| scoring::unanswered(item, repeat, &why)).collect(),
    };
    let (mut answers, expected) = (Vec::new(), scale.prompt_tokens(exam, item, needle));
    for repeat in repeats {
        let mut answer = oracle.ask(&exam.candidate, scale.question(exam, item, needle, repeat)).await;
        let read = answer.reply.as_ref().ok().and_then(|reply| reply.usage.prompt_tokens);
        if let Some(read) =
            read.filter(|read| scale.is_measured && (*read as f64) < LEAST_SHARE_READ * expected)
        {
            let cause = format!(
                "the server read only {read} of about {expected:.0} tokens, so its context is smaller"
            );
            answer.reply = Err(Unanswered::Unsupported(cause));
        }
        answers.push(answer);
    }
    let mut scores = scoring::score_answers(exam, item, &answers, oracle, checker).await;
    for (score, answer) in scores.iter_mut().zip(&answers) {
        let named =
            |(name, value): (_, Option<f64>)| Some((format!("{name}@{}%", needle.fill_percent), value?));
        score.metrics.extend(figures(answer).into_iter().filter_map(named));
    }
    scores
}

/// From two short prompts, which all of a suite's items share. They are timed so as to share its load too.
async fn scale(exam: &Exam, needle: &Needle, oracle: &impl Oracle) -> Result<Scale, Unanswered> {
    let unknown = "this model's context is not known; name it, as in `--suite needles=32768`";
    let context = exam.candidate.context.into_iter().chain(needle.context).min();
    let context = context.ok_or_else(|| Unanswered::Unsupported(unknown.into()))?;
    let bytes = context.saturating_mul(2).min(MOST_PROBE_BYTES) as usize;
    let sample = "The door code of the old mill is 123456.".to_owned();
    let probe =
        Needle { decoys: vec![sample.clone(); needle.decoys.len()], fact: sample, ..Needle::default() };
    let prompts = [(1 << 31, 0), (1 << 30, bytes)].map(|(seed, bytes)| {
        haystack::prompt(
            &Needle { seed, ..probe.clone() },
            bytes,
            "Have you read them? Reply with one word alone.",
        )
    });
    let mut counts = Vec::new();
    for prompt in &prompts {
        let chat = Chat {
            thinking: exam.run.thinking,
            ..Chat::of_prompt(prompt, PROBE_REPLY_TOKENS + exam.run.thinking.allowance().min(context / 4))
        };
        let question = Question { timed_in: Some(context), ..Question::chat(chat, 0) };
        counts.push(oracle.ask(&exam.candidate, question).await.reply?.usage.prompt_tokens);
    }
    let (bare_tokens, full_tokens, is_measured) = match counts[..] {
        [Some(bare), Some(full)] if full > bare => (bare as f64, full as f64, true),
        _ => (rough_tokens(&prompts[0]).into(), rough_tokens(&prompts[1]).into(), false),
    };
    let tokens_a_byte = (full_tokens - bare_tokens) / (prompts[1].len() - prompts[0].len()).max(1) as f64;
    Ok(Scale { context, bare_tokens, tokens_a_byte, is_measured })
}

impl Scale {
    fn room(self) -> f64 {
        f64::from(self.context) * (1.0 - MARGIN)
    }

    fn prompt_tokens(self, exam: &Exam, item: &Item, needle: &Needle) -> f64 {
        let share = f64::from(self.context) * f64::from(needle.fill_percent) / 100.0;
        share.min(self.room() - f64::from(self.least_reply_tokens(exam, item)))
    }

    /// A limit on the reply that is set high must not shrink the prompt.
    fn least_reply_tokens(self, exam: &Exam, item: &Item) -> u32 {
        asking::answer_tokens(&exam.run, item).min(item.max_tokens.unwrap_or(PROBE_REPLY_TOKENS))
    }

    /// Each repeat has a text of its own.
    fn question(self, exam: &Exam, item: &Item, needle: &Needle, repeat: u32) -> Question {
        let tokens = self.prompt_tokens(exam, item, needle);
        let bytes = ((tokens - self.bare_tokens) / self.tokens_a_byte) as usize;
        let needle = Needle { seed: needle.seed.wrapping_add(u64::from(repeat) << 32), ..needle.clone() };
        let asked = item.messages.last().map_or("", |message| &message.content);
        let messages = vec![Message::new(Role::User, haystack::prompt(&needle, bytes, asked))];
        let mut chat = asking::chat(&exam.run, item, messages, repeat);
        chat.max_tokens = chat.max_tokens.min((self.room() - tokens).round() as u32);
        Question { timed_in: Some(self.context), ..Question::chat(chat, repeat) }
    }
}

fn figures(answer: &Answer) -> Vec<(&'static str, Option<f64>)> {
    let Ok(reply) = &answer.reply else { return Vec::new() };
    let (read, cached) = (
        reply.usage.prompt_tokens.map(|tokens| tokens as f64),
        reply.usage.cached_tokens.unwrap_or(0) as f64,
    );
    let ttft_ms =
        reply.ttft_ms.filter(|ms| *ms > 0.0 && read.is_none_or(|read| cached <= MOST_SHARE_CACHED * read));
    let decode_ms =
        reply.total_ms.zip(reply.ttft_ms).map(|(total, first)| total - first).filter(|ms| *ms > 0.0);
    // Reasoning that a server hides comes before the first token that we see.
    let is_all_seen =
        !reply.reasoning.is_empty() || reply.usage.reasoning_tokens.is_none_or(|tokens| tokens == 0);
    let least = if answer.machine.is_some() { LEAST_TIMED_TOKENS } else { LEAST_TIMED_ENDPOINT_TOKENS };
    let written = reply.usage.output_tokens.filter(|tokens| *tokens >= least && is_all_seen);
    let pp_tps = read.zip(ttft_ms).filter(|_| is_all_seen).map(|(read, ms)| 1000.0 * (read - cached) / ms);
    let tg_tps = written.zip(decode_ms).map(|(tokens, ms)| 1000.0 * (tokens - 1) as f64 / ms);
    let others = [("prompt_tokens", read), ("disturbed", read.map(|_| reply.total_ms.is_none().into()))];
    TIMES.into_iter().zip([ttft_ms, pp_tps, tg_tps]).chain(others).collect()
}
