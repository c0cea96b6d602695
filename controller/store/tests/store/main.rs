//! The store through its public API.

mod amendments;
mod fence;
mod format;
mod records;
mod recovery;
