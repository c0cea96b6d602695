//! Between wire messages and the shared types.

use crate::wire;
use llmfleet_common::{Progress, Readiness};
use serde::{Serialize, de::DeserializeOwned};
use std::str::FromStr;
use tonic::Status;

pub fn to_json(value: &impl Serialize) -> Vec<u8> {
    serde_json::to_vec(value).expect("our types have only text as map keys")
}

pub fn from_json<T: DeserializeOwned>(json: &[u8]) -> Result<T, Status> {
    serde_json::from_slice(json).map_err(|error| {
        Status::invalid_argument(format!(
            "a message could not be read ({error}); run the same llmfleet version on both sides"
        ))
    })
}

pub fn parse_id<Id: FromStr>(text: &str) -> Result<Id, Status> {
    text.parse().map_err(|_| Status::invalid_argument("a message has a malformed id"))
}

/// The innermost cause, since the outer ones say only "transport error".
pub fn root_cause(status: &Status) -> String {
    let causes = std::iter::successors(std::error::Error::source(status), |cause| cause.source());
    causes.last().map_or_else(|| status.message().to_owned(), ToString::to_string)
}

impl From<Readiness> for wire::Heartbeat {
    fn from(Readiness { resting, seconds_left }: Readiness) -> Self {
        Self { resting, seconds_left }
    }
}

impl From<wire::Heartbeat> for Readiness {
    fn from(wire::Heartbeat { resting, seconds_left }: wire::Heartbeat) -> Self {
        Self { resting, seconds_left }
    }
}

impl From<Progress> for wire::Activity {
    fn from(Progress { activity, bytes, load }: Progress) -> Self {
        let (done, total) = bytes.unzip();
        Self {
            text: activity,
            bytes_done: done.unwrap_or(0),
            bytes_total: total,
            load: load.as_ref().map(to_json),
        }
    }
}

impl From<wire::Activity> for Progress {
    fn from(activity: wire::Activity) -> Self {
        Self {
            activity: activity.text,
            bytes: activity.bytes_total.map(|total| (activity.bytes_done, total)),
            load: activity.load.and_then(|json| from_json(&json).ok()),
        }
    }
}
