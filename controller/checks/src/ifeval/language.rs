//! Which language a reply is in.

use crate::text::head;
use std::sync::LazyLock;
use whatlang::{Detector, Lang};

/// As much as the reference detector reads.
const SAMPLE_BYTES: usize = 10_000;
/// In running text, the commonest words make up a third or more.
const COMMON_SHARE: f64 = 0.15;

/// The reference detector's languages. Rarer ones would only be mistaken for these.
#[rustfmt::skip]
const CODES: [(&str, Lang); 50] = [
    ("af", Lang::Afr), ("ar", Lang::Ara), ("bg", Lang::Bul), ("bn", Lang::Ben), ("ca", Lang::Cat), ("cs", Lang::Ces),
    ("da", Lang::Dan), ("de", Lang::Deu), ("el", Lang::Ell), ("en", Lang::Eng), ("es", Lang::Spa), ("et", Lang::Est),
    ("fa", Lang::Pes), ("fi", Lang::Fin), ("fr", Lang::Fra), ("gu", Lang::Guj), ("he", Lang::Heb), ("hi", Lang::Hin),
    ("hr", Lang::Hrv), ("hu", Lang::Hun), ("id", Lang::Ind), ("it", Lang::Ita), ("ja", Lang::Jpn), ("kn", Lang::Kan),
    ("ko", Lang::Kor), ("lt", Lang::Lit), ("lv", Lang::Lav), ("mk", Lang::Mkd), ("ml", Lang::Mal), ("mr", Lang::Mar),
    ("ne", Lang::Nep), ("nl", Lang::Nld), ("no", Lang::Nob), ("pa", Lang::Pan), ("pl", Lang::Pol), ("pt", Lang::Por),
    ("ro", Lang::Ron), ("ru", Lang::Rus), ("sk", Lang::Slk), ("sl", Lang::Slv), ("sv", Lang::Swe), ("ta", Lang::Tam),
    ("te", Lang::Tel), ("th", Lang::Tha), ("tl", Lang::Tgl), ("tr", Lang::Tur), ("uk", Lang::Ukr), ("ur", Lang::Urd),
    ("vi", Lang::Vie), ("zh", Lang::Cmn),
];

/// Common words that the other languages lack. They settle English quickly, and Swahili, which `whatlang` does not
/// know. Both lists are sorted.
#[rustfmt::skip]
const ENGLISH_WORDS: &[&str] = &[
    "about", "and", "are", "be", "but", "can", "from", "have", "his", "how", "it", "not", "of", "our", "she", "that",
    "the", "their", "they", "this", "to", "what", "which", "with", "would", "you", "your",
];
#[rustfmt::skip]
const SWAHILI_WORDS: &[&str] = &[
    "cha", "hii", "hiyo", "kama", "katika", "kila", "kutoka", "kuwa", "kwa", "kwamba", "kwenye", "lakini", "na", "ni",
    "sana", "wa", "wake", "ya", "yake", "yako", "yangu", "za",
];

static DETECTOR: LazyLock<Detector> =
    LazyLock::new(|| Detector::with_allowlist(CODES.map(|(_, lang)| lang).into()));

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Language {
    Detected(Lang),
    Swahili,
}

impl Language {
    pub(super) const ENGLISH: Self = Self::Detected(Lang::Eng);

    pub(super) fn of_code(code: &str) -> Option<Self> {
        let code = code.split('-').next()?;
        let detected = CODES.iter().find(|(known, _)| *known == code).map(|(_, lang)| Self::Detected(*lang));
        detected.or((code == "sw").then_some(Self::Swahili))
    }

    /// As in the reference, a text with no letters may be in any.
    pub(super) fn may_be_that_of(self, text: &str) -> bool {
        let text = head(text, SAMPLE_BYTES).to_lowercase();
        let words: Vec<&str> =
            text.split(|letter: char| !letter.is_alphabetic()).filter(|word| !word.is_empty()).collect();
        let is_full_of = |common: &[&str]| {
            let mut found: Vec<usize> =
                words.iter().filter_map(|word| common.binary_search(word).ok()).collect();
            let share = found.len() as f64 / words.len() as f64;
            found.sort_unstable();
            found.dedup();
            share >= COMMON_SHARE && found.len() >= 3.min(words.len().div_ceil(8))
        };
        match self {
            _ if words.is_empty() => true,
            Self::Swahili => is_full_of(SWAHILI_WORDS),
            _ if is_full_of(ENGLISH_WORDS) => self == Self::ENGLISH,
            Self::Detected(lang) => DETECTOR.detect_lang(&text) == Some(lang),
        }
    }
}
