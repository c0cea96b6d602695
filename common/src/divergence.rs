//! How far a variant's token probabilities are from a reference's.

use crate::{Effort, Sha256};
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct DivergenceTest {
    /// A variant's key.
    pub reference: String,
    /// The attachment that holds the text.
    pub text: Sha256,
    pub context: u32,
    pub effort: Effort,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct DivergenceRun {}
