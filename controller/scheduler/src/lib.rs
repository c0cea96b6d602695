//! Decides who runs what.
