//! The flags that name an endpoint, for every command that calls one.

use crate::commands::models::draft;
use crate::context::Context;
use crate::failure::bad_input;
use anyhow::Result;
use llmfleet_common::{Endpoint, FileContext, Source, Variant};
use llmfleet_inference::Client;
use llmfleet_registry::{Provider, check_endpoint};
use llmfleet_runtimes::endpoint_target;
use serde_json::Value;
use std::collections::BTreeMap;
use std::path::PathBuf;

const MOST_NAMES_SHOWN: usize = 12;

// Values are checked here and not by clap, whose errors repeat the value, which may be a secret.
#[derive(Default, clap::Args)]
pub(crate) struct EndpointFlags {
    /// The root of an API, such as http://localhost:8000/v1 [default: the provider's]
    #[arg(long)]
    pub url: Option<String>,
    /// The name that the endpoint serves the model under [default: its only model]
    #[arg(long, value_name = "NAME")]
    pub model: Option<String>,
    /// openai, openai-completions, anthropic, gemini, cohere, bedrock, ollama, llama.cpp, vllm, sglang,
    /// lm-studio, openrouter, azure, groq, mistral or deepseek [default: the host's, else openai]
    #[arg(long, value_name = "NAME")]
    pub provider: Option<String>,
    /// The environment variable that holds the key [default: the provider's, on its own host]
    #[arg(long, value_name = "VARIABLE")]
    key_env: Option<String>,
    /// A header for each request
    #[arg(long = "header", value_name = "NAME: VALUE")]
    headers: Vec<String>,
    /// A header whose secret value is in an environment variable
    #[arg(long, value_name = "NAME=VARIABLE")]
    header_env: Vec<String>,
    /// A field for each request's body, as JSON or text; null removes it
    #[arg(long = "param", value_name = "NAME=VALUE")]
    params: Vec<String>,
    /// PEM certificates to trust beside the system's
    #[arg(long, value_name = "FILE")]
    ca_file: Option<PathBuf>,
    /// An HTTP proxy [default: HTTPS_PROXY or HTTP_PROXY]
    #[arg(long, value_name = "URL")]
    proxy: Option<String>,
    /// Bedrock's region [default: AWS_REGION, else us-east-1]
    #[arg(long, value_name = "NAME")]
    region: Option<String>,
}

impl EndpointFlags {
    /// Whether any flag but `--model` is given.
    pub(crate) fn are_given(&self) -> bool {
        [&self.url, &self.provider, &self.key_env, &self.proxy, &self.region].iter().any(|one| one.is_some())
            || [&self.headers, &self.header_env, &self.params].iter().any(|list| !list.is_empty())
            || self.ca_file.is_some()
    }

    /// The registry's variant with this very endpoint, or else a new one, with its price. `None` where the
    /// flags name no endpoint. Without `--model`, the endpoint is asked what it serves.
    pub(crate) async fn variant(&self, context: &Context) -> Result<Option<Variant>> {
        if !self.are_given() {
            return Ok(None);
        }
        let mut endpoint = self.endpoint(self.url.as_deref())?;
        if endpoint.model.is_empty() {
            let served = served_by(&mut endpoint).await?;
            let [only] = &served[..] else {
                let more = if served.len() > MOST_NAMES_SHOWN { ", ..." } else { "" };
                let names = served[..served.len().min(MOST_NAMES_SHOWN)].join(", ");
                return Err(bad_input(format!(
                    "name a model with --model; {} serves {names}{more}",
                    endpoint.url
                )));
            };
            endpoint.model.clone_from(only);
        }
        let registry = context.registry()?;
        if let Some(listed) = registry.variants().iter().find(|one| one.endpoint() == Some(&endpoint)) {
            return Ok(Some(listed.clone()));
        }
        let host = endpoint.host();
        let mut variant = draft::variant(Source::Endpoint(endpoint), None);
        variant.key = format!("{}@{host}", variant.model_id);
        variant.price = context.prices()?.of(&variant);
        Ok(Some(variant))
    }

    /// Its model is empty without `--model`.
    pub(crate) fn endpoint(&self, url: Option<&str>) -> Result<Endpoint> {
        let mut endpoint = Endpoint {
            url: url.unwrap_or_default().trim().to_owned(),
            model: self.model.as_deref().unwrap_or_default().trim().to_owned(),
            key_env: self.key_env.clone(),
            headers: pairs(&self.headers, "--header 'NAME: VALUE'")?,
            header_env: pairs(&self.header_env, "--header-env NAME=VARIABLE")?,
            proxy: self.proxy.clone(),
            region: self.region.clone(),
            ..Endpoint::default()
        };
        if endpoint.url.is_empty() && self.provider.is_none() {
            return Err(bad_input("name the endpoint with --url or --provider"));
        }
        let of_host = Provider::at(&endpoint.host()).map(|provider| provider.name.clone());
        endpoint.provider = self.provider.clone().or(of_host);
        let is_bedrock = endpoint.provider.as_ref().is_some_and(|name| name.eq_ignore_ascii_case("bedrock"));
        if is_bedrock && endpoint.url.is_empty() {
            let usual = ["AWS_REGION", "AWS_DEFAULT_REGION"].iter().find_map(|name| std::env::var(name).ok());
            endpoint.region = endpoint.region.or(usual);
        }
        for (name, value) in pairs(&self.params, "--param NAME=VALUE")? {
            endpoint.params.insert(name, serde_json::from_str(&value).unwrap_or(Value::String(value)));
        }
        if let Some(file) = &self.ca_file {
            endpoint.ca_file = Some(file.canonicalize().on_file("find", file).map_err(bad_input)?);
        }
        check_endpoint(endpoint).map_err(bad_input)
    }
}

/// With the secrets of this process's environment.
pub(crate) fn client_of(endpoint: &Endpoint) -> Result<Client> {
    Client::new(endpoint_target(endpoint).map_err(bad_input)?).map_err(bad_input)
}

/// At least one name. A URL that lacks its version gets it.
pub(crate) async fn served_by(endpoint: &mut Endpoint) -> Result<Vec<String>> {
    let mut client = client_of(endpoint)?;
    let refusal = match client.models().await {
        Ok(names) if names.is_empty() => format!("{} lists none", endpoint.url),
        Ok(names) => {
            let url = client.target().url.clone();
            *endpoint = check_endpoint(Endpoint { url, ..endpoint.clone() }).map_err(bad_input)?;
            return Ok(names);
        }
        Err(error) => error.to_string(),
    };
    Err(bad_input(format!("name the model with --model, since the endpoint's are not known: {refusal}")))
}

fn pairs(typed: &[String], form: &str) -> Result<BTreeMap<String, String>> {
    let split = |pair: &String| {
        let (name, value) =
            pair.split_once([':', '=']).ok_or_else(|| bad_input(format!("write it as {form}")))?;
        Ok((name.trim().to_owned(), value.trim().to_owned()))
    };
    typed.iter().map(split).collect()
}
