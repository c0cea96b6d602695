//! Finds, installs and starts the programs that serve models, and builds weights with their tools.

mod build;
mod choices;
mod config;
mod endpoint;
mod error;
mod fault;
mod files;
mod kind;
mod llama_cpp;
mod load_report;
mod ollama;
mod pins;
mod probe;
mod program;
mod runtimes;
mod server;
mod service;
mod shortfalls;
#[cfg(test)]
mod testing;
mod traffic;
mod vocabulary;
mod weights;

pub use config::{AgentConfig, RuntimeConfig};
pub use endpoint::endpoint_target;
pub use error::Error;
pub use fault::Fault;
pub use kind::Kind;
pub use runtimes::Runtimes;
pub use server::Server;
pub use weights::Download;
