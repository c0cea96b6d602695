//! KL divergence from each model's likeliest tokens, for a llama.cpp that has only its server.

use llmfleet_common::DivergenceTest;
use llmfleet_inference::{Client, Error, ScoredToken};
use llmfleet_runtimes::Place;

pub(super) const TOP_K: u8 = 128;
/// The server's probabilities are single floats, so what is left beyond this is rounding.
const LEAST_REST: f64 = 1e-6;

pub(super) struct Likeliest {
    /// Of whole chunks.
    pub tokens: Vec<u32>,
    places: Vec<Expectation>,
}

struct Expectation {
    /// Of the text's own token.
    logprob: f64,
    /// Ids and logprobs, likeliest first.
    top: Vec<(u32, f64)>,
}

impl Likeliest {
    /// Reads the places that `llama-perplexity` would, with the same start to each chunk.
    pub(super) async fn read(
        client: &Client,
        tokens: Vec<u32>,
        test: &DivergenceTest,
    ) -> Result<Self, Error> {
        let start = client.tokenize("", true).await?;
        let expectation = |token: ScoredToken| Expectation {
            logprob: token.logprob,
            top: token.top.iter().map(|rival| (rival.id, rival.logprob)).collect(),
        };
        let mut places = Vec::new();
        for chunk in tokens.chunks(test.context as usize) {
            let mut chunk = chunk.to_vec();
            chunk[0] = start.first().copied().unwrap_or(chunk[0]);
            places.extend(
                client.score_tokens(&chunk, test.first_compared(), TOP_K).await?.into_iter().map(expectation),
            );
        }
        Ok(Self { tokens, places })
    }

    pub(super) fn against(&self, reference: &Self) -> Vec<Place> {
        let place = |(own, base): (&Expectation, &Expectation)| Place {
            kl: coarse_kl(&base.top, &own.top),
            has_same_top: own.top.first().map(|best| best.0) == base.top.first().map(|best| best.0),
            logprob: own.logprob,
            reference_logprob: base.logprob,
        };
        self.places.iter().zip(&reference.places).map(place).collect()
    }
}

/// Over the tokens that both list, with all others as one. Merging outcomes can only lower a divergence.
fn coarse_kl(base: &[(u32, f64)], own: &[(u32, f64)]) -> f64 {
    let (mut kl, mut base_rest, mut own_rest) = (0.0, 1.0, 1.0);
    for (id, base) in base {
        let Some((_, own)) = own.iter().find(|(other, _)| other == id) else { continue };
        kl += base.exp() * (base - own);
        base_rest -= base.exp();
        own_rest -= own.exp();
    }
    let (base_rest, own_rest) = (base_rest.max(LEAST_REST), own_rest.max(LEAST_REST));
    kl + base_rest * (base_rest / own_rest).ln()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_estimate_is_exact_with_every_token_and_lower_with_fewer() {
        let listed = |shares: [f64; 3]| (0..).zip(shares.map(f64::ln)).collect::<Vec<_>>();
        let (base, own) = (listed([0.7, 0.2, 0.1]), listed([0.6, 0.3, 0.1]));
        assert!((coarse_kl(&base, &own) - 0.026_812).abs() < 1e-6);
        assert!((coarse_kl(&base[..1], &own) - 0.021_601).abs() < 1e-6);
    }
}
