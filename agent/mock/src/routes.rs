//! The routes of an OpenAI-compatible server, of llama-server and of Ollama, over one scripted model.

use crate::answer::{self, Api};
use crate::{Behavior, Fault, Seen};
use axum::extract::{DefaultBodyLimit, State};
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::{get, post};
use axum::{Json, Router, serve::ListenerExt};
use serde_json::{Value, json};
use std::sync::{Arc, Mutex};

pub(crate) struct Model {
    behavior: Behavior,
    pub(crate) seen: Mutex<Vec<Seen>>,
    /// Earlier prompts, whose prefixes are read at no cost.
    cache: Mutex<Vec<Vec<u32>>>,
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
            post(move |State(model): Shared, headers: HeaderMap, Json(body): Json<Value>| async move {
                model.generate(api, &headers, body)
            })
        };
        Router::new()
            .route("/v1/chat/completions", generate(Api::OpenAi))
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

    fn generate(&self, api: Api, headers: &HeaderMap, body: Value) -> Response {
        let behavior = &self.behavior;
        let mut prompt = self.prompt(&body);
        prompt.truncate(behavior.truncate_at.unwrap_or(u32::MAX) as usize);
        let limits = ["/max_tokens", "/max_completion_tokens", "/n_predict", "/options/num_predict"];
        let max_tokens = limits.iter().find_map(|place| body.pointer(place)?.as_u64()).unwrap_or(16) as u32;
        let prompt_tokens = prompt.len() as u32;
        let fault = behavior.fault.clone().filter(|_| prompt_tokens >= behavior.fault_from_prompt_tokens);

        let mut log = self.seen.lock().unwrap();
        let stop_at = behavior.stop_at.iter().cycle().nth(log.len()).copied().unwrap_or(u32::MAX);
        let limit = if matches!(fault, Some(Fault::IgnoresLimit)) { 1 << 20 } else { max_tokens };
        let seen = Seen {
            authorization: headers
                .get(header::AUTHORIZATION)
                .and_then(|value| value.to_str().ok())
                .map(Into::into),
            prompt_tokens,
            cached_tokens: if body["cache_prompt"] == false { 0 } else { self.read_cache(api, prompt) },
            max_tokens,
            output_tokens: limit.min(stop_at),
            body,
        };
        log.push(seen.clone());

        match (self.refusal(&seen), fault) {
            (Some((status, message)), _) | (None, Some(Fault::Status(status, message))) => {
                let status = StatusCode::from_u16(status).expect("a valid status");
                (status, Json(json!({"error": {"message": message}}))).into_response()
            }
            (None, Some(Fault::Redirect(url))) => Redirect::temporary(&url).into_response(),
            (None, Some(Fault::Replay(pieces))) => answer::replay(pieces).into_response(),
            (None, fault) => answer::stream(api, behavior, &seen, fault).into_response(),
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
        self.behavior.apply_template(body["messages"][0]["content"].as_str().unwrap_or_default())
    }

    fn read_cache(&self, api: Api, prompt: Vec<u32>) -> u32 {
        let mut cache = self.cache.lock().unwrap();
        let shared = |earlier: &Vec<u32>| earlier.iter().zip(&prompt).take_while(|(a, b)| a == b).count();
        let cached = cache.iter().map(shared).max().unwrap_or(0);
        // Ollama has one slot.
        if api == Api::Ollama {
            cache.clear();
        }
        cache.push(prompt);
        cached as u32
    }

    fn refusal(&self, seen: &Seen) -> Option<(u16, String)> {
        let Behavior { key, rejects, context, .. } = &self.behavior;
        let given = seen.authorization.as_deref().and_then(|value| value.strip_prefix("Bearer "));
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
