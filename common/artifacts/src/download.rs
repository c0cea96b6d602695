//! One file from a server into our folder.

use crate::disk::Layout;
use crate::http::{self, Http, Part};
use crate::incoming::Partial;
use crate::names::base_name;
use crate::{Error, LocalFile};
use llmfleet_common::{FileError, Origin, Progress, ProgressSink, WeightFile};
use llmfleet_process::FileLock;
use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};
use url::Url;

/// In a row, without a new byte. The pauses add up to half a minute.
const MAX_RETRIES: u32 = 5;
const REPORT_EVERY: Duration = Duration::from_millis(100);

pub(crate) struct Download<'a> {
    pub http: &'a Http,
    pub layout: &'a Layout,
    pub url: Url,
    pub file: &'a WeightFile,
    pub piece_bytes: u64,
    pub progress: &'a ProgressSink,
    /// The model's bytes that were there before this file, and its bytes in all.
    pub overall: (u64, u64),
}

impl Download<'_> {
    pub(crate) async fn run(&self, lock: FileLock) -> Result<LocalFile, Error> {
        let lock = Arc::new(lock);
        loop {
            let partial = Partial::open(self.layout, self.file, lock.clone(), self.progress).await?;
            let resumed = partial.bytes > 0;
            match self.complete(partial).await?.keep(self.layout, self.file, None).await {
                // The fault may lie in what an earlier run left, as after a power cut.
                Err(Error::Damaged { .. }) if resumed => {}
                outcome => return outcome,
            }
        }
    }

    async fn complete(&self, mut partial: Partial) -> Result<Partial, Error> {
        let (mut furthest, mut failures, mut was_reached) = (partial.bytes, 0, false);
        while partial.bytes < self.file.bytes {
            let end = partial.bytes.saturating_add(self.piece_bytes).min(self.file.bytes);
            let failure = match self.request(partial.bytes..end).await {
                Ok(part) => {
                    was_reached = true;
                    let outcome;
                    (partial, outcome) = self.receive(partial, part).await?;
                    match outcome {
                        Ok(()) if partial.bytes == end || partial.bytes == self.file.bytes => {
                            (furthest, failures) = (partial.bytes, 0);
                            continue;
                        }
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

    async fn request(&self, range: Range<u64>) -> Result<Part, Error> {
        let part = match self.http.get_part(&self.url, range).await {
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

    /// The inner error is the transfer's.
    async fn receive(
        &self,
        mut partial: Partial,
        mut part: Part,
    ) -> Result<(Partial, Result<(), Error>), FileError> {
        if part.start < partial.bytes {
            partial.start_over(self.file)?;
        }
        let mut received = partial.bytes;
        let (queue, writer) = partial.writer();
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

    fn report(&self, received: u64) {
        let (before, total) = self.overall;
        let activity = format!("downloading {}", base_name(&self.file.name));
        (self.progress)(Progress::transfer(activity, before + received, total));
    }

    fn changed(&self) -> Error {
        Error::Changed { file: http::shown(&self.url) }
    }
}
