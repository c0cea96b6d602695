//! Keeps a secret out of an answer, where a server or a gateway repeats it.

use crate::Answer;

const IN_ITS_PLACE: &str = "[key]";
/// A shorter key may be a word that stands in for one, and hiding that would change answers.
const LEAST_SECRET_BYTES: usize = 16;

/// Of secrets that are in order, longest first.
pub(crate) fn unmistakable<'a>(secrets: &'a [&'a str]) -> &'a [&'a str] {
    &secrets[..secrets.partition_point(|secret| secret.len() >= LEAST_SECRET_BYTES)]
}

pub(crate) fn cover(answer: &mut Answer, secrets: &[&str]) {
    let calls =
        answer.tool_calls.iter_mut().flat_map(|call| [&mut call.id, &mut call.name, &mut call.arguments]);
    for text in [&mut answer.text, &mut answer.reasoning].into_iter().chain(calls) {
        let mut veil = Veil { held: text.clone(), ..Veil::new(secrets) };
        if veil.finish() != text {
            *text = veil.shown;
            answer.logprobs.clear();
        }
    }
}

/// Hides a secret in a text that comes in pieces, and also one that breaks off after its first half. A shorter
/// start is one that many keys share, such as `sk-ant-api03-`.
pub(crate) struct Veil<'a> {
    secrets: &'a [&'a str],
    /// The end of the text, where a secret starts like it.
    held: String,
    shown: String,
}

impl<'a> Veil<'a> {
    pub(crate) fn new(secrets: &'a [&'a str]) -> Self {
        Self { secrets, held: String::new(), shown: String::new() }
    }

    /// What can be shown now.
    pub(crate) fn pass<'b>(&'b mut self, piece: &'b str) -> &'b str {
        let may_start = |secret: &&str| piece.as_bytes().contains(&secret.as_bytes()[0]);
        if self.held.is_empty() && !self.secrets.iter().any(may_start) {
            return piece;
        }
        self.held.push_str(piece);
        self.release(false)
    }

    /// What is left to show when the text has ended.
    pub(crate) fn finish(&mut self) -> &str {
        self.release(true)
    }

    fn release(&mut self, has_ended: bool) -> &str {
        self.shown.clear();
        let mut rest = self.held.as_str();
        while let Some(letter) = rest.chars().next() {
            let starts = self.secrets.iter().map(|secret| (shared_start(rest, secret), secret.len()));
            if !has_ended && starts.clone().any(|(shared, whole)| shared == rest.len() && shared < whole) {
                break;
            }
            let hidden = starts.filter(|(shared, whole)| 2 * shared >= *whole).max();
            let length = hidden.map_or(letter.len_utf8(), |(shared, _)| shared);
            self.shown.push_str(if hidden.is_some() { IN_ITS_PLACE } else { &rest[..length] });
            rest = &rest[length..];
        }
        let released = self.held.len() - rest.len();
        self.held.drain(..released);
        &self.shown
    }
}

/// In bytes.
fn shared_start(one: &str, other: &str) -> usize {
    one.chars().zip(other.chars()).take_while(|(a, b)| a == b).map(|(letter, _)| letter.len_utf8()).sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECRET: &str = "sk-0123456789abcdef";

    #[test]
    fn none_of_a_secret_is_shown_and_other_text_is_whole_however_they_are_split() {
        let alike = "ask sk-01234é sk-sk-012 words";
        for (text, expected) in [
            (&*format!("é {SECRET}{SECRET} ends"), "é [key][key] ends"),
            ("cut sk-0123456789é and sk-0123456789abc", "cut [key]é and [key]"),
            (alike, alike),
        ] {
            for letters in 1..50 {
                let (mut veil, all) = (Veil::new(&[SECRET]), text.chars().collect::<Vec<_>>());
                let pieces = all.chunks(letters).map(String::from_iter);
                let shown: String = pieces.map(|piece| veil.pass(&piece).to_owned()).collect();
                assert_eq!(shown + veil.finish(), expected);
            }
        }
    }

    #[test]
    fn a_word_that_stands_in_for_a_key_is_left_alone() {
        assert_eq!(unmistakable(&[SECRET, "placeholder", "none"]), [SECRET]);
    }
}
