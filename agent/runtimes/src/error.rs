//! What can go wrong in finding, building for and running a runtime.

use crate::Fault;
use llmfleet_common::{Failure, FileError, Sha256};
use llmfleet_conda::CondaError;
use llmfleet_process::ProcessError;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("`{name}` is not a runtime that llmfleet can start; did you mean `{nearest}`?")]
    UnknownRuntime { name: String, nearest: String },
    /// `agent.yaml` is wrong; the text has its line.
    #[error("{0}")]
    Config(String),
    #[error("`{0}` is not a version; give one such as 9222 or 0.24.0")]
    BadVersion(String),
    #[error("{0}")]
    Settings(String),
    #[error("llmfleet pins no build of {kind} for {platform}; install one and put it on PATH")]
    NoPinnedBuild { kind: String, platform: String },
    #[error("{kind} is not installed yet; run `llmfleet models pull` or a sweep first")]
    NotInstalled { kind: String },
    #[error(
        "cannot use {program} ({cause}); fix it, or give {kind} another `program` or `pinned: true` in agent.yaml"
    )]
    Unusable { kind: String, program: String, cause: String },
    #[error(
        "{kind} is not on this machine; put `{program}` on PATH, or give it a `program` or `container` in agent.yaml"
    )]
    Absent { kind: String, program: String },
    #[error("cannot install {package} ({cause}); check the network and the free space, then try again")]
    PythonInstall { package: String, cause: String },
    #[error(
        "this machine cannot reach {host} to install {package}, and Python packages do not come through the \
         controller; give it a way there, or name a mirror in UV_DEFAULT_INDEX"
    )]
    NoPythonIndex { package: String, host: String },
    #[error("cannot open a loopback connection: {0}")]
    Loopback(String),
    /// A runtime or one of its tools ran and failed.
    #[error("{sentence}")]
    Runtime { fault: Fault, sentence: String, log_tail: String },
    #[error("ollama cannot serve this model, since {0}; measure it with `--runtime llama.cpp`")]
    NotForOllama(String),
    #[error("cannot build this model, since {0}; use a published GGUF file in its place")]
    Unbuildable(String),
    #[error(
        "the built weights have SHA-256 {built}, not {required}; correct or remove the variant's `sha256`"
    )]
    WrongHash { built: Sha256, required: Sha256 },
    #[error("{variable} is not set; put the key for {url} in it")]
    MissingKey { variable: String, url: String },
    #[error(transparent)]
    File(#[from] FileError),
    #[error(transparent)]
    Process(#[from] ProcessError),
    #[error(transparent)]
    Install(#[from] CondaError),
    #[error(transparent)]
    Weights(#[from] llmfleet_artifacts::Error),
}

impl Error {
    pub fn failure(&self) -> Failure {
        let log_tail = match self {
            Self::Runtime { log_tail, .. }
            | Self::Process(ProcessError::TimedOut { output_tail: log_tail, .. }) => {
                Some(log_tail.clone()).filter(|tail| !tail.is_empty())
            }
            _ => None,
        };
        Failure { cause: self.to_string(), log_tail }
    }

    /// Whether a smaller context might load.
    pub fn is_out_of_memory(&self) -> bool {
        matches!(self, Self::Runtime { fault: Fault::OutOfMemory, .. })
    }

    /// Whether the mistake is in the command line or `agent.yaml`.
    pub fn is_bad_input(&self) -> bool {
        matches!(
            self,
            Self::UnknownRuntime { .. } | Self::NoPinnedBuild { .. } | Self::Config(_) | Self::BadVersion(_)
        )
    }
}
