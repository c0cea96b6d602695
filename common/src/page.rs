//! A page of the dashboard, as it is asked of the controller. `llmfleet-web` draws it.

use crate::Selection;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct PageRequest {
    pub route: Route,
    pub language: Language,
    pub audience: Audience,
}

/// A page's file name, such as `speed.html`, and its filters.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Route {
    pub name: String,
    pub query: BTreeMap<String, String>,
}

impl Route {
    pub fn to(name: &str) -> Self {
        Self { name: name.into(), query: BTreeMap::new() }
    }

    #[must_use]
    pub fn with(mut self, key: &str, value: impl ToString) -> Self {
        self.query.insert(key.into(), value.to_string());
        self
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Language {
    #[default]
    #[serde(rename = "en")]
    English,
    #[serde(rename = "ko")]
    Korean,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Audience {
    /// Whoever has logged in to the dashboard.
    Owner(Launcher),
    Site(Publication),
    /// One part of the one-file report.
    Report(Publication),
}

/// The sweeps that the dashboard can start, and those that it has started.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Launcher {
    pub plans: Vec<String>,
    pub variants: Vec<String>,
    pub suites: Vec<String>,
    pub launches: Vec<Launched>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Launched {
    pub command: String,
    /// `None` while it runs.
    pub has_succeeded: Option<bool>,
    /// The end of what it has said.
    pub said: String,
}

/// The results that the public sees. An empty list does not narrow anything.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Publication {
    pub selection: Selection,
    pub prompt: Vec<u32>,
    pub generate: Vec<u32>,
    pub suites: Vec<String>,
    /// Whether the prompts and answers of suites that are not public go in.
    pub has_private_answers: bool,
}

/// What a plan writes when a sweep of it ends. The paths are the caller's, and the controller opens neither.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Publish {
    pub site: Option<String>,
    pub html: Option<String>,
}
