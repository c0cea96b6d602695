//! How far a variant is from another: in its token probabilities, or in its greedy answers.

use crate::{Effort, Reply, SampleId, Sha256};
use serde::{Deserialize, Serialize};
use std::collections::HashSet;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct DivergenceTest {
    /// A variant's key.
    pub reference: String,
    /// The id of its weights, which the controller fills in: other bytes make another cell.
    pub reference_weights: Option<Sha256>,
    /// The attachment that holds the text.
    pub text: Sha256,
    /// The name of the user's own text.
    pub text_name: Option<String>,
    /// The tokens of a chunk.
    pub context: u32,
    /// At most this many, from the start of the text.
    pub chunks: u32,
    pub effort: Effort,
}

impl DivergenceTest {
    /// The first half of a chunk is only read, so that each compared token has some context.
    pub fn first_compared(&self) -> usize {
        self.context as usize / 2 + 1
    }

    pub fn compared_in_a_chunk(&self) -> usize {
        (self.context as usize).saturating_sub(self.first_compared())
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct DivergenceRun {
    pub test: DivergenceTest,
    pub reference_sha256: Sha256,
    /// The likeliest tokens that an estimate saw at each place. `None` is the whole vocabulary.
    pub top_k: Option<u32>,
    pub chunks: Vec<ChunkSums>,
    /// The 99th percentile of single tokens' KL divergence.
    pub kl_p99: Option<f64>,
}

/// Over the compared tokens of one chunk. Logarithms are natural.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct ChunkSums {
    pub tokens: u32,
    /// KL(reference ‖ variant).
    pub kl: f64,
    pub same_top: u32,
    /// Of the text's own tokens.
    pub logprob: f64,
    pub reference_logprob: f64,
}

/// One greedy answer beside another to the same prompt.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Comparison {
    /// This result's own name, as its rivals' comparisons have it.
    pub candidate: String,
    /// The candidate's own name for its second answer.
    pub rival: String,
    /// The rival's stored answer.
    pub answer: SampleId,
    pub likeness: Likeness,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Likeness {
    pub identical: bool,
    /// The place of the first token that differs, from 1. `None` also where no server told its tokens.
    pub first_token: Option<u32>,
    /// The same for words, which white space parts.
    pub first_word: Option<u32>,
    /// Of the two sets of words.
    pub word_jaccard: f64,
    /// The shorter's characters over the longer's.
    pub len_ratio: f64,
    pub cos_sim: Option<f64>,
}

impl Likeness {
    /// Without `cos_sim`. Either order gives the same.
    pub fn of(one: &Reply, other: &Reply) -> Self {
        let texts = [one, other].map(Self::compared_text);
        if texts[0] == texts[1] {
            return Self { identical: true, word_jaccard: 1.0, len_ratio: 1.0, ..Self::default() };
        }
        let pairs = texts[0].chars().zip(texts[1].chars());
        let shared: usize = pairs.take_while(|(a, b)| a == b).map(|(letter, _)| letter.len_utf8()).sum();
        let [own_words, other_words] = texts.map(|text| text.split_whitespace().collect::<HashSet<_>>());
        let [own_length, other_length] = texts.map(|text| text.chars().count());
        let word = |text: &str| {
            let is_inside_a_word = text[shared..].starts_with(|letter: char| !letter.is_whitespace())
                && text[..shared].ends_with(|letter: char| !letter.is_whitespace());
            text[..shared].split_whitespace().count() as u32 + u32::from(!is_inside_a_word)
        };
        Self {
            identical: false,
            first_token: [one, other].into_iter().filter_map(|reply| token_at(reply, shared)).min(),
            first_word: texts.map(word).into_iter().min(),
            word_jaccard: own_words.intersection(&other_words).count() as f64
                / own_words.union(&other_words).count() as f64,
            len_ratio: own_length.min(other_length) as f64 / own_length.max(other_length) as f64,
            cos_sim: None,
        }
    }

    /// Runtimes differ in the white space that they leave around an answer.
    pub fn compared_text(reply: &Reply) -> &str {
        reply.text.trim()
    }
}

/// The token that holds this byte of the compared text, or would. `None` unless its tokens spell all before it.
fn token_at(reply: &Reply, byte: usize) -> Option<u32> {
    let spelt: String = reply.logprobs.iter().map(|one| one.token.as_str()).collect();
    let shared = &Likeness::compared_text(reply)[..byte];
    if spelt.is_empty() || !spelt.trim_start().starts_with(shared) {
        return None;
    }
    let place = spelt.len() - spelt.trim_start().len() + byte;
    let ends = reply.logprobs.iter().scan(0, |end, one| {
        *end += one.token.len();
        Some(*end)
    });
    let spoken = reply.logprobs.iter().filter(|one| !one.token.is_empty()).count();
    Some(ends.take_while(|&end| end <= place).count().min(spoken) as u32 + 1)
}

/// `None` for vectors of different lengths, or of no length.
pub fn cosine(one: &[f32], other: &[f32]) -> Option<f64> {
    let dot = |a: &[f32], b: &[f32]| a.iter().zip(b).map(|(&a, &b)| f64::from(a) * f64::from(b)).sum::<f64>();
    let cosine = dot(one, other) / (dot(one, one) * dot(other, other)).sqrt();
    (one.len() == other.len() && cosine.is_finite()).then_some(cosine)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::TokenLogprobs;

    fn plain(text: &str) -> Reply {
        Reply { text: text.into(), ..Reply::default() }
    }

    /// `|` parts its tokens.
    fn spelt(tokens: &str) -> Reply {
        let token = |token: &str| TokenLogprobs { token: token.into(), logprob: 0.0, top: Vec::new() };
        Reply { logprobs: tokens.split('|').map(token).collect(), ..plain(&tokens.replace('|', "")) }
    }

    #[test]
    fn two_answers_part_at_a_token_and_a_word() {
        let (one, other) = (spelt("\n|The| sea|side| is| calm"), spelt("The| sea|side| was| calm| today"));
        let likeness = Likeness::of(&one, &other);
        assert_eq!((likeness.first_token, likeness.first_word), (Some(4), Some(3)));
        assert_eq!((likeness.word_jaccard, likeness.len_ratio), (3.0 / 6.0, 19.0 / 26.0));
        assert_eq!(Likeness::of(&other, &one), likeness);
    }

    #[test]
    fn words_stand_in_where_tokens_are_not_known() {
        let parting = |one, other| {
            let likeness = Likeness::of(&plain(one), &plain(other));
            (likeness.first_token, likeness.first_word)
        };
        assert_eq!(parting("서울은 한국의 수도", "서울은 한강의 도시"), (None, Some(2)));
        assert_eq!(parting("a b", "a b c"), (None, Some(3)));
        assert_eq!(parting("a b", "a bc"), (None, Some(2)));
        assert_eq!(parting("", "a"), (None, Some(1)));
        assert!(Likeness::of(&plain(" a\n"), &plain("a")).identical);
    }
}
