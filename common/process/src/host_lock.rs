//! The one lock of a host, across homes and users: exclusive to measure speed, shared for other heavy work.

use crate::file_lock::{Attempt, FileLock, POLL};
use llmfleet_common::{FileContext, FileError};
use rustix::fs::{Mode, OFlags};
use rustix::io::Errno;
use std::fs::{File, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError, Weak};
use std::time::Duration;
use std::{env, io};

/// Not under `TMPDIR`, which differs between users.
const DEFAULT_PATH: &str = "/tmp/llmfleet-host.lock";
const PATH_VARIABLE: &str = "LLMFLEET_HOST_LOCK";
/// Long enough for a waiting measurement to take a lock that has just come free.
const PATIENCE: Duration = Duration::from_secs(1);

/// This process's shared hold. Joining it skips the queue, so that nested holds cannot deadlock with a
/// waiting measurement.
static SHARED: Mutex<Weak<FileLock>> = Mutex::new(Weak::new());

/// Held until dropped. Taking it is cancel-safe, and calls `on_wait` once if it has to wait.
#[derive(Debug)]
pub struct HostLock {
    _held: Arc<FileLock>,
}

impl HostLock {
    /// Waits for every other holder, those in this process included.
    pub async fn exclusive(on_wait: impl FnOnce()) -> Result<Self, FileError> {
        Ok(Self { _held: Arc::new(queue_for(&path(), File::try_lock, on_wait).await?) })
    }

    pub async fn shared(on_wait: impl FnOnce()) -> Result<Self, FileError> {
        let ours = || SHARED.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(held) = ours().upgrade() {
            return Ok(Self { _held: held });
        }
        let taken = Arc::new(queue_for(&path(), File::try_lock_shared, on_wait).await?);
        let mut ours = ours();
        let held = ours.upgrade().unwrap_or(taken);
        *ours = Arc::downgrade(&held);
        Ok(Self { _held: held })
    }

    /// Shared, for work that another holder may be waiting for, such as sending it a file. A measurement that
    /// waits for that holder would block the queue for good, so this passes the queue after a moment.
    pub async fn shared_for_peer(on_wait: impl FnOnce()) -> Result<Self, FileError> {
        Ok(Self { _held: Arc::new(share_past_queue(&path(), on_wait).await?) })
    }
}

async fn share_past_queue(path: &Path, on_wait: impl FnOnce()) -> Result<FileLock, FileError> {
    let past_queue = async {
        tokio::time::sleep(PATIENCE).await;
        wait_for(path, File::try_lock_shared, &mut None::<fn()>).await
    };
    tokio::select! {
        lock = queue_for(path, File::try_lock_shared, on_wait) => lock,
        lock = past_queue => lock,
    }
}

fn path() -> PathBuf {
    env::var_os(PATH_VARIABLE).filter(|path| !path.is_empty()).map_or(DEFAULT_PATH.into(), PathBuf::from)
}

/// Whoever is next holds a second file while waiting. Without it, overlapping downloads or a sweep that
/// takes the lock again at once would keep a waiter out for good.
async fn queue_for(path: &Path, attempt: Attempt, on_wait: impl FnOnce()) -> Result<FileLock, FileError> {
    let mut on_wait = Some(on_wait);
    let _next = wait_for(&path.with_added_extension("next"), File::try_lock, &mut on_wait).await?;
    wait_for(path, attempt, &mut on_wait).await
}

async fn wait_for(
    path: &Path,
    attempt: Attempt,
    on_wait: &mut Option<impl FnOnce()>,
) -> Result<FileLock, FileError> {
    loop {
        let file = open_for_everyone(path).on_file("open the host lock", path)?;
        if let Some(lock) = FileLock::try_on(file, attempt, path)? {
            return Ok(lock);
        }
        if let Some(on_wait) = on_wait.take() {
            on_wait();
        }
        tokio::time::sleep(POLL).await;
    }
}

/// Anyone can put anything at `path`, so this follows no link, waits on no pipe and writes nothing.
fn open_for_everyone(path: &Path) -> io::Result<File> {
    let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
    match rustix::fs::open(path, flags | OFlags::CREATE | OFlags::EXCL, Mode::from_raw_mode(0o444)) {
        Ok(created) => {
            let file = File::from(created);
            // The umask may have shut other users out.
            file.set_permissions(Permissions::from_mode(0o444))?;
            Ok(file)
        }
        // Linux refuses `O_CREAT` on another user's file in a sticky folder.
        Err(Errno::EXIST) => match rustix::fs::open(path, flags, Mode::empty()) {
            Err(Errno::LOOP) => Err(io::Error::other("it is a symbolic link; remove it")),
            opened => Ok(opened?.into()),
        },
        Err(cause) => Err(cause.into()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::cell::Cell;
    use tokio::time::timeout;

    const SHARE: Attempt = File::try_lock_shared;
    const EXCLUDE: Attempt = File::try_lock;

    #[tokio::test]
    async fn a_waiting_measurement_goes_before_later_sharers() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("host.lock");
        let no_wait = || panic!("nothing is in the way");
        let sharers = (queue_for(&path, SHARE, no_wait).await, queue_for(&path, SHARE, no_wait).await);
        let waited = Cell::new(false);
        let mut measurement = Box::pin(queue_for(&path, EXCLUDE, || waited.set(true)));
        assert!(timeout(3 * POLL, &mut measurement).await.is_err());
        assert!(waited.get());
        assert!(timeout(3 * POLL, queue_for(&path, SHARE, || ())).await.is_err());
        drop(sharers);
        let measuring = measurement.await.unwrap();
        assert!(timeout(3 * POLL, queue_for(&path, SHARE, || ())).await.is_err());
        drop(measuring);
        queue_for(&path, EXCLUDE, no_wait).await.unwrap();
    }

    #[tokio::test]
    async fn work_for_a_peer_passes_a_waiting_measurement_but_not_a_running_one() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("host.lock");
        let peer = queue_for(&path, SHARE, || ()).await.unwrap();
        let mut measurement = Box::pin(queue_for(&path, EXCLUDE, || ()));
        assert!(timeout(3 * POLL, &mut measurement).await.is_err());
        drop((share_past_queue(&path, || ()).await.unwrap(), peer));
        let _measuring = measurement.await.unwrap();
        assert!(timeout(PATIENCE + 3 * POLL, share_past_queue(&path, || ())).await.is_err());
    }

    #[tokio::test]
    async fn every_user_can_open_it_and_a_link_is_refused() {
        let folder = tempfile::tempdir().unwrap();
        let [path, link, target] = ["host.lock", "link", "target"].map(|name| folder.path().join(name));
        queue_for(&path, EXCLUDE, || ()).await.unwrap();
        assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, 0o444);
        std::os::unix::fs::symlink(&target, &link).unwrap();
        let error = queue_for(&link, EXCLUDE, || ()).await.unwrap_err();
        assert!(error.to_string().ends_with("it is a symbolic link; remove it"));
        assert!(!target.exists());
    }
}
