//! The store through its public API.

mod fence;
mod format;
mod records;
mod recovery;
