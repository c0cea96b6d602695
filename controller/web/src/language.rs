//! The pages' words. The source has them in English, and `korean.tsv` has a line for each.

use llmfleet_common::Language;
use std::collections::HashMap;
use std::fmt::Display;
use std::sync::LazyLock;

static KOREAN: LazyLock<HashMap<&str, &str>> =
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

#[cfg(test)]
mod tests {
    use super::*;
    use std::path::Path;

    /// The methods that translate their first argument.
    const SPEAKERS: [&str; 10] =
        ["t", "tf", "text", "number", "prose", "card", "fact", "stored", "choice", "empty"];

    fn source(folder: &Path) -> String {
        let paths = folder.read_dir().unwrap().map(|entry| entry.unwrap().path());
        let read = |path: std::path::PathBuf| {
            if path.is_dir() { source(&path) } else { std::fs::read_to_string(path).unwrap() }
        };
        paths.filter(|path| !path.ends_with("arena")).map(read).collect()
    }

    #[test]
    fn korean_has_every_phrase_with_its_blanks() {
        let source = source(&Path::new(env!("CARGO_MANIFEST_DIR")).join("src"));
        for method in SPEAKERS {
            let arguments = source.split(&format!(".{method}(")).skip(1).collect::<Vec<_>>();
            for (phrase, _) in
                arguments.iter().filter_map(|rest| rest.trim_start().strip_prefix('"')?.split_once('"'))
            {
                let korean = KOREAN.get(phrase).unwrap_or_else(|| panic!("korean.tsv lacks `{phrase}`"));
                assert_eq!(korean.matches('{').count(), phrase.matches('{').count(), "{phrase}");
            }
        }
    }

    #[test]
    fn a_value_is_never_read_as_a_blank() {
        assert_eq!(Language::Korean.tf("{0} against {1}", &[&"{1}", &"x"]), "x에 따른 {1}");
    }
}
