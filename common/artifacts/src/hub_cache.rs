//! The Hugging Face client's cache, which is only ever read.

use crate::hub::{DEFAULT_REVISION, is_git_hash};
use crate::names::is_inside;
use crate::{Repository, local};
use llmfleet_common::{Sha256, WeightFile};
use std::fs;
use std::path::{Path, PathBuf};

/// One repository's folder in the cache.
pub(crate) struct CachedRepository(PathBuf);

impl CachedRepository {
    pub(crate) fn new(cache: &Path, repo: &str) -> Self {
        Self(cache.join(format!("models--{}", repo.replace('/', "--"))))
    }

    /// Blobs are named by their hash, so one that was fetched at another commit is found too.
    pub(crate) fn places(&self, commit: &str, file: &WeightFile) -> impl Iterator<Item = PathBuf> + use<> {
        let git_sha1 = file.git_sha1.as_deref().filter(|hash| is_git_hash(hash));
        let hash = file.sha256.as_ref().map(Sha256::as_str).or(git_sha1);
        let blob = hash.map(|hash| self.0.join("blobs").join(hash));
        blob.into_iter().chain(is_git_hash(commit).then(|| self.snapshot(commit).join(&file.name)))
    }

    /// The files that the cache has of a revision, which may be only some of them.
    pub(crate) fn list(&self, revision: Option<&str>) -> Option<Repository> {
        let revision = Some(revision.unwrap_or(DEFAULT_REVISION)).filter(|revision| is_inside(revision))?;
        let named = fs::read_to_string(self.0.join("refs").join(revision));
        let commit = named.as_deref().unwrap_or(revision).trim().to_owned();
        let snapshot = is_git_hash(&commit).then(|| self.snapshot(&commit))?;
        let mut files = local::list(&snapshot).ok()?;
        for file in &mut files {
            let blob = fs::read_link(snapshot.join(&file.name)).unwrap_or_default();
            let hash = blob.file_name().unwrap_or_default().to_string_lossy();
            file.sha256 = hash.parse().ok();
            file.git_sha1 = is_git_hash(&hash).then(|| hash.into_owned());
        }
        Some(Repository { commit, files })
    }

    fn snapshot(&self, commit: &str) -> PathBuf {
        self.0.join("snapshots").join(commit)
    }
}
