//! Cuts a body into events, wherever the network split it.

mod event_stream;

use crate::{Error, Result};

/// llama.cpp's last event repeats the prompt, which may be two million tokens.
const MAX_EVENT_MB: usize = 32;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Framing {
    ServerSentEvents,
    JsonLines,
    /// Amazon's binary frames.
    EventStream,
}

pub(crate) struct Framer {
    framing: Framing,
    /// The line or frame that has not ended yet.
    line: Vec<u8>,
    /// The `data` lines of the event that has not ended yet.
    data: Vec<u8>,
}

impl Framer {
    pub(crate) fn new(framing: Framing) -> Self {
        Self { framing, line: Vec::new(), data: Vec::new() }
    }

    /// Calls `on_event` with the payload of each event that `bytes` completes.
    pub(crate) fn push(
        &mut self,
        mut bytes: &[u8],
        mut on_event: impl FnMut(&[u8]) -> Result<()>,
    ) -> Result<()> {
        if self.framing == Framing::EventStream {
            self.line.extend_from_slice(bytes);
            return event_stream::drain(&mut self.line, on_event);
        }
        while let Some(end) = memchr::memchr(b'\n', bytes) {
            if let Some((event, rest)) = self.whole_event(bytes, end) {
                on_event(event)?;
                bytes = rest;
                continue;
            }
            self.extend_line(&bytes[..end])?;
            self.end_line(&mut on_event)?;
            bytes = &bytes[end + 1..];
        }
        self.extend_line(bytes)
    }

    /// The last event may lack its blank line.
    pub(crate) fn finish(&mut self, on_event: impl FnMut(&[u8]) -> Result<()>) -> Result<()> {
        if self.framing == Framing::EventStream { Ok(()) } else { self.push(b"\n\n", on_event) }
    }

    /// Nearly every event is one line that came in one piece, and needs no copy.
    fn whole_event<'a>(&self, bytes: &'a [u8], end: usize) -> Option<(&'a [u8], &'a [u8])> {
        let (line, rest) = (&bytes[..end], &bytes[end + 1..]);
        let (event, rest) = match self.framing {
            _ if !self.line.is_empty() || !self.data.is_empty() => return None,
            Framing::JsonLines => (line, rest),
            _ => (line.strip_prefix(b"data:")?, rest.strip_prefix(b"\n").or(rest.strip_prefix(b"\r\n"))?),
        };
        Some((event.trim_ascii(), rest)).filter(|(event, _)| event.starts_with(b"{"))
    }

    fn extend_line(&mut self, bytes: &[u8]) -> Result<()> {
        if self.line.len() + self.data.len() + bytes.len() > MAX_EVENT_MB << 20 {
            return Err(Error::TooLarge { what: "an event", megabytes: MAX_EVENT_MB });
        }
        self.line.extend_from_slice(bytes);
        Ok(())
    }

    fn end_line(&mut self, on_event: &mut impl FnMut(&[u8]) -> Result<()>) -> Result<()> {
        let line = self.line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&self.line).trim_ascii();
        let payload =
            if self.framing == Framing::JsonLines { Some(line) } else { line.strip_prefix(b"data:") };
        if let Some(payload) = payload {
            self.data.extend_from_slice(payload.trim_ascii_start());
            self.data.push(b'\n');
        }
        if line.is_empty() || self.framing == Framing::JsonLines {
            match self.data.trim_ascii() {
                [] => {}
                event => on_event(event)?,
            }
            self.data.clear();
        }
        self.line.clear();
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::{collection::vec, prelude::*, test_runner::RngSeed};

    fn events(framing: Framing, body: &[u8], piece: usize) -> Result<Vec<Vec<u8>>> {
        let (mut framer, mut events) = (Framer::new(framing), Vec::new());
        for bytes in body.chunks(piece) {
            framer.push(bytes, |event| {
                events.push(event.to_vec());
                Ok(())
            })?;
        }
        Ok(events)
    }

    #[test]
    fn data_lines_join_and_other_fields_are_ignored() {
        let body = "\u{feff}data: a\nid: 7\ndata:b\n\nevent: ping\n\ndata:\n\n";
        assert_eq!(events(Framing::ServerSentEvents, body.as_bytes(), 1).unwrap(), [b"a\nb"]);
    }

    #[test]
    fn an_event_that_never_ends_is_refused() {
        let too_large = Err(Error::TooLarge { what: "an event", megabytes: MAX_EVENT_MB });
        assert_eq!(events(Framing::JsonLines, &vec![b'x'; 33 << 20], 1 << 20), too_large);
        let lines = format!("data: {}\n", "x".repeat(1 << 20)).repeat(33);
        assert_eq!(events(Framing::ServerSentEvents, lines.as_bytes(), 1 << 20), too_large);
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(3), failure_persistence: None, ..ProptestConfig::default()
        })]

        #[test]
        fn payloads_come_back_however_they_are_written_and_split(
            payloads in vec("\\{[a-z中é: ]{0,20}\\}", 0..8),
            end in "\r?\n",
            lead in "(: keep-alive\n|event: message\r\n|\n)?data: ?",
            piece in 1..40usize,
        ) {
            let server_sent = (Framing::ServerSentEvents, lead.as_str(), end.repeat(2));
            for (framing, lead, end) in [server_sent, (Framing::JsonLines, "", end)] {
                let body: String = payloads.iter().map(|payload| format!("{lead}{payload}{end}")).collect();
                let expected: Vec<&[u8]> = payloads.iter().map(String::as_bytes).collect();
                prop_assert_eq!(events(framing, body.as_bytes(), piece).unwrap(), expected);
            }
        }

        #[test]
        fn any_bytes_read_the_same_however_they_are_split(
            parts in vec(
                prop_oneof![Just(b"data:".to_vec()), Just(b"\n".to_vec()), vec(any::<u8>(), 0..5)],
                0..40,
            ),
            piece in 1..9usize,
        ) {
            let body = parts.concat();
            for framing in [Framing::ServerSentEvents, Framing::JsonLines] {
                prop_assert_eq!(events(framing, &body, piece), events(framing, &body, usize::MAX));
            }
        }
    }
}
