//! Writes small, well-formed GGUF files for tests. No runtime can generate text from them.

use super::Value;
use super::parse::{ARRAY, DEFAULT_ALIGNMENT, TEXT};
use std::collections::BTreeMap;
use std::path::Path;

#[derive(Debug, Clone)]
pub struct TinyGguf {
    metadata: BTreeMap<String, Value>,
    tensor_elements: u64,
}

/// A two-layer `llama` labelled Q8_0, with a context of 16,384 tokens and 256 bytes of KV cache a token.
impl Default for TinyGguf {
    fn default() -> Self {
        Self { metadata: BTreeMap::new(), tensor_elements: 64 }
            .with_text("general.architecture", "llama")
            .with_integer("general.file_type", 7)
            .with_integer("llama.context_length", 16_384)
            .with_integer("llama.block_count", 2)
            .with_integer("llama.embedding_length", 64)
            .with_integer("llama.attention.head_count", 4)
            .with_integer("llama.attention.head_count_kv", 2)
    }
}

impl TinyGguf {
    pub fn with(mut self, key: &str, value: Value) -> Self {
        self.metadata.insert(key.into(), value);
        self
    }

    pub fn with_text(self, key: &str, text: &str) -> Self {
        self.with(key, Value::Text(text.into()))
    }

    pub fn with_integer(self, key: &str, number: u64) -> Self {
        self.with(key, Value::Unsigned(number))
    }

    /// Sizes the one F32 tensor.
    pub fn with_tensor_bytes(self, bytes: u64) -> Self {
        Self { tensor_elements: bytes / 4, ..self }
    }

    pub fn bytes(&self) -> Vec<u8> {
        let mut out = b"GGUF".to_vec();
        out.extend(3u32.to_le_bytes());
        out.extend(1u64.to_le_bytes());
        out.extend((self.metadata.len() as u64).to_le_bytes());
        for (key, value) in &self.metadata {
            let (kind, bytes) = encode(value);
            out.extend([text(key), kind.to_le_bytes().into(), bytes].concat());
        }
        let (dimensions, f32_type, offset) = (1u32, 0u32, 0u64);
        out.extend(text("token_embd.weight"));
        out.extend(dimensions.to_le_bytes());
        out.extend(self.tensor_elements.to_le_bytes());
        out.extend(f32_type.to_le_bytes());
        out.extend(offset.to_le_bytes());
        out.resize(out.len().next_multiple_of(DEFAULT_ALIGNMENT as usize), 0);
        // A prime period, so that bytes at the wrong offset change the hash.
        let (period, data_bytes): (Vec<u8>, _) = ((0..251).collect(), self.tensor_elements as usize * 4);
        out.extend_from_slice(&period.repeat(data_bytes.div_ceil(period.len()))[..data_bytes]);
        out
    }

    pub fn write(&self, path: &Path) -> std::io::Result<()> {
        std::fs::write(path, self.bytes())
    }
}

fn text(text: &str) -> Vec<u8> {
    [&(text.len() as u64).to_le_bytes(), text.as_bytes()].concat()
}

/// The type's number and the bytes.
fn encode(value: &Value) -> (u32, Vec<u8>) {
    let array = |kind: u32, length: u64, items: Vec<u8>| {
        (ARRAY, [&kind.to_le_bytes()[..], &length.to_le_bytes(), &items].concat())
    };
    match value {
        Value::Unsigned(number) => (10, number.to_le_bytes().into()),
        Value::Signed(number) => (11, number.to_le_bytes().into()),
        Value::Float(number) => (12, number.to_le_bytes().into()),
        Value::Bool(flag) => (7, vec![u8::from(*flag)]),
        Value::Text(content) => (TEXT, text(content)),
        Value::Array(items) => {
            let kind = items.first().map_or(TEXT, |item| encode(item).0);
            array(kind, items.len() as u64, items.iter().flat_map(|item| encode(item).1).collect())
        }
        Value::LongArray(length) => array(TEXT, *length, text("token").repeat(*length as usize)),
    }
}
