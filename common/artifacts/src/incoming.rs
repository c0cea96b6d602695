//! One file on its way into our folder, from wherever: locked, resumed, checked and then renamed.

use crate::disk::{self, Layout};
use crate::hashing::{self, Hasher};
use crate::names::base_name;
use crate::{Error, Library, LocalFile};
use bytes::Bytes;
use llmfleet_common::{FileContext, FileError, Progress, ProgressSink, Sha256, WeightFile};
use llmfleet_process::FileLock;
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::pin::Pin;
use std::sync::Arc;
use tokio::sync::mpsc;

const QUEUED_CHUNKS: usize = 32;

type Writer = Pin<Box<dyn Future<Output = Result<Partial, FileError>> + Send>>;

pub enum Arrival {
    Held(LocalFile),
    Awaited(Box<Incoming>),
}

/// Takes the rest of a file. If it is dropped, what has arrived stays for the next attempt.
pub struct Incoming {
    /// The bytes that an earlier attempt left.
    pub offset: u64,
    library: Library,
    file: WeightFile,
    queue: mpsc::Sender<Bytes>,
    writer: Writer,
}

impl Library {
    /// Makes room for a file whose bytes the caller brings, once nobody else is fetching it.
    pub async fn receive(&self, file: &WeightFile, progress: &ProgressSink) -> Result<Arrival, Error> {
        let lock = Arc::new(lock(self.layout(), file, progress).await?);
        if let Some(copy) = self.find(file, progress).await? {
            return Ok(Arrival::Held(copy));
        }
        self.make_room(self.remainder(file)).await?;
        let partial = Partial::open(self.layout(), file, lock, progress).await?;
        let (offset, (queue, writer)) = (partial.bytes, partial.writer());
        Ok(Arrival::Awaited(Box::new(Incoming {
            offset,
            library: self.clone(),
            file: file.clone(),
            queue,
            writer,
        })))
    }
}

impl Incoming {
    /// `false` once writing has failed. [`finish`](Self::finish) then says why.
    pub async fn write(&mut self, chunk: Bytes) -> bool {
        self.queue.send(chunk).await.is_ok()
    }

    /// Keeps the file if it has both its pinned hash and the one that its sender announced.
    pub async fn finish(self, announced: &Sha256) -> Result<LocalFile, Error> {
        drop(self.queue);
        self.writer.await?.keep(self.library.layout(), &self.file, Some(announced)).await
    }
}

/// The right to download one file, among all tasks and processes.
pub(crate) async fn lock(
    layout: &Layout,
    file: &WeightFile,
    progress: &ProgressSink,
) -> Result<FileLock, FileError> {
    let path = layout.lock(&hashing::file_key(file));
    if let Some(lock) = FileLock::try_take(&path)? {
        return Ok(lock);
    }
    progress(Progress::step(format!("waiting for another download of {}", base_name(&file.name))));
    FileLock::take(path).await
}

/// What has arrived so far. It moves to whichever thread writes, and takes the lock along, so a cancelled
/// download never writes after the next one has begun.
pub(crate) struct Partial {
    path: PathBuf,
    file: File,
    pub bytes: u64,
    hasher: Hasher,
    lock: Arc<FileLock>,
}

impl Partial {
    /// Hashes what an earlier run left.
    pub(crate) async fn open(
        layout: &Layout,
        of: &WeightFile,
        lock: Arc<FileLock>,
        progress: &ProgressSink,
    ) -> Result<Self, FileError> {
        let path = layout.partial(&hashing::file_key(of));
        let (mut hasher, progress) = (hasher_for(of), progress.clone());
        let (activity, total) = (hashing::checking(&of.name), of.bytes);
        disk::blocking(move |wanted| {
            let file = open_to_append(&path)?;
            if file.metadata().is_ok_and(|metadata| metadata.len() > total) {
                file.set_len(0).on_file("write", &path)?;
            }
            let report = |done| progress(Progress::transfer(&activity, done, total));
            let bytes = hasher.read(&file, wanted, report).on_file("read", &path)?;
            Ok(Self { path, file, bytes, hasher, lock })
        })
        .await
    }

    pub(crate) fn start_over(&mut self, of: &WeightFile) -> Result<(), FileError> {
        self.file.set_len(0).on_file("write", &self.path)?;
        (self.bytes, self.hasher) = (0, hasher_for(of));
        Ok(())
    }

    /// Writes and hashes on another thread while the next chunks arrive, until the queue is dropped.
    pub(crate) fn writer(mut self) -> (mpsc::Sender<Bytes>, Writer) {
        let (queue, mut queued) = mpsc::channel::<Bytes>(QUEUED_CHUNKS);
        let writer = disk::blocking(move |_| {
            while let Some(chunk) = queued.blocking_recv() {
                self.append(&chunk)?;
            }
            Ok(self)
        });
        (queue, Box::pin(writer))
    }

    /// Makes it a blob, or discards it if it is damaged. `announced` is the sender's hash of it.
    pub(crate) async fn keep(
        self,
        layout: &Layout,
        of: &WeightFile,
        announced: Option<&Sha256>,
    ) -> Result<LocalFile, Error> {
        let Self { path, file, hasher, lock: _held_until_renamed, .. } = self;
        let hashes = hasher.finish();
        let as_announced = WeightFile { sha256: announced.cloned(), git_sha1: None, ..of.clone() };
        if let Err(damaged) = hashes.check(of).and_then(|()| hashes.check(&as_announced)) {
            fs::remove_file(&path).on_file("remove", &path)?;
            return Err(damaged);
        }
        let sha256 = hashes.sha256.clone();
        disk::blocking(move |_| file.sync_data()).await.on_file("write", &path)?;
        // No await from here on: a cancelled download is either still partial or fully recorded.
        let blob = layout.blob(&sha256);
        disk::create_parent(&blob)?;
        if of.sha256.is_none() {
            disk::write_note(&layout.alias(&hashing::file_key(of)), &sha256)?;
        }
        fs::rename(&path, &blob).on_file("create", &blob)?;
        hashing::remember(layout, &blob, hashes)?;
        Ok(LocalFile { path: blob, sha256 })
    }

    fn append(&mut self, chunk: &[u8]) -> Result<(), FileError> {
        self.file.write_all(chunk).on_file("write", &self.path)?;
        self.hasher.update(chunk);
        self.bytes += chunk.len() as u64;
        Ok(())
    }
}

fn hasher_for(file: &WeightFile) -> Hasher {
    Hasher::new(file.bytes, file.git_sha1.is_some())
}

fn open_to_append(path: &Path) -> Result<File, FileError> {
    disk::create_parent(path)?;
    File::options().read(true).append(true).create(true).open(path).on_file("write", path)
}
