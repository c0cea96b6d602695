//! The number of a numeric answer.

use super::{boxed, skip_decoration, strip_link};
use crate::text::{clip, head};
use regex::Regex;
use std::fmt;
use std::sync::LazyLock;

static MARK: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"#{4,}|(?i-u:answer)|\\boxed").expect("valid"));
const CURRENCIES: [char; 6] = ['$', '€', '£', '¥', '₩', '₹'];
const THOUSANDS: [&str; 5] = [",\\!", ",", "{,}", "\\,", "\u{202f}"];
const OPERATORS: [&str; 11] = ["+", "-", "−", "*", "×", "·", "/", "÷", "\\times", "\\cdot", "\\div"];
/// No sum that a reply spells out after its answer is longer.
const SUM_BYTES: usize = 300;

#[derive(Debug, Clone)]
pub(crate) struct Number {
    pub value: f64,
    /// Of a whole number, which may have more than an `f64` holds.
    digits: Option<String>,
}

impl Number {
    fn of(value: f64) -> Self {
        Self { value, digits: None }
    }

    pub(crate) fn is_within(&self, tolerance: f64, of: &Self) -> bool {
        match self.digits.as_ref().zip(of.digits.as_ref()) {
            Some((one, other)) if tolerance == 0.0 => one == other && self.value == of.value,
            _ => (self.value - of.value).abs() <= tolerance + 4.0 * f64::EPSILON * of.value.abs(),
        }
    }
}

impl fmt::Display for Number {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.digits {
            Some(digits) if self.value < 0.0 => write!(formatter, "-{}", clip(digits, 60)),
            Some(digits) if !digits.is_empty() => formatter.write_str(&clip(digits, 60)),
            _ => write!(formatter, "{}", self.value + 0.0),
        }
    }
}

pub(crate) fn find(text: &str) -> Option<Number> {
    let text = before_next_question(text);
    let marks: Vec<_> = MARK.find_iter(text).collect();
    let marked = marks.iter().rev().find_map(|mark| {
        let rest = &text[mark.end()..];
        match mark.as_str() {
            "\\boxed" => last(boxed(rest)?.0),
            hashes if hashes.starts_with('#') => after_mark(rest, true),
            _ => after_mark(strip_link(rest)?, false),
        }
    });
    marked.or_else(|| last(text))
}

/// The number that is all of `text`, such as `$1,200.50`.
pub(crate) fn whole(text: &str) -> Option<Number> {
    signed(text.trim()).filter(|(_, rest)| rest.is_empty()).map(|(number, _)| number)
}

fn before_next_question(text: &str) -> &str {
    let text = text.trim_start();
    let starts_a_line = |&at: &usize| text[..at].trim_end_matches([' ', '\t', '*', '#']).ends_with('\n');
    text.match_indices("Question:").map(|(at, _)| at).find(starts_a_line).map_or(text, |at| &text[..at])
}

fn after_mark(text: &str, may_be_heading: bool) -> Option<Number> {
    let start = skip_decoration(text);
    let (mut number, mut rest) = signed(start)?;
    let opens_a_line = may_be_heading || text[..text.len() - start.len()].contains('\n');
    let title =
        rest.strip_prefix(['.', ')', ':']).and_then(|rest| rest.trim_start_matches('*').strip_prefix(' '));
    if opens_a_line
        && title.is_some_and(|title| title.starts_with(|next: char| next.is_alphabetic() || next == '*'))
    {
        return None;
    }
    rest = head(rest, SUM_BYTES);
    while let Some((next, after)) = next_side(rest) {
        if !starts_with_operator(after) {
            number = next;
        }
        rest = after;
    }
    Some(number)
}

/// The number after the `=` of a sum that `text` continues.
fn next_side(text: &str) -> Option<(Number, &str)> {
    let (terms, rest) = text.split_once('=')?;
    let is_one_sum = !terms.contains(['\n', ';']) && !terms.contains(". ") && !terms.contains(", ");
    let continues = skip_decoration(terms).is_empty() || starts_with_operator(terms);
    signed(skip_decoration(rest)).filter(|_| is_one_sum && continues)
}

/// It may come after a unit, and a term comes after it.
fn starts_with_operator(text: &str) -> bool {
    let text = text.trim_start_matches([' ', ')', '%']);
    let after_unit = text.trim_start_matches(char::is_alphabetic).trim_start_matches(' ');
    let term = text
        .strip_prefix('x')
        .into_iter()
        .chain(OPERATORS.iter().filter_map(|sign| after_unit.strip_prefix(sign)));
    term.map(|term| term.trim_start_matches([' ', '('])).any(|term| signed(term).is_some())
}

fn last(text: &str) -> Option<Number> {
    let (mut at, mut found) = (0, None);
    let may_start = |letter: char| letter.is_ascii_digit() || matches!(letter, '-' | '−' | '.' | '\\');
    while let Some(offset) = text[at..].find(may_start) {
        let (before, here) = text.split_at(at + offset);
        // Between two terms, a dash is no sign and a full stop no decimal point.
        let is_between = !here.starts_with(|first: char| first.is_ascii_digit() || first == '\\')
            && before.ends_with(|last: char| last.is_ascii_alphanumeric() || ")%.-".contains(last));
        match signed(here).filter(|_| !is_between) {
            Some((number, rest)) => {
                let is_power = before.strip_suffix('{').unwrap_or(before).ends_with('^');
                found = if is_power { found } else { Some(number) };
                at = text.len() - rest.len();
            }
            None => at = text.ceil_char_boundary(before.len() + 1),
        }
    }
    found
}

/// The number at the start, and what follows it.
fn signed(text: &str) -> Option<(Number, &str)> {
    fn skip_currency(text: &str) -> &str {
        let rest = text.strip_prefix("\\$").or_else(|| text.strip_prefix(CURRENCIES));
        rest.map_or(text, |rest| rest.strip_prefix(' ').unwrap_or(rest))
    }
    let text = skip_currency(text);
    let negated =
        text.strip_prefix(['-', '−']).map(|rest| skip_currency(rest.strip_prefix("**").unwrap_or(rest)));
    let (number, rest) = unsigned(negated.unwrap_or(text))?;
    Some((Number { value: if negated.is_some() { -number.value } else { number.value }, ..number }, rest))
}

fn unsigned(text: &str) -> Option<(Number, &str)> {
    if let Some((value, rest)) = fraction(text) {
        return Some((Number::of(value), rest));
    }
    let (number, rest) = decimal(text)?;
    let part = fraction(rest.strip_prefix(' ').unwrap_or(rest));
    match part.filter(|(part, _)| number.digits.is_some() && (0.0..1.0).contains(part)) {
        Some((part, rest)) => Some((Number::of(number.value + part), rest)),
        None => Some((number, rest)),
    }
}

fn fraction(text: &str) -> Option<(f64, &str)> {
    fn braced(text: &str) -> Option<(Number, &str)> {
        let inside = text.strip_prefix('{')?.trim_start_matches(' ');
        let (number, rest) = decimal(inside.strip_prefix('-').unwrap_or(inside))?;
        let value = if inside.starts_with('-') { -number.value } else { number.value };
        Some((Number::of(value), rest.trim_start_matches(' ').strip_prefix('}')?))
    }
    let (above, (below, rest)) =
        match ["\\frac", "\\dfrac", "\\tfrac"].iter().find_map(|name| text.strip_prefix(name)) {
            Some(arguments) => braced(arguments).and_then(|(above, rest)| Some((above, braced(rest)?)))?,
            None => {
                let (above, rest) = decimal(text)?;
                (above, decimal(rest.strip_prefix('/').or_else(|| rest.strip_prefix(" / "))?)?)
            }
        };
    (below.value != 0.0).then_some((above.value / below.value, rest))
}

fn decimal(text: &str) -> Option<(Number, &str)> {
    fn digits(text: &str) -> Option<(&str, &str)> {
        Some(text.split_at(text.bytes().take_while(u8::is_ascii_digit).count()))
            .filter(|(run, _)| !run.is_empty())
    }
    let (first, mut rest) = digits(text).unwrap_or(("", text));
    let mut written = first.to_owned();
    while let Some((group, after)) = THOUSANDS.iter().find_map(|sign| digits(rest.strip_prefix(sign)?)) {
        if group.len() != 3 || !(1..=3).contains(&first.len()) {
            break;
        }
        written += group;
        rest = after;
    }
    let whole_digits = written.len();
    if let Some((decimals, after)) = rest.strip_prefix('.').and_then(digits) {
        written.extend([".", decimals]);
        rest = after;
    }
    let exponent = rest.strip_prefix(['e', 'E']).map(|rest| rest.strip_prefix(['+', '-']).unwrap_or(rest));
    if let Some((_, after)) = exponent.and_then(digits).filter(|_| !written.is_empty()) {
        written += &rest[..rest.len() - after.len()];
        rest = after;
    }
    let digits = (written.len() == whole_digits).then(|| written.trim_start_matches('0').to_owned());
    Some((Number { value: written.parse().ok()?, digits }, rest))
}
