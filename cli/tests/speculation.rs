//! Speculative pairs.
