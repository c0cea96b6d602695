//! Items that are more than a conversation.

mod haystack;
mod likeliest;
mod memory;
mod needle;
#[cfg(test)]
mod tests;

pub(crate) use needle::fill;
pub use needle::forget_times;

use crate::{Exam, Oracle, asking, divergence, scoring};
use futures::future::join_all;
use llmfleet_checks::Checker;
use llmfleet_common::{Effort, Item, ItemScore, Procedure, SuiteRun, rough_tokens};

const TYPICAL_REPLY_TOKENS: u32 = 80;

/// One score for each repeat.
pub(crate) async fn run(
    exam: &Exam,
    item: &Item,
    procedure: &Procedure,
    oracle: &impl Oracle,
    checker: &Checker,
) -> Vec<ItemScore> {
    let repeats = 0..asking::repeats(&exam.run, item);
    match procedure {
        Procedure::Likeliest { context, continuations, right } => {
            let score = likeliest::score(exam, item, context, continuations, *right, oracle).await;
            repeats.map(|repeat| ItemScore { repeat, ..score.clone() }).collect()
        }
        Procedure::Greedy => divergence::compare(exam, item, oracle).await,
        Procedure::Needle(needle) => needle::scores(exam, item, needle, oracle, checker).await,
        Procedure::Memory { notes } => {
            let answers =
                join_all(repeats.map(|repeat| memory::answer(exam, item, notes, repeat, oracle))).await;
            scoring::score_answers(exam, item, &answers, oracle, checker).await
        }
    }
}

/// The candidate's work for one item, over all its repeats.
pub(crate) fn effort(run: &SuiteRun, item: &Item, procedure: &Procedure) -> Effort {
    let own_tokens = asking::question(run, item, 0).rough_prompt_tokens();
    let prompt_tokens = match procedure {
        Procedure::Likeliest { context, continuations, .. } => {
            let tokens =
                rough_tokens(context) + continuations.iter().map(|text| rough_tokens(text)).sum::<u32>();
            return Effort {
                requests: 1,
                prompt_tokens: tokens.into(),
                output_tokens: continuations.len() as u64,
            };
        }
        Procedure::Greedy => {
            let requests = u64::from(divergence::ASKINGS);
            let output_tokens = requests * u64::from(asking::max_tokens(run, item));
            return Effort { requests, prompt_tokens: requests * u64::from(own_tokens), output_tokens };
        }
        Procedure::Needle(needle) => fill(needle).tokens(None).unwrap_or(0),
        // Many items share their lessons, which are asked once.
        Procedure::Memory { .. } => own_tokens,
    };
    let requests = u64::from(asking::repeats(run, item));
    let output_tokens =
        asking::answer_tokens(run, item).min(TYPICAL_REPLY_TOKENS) + run.thinking.allowance() / 4;
    Effort {
        requests,
        prompt_tokens: requests * u64::from(prompt_tokens),
        output_tokens: requests * u64::from(output_tokens),
    }
}
