//! The table of providers: where each is, what holds its key, and which fields its requests take.

use crate::problem::{UnknownName, same_word};
use crate::yaml::parse_yaml;
use llmfleet_common::{Endpoint, text::name_matches};
use serde::Deserialize;
use serde_json::{Map, Value};
use std::collections::BTreeMap;
use std::path::Path;
use std::sync::LazyLock;

static PROVIDERS: LazyLock<Vec<Provider>> = LazyLock::new(|| {
    let text = include_str!("../../../models/providers.yaml");
    let table: BTreeMap<String, Provider> =
        parse_yaml(text, Path::new("providers.yaml")).expect("the built-in table of providers is valid");
    table.into_iter().map(|(name, provider)| Provider { name, ..provider }).collect()
});

/// A wire format.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Api {
    #[default]
    OpenAi,
    Completions,
    Ollama,
    Anthropic,
    Gemini,
    Cohere,
    Bedrock,
}

/// A field's name is dotted where it is nested.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Provider {
    #[serde(skip)]
    pub name: String,
    aliases: Vec<String>,
    pub api: Api,
    pub(crate) url: Option<String>,
    path: Option<String>,
    /// Patterns of the hosts that its key belongs to.
    hosts: Vec<String>,
    pub key_env: Option<String>,
    /// `None` sends a bearer token.
    pub key_header: Option<String>,
    pub headers: BTreeMap<String, String>,
    /// The provider whose rules hold on a host that is not its own.
    elsewhere: Option<String>,
    pub rename: BTreeMap<String, String>,
    /// In every request.
    pub fields: Map<String, Value>,
    /// At temperature 0.
    pub greedy: Map<String, Value>,
    /// Keep the model from ending its answer.
    pub forcing: Map<String, Value>,
    pub uncached: Map<String, Value>,
    pub cached: Map<String, Value>,
    /// In each of the model's earlier turns, where a request has tools.
    pub replies_with_tools: Map<String, Value>,
    /// The letters and digits that a tool call's id must have.
    pub call_id_length: Option<usize>,
    pub thinking_off: Choices,
    /// For a model that refuses all of those.
    pub thinking_least: Map<String, Value>,
    pub thinking_on: Choices,
    pub thinking_effort: Choices,
}

/// Each field's values, in the order in which to try them.
pub type Choices = BTreeMap<String, Vec<Value>>;

impl Provider {
    pub const COMPATIBLE: &str = "openai-compatible";

    pub fn all() -> &'static [Self] {
        &PROVIDERS
    }

    pub fn named(name: &str) -> Result<&'static Self, UnknownName> {
        let is_meant = |one: &&Self| one.aliases.iter().chain([&one.name]).any(|own| same_word(own, name));
        let names = Self::all().iter().map(|one| one.name.as_str());
        Self::all().iter().find(is_meant).ok_or_else(|| UnknownName::new("provider", name, names))
    }

    /// The hosted API at `host`.
    pub fn at(host: &str) -> Option<&'static Self> {
        Self::all().iter().find(|provider| provider.owns(host))
    }

    /// The one whose rules an endpoint's requests follow. An endpoint that names none speaks OpenAI's API.
    pub fn of(endpoint: &Endpoint) -> Result<&'static Self, UnknownName> {
        let host = endpoint.host();
        let Some(name) = &endpoint.provider else {
            let known = Self::at(&host).filter(|one| one.api == Api::OpenAi && one.key_header.is_none());
            return known.map_or_else(|| Self::named(Self::COMPATIBLE), Ok);
        };
        let named = Self::named(name)?;
        named.elsewhere.as_ref().filter(|_| !named.owns(&host)).map_or(Ok(named), |other| Self::named(other))
    }

    pub(crate) fn owns(&self, host: &str) -> bool {
        self.hosts.iter().any(|pattern| name_matches(pattern, host))
    }

    /// The API's root on a bare host.
    pub fn path(&self) -> &str {
        self.path.as_deref().unwrap_or("/v1")
    }

    /// Each host that only one provider can have, with the variable that holds its key.
    pub fn usual_keys() -> impl Iterator<Item = (&'static str, &'static str)> {
        Self::all().iter().flat_map(|provider| {
            let exact = provider.hosts.iter().filter(|host| !host.contains('*'));
            exact.filter_map(|host| Some((host.as_str(), provider.key_env.as_deref()?)))
        })
    }
}
