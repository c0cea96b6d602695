//! What a slow step is doing right now. Progress may be dropped; nothing depends on it.

use crate::SweepId;
use serde::{Deserialize, Serialize};
use std::sync::Arc;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Progress {
    /// A lower-case phrase, such as "downloading model.safetensors".
    pub activity: String,
    /// Bytes done and bytes in all.
    pub bytes: Option<(u64, u64)>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub load: Option<Box<LiveLoad>>,
}

/// A load level as it runs. Its rate and its TTFT are those of the last second or so.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct LiveLoad {
    pub seconds: u32,
    pub streams: u32,
    pub completed: u64,
    pub failed: u64,
    /// Chunks, scaled by what the server has counted so far.
    pub output_tps: u64,
    pub ttft_ms: Option<u64>,
    /// Of a batch.
    pub slots: Vec<LiveSlot>,
    /// The arena's sweep and the batch's number.
    pub arena: Option<(SweepId, u32)>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct LiveSlot {
    pub item: String,
    pub state: SlotState,
    pub chars: u64,
    /// Since its first chunk. Tokens are chunks, scaled by what the server has counted so far.
    pub tokens_per_s: Option<u64>,
    pub chars_per_s: Option<u64>,
    /// For the arena, what it has said so far, or the end of that.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub text: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub reasoning: String,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SlotState {
    #[default]
    Waiting,
    Reasoning,
    Answering,
    Done,
    Failed,
}

impl Progress {
    /// A sink for work that nobody watches.
    pub fn silent() -> ProgressSink {
        Arc::new(|_| {})
    }

    pub fn step(activity: impl Into<String>) -> Self {
        Self { activity: activity.into(), bytes: None, load: None }
    }

    pub fn transfer(activity: impl Into<String>, done: u64, total: u64) -> Self {
        Self { activity: activity.into(), bytes: Some((done, total)), load: None }
    }
}

/// Called often, so it must be cheap.
pub type ProgressSink = Arc<dyn Fn(Progress) + Send + Sync>;
