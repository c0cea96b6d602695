//! Everything that is derived from samples, and the answers that the controller gives. No I/O happens here.

pub mod arena;
pub mod coverage;
pub mod divergence;
pub mod ledger;
pub mod load;
pub mod quality;
pub mod results;
pub mod speed;
pub mod statistics;
pub mod status;
pub mod tasks;
