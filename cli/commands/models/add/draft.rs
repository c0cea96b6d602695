//! A new variant, named after its source.

use llmfleet_common::{Format, Source, Variant};
use llmfleet_registry::{UNKNOWN_QUANT, quant_in, tier_of};

/// Leaves room in a key for the quantization and a number.
const MAX_NAME_LETTERS: usize = 100;

/// `quant` overrides what the source's name says.
pub(crate) fn variant(source: Source, quant: Option<String>) -> Variant {
    let last_part = |path: &str| path.rsplit('/').next().unwrap_or(path).to_owned();
    let name = match &source {
        Source::File { path } => last_part(&path.to_string_lossy()),
        Source::Url { url } => last_part(url.split('?').next().unwrap_or(url)),
        Source::Hub { repo, .. } | Source::Build { repo, .. } => last_part(repo),
        Source::Ollama { tag } => last_part(tag.trim_end_matches(":latest")),
        Source::Endpoint(endpoint) => last_part(&endpoint.model),
    };
    let (format, spelled_out) = match &source {
        Source::Endpoint(_) => (Format::Api, Some("hosted".to_owned())),
        Source::Hub { pattern: Some(file), .. } => (Format::Gguf, quant_in(file)),
        _ => (Format::Gguf, quant_in(&name)),
    };
    let quant = quant.or(spelled_out).unwrap_or_else(|| UNKNOWN_QUANT.to_owned());
    let model = model_name(&name, &quant);
    let mut variant = Variant {
        key: String::new(),
        model_id: String::new(),
        family: String::new(),
        architecture: None,
        params_total_b: None,
        params_active_b: None,
        format,
        runtime: None,
        tier: if format == Format::Api { "hosted" } else { tier_of(&quant) }.to_owned(),
        quant,
        approx_size_gb: None,
        notes: None,
        source,
        sha256: None,
        company: None,
        launch_date: None,
        price: None,
    };
    rename(&mut variant, &model);
    variant
}

/// Sets the model's id, and the key and family that follow from it.
pub(super) fn rename(variant: &mut Variant, model: &str) {
    let model = slug(model);
    variant.key = match variant.format {
        Format::Api => format!("{model}-api"),
        _ if variant.quant == UNKNOWN_QUANT => model.clone(),
        _ => format!("{model}-{}", slug(&variant.quant)),
    };
    let family =
        model.split(|letter: char| !letter.is_ascii_alphabetic()).next().filter(|word| word.len() > 1);
    variant.family = family.unwrap_or(&model).to_owned();
    variant.model_id = model;
}

/// `qwen3-8b` for `Qwen3-8B-Q4_K_M-00001-of-00002.gguf` or `Qwen3-8B-GGUF`.
fn model_name(name: &str, quant: &str) -> String {
    let name = without_shard(name);
    let name = name.trim_end_matches("-gguf").trim_end_matches("_gguf");
    match name.rsplit_once(&quant.to_lowercase()) {
        Some((before, after)) if before.ends_with(['-', '.', '_', ':']) => {
            format!("{}{after}", &before[..before.len() - 1])
        }
        _ => name.to_owned(),
    }
}

/// A file's name in lower case, without `.gguf` and `-00001-of-00002`.
pub(super) fn without_shard(name: &str) -> String {
    let name = name.to_lowercase();
    let stem = name.strip_suffix(".gguf").unwrap_or(&name);
    let is_number = |text: &str| text.len() == 5 && text.bytes().all(|digit| digit.is_ascii_digit());
    match stem.rsplitn(4, '-').collect::<Vec<_>>()[..] {
        [count, "of", number, model] if is_number(count) && is_number(number) => model.to_owned(),
        _ => stem.to_owned(),
    }
}

/// A name that needs no quotes in a shell.
fn slug(name: &str) -> String {
    let name: String = name.to_lowercase().chars().take(MAX_NAME_LETTERS).collect();
    let words = name.split(|letter: char| !letter.is_alphanumeric() && !"._".contains(letter));
    let slug = words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join("-");
    Some(slug.trim_matches(['.', '-'])).filter(|slug| !slug.is_empty()).unwrap_or("model").to_owned()
}

/// To the megabyte, and never 0, which means unknown.
pub(super) fn gigabytes(bytes: u64) -> f64 {
    (bytes as f64 / 1e6).round().max(1.0) / 1e3
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_is_the_model_and_its_quantization() {
        let file = |name: &str| Source::File { path: format!("/m/{name}").into() };
        for (source, model, key) in [
            (file("Qwen3-8B-UD-Q4_K_XL-00001-of-00002.gguf"), "qwen3-8b", "qwen3-8b-ud-q4_k_xl"),
            (file("mistral-7b.Q8_0.GGUF"), "mistral-7b", "mistral-7b-q8_0"),
            (file("My model (2).gguf"), "my-model-2", "my-model-2"),
            (file(".gguf"), "model", "model"),
            (
                Source::Ollama { tag: "llama3.2:3b-instruct-fp16".into() },
                "llama3.2-3b-instruct",
                "llama3.2-3b-instruct-fp16",
            ),
        ] {
            let variant = variant(source, None);
            assert_eq!((&*variant.model_id, &*variant.key), (model, key));
        }
    }
}
