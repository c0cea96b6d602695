//! Replies that depend on what was asked.

use serde_json::Value;
use std::{fmt, sync::Arc};

#[derive(Clone)]
pub struct Script(pub(crate) Arc<dyn Fn(&Asked) -> Said + Send + Sync>);

impl fmt::Debug for Script {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("Script")
    }
}

pub struct Asked<'a> {
    pub body: &'a Value,
    /// The text of each message, or the one prompt.
    pub texts: Vec<String>,
    /// How many requests came before it.
    pub number: usize,
}

impl Asked<'_> {
    pub fn last(&self) -> &str {
        self.texts.last().map_or("", String::as_str)
    }

    pub fn contains(&self, words: &str) -> bool {
        self.texts.iter().any(|text| text.contains(words))
    }
}

/// It is streamed a word a token, and cut at the request's limit.
#[derive(Debug, Clone, Default)]
pub struct Said {
    pub text: String,
    pub reasoning: String,
    /// Each tool's name and arguments. Only OpenAI's and Ollama's routes send them.
    pub tool_calls: Vec<(String, Value)>,
    /// A status and its message, in place of an answer.
    pub refusal: Option<(u16, String)>,
    /// The refusal's `Retry-After`.
    pub retry_after: Option<String>,
}

impl From<&str> for Said {
    fn from(text: &str) -> Self {
        text.to_owned().into()
    }
}

impl From<String> for Said {
    fn from(text: String) -> Self {
        Self { text, ..Self::default() }
    }
}

#[derive(Clone)]
pub(crate) enum Piece {
    Text(String),
    Reasoning(String),
    Call { index: usize, name: String, arguments: Value },
}

impl Said {
    pub fn calling(tool: &str, arguments: Value) -> Self {
        Self { tool_calls: vec![(tool.into(), arguments)], ..Self::default() }
    }

    pub fn refusing(status: u16, message: &str) -> Self {
        Self { refusal: Some((status, message.into())), ..Self::default() }
    }

    /// One for each token.
    pub(crate) fn pieces(&self) -> Vec<Piece> {
        let words = |text: &str| text.split_inclusive(' ').map(str::to_owned).collect::<Vec<_>>().into_iter();
        let calls = self.tool_calls.iter().cloned().enumerate();
        (words(&self.reasoning).map(Piece::Reasoning))
            .chain(words(&self.text).map(Piece::Text))
            .chain(calls.map(|(index, (name, arguments))| Piece::Call { index, name, arguments }))
            .collect()
    }
}

/// The texts of a request in any API's words.
pub(crate) fn texts_in(body: &Value) -> Vec<String> {
    fn text_of(content: &Value) -> String {
        match content {
            Value::String(text) => text.clone(),
            Value::Array(parts) => parts.iter().map(text_of).collect(),
            Value::Object(fields) => ["text", "content", "parts"]
                .iter()
                .filter_map(|name| fields.get(*name))
                .map(text_of)
                .collect(),
            _ => String::new(),
        }
    }
    let alone = ["system", "systemInstruction", "prompt"].into_iter().filter_map(|name| body.get(name));
    let listed = ["messages", "contents"].into_iter().filter_map(|name| body[name].as_array()).flatten();
    alone.chain(listed).map(text_of).collect()
}
