//! Writing a file without ever replacing someone else's.
//!
//! The home keeps the hash of each export. A file is ours only while its content still has such a hash, so
//! one that the user has edited since is theirs.

use llmfleet_common::{FileContext, FileError, Home, Sha256, Sha256Hasher};
use std::fs::{self, File, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{} exists and is not an unchanged export of llmfleet's; move it, or name another file with --out", .0.display())]
    Foreign(PathBuf),
    #[error(transparent)]
    File(#[from] FileError),
}

/// The file is replaced whole or not at all.
pub fn write_own(path: &Path, content: &[u8], home: &Home) -> Result<(), Error> {
    let receipt = |hash: &Sha256| home.exports().join(hash.as_str());
    let (hash, exists) = (Sha256::of(content), path.symlink_metadata().is_ok());
    let is_ours = || path.is_file() && hash_of(path).is_ok_and(|old| old == hash || receipt(&old).exists());
    if exists && !is_ours() {
        return Err(Error::Foreign(path.into()));
    }
    fs::create_dir_all(home.exports())
        .and_then(|()| fs::write(receipt(&hash), ""))
        .on_file("write", home.exports())?;

    let target =
        if exists { path.canonicalize() } else { std::path::absolute(path) }.on_file("write", path)?;
    let folder = target.parent().unwrap_or(&target);
    let write = || {
        fs::create_dir_all(folder)?;
        let mut draft =
            tempfile::Builder::new().permissions(Permissions::from_mode(0o666)).tempfile_in(folder)?;
        draft.write_all(content)?;
        draft.as_file().sync_all()?;
        if exists { draft.persist(&target) } else { draft.persist_noclobber(&target) }?;
        io::Result::Ok(())
    };
    Ok(write().on_file("write", path)?)
}

fn hash_of(path: &Path) -> io::Result<Sha256> {
    let mut hasher = Sha256Hasher::default();
    io::copy(&mut File::open(path)?, &mut hasher)?;
    Ok(hasher.finish())
}
