//! What a hosted model charges, and what a task has spent on it.

use crate::Usage;
use serde::{Deserialize, Serialize};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

/// US dollars for a million tokens.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Price {
    pub input: f64,
    pub output: f64,
    /// `None` charges them as input.
    #[serde(default)]
    pub cached_input: Option<f64>,
}

impl Price {
    /// `None` where the server did not count.
    pub fn of(self, usage: Usage) -> Option<f64> {
        let (prompt, output) = (usage.prompt_tokens?, usage.output_tokens?);
        let cached = usage.cached_tokens.unwrap_or(0).min(prompt);
        let saved = cached as f64 * (self.input - self.cached_input.unwrap_or(self.input));
        Some(self.of_tokens(prompt, output) - saved / 1e6)
    }

    pub fn of_tokens(self, prompt: u64, output: u64) -> f64 {
        (prompt as f64 * self.input + output as f64 * self.output) / 1e6
    }
}

/// One task's money. Clones share it, so what was spent is known however the task ends.
#[derive(Debug, Clone)]
pub struct Budget {
    pub price: Price,
    limit_usd: f64,
    committed_usd: Arc<Mutex<f64>>,
}

impl Budget {
    pub fn new(price: Price, limit_usd: Option<f64>) -> Self {
        Self { price, limit_usd: limit_usd.unwrap_or(f64::INFINITY), committed_usd: Arc::default() }
    }

    /// Spent, or set aside for requests under way.
    pub fn committed_usd(&self) -> f64 {
        self.committed().max(0.0)
    }

    /// Sets aside the most that a request can cost. The error is what is left, where that is less.
    pub fn reserve(&self, most_usd: f64) -> Result<(), f64> {
        let mut committed = self.committed();
        let left = (self.limit_usd - *committed).max(0.0);
        if most_usd > left {
            return Err(left);
        }
        *committed += most_usd;
        Ok(())
    }

    /// A request that the server did not count keeps what was set aside for it.
    pub fn settle(&self, reserved_usd: f64, usage: Usage) {
        *self.committed() += self.price.of(usage).unwrap_or(reserved_usd) - reserved_usd;
    }

    /// For a request that failed before it cost anything.
    pub fn release(&self, reserved_usd: f64) {
        *self.committed() -= reserved_usd;
    }

    fn committed(&self) -> MutexGuard<'_, f64> {
        self.committed_usd.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
