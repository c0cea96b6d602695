//! Quantization names, and the tier that each belongs to.

use crate::problem::{UnknownName, one_of};

/// The `quant` and `tier` of a variant whose entry and file name do not say.
pub const UNKNOWN_QUANT: &str = "unknown";
pub(crate) const HOSTED: &str = "hosted";

pub(crate) const TIERS: &[&str] = &[
    "4bit",
    "8bit",
    "1bit",
    "2bit",
    "3bit",
    "5bit",
    "6bit",
    "16bit",
    "32bit",
    "fp16",
    "bf16",
    HOSTED,
    UNKNOWN_QUANT,
];

/// What `llama-quantize` makes without an importance matrix.
const BUILDABLE: &[&str] = &[
    "Q4_K_M", "Q8_0", "F16", "BF16", "F32", "Q2_K", "Q3_K_M", "Q3_K_S", "Q3_K_L", "Q4_0", "Q4_1", "Q4_K_S",
    "Q5_K_M", "Q5_K_S", "Q5_0", "Q5_1", "Q6_K", "IQ4_NL", "IQ4_XS",
];

/// The proper name of a GGUF type that can be built from safetensors.
pub fn buildable_quant(name: &str) -> Result<&'static str, UnknownName> {
    one_of("GGUF type", if name.eq_ignore_ascii_case("fp16") { "F16" } else { name }, BUILDABLE)
}

/// The quantization that a file name, repository or Ollama tag spells out, such as `Q4_K_M` or `4bit`.
pub fn quant_in(name: &str) -> Option<String> {
    let name = name.to_ascii_uppercase();
    let words: Vec<&str> =
        name.split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '_').collect();
    // A name may join its parts with `_` too, as in `model_q4_0`.
    fn tail(word: &str) -> Option<&str> {
        let starts = std::iter::once(0).chain(word.match_indices('_').map(|(at, _)| at + 1));
        starts.map(|at| &word[at..]).find(|tail| bits(tail).is_some())
    }
    let (index, quant) =
        words.iter().enumerate().rev().find_map(|(index, word)| Some((index, tail(word)?)))?;
    Some(match index.checked_sub(1).map(|before| words[before]) {
        // Unsloth's dynamic mixes are other weights than the plain type of the same name.
        Some("UD") => format!("UD-{quant}"),
        _ => quant.replace("BIT", "bit"),
    })
}

/// The tier of a quantization, such as `4bit` for `Q4_K_M`.
pub fn tier_of(quant: &str) -> &'static str {
    let tier = quant_in(quant).and_then(|quant| bits(&quant.trim_start_matches("UD-").to_ascii_uppercase()));
    let tier = tier.map_or_else(|| quant.to_owned(), |bits| format!("{bits}bit"));
    TIERS.iter().copied().find(|known| *known == tier).unwrap_or(UNKNOWN_QUANT)
}

/// The nominal bits a weight of an upper-case type name.
fn bits(word: &str) -> Option<u8> {
    let head = word.split('_').next()?;
    let digits = match head {
        "F16" | "FP16" | "BF16" => "16",
        "F32" | "FP32" => "32",
        "MXFP4" | "NVFP4" | "AWQ" | "INT4" => "4",
        "FP8" | "INT8" => "8",
        _ => head
            .strip_suffix("BIT")
            .or_else(|| ["Q", "IQ", "TQ"].iter().find_map(|kind| head.strip_prefix(kind)))?,
    };
    digits.parse().ok().filter(|bits| matches!(bits, 1..=6 | 8 | 16 | 32))
}
