//! OpenAI's API on a loopback port, for one run of one harness. Keys, the model's name, token caps, the budget
//! and log-likelihoods are handled here once, whatever serves the model.

mod chat;
mod completions;
mod ledger;
#[cfg(test)]
mod tests;
mod tokenizer;
mod wire;

pub(crate) use ledger::{Ledger, unanswered_because};

use crate::Error;
use axum::extract::{DefaultBodyLimit, Request, State};
use axum::http::{StatusCode, header};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use llmfleet_common::{Budget, Reply, Sha256, Thinking};
use llmfleet_inference::{Client, Dialect, Target};
use serde_json::json;
use std::net::Ipv4Addr;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use tokio::net::TcpListener;
use tokio::sync::{Notify, OnceCell, Semaphore};
use tokio::task::JoinSet;

const MOST_REQUEST_BYTES: usize = 64 << 20;
/// This many failures in a row are the server's fault, and not the items'.
const MOST_FAILURES: usize = 8;

/// What a harness is pointed at.
#[derive(Clone)]
pub struct Model {
    pub target: Target,
    /// Requests at once.
    pub slots: u32,
    /// Of each request.
    pub context: u32,
    /// `None` where it has no price.
    pub budget: Option<Budget>,
}

impl Model {
    pub(crate) fn tokenizes(&self) -> bool {
        self.target.dialect == Dialect::LlamaCpp
    }
}

#[derive(Default)]
pub(crate) struct Rules {
    /// In place of each request's.
    pub max_tokens: Option<u32>,
    pub thinking: Thinking,
    /// An item is then a whole conversation, and filling the context is the model's own doing.
    pub is_agentic: bool,
}

/// It stops when dropped.
pub(crate) struct Gateway {
    /// With its `/v1`.
    pub url: String,
    pub token: String,
    shared: Arc<Shared>,
    _serving: JoinSet<std::io::Result<()>>,
}

struct Shared {
    client: Client,
    model: Model,
    rules: Rules,
    /// Of the whole header. Comparing hashes tells a guesser nothing by its timing.
    authorization: Sha256,
    slots: Semaphore,
    ledger: Mutex<Ledger>,
    halt: Mutex<Option<Error>>,
    halting: Notify,
    start_tokens: OnceCell<Vec<u32>>,
}

/// An error in OpenAI's shape.
struct Refusal(StatusCode, String);

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        (self.0, Json(json!({"error": {"message": self.1, "type": "invalid_request_error"}}))).into_response()
    }
}

impl Gateway {
    pub(crate) async fn open(model: Model, rules: Rules) -> Result<Self, Error> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await.map_err(Error::Loopback)?;
        let url = format!("http://{}/v1", listener.local_addr().map_err(Error::Loopback)?);
        let token = uuid::Uuid::new_v4().simple().to_string();
        let shared = Arc::new(Shared {
            client: Client::new(model.target.clone())?.with_budget(model.budget.clone()),
            authorization: Sha256::of(format!("Bearer {token}")),
            slots: Semaphore::new(model.slots as usize),
            model,
            rules,
            ledger: Mutex::default(),
            halt: Mutex::default(),
            halting: Notify::new(),
            start_tokens: OnceCell::new(),
        });
        let router = Router::new()
            .route("/v1/chat/completions", post(chat::complete))
            .route("/v1/completions", post(completions::complete))
            .route("/tokenizer_info", get(tokenizer::info))
            .route("/tokenize", post(tokenizer::tokenize))
            .route("/detokenize", post(tokenizer::detokenize))
            .layer(DefaultBodyLimit::max(MOST_REQUEST_BYTES))
            .layer(from_fn_with_state(shared.clone(), admit))
            .with_state(shared.clone());
        let mut serving = JoinSet::new();
        serving.spawn(axum::serve(listener, router).into_future());
        Ok(Self { url, token, shared, _serving: serving })
    }

    /// Returns once going on would be a waste. Some harnesses would try a request again for ever.
    pub(crate) async fn halted(&self) -> Error {
        loop {
            self.shared.halting.notified().await;
            if let Some(error) = locked(&self.shared.halt).take() {
                return error;
            }
        }
    }

    /// The requests that were answered, and whether the model is at work on one.
    pub(crate) fn activity(&self) -> (u64, bool) {
        (self.ledger().answered, self.shared.slots.available_permits() < self.shared.model.slots as usize)
    }

    pub(crate) fn ledger(&self) -> MutexGuard<'_, Ledger> {
        locked(&self.shared.ledger)
    }
}

fn locked<Value>(mutex: &Mutex<Value>) -> MutexGuard<'_, Value> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Any user of this machine can reach the port.
async fn admit(State(shared): State<Arc<Shared>>, request: Request, next: Next) -> Response {
    let given = request.headers().get(header::AUTHORIZATION).map(|value| Sha256::of(value.as_bytes()));
    if given.as_ref() != Some(&shared.authorization) {
        return Refusal(StatusCode::UNAUTHORIZED, "the token is not this run's".into()).into_response();
    }
    let _slot = shared.slots.acquire().await;
    let asked = format!("{} {}", request.method(), request.uri().path());
    let response = next.run(request).await;
    // A harness would score an item that the gateway could not even read.
    if response.status().is_client_error() && response.status() != StatusCode::BAD_REQUEST {
        shared.halt(Error::Requests(format!("the gateway answered {asked} with {}", response.status())));
    }
    response
}

impl Shared {
    fn halt(&self, error: Error) -> Refusal {
        let refusal = Refusal(StatusCode::BAD_REQUEST, error.to_string());
        locked(&self.halt).get_or_insert(error);
        self.halting.notify_one();
        refusal
    }

    fn halt_on(&self, error: llmfleet_inference::Error) -> Refusal {
        self.halt(ledger::error_of(error.unanswered()))
    }

    /// Where a request has failed, the harness gets a text by which the item is found again, so that one failure
    /// does not lose the whole task.
    fn note(&self, reply: llmfleet_inference::Result<Reply>) -> Result<Reply, Refusal> {
        let mut ledger = locked(&self.ledger);
        match reply {
            Ok(reply) => {
                ledger.add(&reply);
                Ok(reply)
            }
            Err(llmfleet_inference::Error::OverBudget) => Err(self.halt(Error::OverBudget)),
            Err(error) if self.rules.is_agentic && error.beyond_context().is_some() => Err(Refusal(
                StatusCode::BAD_REQUEST,
                "this model's maximum context length is exceeded".into(),
            )),
            Err(error) if self.rules.is_agentic || ledger.failures_in_a_row + 1 >= MOST_FAILURES => {
                Err(self.halt_on(error))
            }
            Err(error) => Ok(Reply { text: ledger.fail(error.unanswered()), ..Reply::default() }),
        }
    }
}
