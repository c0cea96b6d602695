//! A token's traffic, from safetensors headers and `config.json`.

use super::{Traffic, active_share};
use serde_json::{Map, Value};
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

/// The format's own limit.
const MAX_HEADER_BYTES: u64 = 100_000_000;
/// Parts of a tensor's name that mark what sees, hears or drafts.
const OTHER_MODELS: [&str; 6] = ["vision", "visual", "audio", "multi_modal", "mtp.", "rotary_emb"];
const LOOKUP_TABLES: [&str; 4] = ["embed_tokens", "embeddings.", "wte.", "wpe."];
const EXPERTS: [&str; 3] = [".experts.", ".switch_mlp.", ".switch_glu."];
const EXPERT_COUNTS: [&str; 3] = ["num_experts", "num_local_experts", "n_routed_experts"];
/// Caches that are shared, chunked, sparse or recurrent in ways that are not sized here.
const UNSIZED_CACHES: [&str; 6] = [
    "num_kv_shared_layers",
    "attention_chunk_size",
    "index_topk",
    "global_head_dim",
    "ssm_state_size",
    "mamba_d_state",
];

impl Traffic {
    /// `kv_bytes` is what a token adds to the layers whose cache grows.
    pub(crate) fn of_safetensors(files: &[PathBuf], config: &Value, kv_bytes: u64) -> Option<Self> {
        let mut tensors = Vec::new();
        for file in files.iter().filter(|file| file.extension().is_some_and(|end| end == "safetensors")) {
            tensors.extend(tensors_in(file)?);
        }
        Self::of_tensors(&tensors, config, kv_bytes)
    }

    fn of_tensors(tensors: &[(String, u64)], config: &Value, kv_bytes: u64) -> Option<Self> {
        let language = config.get("text_config").unwrap_or(config);
        let number = |key| language[key].as_u64().filter(|number| *number > 0);
        if UNSIZED_CACHES.into_iter().any(|key| number(key).is_some()) {
            return None;
        }
        let layers = number("num_hidden_layers")?;
        let has = |name: &str, parts: &[&str]| parts.iter().any(|part| name.contains(part));
        let is_tied = !tensors.iter().any(|(name, _)| name.contains("lm_head."));
        let is_read = |name: &str| {
            let layer =
                name.split_once("layers.").and_then(|(_, rest)| rest.split('.').next()?.parse::<u64>().ok());
            (is_tied || !has(name, &LOOKUP_TABLES))
                && !has(name, &OTHER_MODELS)
                && layer.is_none_or(|layer| layer < layers)
        };
        let bytes = |routed: bool| {
            let mut read = tensors.iter().filter(|(name, _)| is_read(name) && has(name, &EXPERTS) == routed);
            read.try_fold(0u64, |sum, (_, bytes)| sum.checked_add(*bytes))
        };
        let all_experts = EXPERT_COUNTS.into_iter().find_map(number);
        let routed =
            Some(bytes(true)?).filter(|&routed| routed > 0 || all_experts.is_none_or(|all| all == 1))?;
        let experts = active_share(routed, number("num_experts_per_tok"), all_experts)?;

        let of_type = |kind: &str| {
            language["layer_types"]
                .as_array()
                .map(|types| types.iter().filter(|own| *own == kind).count() as u64)
        };
        let product =
            |factors: &[Option<u64>]| factors.iter().try_fold(1u64, |all, &factor| all.checked_mul(factor?));
        let window = number("sliding_window").filter(|_| language["use_sliding_window"] != false);
        let windowed_kv_bytes = match window {
            Some(_) => {
                product(&[kv_bytes.checked_div(of_type("full_attention")?), of_type("sliding_attention")])?
            }
            None => 0,
        };
        // The state of a linear-attention layer is kept in f32.
        let state = match number("linear_num_value_heads") {
            None => 0,
            heads => {
                let size = [number("linear_key_head_dim"), number("linear_value_head_dim")];
                product(&[of_type("linear_attention"), heads, size[0], size[1], Some(4)])?
            }
        };
        Some(Self {
            fixed_bytes: bytes(false)?.checked_add(experts)?.checked_add(state)?,
            kv_bytes,
            windowed_kv_bytes,
            window: window.unwrap_or(0),
            has_cache_scales: tensors.iter().any(|(name, _)| name.ends_with("k_scale")),
        })
    }
}

/// Each tensor's name and bytes.
fn tensors_in(path: &Path) -> Option<Vec<(String, u64)>> {
    let mut file = File::open(path).ok()?;
    let mut length = [0; 8];
    file.read_exact(&mut length).ok()?;
    let mut header = Vec::new();
    file.take(u64::from_le_bytes(length).min(MAX_HEADER_BYTES)).read_to_end(&mut header).ok()?;
    let header: Map<String, Value> = serde_json::from_slice(&header).ok()?;
    let tensors = header.into_iter().filter(|(name, _)| name != "__metadata__");
    let sized = |(name, tensor): (String, Value)| {
        let offset = |end: usize| tensor["data_offsets"][end].as_u64();
        Some((name, offset(1)?.checked_sub(offset(0)?)?))
    };
    tensors.map(sized).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    fn bytes(more: &[(&str, u64)], config: Value, kv_type: &str) -> Option<u64> {
        let base = [
            ("model.embed_tokens.weight", 1000),
            ("model.layers.0.self_attn.k_proj.weight", 100),
            ("model.layers.2.eh_proj.weight", 7),
            ("visual.blocks.0.weight", 7),
        ];
        let tensors: Vec<_> =
            base.iter().chain(more).map(|&(name, bytes)| (name.to_owned(), bytes)).collect();
        Traffic::of_tensors(&tensors, &config, 64)?.bytes_per_token(10, kv_type)
    }

    #[test]
    fn only_what_a_token_uses_is_counted() {
        let dense = || json!({"num_hidden_layers": 2});
        assert_eq!(bytes(&[], dense(), "auto"), Some(1740));
        assert_eq!(bytes(&[("lm_head.weight", 500)], dense(), "fp8"), Some(920));
        let moe = || json!({"num_hidden_layers": 2, "num_experts": 8, "num_experts_per_tok": 2});
        assert_eq!(bytes(&[("model.layers.1.mlp.experts.3.weight", 800)], moe(), "f16"), Some(1940));
        assert_eq!(bytes(&[], moe(), "f16"), None, "its experts have names that are not known");
        assert_eq!(bytes(&[("model.layers.0.self_attn.k_proj.k_scale", 4)], dense(), "auto"), None);
    }

    #[test]
    fn a_header_that_is_cut_or_absurd_gives_nothing() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let read = |length: u64, header: &str| {
            std::fs::write(&file, [&length.to_le_bytes(), header.as_bytes()].concat()).unwrap();
            tensors_in(file.path())
        };
        let header = r#"{"__metadata__":{},"w":{"data_offsets":[8,20]}}"#;
        assert_eq!(read(header.len() as u64, header), Some(vec![("w".into(), 12)]));
        assert_eq!((read(9, header), read(u64::MAX, "{")), (None, None));
    }
}
