//! What a hosted model charges, and what a job has spent on it.

use crate::Usage;
use serde::{Deserialize, Serialize};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

/// US dollars for a million tokens.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Price {
    pub input: f64,
    pub output: f64,
    /// For tokens that are read from the prompt cache. `None` charges them as input.
    #[serde(default)]
    pub cached_input: Option<f64>,
    /// The same for those that are written to it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cache_write: Option<f64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub long_prompt: Option<LongPrompt>,
}

/// What all of a request costs once its prompt has more than `above` tokens. The cache's prices rise as the
/// input's does.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct LongPrompt {
    pub above: u64,
    pub input: f64,
    pub output: f64,
}

/// Where a bill differs from the counts, in tokens.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Billing {
    /// The provider's own opening of the prompt.
    pub free_prompt: u64,
    pub free_output: u64,
    pub written_to_cache: u64,
}

impl Billing {
    pub fn is_plain(&self) -> bool {
        *self == Self::default()
    }

    pub(crate) fn plus(self, other: Self) -> Self {
        Self {
            free_prompt: self.free_prompt.saturating_add(other.free_prompt),
            free_output: self.free_output.saturating_add(other.free_output),
            written_to_cache: self.written_to_cache.saturating_add(other.written_to_cache),
        }
    }
}

impl Price {
    pub fn new(input: f64, output: f64) -> Self {
        Self { input, output, cached_input: None, cache_write: None, long_prompt: None }
    }

    /// `None` where the server did not count, and for a sum of requests of which some had long prompts.
    pub fn of(self, usage: Usage) -> Option<f64> {
        let longest = usage.longest_prompt.or(usage.prompt_tokens)?;
        let rates = self.at(longest);
        (rates == self || Some(longest) == usage.prompt_tokens).then(|| rates.bill(usage))?
    }

    /// The rates for a prompt of that length.
    fn at(self, prompt_tokens: u64) -> Self {
        let Some(LongPrompt { input, output, .. }) =
            self.long_prompt.filter(|long| prompt_tokens > long.above)
        else {
            return self;
        };
        let raised = |rate: Option<f64>| Some(rate? * input / self.input).filter(|rate| rate.is_finite());
        Self {
            cached_input: raised(self.cached_input),
            cache_write: raised(self.cache_write),
            ..Self::new(input, output)
        }
    }

    fn bill(self, usage: Usage) -> Option<f64> {
        let Billing { free_prompt, free_output, written_to_cache } = usage.billing;
        let prompt = usage.prompt_tokens?.saturating_sub(free_prompt);
        // A cache holds a prompt's opening, and so the free tokens first.
        let read = usage.cached_tokens.unwrap_or(0).saturating_sub(free_prompt).min(prompt);
        let written = written_to_cache.min(prompt - read);
        let items = [
            (prompt - read - written, self.input),
            (read, self.cached_input.unwrap_or(self.input)),
            (written, self.cache_write.unwrap_or(self.input)),
            (usage.output_tokens?.saturating_sub(free_output), self.output),
        ];
        Some(items.iter().map(|&(tokens, rate)| tokens as f64 * rate).sum::<f64>() / 1e6)
    }

    /// The most that one request can cost.
    pub fn of_tokens(self, prompt: u64, output: u64) -> f64 {
        let rates = self.at(prompt);
        let dearest_input = rates.input.max(rates.cache_write.unwrap_or(0.0));
        (prompt as f64 * dearest_input + output as f64 * rates.output) / 1e6
    }
}

/// One job's money. Clones share it, so what was spent is known however the job ends.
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_prompt_raises_all_of_its_request_and_is_not_guessed_at_in_a_sum() {
        let long_prompt = Some(LongPrompt { above: 100, input: 4e6, output: 15e6 });
        let price = Price { cached_input: Some(1e6), long_prompt, ..Price::new(2e6, 10e6) };
        let [short, long] = [100, 110].map(|prompt| Usage {
            prompt_tokens: Some(prompt),
            cached_tokens: Some(10),
            output_tokens: Some(1),
            ..Usage::default()
        });
        assert_eq!([price.of(short), price.of(long)], [Some(200.0), Some(435.0)]);
        let of_sum = |usages: &[Usage]| price.of(usages.iter().copied().sum());
        assert_eq!([&[short; 3][..], &[long], &[long, short]].map(of_sum), [Some(600.0), Some(435.0), None]);
        assert_eq!([price.of_tokens(100, 1), price.of_tokens(110, 1)], [210.0, 455.0]);
    }
}
