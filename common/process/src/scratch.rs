//! Folders that go with their process, however it ends.

use llmfleet_common::{FileContext, FileError};
use std::fs::{self, DirBuilder, File, Permissions};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

const PREFIX: &str = "llmfleet-scratch-";
const LOCK: &str = "lock";
const OWNER_ONLY: u32 = 0o700;

/// A folder that only its owner can enter, removed when dropped. A file beside it is locked while it is in use,
/// so that [`reap`](Self::reap) can tell one whose process was killed. On NFS, other machines would not see a lock
/// on the folder itself.
#[derive(Debug)]
pub struct Scratch {
    path: PathBuf,
    _lock: File,
}

impl Scratch {
    /// In the system's temporary folder.
    pub fn new() -> Result<Self, FileError> {
        Self::within(&std::env::temp_dir())
    }

    pub fn within(parent: &Path) -> Result<Self, FileError> {
        let make = || -> io::Result<Self> {
            let (parent, suffix) = (parent.canonicalize()?, format!(".{LOCK}"));
            loop {
                let (lock, file) =
                    tempfile::Builder::new().prefix(PREFIX).suffix(&suffix).tempfile_in(&parent)?.keep()?;
                // Where a file cannot be locked, it cannot be reaped either.
                lock.lock().ok();
                // Until it was locked, another process may have reaped it.
                if file.exists() {
                    let path = file.with_extension("");
                    DirBuilder::new().mode(OWNER_ONLY).create(&path)?;
                    return Ok(Self { path, _lock: lock });
                }
            }
        };
        make().on_file("create a scratch folder in", parent)
    }

    /// Without symbolic links.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Removes those that this user's killed processes left in `parent`.
    pub fn reap(parent: &Path) {
        let user = rustix::process::geteuid().as_raw();
        for entry in fs::read_dir(parent).into_iter().flatten().flatten() {
            let (file, path) = (entry.path(), entry.path().with_extension(""));
            if entry.file_name().as_encoded_bytes().starts_with(PREFIX.as_bytes())
                && file.extension().is_some_and(|extension| extension == LOCK)
                && entry.metadata().is_ok_and(|found| found.is_file() && found.uid() == user)
                && path.symlink_metadata().map_or(true, |found| found.is_dir() && found.uid() == user)
                && let Ok(lock) = File::options().write(true).open(&file)
                && lock.try_lock().is_ok()
            {
                drop(Self { path, _lock: lock });
            }
        }
    }

    fn remove_folder(&self) -> io::Result<()> {
        fs::remove_dir_all(&self.path).or_else(|_| {
            // Generated code can make a folder that its owner may not enter.
            let mut folders = vec![self.path.clone()];
            while let Some(folder) = folders.pop() {
                fs::set_permissions(&folder, Permissions::from_mode(OWNER_ONLY)).ok();
                let entries = fs::read_dir(folder).into_iter().flatten().flatten();
                let inner = entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
                folders.extend(inner.map(|entry| entry.path()));
            }
            fs::remove_dir_all(&self.path)
        })
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        if self.remove_folder().is_ok() || !self.path.exists() {
            fs::remove_file(self.path.with_extension(LOCK)).ok();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_folder_without_a_process_is_reaped() {
        let parent = tempfile::tempdir().unwrap();
        let [left, users, link] =
            ["llmfleet-scratch-left", "llmfleet-mine", "llmfleet-scratch-link"].map(|name| {
                fs::write(parent.path().join(name).with_extension(LOCK), "").unwrap();
                parent.path().join(name)
            });
        fs::create_dir_all(left.join("blobs")).unwrap();
        fs::create_dir(&users).unwrap();
        std::os::unix::fs::symlink(&users, &link).unwrap();
        let in_use = Scratch::within(parent.path()).unwrap();
        let path = in_use.path().to_owned();

        Scratch::reap(parent.path());
        assert_eq!([&left, &users, &link, &path].map(|path| path.exists()), [false, true, true, true]);
        drop(in_use);
        assert_eq!(fs::read_dir(parent.path()).unwrap().count(), 4);
    }
}
