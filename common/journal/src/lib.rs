//! An append-only, checksummed file of atomic batches.
