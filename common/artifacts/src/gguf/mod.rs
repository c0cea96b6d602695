//! The header of a GGUF file: its metadata and the list of its tensors.

mod facts;
mod parse;
#[cfg(test)]
mod tests;
mod types;
#[cfg(any(test, feature = "test-support"))]
mod writer;

pub(crate) use facts::{F16_BYTES, MAX_LAYERS};
pub(crate) use types::bits_per_weight;
#[cfg(any(test, feature = "test-support"))]
pub use writer::TinyGguf;

use crate::Error;
use llmfleet_common::FileContext;
use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufReader};
use std::path::Path;

const REPLACE: &str = "download or convert it again";

/// Completes a sentence that begins with the file's name.
#[derive(Debug, thiserror::Error)]
pub enum Problem {
    #[error("is not a GGUF file; check that the entry names the weights, not a web page or another format")]
    NotGguf,
    #[error("is a Git LFS pointer, not the weights; run `git lfs pull` in its repository")]
    LfsPointer,
    #[error("is GGUF version {0}, and only little-endian versions 2 and 3 can be read; {REPLACE}")]
    Version(u32),
    #[error("is cut short inside its GGUF header; {REPLACE}")]
    HeaderCutShort,
    #[error("is cut short: it has {has} bytes and its tensors need {needs}; {REPLACE}")]
    TensorsCutShort { has: u64, needs: u64 },
    #[error("has a corrupt GGUF header ({0}); {REPLACE}")]
    Corrupt(&'static str),
    #[error(
        "belongs to a model of {declared} shard(s) but its name says {named}; give the files their \
         original names"
    )]
    ShardCount { declared: u64, named: usize },
    #[error("is a vision or audio projector; name the language model's file")]
    Projector,
    #[error("cannot be read ({0}); check the disk")]
    Unreadable(io::Error),
}

#[derive(Debug, Clone, PartialEq)]
pub enum Value {
    Unsigned(u64),
    Signed(i64),
    Float(f64),
    Bool(bool),
    Text(String),
    Array(Vec<Value>),
    /// An array too long to keep, such as a vocabulary, with its length.
    LongArray(u64),
}

impl Value {
    pub(crate) fn as_integer(&self) -> Option<u64> {
        match *self {
            Self::Unsigned(number) => Some(number),
            Self::Signed(number) => number.try_into().ok(),
            Self::Bool(flag) => Some(flag.into()),
            _ => None,
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Tensor {
    pub name: String,
    pub shape: Vec<u64>,
    pub elements: u64,
    /// `None` for a type that is newer than this reader.
    pub bytes: Option<u64>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Header {
    pub metadata: BTreeMap<String, Value>,
    /// Those of this file only, where the model is split.
    pub tensors: Vec<Tensor>,
    pub file_bytes: u64,
}

impl Header {
    /// Reads only the header, and checks that the file is long enough for its tensors.
    pub fn read(path: &Path) -> Result<Self, Error> {
        let file = File::open(path).on_file("read", path)?;
        let file_bytes = file.metadata().on_file("read", path)?.len();
        Self::parse(BufReader::with_capacity(1 << 16, file), file_bytes)
            .map_err(|problem| Error::Gguf { file: path.display().to_string(), problem })
    }

    pub fn text(&self, key: &str) -> Option<&str> {
        match self.metadata.get(key)? {
            Value::Text(text) => Some(text),
            _ => None,
        }
    }

    pub fn integer(&self, key: &str) -> Option<u64> {
        self.metadata.get(key)?.as_integer()
    }

    pub fn architecture(&self) -> Option<&str> {
        self.text("general.architecture")
    }

    /// The file's type as `llama-quantize` names it, such as `Q4_K_M`.
    pub fn quant(&self) -> Option<&'static str> {
        types::file_type_name(self.integer("general.file_type")?)
    }
}
