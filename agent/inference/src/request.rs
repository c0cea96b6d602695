//! What to ask a model.

/// A greedy answer of `max_tokens`, forced to that length and read from no cache where the server allows.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Request {
    pub prompt: Prompt,
    pub max_tokens: u32,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Prompt {
    /// One message from the user. The server adds its chat template.
    Chat(String),
    /// Read as they are, by a server that [tokenizes](crate::Client::tokenizes).
    Tokens(Vec<u32>),
}

impl Prompt {
    /// Good enough for a deadline, and for nothing else.
    pub(crate) fn rough_tokens(&self) -> u32 {
        match self {
            Self::Chat(text) => (text.len() / 4) as u32,
            Self::Tokens(tokens) => tokens.len() as u32,
        }
    }
}
