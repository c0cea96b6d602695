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

/// How a request that is timed differs from one that is only answered.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Timed {
    /// The model may not end its answer before `max_tokens`, where the server can forbid that.
    pub forces_length: bool,
    /// The server may answer from its prompt cache. If not, it is told so, where it can be.
    pub uses_cache: bool,
    /// Without it, an answer has only its timing, and its text is seen in chunks alone.
    pub keeps_text: bool,
}

/// What a model continues, with no chat template.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum RawPrompt {
    Text(String),
    Tokens(Vec<u32>),
}
