//! The tokenizer in a GGUF file, reached through the bytes of its header.

use crate::Error;
use llmfleet_artifacts::gguf::Header;
use llmfleet_common::FileContext;
use std::fs::File;
use std::io::{BufReader, Seek};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::Path;

/// Names the pre-tokenizer: the rule by which text is split before it is looked up.
pub(crate) const RULE_KEY: &str = "tokenizer.ggml.pre";
const TOKENS_KEY: &str = "tokenizer.ggml.tokens";
const TENSOR_COUNT: Range<usize> = 8..16;
const TEXT_TYPE: [u8; 4] = 8u32.to_le_bytes();
const ARRAY_TYPE: [u8; 4] = 9u32.to_le_bytes();

pub(crate) struct Vocabulary {
    pub header: Header,
    bytes: Vec<u8>,
}

impl Vocabulary {
    pub(crate) fn read(path: &Path) -> Result<Self, Error> {
        let file = File::open(path).on_file("read", path)?;
        let mut reader = BufReader::with_capacity(1 << 16, &file);
        let header =
            Header::parse(&mut reader, file.metadata().on_file("read", path)?.len()).map_err(|problem| {
                llmfleet_artifacts::Error::Gguf { file: path.display().to_string(), problem }
            })?;
        let mut bytes = vec![0; reader.stream_position().on_file("read", path)? as usize];
        file.read_exact_at(&mut bytes, 0).on_file("read", path)?;
        Ok(Self { header, bytes })
    }

    /// The text of a special token, such as `bos`.
    pub(crate) fn special_token(&self, role: &str) -> Option<&str> {
        let id = self.header.integer(&format!("tokenizer.ggml.{role}_token_id"))?;
        str::from_utf8(self.tokens()?.get(usize::try_from(id).ok()?)?).ok()
    }

    /// In the order of their ids.
    pub(crate) fn tokens(&self) -> Option<Vec<&[u8]>> {
        let (_, array) = self.split_after(TOKENS_KEY, &[ARRAY_TYPE, TEXT_TYPE].concat())?;
        let (count, mut rest) = array.split_first_chunk()?;
        let next = |_| {
            let (token, after) = split_text(rest)?;
            rest = after;
            Some(token)
        };
        (0..u64::from_le_bytes(*count)).map(next).collect()
    }

    /// How its tokens differ from those of `other`, if they do.
    pub(crate) fn mismatch(&self, other: &Self) -> Option<String> {
        let (own, other) = (self.tokens().unwrap_or_default(), other.tokens().unwrap_or_default());
        if own.len() != other.len() {
            return Some(format!("{} tokens against {}", own.len(), other.len()));
        }
        let differing = own.iter().zip(&other).filter(|(own, other)| own != other).count();
        (differing > 0).then(|| format!("they differ in {differing} of {} tokens", own.len()))
    }

    /// A GGUF file with no tensors and another rule.
    pub(crate) fn file_with_rule(&self, rule: &str) -> Option<Vec<u8>> {
        let (before, value) = self.split_after(RULE_KEY, &TEXT_TYPE)?;
        let mut file = [before, &encode_text(rule), split_text(value)?.1].concat();
        file.get_mut(TENSOR_COUNT)?.fill(0);
        Some(file)
    }

    /// Cuts the header where the value of `key` starts.
    fn split_after(&self, key: &str, value_type: &[u8]) -> Option<(&[u8], &[u8])> {
        let opening = [&encode_text(key), value_type].concat();
        Some(self.bytes.split_at(memchr::memmem::find(&self.bytes, &opening)? + opening.len()))
    }
}

fn encode_text(text: &str) -> Vec<u8> {
    [&(text.len() as u64).to_le_bytes(), text.as_bytes()].concat()
}

/// The text that `bytes` starts with, and the rest.
fn split_text(bytes: &[u8]) -> Option<(&[u8], &[u8])> {
    let (length, rest) = bytes.split_first_chunk()?;
    rest.split_at_checked(u64::from_le_bytes(*length).try_into().ok()?)
}

#[cfg(test)]
mod tests {
    use super::*;
    use llmfleet_artifacts::gguf::{TinyGguf, Value};

    fn vocabulary() -> Vocabulary {
        let file = tempfile::NamedTempFile::new().unwrap();
        let tokens = (0..5000).map(|id| Value::Text(format!("<{id}>"))).collect();
        let model = TinyGguf::default().with(TOKENS_KEY, Value::Array(tokens)).with_text(RULE_KEY, "default");
        let model = model.with_integer("tokenizer.ggml.bos_token_id", 4999);
        model.with_integer("tokenizer.ggml.eos_token_id", 5000).write(file.path()).unwrap();
        Vocabulary::read(file.path()).unwrap()
    }

    #[test]
    fn finds_a_special_token_inside_the_vocabulary_only() {
        let vocabulary = vocabulary();
        assert_eq!(
            ["bos", "eos", "padding"].map(|role| vocabulary.special_token(role)),
            [Some("<4999>"), None, None]
        );
    }

    #[test]
    fn another_rule_changes_nothing_else() {
        let vocabulary = vocabulary();
        let file = vocabulary.file_with_rule("gpt-2").unwrap();
        let changed = Header::parse(file.as_slice(), file.len() as u64).unwrap();
        let mut expected = vocabulary.header.metadata;
        expected.insert(RULE_KEY.into(), Value::Text("gpt-2".into()));
        assert_eq!((changed.metadata, changed.tensors), (expected, Vec::new()));
    }
}
