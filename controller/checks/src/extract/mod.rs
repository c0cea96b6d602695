//! Finds what a reply commits to. Everything here takes time in proportion to the reply's length.

pub(crate) mod choice;
pub(crate) mod fences;
pub(crate) mod number;
pub(crate) mod structure;

use std::borrow::Cow;

/// The reply without its reasoning, and with LF for CRLF. `None` if it ends inside a `<think>`.
pub fn answer_text(reply: &str) -> Option<Cow<'_, str>> {
    // Most replies have none, and searching forward is many times faster.
    let parts = reply.contains("</think>").then(|| reply.rsplit_once("</think>")).flatten();
    let text = parts.map_or(reply, |(_, after)| after.trim_start_matches(['\r', '\n']));
    if text.contains("<think>") {
        return None;
    }
    Some(if text.contains('\r') { text.replace("\r\n", "\n").into() } else { text.into() })
}

const LATEX: [&str; 10] =
    ["\\text{", "\\textbf{", "\\mathbf{", "\\mathrm{", "\\(", "\\)", "\\[", "\\]", "\\,", "\\ "];

/// Past spaces, emphasis, quotes, brackets and LaTeX wrappers.
fn skip_decoration(mut text: &str) -> &str {
    loop {
        text = text.trim_start_matches(|letter: char| {
            letter.is_whitespace() || "*_`$()[]{}<>\"'“”".contains(letter)
        });
        match LATEX.iter().find_map(|command| text.strip_prefix(command)) {
            Some(rest) => text = rest,
            None => return text,
        }
    }
}

/// After `word`, in any case, where no letter follows it.
fn strip_word<'a>(text: &'a str, word: &str) -> Option<&'a str> {
    let (start, rest) = text.split_at_checked(word.len())?;
    (start.eq_ignore_ascii_case(word) && !rest.starts_with(|next: char| next.is_ascii_alphabetic()))
        .then_some(rest)
}

/// After the "is" or the colon that follows a cue.
fn strip_link(after_cue: &str) -> Option<&str> {
    let colon = |text| skip_decoration(text).strip_prefix([':', '：']);
    match strip_word(skip_decoration(after_cue), "is") {
        Some(rest) => colon(rest).or(Some(rest)),
        None => colon(after_cue),
    }
}

/// What a `\boxed` holds, and what follows it. `None` where its braces do not balance before the next one.
fn boxed(after_command: &str) -> Option<(&str, &str)> {
    let inside = after_command.trim_start().strip_prefix('{')?;
    let mut depth = 0_usize;
    for (at, byte) in inside.bytes().enumerate() {
        match byte {
            b'{' => depth += 1,
            b'}' if depth == 0 => return Some((&inside[..at], &inside[at + 1..])),
            b'}' => depth -= 1,
            b'\\' if inside[at..].starts_with("\\boxed") => return None,
            _ => {}
        }
    }
    None
}
