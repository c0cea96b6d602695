//! The registry file as it is written: llm-bench's fields, and ours.

use crate::fields::{Fields, Hints, hint_for};
use crate::prices::PriceEntry;
use crate::problem::{Fault, Findings, Text};
use crate::settings::SETTING_NAMES;
use serde::{Deserialize, de::IgnoredAny};
use serde_saphyr::Spanned;
use std::collections::BTreeMap;

#[derive(Deserialize)]
pub(crate) struct RegistryFile {
    pub(crate) defaults: Option<BTreeMap<String, Option<String>>>,
    pub(crate) models: Option<Spanned<Vec<Fields<ModelEntry>>>>,
}

#[derive(Deserialize)]
pub(crate) struct ModelEntry {
    pub(crate) id: Option<Text>,
    pub(crate) family: Option<String>,
    pub(crate) company: Option<Text>,
    pub(crate) launch_date: Option<Text>,
    pub(crate) architecture: Option<Text>,
    pub(crate) params_total_b: Option<Text>,
    pub(crate) params_active_b: Option<Text>,
    pub(crate) notes: Option<String>,
    pub(crate) variants: Option<Vec<Fields<VariantEntry>>>,
}

#[derive(Deserialize)]
pub(crate) struct VariantEntry {
    pub(crate) key: Option<Text>,
    pub(crate) fmt: Option<Text>,
    pub(crate) quant: Option<Text>,
    pub(crate) tier: Option<Text>,
    pub(crate) path: Option<Text>,
    pub(crate) download: Option<Fields<Download>>,
    pub(crate) url: Option<Text>,
    pub(crate) ollama: Option<Text>,
    pub(crate) build: Option<Fields<Build>>,
    pub(crate) endpoint: Option<Fields<EndpointEntry>>,
    pub(crate) price: Option<Fields<PriceEntry>>,
    pub(crate) sha256: Option<Text>,
    pub(crate) runtime: Option<Text>,
    pub(crate) catalogue: Option<Spanned<bool>>,
    pub(crate) approx_size_gb: Option<Text>,
    pub(crate) params_total_b: Option<Text>,
    pub(crate) params_active_b: Option<Text>,
    pub(crate) notes: Option<String>,
    pub(crate) backend: Option<Text>,
    pub(crate) artifact_type: Option<Text>,
    pub(crate) api_model: Option<Text>,
    pub(crate) api_key_env: Option<Text>,
    pub(crate) generation_mode: Option<Text>,
    #[serde(rename = "capabilities")]
    _capabilities: Option<IgnoredAny>,
    #[serde(rename = "tokenizer")]
    _tokenizer: Option<IgnoredAny>,
    #[serde(rename = "runtime_root")]
    _runtime_root: Option<IgnoredAny>,
}

#[derive(Deserialize)]
pub(crate) struct Download {
    pub(crate) repo: Option<Text>,
    pub(crate) pattern: Option<Text>,
    pub(crate) revision: Option<Text>,
}

#[derive(Deserialize)]
pub(crate) struct Build {
    pub(crate) repo: Option<Text>,
    pub(crate) revision: Option<Text>,
}

#[derive(Deserialize)]
pub(crate) struct EndpointEntry {
    pub(crate) url: Option<Text>,
    pub(crate) model: Option<Text>,
    pub(crate) key_env: Option<Text>,
    pub(crate) provider: Option<Text>,
    pub(crate) api_version: Option<Text>,
    pub(crate) region: Option<Text>,
    pub(crate) params: Option<serde_json::Map<String, serde_json::Value>>,
    pub(crate) headers: Option<BTreeMap<String, String>>,
    pub(crate) header_env: Option<BTreeMap<String, String>>,
    pub(crate) ca_file: Option<Text>,
    pub(crate) proxy: Option<Text>,
    pub(crate) requests_per_minute: Option<Text>,
    pub(crate) tokens_per_minute: Option<Text>,
}

const NO_KEYS_HERE: (&[&str], &str) =
    (&["api_key", "token"], "keep keys out of the file, and name the variable that holds one in `key_env`");

const FILE_HINTS: Hints = &[(&["id", "variants", "key"], "it belongs in an entry of `models`")];

const MODEL_HINTS: Hints = &[
    (
        &["key", "fmt", "quant", "tier", "path", "download", "url", "ollama", "build", "endpoint", "sha256"],
        "it belongs in an entry of `variants`",
    ),
    (&["runtime", "backend", "catalogue"], "it belongs in an entry of `variants`"),
    (&["revision"], "it belongs under a variant's `download` or `build`"),
];

const VARIANT_HINTS: Hints = &[
    (&["repo", "pattern", "revision"], "it belongs under `download`"),
    (&["commit"], "did you mean `revision`, under `download`?"),
    (&["model", "key_env"], "it belongs under `endpoint`"),
    (&["header_env", "ca_file", "requests_per_minute", "tokens_per_minute"], "it belongs under `endpoint`"),
    (&["format"], "did you mean `fmt`?"),
    (&["quantization"], "did you mean `quant`?"),
    (&["file"], "did you mean `path`?"),
    (&["hash", "sha", "checksum"], "did you mean `sha256`?"),
    (&SETTING_NAMES, "it belongs under a plan's `settings`"),
    NO_KEYS_HERE,
];

const SOURCE_HINTS: Hints = &[
    (&["sha256", "quant"], "it belongs one level up, beside `key`"),
    (&["file", "filename"], "did you mean `pattern`?"),
    (&["commit"], "did you mean `revision`?"),
    NO_KEYS_HERE,
];

const ENDPOINT_HINTS: Hints = &[
    (&["price"], "it belongs one level up, beside `key`"),
    (&["base_url"], "did you mean `url`?"),
    (&["rpm", "rate_limit"], "did you mean `requests_per_minute`?"),
    (&["tpm"], "did you mean `tokens_per_minute`?"),
    NO_KEYS_HERE,
];

pub(crate) fn review_file(file: &Fields<RegistryFile>, findings: &mut Findings) {
    if file.models.is_none() {
        // With no models at all, a strange key means that this is some other kind of file.
        findings.errors.extend(file.refuse_unknown(FILE_HINTS));
    } else {
        review(file, FILE_HINTS, findings);
    }
}

pub(crate) fn review_model(model: &Fields<ModelEntry>, findings: &mut Findings) {
    review(model, MODEL_HINTS, findings);
}

pub(crate) fn review_variant(variant: &Fields<VariantEntry>, findings: &mut Findings) {
    review(variant, VARIANT_HINTS, findings);
    let errors = &mut findings.errors;
    errors.extend(variant.download.iter().flat_map(|fields| fields.refuse_unknown(SOURCE_HINTS)));
    errors.extend(variant.build.iter().flat_map(|fields| fields.refuse_unknown(SOURCE_HINTS)));
    errors.extend(variant.endpoint.iter().flat_map(|fields| fields.refuse_unknown(ENDPOINT_HINTS)));
}

/// llm-bench ignores unknown fields, so its users' own ones (`license`) only warn. A misspelt or misplaced
/// field of ours is an error, since ignoring it would measure something else.
fn review<T>(fields: &Fields<T>, hints: Hints, findings: &mut Findings) {
    for key in fields.unknown().filter(|key| !key.value.starts_with("x-")) {
        let name = key.value.to_lowercase();
        let is_typo_of = |valid: &&str| {
            let slips = if valid.len() > 4 { 2 } else { 1 };
            name.len().abs_diff(valid.len()) <= slips && strsim::osa_distance(&name, valid) <= slips
        };
        if fields.names().iter().any(is_typo_of) || hint_for(hints, &name).is_some() {
            findings.errors.push(fields.refuse(key, hints));
        } else {
            let message =
                format!("unknown field `{0}` is ignored; name it `x-{0}` if it is your own", key.value);
            findings.warnings.push(Fault::new(key.referenced, message));
        }
    }
}
