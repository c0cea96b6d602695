//! Agents generate and the controller grades, so an answer is stored by who gave it and what was asked.

use crate::{Chat, Digest, MachineId, Price, Reply, SampleId};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

/// Tokens of a chat template, for each message.
const FRAME_TOKENS: u32 = 32;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Question {
    pub ask: Ask,
    /// Another number gets another answer.
    pub repeat: u32,
    /// Where its time matters: the context to load for it. It is then asked alone, on a watched machine, and its
    /// reply has no times if the machine was disturbed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub timed_in: Option<u32>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ask {
    /// Each follow-up is the user's next turn, after the model's reply to the last.
    Chat {
        chat: Chat,
        follow_ups: Vec<String>,
    },
    /// How likely each continuation is after the context, with no chat template.
    Likelihoods {
        context: String,
        continuations: Vec<String>,
    },
    Embeddings {
        texts: Vec<String>,
    },
}

impl Question {
    pub fn new(ask: Ask, repeat: u32) -> Self {
        Self { ask, repeat, timed_in: None }
    }

    pub fn chat(chat: Chat, repeat: u32) -> Self {
        Self::new(Ask::Chat { chat, follow_ups: Vec::new() }, repeat)
    }

    pub fn key(&self) -> Digest {
        Digest::of(self)
    }

    /// The prompt's tokens, on the high side. It sizes contexts and budgets, and is never shown as a count.
    pub fn rough_prompt_tokens(&self) -> u32 {
        let longest = |texts: &[String]| texts.iter().map(|text| rough_tokens(text)).max().unwrap_or(0);
        match &self.ask {
            Ask::Chat { chat, follow_ups } => {
                chat.rough_prompt_tokens()
                    + follow_ups.iter().map(|text| rough_tokens(text) + FRAME_TOKENS).sum::<u32>()
            }
            Ask::Likelihoods { context, continuations } => rough_tokens(context) + longest(continuations),
            Ask::Embeddings { texts } => longest(texts),
        }
    }

    /// Over all its turns.
    pub fn most_output_tokens(&self) -> u32 {
        match &self.ask {
            Ask::Chat { chat, follow_ups } => chat.max_tokens.saturating_mul(1 + follow_ups.len() as u32),
            Ask::Likelihoods { .. } | Ask::Embeddings { .. } => 1,
        }
    }

    /// Each turn pays for all that came before it.
    pub fn most_usd(&self, price: Price) -> f64 {
        let turns = if let Ask::Chat { follow_ups, .. } = &self.ask { follow_ups.len() as u64 } else { 0 };
        let prompts = u64::from(self.rough_prompt_tokens()) + turns * u64::from(self.rough_context());
        price.of_tokens(prompts, self.most_output_tokens().into())
    }

    pub fn rough_context(&self) -> u32 {
        self.rough_prompt_tokens().saturating_add(self.most_output_tokens())
    }
}

impl Chat {
    /// As [`Question::rough_prompt_tokens`].
    pub fn rough_prompt_tokens(&self) -> u32 {
        let tools = self.tools.iter().map(|tool| {
            rough_tokens(&tool.description) + rough_tokens(&tool.parameters.to_string()) + 4 * FRAME_TOKENS
        });
        let texts = self.messages.iter().flat_map(|message| {
            message.tool_calls.iter().map(|call| &call.arguments).chain([&message.content])
        });
        texts.map(|text| rough_tokens(text) + FRAME_TOKENS).chain(tools).sum()
    }
}

/// Many tokenizers give each digit and sign a token, and a small one spells other scripts byte by byte.
pub fn rough_tokens(text: &str) -> u32 {
    let letters = text.bytes().filter(|byte| byte.is_ascii_alphabetic() || *byte == b' ').count();
    (letters / 3 + (text.len() - letters)) as u32
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Answer {
    pub id: SampleId,
    /// [`Question::key`].
    pub question: Digest,
    /// `None` for an endpoint.
    pub machine: Option<MachineId>,
    /// By the controller's clock.
    pub at: Timestamp,
    pub reply: Result<Reply, Unanswered>,
    pub cost_usd: Option<f64>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Unanswered {
    /// Every try failed. A later sweep asks again.
    Failed(String),
    /// It does not fit the model's context, or the runtime cannot do what it asks.
    Unsupported(String),
    /// The sweep ended first, or only stored answers were wanted. This is never stored.
    NotAsked,
}

impl std::fmt::Display for Unanswered {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Failed(cause) | Self::Unsupported(cause) => formatter.write_str(cause),
            Self::NotAsked => formatter.write_str("not asked yet"),
        }
    }
}
