//! Runs outside benchmark programs against a served model, and reads their scores.
//!
//! Each harness is a pinned Python environment, a small driver under `python/` that points it at the
//! [gateway], and a reader of its output. `docs/harnesses.md` says how to add one.

mod error;
mod folder;
mod gateway;
mod harness;
mod outcome;
mod readers;
mod session;
mod settings;
mod variables;

pub use error::Error;
pub use gateway::Model;
pub use harness::Harness;
pub use readers::programbench::read_graded as read_programbench;
pub use session::Session;
pub use settings::{Settings, abilities};
