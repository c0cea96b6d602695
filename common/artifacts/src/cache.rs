//! Keeps our own files under the size limit, by removing those that were used longest ago.

use crate::disk::{self, Layout, Space};
use crate::{Error, Library, hashing};
use llmfleet_common::{FileContext, FileError, Sha256, WeightFile};
use llmfleet_process::FileLock;
use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::SystemTime;
use tempfile::NamedTempFile;

/// Keeps files from eviction, by any process, until it is dropped. It is one locked list, since a lock on
/// each shard of a large model would use up the process's file descriptors.
#[derive(Debug)]
pub struct Hold {
    _list: NamedTempFile,
}

/// A file that we downloaded, began to download or built.
struct Own {
    path: PathBuf,
    bytes: u64,
    used: SystemTime,
    /// Held by whoever is still writing it, or building from it.
    lock: Option<PathBuf>,
}

impl Library {
    /// The files need not have arrived yet.
    pub async fn hold(&self, files: &[WeightFile]) -> Result<Hold, Error> {
        let keys: Vec<_> = files.iter().map(hashing::file_key).collect();
        let folder = self.layout().root().join("holds");
        let _no_eviction = self.lock_cache().await?;
        let write = || -> io::Result<_> {
            fs::create_dir_all(&folder)?;
            let mut list = tempfile::Builder::new().make_in(&folder, |path| File::create_new(path))?;
            list.as_file().lock()?;
            list.as_file_mut().write_all(&serde_json::to_vec(&keys)?)?;
            Ok(list)
        };
        Ok(Hold { _list: write().on_file("write to", &folder)? })
    }

    /// Evicts until `bytes` more fit under the limit and on the disk. Held files may exceed the limit.
    pub async fn make_room(&self, bytes: u64) -> Result<(), Error> {
        let (library, evicting) = (self.clone(), self.lock_cache().await?);
        disk::blocking(move |_| {
            let _evicting = evicting;
            library.evict_for(bytes)
        })
        .await
    }

    async fn lock_cache(&self) -> Result<FileLock, FileError> {
        FileLock::take(self.layout().root().join("locks/cache")).await
    }

    fn evict_for(&self, bytes: u64) -> Result<(), Error> {
        let layout = self.layout();
        let space = Space::of(layout.root())?;
        let limit = self.limit.or(space.as_ref().map(|space| space.total / 2)).unwrap_or(u64::MAX);
        let lack = space.map_or(0, |space| space.lack(bytes));
        let size = |files: &[Own]| files.iter().map(|file| file.bytes).sum::<u64>();
        let mut files = own_files(layout);
        let mut excess = size(&files).saturating_add(bytes).saturating_sub(limit).max(lack);
        let held = held_paths(layout);
        files.retain(|file| !held.contains(&file.path));
        // Nothing is given up for a file that would still not fit.
        if size(&files) < lack {
            return disk::ensure_free_space(layout.root(), bytes);
        }
        files.sort_by_key(|file| file.used);
        for file in files {
            if excess == 0 {
                break;
            }
            let lock = file.lock.map(FileLock::try_take).transpose()?;
            if !matches!(lock, Some(None)) {
                fs::remove_file(&file.path).on_file("remove", &file.path)?;
                let _ = fs::remove_file(layout.hashes(&file.path));
                excess = excess.saturating_sub(file.bytes);
            }
        }
        disk::ensure_free_space(layout.root(), bytes)
    }
}

fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}

/// Only regular files with names that we give, so nothing that a user put or linked here.
fn own_files(layout: &Layout) -> Vec<Own> {
    let name = |path: &Path| path.file_name()?.to_str()?.parse::<Sha256>().ok();
    let inside = |folder| entries(&layout.root().join(folder));
    let blobs = inside("blobs").filter(|path| name(path).is_some()).map(|path| (path, None));
    let partial = inside("partial").filter_map(|path| name(&path).map(|key| (path, Some(layout.lock(&key)))));
    let builds = inside("built").filter(|folder| !folder.is_symlink() && folder.join("lock").exists());
    let built = builds.flat_map(|folder| {
        let products = entries(&folder).filter(|path| path.extension().is_some_and(|found| found == "gguf"));
        products.map(move |path| (path, Some(folder.join("lock"))))
    });
    let describe = |(path, lock): (PathBuf, _)| {
        let metadata = fs::symlink_metadata(&path).ok().filter(fs::Metadata::is_file)?;
        let path = fs::canonicalize(path).ok()?;
        let last_check = fs::metadata(layout.hashes(&path)).and_then(|note| note.modified());
        let used = last_check.or(metadata.modified()).ok()?;
        Some(Own { path, bytes: metadata.len(), used, lock })
    };
    blobs.chain(partial).chain(built).filter_map(describe).collect()
}

/// Removes the lists of processes that have died.
fn held_paths(layout: &Layout) -> HashSet<PathBuf> {
    let mut keys: Vec<Sha256> = Vec::new();
    for list in entries(&layout.root().join("holds")) {
        if File::open(&list).is_ok_and(|list| list.try_lock().is_ok()) {
            let _ = fs::remove_file(&list);
        } else {
            keys.extend(disk::read_note::<Vec<_>>(&list).unwrap_or_default());
        }
    }
    let places = keys.iter().flat_map(|key| {
        let sha256 = disk::read_note(&layout.alias(key)).unwrap_or_else(|| key.clone());
        [layout.partial(key), layout.blob(&sha256), layout.link(&sha256)]
    });
    places.filter_map(|path| fs::canonicalize(path).ok()).collect()
}
