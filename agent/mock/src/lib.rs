//! Scripted servers for tests. One word is one token.

mod answer;
mod api;
mod behavior;
mod endpoint;
mod llama_server;
mod routes;
mod script;

pub use behavior::{Behavior, Fault};
pub use endpoint::{MockEndpoint, Seen};
pub use llama_server::llama_server_main;
pub use script::{Asked, Said, Script};
