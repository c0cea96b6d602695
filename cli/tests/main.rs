//! The real binary, used as a user would.

mod access;
mod advice;
mod arena;
mod ask;
mod divergence;
mod doctor;
mod evaluate;
mod examining;
mod exchange;
mod faults;
mod fleet;
mod harnesses;
mod load;
mod models;
mod namespaces;
mod outages;
mod quality;
mod real;
mod rig;
mod score;
mod soak;
mod speculation;
mod suites;
mod support;
mod sweep;
mod web;
