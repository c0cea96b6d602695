//! A registry entry, after defaults and paths have been filled in.

use crate::{Price, Sha256};
use serde::{Deserialize, Serialize};
use std::{collections::BTreeMap, fmt, path::PathBuf};
use url::{Host, Position, Url};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Variant {
    pub key: String,
    pub model_id: String,
    pub family: String,
    /// `dense` or `moe`, where the registry says.
    pub architecture: Option<String>,
    pub params_total_b: Option<f64>,
    pub params_active_b: Option<f64>,
    pub format: Format,
    /// The one runtime that can serve it. `None` leaves the choice to the plan, then to the machine.
    pub runtime: Option<String>,
    pub quant: String,
    pub tier: String,
    pub approx_size_gb: Option<f64>,
    pub notes: Option<String>,
    pub source: Source,
    /// The hash that the weights must have: the file's, or that of the manifest of several.
    pub sha256: Option<Sha256>,
    #[serde(default)]
    pub company: Option<String>,
    #[serde(default)]
    pub launch_date: Option<jiff::civil::Date>,
    /// From the table of prices, for an endpoint.
    #[serde(default)]
    pub price: Option<Price>,
}

impl Variant {
    pub fn endpoint(&self) -> Option<&Endpoint> {
        if let Source::Endpoint(endpoint) = &self.source { Some(endpoint) } else { None }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Format {
    Gguf,
    Mlx,
    /// A Transformers folder, as vLLM and SGLang load it.
    Safetensors,
    Api,
}

impl Format {
    /// Whether the weights are safetensors beside a `config.json`.
    pub fn is_folder(self) -> bool {
        matches!(self, Self::Mlx | Self::Safetensors)
    }
}

impl fmt::Display for Format {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Gguf => "gguf",
            Self::Mlx => "mlx",
            Self::Safetensors => "safetensors",
            Self::Api => "api",
        })
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[expect(
    clippy::large_enum_variant,
    reason = "a registry has few variants, and callers match on the endpoint"
)]
pub enum Source {
    /// An absolute path: a GGUF file, the first shard of one, or a folder of safetensors.
    File {
        path: PathBuf,
    },
    /// A Hugging Face repository. Where `path` exists it is used as it is; otherwise its file name picks
    /// among several matches of `pattern`.
    Hub {
        repo: String,
        revision: Option<String>,
        pattern: Option<String>,
        path: Option<PathBuf>,
    },
    Url {
        url: String,
    },
    Ollama {
        tag: String,
    },
    /// Converted from the repository's safetensors and quantized to the variant's `quant`.
    Build {
        repo: String,
        revision: Option<String>,
    },
    Endpoint(Endpoint),
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Endpoint {
    /// The API's root, such as `https://api.openai.com/v1`. It holds no credentials and no query.
    pub url: String,
    pub model: String,
    /// The variable that holds the key, on the machine that makes the call.
    pub key_env: Option<String>,
    /// A name in the table of providers. `None` is any OpenAI-compatible server.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub provider: Option<String>,
    /// Azure's `api-version`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub api_version: Option<String>,
    /// The region that AWS credentials sign for, where the host does not name it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub region: Option<String>,
    /// Merged into each request's body. A null removes a field.
    #[serde(skip_serializing_if = "serde_json::Map::is_empty")]
    pub params: serde_json::Map<String, serde_json::Value>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub headers: BTreeMap<String, String>,
    /// For each header whose value is a secret, the variable that holds it.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub header_env: BTreeMap<String, String>,
    /// PEM certificates to trust beside the system's, on the machine that makes the call.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ca_file: Option<PathBuf>,
    /// In place of the environment's. It holds no credentials.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub proxy: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub requests_per_minute: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tokens_per_minute: Option<u32>,
}

impl Endpoint {
    /// Whether it is a provider's service, which charges, and not a server of the user's.
    pub fn is_hosted(&self) -> bool {
        !self.is_loopback() && self.key_variable().is_some()
    }

    pub const OPENAI_HOST: &str = "api.openai.com";
    pub const OPENAI_KEY_VARIABLE: &str = "OPENAI_API_KEY";

    /// The host, with its port where that is not the scheme's own.
    pub fn host(&self) -> String {
        Url::parse(&self.url)
            .map(|url| url[Position::BeforeHost..Position::AfterPort].into())
            .unwrap_or_default()
    }

    pub fn is_loopback(&self) -> bool {
        Url::parse(&self.url).is_ok_and(|url| match url.host() {
            Some(Host::Domain(name)) => name == "localhost",
            Some(Host::Ipv4(address)) => address.is_loopback() || address.is_unspecified(),
            Some(Host::Ipv6(address)) => address.is_loopback() || address.is_unspecified(),
            None => false,
        })
    }

    /// What its results are results of.
    pub fn identity(&self) -> String {
        let params =
            (!self.params.is_empty()).then(|| serde_json::Value::from(self.params.clone()).to_string());
        let parts = [&self.url, &self.model].into_iter().chain(&self.provider).chain(&params);
        parts.map(String::as_str).collect::<Vec<_>>().join(" ")
    }

    /// Whether only a machine that has its secrets can call it.
    pub fn has_secrets(&self) -> bool {
        self.key_variable().is_some() || !self.header_env.is_empty()
    }

    /// The variable that holds its key, if it takes one.
    pub fn key_variable(&self) -> Option<&str> {
        let is_openai = self.url.starts_with("https://") && self.host() == Self::OPENAI_HOST;
        self.key_env.as_deref().or(is_openai.then_some(Self::OPENAI_KEY_VARIABLE))
    }
}
