//! Where a response's body ends, and what of the wire belongs to it.

use crate::{Error, Result};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Body {
    /// This many bytes are left.
    Sized(u64),
    UntilClose,
    /// In the digits of a chunk's size.
    ChunkSize(Option<u64>),
    /// In the rest of that line.
    ChunkLine(u64),
    ChunkData(u64),
    ChunkEnd,
    Trailer {
        is_blank: bool,
    },
}

impl Body {
    pub(super) const CHUNKED: Self = Self::ChunkSize(None);
    pub(super) const ENDED: Self = Self::Sized(0);

    /// Passes on the body's part of `bytes`, and returns how many bytes came after its end.
    pub(super) fn push(
        &mut self,
        mut bytes: &[u8],
        mut on_data: impl FnMut(&[u8]) -> Result<()>,
    ) -> Result<usize> {
        while let Some(&byte) = bytes.first()
            && *self != Self::ENDED
        {
            let mut used = 1;
            let mut pass = |most: u64| {
                used = most.min(bytes.len() as u64) as usize;
                on_data(&bytes[..used]).map(|()| most - used as u64)
            };
            *self = match *self {
                Self::Sized(left) => Self::Sized(pass(left)?),
                Self::UntilClose => pass(u64::MAX).map(|_| Self::UntilClose)?,
                Self::ChunkData(left) => match pass(left)? {
                    0 => Self::ChunkEnd,
                    left => Self::ChunkData(left),
                },
                Self::ChunkSize(size) => match (char::from(byte).to_digit(16), size) {
                    (Some(digit), _) if size.unwrap_or(0) < 1 << 48 => {
                        Self::ChunkSize(Some(size.unwrap_or(0) << 4 | u64::from(digit)))
                    }
                    (None, Some(size)) if b"\r\n; \t".contains(&byte) => {
                        used = 0;
                        Self::ChunkLine(size)
                    }
                    _ => return Err(Error::Malformed("a chunk without its size".into())),
                },
                Self::ChunkLine(0) if byte == b'\n' => Self::Trailer { is_blank: true },
                Self::ChunkLine(size) if byte == b'\n' => Self::ChunkData(size),
                Self::ChunkEnd if byte == b'\n' => Self::CHUNKED,
                Self::Trailer { is_blank: true } if byte == b'\n' => Self::ENDED,
                Self::Trailer { .. } if byte != b'\r' => Self::Trailer { is_blank: byte == b'\n' },
                same => same,
            };
            bytes = &bytes[used..];
        }
        Ok(bytes.len())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::{collection::vec, prelude::*, test_runner::RngSeed};

    fn read(mut body: Body, wire: &[u8], piece: usize) -> Result<(Vec<u8>, usize, bool)> {
        let (mut data, mut rest) = (Vec::new(), 0);
        for bytes in wire.chunks(piece) {
            rest += body.push(bytes, |bytes| {
                data.extend(bytes);
                Ok(())
            })?;
        }
        Ok((data, rest, body == Body::ENDED))
    }

    #[test]
    fn a_size_that_is_no_number_or_overflows_is_refused() {
        for wire in ["data: {}\r\n", "\r\n", "fffffffffffffffff\r\n"] {
            assert!(read(Body::CHUNKED, wire.as_bytes(), 3).is_err(), "{wire}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(3), failure_persistence: None, ..ProptestConfig::default()
        })]

        #[test]
        fn a_body_comes_back_however_it_is_chunked_and_split(
            chunks in vec(vec(any::<u8>(), 1..40), 0..6),
            extension in "(;name=value)?",
            trailer in "(x-cost: 1\r\n)?",
            piece in 1..50usize,
        ) {
            let framed = |chunk: &Vec<u8>| {
                [format!("{:X}{extension}\r\n", chunk.len()).as_bytes(), chunk, b"\r\n"].concat()
            };
            let mut wire: Vec<u8> = chunks.iter().flat_map(framed).collect();
            wire.extend(format!("0\r\n{trailer}\r\nmore").bytes());
            let data = chunks.concat();
            let sized = (Body::Sized(data.len() as u64), [&data[..], b"more"].concat());
            for (body, wire) in [(Body::CHUNKED, wire), sized] {
                prop_assert_eq!(read(body, &wire, piece), Ok((data.clone(), 4, true)));
            }
        }
    }
}
