//! First contact with an endpoint: its real root, its models, and the fields that it rejects.

use crate::client::shown;
use crate::dialect::Call;
use crate::error::quote;
use crate::rules::Wish;
use crate::{Answer, Api, Chunk, Client, Error, Result};
use llmfleet_common::{Chat, Usage, text::nearest};
use serde_json::Value;
use std::time::Duration;

/// The least that some hosted APIs accept.
const PROBE_TOKENS: u32 = 16;
const LISTING_TIME: Duration = Duration::from_secs(20);
const MOST_NAMES_SHOWN: usize = 8;

impl Client {
    /// Finds a wrong URL, key, model or certificate, and learns the fields that the server rejects. Where the
    /// URL only lacks its `/v1` or has one too many, [`Self::target`] has the right one afterwards.
    pub async fn probe(&mut self) -> Result<Usage> {
        let chat = Chat::of_prompt("Say OK.", PROBE_TOKENS);
        let wish = Wish { forces_length: true, shuns_cache: true, asks_for_cache: true, ..Wish::of(&chat) };
        let mut has_output = false;
        match self.adapt(wish, &mut |_| has_output = true).await {
            // The model was reached, and how often its streams break is for the caller to count.
            Err(Error::Truncated | Error::InStream(_) | Error::Repeating) if has_output => {
                Ok(Usage::default())
            }
            outcome => outcome.map(|answer| Usage::from(&answer.timing)),
        }
    }

    /// Whether a connection can be made. No request is sent.
    pub async fn connect(&self) -> Result<()> {
        self.shared.transport.connect(&shown(&self.shared.root)).await
    }

    /// Streams one answer. It is asked again only after a refusal that [`Self::probe`] would have cured, so its
    /// timing is that of one request. Without `sets_thinking`, the model thinks as it does by default.
    pub async fn ask(
        &mut self,
        chat: &Chat,
        sets_thinking: bool,
        mut on_chunk: impl FnMut(Chunk<'_>),
    ) -> Result<Answer> {
        self.adapt(Wish { sets_thinking, ..Wish::of(chat) }, &mut on_chunk).await
    }

    async fn adapt(&mut self, wish: Wish<'_>, on_chunk: &mut impl FnMut(Chunk<'_>)) -> Result<Answer> {
        let (mut client, mut others, mut first_error) = (self.clone(), self.other_roots(), None);
        loop {
            let prepared = client.prepare_wish(wish, &client.conceded())?;
            let mut has_output = false;
            let streamed = client.stream(prepared, |chunk| {
                has_output = true;
                on_chunk(chunk);
            });
            let error = match streamed.await {
                Err(error) if !has_output => error,
                outcome => {
                    *self = client;
                    return outcome;
                }
            };
            if client.drop_rejected_field(&error) {
                continue;
            }
            if !is_wrong_route(&error) {
                return Err(client.name_the_model(error).await);
            }
            let error = first_error.get_or_insert(error);
            client = self.at_root(others.pop().ok_or_else(|| error.clone())?)?;
        }
    }

    /// The names that the endpoint serves, in order. It puts the URL right as [`Self::probe`] does.
    pub async fn models(&mut self) -> Result<Vec<String>> {
        let error = match self.list_models().await {
            Err(error) if is_wrong_route(&error) => error,
            listed => return listed,
        };
        for root in self.other_roots() {
            let client = self.at_root(root)?;
            if let Ok(names) = client.list_models().await {
                *self = client;
                return Ok(names);
            }
        }
        Err(error)
    }

    async fn list_models(&self) -> Result<Vec<String>> {
        let path = match self.api() {
            Api::OpenAi | Api::Completions => "models",
            Api::Anthropic => "models?limit=1000",
            Api::Gemini => "models?pageSize=1000",
            Api::Cohere => "../v1/models?page_size=1000",
            Api::Ollama => "api/tags",
            Api::Bedrock => return Err(Error::Unsupported("list its models")),
        };
        let reply: Value = self.fetch(&Call::new(path, Value::Null), LISTING_TIME).await?;
        let listed = ["/data", "/models", ""].iter().find_map(|place| reply.pointer(place)?.as_array());
        let listed = listed.ok_or_else(|| Error::Malformed("no list of models".into()))?;
        let prefix = if self.api() == Api::Gemini { "models/" } else { "" };
        let name = |model: &Value| {
            Some(model.get("id").or(model.get("name"))?.as_str()?.trim_start_matches(prefix).into())
        };
        let mut names: Vec<String> = listed.iter().filter_map(name).collect();
        names.sort();
        names.dedup();
        Ok(names)
    }

    /// On the same host, so no key goes anywhere new. The likeliest is last.
    fn other_roots(&self) -> Vec<String> {
        let typed = self.target().url.trim().trim_end_matches('/');
        let is_version = |part: &str| matches!(part.as_bytes(), [b'v', b'0'..=b'9', ..]);
        let has_path = self.shared.root.path().len() > 1;
        let bare = typed
            .rsplit_once('/')
            .filter(|(_, last)| has_path && is_version(last))
            .map_or(typed, |(bare, _)| bare);
        let version = self.shared.provider.path().rsplit('/').next().unwrap_or_default();
        let mut roots = vec![bare.to_owned(), format!("{bare}/{version}").trim_end_matches('/').to_owned()];
        roots.dedup();
        roots.retain(|root| {
            root != typed && !self.target().dialect.is_ours() && self.shared.root.query().is_none()
        });
        roots
    }

    async fn name_the_model(&self, error: Error) -> Error {
        let model = &self.target().model;
        let names = match &error {
            Error::Refused { status: 400 | 404, message, .. } if is_about_missing_model(message) => {
                self.list_models().await
            }
            _ => return error,
        };
        let Some(names) = names.ok().filter(|names| !names.is_empty() && !names.contains(model)) else {
            return error;
        };
        let served = match nearest(model, names.iter().map(String::as_str)) {
            _ if names.len() <= MOST_NAMES_SHOWN => format!("it serves {}", names.join(", ")),
            Some(name) => format!("the nearest of its {} is {name}", names.len()),
            None => format!("`llmfleet models add` with its URL lists its {}", names.len()),
        };
        let served = quote(&served, &self.target().secrets());
        Error::UnknownModel { url: shown(&self.shared.root), model: model.clone(), served }
    }
}

fn is_about_missing_model(message: &str) -> bool {
    const PHRASES: [&str; 8] = [
        "not found",
        "not exist",
        "no such",
        "unknown model",
        "invalid model",
        "valid model",
        "model:",
        "not available",
    ];
    let message = message.to_lowercase().replace('_', " ");
    message.contains("model") && PHRASES.iter().any(|phrase| message.contains(phrase))
}

fn is_wrong_route(error: &Error) -> bool {
    match error {
        Error::Refused { status: 404 | 405, message, .. } => !is_about_missing_model(message),
        // LM Studio says so with status 200, and a web page in front of a server answers any path.
        Error::InStream(message) => message.contains("Unexpected endpoint"),
        Error::Malformed(body) => body.starts_with('<'),
        _ => false,
    }
}
