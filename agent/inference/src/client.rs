//! Sends a request once and reads its stream against the clock.

use crate::dialect::{Call, llama_cpp, ollama, openai, parse};
use crate::error::{message_in, quote};
use crate::{Answer, AnswerReader, Dialect, Error, Prompt, Request, Result, Target};
use reqwest::header::{AUTHORIZATION, HeaderMap, HeaderValue, LOCATION};
use reqwest::{Response, redirect, retry};
use serde::de::DeserializeOwned;
use std::time::Duration;
use tokio::time::{Instant, timeout, timeout_at};
use url::{Host, Position, Url};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(20);
/// Many servers close a connection after 5 idle seconds, and would race a request on it.
const POOL_IDLE_TIMEOUT: Duration = Duration::from_secs(4);
/// For the counts that follow a finish reason.
const USAGE_GRACE: Duration = Duration::from_secs(10);
/// For the end of the body after the last event. Only a body read to its end frees its connection for reuse.
const CLOSE_GRACE: Duration = Duration::from_millis(250);
/// The request fields that keep a model from ending its answer.
const FORCING_FIELDS: [&str; 3] = ["ignore_eos", "logit_bias", "min_tokens"];
const MAX_REFUSAL_BYTES: usize = 1 << 20;
/// Holds the tokens of the longest prompt.
const MAX_REPLY_BYTES: usize = 64 << 20;

/// How long a server may go without output. Comments and empty events do not count.
#[derive(Debug, Clone, Copy)]
pub struct Patience {
    /// Before the first token. An endpoint may load its model on the first request.
    pub first_token: Duration,
    /// Added to that. A large model on a CPU reads only a few tokens a second.
    pub per_prompt_token: Duration,
    pub next_token: Duration,
}

impl Default for Patience {
    fn default() -> Self {
        Self {
            first_token: Duration::from_secs(300),
            per_prompt_token: Duration::from_millis(500),
            next_token: Duration::from_secs(120),
        }
    }
}

#[derive(Clone)]
pub struct Client {
    http: reqwest::Client,
    root: Url,
    target: Target,
    patience: Patience,
    rejected_fields: Vec<&'static str>,
}

impl Client {
    pub fn new(mut target: Target) -> Result<Self> {
        let root = Url::parse(target.url.trim()).map_err(|error| Error::BadUrl(error.to_string()))?;
        if !matches!(root.scheme(), "http" | "https") {
            return Err(Error::BadUrl("it starts with neither http:// nor https://".to_owned()));
        }
        target.api_key = target.api_key.map(|key| key.trim().to_owned()).filter(|key| !key.is_empty());
        let mut headers = HeaderMap::new();
        if let Some(key) = &target.api_key {
            let mut bearer = HeaderValue::try_from(format!("Bearer {key}")).map_err(|_| Error::BadKey)?;
            bearer.set_sensitive(true);
            headers.insert(AUTHORIZATION, bearer);
        }
        let mut http = reqwest::Client::builder()
            .user_agent(concat!("llmfleet/", env!("CARGO_PKG_VERSION")))
            .default_headers(headers)
            .redirect(redirect::Policy::none())
            .retry(retry::never())
            .connect_timeout(CONNECT_TIMEOUT)
            .pool_idle_timeout(POOL_IDLE_TIMEOUT);
        if is_loopback(&root) {
            http = http.no_proxy();
        }
        // llama-server closes a connection after a stream although it says keep-alive, and the next request
        // would race that. Only a TLS handshake costs enough to be worth keeping out of TTFT.
        if root.scheme() == "http" {
            http = http.pool_max_idle_per_host(0);
        }
        let http = http.build().map_err(|error| Error::Setup(root_cause(&error)))?;
        Ok(Self { http, root, target, patience: Patience::default(), rejected_fields: Vec::new() })
    }

    pub fn with_patience(self, patience: Patience) -> Self {
        Self { patience, ..self }
    }

    pub fn target(&self) -> &Target {
        &self.target
    }

    /// One request, never retried. Dropping the future closes its connection, which stops the server.
    pub async fn generate(&self, request: &Request) -> Result<Answer> {
        self.stream_call(self.call_for(request).await?, request.prompt.rough_tokens(), request.max_tokens).await
    }

    /// Like [`Self::generate`], but the model may end its answer before `max_tokens`.
    pub async fn generate_unforced(&self, request: &Request) -> Result<Answer> {
        let mut call = self.call_for(request).await?;
        if let Some(body) = call.body.as_object_mut() {
            body.retain(|field, _| !FORCING_FIELDS.contains(&field.as_str()));
        }
        self.stream_call(call, request.prompt.rough_tokens(), request.max_tokens).await
    }

    async fn call_for(&self, request: &Request) -> Result<Call> {
        let (Target { model, dialect, .. }, max_tokens) = (&self.target, request.max_tokens);
        Ok(match (dialect, &request.prompt) {
            (Dialect::OpenAi, Prompt::Chat(text)) => {
                openai::generate(model, text, max_tokens, &self.rejected_fields)
            }
            (Dialect::Served { fields }, Prompt::Chat(text)) => {
                let mut call = openai::generate(model, text, max_tokens, &self.rejected_fields);
                let kept = fields.iter().filter(|(name, _)| !self.rejected_fields.contains(&name.as_str()));
                kept.for_each(|(name, value)| call.body[name] = value.clone());
                call
            }
            (Dialect::Ollama { options }, Prompt::Chat(text)) => {
                ollama::generate(model, options, text, max_tokens)
            }
            (Dialect::LlamaCpp, Prompt::Chat(text)) => llama_cpp::generate(
                &self.tokenize(&self.apply_template(text).await?, true).await?,
                max_tokens,
            ),
            (Dialect::LlamaCpp, Prompt::Tokens(tokens)) => llama_cpp::generate(tokens, max_tokens),
            (_, Prompt::Tokens(_)) => return Err(Error::NoTokenizer),
        })
    }

    /// Empties the prompt cache of a server on which a request cannot opt out of it.
    pub async fn evict_cache(&self) -> Result<()> {
        if let Dialect::Ollama { options } = &self.target.dialect {
            self.stream_call(ollama::evict_cache(&self.target.model, options), 1, 1).await?;
        }
        Ok(())
    }

    /// Stops sending the optional field that `error` objects to. Returns whether there was one, and so
    /// whether asking again could help.
    pub fn drop_rejected_field(&mut self, error: &Error) -> bool {
        let field = openai::rejected_field(error, &self.rejected_fields).filter(|_| self.is_endpoint());
        self.rejected_fields.extend(field);
        field.is_some()
    }

    pub fn rejected_fields(&self) -> &[&'static str] {
        &self.rejected_fields
    }

    /// Whether the server speaks OpenAI's API alone, so that its prefill may need the client's clock.
    pub fn is_endpoint(&self) -> bool {
        matches!(self.target.dialect, Dialect::OpenAi | Dialect::Served { .. })
    }

    /// Whether [`Self::apply_template`], [`Self::tokenize`] and [`Prompt::Tokens`] work.
    pub fn tokenizes(&self) -> bool {
        self.target.dialect == Dialect::LlamaCpp
    }

    /// The text that the model reads when the user says `message`.
    pub async fn apply_template(&self, message: &str) -> Result<String> {
        Ok(self.ask_tokenizer::<llama_cpp::Templated>(llama_cpp::apply_template(message)).await?.prompt)
    }

    /// With `starts_prompt`, the model's start token comes first, if it has one.
    pub async fn tokenize(&self, text: &str, starts_prompt: bool) -> Result<Vec<u32>> {
        Ok(self.ask_tokenizer::<llama_cpp::Tokenized>(llama_cpp::tokenize(text, starts_prompt)).await?.tokens)
    }

    async fn ask_tokenizer<T: DeserializeOwned>(&self, call: Call) -> Result<T> {
        if !self.tokenizes() {
            return Err(Error::NoTokenizer);
        }
        let wait = self.patience.next_token;
        let reply =
            async { parse(&read_up_to(self.send(self.build(&call)).await?, MAX_REPLY_BYTES).await) };
        let reply = timeout(wait, reply).await.map_err(|_| stalled("reply", wait))?;
        reply.map_err(|error| error.quoted(self.target.api_key.as_deref()))
    }

    async fn stream_call(&self, call: Call, prompt_tokens: u32, max_tokens: u32) -> Result<Answer> {
        let key = self.target.api_key.as_deref();
        let wait = self.patience.first_token + self.patience.per_prompt_token * prompt_tokens;
        let mut answer = self.read_stream(call, wait, max_tokens).await.map_err(|error| error.quoted(key))?;
        for name in [&mut answer.timing.served_model, &mut answer.timing.finish_reason].into_iter().flatten()
        {
            *name = quote(name, key);
        }
        Ok(answer)
    }

    async fn read_stream(&self, call: Call, first_wait: Duration, max_tokens: u32) -> Result<Answer> {
        // Some gateways deal an answer out a character at a time.
        let most_chunks = max_tokens as usize * 8 + 256;
        let mut reader = AnswerReader::new(&self.target.dialect);
        let request = self.build(&call);
        let mut silence = stalled("first token", first_wait);
        let sent = Instant::now();
        let mut deadline = sent + first_wait;
        // llama-server sends its headers only after the prefill.
        let mut response = timeout_at(deadline, self.send(request)).await.map_err(|_| silence.clone())??;
        loop {
            let bytes = match timeout_at(deadline, response.chunk()).await {
                Ok(Ok(Some(bytes))) => bytes,
                Err(_) if !reader.is_whole() && !reader.has_ended() => return Err(silence),
                // The reader tells a whole answer from a cut one.
                _ => return reader.finish(),
            };
            let now = Instant::now();
            let before = (reader.chunks(), reader.is_whole(), reader.has_ended());
            reader.push(&bytes, (now - sent).as_micros() as u64)?;
            if reader.chunks() > most_chunks {
                return Err(Error::Endless(max_tokens));
            }
            let after = (reader.chunks(), reader.is_whole(), reader.has_ended());
            if after != before {
                let wait = match after {
                    (_, _, true) => CLOSE_GRACE,
                    (_, true, _) => USAGE_GRACE.min(self.patience.next_token),
                    _ => self.patience.next_token,
                };
                (deadline, silence) = (now + wait, stalled("further token", wait));
            }
        }
    }

    /// Serializes the body, which is not the server's time.
    fn build(&self, call: &Call) -> (Url, reqwest::RequestBuilder) {
        let mut url = self.root.clone();
        url.set_path(&format!("{}/{}", self.root.path().trim_end_matches('/'), call.path));
        (url.clone(), self.http.post(url).json(&call.body))
    }

    async fn send(&self, (url, request): (Url, reqwest::RequestBuilder)) -> Result<Response> {
        let response = request.send().await;
        let response = response.map_err(|error| Error::Unreachable {
            url: shown(&url),
            cause: root_cause(&error.without_url()),
        })?;
        let status = response.status();
        if status.is_success() {
            return Ok(response);
        }
        let location = response.headers().get(LOCATION).and_then(|value| url.join(value.to_str().ok()?).ok());
        if let Some(location) = location.filter(|_| status.is_redirection()) {
            return Err(Error::Redirected { url: shown(&url), location: shown(&location) });
        }
        let message = message_in(&read_up_to(response, MAX_REFUSAL_BYTES).await);
        Err(Error::Refused { url: shown(&url), status: status.as_u16(), message })
    }
}

/// As much as arrives. A body that breaks off still explains a refusal, and does not parse as a reply.
async fn read_up_to(mut response: Response, limit: usize) -> Vec<u8> {
    let mut body = Vec::new();
    while body.len() < limit
        && let Ok(Some(bytes)) = response.chunk().await
    {
        body.extend_from_slice(&bytes);
    }
    body
}

fn stalled(awaited: &'static str, wait: Duration) -> Error {
    Error::Stalled { awaited, seconds: wait.as_secs() }
}

fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Ipv4(address)) => address.is_loopback() || address.is_unspecified(),
        Some(Host::Ipv6(address)) => address.to_canonical().is_loopback() || address.is_unspecified(),
        Some(Host::Domain(name)) => name == "localhost" || name.ends_with(".localhost"),
        None => false,
    }
}

/// Without the password and the query, either of which may be a secret.
fn shown(url: &Url) -> String {
    format!("{}://{}", url.scheme(), &url[Position::BeforeHost..Position::AfterPath])
}

fn root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    error.source().map_or_else(|| error.to_string(), root_cause)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_this_machine_goes_around_the_proxy() {
        let direct = |url| is_loopback(&Url::parse(url).unwrap());
        let local = ["http://LOCALHOST:1/v1", "http://127.0.0.2", "http://[::1]:8", "http://0.0.0.0:8000"];
        assert!(local.into_iter().all(direct));
        assert!(!["https://localhost.example", "http://192.0.2.1"].into_iter().any(direct));
    }
}

impl Client {
    /// Answers in full, with retries and within the endpoint's rate limits. Nothing of it is a measurement.
    pub async fn answer(&self, question: &llmfleet_common::Question) -> Result<llmfleet_common::Reply> {
        let _ = question;
        todo!()
    }
}

impl Error {
    /// Whether the same request may succeed later.
    pub fn is_transient(&self) -> bool {
        matches!(self, Self::Unreachable { .. })
    }

    pub fn unanswered(&self) -> llmfleet_common::Unanswered {
        llmfleet_common::Unanswered::Failed(self.to_string())
    }
}

/// A request, ready to be written to a socket.
#[derive(Clone)]
pub struct Prepared {}

/// What a model thought of a token that it was given.
#[derive(Debug, Clone, PartialEq)]
pub struct ScoredToken {
    pub id: u32,
    pub text: String,
    pub logprob: f64,
    /// Whether greedy decoding would have written it.
    pub is_greedy: bool,
    /// The likeliest tokens at its place, likeliest first.
    pub top: Vec<Rival>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Rival {
    pub id: u32,
    pub text: String,
    pub logprob: f64,
}

impl Client {
    /// Does the work that is not the server's time.
    pub fn prepare(&self, _chat: &llmfleet_common::Chat, _timed: crate::Timed) -> Result<Prepared> {
        todo!()
    }

    /// One request, never retried. Dropping the future closes its connection, which stops the server.
    pub async fn stream(&self, _prepared: Prepared, _on_chunk: impl FnMut(crate::Chunk<'_>)) -> Result<Answer> {
        todo!()
    }

    /// Finds a wrong URL, key, model or certificate, and learns the fields that the server rejects.
    pub async fn probe(&mut self) -> Result<()> {
        todo!()
    }

    /// Scores each of `tokens[from..]` after those before it, with its `top` likeliest rivals. `from` is at
    /// least 1. Only where the client [tokenizes](Self::tokenizes).
    pub async fn score_tokens(&self, _tokens: &[u32], _from: usize, _top: u8) -> Result<Vec<ScoredToken>> {
        todo!()
    }

    pub async fn detokenize(&self, _tokens: &[u32]) -> Result<String> {
        todo!()
    }

    /// Continues `prompt` with no chat template, with retries. Of `settings`, the messages are not used.
    pub async fn complete(&self, _prompt: &crate::RawPrompt, _settings: &llmfleet_common::Chat) -> Result<llmfleet_common::Reply> {
        todo!()
    }
}

impl Error {
    /// One stable word, for counting errors by cause.
    pub fn cause(&self) -> &'static str {
        todo!()
    }

    /// Whether this machine ran out of file descriptors or ports, which is not the server's fault.
    pub fn is_client_limit(&self) -> bool {
        todo!()
    }
}
