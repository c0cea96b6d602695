//! The crate from outside: with shell scripts for programs, and with the real ones.

mod answers;
mod described;
mod real;
mod scripts;

use llmfleet_artifacts::{Library, LocalWeights};
use llmfleet_common::{Home, ProgressSink};
use llmfleet_runtimes::Runtimes;
use std::sync::Arc;

fn runtimes_of(home: &Home, agent_yaml: &str) -> Runtimes {
    std::fs::write(home.agent_config(), agent_yaml).unwrap();
    Runtimes::new(home, llmfleet_hardware::detect(), Library::new(home)).unwrap()
}

/// Written by another process: a fork elsewhere in this one would hold the file open, and so busy.
fn write_script(path: &std::path::Path, text: &str) {
    let write = ["-c", r#"printf '#!/bin/sh\n%s\n' "$0" > "$1" && chmod +x "$1""#, text];
    assert!(std::process::Command::new("sh").args(write).arg(path).status().unwrap().success());
}

fn silent() -> ProgressSink {
    Arc::new(|_| {})
}

const PINNED: &str = "runtimes: {llama.cpp: {pinned: true}, ollama: {pinned: true}, mlx: {pinned: true}}\n";

fn local(files: Vec<std::path::PathBuf>) -> LocalWeights {
    LocalWeights { files, sha256: llmfleet_common::Sha256::of(""), facts: Default::default() }
}
