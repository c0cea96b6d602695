//! The variants of one registry, and the choice among them.

use crate::entry::Model;
use crate::fields::Fields;
use crate::prices::Prices;
use crate::problem::{Fault, Findings, Invalid, Problem, UnknownName};
use crate::schema::{self, RegistryFile, VariantEntry};
use crate::source::Places;
use crate::yaml::parse_yaml;
use llmfleet_common::{Selection, Source, Variant, text::name_matches};
use serde_saphyr::Location;
use std::collections::HashMap;
use std::path::Path;
use std::sync::LazyLock;

/// The text that a new home's registry starts as.
pub const BUILT_IN_REGISTRY: &str = include_str!("../../../models/registry.yaml");

#[derive(Debug, Clone, Default)]
pub struct Registry {
    variants: Vec<Variant>,
    /// By key in lower case, since filters ignore case.
    listings: HashMap<String, Listing>,
    warnings: Vec<Problem>,
}

#[derive(Debug, Clone)]
struct Listing {
    index: usize,
    line: u64,
    built_in: bool,
    /// Where this registry's text says `catalogue: true`.
    mark: Option<Location>,
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum NoMatch {
    #[error(transparent)]
    Unknown(#[from] UnknownName),
    #[error("none of the variants {variants} belongs to the models {models}; drop one of the two filters")]
    Disjoint { variants: String, models: String },
}

impl Registry {
    /// `file` names the text in errors and anchors relative paths; `user_home` stands for `~`.
    pub fn parse(text: &str, file: &Path, user_home: Option<&Path>) -> Result<Self, Invalid> {
        let written: Fields<RegistryFile> = parse_yaml(text, file)?;
        let mut findings = Findings::default();
        schema::review_file(&written, &mut findings);
        let defaults = written.defaults.clone().unwrap_or_default();
        let places = Places { defaults: &defaults, user_home, registry_file: file };
        let mut registry = Self::default();
        for model_entry in written.models.iter().flat_map(|models| &models.value) {
            let model = findings
                .after(|found| schema::review_model(model_entry, found), |_| Model::read(model_entry));
            let entries = model_entry.variants.as_deref().unwrap_or_default();
            if entries.is_empty() {
                findings
                    .warnings
                    .push(Fault::new(model_entry.start(), "the model has no `variants` to measure"));
            }
            let Some(model) = model else { continue };
            for entry in entries {
                findings.after(
                    |found| schema::review_variant(entry, found),
                    |warnings| registry.list(model.variant(entry, &places, warnings)?, entry, warnings),
                );
            }
        }
        registry.warnings = findings.finish(file)?;
        Ok(registry)
    }

    fn list(
        &mut self,
        variant: Variant,
        entry: &Fields<VariantEntry>,
        warnings: &mut Vec<Fault>,
    ) -> Result<(), Fault> {
        let at = entry.key.as_ref().map_or(entry.start(), |key| key.referenced);
        let key = &variant.key;
        if let Some(first) = self.listings.get(&key.to_lowercase()) {
            let message = format!("duplicate key `{key}`, first used on line {}; rename one", first.line);
            return Err(Fault::new(at, message));
        }
        let mark = entry.catalogue.as_ref().filter(|mark| mark.value).map(|mark| mark.referenced);
        let floats = matches!(
            variant.source,
            Source::Hub { revision: None, .. } | Source::Build { revision: None, .. }
        );
        if floats && mark.is_none() && variant.sha256.is_none() {
            let message = format!("`{key}` has no `revision`, so its weights can change; pin a commit");
            warnings.push(Fault::new(at, message));
        }
        let listing = Listing { index: self.variants.len(), line: at.line(), built_in: mark.is_some(), mark };
        self.listings.insert(key.to_lowercase(), listing);
        self.variants.push(variant);
        Ok(())
    }

    /// The registry that ships in the program.
    pub fn built_in() -> Self {
        Self::shipped().clone()
    }

    fn shipped() -> &'static Self {
        // The file is compiled in, and a user who adds a bad entry to it and rebuilds must get that entry's
        // error when the file is read as their registry, not a panic. A test holds the shipped text valid.
        static SHIPPED: LazyLock<Registry> = LazyLock::new(|| {
            Registry::parse(BUILT_IN_REGISTRY, Path::new("built-in registry"), None).unwrap_or_default()
        });
        &SHIPPED
    }

    /// Adds the catalogue's variants whose keys are absent.
    #[must_use]
    pub fn with_built_in(mut self) -> Self {
        // Most registries began as the built-in one, which then need not be parsed as well.
        if built_in_keys().all(|key| self.get(key).is_some()) {
            return self;
        }
        let shipped = Self::shipped();
        for variant in shipped.variants.iter().filter(|variant| shipped.is_built_in(&variant.key)) {
            if self.get(&variant.key).is_none() {
                let listing = Listing { index: self.variants.len(), line: 0, built_in: true, mark: None };
                self.listings.insert(variant.key.to_lowercase(), listing);
                self.variants.push(variant.clone());
            }
        }
        self
    }

    #[must_use]
    pub fn with_prices(mut self, prices: &Prices) -> Self {
        self.variants.iter_mut().for_each(|variant| variant.price = prices.of(variant));
        self
    }

    /// In the file's order.
    pub fn variants(&self) -> &[Variant] {
        &self.variants
    }

    pub fn get(&self, key: &str) -> Option<&Variant> {
        self.listings.get(&key.to_lowercase()).map(|listing| &self.variants[listing.index])
    }

    pub fn warnings(&self) -> &[Problem] {
        &self.warnings
    }

    /// Whether `key` is a catalogue entry that the user has not made their own.
    pub fn is_built_in(&self, key: &str) -> bool {
        self.listings.get(&key.to_lowercase()).is_some_and(|listing| listing.built_in)
    }

    pub(crate) fn catalogue_mark(&self, key: &str) -> Option<Location> {
        self.listings.get(&key.to_lowercase())?.mark
    }

    /// The variants that pass both `selection.variants` and `selection.models`, in the file's order.
    pub fn select(&self, selection: &Selection) -> Result<Vec<&Variant>, NoMatch> {
        let Selection { variants, models, .. } = selection;
        variants.iter().try_for_each(|name| self.check_variant(name))?;
        models.iter().try_for_each(|name| self.check_model(name))?;
        let passes = |patterns: &[String], name| {
            patterns.is_empty() || patterns.iter().any(|pattern| name_matches(pattern, name))
        };
        let chosen =
            self.variants.iter().filter(|one| passes(variants, &one.key) && passes(models, &one.model_id));
        let chosen: Vec<&Variant> = chosen.collect();
        if chosen.is_empty() && !variants.is_empty() {
            return Err(NoMatch::Disjoint { variants: variants.join(", "), models: models.join(", ") });
        }
        Ok(chosen)
    }

    pub(crate) fn check_variant(&self, pattern: &str) -> Result<(), UnknownName> {
        check_matches("variant", pattern, self.variants.iter().map(|variant| variant.key.as_str()))
    }

    pub(crate) fn check_model(&self, pattern: &str) -> Result<(), UnknownName> {
        check_matches("model", pattern, self.variants.iter().map(|variant| variant.model_id.as_str()))
    }
}

fn built_in_keys() -> impl Iterator<Item = &'static str> {
    BUILT_IN_REGISTRY.lines().filter_map(|line| line.trim().strip_prefix("- key: "))
}

fn check_matches<'a>(
    kind: &'static str,
    pattern: &str,
    names: impl Iterator<Item = &'a str> + Clone,
) -> Result<(), UnknownName> {
    if names.clone().any(|name| name_matches(pattern, name)) {
        Ok(())
    } else {
        Err(UnknownName::new(kind, pattern, names))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_built_in_keys_are_found_without_a_parser() {
        assert!(built_in_keys().eq(Registry::shipped().variants.iter().map(|variant| &variant.key)));
    }
}
