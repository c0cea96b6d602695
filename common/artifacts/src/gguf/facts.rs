//! What a header says about the memory that a model needs.

use super::{Header, Value};
use llmfleet_common::ModelFacts;

pub(crate) const F16_BYTES: u64 = 2;
pub(crate) const MAX_LAYERS: u64 = 4096;

impl Header {
    pub fn facts(&self) -> ModelFacts {
        let context = self.model_integer("context_length").filter(|tokens| *tokens > 0);
        ModelFacts {
            architecture: self.architecture().map(str::to_owned),
            quant: self.quant().map(str::to_owned),
            context_length: context.and_then(|tokens| tokens.try_into().ok()),
            weight_bytes: self.file_bytes,
            kv_bytes_per_token: self.kv_bytes_per_token(),
            only_embeds: self.model_integer("pooling_type").is_some_and(|pooling| pooling > 0),
        }
    }

    /// A key below the architecture's name: `expert_count` reads `llama.expert_count`.
    pub fn model_integer(&self, key: &str) -> Option<u64> {
        self.model_value(key)?.as_integer()
    }

    fn model_value(&self, key: &str) -> Option<&Value> {
        self.metadata.get(&format!("{}.{key}", self.architecture()?))
    }

    /// A key that has one value for all layers, or one for each.
    fn of_layer(&self, key: &str, layer: u64) -> Option<u64> {
        match self.model_value(key)? {
            Value::Array(values) => values.get(layer as usize)?.as_integer(),
            value => value.as_integer(),
        }
    }

    fn kv_bytes_per_token(&self) -> Option<u64> {
        let mut layers = self.model_integer("block_count").filter(|layers| *layers <= MAX_LAYERS)?;
        // The last layers may borrow another's cache, or only draft tokens.
        for key in ["attention.shared_kv_layers", "nextn_predict_layers"] {
            layers = layers.saturating_sub(self.model_integer(key).unwrap_or(0));
        }
        let add = |sum: u64, layer| match self.attends_to_everything(layer)? {
            true => sum.checked_add(self.cached_values(layer)?),
            false => Some(sum),
        };
        (0..layers).try_fold(0, add)?.checked_mul(F16_BYTES)
    }

    /// `None` where some layers have a window and nothing says which.
    fn attends_to_everything(&self, layer: u64) -> Option<bool> {
        const PATTERN: &str = "attention.sliding_window_pattern";
        if let Some(Value::Array(_)) = self.model_value(PATTERN) {
            return Some(self.of_layer(PATTERN, layer)? == 0);
        }
        let has_window = self.model_integer("attention.sliding_window").is_some_and(|window| window > 0);
        let stated = self.model_integer("full_attention_interval").or_else(|| self.model_integer(PATTERN));
        // These periods are built into llama.cpp, and older files do not state them.
        let period = match (stated, self.architecture()?) {
            (Some(period), _) => period,
            (None, "llama4" | "qwen3next") => 4,
            _ if !has_window => 1,
            (None, "gemma2" | "gpt-oss" | "gptoss") => 2,
            (None, "cohere2" | "exaone4" | "olmo2") => 4,
            (None, "gemma3") => 6,
            _ => return None,
        };
        Some((layer + 1).is_multiple_of(period))
    }

    /// The keys and values that one token adds to a layer. A recurrent layer has no heads.
    fn cached_values(&self, layer: u64) -> Option<u64> {
        let heads = self.of_layer("attention.head_count", layer)?;
        let kv_heads = self.of_layer("attention.head_count_kv", layer).unwrap_or(heads);
        if heads == 0 || kv_heads == 0 {
            return Some(0);
        }
        let size =
            |key| self.model_integer(key).or_else(|| Some(self.model_integer("embedding_length")? / heads));
        // Latent attention derives its values from the cached keys.
        let is_latent = self.model_value("attention.key_length_mla").is_some();
        let value_size = if is_latent { 0 } else { size("attention.value_length")? };
        size("attention.key_length")?.checked_add(value_size)?.checked_mul(kv_heads)
    }
}
