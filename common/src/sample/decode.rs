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
    pub fn tokens_per_second(&self) -> Option<f64> {
        Some(1e3 / self.ms_per_token()?)
    }

    pub fn chunk_gaps_ms(&self) -> impl Iterator<Item = f64> {
        gaps_ms(&self.chunk_us)
    }

    /// The time of each token after the first chunk. Tokens that share a chunk share its gap.
    pub fn token_gaps_ms(&self) -> Option<Vec<f64>> {
        self.ms_per_token()?;
        let gaps = self.chunk_gaps_ms();
        let Some(totals) = self.running_tokens() else {
            let (tokens, chunks) = (self.output_tokens?, self.chunk_us.len());
            return (chunks <= tokens as usize && one_token_each(tokens, chunks)).then(|| gaps.collect());
        };
        let counts = totals.windows(2).map(|pair| pair[1].saturating_sub(pair[0]) as usize);
        Some(
            gaps.zip(counts)
                .flat_map(|(gap, count)| std::iter::repeat_n(gap / count as f64, count))
                .collect(),
        )
    }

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

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::{collection::vec, option, prelude::*, test_runner::RngSeed};

    /// Chunks of the given token counts from a server that takes 10 ms a token.
    fn stream(counts: &[u32]) -> Timing {
        let totals = counts.iter().scan(0, |total, count| {
            *total += count;
            Some(*total)
        });
        Timing {
            chunk_us: totals.map(|total| 300_000 + u64::from(total) * 10_000).collect(),
            chunk_bytes: counts.iter().map(|count| count * 4).collect(),
            output_tokens: Some(counts.iter().sum()),
            ..Timing::default()
        }
    }

    #[test]
    fn the_end_token_is_counted_and_not_timed() {
        let finish_reason = Some("stop".to_owned());
        let timing = Timing { output_tokens: Some(6), finish_reason, ..stream(&[1; 5]) };
        assert_eq!(Timing::ms_per_token(&timing), Some(10.0));
    }

    #[test]
    fn tokens_without_a_chunk_count_only_where_they_were_timed() {
        let counts = [vec![4], vec![1; 60], vec![7], vec![1; 57]].concat();
        assert_eq!(Timing::ms_per_token(&Timing { output_tokens: Some(129), ..stream(&counts) }), Some(10.0));
    }

    #[test]
    fn events_released_in_bursts_give_the_rate_of_the_bursts() {
        let chunk_us = (0..100).map(|token| 500_000 + token / 20 * 200_000 + token % 20).collect();
        assert_eq!(Timing::ms_per_token(&Timing { chunk_us, ..stream(&[1; 100]) }), Some(10.0));
    }

    #[test]
    fn an_answer_that_a_proxy_held_back_has_no_rate() {
        let timing =
            Timing { chunk_us: (0..100).map(|token| 900_000 + token * 9).collect(), ..stream(&[1; 100]) };
        assert_eq!((Timing::ms_per_token(&timing), Timing::token_gaps_ms(&timing)), (None, None));
    }

    #[test]
    fn counted_chunks_share_their_gap_among_their_tokens() {
        let timing = Timing { chunk_totals: vec![1, 4, 5], ..stream(&[1, 3, 1]) };
        assert_eq!(Timing::token_gaps_ms(&timing), Some(vec![10.0; 4]));
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(2), failure_persistence: None, ..ProptestConfig::default()
        })]

        #[test]
        fn the_rate_does_not_depend_on_how_tokens_are_grouped(first in 1..9u32, rest in vec(2..9u32, 1..60)) {
            prop_assert_eq!(Timing::ms_per_token(&stream(&[vec![first], rest].concat())), Some(10.0));
        }

        #[test]
        fn no_counts_give_a_negative_or_infinite_rate(
            mut chunk_us in vec(0..5_000u64, 0..5),
            chunk_bytes in vec(0..9u32, 0..5),
            chunk_totals in vec(0..9u32, 0..5),
            (output_tokens, reasoning_tokens) in (option::of(0..9u32), option::of(0..9u32)),
            first_answer_us in option::of(0..5_000u64),
        ) {
            chunk_us.sort_unstable();
            let timing = Timing {
                chunk_us, chunk_bytes, chunk_totals, output_tokens, reasoning_tokens, first_answer_us,
                ..Timing::default()
            };
            prop_assert!(Timing::ms_per_token(&timing).is_none_or(|each| each.is_finite() && each > 0.0));
            prop_assert!(Timing::token_gaps_ms(&timing).unwrap_or_default().iter().all(|gap| gap.is_finite()));
        }
    }
}
