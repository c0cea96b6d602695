//! The crate from outside: with shell scripts for programs, and with the real ones.

mod real;
mod scripts;

use llmfleet_artifacts::Library;
use llmfleet_common::{Home, ProgressSink};
use llmfleet_runtimes::Runtimes;
use std::sync::Arc;

fn runtimes_of(home: &Home, agent_yaml: &str) -> Runtimes {
    std::fs::write(home.agent_config(), agent_yaml).unwrap();
    Runtimes::new(home, llmfleet_hardware::detect(), Library::new(home)).unwrap()
}

fn silent() -> ProgressSink {
    Arc::new(|_| {})
}

const PINNED: &str = "runtimes: {llama.cpp: {pinned: true}, ollama: {pinned: true}}\n";
