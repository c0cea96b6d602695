//! One estimate with its range: from bandwidth alone, or corrected by what the same chip has measured.

use super::model::Chip;
use llmfleet_analysis::statistics::weighted_mean;

/// The published results start here, and end at about this depth.
const LEAST_FITTED_BYTES: f64 = 3.7e9;
const MOST_FITTED_DEPTH: f64 = 1536.0;
/// What a range widens by, as logarithms: for each factor of e beyond the above, and for what was not fitted at all.
const FOR_SIZE: f64 = 0.15;
const FOR_DEPTH: f64 = 0.1;
const FOR_THE_UNFITTED: f64 = 0.2;
/// With results of the chip's own: at the least, and for each unit of unlikeness to the nearest.
const ANCHORED: f64 = 0.02;
const FOR_UNLIKENESS: f64 = 0.04;
/// A CPU is often bound by the arithmetic of a quantization, which its size does not show.
const ON_A_CPU: f64 = 5.0;
const Z_80: f64 = 1.2816;

/// What a token of a variant asks of a chip.
#[derive(Debug, Clone, Copy)]
pub struct Work<'a> {
    pub bytes_per_token: f64,
    pub quant: &'a str,
    pub depth: u32,
    pub is_moe: bool,
    pub is_gguf: bool,
}

impl Work<'_> {
    fn unlikeness(&self, other: &Work) -> f64 {
        let depth = |work: &Work| f64::from(work.depth).max(MOST_FITTED_DEPTH);
        (self.bytes_per_token / other.bytes_per_token).ln().abs()
            + (depth(self) / depth(other)).ln().abs()
            + if self.quant == other.quant { 0.0 } else { 0.5 }
            + if self.is_moe == other.is_moe { 0.0 } else { 4.0 }
    }
}

/// Tokens a second, and what four in five measurements should be within.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Guess {
    pub tg_tps: f64,
    /// A logarithm.
    pub spread: f64,
}

impl Guess {
    /// `anchors` are what the same chip has run, each with its decode speed.
    pub fn of(chip: Chip, work: &Work, anchors: &[(Work, f64)]) -> Self {
        let expected = |work: &Work| chip.seconds(work.bytes_per_token, work.quant).recip();
        let beyond = [
            FOR_SIZE * (LEAST_FITTED_BYTES / work.bytes_per_token).ln().max(0.0),
            FOR_DEPTH * (f64::from(work.depth) / MOST_FITTED_DEPTH).ln().max(0.0),
            if work.is_moe { FOR_THE_UNFITTED } else { 0.0 },
            if work.is_gguf { 0.0 } else { FOR_THE_UNFITTED },
        ];
        let alone =
            Self { tg_tps: expected(work), spread: beyond.into_iter().fold(chip.spread(), f64::hypot) };
        let misses: Vec<_> =
            anchors.iter().map(|(own, tps)| ((tps / expected(own)).ln(), work.unlikeness(own))).collect();
        let weighed = || misses.iter().map(|&(miss, unlikeness)| (miss, (unlikeness + 0.1).powi(-3)));
        let Some(miss) = weighted_mean(weighed()) else { return alone };
        let scatter = weighted_mean(weighed().map(|(own, weight)| ((own - miss).powi(2), weight)))
            .unwrap_or(0.0)
            .sqrt();
        let nearest = misses.iter().map(|(_, unlikeness)| *unlikeness).fold(f64::INFINITY, f64::min);
        let by_unlikeness = FOR_UNLIKENESS * nearest * if chip.family().is_none() { ON_A_CPU } else { 1.0 };
        // The further the chip is from what its bandwidth promises, the less that says of another size.
        let by_miss = miss.abs().min(1.0) * nearest.min(2.0) / 8.0;
        Self {
            tg_tps: alone.tg_tps * miss.exp(),
            spread: (ANCHORED + by_unlikeness).hypot(Z_80 * scatter).hypot(by_miss),
        }
    }

    pub fn range(self) -> [f64; 2] {
        [-self.spread, self.spread].map(|spread| self.tg_tps * spread.exp())
    }
}
