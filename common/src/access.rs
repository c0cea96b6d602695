//! Who may connect to a fleet's controller.

use crate::{MachineId, Sha256};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PassKind {
    /// May do its own machine's jobs, and nothing else.
    Agent,
    /// May do whatever the CLI does.
    Operator,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Invitation {
    /// The hash of the token's secret.
    pub id: Sha256,
    pub kind: PassKind,
    pub uses_left: u32,
    pub expires_at: Timestamp,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Pass {
    /// The hash of its holder's public key.
    pub key: Sha256,
    pub kind: PassKind,
    pub machine: MachineId,
    pub name: String,
    pub is_revoked: bool,
    /// The latest that has connected.
    pub run: AgentRun,
}

/// One start of an agent. A copy of its home counts on from the same number, and so gives itself away.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct AgentRun {
    pub count: u64,
    pub nonce: u64,
}

impl AgentRun {
    #[must_use]
    pub fn next(self) -> Self {
        Self { count: self.count + 1, nonce: uuid::Uuid::new_v4().as_u64_pair().1 }
    }

    pub fn may_follow(self, latest: Self) -> bool {
        self == latest || self.count > latest.count
    }
}
