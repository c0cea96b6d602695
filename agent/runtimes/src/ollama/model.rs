//! Puts a GGUF file into our store as a model with the right chat template.

use super::store::{Store, TEMPLATE, WEIGHTS};
use super::template::ChatTemplate;
use crate::Error;
use crate::vocabulary::Vocabulary;
use llmfleet_common::Sha256;
use serde_json::json;
use std::path::Path;

pub(super) struct Model {
    pub context_length: Option<u32>,
    /// That of the file's own template where it has one, so it equals llama.cpp's.
    pub chat_template_sha256: Option<Sha256>,
}

pub(super) fn add(store: &Store, file: &Path, sha256: &Sha256) -> Result<Model, Error> {
    let vocabulary = Vocabulary::read(file)?;
    let header = &vocabulary.header;
    let jinja = header.text("tokenizer.chat_template").filter(|template| !template.trim().is_empty());
    let own_config =
        json!({"model_format": "gguf", "model_family": header.architecture()}).to_string().into();
    let (config, template) = match jinja {
        Some(jinja) => (own_config, Some(translate(jinja, &vocabulary)?.into_bytes())),
        None => from_its_tag(file, sha256).unwrap_or((own_config, None)),
    };
    let mut layers = vec![store.link(WEIGHTS, file, sha256)?];
    layers.extend(template.as_ref().map(|template| store.write(TEMPLATE, template)).transpose()?);
    store.add_model(&config, &layers)?;
    Ok(Model {
        context_length: header.facts().context_length,
        chat_template_sha256: jinja.map(Sha256::of).or(template.map(Sha256::of)),
    })
}

fn translate(jinja: &str, vocabulary: &Vocabulary) -> Result<String, Error> {
    let header = &vocabulary.header;
    // Where the file is silent, these are the chat models' tokenizers for which llama.cpp adds it.
    let by_default = header.text("tokenizer.ggml.model") == Some("llama")
        || matches!(
            header.text("tokenizer.ggml.pre"),
            Some("llama3" | "llama-v3" | "llama-bpe" | "tekken" | "pixtral" | "falcon3" | "lfm2")
        );
    let adds_bos = header.integer("tokenizer.ggml.add_bos_token").map_or(by_default, |flag| flag != 0);
    let template = ChatTemplate {
        jinja,
        bos_token: vocabulary.special_token("bos").unwrap_or_default(),
        eos_token: vocabulary.special_token("eos").unwrap_or_default(),
        adds_bos,
    };
    template
        .to_go()
        .map_err(|cause| Error::NotForOllama(format!("its chat template cannot be translated ({cause})")))
}

/// The configuration, which may name one of Ollama's renderers, and the template of a tag that uses `file`.
fn from_its_tag(file: &Path, sha256: &Sha256) -> Option<(Vec<u8>, Option<Vec<u8>>)> {
    let theirs = Store::around(&file.canonicalize().ok()?)?;
    let mut manifests = theirs.manifests();
    let tag = manifests
        .find(|tag| tag.layer(WEIGHTS).is_some_and(|layer| layer.sha256().as_ref() == Some(sha256)))?;
    Some((theirs.read(&tag.config)?, tag.layer(TEMPLATE).and_then(|layer| theirs.read(layer))))
}

#[cfg(test)]
mod tests {
    use super::*;
    use llmfleet_artifacts::gguf::TinyGguf;

    #[test]
    fn a_file_from_a_users_store_is_linked_and_keeps_the_template_of_its_tag() {
        let folder = tempfile::tempdir().unwrap();
        let [theirs, ours] = ["theirs", "ours"].map(|name| Store { folder: folder.path().join(name) });
        let weights = theirs.write(WEIGHTS, &TinyGguf::default().bytes()).unwrap();
        let sha256 = weights.sha256().unwrap();
        let layers = [weights, theirs.write(TEMPLATE, b"[{{ .Prompt }}]").unwrap()];
        theirs.add_model(br#"{"renderer":"own"}"#, &layers).unwrap();

        let model = add(&ours, &theirs.blob(&sha256), &sha256).unwrap();

        assert_eq!(model.chat_template_sha256, Some(Sha256::of("[{{ .Prompt }}]")));
        assert_eq!(ours.blob(&sha256).read_link().unwrap(), theirs.blob(&sha256));
        assert_eq!(ours.read(&ours.manifests().next().unwrap().config).unwrap(), br#"{"renderer":"own"}"#);
    }
}
