//! How an error ends a command: one sentence and an exit code.

use crate::output;
use llmfleet_common::exit;
use std::process::ExitCode;

/// The user's arguments or files are wrong.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct BadInput(String);

/// An error that exits with [`exit::BAD_INPUT`].
pub(crate) fn bad_input(cause: impl ToString) -> anyhow::Error {
    BadInput(cause.to_string()).into()
}

pub(crate) fn is_bad_input(error: &anyhow::Error) -> bool {
    error.is::<BadInput>()
}

pub(crate) fn agent_error(error: llmfleet_agent::Error) -> anyhow::Error {
    if error.is_bad_input() { bad_input(error) } else { error.into() }
}

pub(crate) fn report(error: &anyhow::Error) -> ExitCode {
    output::error(error);
    ExitCode::from(if is_bad_input(error) { exit::BAD_INPUT } else { exit::INCOMPLETE })
}

pub(crate) fn exit_code(complete: bool) -> ExitCode {
    ExitCode::from(if complete { exit::DONE } else { exit::INCOMPLETE })
}
