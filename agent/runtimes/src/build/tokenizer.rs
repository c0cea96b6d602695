//! Makes a converted model tokenize as its maker's does. The converter often names the wrong rule for
//! splitting text (`tokenizer.ggml.pre`), and the model then runs on tokens that it was not trained on.

use super::Tools;
use crate::vocabulary::Vocabulary;
use crate::{Error, Fault};
use llmfleet_files::replace;
use std::path::Path;
use tokenizers::Tokenizer;

/// One name for each of llama.cpp's rules that the converter's architectures use.
const RULES: [&str; 16] = [
    "default",
    "smollm",
    "llama-bpe",
    "qwen2",
    "qwen35",
    "gpt-2",
    "gpt-4o",
    "tekken",
    "dbrx",
    "command-r",
    "glm4",
    "lfm2",
    "deepseek-v3",
    "deepseek-llm",
    "deepseek-coder",
    "falcon",
];
/// Text on which the rules differ.
const TEXTS: &str = concat!(include_str!("texts.txt"), "A Windows line.\r\n\r\n \n\t\tLast  ");

pub(super) struct Original {
    tokens: Vec<u32>,
    /// Whether the tokenizer puts a token of its own before a text.
    pub adds_bos: bool,
}

impl Original {
    pub(super) fn read(tokenizer_json: &Path) -> Result<Self, Error> {
        let unreadable = |cause| Error::Unbuildable(format!("its tokenizer.json cannot be used ({cause})"));
        let mut tokenizer = Tokenizer::from_file(tokenizer_json).map_err(unreadable)?;
        tokenizer.with_padding(None).with_truncation(None).map_err(unreadable)?;
        let tokens = tokenizer.encode(TEXTS, true).map_err(unreadable)?;
        let adds_bos = tokens.get_special_tokens_mask().first() == Some(&1);
        Ok(Self { tokens: tokens.get_ids().to_vec(), adds_bos })
    }

    /// Whether llama.cpp gives the same tokens with `model`.
    pub(super) async fn agrees_with(&self, model: &Path, tools: &Tools, work: &Path) -> Result<bool, Error> {
        let texts = work.join("texts.txt");
        replace(&texts, TEXTS)?;
        Ok(tools.tokenize(model, &texts).await?.as_ref() == Some(&self.tokens))
    }

    /// Tries each rule on a copy of the model's header, which is all that tokenizing reads.
    pub(super) async fn find_rule(
        &self,
        model: &Path,
        tools: &Tools,
        work: &Path,
    ) -> Result<&'static str, Error> {
        let vocabulary = Vocabulary::read(model)?;
        let trial = work.join("vocabulary.gguf");
        for rule in RULES {
            replace(&trial, vocabulary.file_with_rule(rule).ok_or_else(mismatch)?)?;
            match self.agrees_with(&trial, tools, work).await {
                Ok(true) => return Ok(rule),
                Ok(false) => {}
                Err(error @ Error::Runtime { fault: Fault::UnknownModel, .. }) if rule == RULES[0] => {
                    return Err(error);
                }
                // An older llama.cpp lacks some of the rules.
                Err(Error::Runtime { fault: Fault::UnknownModel, .. }) => {}
                Err(error) => return Err(error),
            }
        }
        Err(mismatch())
    }
}

pub(super) fn mismatch() -> Error {
    Error::Unbuildable("the converted model does not tokenize as its maker's tokenizer.json does".into())
}
