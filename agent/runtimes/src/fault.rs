//! Why a runtime gave up, from its last words and how it ended.

use crate::Error;
use llmfleet_process::Output;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

const SIGILL: i32 = 4;
const SIGKILL: i32 = 9;
const LONGEST_QUOTE: usize = 240;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Fault {
    OutOfMemory,
    CorruptWeights,
    UnknownModel,
    RefusedOption,
    PortTaken,
    DiskFull,
    IllegalInstruction,
    Crashed,
    Other,
}

/// Lower-case phrases of the runtimes. The first fault with a match wins.
const SIGNS: [(Fault, &[&str]); 6] = [
    (Fault::DiskFull, &["no space left on device", "disk quota exceeded"]),
    (
        Fault::UnknownModel,
        &[
            "unknown model architecture",
            "unsupported architecture",
            "unknown pre-tokenizer type",
            "has invalid ggml type",
        ],
    ),
    (
        Fault::CorruptWeights,
        &[
            "model is corrupted",
            "invalid magic",
            "failed to read magic",
            "exceeds file size",
            "gguf_init_from_",
        ],
    ),
    (
        Fault::OutOfMemory,
        &[
            "out of memory",
            "outofmemory",
            "outofdevicememory",
            "insufficient memory",
            "failed to allocate",
            "unable to allocate",
            "cannot allocate memory",
            "std::bad_alloc",
            "requires more system memory",
            "cannot be allocated",
            "signal: killed",
            "no available memory for the cache",
            "larger than the available kv cache",
        ],
    ),
    (
        Fault::RefusedOption,
        &["error: invalid argument", "error while handling argument", "error: unrecognized arguments"],
    ),
    (Fault::PortTaken, &["couldn't bind", "address already in use"]),
];

const CRASH_SIGNS: [&str; 5] = ["ggml_assert", "cuda error", "sigsegv", "sigabrt", "panic:"];

/// One sentence on why `kind` failed. `words` is the end of its log, then any error that it replied with.
pub(crate) fn diagnose(kind: &str, words: &str, status: Option<ExitStatus>) -> (Fault, String) {
    let recognised = SIGNS.iter().find_map(|&(fault, signs)| Some((fault, line_with(words, signs)?)));
    let (fault, evidence) = match (recognised, status.and_then(|status| status.signal())) {
        (Some(found), _) => found,
        (None, Some(SIGKILL)) => {
            (Fault::OutOfMemory, "it was killed, as the system does when memory runs out".into())
        }
        (None, Some(SIGILL)) => (Fault::IllegalInstruction, "illegal instruction".into()),
        (None, signal) => {
            let crash = line_with(words, &CRASH_SIGNS);
            let fault = if signal.is_some() || crash.is_some() { Fault::Crashed } else { Fault::Other };
            let stated =
                || line_with(words, &["error loading model", "error while loading", "thread died: "]);
            let last = || {
                words.lines().rfind(|line| !line.trim().is_empty()).filter(|_| signal.is_none()).map(quote)
            };
            let parts = [status.map(|status| status.to_string()), crash.or_else(stated).or_else(last)];
            (fault, parts.into_iter().flatten().collect::<Vec<_>>().join("; "))
        }
    };
    let sentence = match fault {
        Fault::OutOfMemory => format!(
            "{kind} ran out of memory ({evidence}); try a smaller quantization, shorter prompts or \
             fewer GPU layers"
        ),
        Fault::CorruptWeights => {
            format!("{kind} found the GGUF file corrupt or incomplete ({evidence}); fetch the file again")
        }
        Fault::UnknownModel => format!(
            "this build of {kind} does not know the model ({evidence}); get a newer one with \
             `llmfleet runtimes update {kind}`, or name your own as its `program` in agent.yaml"
        ),
        Fault::RefusedOption => {
            format!("this build of {kind} is too old or too new for our options ({evidence})")
        }
        Fault::PortTaken => {
            format!("another program took the port of {kind} ({evidence}); run the command again")
        }
        Fault::DiskFull => {
            format!("the disk filled while {kind} wrote; free some space and run the command again")
        }
        Fault::IllegalInstruction => {
            format!("{kind} crashed ({evidence}): it was built for another CPU; use a build for this one")
        }
        Fault::Crashed => format!("{kind} crashed ({evidence})"),
        Fault::Other => format!("{kind} failed ({evidence})"),
    };
    (fault, sentence)
}

/// Passes on the output of one of `kind`'s tools if it succeeded.
pub(crate) fn checked(kind: &str, output: Output) -> Result<Output, Error> {
    if output.status.success() {
        return Ok(output);
    }
    let (fault, sentence) = diagnose(kind, &output.stderr, Some(output.status));
    Err(Error::Runtime { fault, sentence, log_tail: output.tail() })
}

fn line_with(words: &str, signs: &[&str]) -> Option<String> {
    // Warnings such as "failed to allocate pinned memory" come from runs that go on.
    let mut lines = words.lines().filter(|line| !line.contains("pinned memory"));
    lines.find(|line| signs.iter().any(|sign| line.to_lowercase().contains(sign))).map(quote)
}

/// The line's message, without the time, level and function that a logger puts first.
fn quote(line: &str) -> String {
    let prefixes = ["error loading model architecture: ", "error loading model: ", " error=", " E "];
    let message = prefixes.iter().find_map(|prefix| Some(line.split_once(prefix)?.1)).unwrap_or(line);
    message.trim().chars().filter(|letter| !letter.is_control()).take(LONGEST_QUOTE).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn exit_code(code: i32) -> Option<ExitStatus> {
        Some(ExitStatus::from_raw(code << 8))
    }

    #[test]
    fn recognises_real_failures() {
        let cases = [
            (include_str!("../captures/llama-cpp-cut-file.log"), Fault::CorruptWeights, "(tensor 'blk.4"),
            (include_str!("../captures/llama-cpp-not-gguf.log"), Fault::CorruptWeights, "invalid magic"),
            (include_str!("../captures/llama-cpp-unknown-model.log"), Fault::UnknownModel, "runtimes update"),
            (include_str!("../captures/llama-cpp-out-of-memory.log"), Fault::OutOfMemory, "87890.62 MB"),
            (include_str!("../captures/ollama-cut-file.log"), Fault::CorruptWeights, "exceeds file size"),
            (include_str!("../captures/ollama-unknown-model.log"), Fault::UnknownModel, "'zebra'"),
        ];
        for (log, expected, phrase) in cases {
            let (fault, sentence) = diagnose("llama.cpp", log, exit_code(1));
            assert_eq!(fault, expected, "{sentence}");
            assert!(sentence.contains(phrase), "{sentence}");
        }
    }

    #[test]
    fn a_healthy_log_leaves_the_signal_to_explain() {
        for log in
            [include_str!("../captures/llama-cpp-loaded.log"), include_str!("../captures/ollama-loaded.log")]
        {
            let fault = |signal| diagnose("llama.cpp", log, Some(ExitStatus::from_raw(signal))).0;
            assert_eq!(
                [fault(9), fault(4), fault(11)],
                [Fault::OutOfMemory, Fault::IllegalInstruction, Fault::Crashed]
            );
        }
    }

    #[test]
    fn an_unknown_failure_quotes_the_last_line() {
        let (fault, sentence) = diagnose("ollama", "starting\nno luck\n\n", exit_code(3));
        assert_eq!((fault, sentence.as_str()), (Fault::Other, "ollama failed (exit status: 3; no luck)"));
    }
}
