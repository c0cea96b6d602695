//! Runs tests against a model.

mod load;
mod natural;
mod prompt;
mod sense;
mod sizing;
mod speed;
mod warm_up;

pub use load::{LoadDriver, LoadError};
pub use speed::{SpeedDriver, Step, Wanted};
