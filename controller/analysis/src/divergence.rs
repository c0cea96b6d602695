//! The figures of one divergence result.

mod greedy;

pub use greedy::{GreedySummary, Pair, pairs};

use crate::statistics::{Observation, clustered_mean, wilson};
use llmfleet_common::{ChunkSums, DivergenceRun, Sha256};
use serde::{Deserialize, Serialize};

/// `llama-perplexity` saves no probability below e^-16 of the likeliest, which starts to tell beyond this.
const LARGEST_EXACT_KL: f64 = 2.0;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct DivergenceSummary {
    /// A variant's key.
    pub reference: String,
    pub reference_sha256: Option<Sha256>,
    /// `None` is the built-in text.
    pub text: Option<String>,
    /// The tokens of a chunk.
    pub context: u32,
    pub chunks: u32,
    /// Those that were compared.
    pub tokens: u32,
    /// Set where `kl` is an estimate, from this many of the likeliest tokens.
    pub top_k: Option<u32>,
    /// The mean KL(reference ‖ variant) of a token, in nats.
    pub kl: Option<f64>,
    pub kl_ci95: Option<[f64; 2]>,
    pub kl_p99: Option<f64>,
    /// The share of places where both find the same token likeliest.
    pub top_agreement: Option<f64>,
    pub top_agreement_ci95: Option<[f64; 2]>,
    /// The variant's perplexity over the reference's.
    pub ppl_ratio: Option<f64>,
    pub ppl_ratio_ci95: Option<[f64; 2]>,
    pub ppl: Option<f64>,
    pub reference_ppl: Option<f64>,
}

impl DivergenceSummary {
    /// Why it is not ranked as clean.
    pub fn marks(&self) -> Vec<String> {
        let estimate =
            self.top_k.map(|k| format!("KL is an estimate from the {k} likeliest tokens, and errs low"));
        let clipped = self.kl.filter(|&kl| kl > LARGEST_EXACT_KL && self.top_k.is_none());
        estimate.into_iter().chain(clipped.map(|_| "a KL this large is a lower bound".into())).collect()
    }
}

impl From<&DivergenceRun> for DivergenceSummary {
    fn from(run: &DivergenceRun) -> Self {
        let mean = |sum: fn(&ChunkSums) -> f64| per_token(&run.chunks, sum);
        let total = |count: fn(&ChunkSums) -> u32| run.chunks.iter().map(count).fold(0, u32::saturating_add);
        let tokens = total(|chunk| chunk.tokens);
        let (kl, kl_ci95) = mean(|chunk| chunk.kl);
        let (top_agreement, by_chunk) = mean(|chunk| chunk.same_top.into());
        // Chunks that all agree have no scatter, and still leave room for a token that does not.
        let by_token = wilson(total(|chunk| chunk.same_top), tokens);
        let (log_ratio, log_ratio_ci95) = mean(|chunk| chunk.reference_logprob - chunk.logprob);
        Self {
            reference: run.test.reference.clone(),
            reference_sha256: Some(run.reference_sha256.clone()),
            text: run.test.text_name.clone(),
            context: run.test.context,
            chunks: run.chunks.len() as u32,
            tokens,
            top_k: run.top_k,
            kl,
            kl_ci95: kl_ci95.map(|[low, high]| [low.max(0.0), high]),
            kl_p99: run.kl_p99,
            top_agreement,
            top_agreement_ci95: by_chunk
                .zip(by_token)
                .map(|(one, other)| [one[0].min(other[0]).max(0.0), one[1].max(other[1]).min(1.0)]),
            ppl_ratio: log_ratio.map(f64::exp),
            ppl_ratio_ci95: log_ratio_ci95.map(|bounds| bounds.map(f64::exp)),
            ppl: mean(|chunk| -chunk.logprob).0.map(f64::exp),
            reference_ppl: mean(|chunk| -chunk.reference_logprob).0.map(f64::exp),
        }
    }
}

/// The mean over tokens, with Student's interval over chunks: the tokens of a chunk are not independent.
fn per_token(chunks: &[ChunkSums], sum: fn(&ChunkSums) -> f64) -> (Option<f64>, Option<[f64; 2]>) {
    let observe = |chunk: &ChunkSums| {
        let weight = f64::from(chunk.tokens);
        Observation { value: sum(chunk) / weight, weight, cluster: None }
    };
    let observations: Vec<_> = chunks.iter().filter(|chunk| chunk.tokens > 0).map(observe).collect();
    let Some(mean) = clustered_mean(&observations) else { return (None, None) };
    (Some(mean.value), mean.margin().map(|margin| [mean.value - margin, mean.value + margin]))
}

#[cfg(test)]
mod tests {
    use super::*;
    use llmfleet_common::{DivergenceTest, Effort};

    fn summary(kls: &[f64], top_k: Option<u32>) -> DivergenceSummary {
        let chunk = |kl: &f64| ChunkSums {
            tokens: 100,
            kl: 100.0 * kl,
            same_top: 100,
            logprob: -210.0,
            reference_logprob: -200.0,
        };
        let test = DivergenceTest {
            reference: "base".into(),
            reference_weights: None,
            text: Sha256::of("text"),
            text_name: None,
            context: 202,
            chunks: 9,
            effort: Effort::default(),
        };
        let chunks = kls.iter().map(chunk).collect();
        (&DivergenceRun { test, reference_sha256: Sha256::of("base"), top_k, chunks, kl_p99: None }).into()
    }

    #[test]
    fn intervals_count_chunks_and_not_tokens() {
        let summary = summary(&[0.02, 0.03, 0.04, 0.03], None);
        // The standard error is 0.004082, and Student's factor for 3 degrees of freedom 3.1824.
        let [low, high] = summary.kl_ci95.unwrap();
        assert!((low - 0.017_008).abs() < 1e-5 && (high - 0.042_992).abs() < 1e-5, "{low} {high}");
        assert!((summary.ppl_ratio.unwrap() - 0.1_f64.exp()).abs() < 1e-12);
        assert!((0.98..0.995).contains(&summary.top_agreement_ci95.unwrap()[0]));
        assert!(summary.marks().is_empty());
    }

    #[test]
    fn an_estimate_is_marked_and_one_chunk_has_no_interval() {
        let summary = summary(&[0.02], Some(64));
        assert!(summary.marks()[0].contains("estimate") && summary.kl_ci95.is_none());
    }
}
