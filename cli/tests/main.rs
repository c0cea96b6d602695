//! The real binary, used as a user would.

mod models;
mod support;
