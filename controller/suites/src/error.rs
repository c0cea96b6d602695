//! Why a suite cannot be used.

use crate::built_ins;
use llmfleet_common::FileError;
use llmfleet_common::text::nearest;
use llmfleet_registry::{Invalid, Problem};
use std::path::Path;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Invalid(#[from] Invalid),
    #[error(transparent)]
    Unreadable(FileError),
    #[error("{0}")]
    Refused(String),
    #[error("cannot download {name}: {cause}; or name a copy of your own with `--suite {name}=FILE`")]
    Download { name: String, cause: Box<llmfleet_artifacts::Error> },
    #[error("cannot fetch {repo}: {cause}; check the network, the address and the commit, or name a folder")]
    Repository { repo: String, cause: String },
    /// Of the home's own files.
    #[error(transparent)]
    Home(#[from] FileError),
}

impl Error {
    /// Whether the user's words or files are wrong, and not the network or the disk.
    pub fn is_bad_input(&self) -> bool {
        matches!(self, Self::Invalid(_) | Self::Unreadable(_) | Self::Refused(_))
    }

    pub(crate) fn unknown(name: &str) -> Self {
        if name.contains(['/', '.']) {
            return Self::Refused(format!("cannot read the suite {name}: no such file or folder"));
        }
        let near = nearest(name, built_ins().iter().map(|suite| suite.name)).unwrap_or_default();
        Self::Refused(format!(
            "`{name}` is neither a suite nor a file; did you mean `{near}`? `llmfleet suites list` shows all"
        ))
    }
}

/// A [`Problem`] that does not know its file yet.
#[derive(Debug)]
pub(crate) struct Fault {
    line: u64,
    message: String,
}

impl Fault {
    pub(crate) fn new(line: u64, message: impl Into<String>) -> Self {
        Self { line: line.max(1), message: message.into() }
    }

    pub(crate) fn in_file(self, file: &Path) -> Problem {
        // The message quotes the file, which must not be able to drive the terminal.
        let message = self.message.replace(char::is_control, " ");
        Problem { file: file.into(), line: self.line, column: 1, message }
    }

    pub(crate) fn invalid(self, file: &Path) -> Invalid {
        Invalid { problems: vec![self.in_file(file)] }
    }
}

/// Every value, or every fault, so that one run shows all that is wrong with a file.
pub(crate) fn all<T>(
    outcomes: impl IntoIterator<Item = Result<T, Fault>>,
    file: &Path,
) -> Result<Vec<T>, Invalid> {
    let (mut values, mut problems) = (Vec::new(), Vec::new());
    for outcome in outcomes {
        match outcome {
            Ok(value) => values.push(value),
            Err(fault) => problems.push(fault.in_file(file)),
        }
    }
    if problems.is_empty() { Ok(values) } else { Err(Invalid { problems }) }
}
