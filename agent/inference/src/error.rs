//! Why a request gave no answer.

use crate::concessions::Concession;
use llmfleet_common::Unanswered;
use serde_json::Value;
use std::time::Duration;

pub type Result<T, E = Error> = std::result::Result<T, E>;

const MAX_QUOTE_CHARS: usize = 400;

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("the endpoint's URL is not valid ({0}); write it like http://localhost:8000/v1")]
    BadUrl(String),
    #[error(
        "the API key or a header has characters that HTTP cannot carry; check the variable that holds it"
    )]
    BadKey,
    #[error("cannot set up an HTTP client: {0}")]
    Setup(String),
    #[error("cannot reach {url} ({cause}); check the address, the network and that the server is running")]
    Unreachable { url: String, cause: String },
    #[error(
        "the certificate of {url} is not trusted ({cause}); name a private CA in `ca_file` or with --ca-file"
    )]
    Certificate { url: String, cause: String },
    #[error("cannot set up TLS with {url} ({cause}); check whether the server wants http://")]
    Tls { url: String, cause: String },
    #[error("this machine, not the server, ran out of {0}")]
    ClientLimit(&'static str),
    #[error(
        "{url} closed the connection without answering; see the server's log, and whether it wants https://"
    )]
    Hangup { url: String },
    #[error("{url} has no model `{model}`; {served}")]
    UnknownModel { url: String, model: String, served: String },
    #[error("{url} redirects to {location}, and redirects are not followed; give that address instead")]
    Redirected { url: String, location: String },
    #[error("{url} answered {status}: {message}{}", advice(*status))]
    Refused { url: String, status: u16, message: String, hints: Hints },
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
    #[error("this API cannot {0}")]
    Unsupported(&'static str),
    #[error(
        "the server read only {0} tokens of a longer prompt, and did not say so; raise its context length"
    )]
    PromptCut(u32),
    #[error("the budget does not cover one more request; raise it")]
    OverBudget,
}

/// What a refusal says about asking again.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Hints {
    pub(crate) retry_after: Option<Duration>,
    pub(crate) should_retry: Option<bool>,
    pub(crate) concession: Option<Concession>,
}

fn advice(status: u16) -> &'static str {
    match status {
        401 | 403 => "; check the API key",
        404 | 405 => "; check the model's name and the URL, which usually ends in /v1",
        402 => "; add credit to the account",
        407 => "; check the proxy's password",
        429 => "; wait, or raise the account's limit",
        _ => "",
    }
}

impl Error {
    /// The server's words, if it refused because prompt and answer do not fit the model. No API has a
    /// common code for that.
    pub fn beyond_context(&self) -> Option<&str> {
        const PHRASES: [&str; 15] = [
            "context length",
            "context size",
            "context window",
            "context limit",
            "maximum context",
            "max model len",
            "maximum model length",
            "prompt is too long",
            "input is too long",
            "input is too large",
            "too many tokens:",
            "too many input tokens",
            "reduce the length",
            "maximum number of tokens",
            "max tokens is too large",
        ];
        let message = match self {
            Self::Refused { status: 413, message, .. } => return Some(message),
            Self::PromptCut(_) => return Some("it cut the prompt short"),
            Self::Refused { status: 400 | 422 | 500, message, .. } | Self::InStream(message) => message,
            _ => return None,
        };
        let words = message.to_lowercase().replace('_', " ");
        PHRASES.iter().any(|phrase| words.contains(phrase)).then_some(message)
    }

    /// One stable word, for counting errors by cause.
    pub fn cause(&self) -> &'static str {
        match self {
            _ if self.beyond_context().is_some() => "context",
            Self::BadUrl(_) | Self::BadKey | Self::Setup(_) => "setup",
            Self::Unreachable { .. } => "connect",
            Self::Certificate { .. } | Self::Tls { .. } => "tls",
            Self::ClientLimit(_) => "client_limit",
            Self::Refused { status: 401..=403 | 407, .. } => "auth",
            Self::Refused { status: 404 | 405, .. } | Self::UnknownModel { .. } | Self::Redirected { .. } => {
                "not_found"
            }
            Self::Refused { status: 429, .. } => "rate_limit",
            Self::Refused { status: 503 | 529, .. } => "overloaded",
            Self::Refused { status: 408 | 504, .. } | Self::Stalled { .. } => "timeout",
            Self::Refused { status: 500.., .. } => "server_error",
            Self::Refused { .. } => "rejected",
            Self::InStream(_) | Self::Repeating => "stream_error",
            Self::Hangup { .. } | Self::Truncated | Self::PromptCut(_) => "disconnect",
            Self::Endless(_) | Self::TooLarge { .. } => "endless",
            Self::Malformed(_) => "malformed",
            Self::NoTokenizer | Self::Unsupported(_) => "unsupported",
            Self::OverBudget => "budget",
        }
    }

    /// Whether this machine ran out of file descriptors or ports, which is not the server's fault.
    pub fn is_client_limit(&self) -> bool {
        matches!(self, Self::ClientLimit(_))
    }

    /// Whether the same request may succeed later.
    pub fn is_transient(&self) -> bool {
        match self {
            _ if self.is_unsupported() => false,
            Self::Refused { status, hints, .. } => {
                hints.should_retry.unwrap_or(matches!(status, 408 | 409 | 424 | 429 | 500..))
            }
            Self::Unreachable { .. } | Self::ClientLimit(_) | Self::Hangup { .. } => true,
            Self::InStream(_) | Self::Truncated | Self::Stalled { .. } => true,
            _ => false,
        }
    }

    /// Whether the server, or the way to it, is down for every request alike.
    pub fn is_outage(&self) -> bool {
        matches!(self, Self::Unreachable { .. } | Self::Refused { status: 502 | 503 | 529, .. })
    }

    /// Whether the request ended before any model read it.
    pub(crate) fn is_free(&self) -> bool {
        matches!(self, Self::Refused { .. } | Self::Redirected { .. })
            || ["connect", "tls", "client_limit"].contains(&self.cause())
    }

    fn is_unsupported(&self) -> bool {
        const PHRASES: [&str; 4] = ["not support", "n't support", "unsupported", "requires --"];
        match self {
            _ if self.beyond_context().is_some() => true,
            Self::NoTokenizer | Self::Unsupported(_) | Self::Refused { status: 501, .. } => true,
            Self::Refused { status: 400 | 422 | 500, message, .. } => {
                PHRASES.iter().any(|phrase| message.to_lowercase().contains(phrase))
            }
            _ => false,
        }
    }

    pub fn unanswered(&self) -> Unanswered {
        if self.is_unsupported() {
            Unanswered::Unsupported(self.to_string())
        } else {
            Unanswered::Failed(self.to_string())
        }
    }

    pub(crate) fn hints(&self) -> Hints {
        if let Self::Refused { hints, .. } = self { *hints } else { Hints::default() }
    }

    /// Makes whatever the server wrote fit to show.
    pub(crate) fn quoted(mut self, secrets: &[&str]) -> Self {
        if let Self::Refused { message: text, .. }
        | Self::Redirected { location: text, .. }
        | Self::InStream(text)
        | Self::Malformed(text) = &mut self
        {
            *text = quote(text, secrets);
        }
        self
    }

    pub(crate) fn malformed(body: &[u8]) -> Self {
        Self::Malformed(String::from_utf8_lossy(body).into_owned())
    }
}

/// One short line, without a secret or anything that a terminal would obey.
pub(crate) fn quote(text: &str, secrets: &[&str]) -> String {
    // Servers that need no key are given one like "x" or "none", which would match ordinary words.
    let real = secrets.iter().filter(|secret| secret.len() > 5);
    let text = real.fold(text.to_owned(), |text, secret| text.replace(secret, "[key]"));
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
    let places = ["/error/message", "/error", "/message", "/Message", "/detail", "/0/error/message"];
    let message = places.into_iter().find_map(|place| json.pointer(place)?.as_str());
    // OpenRouter's own message says only that its backend failed.
    match (message, json.pointer("/error/metadata/raw").and_then(Value::as_str)) {
        (Some(message), Some(backends)) => format!("{message}: {}", message_in(backends.as_bytes())),
        (Some(message), None) => message.to_owned(),
        (None, _) => String::from_utf8_lossy(body).into_owned(),
    }
}

/// What a refusal's body adds to its headers.
pub(crate) fn hints_in(body: &[u8]) -> Hints {
    let json: Value = serde_json::from_slice(body).unwrap_or_default();
    let mut details = json["error"]["details"].as_array().into_iter().flatten();
    let seconds = details.find_map(|detail| detail["retryDelay"].as_str()?.strip_suffix('s')?.parse().ok());
    Hints {
        retry_after: seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok()),
        should_retry: (json["error"]["code"] == "insufficient_quota").then_some(false),
        concession: None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn refused(status: u16, body: &str) -> Error {
        Error::Refused {
            url: String::new(),
            status,
            message: message_in(body.as_bytes()),
            hints: hints_in(body.as_bytes()),
        }
    }

    #[test]
    fn only_what_may_pass_is_transient() {
        assert!([408, 429, 500, 503, 529].into_iter().all(|status| refused(status, "").is_transient()));
        assert!(![400, 401, 404, 501].into_iter().any(|status| refused(status, "").is_transient()));
        assert!(!refused(429, r#"{"error":{"code":"insufficient_quota"}}"#).is_transient());
        let gemini = refused(429, r#"{"error":{"details":[{},{"retryDelay":"37s"}]}}"#);
        assert_eq!(gemini.hints().retry_after, Some(Duration::from_secs(37)));
        assert!(matches!(refused(400, "m does not support tools").unanswered(), Unanswered::Unsupported(_)));
    }

    #[test]
    fn a_context_refusal_is_known_in_each_shape() {
        for body in [
            r#"{"error":{"message":"request (731 tokens) exceeds the available context size (512 tokens)"}}"#,
            r#"{"error":"the input length exceeds the context length"}"#,
            r#"{"object":"error","message":"This model's maximum context length is 4096 tokens."}"#,
            r#"{"error":{"code":"context_length_exceeded"}}"#,
            r#"{"error":{"message":"Provider returned error","metadata":{"raw":"prompt is too long"}}}"#,
        ] {
            assert!(refused(400, body).beyond_context().is_some(), "{body}");
        }
        assert_eq!(refused(429, "maximum number of tokens a minute").beyond_context(), None);
        assert_eq!(refused(500, "context canceled").beyond_context(), None);
    }

    #[test]
    fn a_quote_is_one_bounded_line_and_loses_the_key_before_it_is_cut() {
        assert_eq!(quote("bad\r\n\x1b[2Jkey sk-secret.", &["sk-secret"]), "bad [2Jkey [key]");
        let long = quote(&format!("{}sk-secret and more", "é".repeat(395)), &["sk-secret"]);
        assert!(long.ends_with("é[key]..."), "{long}");
    }
}
