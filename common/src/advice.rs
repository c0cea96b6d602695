//! The morning's questions, as they go to the controller. `llmfleet-advice` has their answers.

use crate::{Hardware, Price, Selection, Subject};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Inquiry {
    /// `Comparison`.
    Compare(CompareInquiry),
    /// `Changes`.
    Changes(ChangesInquiry),
    /// `Recommendation`.
    Recommend(RecommendInquiry),
    /// `Prediction`.
    Predict(PredictInquiry),
}

/// The results that an inquiry is about. An empty list does not narrow anything.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Focus {
    /// Variants or models, whichever each names. `*` matches any text.
    pub names: Vec<String>,
    pub selection: Selection,
    pub tiers: Vec<String>,
    pub prompt: Vec<u32>,
    pub generate: Vec<u32>,
    pub suites: Vec<String>,
    /// The caller's registry, which tells a name that is not measured from one that is misspelt.
    pub catalogue: Vec<Subject>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct CompareInquiry {
    pub focus: Focus,
    /// `None` takes what the names suggest.
    pub by: Option<CompareBy>,
    /// The side that the others are held against.
    pub baseline: Option<String>,
    /// Two ids or plan names, the earlier first.
    pub sweeps: Vec<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CompareBy {
    Machine,
    Quant,
    /// Runtimes and their settings.
    Runtime,
    Model,
    Speculation,
    Sweep,
}

/// With nothing set, the last sweep is held against what came before it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ChangesInquiry {
    pub focus: Focus,
    /// An id or a plan's name.
    pub sweep: Option<String>,
    /// Holds each cell's newest result against those from before this.
    pub since: Option<Timestamp>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct RecommendInquiry {
    /// With names, the answer is a machine for them. Without, it is a variant for each machine.
    pub focus: Focus,
    pub goal: Goal,
    pub limits: Requirements,
    /// `None` weighs the suites alike.
    pub profile: Option<FitnessProfile>,
    pub costs: CostTerms,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Goal {
    /// The fastest of those whose quality cannot be told from the best.
    #[default]
    Quality,
    Speed,
    Cost,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Requirements {
    pub max_memory_gb: Option<f64>,
    pub min_tg_tps: Option<f64>,
    pub max_ttft_ms: Option<f64>,
    /// From 0 to 1.
    pub min_quality: Option<f64>,
    /// In tokens.
    pub context: Option<u32>,
    pub max_usd_per_mtok: Option<f64>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct FitnessProfile {
    pub name: String,
    /// By skill, or by the name of a suite.
    pub weights: BTreeMap<String, f64>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct CostTerms {
    /// Machine selectors, each with what such a machine costs. The first that matches counts.
    pub hardware_usd: Vec<(String, f64)>,
    /// The same for the draw at the wall, in place of what the meters read.
    pub watts: Vec<(String, f64)>,
    pub usd_per_kwh: f64,
    pub life_years: f64,
    /// The share of the time in which the machine decodes.
    pub utilisation: f64,
    /// Millions of generated tokens, in place of `utilisation`.
    pub mtok_per_month: Option<f64>,
    /// The API to break even against, by name.
    pub api: Option<(String, Price)>,
}

impl Default for CostTerms {
    fn default() -> Self {
        Self {
            hardware_usd: Vec::new(),
            watts: Vec::new(),
            usd_per_kwh: 0.15,
            life_years: 3.0,
            utilisation: 0.25,
            mtok_per_month: None,
            api: None,
        }
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct PredictInquiry {
    pub focus: Focus,
    /// Machines that are not of the fleet. With any, the fleet's own appear only where they are selected.
    pub prospects: Vec<Prospect>,
    /// The caller's machine, for a home that knows no other.
    pub here: Option<Prospect>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Prospect {
    pub name: String,
    pub hardware: Hardware,
}
