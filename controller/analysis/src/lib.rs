//! Everything that is derived from samples, and the answers that the controller gives. No I/O happens here.

pub mod coverage;
pub mod results;
pub mod speed;
pub mod status;
