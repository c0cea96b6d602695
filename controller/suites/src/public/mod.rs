//! Public sets: downloaded at a pinned version and hash, or read from the user's copy.

mod sets;

pub(crate) use sets::*;

use crate::catalogue::{Source, built_ins};
use crate::error::Fault;
use crate::formats::{self, Table};
use crate::node::Fields;
use crate::{Error, Kind, Loaded, Options, version_of};
use llmfleet_common::{Item, Progress, Sha256};
use std::path::{Path, PathBuf};

/// Raise it with any change to how a row becomes an item.
const WORDING: u32 = 1;

pub(crate) struct PublicSet {
    pub kind: Kind,
    pub items: u32,
    host: Host,
    repo: &'static str,
    commit: &'static str,
    file: &'static str,
    /// Of the file as it is served. `None` takes the one that the hub lists for the commit.
    sha256: Option<&'static str>,
    /// Where the file is packed.
    unpacked_sha256: Option<&'static str>,
    /// Whether a row is in this set's form.
    recognises: fn(&Fields) -> bool,
    /// Whether a row is in the part that is scored.
    is_scored: fn(&Fields) -> bool,
    /// Rows are numbered from 0.
    item: fn(usize, Fields) -> Result<Item, Fault>,
}

enum Host {
    /// Serves `repo/commit/file` below this address.
    Plain(&'static str),
    Hub,
}

impl PublicSet {
    fn version(&self) -> String {
        version_of(&(self.commit, self.file, WORDING))
    }

    pub(crate) async fn load(&self, name: &str, options: &Options<'_>) -> Result<Loaded, Error> {
        let file_name = Path::new(self.file).file_name().unwrap_or_default();
        let folder = options.library.data_folder().join(format!("{name}-{}", self.commit));
        let loaded = match self.copy_in(&folder) {
            Some(copy) => Some(copy),
            None => self.download(name, &folder, options).await?,
        };
        let (kind, version) = (self.kind, self.version());
        let Some(copy) = loaded else {
            return Ok(Loaded {
                version,
                total: self.items,
                suite: None,
                ..Loaded::of(name, kind, Vec::new())
            });
        };
        let shown = folder.join(file_name);
        let items = self.read(Table::read_as(&copy, &shown)?.rows, &shown)?;
        Ok(Loaded { version, ..Loaded::of(name, kind, items) })
    }

    /// A copy is named by its hash, so that one which has changed is passed over.
    fn copy_in(&self, folder: &Path) -> Option<PathBuf> {
        folder.read_dir().ok()?.flatten().map(|entry| entry.path()).find(|path| {
            let hash = std::fs::read(path).ok().map(Sha256::of);
            hash.is_some_and(|hash| {
                path.ends_with(hash.as_str()) && self.sha256.is_none_or(|pin| pin == hash.as_str())
            })
        })
    }

    async fn download(
        &self,
        name: &str,
        folder: &Path,
        options: &Options<'_>,
    ) -> Result<Option<PathBuf>, Error> {
        let Some(progress) = options.download else { return Ok(None) };
        progress(Progress::step(format!("downloading {name}")));
        let Self { repo, commit, file, .. } = self;
        let sha256: Option<Sha256> = self.sha256.map(|hash| hash.parse().expect("a pin is a hash"));
        let bytes = match (&self.host, &sha256) {
            (Host::Plain(address), Some(sha256)) => {
                options.library.download_data(&format!("{address}/{repo}/{commit}/{file}"), sha256).await
            }
            _ => options.library.download_from_dataset(repo, commit, file, sha256.as_ref()).await,
        };
        let bytes = bytes.map_err(|cause| Error::Download { name: name.into(), cause: cause.into() })?;
        let path = folder.join(Sha256::of(&bytes).as_str());
        llmfleet_files::replace(&path, &bytes)?;
        Ok(Some(path))
    }

    fn read(&self, mut rows: Vec<Fields>, file: &Path) -> Result<Vec<Item>, Error> {
        rows.retain(self.is_scored);
        if rows.is_empty() {
            return Err(Fault::new(1, "the file has no row of the set's test part").invalid(file))?;
        }
        Ok(formats::items(rows, file, self.item)?)
    }

    pub(crate) fn load_file(&self, name: &str, path: &Path) -> Result<Loaded, Error> {
        self.of_table(name, &Table::read(path)?, path)
    }

    /// Only the very file that is pinned counts as the set. Any other gets a name of its own.
    fn of_table(&self, name: &str, table: &Table, path: &Path) -> Result<Loaded, Error> {
        let items = self.read(table.rows.clone(), path)?;
        if self.unpacked_sha256.or(self.sha256) == Some(table.sha256.as_str()) {
            return Ok(Loaded { version: self.version(), ..Loaded::of(name, self.kind, items) });
        }
        Ok(Loaded::of(&format!("{name}@{}", formats::name_of(path)?), Kind::File, items))
    }
}

/// `None` unless the file is in the form of one of the sets.
pub(crate) fn load_recognised(table: &Table, path: &Path) -> Option<Result<Loaded, Error>> {
    let first = table.rows.first().filter(|row| !row.has("check") && !row.has("checks"))?;
    built_ins().iter().find_map(|built_in| match built_in.source {
        Source::Public(set) if (set.recognises)(first) => Some(set.of_table(built_in.name, table, path)),
        _ => None,
    })
}

#[cfg(test)]
mod tests;
