//! A fleet's controller says where to call, but only this machine says which secrets go there, and by which way.

use llmfleet_common::Endpoint;
use llmfleet_registry::{Provider, check_endpoint, empty_if_null};
use serde::Deserialize;
use std::collections::BTreeMap;
use std::path::PathBuf;

/// An entry of `hosts` in `agent.yaml`.
#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct HostSettings {
    #[serde(deserialize_with = "empty_if_null")]
    header_env: BTreeMap<String, String>,
    ca_file: Option<PathBuf>,
    proxy: Option<String>,
}

#[derive(Clone, Default)]
struct Binding {
    key_env: Option<String>,
    settings: HostSettings,
    allows_http: bool,
}

/// By host. A variable that is not set is left out.
pub(crate) struct Bindings(BTreeMap<String, Binding>);

impl Bindings {
    pub(crate) fn new(
        keys: BTreeMap<String, String>,
        hosts: BTreeMap<String, HostSettings>,
        is_set: impl Fn(&str) -> bool,
    ) -> Self {
        let mut all = Self(BTreeMap::new());
        let usual = Provider::usual_keys().map(|(host, variable)| (host.to_owned(), variable.to_owned()));
        for (address, variable) in usual.chain(keys) {
            all.entry(&address).key_env = is_set(&variable).then_some(variable);
        }
        for (address, mut settings) in hosts {
            let headers = settings.header_env.into_iter().filter(|(_, variable)| is_set(variable));
            settings.header_env = headers.map(|(name, variable)| (name.to_lowercase(), variable)).collect();
            all.entry(&address).settings = settings;
        }
        all
    }

    fn entry(&mut self, address: &str) -> &mut Binding {
        let host = host_of(address);
        // A bare public name is a hosted API. A port, an address or a local name is a server of one's own.
        let last_label = host.rsplit_once('.').map(|(_, last)| last).unwrap_or("local");
        let is_own = !last_label.chars().all(char::is_alphabetic)
            || ["local", "lan", "internal"].contains(&last_label);
        let allows_http = address.starts_with("http://") || (is_own && !address.starts_with("https://"));
        let binding = self.0.entry(host).or_default();
        binding.allows_http |= allows_http;
        binding
    }

    pub(crate) fn hosts_with_secrets(&self) -> impl Iterator<Item = String> {
        let has_secrets = |one: &Binding| one.key_env.is_some() || !one.settings.header_env.is_empty();
        self.0.iter().filter(move |(_, binding)| has_secrets(binding)).map(|(host, _)| host.clone())
    }

    /// The job's endpoint, with this machine's variables. A proxy or a CA of the job's choosing could read a
    /// secret, so one with secrets takes only this machine's.
    pub(crate) fn apply(&self, endpoint: &Endpoint) -> Result<Endpoint, String> {
        let (mut endpoint, host) = (check_endpoint(endpoint.clone())?, endpoint.host());
        let Binding { key_env, settings, allows_http } = self.0.get(&host).cloned().unwrap_or_default();
        if endpoint.key_variable().is_some() {
            endpoint.key_env = Some(key_env.ok_or_else(|| format!("this agent has no key for {host}"))?);
        }
        for (header, variable) in &mut endpoint.header_env {
            let missing =
                || format!("this agent has no `{header}` for {host}; add it to `hosts` in its agent.yaml");
            variable.clone_from(settings.header_env.get(header).ok_or_else(missing)?);
        }
        if endpoint.has_secrets() {
            if !allows_http && !endpoint.url.starts_with("https://") {
                return Err(format!(
                    "the key for {host} goes over https only, unless this agent's agent.yaml names it with http://"
                ));
            }
            (endpoint.ca_file, endpoint.proxy) = (None, None);
        }
        let (ca_file, proxy) =
            (settings.ca_file.or(endpoint.ca_file.take()), settings.proxy.or(endpoint.proxy.take()));
        check_endpoint(Endpoint { ca_file, proxy, ..endpoint })
    }
}

/// People write a host, or paste a URL.
pub(crate) fn host_of(address: &str) -> String {
    let url = if address.contains("://") { address.to_owned() } else { format!("https://{address}") };
    Endpoint { url, ..Endpoint::default() }.host()
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::{from_value, json};

    fn applied(job: serde_json::Value) -> Result<Endpoint, String> {
        let keys = json!({"api.host.example": "MINE", "box:8000": "MINE", "unset.example": "UNSET"});
        let hosts =
            json!({"api.host.example": {"header_env": {"X-Team": "TEAM"}, "proxy": "http://own:3128"}});
        let bindings =
            Bindings::new(from_value(keys).unwrap(), from_value(hosts).unwrap(), |name| name != "UNSET");
        bindings.apply(&from_value(job).unwrap())
    }

    #[test]
    fn a_job_chooses_neither_the_variables_nor_the_way_of_a_secret() {
        let bound = applied(json!({
            "url": "https://api.host.example/v1", "key_env": "THEIRS", "header_env": {"x-team": "HOME"},
            "proxy": "http://theirs:3128", "ca_file": "/theirs.pem",
        }));
        let expected = json!({
            "url": "https://api.host.example/v1", "key_env": "MINE", "header_env": {"x-team": "TEAM"},
            "proxy": "http://own:3128",
        });
        assert_eq!(bound, Ok(from_value(expected).unwrap()));
        assert!(applied(json!({"url": "http://box:8000/v1", "key_env": "K"})).is_ok());
        let usual =
            applied(json!({"provider": "anthropic", "url": "https://api.anthropic.com/v1", "key_env": "K"}));
        assert_eq!(usual.unwrap().key_env.as_deref(), Some("ANTHROPIC_API_KEY"));
    }

    #[test]
    fn a_secret_goes_to_no_other_host_and_not_in_the_clear() {
        for (job, cause) in [
            (json!({"url": "https://other.example/v1", "key_env": "MINE"}), "no key"),
            (json!({"url": "https://unset.example/v1", "key_env": "UNSET"}), "no key"),
            (json!({"url": "http://box:8000/v1", "header_env": {"x-team": "TEAM"}}), "no `x-team`"),
            (json!({"url": "http://api.host.example/v1", "key_env": "MINE"}), "https only"),
            (json!({"url": "http://box:8000/v1", "key_env": "K", "headers": {"Host": "x"}}), "cannot be set"),
        ] {
            assert!(applied(job).unwrap_err().contains(cause), "{cause}");
        }
    }
}
