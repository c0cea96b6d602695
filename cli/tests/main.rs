//! The real binary, used as a user would.

mod access;
mod fleet;
mod models;
mod namespaces;
mod outages;
mod real;
mod rig;
mod speculation;
mod support;
mod sweep;
