//! The text around a needle: plain sentences whose tokens come at an even rate.

use llmfleet_common::Needle;

const WHO: [&str; 12] = [
    "The gardener",
    "A visitor",
    "The cook",
    "An old neighbour",
    "The carpenter",
    "A young clerk",
    "The ferryman",
    "The baker",
    "A travelling painter",
    "The keeper",
    "The doctor",
    "A tired courier",
];
const DID: [&str; 12] = [
    "carried", "repaired", "counted", "painted", "borrowed", "found", "cleaned", "sold", "measured", "moved",
    "admired", "wrapped",
];
const WHAT: [&str; 12] = [
    "a wooden ladder",
    "the copper kettles",
    "some empty baskets",
    "a heavy blanket",
    "the garden chairs",
    "a box of candles",
    "the blue curtains",
    "a bundle of letters",
    "the spare lamps",
    "a bag of flour",
    "the winter boots",
    "a coil of rope",
];
const WHERE: [&str; 12] = [
    "near the river",
    "behind the market",
    "in the square",
    "beside the old wall",
    "on the bridge",
    "under the trees",
    "at the station",
    "by the north gate",
    "along the shore",
    "across the yard",
    "outside the school",
    "on the hill",
];
const WHEN: [&str; 12] = [
    "at dusk",
    "on market day",
    "after supper",
    "in the morning",
    "before sunrise",
    "at noon",
    "after the rain",
    "late in the day",
    "during the fair",
    "that same week",
    "in early spring",
    "while it was cold",
];
const SENTENCES_A_PARAGRAPH: usize = 8;

/// SplitMix64, written out so that a stored answer's question never changes with a library.
struct Dice(u64);

impl Dice {
    fn below(&mut self, end: usize) -> usize {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        ((mixed ^ (mixed >> 31)) % end as u64) as usize
    }

    /// They use each phrase once, so every such run has as many tokens as any other.
    fn sentences(&mut self) -> [String; 12] {
        let mut decks = [WHO, DID, WHAT, WHERE, WHEN];
        for deck in &mut decks {
            (1..deck.len()).for_each(|place| deck.swap(place, self.below(place + 1)));
        }
        std::array::from_fn(|place| decks.map(|deck| deck[place]).join(" ") + ".")
    }
}

/// With at most `bytes` of filler. It opens with its seed, so that no server finds its start in a cache.
pub(super) fn prompt(needle: &Needle, bytes: usize, question: &str) -> String {
    let (mut dice, mut length) = (Dice(needle.seed), 0);
    let fits = |sentence: &String| {
        length += sentence.len() + 1;
        length <= bytes
    };
    let mut sentences: Vec<String> =
        std::iter::repeat_with(|| dice.sentences()).flatten().take_while(fits).collect();
    for decoy in &needle.decoys {
        sentences.insert(dice.below(sentences.len() + 1), decoy.clone());
    }
    sentences.insert(sentences.len() * needle.depth_percent.min(100) as usize / 100, needle.fact.clone());
    let paragraphs: Vec<_> = sentences.chunks(SENTENCES_A_PARAGRAPH).map(|chunk| chunk.join(" ")).collect();
    format!(
        "{:x}: notes from a town. A question follows them.\n\n{}\n\n{question}",
        needle.seed,
        paragraphs.join("\n")
    )
}
