//! Our own folder, and the small file operations on it.

use crate::Error;
use llmfleet_common::{FileContext, FileError, Home, Sha256};
use serde::Serialize;
use serde::de::DeserializeOwned;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// Left free, so that a download cannot keep results from being stored.
const SPARE_BYTES: u64 = 64_000_000;

/// Every name below the root is a hash, except in a view.
pub(crate) struct Layout(PathBuf);

impl Layout {
    pub(crate) fn new(home: &Home) -> Self {
        Self(home.weights())
    }

    pub(crate) fn root(&self) -> &Path {
        &self.0
    }

    /// A file that we downloaded. Only these take up room.
    pub(crate) fn blob(&self, sha256: &Sha256) -> PathBuf {
        self.entry("blobs", sha256)
    }

    /// The SHA-256 that a download turned out to have, where none was known before.
    pub(crate) fn alias(&self, file_key: &Sha256) -> PathBuf {
        self.entry("aliases", file_key)
    }

    pub(crate) fn partial(&self, file_key: &Sha256) -> PathBuf {
        self.entry("partial", file_key)
    }

    pub(crate) fn lock(&self, file_key: &Sha256) -> PathBuf {
        self.entry("locks", file_key)
    }

    /// A folder of links that gives a model's files their real names.
    pub(crate) fn view(&self, sha256: &Sha256) -> PathBuf {
        self.entry("views", sha256)
    }

    pub(crate) fn pin(&self, entry_key: &Sha256) -> PathBuf {
        self.entry("pins", entry_key)
    }

    pub(crate) fn hashes(&self, of: &Path) -> PathBuf {
        self.entry("hashes", &Sha256::of(of.as_os_str().as_encoded_bytes()))
    }

    /// A link to a file elsewhere, which makes it known by its hash.
    pub(crate) fn link(&self, sha256: &Sha256) -> PathBuf {
        self.entry("links", sha256)
    }

    /// The file that the fleet built for the weights with this id.
    pub(crate) fn product(&self, id: &Sha256) -> PathBuf {
        self.entry("products", id)
    }

    fn entry(&self, folder: &str, name: &Sha256) -> PathBuf {
        self.0.join(folder).join(name.as_str())
    }
}

pub(crate) struct Space {
    pub total: u64,
    pub available: u64,
}

impl Space {
    /// Of the disk that holds `path`, which need not exist yet. Some network and FUSE file systems report none.
    pub(crate) fn of(path: &Path) -> Result<Option<Self>, FileError> {
        let existing = path.ancestors().find(|folder| folder.exists()).unwrap_or(path);
        let disk =
            rustix::fs::statvfs(existing).map_err(Into::into).on_file("find the free space of", path)?;
        let bytes = |blocks: u64| blocks.saturating_mul(disk.f_frsize);
        Ok((disk.f_blocks > 0).then(|| Self { total: bytes(disk.f_blocks), available: bytes(disk.f_bavail) }))
    }

    /// What must be freed before `bytes` more fit.
    pub(crate) fn lack(&self, bytes: u64) -> u64 {
        if bytes == 0 { 0 } else { bytes.saturating_add(SPARE_BYTES).saturating_sub(self.available) }
    }
}

/// Fails unless the disk that holds `path`, which need not exist yet, has room for `bytes` more.
pub fn ensure_free_space(path: &Path, bytes: u64) -> Result<(), Error> {
    match Space::of(path)? {
        Some(space) if space.lack(bytes) > 0 => Err(Error::NoSpace {
            path: path.to_owned(),
            needed: bytes.saturating_add(SPARE_BYTES),
            available: space.available,
        }),
        _ => Ok(()),
    }
}

/// Returns the parent.
pub(crate) fn create_parent(path: &Path) -> Result<&Path, FileError> {
    let parent = path.parent().unwrap_or(path);
    fs::create_dir_all(parent).on_file("create", parent)?;
    Ok(parent)
}

/// A note can always be worked out again, so a damaged one counts as absent.
pub(crate) fn read_note<T: DeserializeOwned>(path: &Path) -> Option<T> {
    serde_json::from_slice(&fs::read(path).ok()?).ok()
}

pub(crate) fn write_note(path: &Path, note: &impl Serialize) -> Result<(), FileError> {
    let text = serde_json::to_vec_pretty(note).map_err(std::io::Error::from).on_file("write", path)?;
    llmfleet_files::replace(path, text)
}

/// Makes `link` point at `target`, in one step. It takes the real path, since homes may share their weights through
/// links of their own, and one of those may go.
pub(crate) fn link(link: &Path, target: &Path) -> Result<(), FileError> {
    let target = &target.canonicalize().on_file("find", target)?;
    if fs::read_link(link).is_ok_and(|current| current == *target) {
        return Ok(());
    }
    let folder = create_parent(link)?;
    let made =
        tempfile::Builder::new().make_in(folder, |temporary| std::os::unix::fs::symlink(target, temporary));
    made.and_then(|made| Ok(made.persist(link)?)).on_file("create", link)
}

/// Runs `work` off the async threads, at once. Its argument tells whether the future still exists.
pub(crate) fn blocking<T: Send + 'static>(
    work: impl FnOnce(&dyn Fn() -> bool) -> T + Send + 'static,
) -> impl Future<Output = T> {
    let awaited = Arc::new(());
    let watcher = Arc::downgrade(&awaited);
    let task = tokio::task::spawn_blocking(move || work(&|| watcher.strong_count() > 0));
    async move {
        let _awaited = awaited;
        match task.await.map_err(|error| error.try_into_panic()) {
            Ok(value) => value,
            Err(Ok(panic)) => std::panic::resume_unwind(panic),
            // The runtime is shutting down, and is about to drop this future.
            Err(Err(_)) => std::future::pending().await,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_link_outlives_the_way_by_which_its_target_was_reached() {
        let folder = tempfile::tempdir().unwrap();
        let [file, way, view] = ["file", "way", "view"].map(|name| folder.path().join(name));
        fs::write(file, "weights").unwrap();
        std::os::unix::fs::symlink(folder.path(), &way).unwrap();
        link(&view, &way.join("file")).unwrap();
        fs::remove_file(way).unwrap();
        assert_eq!(fs::read_to_string(view).unwrap(), "weights");
    }
}
