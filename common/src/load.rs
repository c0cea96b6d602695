//! A load test as it is asked for, and what it gave.

mod histogram;
mod lengths;
mod run;
mod test;

pub use histogram::Histogram;
pub use lengths::Lengths;
pub use run::*;
pub use test::*;
