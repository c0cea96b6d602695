//! Small files that other processes may read at any moment.

use llmfleet_common::{FileContext, FileError};
use std::fs;
use std::io::{ErrorKind, Write};
use std::path::Path;

pub(crate) fn read_if_present(path: &Path) -> Result<Option<String>, FileError> {
    match fs::read_to_string(path) {
        Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(None),
        read => read.map(Some).on_file("read", path),
    }
}

/// Creates the folder too. A reader sees the old content or the new, never a part.
pub(crate) fn replace(path: &Path, content: impl AsRef<[u8]>) -> Result<(), FileError> {
    let folder = path.parent().unwrap_or(path);
    fs::create_dir_all(folder).on_file("create", folder)?;
    let mut draft = tempfile::NamedTempFile::new_in(folder).on_file("write", path)?;
    draft.write_all(content.as_ref()).on_file("write", path)?;
    draft.persist(path).map(drop).map_err(|failed| failed.error).on_file("write", path)
}

/// Removed when dropped.
pub(crate) fn scratch_folder() -> Result<tempfile::TempDir, FileError> {
    tempfile::TempDir::with_prefix("llmfleet-").on_file("create a folder in", std::env::temp_dir())
}
