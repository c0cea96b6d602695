//! `/v1/completions`, with the prompt's own logprobs in the shape that OpenAI once had.

use super::wire::{Generation, OneOrMany, finish_reason, usage_json};
use super::{Refusal, Shared, locked};
use axum::Json;
use axum::extract::State;
use llmfleet_common::{Reply, Usage};
use llmfleet_inference::{RawPrompt, Result as Answered, ScoredToken};
use serde::Deserialize;
use serde_json::{Map, Value, json};
use std::sync::Arc;

#[derive(Deserialize)]
pub(super) struct Asked {
    prompt: OneOrMany<Prompt>,
    echo: Option<bool>,
    logprobs: Option<u8>,
    /// Ours: for each prompt, the first token whose logprob is wanted. Each one costs a request.
    #[serde(default)]
    score_from: Vec<usize>,
    #[serde(flatten)]
    generation: Generation,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Prompt {
    Text(String),
    Tokens(Vec<u32>),
}

pub(super) async fn complete(
    State(shared): State<Arc<Shared>>,
    Json(asked): Json<Asked>,
) -> Result<Json<Value>, Refusal> {
    let settings = asked.generation.into_chat(&shared.rules);
    let (mut choices, mut replies) = (Vec::new(), Vec::new());
    for (index, prompt) in asked.prompt.into_list().into_iter().enumerate() {
        if let Some(top) = asked.logprobs.filter(|_| asked.echo == Some(true)) {
            let from = asked.score_from.get(index).copied().unwrap_or(1);
            let logprobs = echo(&shared, prompt, from, top).await.map_err(|error| shared.halt_on(error))?;
            choices
                .push(json!({"index": index, "text": "", "logprobs": logprobs, "finish_reason": "length"}));
            continue;
        }
        let prompt = match prompt {
            Prompt::Text(text) => RawPrompt::Text(text),
            Prompt::Tokens(tokens) => {
                RawPrompt::Tokens(shared.with_start(tokens).await.map_err(|error| shared.halt_on(error))?)
            }
        };
        let reply = shared.note(shared.client.complete(&prompt, &settings).await)?;
        choices.push(json!({"index": index, "text": reply.text, "finish_reason": finish_reason(&reply)}));
        replies.push(reply);
    }
    Ok(Json(
        json!({"object": "text_completion", "model": "llmfleet", "choices": choices, "usage": usage_json(&replies)}),
    ))
}

/// One entry for each token of the prompt, and a last one where a generated token would be. Those that were not
/// scored are null.
async fn echo(shared: &Shared, prompt: Prompt, from: usize, top: u8) -> Answered<Value> {
    let given = match prompt {
        Prompt::Text(text) => shared.client.tokenize(&text, false).await?,
        Prompt::Tokens(tokens) => tokens,
    };
    let (length, from) = (given.len(), from.max(1).min(given.len()));
    let tokens = shared.with_start(given).await?;
    let scored = match length - from {
        0 => Vec::new(),
        wanted => shared.client.score_tokens(&tokens, tokens.len() - wanted, top.max(1)).await?,
    };
    let usage =
        Usage { prompt_tokens: Some(tokens.len() as u64), output_tokens: Some(0), ..Usage::default() };
    locked(&shared.ledger).add(&Reply { usage, ..Reply::default() });
    let column = |of: fn(&ScoredToken) -> Value| -> Value {
        std::iter::repeat_n(Value::Null, from).chain(scored.iter().map(of)).chain([Value::Null]).collect()
    };
    Ok(json!({
        "tokens": column(|token| token.text.as_str().into()),
        "token_logprobs": column(|token| token.logprob.into()),
        "top_logprobs": column(rivals),
    }))
}

/// A harness tells a greedy token by its logprob being the largest here.
fn rivals(token: &ScoredToken) -> Value {
    let mut top = Map::new();
    for rival in &token.top {
        let logprob = if rival.id == token.id { token.logprob } else { rival.logprob };
        // Pieces of a character all have the same text.
        top.entry(&rival.text).or_insert(logprob.into());
    }
    top.into()
}
