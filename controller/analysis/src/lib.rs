//! Derives figures from samples.
