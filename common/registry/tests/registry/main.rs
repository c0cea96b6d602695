//! The readers and the editor, through the public API.

mod edit;
mod endpoints;
mod errors;
mod plan;
mod read;

use llmfleet_registry::{Invalid, Registry};
use proptest::test_runner::{Config, RngSeed};
use std::path::Path;

fn file() -> &'static Path {
    Path::new("/lab/registry.yaml")
}

fn user_home() -> Option<&'static Path> {
    Some(Path::new("/users/me"))
}

fn parse(text: &str) -> Result<Registry, Invalid> {
    Registry::parse(text, file(), user_home())
}

/// A registry whose one variant, `v`, has `fields` from line 5 on.
fn with_variant(fields: &str) -> String {
    let fields: String = fields.lines().map(|line| format!("        {line}\n")).collect();
    format!("models:\n  - id: m\n    variants:\n      - key: v\n{fields}")
}

fn seeded() -> Config {
    Config { cases: 128, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() }
}
