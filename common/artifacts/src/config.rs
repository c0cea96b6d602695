//! What a Transformers `config.json` says about a model.

use crate::gguf::{self, F16_BYTES, MAX_LAYERS};
use llmfleet_common::ModelFacts;
use serde_json::Value;

/// `tensor_bytes` is the size of the safetensors, and `build` the GGUF type that they are to become.
pub(crate) fn facts(text: &[u8], tensor_bytes: u64, build: Option<&str>) -> Option<ModelFacts> {
    let config = parse(text).filter(Value::is_object)?;
    // A model that also sees or hears describes its language part apart.
    let language = config.get("text_config").filter(|part| part.is_object()).unwrap_or(&config);
    let context = number(language, "max_position_embeddings").or_else(|| number(language, "n_positions"));
    Some(ModelFacts {
        quant: None,
        architecture: config["model_type"].as_str().map(str::to_owned),
        context_length: context.and_then(|tokens| tokens.try_into().ok()),
        weight_bytes: build
            .and_then(|quant| built_bytes(&config, tensor_bytes, quant))
            .unwrap_or(tensor_bytes),
        kv_bytes_per_token: kv_bytes_per_token(language),
        only_embeds: false,
    })
}

/// Python writes `Infinity` and `NaN`, which are not JSON; Mamba models have them.
fn parse(text: &[u8]) -> Option<Value> {
    let text = std::str::from_utf8(text).ok()?.trim_start_matches('\u{feff}');
    serde_json::from_str(
        &text.replace("-Infinity", "null").replace("Infinity", "null").replace("NaN", "null"),
    )
    .ok()
}

fn number(config: &Value, key: &str) -> Option<u64> {
    config[key].as_u64().filter(|number| *number > 0)
}

fn built_bytes(config: &Value, tensor_bytes: u64, quant: &str) -> Option<u64> {
    if config.get("quantization_config").is_some() {
        return None;
    }
    let is_f32 = ["dtype", "torch_dtype"].iter().any(|key| config[key] == "float32");
    let stored_bits = if is_f32 { 32.0 } else { 16.0 };
    Some((tensor_bytes as f64 * gguf::bits_per_weight(quant)? / stored_bits) as u64)
}

fn kv_bytes_per_token(config: &Value) -> Option<u64> {
    let number = |key| number(config, key);
    let values_per_layer = if let Some(latent) = number("kv_lora_rank") {
        latent.checked_add(number("qk_rope_head_dim").unwrap_or(0))?
    } else {
        let heads = number("num_attention_heads")?;
        let kv_heads =
            number("num_global_key_value_heads").or(number("num_key_value_heads")).unwrap_or(heads);
        let head_size = number("global_head_dim").or(number("head_dim"));
        kv_heads.checked_mul(head_size.or(number("hidden_size").map(|size| size / heads))?)?.checked_mul(2)?
    };
    growing_layers(config)?.checked_mul(values_per_layer)?.checked_mul(F16_BYTES)
}

/// The layers that attend to the whole context and keep a cache of their own.
fn growing_layers(config: &Value) -> Option<u64> {
    let layers = number(config, "num_hidden_layers").filter(|layers| *layers <= MAX_LAYERS)?;
    let layers = layers.saturating_sub(number(config, "num_kv_shared_layers").unwrap_or(0));
    if let Some(types) = config["layer_types"].as_array() {
        let is_full = |kind: &&Value| *kind == "full_attention" || *kind == "attention";
        return Some(types.iter().take(layers as usize).filter(is_full).count() as u64);
    }
    if let Some(pattern) = config["hybrid_override_pattern"].as_str() {
        return Some(pattern.matches('*').count() as u64);
    }
    if let Some(period) =
        number(config, "full_attention_interval").or(number(config, "sliding_window_pattern"))
    {
        return Some(layers / period);
    }
    let slides = number(config, "sliding_window").is_some() && config["use_sliding_window"] != false;
    let marks_a_mix = |key: &String| {
        ["mamba", "linear_attn", "attention_chunk", "attn_idx"].iter().any(|mark| key.contains(mark))
    };
    (!slides && !config.as_object()?.keys().any(marks_a_mix)).then_some(layers)
}

#[cfg(test)]
mod tests {
    use super::*;

    const SHAPE: &str = r#""num_hidden_layers": 30, "hidden_size": 576, "num_attention_heads": 9,
        "num_key_value_heads": 3, "max_position_embeddings": 8192"#;
    const LAYER_BYTES: u64 = 2 * 3 * 64 * 2;

    fn with(more: &str, build: Option<&str>) -> ModelFacts {
        facts(format!("{{{SHAPE} {more}}}").as_bytes(), 1600, build).unwrap()
    }

    #[test]
    fn only_layers_whose_cache_grows_are_counted() {
        let layers = |more| with(more, None).kv_bytes_per_token.map(|bytes| bytes / LAYER_BYTES);
        assert_eq!(layers(""), Some(30));
        assert_eq!(layers(r#", "sliding_window": 512, "use_sliding_window": false"#), Some(30));
        assert_eq!(layers(r#", "sliding_window": 512, "sliding_window_pattern": 6"#), Some(5));
        assert_eq!(layers(r#", "layer_types": ["linear_attention", "full_attention"]"#), Some(1));
        assert_eq!(layers(r#", "hybrid_override_pattern": "M*M-*", "limit": [0, Infinity]"#), Some(2));
        assert_eq!(layers(r#", "sliding_window": 512"#), None);
    }

    #[test]
    fn a_build_is_sized_by_its_type_and_the_stored_precision() {
        assert_eq!(with("", Some("Q8_0")).weight_bytes, 850);
        assert_eq!(with(r#", "torch_dtype": "float32""#, Some("F16")).weight_bytes, 800);
        assert_eq!(with("", None).weight_bytes, 1600);
    }

    #[test]
    fn the_language_part_of_a_vision_model_is_read_after_a_bom() {
        let text = format!("\u{feff}{{\"model_type\": \"gemma3\", \"text_config\": {{{SHAPE}}}}}");
        let found = facts(text.as_bytes(), 0, None).unwrap();
        assert_eq!((found.architecture.as_deref(), found.context_length), (Some("gemma3"), Some(8192)));
        assert_eq!(facts(b"[]", 0, None), None);
    }
}
