//! Files that may be absent.

use llmfleet_common::FileError;
use std::io::ErrorKind;
use std::path::Path;

pub(crate) fn read_if_present(path: &Path) -> Result<Option<String>, FileError> {
    match llmfleet_files::read_text(path) {
        Err(error) if error.cause.kind() == ErrorKind::NotFound => Ok(None),
        read => read.map(Some),
    }
}
