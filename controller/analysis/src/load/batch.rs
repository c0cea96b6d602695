//! A batch's throughput while all its slots were producing.

use super::level::ratio;
use llmfleet_common::{BatchRun, LoadLevel, Pacing};
use serde::{Deserialize, Serialize};

/// Peak and minimum are those of a sliding second.
const SLIDING_STEPS: usize = (1.0 / BatchRun::STEP_S) as usize;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct BatchSummary {
    /// In its schedule, from 1.
    pub number: u32,
    /// One for each slot. The answers are in the round's evidence.
    pub items: Vec<String>,
    pub tokens: Option<Throughput>,
    pub chars: Option<Throughput>,
}

/// Each a second. A window of under a second has no peak or minimum.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Throughput {
    pub seconds: f64,
    pub average: f64,
    pub peak: Option<f64>,
    pub minimum: Option<f64>,
}

impl Throughput {
    fn of(total: f64, seconds: f64, steps: &[f64]) -> Option<Self> {
        let sliding = || steps.windows(SLIDING_STEPS).map(|second| second.iter().sum::<f64>());
        let (peak, minimum) = (sliding().reduce(f64::max), sliding().reduce(f64::min));
        Some(Self { seconds, average: ratio(total, seconds)?, peak, minimum })
    }

    /// Of several batches, each weighted by the length of its window.
    pub fn pooled(all: impl IntoIterator<Item = Self>) -> Option<Self> {
        all.into_iter().reduce(|one, other| Self {
            seconds: one.seconds + other.seconds,
            average: (one.average * one.seconds + other.average * other.seconds)
                / (one.seconds + other.seconds),
            peak: one.peak.into_iter().chain(other.peak).reduce(f64::max),
            minimum: one.minimum.into_iter().chain(other.minimum).reduce(f64::min),
        })
    }
}

impl BatchSummary {
    pub(super) fn of(level: &LoadLevel, steady_seconds: Option<f64>) -> Option<Self> {
        let (Pacing::Batch { number, .. }, Some(batch)) = (level.pacing, &level.tally.batch) else {
            return None;
        };
        let (tokens, chars): (Vec<_>, Vec<_>) =
            batch.steps.iter().map(|&(tokens, chars)| (tokens, f64::from(chars))).unzip();
        let window = level.tally.in_window;
        Some(Self {
            number,
            items: batch.slots.iter().map(|slot| slot.item.clone()).collect(),
            tokens: steady_seconds.and_then(|seconds| Throughput::of(window.tokens?, seconds, &tokens)),
            chars: steady_seconds.and_then(|seconds| Throughput::of(window.chars as f64, seconds, &chars)),
        })
    }
}
