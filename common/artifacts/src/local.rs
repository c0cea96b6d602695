//! Weights at a path that the registry names.

use crate::names::shard_names;
use crate::{Error, RepositoryFile, repository};
use llmfleet_common::{FileContext, FileError, Origin, Variant, WeightFile};
use std::fs;
use std::path::Path;

/// Deeper than models are laid out; it also ends a loop of links.
const MAX_DEPTH: usize = 4;

/// The variant's files at `path`, not yet hashed.
pub(crate) fn files(variant: &Variant, path: &Path) -> Result<Vec<WeightFile>, Error> {
    let place = path.display().to_string();
    let (folder, files) = if fs::metadata(path).on_file("read", path)?.is_dir() {
        (path, repository::select(variant, &place, &list(path)?)?)
    } else if let (Some(folder), Some(name)) =
        (path.parent(), path.file_name().and_then(|name| name.to_str()))
        && !repository::is_folder(variant)
    {
        let describe = |name: String| {
            let shard = folder.join(&name);
            let metadata = fs::metadata(&shard).on_file("read", &shard)?;
            if metadata.is_file() {
                Ok(unhashed(name, metadata.len()))
            } else {
                Err(Error::invalid(format!("the path {}", shard.display()), "name a regular file"))
            }
        };
        (folder, shard_names(name).into_iter().map(describe).collect::<Result<_, _>>()?)
    } else {
        return Err(Error::invalid(
            format!("the path {place}"),
            "MLX and safetensors weights are a folder with a config.json",
        ));
    };
    let locate = |file: RepositoryFile| {
        let path = folder.join(&file.name);
        file.at(Origin::Local { path })
    };
    Ok(files.into_iter().map(locate).collect())
}

/// The files in and below `folder`, through links, without hidden ones.
pub(crate) fn list(folder: &Path) -> Result<Vec<RepositoryFile>, FileError> {
    let mut files = Vec::new();
    let mut unread = vec![(folder.to_owned(), String::new(), 0)];
    while let Some((folder, prefix, depth)) = unread.pop() {
        for entry in fs::read_dir(&folder).on_file("read", &folder)? {
            let entry = entry.on_file("read", &folder)?;
            let name = entry.file_name().into_string().ok().filter(|name| !name.starts_with('.'));
            let (Some(name), Ok(metadata)) = (name, fs::metadata(entry.path())) else { continue };
            if metadata.is_file() {
                files.push(unhashed(format!("{prefix}{name}"), metadata.len()));
            } else if metadata.is_dir() && depth < MAX_DEPTH {
                unread.push((entry.path(), format!("{prefix}{name}/"), depth + 1));
            }
        }
    }
    Ok(files)
}

fn unhashed(name: String, bytes: u64) -> RepositoryFile {
    RepositoryFile { name, bytes, sha256: None, git_sha1: None }
}
