//! What one request gave. Samples are raw: every rate is derived later, by the controller.

use crate::{RoundId, SampleId};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Sample {
    pub id: SampleId,
    pub round: RoundId,
    /// The run's number in its round, from 0.
    pub unit: u32,
    pub at: Timestamp,
    pub run: SpeedRun,
    pub memory: PeakMemory,
}

/// One run of a speed scenario.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct SpeedRun {
    pub timing: Timing,
    /// On an endpoint: a near-empty prompt, timed beside this one.
    pub baseline: Option<Timing>,
    /// Requests made for this run, the kept one included.
    pub attempts: u32,
}

/// One streamed answer, by the client's clock and the server's counts. Times count from sending.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Timing {
    /// The whole prompt, cached tokens included.
    pub prompt_tokens: Option<u32>,
    pub cached_tokens: Option<u32>,
    /// All generated tokens, reasoning included.
    pub output_tokens: Option<u32>,
    pub reasoning_tokens: Option<u32>,
    /// When each chunk with text or reasoning arrived.
    pub chunk_us: Vec<u64>,
    pub first_answer_us: Option<u64>,
    pub total_us: u64,
    pub engine: Option<EngineTimings>,
    pub finish_reason: Option<String>,
    pub served_model: Option<String>,
}

/// The server's own stopwatch.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct EngineTimings {
    /// The tokens that `prefill_us` covers.
    pub prefill_tokens: Option<u32>,
    pub prefill_us: Option<u64>,
    /// The steps that `decode_us` covers.
    pub decode_steps: Option<u32>,
    pub decode_us: Option<u64>,
}

/// The most that a runtime has held since it started. Unified memory counts as the host's.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct PeakMemory {
    pub host_bytes: Option<u64>,
    pub gpu_bytes: Option<u64>,
}
