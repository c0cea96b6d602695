//! What a folder of safetensors says about its model.

use llmfleet_artifacts::LocalWeights;
use serde_json::Value;
use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

const CONFIG: &str = "config.json";

pub(super) struct ModelFolder {
    pub path: PathBuf,
    /// Null where it cannot be read, which the server will have its own words for.
    pub config: Value,
}

impl ModelFolder {
    /// `None` for GGUF weights.
    pub(super) fn of(weights: &LocalWeights) -> Option<Self> {
        let configs = weights.files.iter().filter(|file| file.ends_with(CONFIG));
        let path = configs.min_by_key(|file| file.components().count())?.parent()?.to_owned();
        Some(Self { config: json_in(&path, CONFIG), path })
    }

    pub(super) fn chat_template(&self) -> Option<String> {
        let in_config =
            || Some(json_in(&self.path, "tokenizer_config.json")["chat_template"].as_str()?.to_owned());
        fs::read_to_string(self.path.join("chat_template.jinja")).ok().or_else(in_config)
    }

    /// The ids of the tokens that end an answer.
    pub(super) fn end_tokens(&self) -> BTreeSet<u64> {
        let generation = json_in(&self.path, "generation_config.json");
        let stated =
            [&self.config, &self.config["text_config"], &generation].map(|part| &part["eos_token_id"]);
        let ids = stated
            .into_iter()
            .flat_map(|ids| ids.as_array().map_or(std::slice::from_ref(ids), Vec::as_slice));
        ids.filter_map(Value::as_u64).collect()
    }
}

fn json_in(folder: &Path, name: &str) -> Value {
    let text = fs::read_to_string(folder.join(name)).unwrap_or_default();
    serde_json::from_str(text.trim_start_matches('\u{feff}')).unwrap_or_default()
}
