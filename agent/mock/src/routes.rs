//! The routes of every API, over one scripted model.

use crate::api::Api;
use crate::script::texts_in;
use crate::{Asked, Behavior, Fault, Said, Seen, answer};
use axum::extract::{DefaultBodyLimit, State};
use axum::http::{HeaderMap, StatusCode, Uri, header};
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::{get, post};
use axum::{Json, Router, serve::ListenerExt};
use serde_json::{Value, json};
use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

pub(crate) struct Model {
    behavior: Behavior,
    pub(crate) seen: Mutex<Vec<Seen>>,
    /// Earlier prompts, whose prefixes are read at no cost.
    cache: Mutex<BTreeSet<Vec<u32>>>,
}

type Shared = State<Arc<Model>>;

/// Serves until `stop` completes.
pub(crate) fn serve(listener: std::net::TcpListener, router: Router, stop: impl Future<Output = ()>) {
    listener.set_nonblocking(true).expect("a socket can be made non-blocking");
    let runtime =
        tokio::runtime::Builder::new_current_thread().enable_all().build().expect("a runtime starts");
    runtime.block_on(async {
        let listener = tokio::net::TcpListener::from_std(listener).expect("a runtime takes a socket");
        let listener = listener.tap_io(|stream| drop(stream.set_nodelay(true)));
        tokio::select! {
            served = axum::serve(listener, router) => served.expect("the mock serves"),
            () = stop => {}
        }
    });
}

impl Model {
    pub(crate) fn new(behavior: Behavior) -> Arc<Self> {
        Arc::new(Self { behavior, seen: Mutex::default(), cache: Mutex::default() })
    }

    pub(crate) fn router(self: Arc<Self>) -> Router {
        let generate = |api| {
            post(
                move |State(model): Shared, uri: Uri, headers: HeaderMap, Json(body): Json<Value>| async move {
                    model.generate(api, &uri, headers, body)
                },
            )
        };
        Router::new()
            .route("/v1/chat/completions", generate(Api::OpenAi))
            .route("/v1/completions", generate(Api::Completions))
            .route("/v1/messages", generate(Api::Anthropic))
            .route("/v1beta/models/{model}", generate(Api::Gemini))
            .route("/v2/chat", generate(Api::Cohere))
            .route("/model/{model}/converse-stream", generate(Api::Bedrock))
            .route("/v1/embeddings", post(embed))
            .route("/embeddings", post(embed))
            .route("/completion", generate(Api::LlamaCpp))
            .route("/api/chat", generate(Api::Ollama))
            .route("/api/generate", generate(Api::Ollama))
            .route("/v1/models", get(Json(json!({"object": "list", "data": [{"id": "mock"}]}))))
            .route("/health", get(Json(json!({"status": "ok"}))))
            .route("/tokenize", post(tokenize))
            .route("/apply-template", post(apply_template))
            .layer(DefaultBodyLimit::disable())
            .with_state(self)
    }

    fn generate(&self, api: Api, uri: &Uri, headers: HeaderMap, body: Value) -> Response {
        let behavior = &self.behavior;
        let mut prompt = self.prompt(&body);
        prompt.truncate(behavior.truncate_at.unwrap_or(u32::MAX) as usize);
        let limits = [
            "/max_tokens",
            "/max_completion_tokens",
            "/n_predict",
            "/options/num_predict",
            "/generationConfig/maxOutputTokens",
            "/inferenceConfig/maxTokens",
        ];
        let max_tokens = limits.iter().find_map(|place| body.pointer(place)?.as_u64()).unwrap_or(16) as u32;
        let prompt_tokens = prompt.len() as u32;
        let fault = behavior.fault.clone().filter(|_| prompt_tokens >= behavior.fault_from_prompt_tokens);

        let mut log = self.seen.lock().unwrap();
        let stop_at = behavior.stop_at.iter().cycle().nth(log.len()).copied().unwrap_or(u32::MAX);
        let limit = if matches!(fault, Some(Fault::IgnoresLimit)) { 1 << 20 } else { max_tokens };
        let asked = Asked { body: &body, texts: texts_in(&body), number: log.len() };
        let said = behavior.script.as_ref().map(|script| script.0(&asked));
        let pieces = said.as_ref().map(Said::pieces);
        let stop_at = pieces.as_ref().map_or(stop_at, |pieces| stop_at.min(pieces.len() as u32));
        let seen = Seen {
            path: uri.to_string(),
            authorization: headers
                .get(header::AUTHORIZATION)
                .and_then(|value| value.to_str().ok())
                .map(Into::into),
            prompt_tokens,
            cached_tokens: if body["cache_prompt"] == false { 0 } else { self.read_cache(api, prompt) },
            max_tokens,
            output_tokens: limit.min(stop_at),
            headers,
            body,
        };
        log.push(seen.clone());

        let Said { refusal, retry_after, .. } = said.unwrap_or_default();
        match (self.refusal(&seen).or(refusal), fault) {
            (Some((status, message)), _) | (None, Some(Fault::Status(status, message))) => {
                let status = StatusCode::from_u16(status).expect("a valid status");
                let wait = retry_after.map(|wait| [(header::RETRY_AFTER, wait)]);
                (status, wait, Json(json!({"error": {"message": message}}))).into_response()
            }
            (None, Some(Fault::Redirect(url))) => Redirect::temporary(&url).into_response(),
            (None, Some(Fault::Replay(pieces))) => answer::replay(pieces).into_response(),
            (None, fault) => answer::stream(api, behavior, &seen, pieces, fault).into_response(),
        }
    }

    fn prompt(&self, body: &Value) -> Vec<u32> {
        match &body["prompt"] {
            Value::String(text) => self.behavior.tokenize(text),
            Value::Array(ids) => ids.iter().filter_map(Value::as_u64).map(|id| id as u32).collect(),
            _ => self.behavior.tokenize(&self.templated(body)),
        }
    }

    fn templated(&self, body: &Value) -> String {
        self.behavior.apply_template(&texts_in(body).join("\n"))
    }

    fn read_cache(&self, api: Api, prompt: Vec<u32>) -> u32 {
        let mut cache = self.cache.lock().unwrap();
        let shared = |earlier: &Vec<u32>| earlier.iter().zip(&prompt).take_while(|(a, b)| a == b).count();
        // In sorted order, a neighbour shares the longest prefix.
        let (before, after) =
            (cache.range::<Vec<u32>, _>(..&prompt).next_back(), cache.range::<Vec<u32>, _>(&prompt..).next());
        let cached = before.into_iter().chain(after).map(shared).max().unwrap_or(0);
        // Ollama has one slot.
        if api == Api::Ollama {
            cache.clear();
        }
        cache.insert(prompt);
        cached as u32
    }

    fn refusal(&self, seen: &Seen) -> Option<(u16, String)> {
        let Behavior { key, rejects, context, .. } = &self.behavior;
        let names = ["x-api-key", "x-goog-api-key", "api-key"];
        let bearer = seen.authorization.as_deref().and_then(|value| value.strip_prefix("Bearer "));
        let given = bearer.or_else(|| names.iter().find_map(|name| seen.headers.get(*name)?.to_str().ok()));
        if key.is_some() && given != key.as_deref() {
            return Some((401, format!("Incorrect API key provided: {}", given.unwrap_or_default())));
        }
        if let Some(field) = rejects.iter().find(|&field| seen.body.get(field).is_some()) {
            return Some((400, format!("Unsupported parameter: '{field}'")));
        }
        let too_long = seen.prompt_tokens + seen.max_tokens > *context;
        too_long.then(|| (400, format!("This model's maximum context length is {context} tokens.")))
    }
}

async fn tokenize(State(model): Shared, Json(body): Json<Value>) -> Json<Value> {
    Json(json!({"tokens": model.behavior.tokenize(body["content"].as_str().unwrap_or_default())}))
}

async fn apply_template(State(model): Shared, Json(body): Json<Value>) -> Json<Value> {
    Json(json!({"prompt": model.templated(&body)}))
}

/// Counts of words, so that texts which share words are near each other.
async fn embed(State(model): Shared, Json(body): Json<Value>) -> Json<Value> {
    let tokens = |text: &Value| model.behavior.tokenize(&text.as_str().unwrap_or_default().to_lowercase());
    let texts: Vec<_> = body["input"].as_array().into_iter().flatten().map(tokens).collect();
    let item = |(index, tokens): (usize, &Vec<u32>)| {
        let mut counts = vec![0.0; 251];
        tokens.iter().for_each(|token| counts[*token as usize % 251] += 1.0);
        json!({"index": index, "embedding": counts})
    };
    let data: Vec<_> = texts.iter().enumerate().map(item).collect();
    Json(json!({"data": data, "usage": {"prompt_tokens": texts.iter().map(Vec::len).sum::<usize>()}}))
}
