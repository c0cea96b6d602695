//! The fields that chats and completions share.

use super::Rules;
use llmfleet_common::{Chat, Reply, Sampling, Usage};
use serde::Deserialize;
use serde_json::json;

/// Where neither the plan nor the harness sets a cap.
const USUAL_MAX_TOKENS: u32 = 4096;

/// A field that takes one value or a list.
#[derive(Deserialize)]
#[serde(untagged)]
pub(super) enum OneOrMany<Value> {
    One(Value),
    Many(Vec<Value>),
}

impl<Value> OneOrMany<Value> {
    pub(super) fn into_list(self) -> Vec<Value> {
        match self {
            Self::One(one) => vec![one],
            Self::Many(many) => many,
        }
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Generation {
    max_tokens: Option<u32>,
    max_completion_tokens: Option<u32>,
    temperature: Option<f64>,
    top_p: Option<f64>,
    seed: Option<u32>,
    stop: Option<OneOrMany<String>>,
}

impl Generation {
    pub(super) fn into_chat(self, rules: &Rules) -> Chat {
        let mut stop = self.stop.map(OneOrMany::into_list).unwrap_or_default();
        stop.retain(|text| !text.is_empty());
        let Self { temperature, top_p, seed, .. } = self;
        Chat {
            max_tokens: rules
                .max_tokens
                .or(self.max_completion_tokens)
                .or(self.max_tokens)
                .unwrap_or(USUAL_MAX_TOKENS),
            sampling: Sampling { temperature: temperature.unwrap_or(0.0), top_p, seed, stop },
            ..Default::default()
        }
    }
}

/// With zeros where the server did not count, since OpenAI's clients need numbers. What is stored has none.
pub(super) fn usage_json(replies: &[Reply]) -> serde_json::Value {
    let usage: Usage = replies.iter().map(|reply| reply.usage).sum();
    let (prompt, output) = (usage.prompt_tokens.unwrap_or(0), usage.output_tokens.unwrap_or(0));
    json!({"prompt_tokens": prompt, "completion_tokens": output, "total_tokens": prompt + output})
}

pub(super) fn finish_reason(reply: &Reply) -> &'static str {
    match reply {
        Reply { is_truncated: true, .. } => "length",
        Reply { tool_calls, .. } if !tool_calls.is_empty() => "tool_calls",
        _ => "stop",
    }
}
