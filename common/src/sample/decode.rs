//! Decode speed by the client's clock: the tokens that came after the first arrival, over their time.

use crate::{Timing, stats::Spread};

/// 20,000 tokens a second. A stream that seems faster was held back and delivered at once.
const FASTEST_MS_PER_TOKEN: f64 = 0.05;
/// Chunks whose gap is under this share of the mean gap arrived together.
const BURST_SHARE: f64 = 0.05;
/// Up to this mean, chunks hold one token each, but for the odd character that spans several.
const SINGLE_TOKEN_CHUNKS: f64 = 1.1;
/// The tokens that an answer may spend on markers, such as those around its reasoning, which get no chunk.
const MOST_CONTROL_TOKENS: u32 = 12;

impl Timing {
    /// `None` without counts, and for an answer that arrived at once.
    pub fn ms_per_token(&self) -> Option<f64> {
        let (mut skipped, mut tokens) = (0, self.output_tokens?);
        if self.hides_reasoning() {
            skipped = self.reasoning_chunks();
            tokens = tokens.checked_sub(self.reasoning_tokens?)?;
        }
        let arrivals = &self.chunk_us[skipped..];
        let opening = opening_burst(arrivals)?;
        let later_tokens = match self.running_tokens() {
            Some(totals) => totals.last()?.checked_sub(totals[opening - 1])?,
            None if one_token_each(tokens, arrivals.len()) => later_single_tokens(arrivals, opening, tokens)?,
            None => later_share(self.chunk_bytes.get(skipped..self.chunk_us.len())?, opening, tokens)?,
        };
        let span = arrivals.last()?.checked_sub(arrivals[opening - 1])? as f64 / 1e3;
        Some(span / f64::from(later_tokens)).filter(|&each| each.is_finite() && each >= FASTEST_MS_PER_TOKEN)
    }
}

/// How many chunks the first arrival held, if another followed. They were made before the clock started.
fn opening_burst(arrivals: &[u64]) -> Option<usize> {
    let mean_gap = gaps_ms(arrivals).sum::<f64>() / arrivals.len().checked_sub(1)? as f64;
    Some(1 + gaps_ms(arrivals).position(|gap| gap > mean_gap * BURST_SHARE)?)
}

/// The tokens after the first `opening` chunks, where nearly every chunk is one token.
fn later_single_tokens(arrivals: &[u64], opening: usize, tokens: u32) -> Option<u32> {
    let (chunks, opening) = (arrivals.len() as u32, opening as u32);
    let Some(chunkless) = tokens.checked_sub(chunks).filter(|&tokens| tokens <= MOST_CONTROL_TOKENS) else {
        return tokens.checked_sub((u64::from(opening) * u64::from(tokens) / u64::from(chunks)) as u32);
    };
    // A token without a chunk shows as a longer gap. Those that do not show came first or last, untimed.
    let later = &arrivals[opening as usize - 1..];
    let usual_gap = Spread::of(gaps_ms(later))?.median;
    let shown: f64 = gaps_ms(later).map(|gap| ((gap / usual_gap).round() - 1.0).max(0.0)).sum();
    Some(chunks - opening + chunkless.min(shown as u32))
}

/// The tokens after the first `opening` chunks, where each chunk holds several: their share of the text.
fn later_share(bytes: &[u32], opening: usize, tokens: u32) -> Option<u32> {
    let sum = |bytes: &[u32]| bytes.iter().copied().map(f64::from).sum::<f64>();
    let in_opening = (sum(&bytes[..opening]) / sum(bytes) * f64::from(tokens)).round() as u32;
    tokens.checked_sub(in_opening.max(opening as u32))
}

fn one_token_each(tokens: u32, chunks: usize) -> bool {
    f64::from(tokens) <= chunks as f64 * SINGLE_TOKEN_CHUNKS
}

fn gaps_ms(arrivals: &[u64]) -> impl Iterator<Item = f64> {
    arrivals.windows(2).map(|pair| pair[1].saturating_sub(pair[0]) as f64 / 1e3)
}
