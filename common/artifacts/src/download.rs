//! One file from a server into our folder: locked, resumed, checked and then renamed.

use crate::Error;
use crate::disk::{self, Layout};
use crate::hashing::{self, Hasher};
use crate::http::{self, Http, Part};
use crate::names::base_name;
use llmfleet_common::{FileContext, FileError, Origin, Progress, ProgressSink, Sha256, WeightFile};
use std::fs::{self, File, TryLockError};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};
use url::Url;

/// In a row, without a new byte. The pauses add up to half a minute.
const MAX_RETRIES: u32 = 5;
const LOCK_POLL: Duration = Duration::from_millis(100);
const REPORT_EVERY: Duration = Duration::from_millis(100);
const QUEUED_CHUNKS: usize = 64;

/// The right to download one file, among all tasks and processes.
pub(crate) struct Lock {
    _file: File,
}

impl Lock {
    /// Polls, because a blocking wait could not be cancelled.
    pub(crate) async fn take(
        layout: &Layout,
        file: &WeightFile,
        progress: &ProgressSink,
    ) -> Result<Self, FileError> {
        let path = layout.lock(&hashing::file_key(file));
        let lock = open_to_append(&path)?;
        loop {
            match lock.try_lock() {
                Ok(()) => return Ok(Self { _file: lock }),
                Err(TryLockError::Error(cause)) => return Err(cause).on_file("lock", &path),
                Err(TryLockError::WouldBlock) => {
                    progress(Progress::step(format!(
                        "waiting for another download of {}",
                        base_name(&file.name)
                    )));
                    tokio::time::sleep(LOCK_POLL).await;
                }
            }
        }
    }
}

/// What has arrived so far. It moves to whichever thread writes, and takes the lock along, so a cancelled
/// download never writes after the next one has begun.
struct Partial {
    path: PathBuf,
    file: File,
    bytes: u64,
    hasher: Hasher,
    lock: Arc<Lock>,
}

impl Partial {
    fn append(&mut self, chunk: &[u8]) -> Result<(), FileError> {
        self.file.write_all(chunk).on_file("write", &self.path)?;
        self.hasher.update(chunk);
        self.bytes += chunk.len() as u64;
        Ok(())
    }
}

pub(crate) struct Download<'a> {
    pub http: &'a Http,
    pub layout: &'a Layout,
    pub url: Url,
    pub file: &'a WeightFile,
    pub progress: &'a ProgressSink,
    /// The model's bytes that were there before this file, and its bytes in all.
    pub overall: (u64, u64),
}

impl Download<'_> {
    /// Returns the hash under which the file is now a blob.
    pub(crate) async fn run(&self, lock: Lock) -> Result<Sha256, Error> {
        let lock = Arc::new(lock);
        loop {
            let partial = self.reopen(lock.clone()).await?;
            let resumed = partial.bytes > 0;
            let path = partial.path.clone();
            let partial = self.complete(partial).await?;
            match self.keep(partial).await {
                Err(error @ Error::Damaged { .. }) => {
                    fs::remove_file(&path).on_file("remove", &path)?;
                    // The fault may lie in what an earlier run left, as after a power cut.
                    if !resumed {
                        return Err(error);
                    }
                }
                outcome => return outcome,
            }
        }
    }

    fn new_hasher(&self) -> Hasher {
        Hasher::new(self.file.bytes, self.file.git_sha1.is_some())
    }

    async fn reopen(&self, lock: Arc<Lock>) -> Result<Partial, FileError> {
        let path = self.layout.partial(&hashing::file_key(self.file));
        let (mut hasher, progress) = (self.new_hasher(), self.progress.clone());
        let (activity, total) = (hashing::checking(&self.file.name), self.file.bytes);
        disk::blocking(move |wanted| {
            let file = open_to_append(&path)?;
            if file.metadata().is_ok_and(|metadata| metadata.len() > total) {
                file.set_len(0).on_file("write", &path)?;
            }
            let report = |done| progress(Progress::transfer(&activity, done, total));
            let bytes = hasher.read(&file, wanted, report).on_file("read", &path)?;
            Ok(Partial { path, file, bytes, hasher, lock })
        })
        .await
    }

    async fn complete(&self, mut partial: Partial) -> Result<Partial, Error> {
        let (mut furthest, mut failures, mut was_reached) = (partial.bytes, 0, false);
        while partial.bytes < self.file.bytes {
            let failure = match self.request(partial.bytes).await {
                Ok(part) => {
                    was_reached = true;
                    let outcome;
                    (partial, outcome) = self.receive(partial, part).await?;
                    match outcome {
                        Ok(()) if partial.bytes == self.file.bytes => break,
                        Ok(()) => http::ended_early(&self.url),
                        Err(error) => error,
                    }
                }
                Err(error @ Error::Unreachable { .. }) if !was_reached => return Err(error),
                Err(error) => error,
            };
            if !failure.is_transient() {
                return Err(failure);
            } else if partial.bytes > furthest {
                (furthest, failures) = (partial.bytes, 0);
            } else if failures == MAX_RETRIES {
                return Err(failure);
            }
            self.http.pause(failures).await;
            failures += 1;
        }
        Ok(partial)
    }

    async fn request(&self, start: u64) -> Result<Part, Error> {
        let part = match self.http.get_from(&self.url, start, None).await {
            // Nothing is asked for past the pinned size, so 416 means that the server's file has shrunk.
            Err(Error::Status { status: 404 | 410 | 416, .. }) => return Err(self.changed()),
            outcome => outcome?,
        };
        let is_other_version = match (&self.file.origin, part.version()) {
            (Origin::Url { version: Some(pinned), .. }, Some(now)) => {
                self.file.sha256.is_none() && pinned != now
            }
            _ => false,
        };
        if is_other_version || part.file_bytes.is_some_and(|bytes| bytes != self.file.bytes) {
            return Err(self.changed());
        }
        Ok(part)
    }

    /// Writes and hashes on another thread while the next chunks arrive. The inner error is the transfer's.
    async fn receive(
        &self,
        mut partial: Partial,
        mut part: Part,
    ) -> Result<(Partial, Result<(), Error>), FileError> {
        if part.start < partial.bytes {
            partial.file.set_len(0).on_file("write", &partial.path)?;
            (partial.bytes, partial.hasher) = (0, self.new_hasher());
        }
        let mut received = partial.bytes;
        let (queue, mut queued) = tokio::sync::mpsc::channel::<bytes::Bytes>(QUEUED_CHUNKS);
        let writer = disk::blocking(move |_| {
            while let Some(chunk) = queued.blocking_recv() {
                partial.append(&chunk)?;
            }
            Ok(partial)
        });
        let transfer = async move {
            self.report(received);
            let mut reported = Instant::now();
            while let Some(chunk) = http::next_chunk(&mut part.response).await? {
                received += chunk.len() as u64;
                if received > self.file.bytes {
                    return Err(self.changed());
                }
                if queue.send(chunk).await.is_err() {
                    break;
                }
                if reported.elapsed() >= REPORT_EVERY || received == self.file.bytes {
                    self.report(received);
                    reported = Instant::now();
                }
            }
            Ok(())
        };
        let outcome = transfer.await;
        Ok((writer.await?, outcome))
    }

    async fn keep(&self, partial: Partial) -> Result<Sha256, Error> {
        let Partial { path, file, hasher, lock: _held_until_renamed, .. } = partial;
        let hashes = hasher.finish();
        hashes.check(self.file)?;
        let sha256 = hashes.sha256.clone();
        disk::blocking(move |_| file.sync_data()).await.on_file("write", &path)?;
        // No await from here on: a cancelled download is either still partial or fully recorded.
        let blob = self.layout.blob(&sha256);
        disk::create_parent(&blob)?;
        if self.file.sha256.is_none() {
            disk::write_note(&self.layout.alias(&hashing::file_key(self.file)), &sha256)?;
        }
        fs::rename(&path, &blob).on_file("create", &blob)?;
        hashing::remember(self.layout, &blob, hashes)?;
        Ok(sha256)
    }

    fn report(&self, received: u64) {
        let (before, total) = self.overall;
        let activity = format!("downloading {}", base_name(&self.file.name));
        (self.progress)(Progress::transfer(activity, before + received, total));
    }

    fn changed(&self) -> Error {
        Error::Changed { file: http::shown(&self.url) }
    }
}

fn open_to_append(path: &Path) -> Result<File, FileError> {
    disk::create_parent(path)?;
    File::options().read(true).append(true).create(true).open(path).on_file("write", path)
}
