//! What a hosted model charges.

use crate::Usage;
use serde::{Deserialize, Serialize};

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
