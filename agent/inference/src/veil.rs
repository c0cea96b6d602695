//! Keeps a secret out of an answer, where a server or a gateway repeats it.

use crate::Answer;

const IN_ITS_PLACE: &str = "[key]";
/// A shorter key may be a word that stands in for one, and hiding that would change answers.
const LEAST_SECRET_BYTES: usize = 16;
/// A stream is held up only once this much of a secret's start has come, so ordinary text never waits.
const TELLING_BYTES: usize = 8;

/// Of secrets that are in order, longest first.
pub(crate) fn unmistakable<'a>(secrets: &'a [&'a str]) -> &'a [&'a str] {
    &secrets[..secrets.partition_point(|secret| secret.len() >= LEAST_SECRET_BYTES)]
}

pub(crate) fn cover(answer: &mut Answer, secrets: &[&str]) {
    let calls =
        answer.tool_calls.iter_mut().flat_map(|call| [&mut call.id, &mut call.name, &mut call.arguments]);
    for text in [&mut answer.text, &mut answer.reasoning].into_iter().chain(calls) {
        for secret in secrets {
            if text.contains(secret) {
                *text = text.replace(secret, IN_ITS_PLACE);
                answer.logprobs.clear();
            }
        }
    }
}

/// The same for a text that comes in pieces.
pub(crate) struct Veil<'a> {
    secrets: &'a [&'a str],
    /// The end of the text, where a secret starts like it.
    tail: String,
    /// How much of that has been let through.
    shown: usize,
}

impl<'a> Veil<'a> {
    pub(crate) fn new(secrets: &'a [&'a str]) -> Self {
        Self { secrets, tail: String::new(), shown: 0 }
    }

    pub(crate) fn pass(&mut self, piece: &str) -> String {
        let mut text = std::mem::take(&mut self.tail) + piece;
        for secret in self.secrets {
            while let Some(start) = text.find(secret) {
                text.replace_range(start.max(self.shown)..start + secret.len(), IN_ITS_PLACE);
            }
        }
        let opens_one = |&start: &usize| self.secrets.iter().any(|secret| secret.starts_with(&text[start..]));
        let start = text.char_indices().map(|(start, _)| start).find(opens_one).unwrap_or(text.len());
        let end = if text.len() - start < TELLING_BYTES { text.len() } else { start.max(self.shown) };
        self.tail = text[start..].to_owned();
        text.truncate(end);
        text.drain(..std::mem::replace(&mut self.shown, end - start));
        text
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECRET: &str = "sk-0123456789abcdef";

    fn in_pieces(text: &str, letters: usize) -> String {
        let (mut veil, all) = (Veil::new(&[SECRET]), text.chars().collect::<Vec<_>>());
        all.chunks(letters).map(|piece| veil.pass(&piece.iter().collect::<String>())).collect()
    }

    #[test]
    fn a_secret_is_hidden_and_other_text_is_whole_however_they_are_split() {
        for letters in 1..50 {
            let shown = in_pieces(&format!("é {SECRET}{SECRET} ends"), letters);
            assert!(!shown.contains("sk-01234") && shown.ends_with("[key] ends"), "{shown}");
            assert_eq!(shown.matches("[key]").count(), 2);
            let alike = "ask sk-0123456789é sk-sk-012 words";
            assert_eq!(in_pieces(alike, letters), alike);
        }
    }

    #[test]
    fn a_word_that_stands_in_for_a_key_is_left_alone() {
        assert_eq!(unmistakable(&[SECRET, "placeholder", "none"]), [SECRET]);
    }
}
