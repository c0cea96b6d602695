//! A distribution in bounded memory.

use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// A bucket is a float's exponent and the first seven bits of its fraction: 128 to each doubling.
const DROPPED_BITS: u32 = 52 - 7;
/// A microsecond, in milliseconds. Anything less shares its bucket.
const LEAST_BUCKETED: f64 = 1e-3;

/// Its count, mean and extremes are exact, and its quantiles within 0.4%. Every histogram has the same
/// buckets, so two merge by adding their counts.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Histogram {
    count: u64,
    sum: f64,
    min: f64,
    max: f64,
    buckets: BTreeMap<u32, u64>,
}

impl Histogram {
    /// What is negative or not finite is left out.
    pub fn add(&mut self, value: f64) {
        if !(value.is_finite() && value >= 0.0) {
            return;
        }
        self.min = if self.count == 0 { value } else { self.min.min(value) };
        self.max = self.max.max(value);
        self.count += 1;
        self.sum += value;
        *self.buckets.entry((value.max(LEAST_BUCKETED).to_bits() >> DROPPED_BITS) as u32).or_default() += 1;
    }

    pub fn count(&self) -> u64 {
        self.count
    }

    pub fn mean(&self) -> Option<f64> {
        (self.count > 0).then(|| self.sum / self.count as f64)
    }

    /// Linear between the two nearest ranks.
    pub fn quantile(&self, share: f64) -> Option<f64> {
        let rank = share * self.count.checked_sub(1)? as f64;
        let (below, above) = (self.at_rank(rank.floor() as u64)?, self.at_rank(rank.ceil() as u64)?);
        Some(below + (above - below) * rank.fract())
    }

    fn at_rank(&self, rank: u64) -> Option<f64> {
        if rank == 0 || rank + 1 == self.count {
            return Some(if rank == 0 { self.min } else { self.max });
        }
        let mut seen = 0u64;
        let (&bucket, _) = self.buckets.iter().find(|&(_, &count)| {
            seen = seen.saturating_add(count);
            seen > rank
        })?;
        let middle = f64::from_bits(u64::from(bucket) << DROPPED_BITS | 1 << (DROPPED_BITS - 1));
        Some(middle.max(self.min).min(self.max))
    }
}

impl Extend<f64> for Histogram {
    fn extend<Values: IntoIterator<Item = f64>>(&mut self, values: Values) {
        values.into_iter().for_each(|value| self.add(value));
    }
}
