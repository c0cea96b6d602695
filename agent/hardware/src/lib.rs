//! Describes this machine.
