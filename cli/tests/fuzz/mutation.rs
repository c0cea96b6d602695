//! Ways to damage an input. Most keep its syntax, so that they reach what lies behind the parser.

use fastrand::Rng;
use std::ops::Range;

const NUMBERS: &str = "0 1 -1 -0.0 0.5 255 65536 2147483648 4294967295 4294967296 9223372036854775807 \
    18446744073709551615 99999999999999999999999999999999999999999 -9223372036854775808 1e308 -1e308 1e-320 1e19 \
    1e999 NaN inf .inf .nan 1/0 1,5";
const WORDS: &str = "null true [] {} \"\" [[]] * &a *a <<: ~ é 한국어 İ ß ẞ ﬁ ① ٣ ½ 😀 \u{301} \u{feff} \u{202e} \u{a0} \
    \u{2028} \0 \r \n \t \\ \\ud800 \" ' ` ``` <think> </think> \\boxed{ #### ../ %s {memory} {contexts}";
const NESTINGS: [(&str, &str); 6] =
    [("[", "]"), ("{\"a\":", "}"), ("(", ")"), ("- ", ""), ("\\boxed{", "}"), ("{a: ", "}")];

pub(super) fn of(seed: &[u8], others: &[Vec<u8>], random: &mut Rng) -> Vec<u8> {
    let mut bytes = seed.to_vec();
    for _ in 0..[1, 1, 1, 2, 2, 4][random.usize(..6)] {
        let (place, new) = change(&bytes, others, random);
        bytes.splice(place, new);
    }
    bytes
}

fn change(bytes: &[u8], others: &[Vec<u8>], random: &mut Rng) -> (Range<usize>, Vec<u8>) {
    let mut pick =
        |list: &str| random.choice(list.split(' ').collect::<Vec<_>>()).unwrap().as_bytes().to_vec();
    let (extreme, odd) = (pick(NUMBERS), pick(WORDS));
    let any = span(bytes, random);
    let number = run(bytes, random, |byte| byte.is_ascii_digit() || byte == b'.');
    let word = run(bytes, random, |byte| byte.is_ascii_alphanumeric() || byte == b'_');
    let line = run(bytes, random, |byte| byte != b'\n');
    let at = any.start..any.start;
    match random.u8(..20) {
        0..=5 => (number, extreme),
        6 | 7 => (word, odd),
        8 | 9 => (at, odd),
        10 => (word, extreme),
        11 => (any.start..bytes.len(), Vec::new()),
        12 => (if random.bool() { any } else { line }, Vec::new()),
        13 => {
            let bit = 1 << random.u8(..8);
            (
                any.clone(),
                bytes[any].iter().enumerate().map(|(at, byte)| byte ^ (bit * u8::from(at == 0))).collect(),
            )
        }
        14 => {
            let other = &others[random.usize(..others.len())];
            (any, other[span(other, random)].to_vec())
        }
        15 => (word, bytes[run(bytes, random, |byte| byte.is_ascii_alphanumeric() || byte == b'_')].to_vec()),
        16 => (line.start..line.start, [&bytes[line], b"\n"].concat()),
        17 => {
            let times = 1 << random.u8(..11);
            (at, if random.bool() { &bytes[any] } else { &odd[..] }.repeat(times))
        }
        18 => {
            let ((open, close), depth) = (NESTINGS[random.usize(..NESTINGS.len())], 1 << random.u8(2..14));
            (number, [open.repeat(depth), "1".into(), close.repeat(depth)].concat().into())
        }
        _ => {
            let whole = (u64::MAX >> random.u8(..64)).to_le_bytes();
            let place = any.start..bytes.len().min(any.start + if random.bool() { 4 } else { 8 });
            (place.clone(), whole[..place.len()].to_vec())
        }
    }
}

fn span(bytes: &[u8], random: &mut Rng) -> Range<usize> {
    let start = random.usize(..=bytes.len());
    start..bytes.len().min(start + random.usize(1..40))
}

/// One of the longest stretches whose bytes all belong.
fn run(bytes: &[u8], random: &mut Rng, belongs: impl Fn(u8) -> bool) -> Range<usize> {
    let from = random.usize(..=bytes.len());
    let Some(inside) = (from..bytes.len()).chain(0..from).find(|&at| belongs(bytes[at])) else {
        return from..from;
    };
    let start = bytes[..inside].iter().rposition(|&byte| !belongs(byte)).map_or(0, |at| at + 1);
    start..(inside..bytes.len()).find(|&at| !belongs(bytes[at])).unwrap_or(bytes.len())
}
