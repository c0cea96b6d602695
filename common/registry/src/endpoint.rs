//! An endpoint as a registry or a command line gives it, checked and filled in from its provider.

use crate::address::{check_key_env, download_url, endpoint_url};
use crate::providers::{Api, Provider};
use llmfleet_common::Endpoint;
use std::collections::BTreeMap;

pub const USUAL_AWS_REGION: &str = "us-east-1";
/// Where a pasted address stops being the API's root.
const ROUTES: [&str; 8] =
    ["/messages", "/models", "/model/", "/api/chat", "/api/generate", "/api/tags", "/chat", "/completions"];

/// An empty `url` is the provider's own. No error repeats anything that could be a secret.
pub fn check_endpoint(mut endpoint: Endpoint) -> Result<Endpoint, String> {
    let is_plain = |text: &String| text.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '-');
    if !endpoint.region.iter().chain(&endpoint.api_version).all(is_plain) {
        return Err("a region or an API version has only letters, digits and `-`".into());
    }
    endpoint.key_env = endpoint.key_env.as_deref().map(check_key_env).transpose()?;
    endpoint.proxy = endpoint.proxy.as_deref().map(check_proxy).transpose()?;
    endpoint.header_env = check_header_env(&endpoint.header_env)?;
    endpoint.headers =
        (endpoint.headers.iter()).map(|(name, value)| check_header(name, value)).collect::<Result<_, _>>()?;
    let Some(name) = &endpoint.provider else {
        if endpoint.url.is_empty() {
            return Err("an endpoint needs a `url` or a `provider`".into());
        }
        return Ok(Endpoint { url: endpoint_url(&endpoint.url)?, ..endpoint });
    };
    let provider = Provider::named(name).map_err(|unknown| unknown.to_string())?;
    if endpoint.url.is_empty() {
        let usual = provider.url.as_ref().ok_or_else(|| format!("{} needs a `url`", provider.name))?;
        endpoint.url = usual.replace("{region}", endpoint.region.as_deref().unwrap_or(USUAL_AWS_REGION));
    }
    if let Some((root, version)) = endpoint.url.clone().split_once("?api-version=") {
        let api_version = Some(version.to_owned());
        return check_endpoint(Endpoint { url: root.to_owned(), api_version, ..endpoint });
    }
    endpoint.url = root_of(&endpoint.url, provider)?;
    endpoint.provider = Some(provider.name.clone());
    if endpoint.url.starts_with("https://") && provider.owns(&endpoint.host()) {
        endpoint.key_env = endpoint.key_env.or_else(|| provider.key_env.clone());
    }
    Ok(endpoint)
}

fn root_of(typed: &str, provider: &Provider) -> Result<String, String> {
    let usual = endpoint_url(typed.trim_end_matches("?alt=sse"))?;
    let url = download_url(typed)?;
    let (origin, path) = (url.origin().ascii_serialization(), url.path().trim_end_matches('/'));
    if matches!(provider.api, Api::OpenAi | Api::Completions) && !path.is_empty() {
        return Ok(usual);
    }
    let is_whole = |route: &str, at: usize| {
        route.ends_with('/') || matches!(path.as_bytes().get(at + route.len()), None | Some(b'/'))
    };
    let starts = ROUTES.iter().filter_map(|route| path.rfind(route).filter(|at| is_whole(route, *at)));
    let mut root = &path[..starts.min().unwrap_or(path.len())];
    if provider.path().is_empty() {
        root = root.trim_end_matches("/v1").trim_end_matches("/api");
    }
    Ok(format!("{origin}{}", if root.is_empty() { provider.path() } else { root }))
}

fn check_proxy(typed: &str) -> Result<String, String> {
    let url = download_url(typed).map_err(
        |_| "write the proxy as http://HOST:PORT; one with a password goes in the variable HTTPS_PROXY",
    )?;
    Ok(url.origin().ascii_serialization())
}

fn check_header_env(headers: &BTreeMap<String, String>) -> Result<BTreeMap<String, String>, String> {
    headers.iter().map(|(name, variable)| Ok((header_name(name)?, check_key_env(variable.trim())?))).collect()
}

fn header_name(typed: &str) -> Result<String, String> {
    let name = typed.trim().to_ascii_lowercase();
    if name.is_empty() || !name.chars().all(|letter| letter.is_ascii_alphanumeric() || "-_.".contains(letter))
    {
        Err("a header's name has only letters, digits, `-`, `_` and `.`".into())
    } else if ["host", "content-length", "transfer-encoding", "connection"].contains(&name.as_str()) {
        Err(format!("the header `{name}` cannot be set"))
    } else {
        Ok(name)
    }
}

fn check_header(name: &str, value: &str) -> Result<(String, String), String> {
    const SECRETS: [&str; 7] = ["auth", "apikey", "token", "secret", "cookie", "password", "subscriptionkey"];
    let name = header_name(name)?;
    if SECRETS.iter().any(|word| name.replace(['-', '_'], "").contains(word)) {
        return Err(format!(
            "the header `{name}` holds a secret, which results would show; put it in a variable, and name that \
             in `header_env` or with --header-env"
        ));
    }
    if value.contains(char::is_control) {
        return Err(format!("the value of the header `{name}` has a line end or a control character"));
    }
    Ok((name, value.trim().to_owned()))
}
