//! From the names in a request to variants.

use crate::commands::endpoint_flags::EndpointFlags;
use crate::commands::models::draft;
use crate::context::Context;
use crate::failure::bad_input;
use anyhow::Result;
use llmfleet_advice::Error;
use llmfleet_common::{Source, Variant};
use llmfleet_registry::{Invalid, Problem, Provider, Registry, ollama_tag};
use llmfleet_suites::Nominee;
use std::path::Path;

const OLLAMA: &str = "ollama";

#[derive(Default)]
pub(super) struct Candidates {
    pub variants: Vec<Variant>,
    /// The keys of those that are the model in use.
    pub current: Vec<String>,
}

impl Candidates {
    /// It uses no network, and leaves the registry as it is.
    pub(super) async fn find(
        nominees: &[Nominee],
        current: Option<&str>,
        file: &Path,
        registry: &Registry,
        context: &Context,
    ) -> Result<Self> {
        let (mut found, mut problems) = (Self::default(), Vec::new());
        for nominee in nominees {
            let variants = variants_of(nominee, registry, context).await.unwrap_or_else(|error| {
                let message = error.to_string();
                problems.push(Problem { file: file.into(), line: nominee.line, column: 1, message });
                Vec::new()
            });
            for variant in variants {
                let names = [&nominee.name, &variant.key];
                if current.is_some_and(|current| names.iter().any(|name| name.eq_ignore_ascii_case(current)))
                {
                    found.current.push(variant.key.clone());
                }
                match found.variants.iter().find(|other| other.key == variant.key) {
                    None => found.variants.push(variant),
                    Some(other) if other.source == variant.source => {}
                    Some(other) => {
                        let message = format!(
                            "two candidates are called {}; list one with `llmfleet models add`",
                            other.key
                        );
                        problems.push(Problem { file: file.into(), line: nominee.line, column: 1, message });
                    }
                }
            }
        }
        if problems.is_empty() { Ok(found) } else { Err(bad_input(Invalid { problems })) }
    }
}

async fn variants_of(nominee: &Nominee, registry: &Registry, context: &Context) -> Result<Vec<Variant>> {
    let name = nominee.name.as_str();
    let listed = |is_meant: &dyn Fn(&Variant) -> bool| {
        let meant: Vec<_> = registry.variants().iter().filter(|one| is_meant(one)).cloned().collect();
        Some(meant).filter(|meant| !meant.is_empty())
    };
    if let Some(keyed) = listed(&|one| one.key.eq_ignore_ascii_case(name)) {
        return Ok(keyed);
    }
    let provider = nominee.provider.as_deref().map(Provider::named).transpose()?;
    if let Some(provider) = provider.filter(|provider| provider.name != OLLAMA) {
        let is_served = |one: &Variant| {
            let endpoint = one.endpoint().filter(|endpoint| endpoint.model == name);
            endpoint.is_some_and(|endpoint| Provider::of(endpoint).is_ok_and(|own| own.name == provider.name))
        };
        if let Some(served) = listed(&is_served) {
            return Ok(served);
        }
        let mut flags = EndpointFlags::default();
        (flags.provider, flags.model) = (Some(provider.name.clone()), Some(name.into()));
        return Ok(Vec::from_iter(flags.variant(context).await?));
    }
    if provider.is_none() && !name.contains(':') {
        let names = registry.variants().iter().flat_map(|one| [&*one.key, &*one.model_id]);
        let unknown = || {
            bad_input(format!(
                "{} For an Ollama tag, add `provider: ollama`",
                Error::unknown("candidate", name, names)
            ))
        };
        return listed(&|one| one.model_id.eq_ignore_ascii_case(name)).ok_or_else(unknown);
    }
    let source = Source::Ollama { tag: ollama_tag(name).map_err(bad_input)? };
    Ok(listed(&|one| one.source == source).unwrap_or_else(|| {
        let variant = draft::variant(source, None);
        vec![Variant { key: format!("{}@{OLLAMA}", variant.key), ..variant }]
    }))
}
