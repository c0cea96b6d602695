//! Runs outside benchmark programs against a served model, and reads their scores.

mod settings;

pub use settings::{Settings, abilities};
