//! Finds, installs and starts the programs that serve models, and builds weights with their tools.

mod build;
mod choices;
mod config;
mod described;
mod endpoint;
mod error;
mod fault;
mod files;
mod kind;
mod llama_cpp;
mod load_report;
mod offload;
mod ollama;
mod pins;
mod predictions;
mod probe;
mod program;
mod python;
mod runtimes;
mod server;
mod service;
mod shortfalls;
mod start;
#[cfg(test)]
mod testing;
mod traffic;
mod vocabulary;
mod weights;

use config::AgentConfig;
use kind::Kind;

pub use choices::Capacity;
pub use endpoint::endpoint_target;
pub use error::Error;
pub use fault::Fault;
pub use predictions::{Place, Predictions, Predictor, vocabulary_mismatch};
pub use runtimes::Runtimes;
pub use server::Server;
pub use weights::Download;
