//! A runtime as it is written, and once it has been checked. `docs/runtimes.md` describes the fields.

use super::Container;
use crate::server::MODEL_NAME;
use llmfleet_common::text::nearest;
use llmfleet_common::{Format, Hardware, Settings, Sha256, Vendor};
use regex::{Captures, Regex};
use serde::Deserialize;
use serde_json::{Map, Value};
use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::LazyLock;

const PLACEHOLDERS: [&str; 11] = [
    "model",
    "host",
    "port",
    "context",
    "slots",
    "threads",
    "batch",
    "gpu_layers",
    "gpu_count",
    "model_name",
    "program_folder",
];
/// The value of an option that no plan can name, for what the runtime does by itself.
const AUTO: &str = "auto";
const MAX_START_MINUTES: u64 = 24 * 60;

/// Braces around anything else, as in JSON, are plain text.
static PLACEHOLDER: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\{([a-z_]+)\}").expect("the pattern is valid"));

/// For each setting, the arguments of each of its values.
type Options = BTreeMap<String, BTreeMap<String, Vec<String>>>;

#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Entry {
    pub program: Option<PathBuf>,
    pub pinned: bool,
    pub container: Option<Container>,
    pub like: Option<String>,
    command: Option<Vec<String>>,
    extra_args: Vec<String>,
    env: BTreeMap<String, String>,
    options: Options,
    defaults: BTreeMap<String, String>,
    ready: Option<String>,
    start_minutes: Option<u64>,
    version: Option<Vec<String>>,
    packages: Option<Vec<String>>,
    formats: Option<Vec<Format>>,
    dialect: Option<Api>,
    model_name: Option<String>,
    request: Map<String, Value>,
    batch: Option<u32>,
    gpus: Option<Vec<Vendor>>,
    gpu_signs: Option<Vec<String>>,
    quirks: Option<Vec<Quirk>>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
pub(crate) enum Api {
    #[serde(rename = "openai")]
    OpenAi,
    #[serde(rename = "llama.cpp")]
    LlamaCpp,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Quirk {
    /// It takes a fixed share of the GPU's memory, whatever the model needs.
    ReservesMemory,
    /// It answers its readiness check before the model has loaded.
    LoadsLate,
    /// It ignores `ignore_eos`, and takes a `logit_bias` against the end tokens.
    NoIgnoreEos,
}

impl Entry {
    /// A field replaces that of `base`; a mapping adds to it.
    pub(crate) fn over(self, base: Self) -> Self {
        fn merged<Entries: IntoIterator + Extend<Entries::Item>>(mut base: Entries, own: Entries) -> Entries {
            base.extend(own);
            base
        }
        Self {
            command: self.command.or(base.command),
            env: merged(base.env, self.env),
            options: merged(base.options, self.options),
            defaults: merged(base.defaults, self.defaults),
            ready: self.ready.or(base.ready),
            start_minutes: self.start_minutes.or(base.start_minutes),
            version: self.version.or(base.version),
            packages: self.packages.or(base.packages),
            formats: self.formats.or(base.formats),
            dialect: self.dialect.or(base.dialect),
            model_name: self.model_name.or(base.model_name),
            request: merged(base.request, self.request),
            batch: self.batch.or(base.batch),
            gpus: self.gpus.or(base.gpus),
            gpu_signs: self.gpu_signs.or(base.gpu_signs),
            quirks: self.quirks.or(base.quirks),
            ..self
        }
    }
}

#[derive(Debug)]
pub(crate) struct Description {
    pub name: String,
    /// Never empty.
    pub command: Vec<String>,
    pub extra_args: Vec<String>,
    pub env: BTreeMap<String, String>,
    options: Options,
    /// Has a value for each of `options`.
    defaults: BTreeMap<String, String>,
    pub ready: String,
    pub start_minutes: u64,
    pub version: Vec<String>,
    pub packages: Vec<String>,
    pub formats: Vec<Format>,
    pub dialect: Api,
    pub model_name: String,
    pub request: Map<String, Value>,
    pub batch: Option<u32>,
    pub gpus: Vec<Vendor>,
    pub gpu_signs: Vec<String>,
    pub quirks: Vec<Quirk>,
}

impl Description {
    /// The error completes a sentence that begins with `name`.
    pub(crate) fn new(name: &str, entry: Entry) -> Result<Self, String> {
        let command = entry.command.filter(|words| !words.is_empty());
        let formats = entry.formats.filter(|formats| !formats.is_empty() && !formats.contains(&Format::Api));
        let ready = entry.ready.unwrap_or_else(|| "/v1/models".into());
        let description = Self {
            name: name.to_owned(),
            command: command.ok_or("needs a `command`, or `like` with a built-in runtime")?,
            extra_args: entry.extra_args,
            env: entry.env,
            options: entry.options,
            defaults: entry.defaults,
            ready: format!("/{}", ready.trim_start_matches('/')),
            start_minutes: entry.start_minutes.unwrap_or(0).min(MAX_START_MINUTES),
            version: entry.version.unwrap_or_default(),
            packages: entry.packages.unwrap_or_default(),
            formats: formats.ok_or("needs `formats`: any of gguf, mlx and safetensors")?,
            dialect: entry.dialect.unwrap_or(Api::OpenAi),
            model_name: entry.model_name.unwrap_or_else(|| MODEL_NAME.into()),
            request: entry.request,
            batch: entry.batch,
            gpus: entry.gpus.unwrap_or_default(),
            gpu_signs: entry.gpu_signs.unwrap_or_default(),
            quirks: entry.quirks.unwrap_or_default(),
        };
        description.check_options()?;
        if let Some(unknown) = description.placeholders().find(|name| !PLACEHOLDERS.contains(name)) {
            let nearest = nearest(unknown, PLACEHOLDERS).unwrap_or_default();
            return Err(format!(
                "has the unknown placeholder `{{{unknown}}}`; did you mean `{{{nearest}}}`?"
            ));
        }
        match ["model", "port"].into_iter().find(|name| !description.uses(name)) {
            Some(missing) => Err(format!("needs \"{{{missing}}}\" in its `command` or `env`")),
            None => Ok(description),
        }
    }

    fn check_options(&self) -> Result<(), String> {
        let listable = || Settings::DIMENSIONS.into_iter().filter(|(_, values)| !values.is_empty());
        for (name, own) in &self.options {
            let Some((_, values)) = listable().find(|(known, _)| known == name) else {
                let nearest = nearest(name, listable().map(|(known, _)| known)).unwrap_or_default();
                return Err(format!("has the unknown option `{name}`; did you mean `{nearest}`?"));
            };
            if let Some(value) = own.keys().find(|value| *value != AUTO && !values.contains(&value.as_str()))
            {
                return Err(format!("has `{value}` for {name}; use {} or {AUTO}", values.join(", ")));
            }
            if !self.defaults.get(name).is_some_and(|value| own.contains_key(value)) {
                return Err(format!("needs one of its values for {name} under `defaults`"));
            }
        }
        Ok(())
    }

    fn placeholders(&self) -> impl Iterator<Item = &str> {
        let optional = self.options.values().flat_map(BTreeMap::values).flatten();
        let words = self.command.iter().chain(&self.extra_args).chain(self.env.values()).chain(optional);
        words
            .flat_map(|word| PLACEHOLDER.captures_iter(word))
            .filter_map(|found| Some(found.get(1)?.as_str()))
    }

    pub(crate) fn uses(&self, placeholder: &str) -> bool {
        self.placeholders().any(|name| name == placeholder)
    }

    /// Whether it is a setting that the runtime gets through the placeholder of that name.
    pub(crate) fn is_stamped(&self, name: &str) -> bool {
        (name == "slots" || Settings::DIMENSIONS.iter().any(|(known, _)| *known == name)) && self.uses(name)
    }

    /// What it cannot honour of the setting `name`, which has `values`.
    pub(crate) fn lacks(&self, name: &str, values: &[&str]) -> Vec<String> {
        match self.options.get(name) {
            Some(own) => {
                let lacked = values.iter().filter(|value| !own.contains_key(**value));
                lacked.map(|value| format!("{name}={value}")).collect()
            }
            None if self.uses(if name == "gpus" { "gpu_count" } else { name }) => Vec::new(),
            None => vec![name.to_owned()],
        }
    }

    /// The arguments of each option at its asked or default value, and those values.
    pub(crate) fn options_for(&self, asked: &Settings) -> (Vec<&String>, BTreeMap<String, String>) {
        let mut values = self.defaults.clone();
        values.extend(asked.asked().map(|(name, value)| (name.to_owned(), value)));
        values.retain(|name, _| self.options.contains_key(name));
        let arguments = values.iter().filter_map(|(name, value)| self.options[name].get(value));
        (arguments.flatten().collect(), values)
    }

    pub(crate) fn uses_gpu_of(&self, hardware: &Hardware) -> bool {
        hardware.inference_gpus().any(|gpu| self.gpus.contains(&gpu.vendor))
    }

    /// Changes with whatever changes how the server runs, so that its results go stale. Values in `env` may
    /// be secret, and are hashed with the rest.
    pub(crate) fn fingerprint(&self, container: Option<&Container>) -> String {
        let Self { command, extra_args, env, options, defaults, request, batch, .. } = self;
        let engine_args = container.map(|container| &container.args);
        let all = serde_json::json!([
            command[1..],
            extra_args,
            env,
            options,
            defaults,
            request,
            batch,
            engine_args
        ]);
        Sha256::of(all.to_string()).short()[..6].to_owned()
    }
}

/// In one pass, so that braces in a path stay as they are.
pub(super) fn fill(word: &str, values: &BTreeMap<&str, String>) -> String {
    PLACEHOLDER
        .replace_all(word, |found: &Captures| values.get(&found[1]).cloned().unwrap_or_default())
        .into()
}
