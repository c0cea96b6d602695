//! Results in the formats of the outside world, both ways.

pub mod export;
pub mod import;
