//! A plan's `divergence`.

use crate::fields::Fields;
use crate::lists::OneOrMany;
use crate::problem::{Fault, Findings, Invalid, Locate, Text, optional};
use crate::values::whole;
use crate::{Registry, parse_yaml};
use llmfleet_common::Format;
use serde::Deserialize;
use std::path::Path;

#[derive(Debug, Default)]
pub struct PlannedDivergence {
    pub reference: String,
    /// As the plan writes it.
    pub text: Option<String>,
    pub context: Option<u32>,
    pub chunks: Option<u32>,
}

#[derive(Deserialize)]
struct Sections {
    divergence: Option<OneOrMany<Fields<Entry>>>,
}

#[derive(Deserialize)]
struct Entry {
    reference: Option<Text>,
    text: Option<Text>,
    context: Option<Text>,
    chunks: Option<Text>,
}

impl PlannedDivergence {
    /// The registry's own spelling of the key.
    pub fn reference(name: &str, registry: &Registry) -> Result<String, String> {
        let name = name.trim();
        registry.check_variant(name).map_err(|unknown| unknown.to_string())?;
        let variant = registry.get(name).ok_or_else(|| format!("`{name}` is a pattern; name one variant"))?;
        if variant.format != Format::Gguf || variant.endpoint().is_some() {
            return Err(format!(
                "`{name}` has no GGUF weights, which KL divergence needs; `--suite divergence` compares any two"
            ));
        }
        Ok(variant.key.clone())
    }

    pub fn context(text: &str) -> Result<u32, String> {
        whole("`context`", text, 16..=8192)
    }

    pub fn chunks(text: &str) -> Result<u32, String> {
        whole("`chunks`", text, 2..=10_000)
    }
}

pub fn parse_divergence(
    text: &str,
    file: &Path,
    registry: &Registry,
) -> Result<Vec<PlannedDivergence>, Invalid> {
    let sections: Fields<Sections> = parse_yaml(text, file)?;
    let (mut findings, mut planned) = (Findings::default(), Vec::new());
    for entry in sections.divergence.iter().flat_map(OneOrMany::items) {
        findings.errors.extend(entry.refuse_unknown(&[]));
        let reference = match &entry.reference {
            Some(name) => PlannedDivergence::reference(&name.value, registry).at(name.referenced),
            None => Err(Fault::new(entry.start(), "name the `reference`, such as the model's F16 variant")),
        };
        planned.push(PlannedDivergence {
            reference: findings.keep(reference).unwrap_or_default(),
            text: entry.text.as_ref().map(|path| path.value.clone()),
            context: findings.keep(optional(&entry.context, PlannedDivergence::context)).flatten(),
            chunks: findings.keep(optional(&entry.chunks, PlannedDivergence::chunks)).flatten(),
        });
    }
    findings.finish(file)?;
    Ok(planned)
}
