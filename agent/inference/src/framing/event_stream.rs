//! `application/vnd.amazon.eventstream`: two lengths and their checksum, headers, a payload, and a checksum of all.

use super::MAX_EVENT_MB;
use crate::{Error, Result, error::message_in};

const PRELUDE_BYTES: usize = 12;
const CHECKSUM_BYTES: usize = 4;

/// Takes the whole frames out of `pending`.
pub(super) fn drain(pending: &mut Vec<u8>, mut on_event: impl FnMut(&[u8]) -> Result<()>) -> Result<()> {
    let mut rest = &pending[..];
    while rest.len() >= PRELUDE_BYTES {
        let (total, headers) = (number(rest), number(&rest[4..]));
        let is_sound = |end: usize| crc32fast::hash(&rest[..end]) as usize == number(&rest[end..]);
        if !is_sound(8) || total < PRELUDE_BYTES + headers + CHECKSUM_BYTES {
            return Err(Error::Malformed("something other than an AWS event stream".into()));
        }
        if total > MAX_EVENT_MB << 20 {
            return Err(Error::TooLarge { what: "an event", megabytes: MAX_EVENT_MB });
        }
        if rest.len() < total {
            break;
        }
        if !is_sound(total - CHECKSUM_BYTES) {
            return Err(Error::Malformed("an event with a wrong checksum".into()));
        }
        let (headers, payload) = rest[PRELUDE_BYTES..total - CHECKSUM_BYTES].split_at(headers);
        match text_header(headers, ":message-type") {
            Some(b"exception") => return Err(Error::InStream(message_in(payload))),
            Some(b"error") => {
                let words = text_header(headers, ":error-message").or(text_header(headers, ":error-code"));
                return Err(Error::InStream(String::from_utf8_lossy(words.unwrap_or(payload)).into()));
            }
            _ if payload.is_empty() => {}
            _ => on_event(payload)?,
        }
        rest = &rest[total..];
    }
    pending.drain(..pending.len() - rest.len());
    Ok(())
}

fn number(bytes: &[u8]) -> usize {
    bytes.first_chunk().map_or(0, |four| u32::from_be_bytes(*four) as usize)
}

fn text_header<'a>(mut headers: &'a [u8], wanted: &str) -> Option<&'a [u8]> {
    loop {
        let (&length, rest) = headers.split_first()?;
        let (name, rest) = rest.split_at_checked(length.into())?;
        let (length, rest) = match rest.split_first()? {
            (0 | 1, rest) => (0, rest),
            (kind @ 2..=5, rest) => (1 << (kind - 2), rest),
            (6 | 7, rest) => rest.split_first_chunk().map(|(two, rest)| (u16::from_be_bytes(*two), rest))?,
            (8, rest) => (8, rest),
            (_, rest) => (16, rest),
        };
        let (value, rest) = rest.split_at_checked(length.into())?;
        if name == wanted.as_bytes() {
            return Some(value);
        }
        headers = rest;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn frame(headers: &[u8], payload: &[u8]) -> Vec<u8> {
        let lengths = [16 + headers.len() + payload.len(), headers.len()];
        let mut frame: Vec<u8> = lengths.iter().flat_map(|length| (*length as u32).to_be_bytes()).collect();
        frame.extend(crc32fast::hash(&frame).to_be_bytes());
        frame.extend([headers, payload].concat());
        frame.extend(crc32fast::hash(&frame).to_be_bytes());
        frame
    }

    #[test]
    fn an_error_is_found_behind_headers_of_other_types() {
        let headers = b"\x01a\x00\x01b\x04four\x01c\x08eight...\x0d:message-type\x07\x00\x05error\
                        \x0e:error-message\x07\x00\x04down";
        assert_eq!(drain(&mut frame(headers, b""), |_| Ok(())), Err(Error::InStream("down".into())));
    }

    #[test]
    fn no_damaged_frame_gives_an_event() {
        let sound = frame(b"\x01a\x00", b"{}");
        for place in 0..sound.len() {
            let mut damaged = sound.clone();
            damaged[place] ^= 0x10;
            assert!(matches!(drain(&mut damaged, |_| panic!("byte {place}")), Err(Error::Malformed(_))));
        }
    }
}
