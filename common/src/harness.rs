//! A task of an outside benchmark program, as a plan asks for it.

use crate::{Effort, Sha256, Thinking};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct HarnessRun {
    pub harness: String,
    /// Of the harness. An agent that pins another refuses the task.
    pub version: String,
    pub task: String,
    pub options: BTreeMap<String, String>,
    pub limit: Option<u32>,
    pub thinking: Thinking,
    /// The abilities that a machine must have, such as `docker`.
    pub needs: Vec<String>,
    /// The runtimes that can serve it. Empty means any.
    pub runtimes: Vec<String>,
    /// Whether only the harness knows if it asks how likely a text is, so that a runtime which can say is best.
    pub may_need_likelihoods: bool,
    /// The tokens of context that it needs.
    pub context: u32,
    pub effort: Effort,
    /// The user's files that go with it, by their relative paths.
    pub files: BTreeMap<String, Sha256>,
    /// `None` is a day.
    pub deadline_s: Option<u64>,
    /// Whether a score of nothing but zeros is a failure, as in a preflight.
    pub must_score: bool,
}

impl HarnessRun {
    /// Such as `lm-eval/hellaswag:100`.
    pub fn label(&self) -> String {
        let mut label = format!("{}/{}", self.harness, self.task);
        label.extend(self.limit.map(|limit| format!(":{limit}")));
        label.extend((self.thinking != Thinking::Off).then(|| format!("+thinking={}", self.thinking)));
        label
    }

    /// Without what cannot change a score, so that a longer deadline does not make another cell.
    pub fn identity(&self) -> Self {
        Self { deadline_s: None, effort: Effort::default(), ..self.clone() }
    }
}

/// What a harness may need of a machine.
pub mod ability {
    pub const DOCKER: &str = "docker";
    pub const HUB_TOKEN: &str = "hf-token";
    pub const SANDBOX: &str = "sandbox";
    pub const SUBMISSIONS: &str = "submissions";
    pub const TASK_FILES: &str = "task-files";

    /// What a machine without it lacks, and how it gets that.
    pub fn lack(ability: &str) -> &str {
        match ability {
            DOCKER => "Docker (start it, or name its socket as `harnesses.docker` in agent.yaml)",
            HUB_TOKEN => {
                "a Hugging Face token for this gated data set (accept its terms, and set HF_TOKEN for the agent)"
            }
            SANDBOX => "a sandbox for generated code (it takes Linux with Landlock, or macOS)",
            SUBMISSIONS => {
                "submissions to grade (name their folder as `harnesses.folders.programbench` in agent.yaml)"
            }
            TASK_FILES => {
                "leave to run a plan's own task files (set `harnesses.trust_task_files: true` in agent.yaml)"
            }
            other => other,
        }
    }
}
