//! Hashes of files, remembered until the file changes, and of sets of files.

use crate::disk::{self, Layout};
use crate::names::base_name;
use crate::{Error, Library};
use aws_lc_rs::digest;
use llmfleet_common::{FileContext, FileError, Progress, ProgressSink, Sha256, Sha256Hasher, WeightFile};
use serde::{Deserialize, Serialize};
use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::SystemTime;

const BLOCK_BYTES: usize = 1 << 20;

/// Changes whenever a file's content may have. The device is left out, as its number can change at boot.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Fingerprint {
    bytes: u64,
    inode: u64,
    modified: (i64, i64),
    changed: (i64, i64),
}

impl Fingerprint {
    pub(crate) fn of(path: &Path) -> Result<Self, FileError> {
        let metadata = fs::metadata(path).on_file("read", path)?;
        Ok(Self {
            bytes: metadata.len(),
            inode: metadata.ino(),
            modified: (metadata.mtime(), metadata.mtime_nsec()),
            changed: (metadata.ctime(), metadata.ctime_nsec()),
        })
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Hashes {
    pub sha256: Sha256,
    pub git_sha1: Option<String>,
}

impl Hashes {
    pub(crate) fn check(&self, file: &WeightFile) -> Result<(), Error> {
        let (expected, found) = match (&file.sha256, &file.git_sha1) {
            (Some(expected), _) => (expected.as_str(), self.sha256.as_str()),
            (None, Some(expected)) => (expected.as_str(), self.git_sha1.as_deref().unwrap_or_default()),
            (None, None) => return Ok(()),
        };
        if expected.eq_ignore_ascii_case(found) {
            return Ok(());
        }
        Err(Error::Damaged { file: file.name.clone(), expected: expected.into(), found: found.into() })
    }
}

pub(crate) struct Hasher {
    sha256: Sha256Hasher,
    git_sha1: Option<digest::Context>,
}

impl Hasher {
    pub(crate) fn new(file_bytes: u64, with_git_sha1: bool) -> Self {
        let git_sha1 = with_git_sha1.then(|| {
            let mut context = digest::Context::new(&digest::SHA1_FOR_LEGACY_USE_ONLY);
            context.update(format!("blob {file_bytes}\0").as_bytes());
            context
        });
        Self { sha256: Sha256Hasher::default(), git_sha1 }
    }

    pub(crate) fn update(&mut self, bytes: &[u8]) {
        self.sha256.update(bytes);
        self.git_sha1.iter_mut().for_each(|context| context.update(bytes));
    }

    /// Reads to the end and returns the count, telling `report` the count so far.
    pub(crate) fn read(
        &mut self,
        mut file: &File,
        wanted: &dyn Fn() -> bool,
        report: impl Fn(u64),
    ) -> io::Result<u64> {
        let mut block = vec![0; BLOCK_BYTES];
        let mut done = 0;
        while wanted() {
            let count = file.read(&mut block)?;
            if count == 0 {
                return Ok(done);
            }
            self.update(&block[..count]);
            done += count as u64;
            report(done);
        }
        Err(io::ErrorKind::Interrupted.into())
    }

    pub(crate) fn finish(self) -> Hashes {
        Hashes {
            sha256: self.sha256.finish(),
            git_sha1: self.git_sha1.map(|context| hex::encode(context.finish())),
        }
    }
}

#[derive(Serialize, Deserialize)]
struct Remembered {
    fingerprint: Fingerprint,
    hashes: Hashes,
}

/// For a file that was hashed as it was written.
pub(crate) fn remember(layout: &Layout, path: &Path, hashes: Hashes) -> Result<(), FileError> {
    let path = fs::canonicalize(path).on_file("read", path)?;
    disk::write_note(&layout.hashes(&path), &Remembered { fingerprint: Fingerprint::of(&path)?, hashes })
}

impl Library {
    /// A file is hashed again only when its size, times or inode have changed.
    pub async fn sha256(&self, path: &Path, progress: &ProgressSink) -> Result<Sha256, Error> {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        Ok(self.hashes(path, &name, false, progress).await?.sha256)
    }

    pub(crate) async fn hashes(
        &self,
        path: &Path,
        name: &str,
        with_git_sha1: bool,
        progress: &ProgressSink,
    ) -> Result<Hashes, Error> {
        let path = fs::canonicalize(path).on_file("read", path)?;
        let fingerprint = Fingerprint::of(&path)?;
        let note = self.layout().hashes(&path);
        // A file of under a block can be rewritten within one tick of the clock, and costs nothing to hash.
        if fingerprint.bytes >= BLOCK_BYTES as u64
            && let Some(known) = disk::read_note::<Remembered>(&note)
            && known.fingerprint == fingerprint
            && (known.hashes.git_sha1.is_some() || !with_git_sha1)
        {
            // The note's time is the file's last use. Without it, the file is only evicted sooner.
            let _ = File::open(&note).and_then(|note| note.set_modified(SystemTime::now()));
            return Ok(known.hashes);
        }
        // A read-only home should fail now, not after minutes of hashing.
        disk::create_parent(&note)?;
        let (activity, progress) = (checking(name), progress.clone());
        disk::blocking(move |wanted| {
            let mut hasher = Hasher::new(fingerprint.bytes, with_git_sha1);
            let report = |done| progress(Progress::transfer(&activity, done, fingerprint.bytes));
            File::open(&path).and_then(|file| hasher.read(&file, wanted, report)).on_file("read", &path)?;
            if Fingerprint::of(&path)? != fingerprint {
                return Err(Error::StillWritten { path });
            }
            let hashes = hasher.finish();
            disk::write_note(&note, &Remembered { fingerprint, hashes: hashes.clone() })?;
            Ok(hashes)
        })
        .await
    }
}

pub(crate) fn checking(name: &str) -> String {
    format!("checking {}", base_name(name))
}

/// One file's own hash. For several, the hash of what `sha256sum` prints for them, in order, when run in
/// the folder that they share.
pub(crate) fn combined(files: &[WeightFile], hashes: &[Sha256]) -> Sha256 {
    if let [only] = hashes {
        return only.clone();
    }
    let folder = files.first().and_then(|file| file.name.strip_suffix(base_name(&file.name)));
    let shared = folder.filter(|folder| files.iter().all(|file| file.name.starts_with(folder)));
    let line = |(file, hash): (&WeightFile, &Sha256)| {
        format!("{hash}  {}\n", &file.name[shared.map_or(0, str::len)..])
    };
    Sha256::of(files.iter().zip(hashes).map(line).collect::<String>())
}

/// `combined`, where every file's hash is known before fetching.
pub(crate) fn combined_if_known(files: &[WeightFile]) -> Option<Sha256> {
    let hashes: Option<Vec<Sha256>> = files.iter().map(|file| file.sha256.clone()).collect();
    Some(combined(files, &hashes?))
}

/// Names a file's content before it is fetched: by a hash if it has one, else by where it was pinned.
pub fn file_key(file: &WeightFile) -> Sha256 {
    match (&file.sha256, &file.git_sha1) {
        (Some(sha256), _) => sha256.clone(),
        (None, Some(git_sha1)) => Sha256::of(format!("git {git_sha1}")),
        (None, None) => key(&(&file.origin, &file.name, file.bytes)),
    }
}

/// JSON keeps a key the same from one release to the next, but cannot hold a path that is not UTF-8.
pub(crate) fn key(value: &(impl Serialize + std::fmt::Debug)) -> Sha256 {
    Sha256::of(serde_json::to_string(value).unwrap_or_else(|_| format!("{value:?}")))
}
