//! The pages' words. The source has them in English, and `korean.tsv` has a line for each.

use llmfleet_common::Language;
use std::collections::HashMap;
use std::fmt::Display;
use std::sync::LazyLock;

pub(crate) static KOREAN: LazyLock<HashMap<&str, &str>> =
    LazyLock::new(|| include_str!("korean.tsv").lines().filter_map(|line| line.split_once('\t')).collect());

pub trait Translate {
    fn language(&self) -> Language;

    /// Words that the table lacks stay as they are.
    fn t<'a>(&self, english: &'a str) -> &'a str {
        match self.language() {
            Language::English => english,
            Language::Korean => KOREAN.get(english).copied().unwrap_or(english),
        }
    }

    /// The same with `{0}`, `{1}` and so on filled in.
    fn tf(&self, english: &str, values: &[&dyn Display]) -> String {
        let mut pieces = self.t(english).split('{');
        let mut text = pieces.next().unwrap_or_default().to_owned();
        for (number, rest) in pieces.filter_map(|piece| piece.split_once('}')) {
            text.extend(number.parse().ok().and_then(|at: usize| values.get(at)).map(ToString::to_string));
            text.push_str(rest);
        }
        text
    }
}

impl Translate for Language {
    fn language(&self) -> Language {
        *self
    }
}

pub(crate) fn code(language: Language) -> &'static str {
    match language {
        Language::English => "en",
        Language::Korean => "ko",
    }
}
