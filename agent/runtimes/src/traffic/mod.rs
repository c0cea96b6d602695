//! The bytes that decoding one token reads, which memory bandwidth limits.

mod gguf;
mod safetensors;

pub(crate) use gguf::{is_expert, joined_header, layer_of};

/// KV caches are sized at f16.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct Traffic {
    /// The tensors that a token uses, and the state of recurrent layers.
    fixed_bytes: u64,
    /// What a token of context adds to the layers that attend to all of it.
    kv_bytes: u64,
    /// The same for the layers that attend to the last `window` tokens.
    windowed_kv_bytes: u64,
    window: u64,
    /// The checkpoint brings scales for its cache, with which a runtime may quantize it unasked.
    has_cache_scales: bool,
}

impl Traffic {
    pub(crate) fn bytes_per_token(&self, depth: u32, kv_type: &str) -> Option<u64> {
        let kv_type = if kv_type == "auto" && !self.has_cache_scales { "f16" } else { kv_type };
        let depth = u64::from(depth);
        let windowed = self.windowed_kv_bytes.checked_mul(depth.min(self.window))?;
        let cache = self.kv_bytes.checked_mul(depth)?.checked_add(windowed)?;
        self.fixed_bytes.checked_add(cache_bytes(cache, kv_type)?)
    }
}

/// The size at `kv_type` of a cache that has `f16_bytes` at f16.
pub(crate) fn cache_bytes(f16_bytes: u64, kv_type: &str) -> Option<u64> {
    let bytes_per_32_values = match kv_type {
        "f16" => 64,
        "q8_0" => 34,
        "fp8" => 32,
        "q4_0" => 18,
        _ => return None,
    };
    Some(f16_bytes.checked_mul(bytes_per_32_values)? / 64)
}

/// The share of the experts' bytes that one token is routed to.
fn active_share(bytes: u64, used: Option<u64>, experts: Option<u64>) -> Option<u64> {
    if bytes == 0 { Some(0) } else { bytes.checked_div(experts?)?.checked_mul(used?) }
}
