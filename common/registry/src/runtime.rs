//! Runtime names, from the spellings that people and llm-bench use.

use crate::problem::{UnknownName, same_word};
use llmfleet_common::BuiltInRuntime;

const MAX_NAME_BYTES: usize = 64;

/// The proper name of a built-in runtime: `llama.cpp` for `LlamaCpp`, `llama-cpp` or `llama-server`. Any
/// other name may be one that an agent describes, and passes unless it is a slip for a built-in one.
pub fn runtime_name(typed: &str) -> Result<&str, UnknownName> {
    built_in_runtime(typed).map(|runtime| runtime.name).or_else(|unknown| {
        let name = typed.to_lowercase();
        // `vllm2` is a second vLLM.
        let is_slip_for = |known: &str| {
            !name.starts_with(known)
                && strsim::osa_distance(&name, known) <= if known.len() > 6 { 2 } else { 1 }
        };
        let is_plain = (1..=MAX_NAME_BYTES).contains(&name.len())
            && name.starts_with(|letter: char| letter.is_ascii_alphanumeric())
            && name.chars().all(|letter| letter.is_ascii_alphanumeric() || "._-".contains(letter));
        if is_plain && !names().any(is_slip_for) { Ok(typed) } else { Err(unknown) }
    })
}

pub(crate) fn built_in_runtime(typed: &str) -> Result<&'static BuiltInRuntime, UnknownName> {
    let is_meant = |runtime: &&BuiltInRuntime| {
        same_word(runtime.name, typed) || runtime.other_names.iter().any(|name| same_word(name, typed))
    };
    BuiltInRuntime::ALL.iter().find(is_meant).ok_or_else(|| UnknownName::new("runtime", typed, names()))
}

fn names() -> impl Iterator<Item = &'static str> {
    BuiltInRuntime::ALL.iter().map(|runtime| runtime.name)
}
