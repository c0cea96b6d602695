//! A variant's files, pinned before any of them is fetched.

use crate::Sha256;
use serde::{Deserialize, Serialize};
use std::path::PathBuf;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Weights {
    /// Changes whenever the bytes would. It is the file's hash where that is known before fetching, and
    /// otherwise a hash of what describes the files (and of `build`).
    pub id: Sha256,
    /// For GGUF, the file to load comes first.
    pub files: Vec<WeightFile>,
    /// Where `files` are the maker's safetensors: the GGUF type to build from them, such as `Q4_K_M`.
    pub build: Option<String>,
    /// The hash that the registry demands of the weights that run.
    pub required_sha256: Option<Sha256>,
    pub facts: ModelFacts,
}

impl Weights {
    pub fn file_bytes(&self) -> u64 {
        self.files.iter().map(|file| file.bytes).sum()
    }

    pub fn is_split(&self) -> bool {
        self.build.is_none() && self.files.len() > 1
    }

    /// The least memory in which the model runs at `context` tokens with an f16 KV cache.
    pub fn memory_needed(&self, context: u32) -> u64 {
        let kv_bytes = self.facts.kv_bytes_per_token.unwrap_or(0).saturating_mul(context.into());
        self.facts.weight_bytes.saturating_add(kv_bytes)
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct WeightFile {
    /// A relative path without `..`.
    pub name: String,
    pub bytes: u64,
    pub sha256: Option<Sha256>,
    /// What Hugging Face gives for a small file in place of a SHA-256.
    pub git_sha1: Option<String>,
    pub origin: Origin,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Origin {
    Local {
        path: PathBuf,
    },
    Hub {
        repo: String,
        commit: String,
    },
    Url {
        url: String,
        /// The server's `ETag` or `Last-Modified`: all that tells a changed file where no hash is known.
        version: Option<String>,
    },
    Ollama {
        tag: String,
    },
}

/// What the model's header says.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ModelFacts {
    pub architecture: Option<String>,
    /// The file's own type, such as `Q4_K_M`.
    #[serde(default)]
    pub quant: Option<String>,
    pub context_length: Option<u32>,
    /// The size of the weights that run; an estimate for ones still to be built.
    pub weight_bytes: u64,
    /// Counts only layers whose cache grows with the context, so it never overstates.
    pub kv_bytes_per_token: Option<u64>,
    /// It turns a text into a vector, and generates nothing.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub only_embeds: bool,
}
