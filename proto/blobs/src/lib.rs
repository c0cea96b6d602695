//! Moves weights and runtime packages through a fleet, so that each is downloaded or built once.
//!
//! The controller runs a [`Relay`], each agent a [`Supplier`], and the CLI calls [`upload`]. `docs/weights.md`
//! describes the rules.

mod error;
mod handover;
mod pipe;
mod quic;
mod relay;
mod supplier;
mod upload;

pub use error::{Error, PrepareError};
pub use quic::QuicRoute;
pub use relay::{Allow, Operator, Relay};
pub use supplier::{CurrentRoute, Supplier};
pub use upload::upload;

#[expect(clippy::allow_attributes, reason = "generated code")]
pub mod wire {
    tonic::include_proto!("llmfleet.v1");
}

use llmfleet_common::{Origin, Sha256, WeightFile, Weights};

/// A built file, which is known by its hash alone.
fn product_file(weights: &Weights, bytes: u64, sha256: Sha256) -> WeightFile {
    let quant =
        weights.build.as_deref().unwrap_or_default().replace(|c: char| !c.is_ascii_alphanumeric(), "_");
    let origin = Origin::Local { path: Default::default() };
    WeightFile { name: format!("{quant}.gguf"), bytes, sha256: Some(sha256), git_sha1: None, origin }
}

/// Whether a built file is the one that the registry demands, if it demands any.
fn suits(weights: &Weights, product: &WeightFile) -> bool {
    weights.required_sha256.is_none() || weights.required_sha256 == product.sha256
}
