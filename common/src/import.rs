//! Results that another program or another fleet measured.

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Imported {}

/// Rates that came without their timings.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ReportedSpeed {}

/// What changes the store's results without measuring.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Amendment {}
