//! Runs tests against a model.

mod natural;
mod prompt;
mod sense;
mod sizing;
mod speed;
mod warm_up;

pub use speed::{SpeedDriver, Step, Wanted};
