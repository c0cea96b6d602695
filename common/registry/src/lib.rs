//! Reads and edits registries and plans.
