//! Finds, pins and fetches weights.
//!
//! [`Library::pin`] turns a registry entry into exact files, and [`Library::fetch`] turns those into checked
//! paths on this machine. `docs/weights.md` describes the rules and the folder.

mod cache;
mod config;
mod data;
mod disk;
mod download;
mod environment;
mod error;
mod facts;
mod fetch;
pub mod gguf;
mod hashing;
mod http;
mod hub;
mod hub_cache;
mod incoming;
mod local;
mod names;
mod ollama;
mod pin;
mod repository;
mod sharing;

pub use cache::Hold;
pub use disk::ensure_free_space;
pub use environment::Environment;
pub use error::Error;
pub use fetch::{LocalFile, LocalWeights};
pub use hashing::file_key;
pub use incoming::{Arrival, Incoming};
pub use ollama::blob_path as ollama_blob_path;
pub use repository::{GgufModel, Repository, RepositoryFile};
pub use sharing::by_hash;

use disk::Layout;
use http::Http;
use llmfleet_common::Home;
use std::sync::{Arc, OnceLock};

/// The weights that one home has or can get.
#[derive(Clone)]
pub struct Library {
    shared: Arc<Shared>,
    limit: Option<u64>,
}

struct Shared {
    layout: Layout,
    environment: Environment,
    /// Made when first needed, since that reads the token and the system's certificates.
    http: OnceLock<Http>,
}

impl Library {
    /// Takes its settings from the process's environment. It touches neither disk nor network.
    pub fn new(home: &Home) -> Self {
        Self::with_environment(home, Environment::of_process())
    }

    pub fn with_environment(home: &Home, environment: Environment) -> Self {
        let shared = Arc::new(Shared { layout: Layout::new(home), environment, http: OnceLock::new() });
        Self { shared, limit: None }
    }

    /// Sets the most bytes that our own files may take. `None` is the default: half of their disk.
    pub fn with_limit(self, limit: Option<u64>) -> Self {
        Self { limit, ..self }
    }

    /// The files of a Hugging Face repository at `revision`, by default `main`.
    pub async fn list_repository(&self, repo: &str, revision: Option<&str>) -> Result<Repository, Error> {
        hub::list(self.http()?, repo, revision).await
    }

    fn layout(&self) -> &Layout {
        &self.shared.layout
    }

    fn environment(&self) -> &Environment {
        &self.shared.environment
    }

    fn http(&self) -> Result<&Http, Error> {
        if let Some(http) = self.shared.http.get() {
            return Ok(http);
        }
        let http = Http::new(self.environment())?;
        Ok(self.shared.http.get_or_init(|| http))
    }
}
