//! Runs tests against a model.

mod load;
mod natural;
mod prompt;
mod sense;
mod sizing;
mod speed;
mod warm_up;

pub use load::{Budget, LoadDriver, LoadError};
pub use speed::{SpeedDriver, Step, Wanted};
