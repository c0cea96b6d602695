//! Why a harness gave no score.

use llmfleet_common::FileError;
use llmfleet_process::ProcessError;
use llmfleet_sandbox::SandboxError;
use std::path::PathBuf;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The job, or the harness's driver, says what is wrong.
    #[error("{0}")]
    Refused(String),
    /// Trying again would change nothing.
    #[error("{0}")]
    Unsupported(String),
    #[error("this machine lacks {}", llmfleet_common::ability::lack(.0))]
    Lacks(&'static str),
    #[error("it crashed ({0}); see its log")]
    Crashed(String),
    #[error("it did not end within its deadline of {0:#}; raise `deadline` in the plan, or set a `limit`")]
    Late(jiff::SignedDuration),
    #[error("it hung, with no request and no output for {0:#}; see its log")]
    Hung(jiff::SignedDuration),
    #[error("its requests failed: {0}")]
    Requests(String),
    #[error("its next request could pass the budget")]
    OverBudget,
    #[error("it wrote no score ({0}); see its log")]
    NoScore(String),
    #[error("cannot read {} ({cause}); check that the harness wrote it", path.display())]
    Unreadable { path: PathBuf, cause: String },
    #[error("every score is 0, so something may be broken; read the answers in its output")]
    AllZero,
    #[error("cannot open a loopback port for the gateway: {0}")]
    Loopback(std::io::Error),
    #[error(transparent)]
    Client(#[from] llmfleet_inference::Error),
    #[error(transparent)]
    File(#[from] FileError),
    #[error(transparent)]
    Process(#[from] ProcessError),
    #[error(transparent)]
    Sandbox(#[from] SandboxError),
}
