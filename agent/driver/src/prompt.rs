//! The text of a prompt: a number that no cache has seen, a passage to fill the length, and a request.

use std::hash::{BuildHasher, RandomState};

/// Repeated as often as a length needs. It always starts at its first word, so that what one prompt shows
/// about the server's tokenizer holds for the next.
const PASSAGE: &str = include_str!("passage.txt");

/// Each is two common words, so that all requests have about the same count of tokens.
const TOPICS: [&str; 7] = [
    "modern medicine",
    "ocean travel",
    "city planning",
    "public education",
    "food production",
    "world trade",
    "electric power",
];

/// The opening number and the request's first sentence.
pub(crate) const FEWEST_WORDS: usize = 9;

pub(crate) fn passage_words() -> usize {
    PASSAGE.split_whitespace().count()
}

/// The words of a prompt that has the whole request and none of the passage.
pub(crate) fn frame_words() -> usize {
    1 + request(0).split_whitespace().count()
}

fn request(number: usize) -> String {
    format!(
        "Write a very long essay about {}. Give it twenty numbered sections, each with a title and three \
         detailed paragraphs. Do not stop before the last section.",
        TOPICS[number % TOPICS.len()]
    )
}

pub(crate) struct Text {
    pub(crate) body: String,
    pub(crate) request: String,
}

impl Text {
    /// A prompt of `words` words. Consecutive values of `number` ask for different things.
    pub(crate) fn new(words: usize, number: usize) -> Self {
        let words = words.max(FEWEST_WORDS);
        let request = first_words(&request(number), words.min(frame_words()) - 1);
        let passage = first_words(PASSAGE, words.saturating_sub(frame_words()));
        Self { body: format!("{}\n\n{passage}", unique_opening()).trim_end().to_owned(), request }
    }

    pub(crate) fn whole(&self) -> String {
        format!("{}\n\n{}", self.body, self.request)
    }
}

/// A start for several prompts, of `words` words.
pub(crate) fn shared_text(opening: u64, words: usize) -> String {
    words
        .checked_sub(1)
        .map_or_else(String::new, |rest| format!("{opening} {}\n\n", first_words(PASSAGE, rest)))
}

/// A prompt whose TTFT is all overhead.
pub(crate) fn near_empty() -> String {
    format!("{} Count upwards.", unique_opening())
}

/// Seeded by the OS, so that no other process repeats it. Tokenizers cut a fixed number of digits into a
/// fixed number of tokens, which they would not do with letters.
pub(crate) fn unique_opening() -> u64 {
    const LEAST: u64 = 100_000_000_000;
    LEAST + RandomState::new().hash_one(()) % (9 * LEAST)
}

/// Goes round `text` as often as it takes, and keeps its paragraphs.
fn first_words(text: &str, count: usize) -> String {
    let mut words = text.split_inclusive(char::is_whitespace).cycle();
    let mut taken = String::new();
    for _ in 0..count {
        for word in words.by_ref() {
            taken.push_str(word);
            if !word.trim().is_empty() {
                break;
            }
        }
    }
    taken.trim_end().to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::{prelude::*, test_runner::RngSeed};

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(4), failure_persistence: None, cases: 64, ..ProptestConfig::default()
        })]

        #[test]
        fn a_prompt_has_its_words_asks_for_an_essay_and_opens_like_no_other(
            words in prop_oneof![FEWEST_WORDS..40, 40..3000usize],
            number in 0..20usize,
        ) {
            let (text, twin) = (Text::new(words, number).whole(), Text::new(words, number).whole());
            prop_assert_eq!(text.split_whitespace().count(), words);
            prop_assert!(text.contains(TOPICS[number % TOPICS.len()]));
            prop_assert_ne!(text.split_whitespace().next(), twin.split_whitespace().next());
        }
    }
}
