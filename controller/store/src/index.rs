//! The sled index: a copy of the state at some position of the journal, so that opening replays only
//! what came after. It can always be thrown away.

use crate::Error;
use crate::shelf::{Shelf, Spot};
use llmfleet_common::FileContext;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

/// Raise the last part whenever what the index holds, or how a summary is derived, changes.
const VERSION: &str = concat!(env!("CARGO_PKG_VERSION"), "/7");
const MARK_KEY: &[u8] = b"!";
const SHELF_END_KEY: &[u8] = b"#";
const SHELF_FILE: &str = "results";
/// sled's cache fills with whatever is stored, and takes several times this in memory.
const CACHE_BYTES: u64 = 4 << 20;
/// Each opening overwrites and syncs the rest of the last segment.
const SEGMENT_BYTES: usize = 256 << 10;

/// The journal as it was when the index was last written.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Mark {
    pub end: u64,
    /// The position and checksum of the last frame, which tell this journal from another.
    pub last_frame: Option<(u64, u32)>,
    pub modified: Option<SystemTime>,
}

pub(crate) struct Index {
    path: PathBuf,
    db: sled::Db,
    shelf: Shelf,
    /// Written at the next checkpoint. `None` removes a key.
    pending: BTreeMap<Vec<u8>, Option<Vec<u8>>>,
}

impl Index {
    pub(crate) fn open(path: &Path) -> Result<Self, Error> {
        let db = open_sled(path).map_err(|cause| Error::index(path, cause))?;
        let end = db.get(SHELF_END_KEY).map_err(|cause| Error::index(path, cause))?;
        let end = end.and_then(|end| serde_json::from_slice(&end).ok()).unwrap_or(0);
        let shelf = Shelf::open(&path.join(SHELF_FILE), end).on_file("open", path.join(SHELF_FILE))?;
        let shelf = shelf.ok_or_else(|| incomplete(path))?;
        Ok(Self { path: path.into(), db, shelf, pending: BTreeMap::new() })
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.db.is_empty()
    }

    pub(crate) fn mark(&self) -> Result<Option<Mark>, Error> {
        let versioned: Option<(String, Mark)> = self.get(MARK_KEY)?;
        Ok(versioned.filter(|(version, _)| version == VERSION).map(|(_, mark)| mark))
    }

    pub(crate) fn get<Value: DeserializeOwned>(&self, key: &[u8]) -> Result<Option<Value>, Error> {
        match self.pending.get(key) {
            Some(pending) => pending.as_ref().map(|bytes| self.decode(bytes)).transpose(),
            None => self.checked(self.db.get(key))?.map(|bytes| self.decode(&bytes)).transpose(),
        }
    }

    pub(crate) fn put(&mut self, key: Vec<u8>, value: &impl Serialize) {
        self.pending.insert(key, Some(encode(value)));
    }

    /// For a large value that never changes.
    pub(crate) fn shelve(&mut self, value: &impl Serialize) -> Spot {
        self.shelf.put(&encode(value))
    }

    pub(crate) fn shelved<Value: DeserializeOwned>(&self, spot: Spot) -> Result<Value, Error> {
        self.decode(&self.shelved_json(spot)?)
    }

    pub(crate) fn shelved_json(&self, spot: Spot) -> Result<Vec<u8>, Error> {
        self.shelf.get(spot).ok_or_else(|| self.incomplete())
    }

    /// The values whose keys start with `prefix`, in the order of their keys.
    pub(crate) fn scan<Value: DeserializeOwned>(&self, prefix: &[u8]) -> Result<Vec<Value>, Error> {
        let mut found = BTreeMap::new();
        for entry in self.db.scan_prefix(prefix) {
            let (key, value) = self.checked(entry)?;
            found.insert(key.to_vec(), Some(self.decode(&value)?));
        }
        for (key, value) in
            self.pending.range(prefix.to_vec()..).take_while(|(key, _)| key.starts_with(prefix))
        {
            found.insert(key.clone(), value.as_ref().map(|bytes| self.decode(bytes)).transpose()?);
        }
        Ok(found.into_values().flatten().collect())
    }

    pub(crate) fn load<Key, Value>(&self, prefix: u8) -> Result<Table<Key, Value>, Error>
    where
        Key: Ord + DeserializeOwned,
        Value: DeserializeOwned,
    {
        let entries = self.db.scan_prefix([prefix]).map(|entry| {
            let (key, value) = self.checked(entry)?;
            Ok((self.decode(&key[1..])?, self.decode(&value)?))
        });
        Ok(Table { prefix, entries: entries.collect::<Result<_, Error>>()?, changed: BTreeSet::new() })
    }

    pub(crate) fn save<Key: Ord + Serialize, Value: Serialize>(&mut self, table: &mut Table<Key, Value>) {
        for key in std::mem::take(&mut table.changed) {
            self.pending.insert([vec![table.prefix], encode(&key)].concat(), table.get(&key).map(encode));
        }
    }

    /// Writes all that is pending with its mark, whole or not at all.
    pub(crate) fn checkpoint(&mut self, mark: &Mark) -> Result<(), Error> {
        let shelf_end = self.shelf.save().on_file("write", self.path.join(SHELF_FILE))?;
        self.put(SHELF_END_KEY.into(), &shelf_end);
        self.put(MARK_KEY.into(), &(VERSION, mark));
        let mut batch = sled::Batch::default();
        for (key, value) in &self.pending {
            match value {
                Some(value) => batch.insert(&**key, &**value),
                None => batch.remove(&**key),
            }
        }
        self.checked(self.db.apply_batch(batch).and_then(|()| self.db.flush()))?;
        self.pending.clear();
        Ok(())
    }

    /// The error for an entry that another one refers to and that is not there.
    pub(crate) fn incomplete(&self) -> Error {
        incomplete(&self.path)
    }

    fn checked<Value>(&self, outcome: sled::Result<Value>) -> Result<Value, Error> {
        outcome.map_err(|cause| Error::index(&self.path, cause))
    }

    fn decode<Value: DeserializeOwned>(&self, bytes: &[u8]) -> Result<Value, Error> {
        serde_json::from_slice(bytes)
            .map_err(|cause| Error::Index { path: self.path.clone(), cause: cause.to_string() })
    }
}

fn open_sled(path: &Path) -> sled::Result<sled::Db> {
    let config = sled::Config::new().path(path).flush_every_ms(None);
    let (config, started) = (config.cache_capacity(CACHE_BYTES).segment_size(SEGMENT_BYTES), Instant::now());
    loop {
        match config.open() {
            // sled lets go of its own lock a moment after the last controller let go of the home's.
            Err(sled::Error::Io(cause))
                if cause.to_string().contains("lock") && started.elapsed() < Duration::from_secs(10) =>
            {
                std::thread::sleep(Duration::from_millis(5));
            }
            outcome => return outcome,
        }
    }
}

fn incomplete(path: &Path) -> Error {
    Error::Index { path: path.into(), cause: "an entry is missing".into() }
}

pub(crate) fn encode(value: &impl Serialize) -> Vec<u8> {
    serde_json::to_vec(value).expect("our types have only text as map keys")
}

/// A map that is kept in memory, and whose changes go into the index at each checkpoint.
pub(crate) struct Table<Key, Value> {
    prefix: u8,
    entries: BTreeMap<Key, Value>,
    changed: BTreeSet<Key>,
}

impl<Key, Value> Deref for Table<Key, Value> {
    type Target = BTreeMap<Key, Value>;

    fn deref(&self) -> &Self::Target {
        &self.entries
    }
}

impl<Key: Ord + Clone, Value> Table<Key, Value> {
    pub(crate) fn insert(&mut self, key: Key, value: Value) {
        self.changed.insert(key.clone());
        self.entries.insert(key, value);
    }

    pub(crate) fn remove(&mut self, key: &Key) -> Option<Value> {
        self.changed.insert(key.clone());
        self.entries.remove(key)
    }

    pub(crate) fn edit(&mut self, key: &Key) -> Option<&mut Value> {
        self.changed.insert(key.clone());
        self.entries.get_mut(key)
    }

    pub(crate) fn change(&mut self, key: &Key, change: impl FnOnce(&mut Value)) {
        self.edit(key).map(change);
    }

    pub(crate) fn edit_or_default(&mut self, key: Key) -> &mut Value
    where
        Value: Default,
    {
        self.changed.insert(key.clone());
        self.entries.entry(key).or_default()
    }
}
