//! Why a request gave no answer.

use serde_json::Value;

pub type Result<T, E = Error> = std::result::Result<T, E>;

const MAX_QUOTE_CHARS: usize = 400;

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("the endpoint's URL is not valid ({0}); write it like http://localhost:8000/v1")]
    BadUrl(String),
    #[error("the API key has characters that an HTTP header cannot hold; check the variable that holds it")]
    BadKey,
    #[error("cannot set up an HTTP client: {0}")]
    Setup(String),
    #[error("cannot reach {url} ({cause}); check the address, the network and that the server is running")]
    Unreachable { url: String, cause: String },
    #[error("{url} redirects to {location}, and redirects are not followed; give that address instead")]
    Redirected { url: String, location: String },
    #[error("{url} answered {status}: {message}{}", advice(*status))]
    Refused { url: String, status: u16, message: String },
    #[error("the server failed while answering: {0}")]
    InStream(String),
    #[error("the stream broke off before the answer's end; see the server's log")]
    Truncated,
    #[error("the server gave up on an answer that repeated one token; the model may be damaged")]
    Repeating,
    #[error("the server sent no {awaited} for {seconds} s; check that it is not stuck or overloaded")]
    Stalled { awaited: &'static str, seconds: u64 },
    #[error("the server went on far past the limit of {0} tokens; check that it obeys `max_tokens`")]
    Endless(u32),
    #[error("the server sent {what} of over {megabytes} MB; check that the URL is a model's API")]
    TooLarge { what: &'static str, megabytes: usize },
    #[error("the server's reply is not what its API defines; check the URL (it sent: {0})")]
    Malformed(String),
    #[error("only llama.cpp can tokenize and take tokens as a prompt")]
    NoTokenizer,
}

fn advice(status: u16) -> &'static str {
    match status {
        401 | 403 => "; check the API key",
        404 | 405 => "; check the model's name and the URL, which usually ends in /v1",
        429 => "; wait, or raise the account's limit",
        _ => "",
    }
}

impl Error {
    /// The server's words, if it refused because prompt and answer do not fit the model. No API has a
    /// common code for that.
    pub fn beyond_context(&self) -> Option<&str> {
        const PHRASES: [&str; 12] = [
            "context length",
            "context size",
            "context window",
            "context limit",
            "maximum context",
            "max model len",
            "maximum model length",
            "prompt is too long",
            "input is too long",
            "reduce the length",
            "maximum number of tokens",
            "max tokens is too large",
        ];
        let message = match self {
            Self::Refused { status: 413, message, .. } => return Some(message),
            Self::Refused { status: 400 | 422 | 500, message, .. } | Self::InStream(message) => message,
            _ => return None,
        };
        let words = message.to_lowercase().replace('_', " ");
        PHRASES.iter().any(|phrase| words.contains(phrase)).then_some(message)
    }

    /// Makes whatever the server wrote fit to show.
    pub(crate) fn quoted(mut self, key: Option<&str>) -> Self {
        if let Self::Refused { message: text, .. }
        | Self::Redirected { location: text, .. }
        | Self::InStream(text)
        | Self::Malformed(text) = &mut self
        {
            *text = quote(text, key);
        }
        self
    }

    pub(crate) fn malformed(body: &[u8]) -> Self {
        Self::Malformed(String::from_utf8_lossy(body).into_owned())
    }
}

/// One short line, without the key or anything that a terminal would obey.
pub(crate) fn quote(text: &str, key: Option<&str>) -> String {
    // Servers that need no key are given one like "x" or "none", which would match ordinary words.
    let text =
        key.filter(|key| key.len() > 5).map_or_else(|| text.to_owned(), |key| text.replace(key, "[key]"));
    let words = text.split(|c: char| c.is_whitespace() || c.is_control()).filter(|word| !word.is_empty());
    let line = words.collect::<Vec<_>>().join(" ");
    match line.char_indices().nth(MAX_QUOTE_CHARS) {
        Some((end, _)) => format!("{}...", &line[..end]),
        None if line.is_empty() => "nothing".to_owned(),
        None => line.trim_end_matches('.').to_owned(),
    }
}

/// The message of an error body, in any of the shapes that servers use, or else the whole body.
pub(crate) fn message_in(body: &[u8]) -> String {
    let json: Value = serde_json::from_slice(body).unwrap_or_default();
    let places = ["/error/message", "/error", "/message", "/detail", "/0/error/message"];
    let message = places.into_iter().find_map(|place| json.pointer(place)?.as_str());
    message.map_or_else(|| String::from_utf8_lossy(body).into_owned(), str::to_owned)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn refused(status: u16, body: &str) -> Error {
        Error::Refused { url: String::new(), status, message: message_in(body.as_bytes()) }
    }

    #[test]
    fn a_context_refusal_is_known_in_each_shape() {
        for body in [
            r#"{"error":{"message":"request (731 tokens) exceeds the available context size (512 tokens)"}}"#,
            r#"{"error":"the input length exceeds the context length"}"#,
            r#"{"object":"error","message":"This model's maximum context length is 4096 tokens."}"#,
            r#"{"error":{"code":"context_length_exceeded"}}"#,
        ] {
            assert!(refused(400, body).beyond_context().is_some(), "{body}");
        }
        assert_eq!(refused(429, "maximum number of tokens a minute").beyond_context(), None);
        assert_eq!(refused(500, "context canceled").beyond_context(), None);
    }

    #[test]
    fn a_quote_is_one_bounded_line_and_loses_the_key_before_it_is_cut() {
        assert_eq!(quote("bad\r\n\x1b[2Jkey sk-secret.", Some("sk-secret")), "bad [2Jkey [key]");
        let long = quote(&format!("{}sk-secret and more", "é".repeat(395)), Some("sk-secret"));
        assert!(long.ends_with("é[key]..."), "{long}");
    }
}
