//! A server to talk to.

use crate::{Error, Result};
use llmfleet_common::{Endpoint, LLAMA_CPP, OLLAMA};
use llmfleet_registry::Provider;
use std::{collections::BTreeMap, fmt, sync::Arc};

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
    /// An endpoint, by its provider's rules.
    Remote(Arc<Remote>),
    /// An OpenAI-compatible server that we started. Each request carries `fields` too.
    Served { fields: serde_json::Map<String, serde_json::Value> },
    /// A `llama-server` that we started.
    LlamaCpp,
    /// An Ollama that we started. Each request repeats the `options` of the load, or Ollama loads again.
    Ollama { options: serde_json::Map<String, serde_json::Value> },
}

/// An endpoint, and the secrets other than its key.
#[derive(Clone, Default, PartialEq)]
pub struct Remote {
    pub endpoint: Endpoint,
    pub secret_headers: BTreeMap<String, String>,
    pub aws: Option<AwsCredentials>,
}

#[derive(Clone, PartialEq)]
pub struct AwsCredentials {
    pub access_key_id: String,
    pub secret: String,
    pub session_token: Option<String>,
}

impl fmt::Debug for Remote {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.endpoint.fmt(formatter)
    }
}

impl Dialect {
    pub(crate) fn remote(&self) -> Option<&Remote> {
        if let Self::Remote(remote) = self { Some(remote) } else { None }
    }

    pub(crate) fn provider(&self) -> Result<&'static Provider> {
        let provider = match self {
            Self::OpenAi | Self::Served { .. } => Provider::named(Provider::COMPATIBLE),
            Self::Remote(remote) => Provider::of(&remote.endpoint),
            Self::LlamaCpp => Provider::named(LLAMA_CPP),
            Self::Ollama { .. } => Provider::named(OLLAMA),
        };
        provider.map_err(|unknown| Error::Setup(unknown.to_string()))
    }

    /// Whether we started the server.
    pub(crate) fn is_ours(&self) -> bool {
        !matches!(self, Self::OpenAi | Self::Remote(_))
    }
}

impl Target {
    /// Longest first, since one may hold another.
    pub(crate) fn secrets(&self) -> Vec<&str> {
        let remote = self.dialect.remote();
        let aws = remote.iter().flat_map(|remote| &remote.aws);
        let aws = aws.flat_map(|aws| [&aws.access_key_id, &aws.secret].into_iter().chain(&aws.session_token));
        let headers = remote.iter().flat_map(|remote| remote.secret_headers.values());
        // A server quotes a header's value without its scheme, such as `Bearer`.
        let whole = self.api_key.iter().chain(aws).chain(headers);
        let mut secrets: Vec<_> = whole.filter_map(|secret| secret.rsplit(' ').next()).collect();
        secrets.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
        secrets
    }
}
