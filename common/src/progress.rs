//! What a slow step is doing right now. Progress may be dropped; nothing depends on it.

use serde::{Deserialize, Serialize};
use std::sync::Arc;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Progress {
    /// A lower-case phrase, such as "downloading model.safetensors".
    pub activity: String,
    /// Bytes done and bytes in all.
    pub bytes: Option<(u64, u64)>,
}

impl Progress {
    pub fn step(activity: impl Into<String>) -> Self {
        Self { activity: activity.into(), bytes: None }
    }

    pub fn transfer(activity: impl Into<String>, done: u64, total: u64) -> Self {
        Self { activity: activity.into(), bytes: Some((done, total)) }
    }
}

/// Called often, so it must be cheap.
pub type ProgressSink = Arc<dyn Fn(Progress) + Send + Sync>;
