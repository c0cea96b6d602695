//! Folders that go with their process, however it ends.

use llmfleet_common::{FileContext, FileError};
use std::fs::{self, File, Permissions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

const PREFIX: &str = "llmfleet-scratch-";

/// A folder that only its owner can enter, removed when dropped. It is locked while in use, so that
/// [`reap`](Self::reap) can tell one whose process was killed.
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
            let parent = parent.canonicalize()?;
            // Until it is locked, another process may reap it.
            loop {
                let path = tempfile::Builder::new()
                    .prefix(PREFIX)
                    .permissions(owner_only())
                    .tempdir_in(&parent)?
                    .keep();
                let lock = match File::open(&path) {
                    Err(cause) if cause.kind() == ErrorKind::NotFound => continue,
                    opened => opened?,
                };
                // Where a folder cannot be locked, as on NFS, it cannot be reaped either.
                lock.lock().ok();
                if path.exists() {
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
            if entry.file_name().as_encoded_bytes().starts_with(PREFIX.as_bytes())
                && entry.metadata().is_ok_and(|found| found.is_dir() && found.uid() == user)
                && let Ok(lock) = File::open(entry.path())
                && lock.try_lock().is_ok()
            {
                drop(Self { path: entry.path(), _lock: lock });
            }
        }
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        if fs::remove_dir_all(&self.path).is_ok() {
            return;
        }
        // Generated code can make a folder that its owner may not enter.
        let mut folders = vec![self.path.clone()];
        while let Some(folder) = folders.pop() {
            fs::set_permissions(&folder, owner_only()).ok();
            let entries = fs::read_dir(folder).into_iter().flatten().flatten();
            let inner = entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
            folders.extend(inner.map(|entry| entry.path()));
        }
        fs::remove_dir_all(&self.path).ok();
    }
}

fn owner_only() -> Permissions {
    Permissions::from_mode(0o700)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_folder_without_a_process_is_reaped() {
        let parent = tempfile::tempdir().unwrap();
        let [left, users, link] = ["llmfleet-scratch-left", "llmfleet-mine", "llmfleet-scratch-link"]
            .map(|name| parent.path().join(name));
        fs::create_dir_all(left.join("blobs")).unwrap();
        fs::create_dir(&users).unwrap();
        std::os::unix::fs::symlink(&users, &link).unwrap();
        let in_use = Scratch::within(parent.path()).unwrap();
        let path = in_use.path().to_owned();

        Scratch::reap(parent.path());
        assert_eq!([&left, &users, &link, &path].map(|path| path.exists()), [false, true, true, true]);
        drop(in_use);
        assert!(!path.exists());
    }
}
