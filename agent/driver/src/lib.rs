//! Runs tests against a model.
