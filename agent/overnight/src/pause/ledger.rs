//! The folder that says what must be started again: one shell script a stopped service.
//!
//! Numbers count down, so that the order of the names is the reverse of the order of stopping.

use crate::{Error, Result};
use llmfleet_common::FileContext;
use llmfleet_files::write_secret;
use std::fs::{self, DirBuilder, File, TryLockError};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

const FIRST_NUMBER: u32 = 999_999;
const POLL: Duration = Duration::from_millis(50);

#[derive(Debug)]
pub(super) struct Ledger {
    pub folder: PathBuf,
    /// The guard shares it, so that a restarted agent waits for the guard of the killed one.
    pub lock: File,
}

pub(super) struct Debt {
    pub file: PathBuf,
    pub service: String,
    pub script: String,
}

impl Ledger {
    pub(super) async fn open(folder: &Path, patience: Duration) -> Result<Self> {
        DirBuilder::new().recursive(true).mode(0o700).create(folder).on_file("create", folder)?;
        folder.parent().map_or(Ok(()), sync)?;
        let path = folder.join("lock");
        let lock = File::options().create(true).append(true).open(&path).on_file("write", &path)?;
        let began = Instant::now();
        loop {
            match lock.try_lock() {
                Ok(()) => return Ok(Self { folder: folder.into(), lock }),
                Err(TryLockError::WouldBlock) if began.elapsed() < patience => tokio::time::sleep(POLL).await,
                Err(TryLockError::WouldBlock) => return Err(Error::Busy(folder.into())),
                Err(TryLockError::Error(cause)) => Err(cause).on_file("lock", &path)?,
            }
        }
    }

    /// In the order of restoring.
    pub(super) fn debts(&self) -> Result<Vec<Debt>> {
        let read = |file: PathBuf| {
            let text = fs::read_to_string(&file).on_file("read", &file)?;
            let (heading, script) = text.split_once('\n').unwrap_or_default();
            Ok(Debt { service: heading.trim_start_matches("# ").into(), script: script.into(), file })
        };
        scripts_in(&self.folder).into_iter().map(read).collect()
    }

    /// Returns once the script would survive a power cut.
    pub(super) fn add(&self, service: &str, script: &str) -> Result<PathBuf> {
        let newest =
            scripts_in(&self.folder).first().and_then(|file| file.file_stem()?.to_str()?.parse().ok());
        let number = newest.map_or(FIRST_NUMBER, |newest: u32| newest.saturating_sub(1));
        let file = self.folder.join(format!("{number:06}.sh"));
        write_secret(&file, format!("# {service}\n{script}").as_bytes())?;
        Ok(file)
    }

    pub(super) fn remove(&self, file: &Path) -> Result<()> {
        fs::remove_file(file).on_file("delete", file)?;
        sync(&self.folder)
    }
}

pub(super) fn scripts_in(folder: &Path) -> Vec<PathBuf> {
    let files = folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
    let mut scripts: Vec<_> =
        files.filter(|file| file.extension().is_some_and(|kind| kind == "sh")).collect();
    scripts.sort();
    scripts
}

fn sync(folder: &Path) -> Result<()> {
    Ok(File::open(folder).and_then(|folder| folder.sync_all()).on_file("write", folder)?)
}
