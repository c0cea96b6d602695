//! The file of `llama-perplexity --kl-divergence-base`: a header, the text's tokens, and a row for each place
//! in the second half of each chunk. A row is a scale, an offset and a 16-bit step for each token's logprob.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

const MAGIC: &[u8] = b"_logits_";
const HEADER_BYTES: usize = MAGIC.len() + 12;
/// A row's lowest step stands for all that is this unlikely or more, so the tool leaves those out too.
const LEAST_LOGPROB: f32 = -16.0;

pub struct Predictions {
    file: File,
    context: usize,
    vocabulary: usize,
    tokens: Vec<u32>,
}

/// Two models at one place of a text.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Place {
    /// KL(reference ‖ variant), in nats.
    pub kl: f64,
    pub has_same_top: bool,
    /// Of the text's own token.
    pub logprob: f64,
    pub reference_logprob: f64,
}

pub(super) fn row_bytes(vocabulary: usize) -> usize {
    8 + 2 * vocabulary.next_multiple_of(2)
}

fn numbers(bytes: &[u8]) -> Vec<u32> {
    bytes.as_chunks().0.iter().map(|&number| u32::from_ne_bytes(number)).collect()
}

impl Predictions {
    /// `None` unless it is whole.
    pub(super) fn open(file: File) -> Option<Self> {
        let mut header = [0; HEADER_BYTES];
        file.read_exact_at(&mut header, 0).ok()?;
        let sizes = numbers(header.strip_prefix(MAGIC)?);
        let [context, vocabulary, chunks] = [0, 1, 2].map(|place| sizes[place] as usize);
        let rows = context.checked_sub(context / 2 + 1).filter(|&rows| rows > 0)?;
        let chunk_bytes = rows.checked_mul(row_bytes(vocabulary))?.checked_add(4 * context)?;
        let whole = chunks.checked_mul(chunk_bytes)?.checked_add(HEADER_BYTES)?;
        if chunks == 0 || file.metadata().ok()?.len() != whole as u64 {
            return None;
        }
        let mut tokens = vec![0; 4 * chunks * context];
        file.read_exact_at(&mut tokens, HEADER_BYTES as u64).ok()?;
        let tokens = numbers(&tokens);
        let are_known = tokens.iter().all(|&token| (token as usize) < vocabulary);
        are_known.then_some(Self { file, context, vocabulary, tokens })
    }

    pub fn has_tokens_of(&self, other: &Self) -> bool {
        (self.context, self.vocabulary, &self.tokens) == (other.context, other.vocabulary, &other.tokens)
    }

    /// Each place of each chunk in turn, beside a reference that [has its tokens](Self::has_tokens_of).
    pub fn against(&self, reference: &Self) -> io::Result<Vec<Place>> {
        let compared = self.tokens.chunks(self.context).flat_map(|chunk| &chunk[self.context / 2 + 1..]);
        let place = |(number, &token): (usize, &u32)| {
            let (own, base) = (self.row(number)?, reference.row(number)?);
            let mut kl = 0.0;
            for (&own, &base) in own.iter().zip(&base) {
                if base > LEAST_LOGPROB {
                    kl += f64::from(base.exp() * (base - own));
                }
            }
            let token = token as usize;
            let (logprob, reference_logprob) = (own[token].into(), base[token].into());
            Ok(Place { kl, has_same_top: top(&own) == top(&base), logprob, reference_logprob })
        };
        compared.enumerate().map(place).collect()
    }

    fn row(&self, number: usize) -> io::Result<Vec<f32>> {
        let mut bytes = vec![0; row_bytes(self.vocabulary)];
        let start = HEADER_BYTES + 4 * self.tokens.len() + number * bytes.len();
        self.file.read_exact_at(&mut bytes, start as u64)?;
        let head = numbers(&bytes[..8]);
        let (scale, offset) = (f32::from_bits(head[0]), f32::from_bits(head[1]));
        if !scale.is_finite() || !offset.is_finite() {
            return Err(io::Error::other("the model's logits are not numbers"));
        }
        let steps = &bytes[8..].as_chunks().0[..self.vocabulary];
        Ok(steps.iter().map(|&step| scale * f32::from(u16::from_ne_bytes(step)) + offset).collect())
    }
}

fn top(logprobs: &[f32]) -> usize {
    let mut best = 0;
    for (token, &logprob) in logprobs.iter().enumerate() {
        if logprob > logprobs[best] {
            best = token;
        }
    }
    best
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::io::Write;

    /// One chunk of four tokens, so one row.
    fn saved(probabilities: [f32; 3]) -> Vec<u8> {
        let (scale, offset) = (16.0_f32 / 65535.0, -16.0_f32);
        let head = [4, 3, 1, 0, 2, 2, 1, scale.to_bits(), offset.to_bits()].map(u32::to_ne_bytes);
        let steps = probabilities.map(|share| (((share.ln() - offset) / scale).round() as u16).to_ne_bytes());
        [MAGIC, head.as_flattened(), steps.as_flattened(), &[0, 0]].concat()
    }

    fn open(bytes: &[u8]) -> Option<Predictions> {
        let mut file = tempfile::tempfile().unwrap();
        file.write_all(bytes).unwrap();
        Predictions::open(file)
    }

    #[test]
    fn a_place_has_the_divergence_from_the_reference() {
        let [reference, own] = [[0.7, 0.2, 0.1], [0.3, 0.6, 0.1]].map(|row| open(&saved(row)).unwrap());
        assert!(own.has_tokens_of(&reference));
        let [place] = own.against(&reference).unwrap()[..] else { panic!() };
        assert!((place.kl - 0.373_386).abs() < 1e-3 && !place.has_same_top, "{place:?}");
        assert!(
            (place.logprob.exp() - 0.6).abs() < 1e-3 && (place.reference_logprob.exp() - 0.2).abs() < 1e-3
        );
    }

    #[test]
    fn a_cut_file_is_refused_and_a_damaged_one_does_no_harm() {
        let whole = saved([0.7, 0.2, 0.1]);
        for at in 0..whole.len() {
            assert!(open(&whole[..at]).is_none());
            let mut damaged = whole.clone();
            damaged[at] = 0xff;
            drop(open(&damaged).map(|read| read.against(&read)));
        }
    }
}
