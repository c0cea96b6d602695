//! Most events of a stream differ from the one before only in their text, and need no parser.

use crate::dialect::Event;

/// An event that held nothing but text or reasoning, with that cut out.
#[derive(Default)]
pub(super) struct Shortcut {
    around: Vec<u8>,
    text_at: usize,
    pub(super) is_reasoning: bool,
}

impl Shortcut {
    pub(super) fn learn(&mut self, payload: &[u8], event: &Event<'_>) {
        let Some((text, is_reasoning)) = event.only_text() else { return };
        // A text that had escapes is a copy, and lies elsewhere.
        let start = text.as_ptr().addr().wrapping_sub(payload.as_ptr().addr());
        let Some(after) = start.checked_add(text.len()).and_then(|end| payload.get(end..)) else { return };
        self.around.clear();
        self.around.extend_from_slice(&payload[..start]);
        self.around.extend_from_slice(after);
        (self.text_at, self.is_reasoning) = (start, is_reasoning);
    }

    /// The text of a payload that is otherwise the learnt one.
    pub(super) fn text_in<'a>(&self, payload: &'a [u8]) -> Option<&'a str> {
        let (before, after) = self.around.split_at(self.text_at);
        let text = payload.strip_prefix(before)?.strip_suffix(after)?;
        let is_literal = |byte: &u8| !matches!(byte, b'"' | b'\\' | ..b' ');
        (self.text_at > 0 && !text.is_empty() && text.iter().all(is_literal))
            .then(|| str::from_utf8(text).ok())?
    }
}
