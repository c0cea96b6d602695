//! What sandboxed code has written.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use walkdir::WalkDir;

/// What an empty file or folder is charged.
const ENTRY_BYTES: u64 = 4096;
const MAX_DEPTH: usize = 256;

pub(crate) fn is_empty(folder: &Path) -> bool {
    fs::read_dir(folder).is_ok_and(|mut entries| entries.next().is_none())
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
