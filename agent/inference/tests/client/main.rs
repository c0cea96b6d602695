//! The client against mocks and real servers, and the reader against recordings.

mod answers;
mod providers;
mod recordings;
mod streams;
mod transport;

use llmfleet_common::{Chat, Endpoint, Question, Reply};
use llmfleet_inference::{Answer, Client, Dialect, Error, Prompt, Remote, Request, Target, Timed};
use llmfleet_mock::{Behavior, Fault, MockEndpoint};
use serde_json::{Value, json};
use std::time::Duration;

const TIMED: Timed = Timed { forces_length: true, uses_cache: false, keeps_text: true };
const KEY: &str = "sk-test-0123456789";

fn ollama() -> Dialect {
    Dialect::Ollama { options: json!({"num_ctx": 4096}).as_object().unwrap().clone() }
}

fn target(url: String, dialect: Dialect) -> Target {
    Target { url, dialect, model: "mock".into(), api_key: Some(KEY.into()), context: None }
}

fn client(mock: &MockEndpoint, dialect: Dialect) -> Client {
    Client::new(target(if dialect == Dialect::OpenAi { mock.url() } else { mock.root() }, dialect)).unwrap()
}

async fn ask(client: &Client) -> Result<Answer, Error> {
    client.generate(&Request { prompt: Prompt::Chat("one two three".into()), max_tokens: 12 }).await
}

fn faulty(fault: Fault) -> MockEndpoint {
    MockEndpoint::start(Behavior { fault: Some(fault), ..Behavior::default() })
}

async fn replayed(dialect: Dialect, body: &str) -> Result<Answer, Error> {
    ask(&client(&faulty(Fault::Replay(vec![(Duration::ZERO, body.into())])), dialect)).await
}

/// `fields` are those of a registry's `endpoint`.
fn remote(fields: Value) -> Target {
    let endpoint = Endpoint { model: "mock".into(), ..serde_json::from_value(fields).unwrap() };
    let endpoint = llmfleet_registry::check_endpoint(endpoint).unwrap();
    target(endpoint.url.clone(), Dialect::Remote(Remote { endpoint, ..Remote::default() }.into()))
}

fn client_of(mock: &MockEndpoint, provider: &str) -> Client {
    let url = if ["azure", "groq", "openrouter"].contains(&provider) { mock.url() } else { mock.root() };
    Client::new(remote(json!({"provider": provider, "url": url}))).unwrap()
}

async fn timed(client: &Client) -> Result<Answer, Error> {
    client.stream(client.prepare(&Chat::of_prompt("one two three", 12), TIMED)?, |_| {}).await
}

async fn reply_to(client: &Client, chat: Chat) -> Result<Reply, Error> {
    client.answer(&Question::chat(chat, 0)).await
}
