//! The tokenizer of a `llama-server` that we started.

use crate::{Client, Dialect, Error, Result, dialect::Call};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, json};

#[derive(Deserialize)]
pub(crate) struct Tokenized<Token> {
    pub(crate) tokens: Vec<Token>,
}

impl Client {
    /// Whether the methods here, [`Self::score_tokens`] and [`Prompt::Tokens`](crate::Prompt::Tokens) work.
    pub fn tokenizes(&self) -> bool {
        self.target().dialect == Dialect::LlamaCpp
    }

    /// The text that the model reads when the user says `message`.
    pub async fn apply_template(&self, message: &str) -> Result<String> {
        #[derive(Deserialize)]
        struct Templated {
            prompt: String,
        }
        let body = json!({"messages": [{"role": "user", "content": message}]});
        Ok(self.ask_tokenizer::<Templated>("apply-template", body).await?.prompt)
    }

    /// With `starts_prompt`, the model's start token comes first, if it has one.
    pub async fn tokenize(&self, text: &str, starts_prompt: bool) -> Result<Vec<u32>> {
        let body = json!({"content": text, "add_special": starts_prompt, "parse_special": true});
        Ok(self.ask_tokenizer::<Tokenized<u32>>("tokenize", body).await?.tokens)
    }

    pub async fn detokenize(&self, tokens: &[u32]) -> Result<String> {
        #[derive(Deserialize)]
        struct Detokenized {
            content: String,
        }
        Ok(self.ask_tokenizer::<Detokenized>("detokenize", json!({"tokens": tokens})).await?.content)
    }

    pub(crate) async fn ask_tokenizer<T: DeserializeOwned>(&self, path: &str, body: Value) -> Result<T> {
        if !self.tokenizes() {
            return Err(Error::NoTokenizer);
        }
        self.fetch(&Call::new(path, body), self.patience.next_token).await
    }
}
