//! Which variables a service will lack, since it inherits none from the shell.

use crate::context::{Context, read_input};
use crate::failure::bad_input;
use anyhow::Result;
use std::collections::{BTreeMap, BTreeSet};

/// Never needed, but the service would act unlike the shell without them.
const SETTINGS: [&str; 23] = [
    "ALL_PROXY",
    "CUDA_VISIBLE_DEVICES",
    "HF_ENDPOINT",
    "HF_HOME",
    "HF_HUB_CACHE",
    "HF_TOKEN",
    "HF_TOKEN_PATH",
    "HIP_VISIBLE_DEVICES",
    "HTTPS_PROXY",
    "HTTP_PROXY",
    "LD_LIBRARY_PATH",
    "LLMFLEET_CONDA_CHANNEL",
    "LLMFLEET_PEAK_GBPS",
    "NO_PROXY",
    "OLLAMA_MODELS",
    "OTEL_EXPORTER_OTLP_ENDPOINT",
    "OTEL_EXPORTER_OTLP_HEADERS",
    "ROCR_VISIBLE_DEVICES",
    "SSL_CERT_DIR",
    "SSL_CERT_FILE",
    "UV_DEFAULT_INDEX",
    "UV_INDEX_URL",
    "XDG_CACHE_HOME",
];

#[derive(Debug, PartialEq, serde::Serialize)]
pub(super) struct Missing {
    pub name: String,
    pub needed_for: Option<String>,
    pub set_in_shell: bool,
}

#[derive(Default, serde::Deserialize)]
struct AgentKeys {
    keys: Option<BTreeMap<String, String>>,
}

/// Only an agent calls endpoints, so a controller alone needs no key of theirs.
pub(super) fn missing(
    context: &Context,
    runs_agent: bool,
    in_file: &[(String, String)],
    is_in_shell: impl Fn(&str) -> bool,
) -> Result<Vec<Missing>> {
    let mut needs = BTreeMap::new();
    let mut names: BTreeSet<_> = SETTINGS.map(String::from).into();
    names.extend(SETTINGS.iter().filter(|name| name.ends_with("_PROXY")).map(|name| name.to_lowercase()));
    if runs_agent {
        let registry = context.registry()?;
        for variant in registry.variants() {
            let Some(endpoint) = variant.endpoint() else { continue };
            for name in
                endpoint.key_variable().into_iter().chain(endpoint.header_env.values().map(String::as_str))
            {
                names.insert(name.into());
                if !registry.is_built_in(&variant.key) {
                    needs.entry(name.to_owned()).or_insert_with(|| variant.key.clone());
                }
            }
        }
        let file = context.home.agent_config();
        if file.exists() {
            let config: AgentKeys =
                llmfleet_registry::parse_yaml(&read_input(&file)?, &file).map_err(bad_input)?;
            needs.extend(config.keys.into_iter().flatten().map(|(host, name)| (name, host)));
        }
    }
    names.extend(needs.keys().cloned());
    names.retain(|name| !in_file.iter().any(|(present, value)| present == name && !value.is_empty()));
    let describe =
        |name: String| Missing { needed_for: needs.remove(&name), set_in_shell: is_in_shell(&name), name };
    Ok(names.into_iter().map(describe).filter(|key| key.set_in_shell || key.needed_for.is_some()).collect())
}
