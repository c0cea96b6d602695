//! A load test as it is asked for, and what it gave.

use crate::{Effort, Sha256, Usage};
use serde::{Deserialize, Serialize};

/// One level, search or batch.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct LoadTest {}

impl LoadTest {
    pub fn label(&self) -> String {
        todo!()
    }

    /// The requests that a server which we start must hold at once, and the tokens of each.
    pub fn slots_and_context(&self) -> (u32, u32) {
        todo!()
    }

    pub fn effort(&self) -> Effort {
        todo!()
    }

    /// Where it runs for a stated time.
    pub fn seconds(&self) -> Option<f64> {
        todo!()
    }

    pub fn attachments(&self) -> Vec<&Sha256> {
        todo!()
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct LoadRun {}

impl LoadRun {
    pub fn usage(&self) -> Usage {
        todo!()
    }
}
