//! A long list of numbers as one short string, since a sample has three numbers for every token.
//!
//! Each number is stored as its difference from the one before, zigzag-encoded, in groups of five bits from
//! the lowest up. A group is one character of the URL-safe base64 alphabet, whose upper half means that
//! another group follows.

use serde::Serializer;
use serde::de::{self, Deserializer, Visitor};
use std::{fmt, marker::PhantomData};

const ALPHABET: &[u8; 64] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_";
const MORE: u8 = 32;
const NOT_A_GROUP: u8 = u8::MAX;
const GROUPS: [u8; 256] = {
    let (mut groups, mut group) = ([NOT_A_GROUP; 256], 0);
    while group < ALPHABET.len() {
        groups[ALPHABET[group] as usize] = group as u8;
        group += 1;
    }
    groups
};

fn pack(numbers: impl ExactSizeIterator<Item = u64>) -> String {
    let (mut text, mut last) = (Vec::with_capacity(4 * numbers.len()), 0_u64);
    for number in numbers {
        let step = number.wrapping_sub(std::mem::replace(&mut last, number)).cast_signed();
        let mut bits = ((step << 1) ^ (step >> 63)).cast_unsigned();
        while bits >= MORE.into() {
            text.push(ALPHABET[usize::from(bits as u8 % MORE + MORE)]);
            bits >>= 5;
        }
        text.push(ALPHABET[bits as usize]);
    }
    String::from_utf8(text).expect("the alphabet is ASCII")
}

/// `None` for anything that `pack` could not have written for this type.
pub fn unpack<Number: TryFrom<u64>>(text: &str) -> Option<Vec<Number>> {
    let (mut numbers, mut last, mut bits, mut shift) = (Vec::with_capacity(text.len() / 4), 0_u64, 0_u64, 0);
    for letter in text.bytes() {
        let group = Some(GROUPS[usize::from(letter)]).filter(|&group| group != NOT_A_GROUP)?;
        bits |= u64::from(group % MORE).checked_shl(shift)?;
        shift += 5;
        if group < MORE {
            last = last.wrapping_add((bits >> 1) ^ (bits & 1).wrapping_neg());
            numbers.push(last.try_into().ok()?);
            (bits, shift) = (0, 0);
        }
    }
    (shift == 0).then_some(numbers)
}

pub(super) fn serialize<Number: Copy + Into<u64>, To: Serializer>(
    numbers: &[Number],
    to: To,
) -> Result<To::Ok, To::Error> {
    to.serialize_str(&pack(numbers.iter().map(|&number| number.into())))
}

pub(super) fn deserialize<'de, Number: TryFrom<u64>, From: Deserializer<'de>>(
    from: From,
) -> Result<Vec<Number>, From::Error> {
    struct Packed<Number>(PhantomData<Number>);

    impl<Number: TryFrom<u64>> Visitor<'_> for Packed<Number> {
        type Value = Vec<Number>;

        fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
            formatter.write_str("packed numbers")
        }

        fn visit_str<Error: de::Error>(self, text: &str) -> Result<Self::Value, Error> {
            unpack(text).ok_or_else(|| Error::custom("malformed packed numbers"))
        }
    }

    from.deserialize_str(Packed(PhantomData))
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::{collection::vec, prelude::*, test_runner::RngSeed};

    #[test]
    fn the_stored_form_stays_as_it_is() {
        assert_eq!(pack([1, 2, 20_002, 0].into_iter()), "CCginBjinB");
        assert_eq!(unpack::<u32>(&pack([u64::MAX].into_iter())), None);
        assert_eq!([unpack::<u64>("Cg"), unpack("C,"), unpack(&"_".repeat(14))], [None, None, None]);
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default()
        })]

        #[test]
        fn any_numbers_come_back(numbers in vec(prop_oneof![any::<u64>(), 0..50_000u64], 0..40)) {
            prop_assert_eq!(unpack(&pack(numbers.iter().copied())), Some(numbers));
        }
    }
}
