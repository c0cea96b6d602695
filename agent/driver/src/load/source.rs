//! What each conversation asks.

use crate::prompt::{Text, frame_words, shared_text, unique_opening};
use crate::sizing::Sizer;
use llmfleet_common::{
    Chat, Lengths, LoadSource, LoadTest, Message, Role, ScriptLine, Thinking, rough_tokens,
};
use llmfleet_inference::Timed;
use std::sync::Arc;

/// For openings that happen to start alike, and for words that are longer than the mean.
const CACHE_SLACK: (u32, f64) = (16, 1.1);

#[derive(Clone)]
pub(super) struct Source {
    kind: LoadSource,
    pub(super) script: Arc<[ScriptLine]>,
    pub(super) sizer: Sizer,
    /// A bound on the tokens of the chat template, which every prompt shares.
    pub(super) template_tokens: u32,
    thinking: Thinking,
    seed: u64,
    /// Opens the text that prompts share, so that no other level has sent it.
    shared_opening: u64,
}

pub(super) struct Conversation {
    pub(super) chat: Chat,
    pub(super) timed: Timed,
    pub(super) turn: Turn,
    number: u64,
    random: fastrand::Rng,
}

/// What is expected of one request.
#[derive(Clone, Copy, Default)]
pub(super) struct Turn {
    /// From 0.
    pub(super) number: u32,
    /// Stated for a generated prompt, and otherwise a guess.
    pub(super) prompt_tokens: u32,
    pub(super) max_tokens: u32,
    pub(super) is_generated: bool,
    /// The tokens of a first prompt that a cache may fairly hold.
    pub(super) shared_tokens: u32,
    pub(super) is_last: bool,
}

impl Source {
    pub(super) fn new(test: &LoadTest, script: Vec<ScriptLine>) -> Self {
        Self {
            kind: test.source.clone(),
            script: script.into(),
            sizer: Sizer::default(),
            template_tokens: 0,
            thinking: test.thinking,
            seed: test.seed,
            shared_opening: unique_opening(),
        }
    }

    pub(super) fn renewed(&self) -> Self {
        Self { shared_opening: unique_opening(), ..self.clone() }
    }

    pub(super) fn pause_s(&self) -> f64 {
        match &self.kind {
            LoadSource::Generated { pause_s, .. } => *pause_s,
            LoadSource::Script(script) => script.pause_s,
        }
    }

    pub(super) fn shares_a_prefix(&self) -> bool {
        matches!(self.kind, LoadSource::Generated { shared_prefix, .. } if shared_prefix > 0.0)
    }

    /// `None` where no prompt is generated.
    pub(super) fn mean_prompt_tokens(&self) -> Option<u32> {
        if let LoadSource::Generated { prompt, .. } = self.kind {
            return Some(prompt.mean() as u32);
        }
        let lengths =
            || self.script.iter().filter(|line| line.messages.is_empty()).map(|line| line.prompt_tokens);
        Some(lengths().map(u64::from).sum::<u64>().checked_div(lengths().count() as u64)? as u32)
    }

    pub(super) fn chat(&self, prompt: String, max_tokens: u32) -> Chat {
        Chat { thinking: self.thinking, ..Chat::of_prompt(prompt, max_tokens) }
    }

    /// A first prompt of `words` words, and how many of them it shares with others.
    pub(super) fn generated(&self, words: usize, number: u64, blocks: &[u64]) -> (String, usize) {
        let most_shared = words.saturating_sub(frame_words());
        let (mut text, mut shared) = (String::new(), 0);
        if let LoadSource::Generated { shared_prefix, .. } = self.kind {
            shared = most_shared.min((words as f64 * shared_prefix) as usize);
            text = shared_text(self.shared_opening, shared);
        } else if !blocks.is_empty() {
            let each = self.sizer.words_worth(ScriptLine::BLOCK_TOKENS);
            for &block in blocks.iter().take(most_shared / each) {
                let opening = if shared == 0 { self.shared_opening.wrapping_add(block) } else { block };
                text += &shared_text(opening, each);
                shared += each;
            }
        }
        (text + &Text::new(words - shared, number as usize).whole(), shared)
    }

    pub(super) fn conversation(&self, number: u64) -> Conversation {
        // Each has lengths of its own, in whatever order they are asked for.
        let mut random = fastrand::Rng::with_seed(self.seed.rotate_left(32) ^ number).fork();
        let (line, turns) = match self.kind {
            LoadSource::Generated { prompt, generate, turns, .. } => {
                let (prompt_tokens, max_tokens) = (draw(prompt, &mut random), draw(generate, &mut random));
                (&ScriptLine { prompt_tokens, max_tokens, ..ScriptLine::default() }, turns as usize)
            }
            LoadSource::Script(_) => (self.line(number), 1 + self.line(number).follow_ups.len()),
        };
        let ScriptLine { prompt_tokens, max_tokens, .. } = *line;
        let is_generated = line.messages.is_empty();
        let (chat, shared_tokens) = if is_generated {
            let words = self.sizer.words_for(prompt_tokens);
            let (prompt, shared) = self.generated(words, number, &line.blocks);
            let share = shared as f64 / words as f64 * CACHE_SLACK.1;
            (self.chat(prompt, max_tokens), (f64::from(prompt_tokens) * share) as u32)
        } else {
            self.written(line)
        };
        let uses_cache = !is_generated || shared_tokens > 0 || turns > 1;
        let shared_tokens = shared_tokens + self.template_tokens + CACHE_SLACK.0;
        Conversation {
            chat,
            timed: Timed { forces_length: is_generated, uses_cache, keeps_text: false },
            turn: Turn {
                number: 0,
                prompt_tokens,
                max_tokens,
                is_generated,
                shared_tokens,
                is_last: turns <= 1,
            },
            number,
            random,
        }
    }

    /// A system prompt is shared in real traffic too, so the unique opening comes after it.
    fn written(&self, line: &ScriptLine) -> (Chat, u32) {
        let mut messages = line.messages.clone();
        let asking = messages.iter().position(|message| message.role == Role::User).unwrap_or(0);
        if matches!(&self.kind, LoadSource::Script(script) if !script.is_verbatim) {
            messages[asking].content.insert_str(0, &format!("{}\n\n", unique_opening()));
        }
        let shared_tokens = messages[..asking].iter().map(|message| rough_tokens(&message.content)).sum();
        (Chat { messages, ..self.chat(String::new(), line.max_tokens) }, shared_tokens)
    }

    /// Adds the model's reply and the user's next turn.
    pub(super) fn follow_up(&self, conversation: &mut Conversation, reply: String) {
        let Conversation { chat, turn, number, random, .. } = conversation;
        turn.number += 1;
        turn.prompt_tokens = turn.prompt_tokens.saturating_add(turn.max_tokens);
        let (text, tokens, turns) = match self.kind {
            LoadSource::Generated { prompt, generate, turns, .. } => {
                let tokens = draw(prompt, random);
                turn.max_tokens = draw(generate, random);
                let topic = (*number + u64::from(turn.number)) as usize;
                (Text::new(self.sizer.words_for(tokens), topic).whole(), tokens, turns)
            }
            LoadSource::Script(_) => {
                let follow_ups = &self.line(*number).follow_ups;
                let text = &follow_ups[turn.number as usize - 1];
                (text.clone(), rough_tokens(text), 1 + follow_ups.len() as u32)
            }
        };
        turn.prompt_tokens = turn.prompt_tokens.saturating_add(tokens);
        (turn.is_last, chat.max_tokens) = (turn.number + 1 >= turns, turn.max_tokens);
        // A model that only reasoned has said nothing, and some APIs refuse an empty message.
        let reply = if reply.trim().is_empty() { "...".into() } else { reply };
        chat.messages.extend([Message::new(Role::Assistant, reply), Message::new(Role::User, text)]);
    }

    fn line(&self, number: u64) -> &ScriptLine {
        &self.script[(number % self.script.len() as u64) as usize]
    }
}

fn draw(lengths: Lengths, random: &mut fastrand::Rng) -> u32 {
    lengths.draw(|| random.f64())
}
