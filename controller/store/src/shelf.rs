//! The index's large values, one after the other in a file of their own. sled would rewrite each with its
//! neighbours, and keep it in memory.

use serde::{Deserialize, Serialize};
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::Path;

/// A value's offset, length and checksum.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Spot(u64, usize, u32);

pub(crate) struct Shelf {
    file: File,
    /// What the file holds beyond this is of a checkpoint that did not finish.
    end: u64,
    /// Written at the next checkpoint, so that a full disk cannot stop a record half way.
    pending: Vec<u8>,
}

impl Shelf {
    /// `None` where the file has lost some of its `end` bytes.
    pub(crate) fn open(path: &Path, end: u64) -> io::Result<Option<Self>> {
        let file = File::options().read(true).write(true).create(true).truncate(false).open(path)?;
        Ok((file.metadata()?.len() >= end).then_some(Self { file, end, pending: Vec::new() }))
    }

    pub(crate) fn put(&mut self, value: &[u8]) -> Spot {
        let spot = Spot(self.end + self.pending.len() as u64, value.len(), crc32fast::hash(value));
        self.pending.extend(value);
        spot
    }

    /// `None` where it is damaged.
    pub(crate) fn get(&self, Spot(offset, length, checksum): Spot) -> Option<Vec<u8>> {
        let value = match offset.checked_sub(self.end) {
            Some(start) => self.pending.get(start as usize..)?.get(..length)?.to_vec(),
            None => {
                let mut value = vec![0; length];
                self.file.read_exact_at(&mut value, offset).ok()?;
                value
            }
        };
        (crc32fast::hash(&value) == checksum).then_some(value)
    }

    /// Returns its new end.
    pub(crate) fn save(&mut self) -> io::Result<u64> {
        if !self.pending.is_empty() {
            self.file.write_all_at(&self.pending, self.end)?;
            self.file.sync_data()?;
            self.end += std::mem::take(&mut self.pending).len() as u64;
        }
        Ok(self.end)
    }
}
