//! Files that may be absent, and scratch folders.

use llmfleet_common::{FileContext, FileError};
use std::fs;
use std::io::ErrorKind;
use std::path::Path;

pub(crate) fn read_if_present(path: &Path) -> Result<Option<String>, FileError> {
    match fs::read_to_string(path) {
        Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(None),
        read => read.map(Some).on_file("read", path),
    }
}

/// Removed when dropped.
pub(crate) fn scratch_folder() -> Result<tempfile::TempDir, FileError> {
    tempfile::TempDir::with_prefix("llmfleet-").on_file("create a folder in", std::env::temp_dir())
}
