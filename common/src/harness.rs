//! A task of an outside benchmark program, as a plan asks for it.

use crate::{Effort, Sha256, Thinking};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct HarnessRun {
    pub harness: String,
    pub task: String,
    pub options: BTreeMap<String, String>,
    pub limit: Option<u32>,
    pub thinking: Thinking,
    /// The abilities that a machine must have, such as `docker`.
    pub needs: Vec<String>,
    /// The runtimes that can serve it. Empty means any.
    pub runtimes: Vec<String>,
    /// The tokens of context that it needs.
    pub context: u32,
    pub effort: Effort,
    /// The user's files that go with it, by their relative paths.
    pub files: BTreeMap<String, Sha256>,
}

impl HarnessRun {
    /// Such as `lm-eval/hellaswag:100`.
    pub fn label(&self) -> String {
        let limit = self.limit.map(|limit| format!(":{limit}")).unwrap_or_default();
        format!("{}/{}{limit}", self.harness, self.task)
    }
}
