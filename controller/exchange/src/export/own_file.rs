//! Writing files without ever replacing someone else's.
//!
//! The home keeps the hash of each export. A file is ours only while its content still has such a hash, so
//! one that the user has edited since is theirs.

use super::Error;
use llmfleet_common::{Home, Sha256};
use llmfleet_files::{hash_of, save_unsynced};
use std::fs;
use std::path::{Path, PathBuf};

/// Whether it is an unchanged export, or is empty, as a crash can leave one.
pub fn is_own(path: &Path, home: &Home) -> bool {
    hash(path).is_some_and(|hash| is_known(&hash, home))
}

/// Writes none of them where one is someone else's.
pub fn write_own(files: &[(PathBuf, &[u8])], home: &Home) -> Result<(), Error> {
    let mut checked = Vec::new();
    for (path, content) in files {
        let (old, new) = (hash(path), Sha256::of(content));
        if path.symlink_metadata().is_ok()
            && !old.as_ref().is_some_and(|old| *old == new || is_known(old, home))
        {
            return Err(Error::Foreign(path.clone()));
        }
        checked.push((path, content, old, new));
    }
    // A read-only home keeps no hash, which only stops a later export from replacing the file.
    fs::create_dir_all(home.exports()).ok();
    for (path, content, old, new) in checked {
        fs::write(home.exports().join(new.as_str()), "").ok();
        if old != Some(new) {
            save_unsynced(path, content)?;
        }
    }
    Ok(())
}

fn hash(path: &Path) -> Option<Sha256> {
    path.is_file().then(|| hash_of(&[path]).ok()).flatten()
}

fn is_known(hash: &Sha256, home: &Home) -> bool {
    *hash == Sha256::of("") || home.exports().join(hash.as_str()).exists()
}
