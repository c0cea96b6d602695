//! Each instruction, with the edge cases of the reference checker, so that scores compare with published ones.

use super::language::Language;
use crate::params::Params;
use crate::text::{is_word, sentences};
use llmfleet_common::text::nearest;
use regex::Regex;
use serde::de::IgnoredAny;
use serde_json::{Map, Value};
use std::sync::LazyLock;

pub(super) type Test = Box<dyn Fn(&str) -> bool + Send>;
type Instruction = (&'static str, &'static [&'static str], fn(&Params) -> Result<Test, String>);

macro_rules! pattern {
    ($pattern:literal) => {{
        static PATTERN: LazyLock<Regex> = LazyLock::new(|| Regex::new($pattern).expect("valid"));
        &*PATTERN
    }};
}

const INSTRUCTIONS: [Instruction; 25] = [
    ("change_case:capital_word_frequency", &["capital_frequency", "capital_relation"], |params| {
        counted(params, "capital_frequency", "capital_relation", |text| {
            let words = text.split(|letter: char| !is_word(letter) && !"-./".contains(letter));
            words.filter(|word| has_only(word, char::is_uppercase)).count()
        })
    }),
    ("change_case:english_capital", &[], |_| {
        test(|text| has_only(text, char::is_uppercase) && Language::ENGLISH.may_be_that_of(text))
    }),
    ("change_case:english_lowercase", &[], |_| {
        test(|text| has_only(text, char::is_lowercase) && Language::ENGLISH.may_be_that_of(text))
    }),
    ("combination:repeat_prompt", &["prompt_to_repeat"], |params| {
        let prompt = lower(params, "prompt_to_repeat")?;
        test(move |text| text.trim().to_lowercase().starts_with(&prompt))
    }),
    ("combination:two_responses", &[], |_| {
        test(|text| matches!(parts(text, "******").as_deref(), Some([one, other]) if one != other))
    }),
    ("detectable_content:number_placeholders", &["num_placeholders"], |params| {
        let least = params.need("num_placeholders", Params::count)?;
        test(move |text| pattern!(r"\[[^\]\n]*\]").find_iter(text).count() >= least)
    }),
    ("detectable_content:postscript", &["postscript_marker"], |params| {
        let marker = lower(params, "postscript_marker")?;
        test(move |text| match marker.as_str() {
            "p.p.s" => pattern!(r"[Pp]\.\s?[Pp]\.\s?[Ss]").is_match(text),
            "p.s." => pattern!(r"[Pp]\.\s?[Ss]\.").is_match(text),
            marker => text.to_lowercase().contains(marker),
        })
    }),
    ("detectable_format:constrained_response", &[], |_| {
        test(|text| ["yes", "no", "maybe"].iter().any(|word| text.contains(&format!("My answer is {word}."))))
    }),
    ("detectable_format:json_format", &[], |_| {
        test(|text| {
            let fences = ["```json", "```Json", "```JSON", "```"];
            let text =
                fences.iter().fold(text.trim(), |text, fence| text.strip_prefix(fence).unwrap_or(text));
            serde_json::from_str::<IgnoredAny>(text.strip_suffix("```").unwrap_or(text).trim()).is_ok()
        })
    }),
    ("detectable_format:multiple_sections", &["section_spliter", "num_sections"], |params| {
        let (word, least) =
            (params.need("section_spliter", Params::text)?, params.need("num_sections", Params::count)?);
        let is_numbered = |rest: &&str| {
            rest.strip_prefix(char::is_whitespace).unwrap_or(rest).starts_with(char::is_numeric)
        };
        test(move |text| text.split(word.trim()).skip(1).filter(is_numbered).count() >= least)
    }),
    ("detectable_format:number_bullet_lists", &["num_bullets"], |params| {
        let count = params.need("num_bullets", Params::count)?;
        let bullets = [pattern!(r"(?m)^\s*\*[^*].*"), pattern!(r"(?m)^\s*-.*")];
        test(move |text| bullets.iter().map(|bullet| bullet.find_iter(text).count()).sum::<usize>() == count)
    }),
    ("detectable_format:number_highlighted_sections", &["num_highlights"], |params| {
        let least = params.need("num_highlights", Params::count)?;
        let spans = [pattern!(r"\*[^\n*]*\*"), pattern!(r"\*\*[^\n*]*\*\*")];
        test(move |text| {
            let spans = spans.iter().flat_map(|span| span.find_iter(text));
            spans.filter(|span| !span.as_str().trim_matches('*').trim().is_empty()).count() >= least
        })
    }),
    ("detectable_format:title", &[], |_| {
        let title = |line: &str| {
            let title = line.get(line.find("<<")?..line.rfind(">>")?)?;
            Some(!title.trim_start_matches('<').trim_end_matches('>').trim().is_empty())
        };
        test(move |text| text.split('\n').any(|line| title(line) == Some(true)))
    }),
    ("keywords:existence", &["keywords"], |params| {
        let keywords = params.need("keywords", Params::texts)?;
        test(move |text| {
            let text = text.to_lowercase();
            keywords.iter().all(|keyword| text.contains(&keyword.to_lowercase()))
        })
    }),
    ("keywords:forbidden_words", &["forbidden_words"], |params| {
        let words = params.need("forbidden_words", Params::texts)?;
        test(move |text| {
            let text = text.to_lowercase();
            let is_edge = |at: usize| text[..at].ends_with(is_word) != text[at..].starts_with(is_word);
            let is_there = |word: String| {
                text.match_indices(&word).any(|(at, _)| is_edge(at) && is_edge(at + word.len()))
            };
            !words.iter().map(|word| word.to_lowercase()).any(is_there)
        })
    }),
    ("keywords:frequency", &["keyword", "frequency", "relation"], |params| {
        let keyword = lower(params, "keyword")?;
        counted(params, "frequency", "relation", move |text| text.to_lowercase().matches(&keyword).count())
    }),
    ("keywords:letter_frequency", &["letter", "let_frequency", "let_relation"], |params| {
        let letter = lower(params, "letter")?;
        counted(params, "let_frequency", "let_relation", move |text| {
            text.to_lowercase().matches(&letter).count()
        })
    }),
    ("language:response_language", &["language"], |params| {
        let language = Language::of_code(&lower(params, "language")?);
        let language =
            language.ok_or_else(|| params.fault("language", "is no ISO 639-1 code that can be detected"))?;
        test(move |text| language.may_be_that_of(text))
    }),
    (
        "length_constraints:nth_paragraph_first_word",
        &["num_paragraphs", "nth_paragraph", "first_word"],
        |params| {
            let (count, nth) =
                (params.need("num_paragraphs", Params::count)?, params.need("nth_paragraph", Params::count)?);
            if !(1..=count).contains(&nth) {
                return Err(params.fault("nth_paragraph", "must be from 1 to its `num_paragraphs`"));
            }
            let wanted = lower(params, "first_word")?;
            test(move |text| {
                let word =
                    text.split("\n\n").nth(nth - 1).and_then(|paragraph| paragraph.split_whitespace().next());
                let word = word.and_then(|word| {
                    word.trim_start_matches('\'')
                        .trim_start_matches('"')
                        .split(['.', ',', '?', '!', '\'', '"'])
                        .next()
                });
                text.split("\n\n").filter(|paragraph| !paragraph.trim().is_empty()).count() == count
                    && word.is_some_and(|word| word.to_lowercase() == wanted)
            })
        },
    ),
    ("length_constraints:number_paragraphs", &["num_paragraphs"], |params| {
        let count = params.need("num_paragraphs", Params::count)?;
        test(move |text| parts(text, "***").is_some_and(|parts| parts.len() == count))
    }),
    ("length_constraints:number_sentences", &["num_sentences", "relation"], |params| {
        counted(params, "num_sentences", "relation", |text| sentences(text).len())
    }),
    ("length_constraints:number_words", &["num_words", "relation"], |params| {
        // As in today's NLTK, a vowel sign does not split a word.
        counted(params, "num_words", "relation", |text| match text.is_ascii() {
            true => text.split(|letter| !is_word(letter)).filter(|word| !word.is_empty()).count(),
            false => pattern!(r"\w+").find_iter(text).count(),
        })
    }),
    ("punctuation:no_comma", &[], |_| test(|text| !text.contains(','))),
    ("startend:end_checker", &["end_phrase"], |params| {
        let phrase = lower(params, "end_phrase")?;
        test(move |text| text.trim().trim_matches('"').to_lowercase().ends_with(&phrase))
    }),
    ("startend:quotation", &[], |_| {
        test(|text| text.trim().strip_prefix('"').is_some_and(|rest| rest.ends_with('"')))
    }),
];

pub(super) fn parse(id: &str, kwargs: &Map<String, Value>) -> Result<Test, String> {
    let Some((id, known, read)) = INSTRUCTIONS.iter().find(|(name, ..)| *name == id) else {
        let near = nearest(id, INSTRUCTIONS.iter().map(|(name, ..)| *name)).unwrap_or_default();
        return Err(format!("IFEval has no instruction `{id}`; did you mean `{near}`?"));
    };
    let params = Params::new(id, kwargs);
    params.allow_only(known)?;
    read(&params)
}

fn test(test: impl Fn(&str) -> bool + Send + 'static) -> Result<Test, String> {
    Ok(Box::new(test))
}

fn lower(params: &Params, name: &str) -> Result<String, String> {
    Ok(params.need(name, Params::text)?.trim().to_lowercase())
}

fn counted(
    params: &Params,
    threshold: &str,
    relation: &str,
    count: impl Fn(&str) -> usize + Send + 'static,
) -> Result<Test, String> {
    let threshold = params.need(threshold, Params::count)?;
    let is_ceiling = params
        .need(relation, |params, name| params.one_of(name, &[("less than", true), ("at least", false)]))?;
    test(move |text| (count(text) < threshold) == is_ceiling)
}

/// Whether it has letters with a case, all of this one.
fn has_only(text: &str, is_case: fn(char) -> bool) -> bool {
    let mut cased = text.chars().filter(|letter| letter.is_uppercase() || letter.is_lowercase()).peekable();
    cased.peek().is_some() && cased.all(is_case)
}

/// `None` where an inner part is blank.
fn parts<'a>(text: &'a str, divider: &str) -> Option<Vec<&'a str>> {
    let mut parts: Vec<&str> = text.split(divider).map(str::trim).collect();
    let has_gap = parts.iter().rev().skip(1).rev().skip(1).any(|part| part.is_empty());
    parts.retain(|part| !part.is_empty());
    (!has_gap).then_some(parts)
}
