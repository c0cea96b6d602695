//! File errors as one sentence: what failed, where, and what to do.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

#[derive(Debug, thiserror::Error)]
#[error("cannot {action} {}: {}", path.display(), explain(cause))]
pub struct FileError {
    pub action: &'static str,
    pub path: PathBuf,
    pub cause: io::Error,
}

fn explain(cause: &io::Error) -> String {
    match cause.kind() {
        ErrorKind::StorageFull | ErrorKind::QuotaExceeded => {
            "the disk is full; free some space and run the command again".into()
        }
        ErrorKind::ReadOnlyFilesystem => "the file system is read-only; choose a writable folder".into(),
        ErrorKind::PermissionDenied => {
            "permission denied; change its permissions or choose another path".into()
        }
        ErrorKind::NotFound => "no such file or folder".into(),
        _ => cause.to_string(),
    }
}

pub trait FileContext<T> {
    /// Completes "cannot `action` `path`".
    fn on_file(self, action: &'static str, path: impl AsRef<Path>) -> Result<T, FileError>;
}

impl<T> FileContext<T> for io::Result<T> {
    fn on_file(self, action: &'static str, path: impl AsRef<Path>) -> Result<T, FileError> {
        self.map_err(|cause| FileError { action, path: path.as_ref().to_owned(), cause })
    }
}
