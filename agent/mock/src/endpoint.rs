//! A mock on a loopback port of this process.

use crate::Behavior;
use crate::routes::{Model, serve};
use serde_json::Value;
use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::sync::Arc;
use tokio::sync::oneshot;

/// Speaks OpenAI's and Anthropic's APIs under [`Self::url`], Gemini's under `/v1beta`, Cohere's under `/v2`, and
/// llama-server's, Ollama's and Bedrock's under [`Self::root`]. It has a thread of its own, so a test may block,
/// and it stops when dropped.
pub struct MockEndpoint {
    address: SocketAddr,
    model: Arc<Model>,
    _stop: oneshot::Sender<()>,
}

/// One request to generate, and the truth about it.
#[derive(Debug, Clone)]
pub struct Seen {
    /// With its query.
    pub path: String,
    pub headers: axum::http::HeaderMap,
    pub body: Value,
    pub authorization: Option<String>,
    pub prompt_tokens: u32,
    pub cached_tokens: u32,
    pub max_tokens: u32,
    pub output_tokens: u32,
}

impl MockEndpoint {
    pub fn start(behavior: Behavior) -> Self {
        Self::on_port(0, behavior)
    }

    pub fn on_port(port: u16, behavior: Behavior) -> Self {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).expect("a loopback port is free");
        let address = listener.local_addr().expect("a bound socket has an address");
        let (model, (stop, stopped)) = (Model::new(behavior), oneshot::channel());
        let router = model.clone().router();
        std::thread::spawn(move || serve(listener, router, async { drop(stopped.await) }));
        Self { address, model, _stop: stop }
    }

    pub fn root(&self) -> String {
        format!("http://{}", self.address)
    }

    pub fn url(&self) -> String {
        format!("{}/v1", self.root())
    }

    pub fn requests(&self) -> Vec<Seen> {
        self.model.seen.lock().unwrap().clone()
    }
}
