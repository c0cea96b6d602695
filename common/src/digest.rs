//! A short hash that names a value by its content.

use crate::Sha256;
use serde::{Deserialize, Serialize};
use std::fmt;

/// The first 128 bits of the SHA-256 of a value's JSON, written like a UUID.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Digest(uuid::Uuid);

impl Digest {
    pub fn of(value: &impl Serialize) -> Self {
        let hash = Sha256::of(serde_json::to_vec(value).expect("our types have only text as map keys"));
        let mut bytes = [0; 16];
        hex::decode_to_slice(&hash.as_str()[..32], &mut bytes).expect("a hash is hex");
        Self(uuid::Uuid::from_bytes(bytes))
    }

    pub fn as_bytes(&self) -> &[u8; 16] {
        self.0.as_bytes()
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(formatter)
    }
}
