//! A server to talk to.

#[derive(Clone)]
pub struct Target {
    /// The server's root for llama.cpp and Ollama; the API's root, with its `/v1`, for the others.
    pub url: String,
    pub dialect: Dialect,
    pub model: String,
    pub api_key: Option<String>,
    /// The context that we started the server with.
    pub context: Option<u32>,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Dialect {
    /// Any OpenAI-compatible endpoint.
    OpenAi,
    /// An OpenAI-compatible server that we started. Each request carries `fields` too.
    Served { fields: serde_json::Map<String, serde_json::Value> },
    /// A `llama-server` that we started.
    LlamaCpp,
    /// An Ollama that we started. Each request repeats the `options` of the load, or Ollama loads again.
    Ollama { options: serde_json::Map<String, serde_json::Value> },
}
