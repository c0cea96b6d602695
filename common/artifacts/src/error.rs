//! Why weights could not be pinned or fetched.

use crate::gguf;
use llmfleet_common::text::file_size;
use llmfleet_common::{FileError, Sha256};
use std::path::PathBuf;

/// No message holds a token, or a URL's credentials or query.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    File(#[from] FileError),
    #[error(
        "{} has {} free and {} is needed; free some space or choose another home with --home",
        path.display(), file_size(*available), file_size(*needed)
    )]
    NoSpace { path: PathBuf, needed: u64, available: u64 },
    #[error("cannot reach {host} ({cause}); check the network and any proxy, then run the command again")]
    Unreachable { host: String, cause: String },
    #[error("the transfer from {host} broke off ({cause}); run the command again to resume")]
    Interrupted { host: String, cause: String },
    #[error("{url} answered {status}; {}", status_advice(*status))]
    Status { url: String, status: u16, hub_code: Option<String> },
    #[error("{url} {problem}; check the address")]
    BadAnswer { url: String, problem: String },
    #[error("{page} is gated; accept its licence on that page, and {}", token_advice(*sent_token))]
    Gated { page: String, sent_token: bool },
    #[error(
        "{page} does not exist or is closed to you; check the name, and if it is private or gated, {}",
        token_advice(*sent_token)
    )]
    NoRepository { page: String, sent_token: bool },
    #[error("{repo} has no revision `{revision}`; name a branch, a tag or a commit of that repository")]
    NoRevision { repo: String, revision: String },
    #[error("Ollama has no model `{tag}` in its store or its registry; check the name and the tag")]
    NoOllamaTag { tag: String },
    #[error(
        "Ollama's `{tag}` has an adapter, and its weights alone are another model; merge the two into one \
         GGUF file, or measure the tag as an endpoint"
    )]
    Adapter { tag: String },
    #[error("{what} is not valid; {advice}")]
    Invalid { what: String, advice: String },
    #[error("{place} has no {lacks}; {advice}")]
    Incomplete { place: String, lacks: String, advice: &'static str },
    #[error("no GGUF model in {place} matches `{wanted}`; set `pattern` to one of: {}", listed(choices))]
    NoMatch { place: String, wanted: String, choices: Vec<String> },
    #[error("`{wanted}` matches several models in {place}; set `pattern` to one of: {}", listed(choices))]
    Ambiguous { place: String, wanted: String, choices: Vec<String> },
    #[error("{file} {problem}")]
    Gguf { file: String, problem: gguf::Problem },
    #[error(
        "{file} has changed or gone since it was pinned; pin it again with `llmfleet models pull --update`"
    )]
    Changed { file: String },
    #[error("{} changed while it was being hashed; run the command again once it is complete", path.display())]
    StillWritten { path: PathBuf },
    #[error(
        "{file} arrived with the hash {found} in place of {expected} and was discarded; run the command \
         again, and if this repeats, check the address and the registry's `sha256`"
    )]
    Damaged { file: String, expected: String, found: String },
    #[error(
        "the SHA-256 of {file} is {found} but the registry demands {required}; correct the entry's `sha256` \
         or name the revision that has it"
    )]
    WrongWeights { file: String, required: Sha256, found: Sha256 },
    #[error("{key} is served by an endpoint and has no weights to fetch")]
    NoWeights { key: String },
}

impl Error {
    /// Whether the same call may work later with nothing changed.
    pub fn is_transient(&self) -> bool {
        matches!(
            self,
            Self::Unreachable { .. }
                | Self::Interrupted { .. }
                | Self::Status { status: 408 | 429 | 500.., .. }
        )
    }

    pub(crate) fn invalid(what: impl Into<String>, advice: impl Into<String>) -> Self {
        Self::Invalid { what: what.into(), advice: advice.into() }
    }
}

fn status_advice(status: u16) -> &'static str {
    match status {
        401 | 403 => "check that you have access, and that the link has not expired",
        429 => "it limits requests, so wait a few minutes and run the command again",
        408 | 500.. => "the server is in trouble, so run the command again later",
        _ => "check the address",
    }
}

fn token_advice(sent_token: bool) -> &'static str {
    if sent_token {
        "check that HF_TOKEN is valid and may read it"
    } else {
        "set HF_TOKEN to a token that may read it"
    }
}

fn listed(choices: &[String]) -> String {
    const SHOWN: usize = 40;
    match choices.split_at_checked(SHOWN) {
        Some((shown, rest)) if !rest.is_empty() => format!("{} and {} more", shown.join(", "), rest.len()),
        _ => choices.join(", "),
    }
}
