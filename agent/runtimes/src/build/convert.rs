//! Turns a maker's safetensors into a GGUF file, with Ollama's converter.

use super::TIME_FOR_A_STEP;
use crate::Error;
use crate::files::read_if_present;
use crate::ollama::{self, Store, WEIGHTS};
use crate::pins::Pin;
use crate::program::Source;
use crate::server::MODEL_NAME;
use llmfleet_common::{Hardware, OLLAMA, Sha256};
use llmfleet_files::replace;
use serde_json::{Map, Value, json};
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

const TOKENIZER_CONFIG: &str = "tokenizer_config.json";
const CHAT_TEMPLATE: &str = "chat_template.jinja";

/// The maker's files by their names in the repository.
pub(super) type MakerFiles = BTreeMap<String, PathBuf>;

/// The built-in pin for a CPU, whatever serves on this machine: Ollama 0.34.1 dropped its converter.
pub(crate) fn converter_source() -> Result<Source, Error> {
    Ok(Source::Pinned(Pin::for_machine(OLLAMA, &Hardware::default())?.clone()))
}

/// Returns a file under `work`.
pub(super) async fn convert(
    program: &Path,
    mut files: MakerFiles,
    adds_bos: bool,
    work: &Path,
) -> Result<PathBuf, Error> {
    let config = work.join(TOKENIZER_CONFIG);
    replace(&config, tokenizer_config(&files, adds_bos)?)?;
    files.insert(TOKENIZER_CONFIG.to_owned(), config);

    let store = Store { folder: work.join("store") };
    let mut digests = Map::new();
    for (name, file) in files {
        // The converter finds a blob by this name and never checks it, so nothing is hashed again.
        let label = Sha256::of(&name);
        store.link(WEIGHTS, &file, &label)?;
        digests.insert(name, format!("sha256:{label}").into());
    }
    let service = ollama::serve(program, &store, &[], &work.join("ollama.log"), TIME_FOR_A_STEP).await?;
    service.post("/api/create", &json!({"model": MODEL_NAME, "files": digests, "stream": false})).await?;
    let converted = store.manifests().find_map(|manifest| manifest.layer(WEIGHTS)?.sha256());
    let converted = converted.ok_or_else(|| service.failure("it wrote no model"))?;
    service.stop().await;
    Ok(store.blob(&converted))
}

/// The converter looks for the chat template and the first token only here, where newer models lack them.
fn tokenizer_config(files: &MakerFiles, adds_bos: bool) -> Result<String, Error> {
    let read = |name| files.get(name).map_or(Ok(None), |file| read_if_present(file));
    let mut config: Map<String, Value> =
        serde_json::from_str(read(TOKENIZER_CONFIG)?.as_deref().unwrap_or("{}"))
            .map_err(|cause| Error::Unbuildable(format!("its {TOKENIZER_CONFIG} is not valid ({cause})")))?;
    config.insert("add_bos_token".into(), adds_bos.into());
    config.extend(read(CHAT_TEMPLATE)?.map(|template| ("chat_template".to_owned(), template.into())));
    Ok(Value::from(config).to_string())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_pinned_ollama_still_has_its_converter() {
        let Ok(Source::Pinned(pin)) = converter_source() else { panic!("it is pinned") };
        let version: Vec<u32> = pin.version.split('.').map(|part| part.parse().unwrap()).collect();
        assert!(version < vec![0, 34, 1], "give the converter a pin of its own");
    }

    #[test]
    fn a_template_in_a_file_of_its_own_reaches_the_converter() {
        let folder = tempfile::tempdir().unwrap();
        let files = [(TOKENIZER_CONFIG, r#"{"eos_token":"</s>"}"#), (CHAT_TEMPLATE, "{{ messages }}")].map(
            |(name, text)| {
                replace(&folder.path().join(name), text).unwrap();
                (name.to_owned(), folder.path().join(name))
            },
        );
        assert_eq!(
            tokenizer_config(&files.into(), true).unwrap(),
            r#"{"eos_token":"</s>","add_bos_token":true,"chat_template":"{{ messages }}"}"#
        );
    }
}
