//! Advisory locks on files. The kernel releases them when their process ends, so none is ever stale.

use crate::spec::create_with_folder;
use llmfleet_common::{FileContext, FileError};
use std::fs::{File, TryLockError};
use std::path::Path;
use std::time::Duration;

/// Waiting polls, because a thread blocked in `flock` cannot be cancelled.
pub(crate) const POLL: Duration = Duration::from_millis(50);

/// Held until dropped. It excludes other holders in this process too.
#[derive(Debug)]
pub struct FileLock(File);

impl FileLock {
    /// `None` while another holds it. Creates the file and its folder.
    pub fn try_take(path: impl AsRef<Path>) -> Result<Option<Self>, FileError> {
        let path = path.as_ref();
        Self::try_on(create_with_folder(path, &File::options())?, File::try_lock, path)
    }

    /// Waits for the lock. Cancel-safe.
    pub async fn take(path: impl AsRef<Path>) -> Result<Self, FileError> {
        loop {
            if let Some(lock) = Self::try_take(path.as_ref())? {
                return Ok(lock);
            }
            tokio::time::sleep(POLL).await;
        }
    }

    pub(crate) fn try_on(file: File, attempt: Attempt, path: &Path) -> Result<Option<Self>, FileError> {
        match attempt(&file) {
            Ok(()) => Ok(Some(Self(file))),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(cause)) => Err(cause).on_file("lock", path),
        }
    }
}

pub(crate) type Attempt = fn(&File) -> Result<(), TryLockError>;

impl Drop for FileLock {
    fn drop(&mut self) {
        // Closing is not enough while another thread is between fork and exec with a copy of the file.
        let _ = self.0.unlock();
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use tokio::time::timeout;

    #[tokio::test]
    async fn one_holder_at_a_time_and_a_cancelled_wait_holds_nothing() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("new/lock");
        let first = FileLock::take(&path).await.unwrap();
        assert!(FileLock::try_take(&path).unwrap().is_none());
        assert!(timeout(2 * POLL, FileLock::take(&path)).await.is_err());
        drop(first);
        assert!(FileLock::try_take(&path).unwrap().is_some());
    }
}
