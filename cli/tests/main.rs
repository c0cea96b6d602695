//! The real binary, used as a user would.

mod support;
