//! Reads, fetches and generates suites. `docs/suites.md` describes the formats and the built-in ones.

use llmfleet_artifacts::Library;
use llmfleet_common::{Pick, ProgressSink, Suite};
use std::path::Path;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    Invalid(String),
}

impl Error {
    /// Whether the user's words or files are wrong, and not the network or the disk.
    pub fn is_bad_input(&self) -> bool {
        true
    }
}

pub struct BuiltIn {
    pub name: &'static str,
    pub about: &'static str,
    /// `None` where the user brings them.
    pub items: Option<u32>,
}

pub fn built_ins() -> &'static [BuiltIn] {
    &[]
}

/// The whole of a built-in suite that needs no download, such as `pages`.
pub fn built_in(name: &str) -> Option<Suite> {
    let _ = name;
    todo!()
}

pub struct Options<'a> {
    /// Relative paths count from here.
    pub folder: &'a Path,
    pub library: &'a Library,
    /// `None` downloads nothing.
    pub download: Option<&'a ProgressSink>,
    /// Of a generated suite.
    pub seed: Option<u32>,
}

pub struct Loaded {
    pub name: String,
    /// Changes whenever the items would.
    pub version: String,
    pub needs_likelihoods: bool,
    /// `None` where it would take a download that was not allowed.
    pub suite: Option<Suite>,
}

/// `name` is a built-in suite's, a file or a folder, or `NAME=FILE` for one's own copy of a public set.
pub async fn load(name: &str, options: &Options<'_>) -> Result<Loaded, Error> {
    let _ = (name, options);
    todo!()
}

/// The items that `pick` asks for, in the suite's order.
pub fn pick(suite: Suite, pick: &Pick) -> Result<Suite, Error> {
    let _ = (suite, pick);
    todo!()
}
