//! Starts and stamps runtimes.
