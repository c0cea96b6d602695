//! Writes variants into the registry file: whole or not at all, and one command at a time.

use crate::context::Context;
use crate::failure::bad_input;
use anyhow::Result;
use llmfleet_common::{FileContext, Source, Variant};
use llmfleet_registry::{Registry, add_variants};
use std::fs::{self, File};

pub(super) struct Saved {
    pub(super) variant: Variant,
    /// False where it was the user's own already.
    pub(super) is_new: bool,
}

/// A registry that was named with `--registry` and does not exist yet starts empty.
pub(super) fn read(context: &Context) -> Result<(String, Registry)> {
    let path = &context.registry_path;
    let starts_empty = *path != context.home.registry() && !path.exists();
    let text = if starts_empty { String::new() } else { context.registry_text()? };
    let registry = Registry::parse(&text, path, dirs::home_dir().as_deref()).map_err(bad_input)?;
    Ok((text, registry))
}

pub(super) fn write(context: &Context, variants: Vec<Variant>, keys_are_chosen: bool) -> Result<Vec<Saved>> {
    let path = context.registry_path.canonicalize().unwrap_or_else(|_| context.registry_path.clone());
    let folder = path.parent().unwrap_or(&path);
    fs::create_dir_all(folder).on_file("create", folder)?;
    // The folder is what is locked, since the file is swapped for another.
    let locked_folder = File::open(folder).on_file("open", folder)?;
    locked_folder.lock().on_file("lock", folder)?;

    let (text, registry) = read(context)?;
    let registry = registry.with_built_in();
    let place = |variant| place(variant, &registry, keys_are_chosen);
    let variants: Vec<Variant> = variants.into_iter().map(place).collect::<Result<_>>()?;
    let edited = add_variants(&text, &context.registry_path, dirs::home_dir().as_deref(), &variants)
        .map_err(bad_input)?;
    if edited != text {
        llmfleet_files::save(&path, &edited)?;
    }
    let is_new = |key: &str| registry.get(key).is_none() || registry.is_built_in(key);
    Ok(variants.into_iter().map(|variant| Saved { is_new: is_new(&variant.key), variant }).collect())
}

/// The listed variant that has the same weights, else the new one under a key that is free.
fn place(mut variant: Variant, registry: &Registry, key_is_chosen: bool) -> Result<Variant> {
    let is_the_same = |listed: &&Variant| {
        let labels_agree = listed.quant == variant.quant
            || matches!(variant.source, Source::File { .. } | Source::Ollama { .. });
        listed.source == variant.source
            && labels_agree
            && (variant.sha256.is_none() || listed.sha256 == variant.sha256)
    };
    let elsewhere = || registry.variants().iter().filter(|_| !key_is_chosen).find(is_the_same);
    if let Some(listed) = registry.get(&variant.key).filter(is_the_same).or_else(elsewhere) {
        return Ok(listed.clone());
    }
    let key = variant.key.clone();
    if key_is_chosen && registry.get(&key).is_some() {
        return Err(bad_input(format!("the key `{key}` is taken; choose another with --key")));
    }
    let mut number = 1;
    while registry.get(&variant.key).is_some() {
        number += 1;
        variant.key = format!("{key}-{number}");
    }
    Ok(variant)
}
