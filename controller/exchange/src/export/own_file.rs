//! Writing a file without ever replacing someone else's.
//!
//! The home keeps the hash of each export. A file is ours only while its content still has such a hash, so
//! one that the user has edited since is theirs.

use super::Error;
use llmfleet_common::{FileContext, Home, Sha256, Sha256Hasher};
use std::fs::{self, File, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};
use std::path::{Path, PathBuf};

fn receipt(hash: &Sha256, home: &Home) -> PathBuf {
    home.exports().join(hash.as_str())
}

/// Whether [`write_own`] may write there.
pub fn check_own(path: &Path, content: &[u8], home: &Home) -> Result<(), Error> {
    let is_ours = |old| old == Sha256::of(content) || receipt(&old, home).exists();
    let is_free = path.symlink_metadata().is_err() || (path.is_file() && hash_of(path).is_ok_and(is_ours));
    is_free.then_some(()).ok_or_else(|| Error::Foreign(path.into()))
}

pub fn write_own(path: &Path, content: &[u8], home: &Home) -> Result<(), Error> {
    check_own(path, content, home)?;
    fs::create_dir_all(home.exports())
        .and_then(|()| fs::write(receipt(&Sha256::of(content), home), ""))
        .on_file("write", home.exports())?;
    Ok(replace(path, content).on_file("write", path)?)
}

/// The file is replaced whole or not at all. It keeps its mode, and a link to it stays a link.
pub(super) fn replace(path: &Path, content: &[u8]) -> io::Result<()> {
    let old = path.metadata().ok();
    let target = if old.is_some() { path.canonicalize() } else { std::path::absolute(path) }?;
    let folder = target.parent().unwrap_or(&target);
    fs::create_dir_all(folder)?;
    let mut draft =
        tempfile::Builder::new().permissions(Permissions::from_mode(0o666)).tempfile_in(folder)?;
    if let Some(old) = &old {
        // Only root can give a file away.
        fchown(draft.as_file(), Some(old.uid()), Some(old.gid())).ok();
        draft.as_file().set_permissions(old.permissions())?;
    }
    draft.write_all(content)?;
    draft.as_file().sync_all()?;
    if old.is_some() { draft.persist(&target) } else { draft.persist_noclobber(&target) }?;
    Ok(())
}

fn hash_of(path: &Path) -> io::Result<Sha256> {
    let mut hasher = Sha256Hasher::default();
    io::copy(&mut File::open(path)?, &mut hasher)?;
    Ok(hasher.finish())
}
