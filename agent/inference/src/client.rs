//! Sends a request once and reads its stream against the clock.

use crate::concessions::{Concessions, Optional, concession_for};
use crate::dialect::{Call, Wire, llama_cpp, parse};
use crate::error::{hints_in, message_in, quote};
use crate::headers::Headers;
use crate::retries::Limiter;
use crate::rules::{Wish, compose};
use crate::transport::{End, Response, Transport};
use crate::veil::{self, Veil};
use crate::{
    Answer, AnswerReader, Api, Chunk, Dialect, Error, Prompt, RawPrompt, Request, Result, Target, Timed,
};
use llmfleet_common::{Budget, Chat, Endpoint, Usage};
use llmfleet_registry::Provider;
use serde::de::DeserializeOwned;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};
use tokio::time::timeout_at;
use url::{Position, Url};

/// For the counts that follow a finish reason, and for the body of a refusal.
const USAGE_GRACE: Duration = Duration::from_secs(10);
/// For the end of the body after the last event. Only a body read to its end frees its connection for reuse.
const CLOSE_GRACE: Duration = Duration::from_millis(250);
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

impl Patience {
    pub(crate) fn for_prompt(self, tokens: u32) -> Duration {
        self.first_token + self.per_prompt_token * tokens
    }
}

/// Its clones share connections, rate limits and what the server has refused.
#[derive(Clone)]
pub struct Client {
    pub(crate) shared: Arc<Shared>,
    pub(crate) patience: Patience,
    budget: Option<Budget>,
}

pub(crate) struct Shared {
    target: Target,
    pub(crate) provider: &'static Provider,
    pub(crate) root: Url,
    headers: Headers,
    pub(crate) transport: Transport,
    pub(crate) limiter: Limiter,
    conceded: Mutex<Concessions>,
}

/// A request, ready to be written to a socket.
#[derive(Clone)]
pub struct Prepared {
    letter: Letter,
    wire: Wire,
    is_chat: bool,
    keeps_text: bool,
    max_tokens: u32,
    prompt_tokens: u32,
    /// Under the budget of the client that prepared it.
    most_usd: f64,
}

#[derive(Clone)]
struct Letter {
    url: Url,
    /// Empty for a GET.
    body: Vec<u8>,
    optional: Vec<Optional>,
    /// A speed run always pays for its plain connection, so that all its requests are alike.
    reuses_plain: bool,
}

impl Client {
    pub fn new(mut target: Target) -> Result<Self> {
        let mut root = Url::parse(target.url.trim()).map_err(|error| Error::BadUrl(error.to_string()))?;
        if !matches!(root.scheme(), "http" | "https") {
            return Err(Error::BadUrl("it starts with neither http:// nor https://".to_owned()));
        }
        target.api_key = target.api_key.map(|key| key.trim().to_owned()).filter(|key| !key.is_empty());
        let (provider, endpoint) =
            (target.dialect.provider()?, target.dialect.remote().map(|one| &one.endpoint));
        if let Some(Endpoint { api_version: Some(version), .. }) = endpoint {
            root.query_pairs_mut().append_pair("api-version", version);
        }
        let shared = Shared {
            provider,
            headers: Headers::new(&target, provider, &root)?,
            transport: Transport::new(&root, endpoint)?,
            limiter: Limiter::new(endpoint),
            conceded: Mutex::default(),
            root,
            target,
        };
        Ok(Self { shared: shared.into(), patience: Patience::default(), budget: None })
    }

    pub fn with_patience(self, patience: Patience) -> Self {
        Self { patience, ..self }
    }

    /// Charges each streamed request to `budget`, and sends none that could pass it.
    pub fn with_budget(self, budget: Option<Budget>) -> Self {
        Self { budget, ..self }
    }

    /// The same client at another root.
    pub(crate) fn at_root(&self, url: String) -> Result<Self> {
        Ok(Self { shared: Self::new(Target { url, ..self.target().clone() })?.shared, ..self.clone() })
    }

    pub fn target(&self) -> &Target {
        &self.shared.target
    }

    pub fn api(&self) -> Api {
        self.shared.provider.api
    }

    /// Whether the server is not one of ours with its own clock, so that its prefill may need the client's.
    pub fn is_endpoint(&self) -> bool {
        !matches!(self.target().dialect, Dialect::LlamaCpp | Dialect::Ollama { .. })
    }

    /// Stops sending the optional field that `error` objects to. Returns whether there was one, and so
    /// whether asking again could help.
    pub fn drop_rejected_field(&mut self, error: &Error) -> bool {
        error.hints().concession.map(|concession| self.conceded().add(concession)).is_some()
    }

    pub fn rejected_fields(&self) -> Vec<&'static str> {
        self.conceded().fields()
    }

    pub(crate) fn conceded(&self) -> MutexGuard<'_, Concessions> {
        self.shared.conceded.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// One request, never retried. Dropping the future closes its connection, which stops the server.
    pub async fn generate(&self, request: &Request) -> Result<Answer> {
        self.speed_run(request, true).await
    }

    /// Like [`Self::generate`], but the model may end its answer before `max_tokens`.
    pub async fn generate_unforced(&self, request: &Request) -> Result<Answer> {
        self.speed_run(request, false).await
    }

    async fn speed_run(&self, request: &Request, forces_length: bool) -> Result<Answer> {
        let max_tokens = request.max_tokens;
        let of_tokens = |tokens: &[u32]| Prepared {
            letter: self.letter(&llama_cpp::generate(tokens, max_tokens, forces_length), Vec::new()),
            wire: Wire::LlamaCompletion,
            is_chat: false,
            keeps_text: true,
            max_tokens,
            prompt_tokens: tokens.len() as u32,
            most_usd: self.most_usd(|| tokens.len() as u32, max_tokens),
        };
        let mut prepared = match (&request.prompt, self.tokenizes()) {
            (Prompt::Tokens(tokens), true) => of_tokens(tokens),
            (Prompt::Tokens(_), false) => return Err(Error::NoTokenizer),
            (Prompt::Chat(text), true) => {
                of_tokens(&self.tokenize(&self.apply_template(text).await?, true).await?)
            }
            (Prompt::Chat(text), false) => {
                let chat = Chat::of_prompt(text, max_tokens);
                let wish = Wish { sets_thinking: false, forces_length, shuns_cache: true, ..Wish::of(&chat) };
                self.prepare_wish(wish, &self.conceded())?
            }
        };
        prepared.letter.reuses_plain = false;
        self.shared.limiter.admit(prepared.prompt_tokens.saturating_add(max_tokens)).await;
        self.stream(prepared, |_| {}).await
    }

    /// Empties the prompt cache of a server on which a request cannot opt out of it. Ollama would keep the chat
    /// template's opening from one prompt to the next, and a prompt without the template takes the one slot over.
    pub async fn evict_cache(&self) -> Result<()> {
        let is_hosted = Provider::at(self.shared.root.host_str().unwrap_or_default()).is_some();
        if self.api() == Api::Ollama && !is_hosted {
            let (prompt, settings) = (RawPrompt::Text("~".into()), Chat { max_tokens: 1, ..Chat::default() });
            let prepared = self.prepare_wish(Wish::to_continue(&prompt, &settings), &self.conceded())?;
            self.stream(prepared, |_| {}).await?;
        }
        Ok(())
    }

    /// Does the work that is not the server's time.
    pub fn prepare(&self, chat: &Chat, timed: Timed) -> Result<Prepared> {
        let Timed { forces_length, uses_cache, keeps_text } = timed;
        let wish =
            Wish { forces_length, shuns_cache: !uses_cache, asks_for_cache: uses_cache, ..Wish::of(chat) };
        let conceded = self.conceded().clone();
        Ok(Prepared { keeps_text, ..self.prepare_wish(wish, &conceded)? })
    }

    pub(crate) fn prepare_wish(&self, wish: Wish<'_>, conceded: &Concessions) -> Result<Prepared> {
        let (call, optional) = compose(self.target(), self.shared.provider, wish, conceded)?;
        Ok(Prepared {
            letter: self.letter(&call, optional),
            wire: Wire::Api(self.api()),
            is_chat: wish.raw.is_none(),
            keeps_text: true,
            max_tokens: wish.chat.max_tokens,
            prompt_tokens: wish.rough_prompt_tokens(),
            most_usd: self.most_usd(|| wish.most_prompt_tokens(), wish.chat.max_tokens),
        })
    }

    fn most_usd(&self, prompt_tokens: impl FnOnce() -> u32, max_tokens: u32) -> f64 {
        let price = self.budget.as_ref().map(|budget| budget.price);
        price.map_or(0.0, |price| price.of_tokens(prompt_tokens().into(), max_tokens.into()))
    }

    fn letter(&self, call: &Call, optional: Vec<Optional>) -> Letter {
        let (mut url, root) = (self.shared.root.clone(), &self.shared.root);
        let (path, query) =
            call.path.split_once('?').map_or((&*call.path, None), |(path, query)| (path, Some(query)));
        url.set_path(&format!("{}/{path}", root.path().trim_end_matches('/')));
        if let Some(query) = query {
            url.query_pairs_mut().extend_pairs(url::form_urlencoded::parse(query.as_bytes()));
        }
        let body = if call.body.is_null() { Vec::new() } else { call.body.to_string().into_bytes() };
        Letter { url, body, optional, reuses_plain: true }
    }

    /// One request, never retried. Dropping the future closes its connection, which stops the server.
    pub async fn stream(&self, prepared: Prepared, mut on_chunk: impl FnMut(Chunk<'_>)) -> Result<Answer> {
        let paying = self.budget.as_ref().map(|budget| (budget, prepared.most_usd));
        if let Some((budget, most_usd)) = paying {
            budget.reserve(most_usd).map_err(|_| Error::OverBudget)?;
        }
        let secrets = self.target().secrets();
        let hidden = if self.target().dialect.is_ours() { &[] } else { veil::unmistakable(&secrets) };
        let mut veils = (!hidden.is_empty()).then(|| Box::new([Veil::new(hidden), Veil::new(hidden)]));
        let mut on_veiled = |chunk: Chunk<'_>| match veils.as_deref_mut() {
            Some([text, reasoning]) => {
                on_chunk(Chunk {
                    text: text.pass(chunk.text),
                    reasoning: reasoning.pass(chunk.reasoning),
                    ..chunk
                });
            }
            None => on_chunk(chunk),
        };
        let streamed = self.read_stream(prepared, &mut on_veiled).await;
        match (paying, &streamed) {
            (Some((budget, most_usd)), Ok(answer)) => budget.settle(most_usd, Usage::from(&answer.timing)),
            (Some((budget, most_usd)), Err(error)) if error.is_free() => budget.release(most_usd),
            _ => {}
        }
        let mut answer = streamed.map_err(|error| error.quoted(&secrets))?;
        if let Some([text, reasoning]) = veils.as_deref_mut() {
            let (text, reasoning) = (text.finish(), reasoning.finish());
            if !text.is_empty() || !reasoning.is_empty() {
                on_chunk(Chunk { at: Instant::now(), text, reasoning, tokens: None, is_remainder: true });
            }
            veil::cover(&mut answer, hidden);
        }
        for name in [&mut answer.timing.served_model, &mut answer.timing.finish_reason].into_iter().flatten()
        {
            *name = quote(name, &secrets);
        }
        Ok(answer)
    }

    async fn read_stream(&self, prepared: Prepared, on_chunk: &mut impl FnMut(Chunk<'_>)) -> Result<Answer> {
        let Prepared { letter, wire, is_chat, keeps_text, max_tokens, prompt_tokens, .. } = prepared;
        // Some gateways deal an answer out a character at a time.
        let most_chunks = max_tokens as usize * 8 + 256;
        let (first_wait, next_wait) = (self.patience.for_prompt(prompt_tokens), self.patience.next_token);
        let request = self.seal(&letter);
        let mut reader = AnswerReader::sent_now(wire, is_chat, keeps_text, max_tokens);
        let mut deadline = reader.sent() + first_wait;
        // llama-server sends its headers only after the prefill.
        let sending = Box::pin(timeout_at(deadline.into(), self.send(letter, request)));
        let response = sending.await.map_err(|_| stalled("first token", first_wait))??;
        let end = response.read(deadline, |bytes, now| {
            let before = reader.progress();
            reader.push_at(bytes, now, on_chunk)?;
            deadline = match reader.progress() {
                (chunks, ..) if chunks > most_chunks => return Err(Error::Endless(max_tokens)),
                same if same == before => deadline,
                (_, _, true) => now + CLOSE_GRACE,
                (_, true, _) => now + USAGE_GRACE.min(next_wait),
                _ => now + next_wait,
            };
            Ok(deadline)
        });
        match (end.await?, reader.progress()) {
            (End::Deadline, (0, false, false)) => Err(stalled("first token", first_wait)),
            (End::Deadline, (_, false, false)) => Err(stalled("further token", next_wait)),
            // The reader tells a whole answer from a cut one.
            _ => reader.finish_with(on_chunk),
        }
    }

    /// A call whose reply is one JSON document. It is a GET where the body is null.
    pub(crate) async fn fetch<T: DeserializeOwned>(&self, call: &Call, wait: Duration) -> Result<T> {
        let (letter, deadline) = (self.letter(call, Vec::new()), Instant::now() + wait);
        let reply = async {
            let request = self.seal(&letter);
            let sending = timeout_at(deadline.into(), self.send(letter, request));
            let response = sending.await.map_err(|_| stalled("reply", wait))??;
            let body = response.read_up_to(MAX_REPLY_BYTES + 1, deadline).await;
            if body.len() > MAX_REPLY_BYTES {
                return Err(Error::TooLarge { what: "a reply", megabytes: MAX_REPLY_BYTES >> 20 });
            }
            parse(&body)
        };
        reply.await.map_err(|error| error.quoted(&self.target().secrets()))
    }

    fn seal(&self, Letter { url, body, .. }: &Letter) -> Vec<u8> {
        let opening = self.shared.transport.opening(if body.is_empty() { "GET" } else { "POST" }, url);
        self.shared.headers.request(&opening, url, body)
    }

    async fn send(&self, letter: Letter, request: Vec<u8>) -> Result<Response<'_>> {
        let Letter { url: address, optional, reuses_plain, body } = letter;
        drop(body);
        let url = shown(&address);
        let response = self.shared.transport.send(request, reuses_plain, &url).await?;
        let head = &response.head;
        let (status, retry_after, should_retry) = (head.status, head.retry_after, head.should_retry);
        let location = head.location.as_ref().and_then(|location| address.join(location).ok());
        match (status, location) {
            (..300, _) => return Ok(response),
            (..400, Some(location)) => return Err(Error::Redirected { url, location: shown(&location) }),
            _ => {}
        }
        let body = Box::pin(response.read_up_to(MAX_REFUSAL_BYTES, Instant::now() + USAGE_GRACE)).await;
        let (message, mut hints) = (message_in(&body), hints_in(&body));
        hints.retry_after = retry_after.or(hints.retry_after);
        hints.should_retry = should_retry.or(hints.should_retry);
        let concession = concession_for(&message, &optional).filter(|_| matches!(status, 400 | 422));
        let mut refusal = Error::Refused { url, status, message, hints };
        if let (false, Error::Refused { hints, .. }) = (refusal.beyond_context().is_some(), &mut refusal) {
            hints.concession = concession;
        }
        Err(refusal)
    }
}

fn stalled(awaited: &'static str, wait: Duration) -> Error {
    Error::Stalled { awaited, seconds: wait.as_secs() }
}

/// Without the password and the query, either of which may be a secret.
pub(crate) fn shown(url: &Url) -> String {
    format!("{}://{}", url.scheme(), &url[Position::BeforeHost..Position::AfterPath])
}
