//! The binary, run from a benchmark.

use anyhow::{Result, ensure};
use serde_json::Value;
use std::path::PathBuf;
use std::process::Command;

pub(crate) struct Llmfleet {
    pub program: PathBuf,
    pub home: PathBuf,
}

impl Llmfleet {
    pub(crate) fn at(home: PathBuf) -> Self {
        Self { program: env!("CARGO_BIN_EXE_llmfleet").into(), home }
    }

    pub(crate) fn command(&self, line: &str) -> Command {
        let mut command = Command::new(&self.program);
        command
            .args(line.split_whitespace())
            .env("LLMFLEET_HOME", &self.home)
            .current_dir(env!("CARGO_TARGET_TMPDIR"));
        command
    }

    pub(crate) fn json(&self, line: &str) -> Result<Value> {
        json_of(self.command(line).arg("--json"))
    }
}

pub(crate) fn json_of(command: &mut Command) -> Result<Value> {
    let output = command.output()?;
    ensure!(output.status.success(), "{command:?} failed: {}", String::from_utf8_lossy(&output.stderr));
    Ok(serde_json::from_slice(&output.stdout)?)
}
