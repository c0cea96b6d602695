//! Files that may be absent.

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
