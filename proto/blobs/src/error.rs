//! Why a file did not arrive.

use crate::wire::{Refusal, refusal::Reason};
use llmfleet_common::FileError;
use llmfleet_conda::CondaError;
use tonic::{Code, Status};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Library(#[from] llmfleet_artifacts::Error),
    #[error(transparent)]
    Packages(#[from] CondaError),
    #[error(transparent)]
    File(#[from] FileError),
    #[error("the link to the controller broke ({cause}); check that it runs and can be reached")]
    Link { cause: String },
    #[error("{}", .0.message)]
    Refused(Refusal),
    #[error("the other side of a transfer sent something unexpected; run the same llmfleet on both machines")]
    Unexpected,
}

/// From [`Supplier::prepare`](crate::Supplier::prepare).
#[derive(Debug, thiserror::Error)]
pub enum PrepareError<BuildError> {
    #[error(transparent)]
    Transfer(#[from] Error),
    #[error(transparent)]
    Build(BuildError),
}

impl Error {
    /// Whether the same call may work later with nothing changed.
    pub fn is_transient(&self) -> bool {
        self.reason() != Reason::Final
    }

    pub(crate) fn reason(&self) -> Reason {
        match self {
            Self::Refused(refusal) => refusal.reason(),
            Self::Library(llmfleet_artifacts::Error::Damaged { .. }) => Reason::Damaged,
            Self::Library(cause) if cause.is_transient() => Reason::Transient,
            Self::Packages(cause) if cause.is_transient() => Reason::Transient,
            Self::Link { .. } => Reason::Transient,
            _ => Reason::Final,
        }
    }

    pub(crate) fn refusal(&self) -> Refusal {
        Refusal { reason: self.reason().into(), message: self.to_string() }
    }

    pub(crate) fn refused(reason: Reason, message: impl Into<String>) -> Self {
        Self::Refused(Refusal { reason: reason.into(), message: message.into() })
    }

    pub(crate) fn link(cause: impl ToString) -> Self {
        Self::Link { cause: cause.to_string() }
    }
}

impl From<Status> for Error {
    fn from(status: Status) -> Self {
        match status.code() {
            Code::Unauthenticated | Code::PermissionDenied => Self::refused(Reason::Final, status.message()),
            Code::Unimplemented => Self::Unexpected,
            _ => Self::link(status.message()),
        }
    }
}

impl From<serde_json::Error> for Error {
    fn from(_: serde_json::Error) -> Self {
        Self::Unexpected
    }
}
