//! A token's traffic, from GGUF headers.

use super::{Traffic, active_share};
use llmfleet_artifacts::gguf::{Header, Tensor};
use std::path::PathBuf;

const F16_BYTES: u64 = 2;
const F32_BYTES: u64 = 4;
/// A token reads one row of these.
const LOOKUP_TABLES: [&str; 3] = ["token_embd.", "per_layer_token_embd.", "position_embd."];
/// Ollama keeps the parts that see, hear and draft in the same file.
const OTHER_MODELS: [&str; 4] = ["v.", "a.", "mm.", "mtp."];
/// Caches that are shared, chunked, sparse or compressed, which the header does not size.
const UNSIZED_CACHES: [&str; 4] =
    ["attention.shared_kv_layers", "attention.chunk_size", "attention.indexer.top_k", "wkv.head_size"];

/// The first shard's header, with the tensors of all.
pub(crate) fn joined_header(files: &[PathBuf]) -> Option<Header> {
    let (first, others) = files.split_first()?;
    others.iter().try_fold(Header::read(first).ok()?, |mut header, file| {
        header.tensors.extend(Header::read(file).ok()?.tensors);
        Some(header)
    })
}

pub(crate) fn layer_of(tensor: &Tensor) -> Option<u64> {
    tensor.name.strip_prefix("blk.")?.split('.').next()?.parse().ok()
}

pub(crate) fn is_expert(tensor: &Tensor) -> bool {
    tensor.name.contains("_exps")
}

impl Traffic {
    pub(crate) fn of_gguf(header: &Header) -> Option<Self> {
        let number = |key| header.model_integer(key).filter(|number| *number > 0);
        if UNSIZED_CACHES.into_iter().any(|key| number(key).is_some()) || header.architecture()? == "llama4" {
            return None;
        }
        let layers = number("block_count")?.saturating_sub(number("nextn_predict_layers").unwrap_or(0));
        let is_tied = !header.tensors.iter().any(|tensor| tensor.name == "output.weight");
        let is_read = |tensor: &&Tensor| {
            let is_among = |prefixes: &[&str]| prefixes.iter().any(|prefix| tensor.name.starts_with(prefix));
            let is_output = is_tied && tensor.name == "token_embd.weight";
            (is_output || !is_among(&LOOKUP_TABLES))
                && !is_among(&OTHER_MODELS)
                && layer_of(tensor).is_none_or(|layer| layer < layers)
        };
        let read = || header.tensors.iter().filter(is_read);
        let bytes = |routed: bool| {
            let mut tensors = read().filter(|tensor| is_expert(tensor) == routed);
            tensors.try_fold(0u64, |sum, tensor| sum.checked_add(tensor.bytes?))
        };
        let experts = active_share(bytes(true)?, number("expert_used_count"), number("expert_count"))?;
        let state = match read().filter(|tensor| tensor.name.ends_with(".ssm_conv1d.weight")).count() as u64 {
            0 => 0,
            recurrent => number("ssm.state_size")?
                .checked_mul(number("ssm.inner_size")?)?
                .checked_mul(recurrent * F32_BYTES)?,
        };
        let kv_bytes = header.facts().kv_bytes_per_token?;
        let window = number("attention.sliding_window");
        let windowed_kv_bytes = match window {
            None => 0,
            Some(_) => {
                let is_cached = |tensor: &&Tensor| {
                    [".attn_k.weight", ".attn_v.weight"].iter().any(|end| tensor.name.ends_with(end))
                };
                let mut cached = read().filter(is_cached);
                let values = cached.try_fold(0u64, |sum, tensor| sum.checked_add(*tensor.shape.get(1)?))?;
                values.checked_mul(F16_BYTES)?.checked_sub(kv_bytes)?
            }
        };
        let fixed_bytes = bytes(false)?.checked_add(experts)?.checked_add(state)?;
        Some(Self {
            fixed_bytes,
            kv_bytes,
            windowed_kv_bytes,
            window: window.unwrap_or(0),
            has_cache_scales: false,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{GB, moe_header};
    use llmfleet_artifacts::gguf::Value;

    fn bytes(header: &Header, depth: u32, kv_type: &str) -> Option<u64> {
        Traffic::of_gguf(header)?.bytes_per_token(depth, kv_type)
    }

    #[test]
    fn a_token_reads_its_experts_the_output_layer_and_the_cache() {
        let mut header = moe_header();
        assert_eq!(bytes(&header, 0, "f16"), Some(21 * GB));
        assert_eq!(bytes(&header, 100, "f16"), Some(21 * GB + 512_000));
        assert_eq!(bytes(&header, 100, "q8_0"), Some(21 * GB + 272_000));
        header.tensors.retain(|tensor| tensor.name != "output.weight");
        assert_eq!(bytes(&header, 0, "f16"), Some(21 * GB), "a tied table is the output layer");
        header.metadata.remove("moe.expert_used_count");
        assert_eq!(bytes(&header, 0, "f16"), None);
    }

    #[test]
    fn a_windowed_layer_reads_its_window_only() {
        let mut header = moe_header();
        header.metadata.insert("moe.attention.sliding_window".into(), Value::Unsigned(10));
        assert_eq!(bytes(&header, 100, "f16"), None, "nothing says which layers slide");
        header.metadata.insert("moe.attention.sliding_window_pattern".into(), Value::Unsigned(5));
        assert_eq!(bytes(&header, 100, "f16"), Some(21 * GB + 512 * (2 * 100 + 8 * 10)));
    }
}
