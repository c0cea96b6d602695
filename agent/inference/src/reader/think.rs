//! A server with no reasoning parser leaves `<think>...</think>` at the start of the text.

use std::borrow::Cow;

const OPEN: &str = "<think>";
pub(crate) const CLOSE: &str = "</think>";

#[derive(Clone, Copy, Default, PartialEq)]
enum Place {
    #[default]
    Start,
    Inside,
    JustAfter,
    Answer,
}

#[derive(Default)]
pub(super) struct Splitter {
    place: Place,
    /// What may be the start of a tag.
    held: String,
}

#[derive(Default)]
pub(super) struct Split<'a> {
    pub(super) text: Cow<'a, str>,
    pub(super) reasoning: String,
    /// The reasoning began here, so the blanks before it were no answer.
    pub(super) opens: bool,
}

impl Splitter {
    /// For text that is no chat's answer.
    pub(super) fn off() -> Self {
        Self { place: Place::Answer, held: String::new() }
    }

    pub(super) fn split<'a>(&mut self, text: &'a str) -> Split<'a> {
        if self.place == Place::Answer {
            return Split { text: text.into(), ..Split::default() };
        }
        let (all, mut split) = (std::mem::take(&mut self.held) + text, Split::default());
        let mut rest = all.as_str();
        if self.place == Place::Start {
            let word = rest.trim_start();
            match word.strip_prefix(OPEN) {
                Some(inside) => (self.place, rest, split.opens) = (Place::Inside, inside, true),
                None if word.is_empty() => {}
                None if OPEN.starts_with(word) => self.held = std::mem::take(&mut rest).into(),
                None => self.place = Place::Answer,
            }
        }
        if self.place == Place::Inside {
            if let Some((reasoning, after)) = rest.split_once(CLOSE) {
                (self.place, split.reasoning, rest) = (Place::JustAfter, reasoning.into(), after);
            } else {
                let tag_at = rest.rfind('<').filter(|at| CLOSE.starts_with(&rest[*at..]));
                let (reasoning, held) = rest.split_at(tag_at.unwrap_or(rest.len()));
                (split.reasoning, self.held, rest) = (reasoning.into(), held.into(), "");
            }
        }
        if self.place == Place::JustAfter {
            rest = rest.trim_start();
            self.place = if rest.is_empty() { Place::JustAfter } else { Place::Answer };
        }
        Split { text: rest.to_owned().into(), ..split }
    }

    /// What was held back, and turned out to be no tag.
    pub(super) fn finish(self) -> Split<'static> {
        match self.place {
            Place::Inside => Split { reasoning: self.held, ..Split::default() },
            _ => Split { text: self.held.into(), ..Split::default() },
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reasoning_is_told_from_text_wherever_the_chunks_end() {
        for (whole, reasoning, text) in [
            ("\n<think>a < b</th</think>\n\nyes <think> no", "a < b</th", "yes <think> no"),
            ("<think>cut off</thi", "cut off</thi", ""),
            (" <thing> and <think>", "", " <thing> and <think>"),
            ("<thi", "", "<thi"),
        ] {
            for size in 1..=whole.len() {
                let mut splitter = Splitter::default();
                let pieces = whole.as_bytes().chunks(size).map(|piece| str::from_utf8(piece).unwrap());
                let mut splits: Vec<_> = pieces.map(|piece| splitter.split(piece)).collect();
                splits.push(splitter.finish());
                let kept = &splits[splits.iter().position(|split| split.opens).unwrap_or(0)..];
                assert_eq!(kept.iter().map(|split| &*split.reasoning).collect::<String>(), reasoning);
                assert_eq!(kept.iter().map(|split| &*split.text).collect::<String>(), text);
            }
        }
    }
}
