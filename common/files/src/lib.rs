//! Whole files. Each way to write one creates its folder, and a reader sees the old content or the new, never
//! a part.

mod sheet;
mod text;

pub use sheet::Sheet;
pub use text::{decoded, read_text};

use llmfleet_common::{FileContext, FileError, Sha256, Sha256Hasher};
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, fchown};
use std::path::Path;
use tempfile::NamedTempFile;

/// Before the umask.
const USUAL_MODE: u32 = 0o666;
const OWNER_ALONE: u32 = 0o600;

/// For what can be made again, so it does not wait for the disk.
pub fn replace(path: &Path, content: impl AsRef<[u8]>) -> Result<(), FileError> {
    let draft = draft(path, USUAL_MODE, content.as_ref());
    draft.and_then(|draft| Ok(draft.persist(path).map(drop)?)).on_file("write", path)
}

/// Readable by its owner alone, and on disk when this returns.
pub fn write_secret(path: &Path, content: &[u8]) -> Result<(), FileError> {
    let write = || {
        let draft = draft(path, OWNER_ALONE, content)?;
        draft.as_file().sync_all()?;
        draft.persist(path)?;
        File::open(folder_of(path))?.sync_all()
    };
    write().on_file("write", path)
}

/// For a user's file. It keeps its mode and its owner, a link to it stays a link, and a read-only one is refused.
pub fn save(path: &Path, content: impl AsRef<[u8]>) -> Result<(), FileError> {
    save_with(path, content.as_ref(), File::sync_all)
}

/// The same for a file that can be made again, so it does not wait for the disk.
pub fn save_unsynced(path: &Path, content: &[u8]) -> Result<(), FileError> {
    save_with(path, content, |_| Ok(()))
}

fn save_with(path: &Path, content: &[u8], sync: fn(&File) -> io::Result<()>) -> Result<(), FileError> {
    let write = || -> io::Result<()> {
        if !path.exists() {
            let draft = draft(&std::path::absolute(path)?, USUAL_MODE, content)?;
            sync(draft.as_file())?;
            return Ok(draft.persist_noclobber(path).map(drop)?);
        }
        // A rename would go through even where the file itself may not be written.
        let (old, target) = (File::options().append(true).open(path)?.metadata()?, path.canonicalize()?);
        let draft = draft(&target, OWNER_ALONE, content)?;
        // Only root can give a file away.
        fchown(draft.as_file(), Some(old.uid()), Some(old.gid())).ok();
        draft.as_file().set_permissions(old.permissions())?;
        sync(draft.as_file())?;
        Ok(draft.persist(target).map(drop)?)
    };
    write().on_file("write", path)
}

/// Of their contents, one after the other.
pub fn hash_of(files: &[impl AsRef<Path>]) -> io::Result<Sha256> {
    let mut hasher = Sha256Hasher::default();
    for file in files {
        io::copy(&mut File::open(file)?, &mut hasher)?;
    }
    Ok(hasher.finish())
}

fn draft(path: &Path, mode: u32, content: &[u8]) -> io::Result<NamedTempFile> {
    fs::create_dir_all(folder_of(path))?;
    let create = |name: &Path| File::options().write(true).create_new(true).mode(mode).open(name);
    let mut draft = tempfile::Builder::new().make_in(folder_of(path), create)?;
    draft.as_file_mut().write_all(content)?;
    Ok(draft)
}

fn folder_of(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::fs::Permissions;
    use std::os::unix::fs::PermissionsExt;

    #[test]
    fn a_secret_is_private_and_a_saved_file_keeps_its_mode_and_its_link() {
        let folder = tempfile::tempdir().unwrap();
        let [file, link] = ["new/file", "link"].map(|name| folder.path().join(name));
        let mode = || file.metadata().unwrap().mode() & 0o777;
        replace(&file, "a").unwrap();
        write_secret(&file, b"b").unwrap();
        assert_eq!(mode(), 0o600);

        fs::set_permissions(&file, Permissions::from_mode(0o640)).unwrap();
        std::os::unix::fs::symlink(&file, &link).unwrap();
        save(&link, "c").unwrap();
        assert!(link.is_symlink() && mode() == 0o640);
        assert_eq!(hash_of(&[&file, &link]).unwrap(), Sha256::of("cc"));
        assert_eq!(fs::read_dir(folder_of(&file)).unwrap().count(), 1);
    }
}
