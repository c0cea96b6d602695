//! vLLM's tokenizer routes, with which lm-eval needs no tokenizer but the model's own.

use super::{Refusal, Shared};
use crate::Error;
use axum::Json;
use axum::extract::State;
use llmfleet_inference::Result as Answered;
use serde::{Deserialize, Serialize};
use std::sync::Arc;

#[derive(Serialize, Deserialize)]
pub(super) struct Text {
    prompt: String,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Tokens {
    tokens: Vec<u32>,
}

/// As llama-server's `/props` has them too.
#[derive(Serialize, Deserialize)]
pub(super) struct SpecialTokens {
    bos_token: Option<String>,
    eos_token: Option<String>,
}

pub(super) async fn info(State(shared): State<Arc<Shared>>) -> Result<Json<SpecialTokens>, Refusal> {
    let target = &shared.model.target;
    let ask = async {
        let request = reqwest::Client::builder().no_proxy().build()?.get(format!("{}/props", target.url));
        let request = target.api_key.iter().fold(request, |request, key| request.bearer_auth(key));
        request.send().await?.error_for_status()?.json::<SpecialTokens>().await
    };
    let special = ask.await.map_err(|cause| shared.halt(Error::Requests(cause.to_string())))?;
    let [bos_token, eos_token] =
        [special.bos_token, special.eos_token].map(|token| token.filter(|it| !it.is_empty()));
    Ok(Json(SpecialTokens { bos_token, eos_token }))
}

pub(super) async fn tokenize(
    State(shared): State<Arc<Shared>>,
    Json(text): Json<Text>,
) -> Result<Json<Tokens>, Refusal> {
    let tokens = shared.client.tokenize(&text.prompt, false).await.map_err(|error| shared.halt_on(error))?;
    Ok(Json(Tokens { tokens }))
}

pub(super) async fn detokenize(
    State(shared): State<Arc<Shared>>,
    Json(ids): Json<Tokens>,
) -> Result<Json<Text>, Refusal> {
    let prompt = shared.client.detokenize(&ids.tokens).await.map_err(|error| shared.halt_on(error))?;
    Ok(Json(Text { prompt }))
}

impl Shared {
    /// lm-eval sends no start token, and a model that was trained with one, such as Gemma, is lost without it.
    pub(super) async fn with_start(&self, tokens: Vec<u32>) -> Answered<Vec<u32>> {
        let start = self.start_tokens.get_or_try_init(|| self.client.tokenize("", true)).await?;
        Ok(if tokens.starts_with(start) { tokens } else { [&start[..], &tokens].concat() })
    }
}
