//! What a library needs in order to pass files to other machines.

use crate::{Error, Library, LocalFile, disk};
use llmfleet_common::{Origin, WeightFile, Weights};
use std::fs;
use std::path::PathBuf;

/// `file` with no origin, so that it can be found by its hash alone.
pub fn by_hash(file: &WeightFile) -> WeightFile {
    WeightFile { origin: Origin::Local { path: PathBuf::new() }, ..file.clone() }
}

impl Library {
    /// Makes a copy known by its hash to every process of this home, and leaves it where it is.
    pub fn link(&self, copy: &LocalFile) -> Result<(), Error> {
        Ok(disk::link(&self.layout().link(&copy.sha256), &copy.path)?)
    }

    /// Has a copy hashed again at its next use, as after it arrived somewhere damaged.
    pub fn doubt(&self, copy: &LocalFile) {
        let _ = fs::canonicalize(&copy.path).and_then(|path| fs::remove_file(self.layout().hashes(&path)));
    }

    /// The file that the fleet built for `weights`, if this home has heard of it.
    pub fn product(&self, weights: &Weights) -> Option<WeightFile> {
        disk::read_note(&self.layout().product(&weights.id))
    }

    pub fn record_product(&self, weights: &Weights, product: &WeightFile) -> Result<(), Error> {
        Ok(disk::write_note(&self.layout().product(&weights.id), product)?)
    }
}
