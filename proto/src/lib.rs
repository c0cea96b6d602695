//! The gRPC protocol between the controller, its agents and the CLI.

mod call;
mod convert;
pub mod identity;
mod socket;
pub mod trace;

pub use call::{Call, Operator};
pub use convert::{from_json, parse_id, root_cause, to_json};
pub use socket::HomeSocket;

use std::time::Duration;

#[expect(clippy::allow_attributes, reason = "generated code")]
pub mod wire {
    tonic::include_proto!("llmfleet.v1");
}

/// Raised only by a change that old peers cannot ignore.
pub const PROTOCOL: u32 = 2;

pub const DEFAULT_PORT: u16 = 7411;

/// A connection that is silent for the period is pinged, and dropped if the timeout passes too.
pub const KEEPALIVE_PERIOD: Duration = Duration::from_secs(15);
pub const KEEPALIVE_TIMEOUT: Duration = Duration::from_secs(15);
/// Enough in flight for weights to fill a fast link.
pub const WINDOW_BYTES: u32 = 4 << 20;

/// What a copy of an agent's home is told.
pub const COPIED_HOME: &str =
    "this home is a copy of another agent's; join again with a token from `llmfleet fleet invite`";

/// The largest message from an agent. A sample of 131,072 tokens takes under 2 MB.
pub const MAX_AGENT_MESSAGE_BYTES: usize = 16 << 20;
/// The largest question, which holds a sweep's part of the registry.
pub const MAX_QUESTION_BYTES: usize = 64 << 20;

/// Refuses a peer that speaks another protocol.
pub fn check_protocol(theirs: u32) -> Result<(), tonic::Status> {
    let older = match theirs.cmp(&PROTOCOL) {
        std::cmp::Ordering::Equal => return Ok(()),
        std::cmp::Ordering::Less => "this machine",
        std::cmp::Ordering::Greater => "the controller",
    };
    Err(tonic::Status::failed_precondition(format!(
        "the controller speaks protocol {PROTOCOL} and this llmfleet speaks {theirs}; upgrade llmfleet on {older}"
    )))
}
