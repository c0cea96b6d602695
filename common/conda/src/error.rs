//! Each way that an install fails, as one sentence.

use crate::CHANNEL_VARIABLE;
use llmfleet_common::FileError;
use llmfleet_common::text::file_size;
use rustix::io::Errno;
use std::error::Error;
use std::path::{Path, PathBuf};
use std::{io, iter};

#[derive(Debug, thiserror::Error)]
pub enum CondaError {
    #[error("`{spec}` is not a package spec such as `llama.cpp=9222=cpu*`: {cause}")]
    BadSpec { spec: String, cause: String },
    #[error("{CHANNEL_VARIABLE} is not a channel's name, URL or folder; correct or unset it")]
    BadChannel,
    #[error(
        "cannot reach {host} to get {spec} ({cause}); check the network, or name a mirror in {CHANNEL_VARIABLE}"
    )]
    Offline { spec: String, host: String, cause: String },
    #[error("{channel} has no {spec} for {platform}; pin another version, or configure a build of your own")]
    NotFound { spec: String, channel: String, platform: String },
    #[error(
        "{spec} does not suit this machine; pin another version, or configure a build of your own: {cause}"
    )]
    Unsolvable { spec: String, cause: String },
    #[error(
        "{spec} needs about {} in {}, which has {} free; free some space and run the command again",
        file_size(*needed), folder.display(), file_size(*free)
    )]
    NoSpace { spec: String, folder: PathBuf, needed: u64, free: u64 },
    #[error(transparent)]
    File(#[from] FileError),
    #[error("cannot get {spec}: {cause}")]
    Failed { spec: String, cause: String },
    /// From an [`Upstream`](crate::Upstream).
    #[error("{message}")]
    Relayed { message: String, is_transient: bool },
}

impl CondaError {
    /// Whether the same call may work later with nothing changed.
    pub fn is_transient(&self) -> bool {
        matches!(self, Self::Offline { .. } | Self::Relayed { is_transient: true, .. })
    }
}

/// How reqwest words a connection that could not be made, or that broke.
const NETWORK_FAILURES: [&str; 3] =
    ["error sending request", "error decoding response body", "request or response body error"];
const DISK_FAILURES: [Errno; 4] = [Errno::NOSPC, Errno::DQUOT, Errno::ROFS, Errno::ACCESS];

/// Goes by the messages, since rattler's transparent wrappers hide the types of the causes.
pub(crate) fn explain(error: &dyn Error, spec: &str, host: &str, folder: &Path) -> CondaError {
    let mut causes: Vec<_> =
        iter::successors(Some(error), |&error| error.source()).map(|e| e.to_string()).collect();
    causes.dedup();
    let (spec, story) = (spec.to_owned(), causes.join(": "));
    if NETWORK_FAILURES.iter().any(|failure| story.contains(failure)) {
        return CondaError::Offline { spec, host: host.into(), cause: causes.pop().unwrap_or_default() };
    }
    match DISK_FAILURES.map(io::Error::from).into_iter().find(|failure| story.contains(&failure.to_string()))
    {
        Some(cause) => FileError { action: "write to", path: folder.into(), cause }.into(),
        None => CondaError::Failed { spec, cause: story },
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use rattler::install::InstallerError;

    #[test]
    fn a_full_disk_is_found_among_the_causes() {
        let error = InstallerError::IoError("failed to write a file".into(), Errno::NOSPC.into());
        assert_eq!(
            explain(&error, "ollama", "mirror", Path::new("/runtimes")).to_string(),
            "cannot write to /runtimes: the disk is full; free some space and run the command again"
        );
    }
}
