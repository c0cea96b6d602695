//! The letter of a multiple-choice answer.

use super::{boxed, skip_decoration, strip_link, strip_word};
use regex::Regex;
use std::sync::LazyLock;

static CUE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?i-u:answer|conclusion|correct[\s*_]+(?:option|choice))|정답|답변|답|\\boxed")
        .expect("valid")
});
/// After these, "I" is still a letter and not the writer.
const AFTER_A_LETTER: &[&str] = &["and", "as", "because", "but", "is", "or", "since", "which"];

/// `None` for no answer: no letter, two letters, or one outside `choices`, which are upper-case.
pub(crate) fn find(text: &str, choices: &str) -> Option<char> {
    commitment(text).or_else(|| opening(text)).flatten().filter(|&letter| choices.contains(letter))
}

/// KMMLU-Pro's reading of a reply that commits to nothing.
pub(crate) fn find_or_last_letter(text: &str, choices: &str) -> Option<char> {
    if commitment(text).is_some() {
        return find(text, choices);
    }
    let lone = text.rsplit(|letter: char| !letter.is_ascii_alphanumeric()).filter(|word| word.len() == 1);
    lone.flat_map(str::chars)
        .map(|letter| letter.to_ascii_uppercase())
        .find(|&letter| choices.contains(letter))
}

/// The inner `None` is a commitment to two letters.
fn commitment(text: &str) -> Option<Option<char>> {
    let (mut last, mut after_last) = (None, "");
    for cue in CUE.find_iter(text) {
        let (before, rest) = (&text[..cue.start()], &text[cue.end()..]);
        let found = match cue.as_str() {
            "\\boxed" => boxed(rest).and_then(|(inside, after)| {
                let (letter, rest) = letter(skip_decoration(inside))?;
                (skip_decoration(rest.trim_start_matches('.')).is_empty() || is_joined(rest))
                    .then_some((letter, rest, after))
            }),
            korean if !korean.is_ascii() => {
                let rest = skip_decoration(rest).trim_start_matches(['은', '는']);
                letter(skip_decoration(strip_link(rest).unwrap_or(rest)))
                    .map(|(letter, rest)| (letter, rest, rest))
            }
            _ if before.ends_with(|letter: char| letter.is_ascii_alphabetic()) => None,
            _ => strip_link(rest).map(skip_decoration).and_then(|rest| {
                let named = strip_word(rest, "option").or_else(|| strip_word(rest, "choice"));
                letter(named.map_or(rest, skip_decoration)).map(|(letter, rest)| (letter, rest, rest))
            }),
        };
        if let Some((letter, rest, after)) = found {
            let follows_another =
                after_joiner(after_last).is_some_and(|next| next.len() == text.len() - cue.start());
            last = Some((!follows_another && !is_joined(rest) && !is_joined(after)).then_some(letter));
            after_last = after;
        }
    }
    last
}

fn opening(text: &str) -> Option<Option<char>> {
    let (letter, rest) = letter(skip_decoration(text))?;
    let is_label = rest.trim_start_matches(['*', '_', '$', '}', '`']).starts_with(['.', ')', ':', ']']);
    let is_alone = skip_decoration(rest).is_empty();
    (is_label || is_alone).then(|| (!is_joined(rest)).then_some(letter))
}

/// The letter that stands alone at the start, in upper case, and what follows it.
fn letter(text: &str) -> Option<(char, &str)> {
    let letter = text.chars().next().filter(char::is_ascii_alphabetic)?;
    let rest = &text[1..];
    let is_latin = |next: char| next.is_alphanumeric() && next < '\u{250}';
    let joins_a_word =
        rest.strip_prefix(['\'', '’', '-']).is_some_and(|next| next.starts_with(char::is_lowercase));
    let is_dotted =
        letter.is_lowercase() && rest.strip_prefix('.').is_some_and(|next| next.starts_with(is_latin));
    if rest.starts_with(is_latin) || joins_a_word || is_dotted {
        return None;
    }
    let next = rest.trim_start_matches([' ', '\t']);
    let is_closed = next.is_empty()
        || next.starts_with('\n')
        || rest.starts_with(|next: char| ".,;:!)]}*_$`\"".contains(next) || !next.is_ascii());
    let is_writer = letter == 'I'
        && next.starts_with(|next: char| next.is_ascii_lowercase())
        && !AFTER_A_LETTER.iter().any(|word| strip_word(next, word).is_some());
    (!is_writer && (letter.is_uppercase() || is_closed)).then(|| (letter.to_ascii_uppercase(), rest))
}

/// Whether a second letter follows, as in "A or B", "A/B" and "A, B or C".
fn is_joined(after_letter: &str) -> bool {
    let listed = skip_on_line(after_letter).and_then(|rest| letter(skip_on_line(rest.strip_prefix(',')?)?));
    let ends_the_list = |(_, rest): (char, &str)| {
        after_joiner(rest).is_some()
            || skip_on_line(rest).is_none_or(|rest| rest.is_empty() || rest.starts_with([',', '.']))
    };
    listed.is_some_and(ends_the_list) || after_joiner(after_letter).and_then(letter).is_some()
}

fn after_joiner(text: &str) -> Option<&str> {
    let text = skip_on_line(text)?;
    let or = strip_word(text.trim_start_matches([',', ' ']), "or");
    or.or_else(|| strip_word(text, "and")).or_else(|| text.strip_prefix('/')).map(skip_decoration)
}

/// `None` where the line ends first.
fn skip_on_line(text: &str) -> Option<&str> {
    let rest = skip_decoration(text);
    (!text[..text.len() - rest.len()].contains('\n')).then_some(rest)
}
