//! Finds, pins and fetches weights.
