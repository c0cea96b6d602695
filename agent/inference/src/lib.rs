//! The streaming client.

mod target;

pub use target::{Dialect, Target};
