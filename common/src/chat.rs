//! What a model is asked and what it says, in no provider's words.

use crate::Billing;
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// Its JSON is hashed into an answer's key, so a new field must be left out while it has its default.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Chat {
    /// The last is the user's, or a tool's result.
    pub messages: Vec<Message>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub tools: Vec<Tool>,
    /// Reasoning included.
    pub max_tokens: u32,
    pub sampling: Sampling,
    pub thinking: Thinking,
    /// Asks for each generated token's likeliest rivals, where the server has them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub top_logprobs: Option<u8>,
}

impl Chat {
    pub fn of_prompt(prompt: impl Into<String>, max_tokens: u32) -> Self {
        Self { messages: vec![Message::new(Role::User, prompt)], max_tokens, ..Self::default() }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Message {
    pub role: Role,
    pub content: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tool_calls: Vec<ToolCall>,
    /// The call that a tool's message answers.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tool_call_id: Option<String>,
}

impl Message {
    pub fn new(role: Role, content: impl Into<String>) -> Self {
        Self { role, content: content.into(), tool_calls: Vec::new(), tool_call_id: None }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    System,
    User,
    Assistant,
    Tool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Tool {
    pub name: String,
    #[serde(default)]
    pub description: String,
    /// A JSON Schema.
    pub parameters: Value,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct ToolCall {
    pub id: String,
    pub name: String,
    /// As the model wrote them, which need not be JSON.
    pub arguments: String,
}

/// The default is greedy.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Sampling {
    pub temperature: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub top_p: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub seed: Option<u32>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub stop: Vec<String>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Thinking {
    /// A model that cannot stop reasoning does as little as it can.
    #[default]
    Off,
    /// At the model's own default effort.
    On,
    Low,
    Medium,
    High,
}

impl Thinking {
    pub const ALL: [Self; 5] = [Self::Off, Self::On, Self::Low, Self::Medium, Self::High];

    /// What a token limit gains, so that reasoning does not crowd out the answer.
    pub fn allowance(self) -> u32 {
        match self {
            Self::Off => 0,
            Self::Low => 2048,
            Self::On | Self::Medium => 8192,
            Self::High => 24_576,
        }
    }
}

impl std::fmt::Display for Thinking {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(formatter)
    }
}

impl std::str::FromStr for Thinking {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.trim().to_lowercase().as_str() {
            "true" | "yes" => Ok(Self::On),
            "false" | "no" => Ok(Self::Off),
            word => Self::ALL
                .into_iter()
                .find(|thinking| thinking.to_string() == word)
                .ok_or_else(|| format!("`{text}` is not off, on, low, medium or high")),
        }
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Reply {
    pub text: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub reasoning: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub tool_calls: Vec<ToolCall>,
    /// What the model said before each follow-up.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub earlier: Vec<String>,
    /// The token limit ended it.
    pub is_truncated: bool,
    /// Of all its turns.
    pub usage: Usage,
    /// Of requests that only checked it. They are paid for too.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub overhead: Option<Usage>,
    pub ttft_ms: Option<f64>,
    pub total_ms: Option<f64>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub logprobs: Vec<TokenLogprobs>,
    /// One for each continuation that was asked about.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub likelihoods: Vec<Likelihood>,
    /// One for each text that was asked about.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub embeddings: Vec<Vec<f32>>,
}

impl Reply {
    pub fn billed(&self) -> Usage {
        self.overhead.into_iter().chain([self.usage]).sum()
    }
}

/// By the server's count.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Usage {
    /// Cached tokens included.
    pub prompt_tokens: Option<u64>,
    pub cached_tokens: Option<u64>,
    /// Reasoning included.
    pub output_tokens: Option<u64>,
    pub reasoning_tokens: Option<u64>,
    #[serde(skip_serializing_if = "Billing::is_plain")]
    pub billing: Billing,
    /// In a sum, the most prompt tokens of one request, by which a price may rise.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub longest_prompt: Option<u64>,
}

impl std::iter::Sum for Usage {
    fn sum<Usages: Iterator<Item = Self>>(usages: Usages) -> Self {
        let add =
            |one: Option<u64>, other: Option<u64>| one.into_iter().chain(other).reduce(u64::saturating_add);
        usages.fold(Self::default(), |sum, next| Self {
            prompt_tokens: add(sum.prompt_tokens, next.prompt_tokens),
            cached_tokens: add(sum.cached_tokens, next.cached_tokens),
            output_tokens: add(sum.output_tokens, next.output_tokens),
            reasoning_tokens: add(sum.reasoning_tokens, next.reasoning_tokens),
            billing: sum.billing.plus(next.billing),
            longest_prompt: sum.longest_prompt.max(next.longest_prompt.or(next.prompt_tokens)),
        })
    }
}

impl From<&crate::Timing> for Usage {
    fn from(timing: &crate::Timing) -> Self {
        Self {
            prompt_tokens: timing.prompt_tokens.map(u64::from),
            cached_tokens: timing.cached_tokens.map(u64::from),
            output_tokens: timing.output_tokens.map(u64::from),
            reasoning_tokens: timing.reasoning_tokens.map(u64::from),
            billing: timing.billing,
            longest_prompt: None,
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TokenLogprobs {
    pub token: String,
    pub logprob: f64,
    /// The likeliest tokens at this place, each with its logprob.
    pub top: Vec<(String, f64)>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Likelihood {
    /// Summed over the continuation's tokens.
    pub logprob: f64,
    pub tokens: u32,
    /// Whether greedy decoding would have written it.
    pub is_greedy: bool,
}
