//! A home that cannot be written is read through a stand-in: a temporary home with a link to the journal and a
//! copy of the index, since sled writes even to open one.

use llmfleet_common::{FileContext, FileError, Home};
use llmfleet_process::Scratch;
use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind};
use std::path::Path;

/// Its mode counts for root too.
pub(crate) fn is_read_only(home: &Home) -> bool {
    match File::options().append(true).open(home.controller().join("journal")) {
        Ok(journal) => journal.metadata().is_ok_and(|about| about.permissions().readonly()),
        Err(error) => matches!(error.kind(), ErrorKind::PermissionDenied | ErrorKind::ReadOnlyFilesystem),
    }
}

/// `None` while the home has a controller, as when it is writable by another path.
pub(crate) fn stand_in(home: &Home) -> Result<Option<Scratch>, FileError> {
    let (real, journal) = (home.controller(), home.controller().join("journal"));
    File::open(&journal).on_file("read", &journal)?;
    let lock = File::open(real.join("lock"));
    if lock.as_ref().is_ok_and(|lock| matches!(lock.try_lock_shared(), Err(TryLockError::WouldBlock))) {
        return Ok(None);
    }
    let root = Scratch::new()?;
    let folder = Home::new(root.path()).controller();
    crate::make_private(&folder)?;
    std::os::unix::fs::symlink(journal, folder.join("journal")).on_file("write", &folder)?;
    if real.join("index").exists() {
        copy_folder(&real.join("index"), &folder.join("index")).on_file("copy the index to", &folder)?;
    }
    Ok(Some(root))
}

/// The copies are writable.
fn copy_folder(from: &Path, to: &Path) -> io::Result<()> {
    fs::create_dir(to)?;
    for entry in fs::read_dir(from)? {
        let entry = entry?;
        let copy = to.join(entry.file_name());
        if entry.file_type()?.is_dir() {
            copy_folder(&entry.path(), &copy)?;
        } else {
            io::copy(&mut File::open(entry.path())?, &mut File::create(copy)?)?;
        }
    }
    Ok(())
}
