//! Tests of harnesses.
