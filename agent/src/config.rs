//! `agent.yaml`: a machine's own settings, which no controller can change.

use crate::{Error, bindings::HostSettings};
use llmfleet_artifacts::Library;
use llmfleet_common::Home;
use llmfleet_registry::empty_if_null;
use serde::{Deserialize, de::IgnoredAny};
use std::collections::BTreeMap;
use std::num::NonZeroU32;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Config {
    /// In place of the host's name.
    pub name: Option<String>,
    #[serde(deserialize_with = "empty_if_null")]
    pub labels: Vec<String>,
    /// For each host that a fleet's job may send a key to, the variable that holds that key.
    #[serde(deserialize_with = "empty_if_null")]
    pub keys: BTreeMap<String, String>,
    /// For each host, its other secrets and the way to it.
    #[serde(deserialize_with = "empty_if_null")]
    pub hosts: BTreeMap<String, HostSettings>,
    /// Servers that run on this machine.
    #[serde(deserialize_with = "empty_if_null")]
    pub local_endpoints: Vec<String>,
    /// The most that downloaded weights may take.
    cache_gb: Option<NonZeroU32>,
    #[serde(deserialize_with = "empty_if_null")]
    pub overnight: llmfleet_overnight::Config,
    #[serde(deserialize_with = "empty_if_null")]
    pub harnesses: llmfleet_harnesses::Settings,
    /// `llmfleet-runtimes` reads it.
    #[serde(rename = "runtimes")]
    _runtimes: IgnoredAny,
}

/// The home's weights, under the limit that its `agent.yaml` sets.
pub fn library(home: &Home) -> Result<Library, Error> {
    Ok(Config::read(home)?.library(home))
}

impl Config {
    pub(crate) fn library(&self, home: &Home) -> Library {
        Library::new(home)
            .with_limit(self.cache_gb.map(|gigabytes| u64::from(gigabytes.get()) * 1_000_000_000))
    }

    /// A home without the file has the defaults.
    pub(crate) fn read(home: &Home) -> Result<Self, Error> {
        let file = home.agent_config();
        if !file.exists() {
            return Ok(Self::default());
        }
        Ok(llmfleet_registry::parse_yaml(&llmfleet_files::read_text(&file)?, &file)?)
    }
}
