//! The folder that sandboxed code writes in.

use llmfleet_common::{FileContext, FileError};
use std::fs::{self, Permissions};
use std::io::ErrorKind;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use walkdir::WalkDir;

/// What an empty file or folder is charged.
const ENTRY_BYTES: u64 = 4096;
const MAX_DEPTH: usize = 256;

pub(crate) struct Scratch(PathBuf);

impl Scratch {
    pub(crate) fn new() -> Result<Self, FileError> {
        let parent = std::env::temp_dir();
        let folder = parent.canonicalize().and_then(|parent| {
            tempfile::Builder::new().prefix("llmfleet-").permissions(owner_only()).tempdir_in(parent)
        });
        Ok(Self(folder.on_file("create a scratch folder in", &parent)?.keep()))
    }

    pub(crate) fn path(&self) -> &Path {
        &self.0
    }

    pub(crate) fn is_empty(&self) -> bool {
        fs::read_dir(&self.0).is_ok_and(|mut entries| entries.next().is_none())
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        if fs::remove_dir_all(&self.0).is_ok() {
            return;
        }
        // Code can make a folder that its owner may not enter.
        let mut folders = vec![self.0.clone()];
        while let Some(folder) = folders.pop() {
            fs::set_permissions(&folder, owner_only()).ok();
            let entries = fs::read_dir(folder).into_iter().flatten().flatten();
            let inner = entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
            folders.extend(inner.map(|entry| entry.path()));
        }
        fs::remove_dir_all(&self.0).ok();
    }
}

fn owner_only() -> Permissions {
    Permissions::from_mode(0o700)
}

/// The bytes under the folders, counted until they pass `most`. What cannot be looked into counts as too much.
pub(crate) fn bytes_in(folders: &[PathBuf], most: u64) -> u64 {
    let mut total = 0_u64;
    for entry in folders.iter().flat_map(|folder| WalkDir::new(folder).min_depth(1)) {
        let bytes = match entry.and_then(|entry| Ok((entry.depth(), entry.metadata()?))) {
            Ok((depth, metadata)) if depth <= MAX_DEPTH => metadata.len().max(ENTRY_BYTES),
            Err(error) if error.io_error().is_some_and(|cause| cause.kind() == ErrorKind::NotFound) => 0,
            _ => u64::MAX,
        };
        total = total.saturating_add(bytes);
        if total > most {
            break;
        }
    }
    total
}
