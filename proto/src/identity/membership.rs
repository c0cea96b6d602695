//! What a machine keeps once it has joined, so that later starts need no token.

use super::{Error, Token};
use jiff::Timestamp;
use llmfleet_common::{AgentRun, FileContext, MachineId, Sha256};
use llmfleet_files::write_secret;
use serde::{Deserialize, Serialize};
use std::path::Path;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Membership {
    pub addresses: Vec<String>,
    pub authority: Sha256,
    /// The id of the token that it joined with.
    pub token: Sha256,
    /// Given by the controller. `None` until it has answered.
    pub machine: Option<MachineId>,
    /// From a flag, or given by the controller where another machine had the name.
    pub name: Option<String>,
    pub labels: Vec<String>,
    /// Hex of DER.
    pub(super) key: String,
    pub(super) certificate: String,
    pub(super) renew_after: Timestamp,
    pub(super) run: AgentRun,
    /// Whether the controller has seen `run`.
    pub(super) is_run_known: bool,
}

impl Membership {
    pub(super) fn new(token: &Token) -> Result<Self, Error> {
        Ok(Self {
            addresses: token.addresses.clone(),
            authority: token.authority.clone(),
            token: token.id(),
            machine: None,
            name: None,
            labels: Vec::new(),
            key: hex::encode(rcgen::KeyPair::generate()?.serialize_der()),
            certificate: String::new(),
            renew_after: Timestamp::UNIX_EPOCH,
            run: AgentRun::default().next(),
            is_run_known: false,
        })
    }

    pub(super) fn read(path: &Path) -> Result<Option<Self>, Error> {
        if !path.exists() {
            return Ok(None);
        }
        let damaged =
            |_| Error::Damaged { path: path.into(), remedy: "delete it, and join again with a new token" };
        serde_json::from_slice(&std::fs::read(path).on_file("read", path)?).map_err(damaged)
    }

    pub(super) fn write(&self, path: &Path) -> Result<(), Error> {
        Ok(write_secret(path, &crate::to_json(self))?)
    }
}
