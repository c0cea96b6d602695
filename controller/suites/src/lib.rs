//! Reads, fetches and generates suites.
