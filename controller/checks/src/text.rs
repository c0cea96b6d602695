//! Compares and counts text as a reader would.

use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

const ABBREVIATIONS: &[&str] =
    &["co", "corp", "dr", "e.g", "i.e", "inc", "jr", "ltd", "mr", "mrs", "ms", "prof", "sr", "st", "vs"];

pub(crate) fn clip(text: &str, letters: usize) -> String {
    match text.char_indices().nth(letters) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}

/// For a message: short, on one line, and in backticks.
pub(crate) fn quote(text: &str) -> String {
    format!("`{}`", clip(text.trim(), 60).replace(char::is_control, " "))
}

pub(crate) fn quote_all<Text: AsRef<str>>(texts: impl IntoIterator<Item = Text>) -> String {
    texts.into_iter().take(6).map(|text| quote(text.as_ref())).collect::<Vec<_>>().join(", ")
}

pub(crate) fn indent(line: &str) -> usize {
    line.len() - line.trim_start().len()
}

/// The start of `text`, of at most `bytes`.
pub(crate) fn head(text: &str, bytes: usize) -> &str {
    &text[..text.floor_char_boundary(bytes)]
}

/// One spelling for all that differs only in quotes, dashes, spacing and Markdown emphasis.
pub(crate) fn plain(text: &str) -> String {
    let normal: String = if text.is_ascii() { text.to_owned() } else { text.nfkc().collect() };
    let (mut plain, mut letters) = (String::with_capacity(text.len()), normal.chars().peekable());
    while let Some(letter) = letters.next() {
        match letter {
            '‘' | '’' | 'ʼ' => plain.push('\''),
            '“' | '”' | '„' => plain.push('"'),
            '‐'..='―' | '−' => plain.push('-'),
            '*' if plain.ends_with(char::is_alphanumeric)
                && letters.peek().is_some_and(|next| next.is_alphanumeric()) =>
            {
                plain.push('*');
            }
            '*' | '`' | '\u{200b}' | '\u{feff}' => {}
            _ if !letter.is_whitespace() => plain.push(letter),
            _ if !plain.is_empty() && !plain.ends_with(' ') => plain.push(' '),
            _ => {}
        }
    }
    plain.truncate(plain.trim_end().len());
    plain
}

/// [`plain`], whatever the letter case.
pub(crate) fn fold(text: &str) -> String {
    plain(text).to_lowercase()
}

/// Its letters and digits alone, in lower case, with one space for whatever is between them.
pub(crate) fn words(text: &str) -> String {
    let folded = fold(text);
    folded
        .split(|letter: char| !letter.is_alphanumeric())
        .filter(|word| !word.is_empty())
        .collect::<Vec<_>>()
        .join(" ")
}

/// Python's `\w`.
pub(crate) fn is_word(letter: char) -> bool {
    letter == '_' || letter.is_alphanumeric() && (letter.is_ascii() || !is_combining_mark(letter))
}

/// Whether `phrase` occurs as whole words and whole numbers. Both are folded. A last `*` is any ending.
pub(crate) fn has_phrase(text: &str, phrase: &str) -> bool {
    let (phrase, is_open) = phrase.strip_suffix('*').map_or((phrase, false), |stem| (stem, true));
    text.match_indices(phrase).any(|(start, _)| {
        let (before, after) = (&text[..start], &text[start + phrase.len()..]);
        !runs_on(before, &text[start..])
            && (is_open || !runs_on(&text[..start + phrase.len()], after) || is_zero_fraction(after))
    })
}

/// Whether one word or number spans the place between the two.
fn runs_on(before: &str, after: &str) -> bool {
    // Thai, Korean, Chinese and Japanese put no space after a word.
    let is_spaced = |letter: char| {
        letter.is_alphanumeric() && !matches!(letter, '\u{e00}'..='\u{eff}' | '\u{3040}'..='\u{d7af}')
    };
    let is_digit = |letter: char| letter.is_ascii_digit();
    let digits = |text: &str| text.bytes().take(4).take_while(u8::is_ascii_digit).count();
    let joins = |left: &str, sign: char, right: &str| {
        left.ends_with(is_digit) && (sign == '.' && digits(right) > 0 || sign == ',' && digits(right) == 3)
    };
    let (mut left, mut right) = (before.chars(), after.chars());
    let Some((last, next)) = left.next_back().zip(right.next()) else { return false };
    let is_negative =
        last == '-' && is_digit(next) && !left.as_str().ends_with(|letter: char| !" (=$".contains(letter));
    is_spaced(last) && is_spaced(next)
        || is_negative
        || joins(left.as_str(), last, after)
        || joins(before, next, right.as_str())
}

/// As after the 31 of `31.00`.
fn is_zero_fraction(after: &str) -> bool {
    after
        .strip_prefix(".0")
        .is_some_and(|rest| !rest.trim_start_matches('0').starts_with(|next: char| next.is_ascii_digit()))
}

/// Where each sentence ends. Like NLTK's Punkt, it takes the `1.` of a list for a sentence.
pub(crate) fn sentences(text: &str) -> Vec<&str> {
    let is_closer = |letter: char| "\"')]}*”’".contains(letter);
    let (mut sentences, mut start) = (Vec::new(), 0);
    let mut tokens = text.split_whitespace().peekable();
    while let Some(token) = tokens.next() {
        let bare = token.trim_end_matches(is_closer);
        let is_lower_next = tokens.peek().is_some_and(|next| next.starts_with(char::is_lowercase));
        let is_end = match bare.strip_suffix('.') {
            Some(word) => {
                let word = word.trim_start_matches(|letter: char| !letter.is_alphanumeric() && letter != '.');
                let is_letters =
                    word.split('.').all(|part| part.len() == 1 && part.starts_with(char::is_alphabetic));
                let is_initials =
                    is_letters && (word.len() > 1 || is_lower_next || word.starts_with(char::is_uppercase));
                let is_number = !word.is_empty() && word.bytes().all(|byte| byte.is_ascii_digit());
                let is_short = ABBREVIATIONS.iter().any(|short| short.eq_ignore_ascii_case(word));
                !(word.ends_with('.') || is_initials || is_short || is_number && is_lower_next)
            }
            None => bare.ends_with(['?', '!', '。', '।', '؟']),
        };
        if is_end || tokens.peek().is_none() {
            let end = token.as_ptr().addr() - text.as_ptr().addr() + token.len();
            sentences.push(text[start..end].trim_start());
            start = end;
        }
    }
    sentences
}
