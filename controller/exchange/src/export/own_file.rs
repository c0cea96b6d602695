//! Writing a file without ever replacing someone else's.
//!
//! The home keeps the hash of each export. A file is ours only while its content still has such a hash, so
//! one that the user has edited since is theirs.

use super::Error;
use llmfleet_common::{FileContext, Home, Sha256};
use llmfleet_files::{hash_of, save};
use std::fs;
use std::path::{Path, PathBuf};

fn receipt(hash: &Sha256, home: &Home) -> PathBuf {
    home.exports().join(hash.as_str())
}

/// Whether [`write_own`] may write there.
pub fn check_own(path: &Path, content: &[u8], home: &Home) -> Result<(), Error> {
    let is_ours = |old| old == Sha256::of(content) || receipt(&old, home).exists();
    let is_free = path.symlink_metadata().is_err() || (path.is_file() && hash_of(&[path]).is_ok_and(is_ours));
    is_free.then_some(()).ok_or_else(|| Error::Foreign(path.into()))
}

pub fn write_own(path: &Path, content: &[u8], home: &Home) -> Result<(), Error> {
    check_own(path, content, home)?;
    fs::create_dir_all(home.exports())
        .and_then(|()| fs::write(receipt(&Sha256::of(content), home), ""))
        .on_file("write", home.exports())?;
    Ok(save(path, content)?)
}
