//! The questions of an item. They depend on the item and on how it is sampled, and never on the judges, the
//! limit or the filters, so that a stored answer serves every run that has the item.

use crate::{Model, Oracle};
use futures::future::join_all;
use llmfleet_common::{Answer, Ask, Chat, Item, Message, Question, Sampling, SuiteRun};

const DEFAULT_MAX_TOKENS: u32 = 1024;
const DEFAULT_SEED: u32 = 1;
const CONSISTENCY_REPEATS: u32 = 3;

/// How often the item is answered.
pub(crate) fn repeats(run: &SuiteRun, item: &Item) -> u32 {
    let compares_repeats = item.checks.iter().any(|check| check.kind == "consistency");
    if run.repeats > 1 {
        run.repeats
    } else if compares_repeats {
        CONSISTENCY_REPEATS
    } else {
        1
    }
}

/// The limit of one reply, with room for thinking.
pub(crate) fn max_tokens(run: &SuiteRun, item: &Item) -> u32 {
    answer_tokens(run, item).saturating_add(run.thinking.allowance())
}

pub(crate) fn answer_tokens(run: &SuiteRun, item: &Item) -> u32 {
    run.max_tokens.or(item.max_tokens).unwrap_or(DEFAULT_MAX_TOKENS)
}

/// `messages`, with the item's tools and limit and the run's sampling.
pub(crate) fn chat(run: &SuiteRun, item: &Item, messages: Vec<Message>, repeat: u32) -> Chat {
    let seed = run.sampling.seed.or((run.sampling.temperature > 0.0).then_some(DEFAULT_SEED));
    Chat {
        messages,
        tools: item.tools.clone(),
        max_tokens: max_tokens(run, item),
        sampling: Sampling { seed: seed.map(|seed| seed.wrapping_add(repeat)), ..run.sampling.clone() },
        thinking: run.thinking,
        ..Chat::default()
    }
}

/// The item's own conversation.
pub(crate) fn question(run: &SuiteRun, item: &Item, repeat: u32) -> Question {
    let chat = chat(run, item, item.messages.clone(), repeat);
    Question::new(Ask::Chat { chat, follow_ups: item.follow_ups.clone() }, repeat)
}

/// One for each repeat.
pub(crate) async fn answers(run: &SuiteRun, item: &Item, model: &Model, oracle: &impl Oracle) -> Vec<Answer> {
    join_all((0..repeats(run, item)).map(|repeat| oracle.ask(model, question(run, item, repeat)))).await
}
