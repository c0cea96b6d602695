//! Runtime names, from the spellings that people and llm-bench use.

use crate::problem::{UnknownName, same_word};
use llmfleet_common::{ENDPOINT, Format, LLAMA_CPP, OLLAMA};

pub(crate) const MTPLX: &str = "mtplx";

struct Runtime {
    name: &'static str,
    also: &'static [&'static str],
    format: Format,
}

/// The last three come with llm-bench's registries. Their variants load, and wait for a machine to offer them.
const RUNTIMES: &[Runtime] = &[
    Runtime { name: LLAMA_CPP, also: &["llama-server"], format: Format::Gguf },
    Runtime { name: OLLAMA, also: &[], format: Format::Gguf },
    Runtime { name: ENDPOINT, also: &["openai-compatible", "openai", "api"], format: Format::Api },
    Runtime { name: "mlx", also: &["mlx-lm"], format: Format::Mlx },
    Runtime { name: "ds4", also: &[], format: Format::Gguf },
    Runtime { name: MTPLX, also: &[], format: Format::Mlx },
];

/// The proper name of a runtime: `llama.cpp` for `LlamaCpp`, `llama-cpp` or `llama-server`.
pub fn runtime_name(typed: &str) -> Result<&'static str, UnknownName> {
    runtime_and_format(typed).map(|(name, _)| name)
}

pub(crate) fn runtime_and_format(typed: &str) -> Result<(&'static str, Format), UnknownName> {
    let is_meant = |runtime: &&Runtime| {
        same_word(runtime.name, typed) || runtime.also.iter().any(|name| same_word(name, typed))
    };
    let found = RUNTIMES.iter().find(is_meant).map(|runtime| (runtime.name, runtime.format));
    found.ok_or_else(|| UnknownName::new("runtime", typed, RUNTIMES.iter().map(|runtime| runtime.name)))
}
