//! The client against the pinned builds and a real model.

use crate::real::{home_and_runtimes, smollm};
use crate::silent;
use llmfleet_artifacts::Library;
use llmfleet_common::{Ask, Chat, Endpoint, LLAMA_CPP, OLLAMA, Question, Reply, Settings, Unanswered};
use llmfleet_inference::{Client, Error, RawPrompt, Timed};
use llmfleet_runtimes::{Capacity, endpoint_target};

const FRANCE: &str = "What is the capital of France?";

async fn reply(client: &Client, ask: Ask) -> Result<Reply, Error> {
    client.answer(&Question::new(ask, 0)).await
}

#[tokio::test]
#[ignore = "downloads both runtimes and a model, about 500 MB"]
async fn real_servers_answer_on_each_of_their_routes() {
    let scratch = tempfile::tempdir().unwrap();
    let (home, runtimes) = home_and_runtimes(&scratch);
    let weights = Library::new(&home).pin(&smollm("Q8_0")).await.unwrap();
    let files = runtimes.prepare_weights(&weights, &silent()).await.unwrap();
    let settings = Settings { threads: Some(1), ..Settings::default() };
    for (runtime, providers) in [(LLAMA_CPP, ["llama.cpp", "anthropic"]), (OLLAMA, ["ollama", "openai"])] {
        runtimes.install(runtime, &silent()).await.unwrap();
        let log = home.logs().join(format!("answers-{runtime}.log"));
        let start = |capacity| runtimes.start_with_draft(runtime, &files, None, &settings, capacity, &log);
        let server = start(Capacity { slots: 2, ..Capacity::of(256) }).await.unwrap();
        let own = Client::new(server.target()).unwrap();
        chats(&own).await;
        if own.tokenizes() {
            likelihoods(&own).await;
        }
        for provider in providers {
            let (url, model) = (server.target().url, server.target().model);
            let endpoint = Endpoint { url, model, provider: Some(provider.into()), ..Endpoint::default() };
            streams(Client::new(endpoint_target(&endpoint).unwrap()).unwrap()).await;
        }
        server.stop().await;

        let server = start(Capacity { embeds: true, ..Capacity::of(256) }).await.unwrap();
        embeddings(&Client::new(server.target()).unwrap()).await;
        server.stop().await;
    }
}

async fn chats(client: &Client) {
    let chat = Chat { top_logprobs: Some(2), ..Chat::of_prompt(FRANCE, 8) };
    let said = reply(client, Ask::Chat { chat, follow_ups: vec!["And of Italy?".into()] }).await.unwrap();
    assert!(said.earlier[0].contains("Paris") && said.text.contains("Rome"), "{said:?}");
    assert!(said.logprobs.len() > 4 && said.logprobs[0].top.len() == 2, "{said:?}");
    let too_long = client.answer(&Question::chat(Chat::of_prompt("word ".repeat(3000), 8), 0)).await;
    assert!(matches!(too_long.unwrap_err().unanswered(), Unanswered::Unsupported(_)));
    let prompt = RawPrompt::Text("The quick brown fox jumps over the".into());
    let continued = client.complete(&prompt, &Chat { max_tokens: 2, ..Chat::default() }).await.unwrap();
    assert_eq!(continued.text, " lazy dog");
}

/// The URL has no `/v1`, which the probe adds where it belongs.
async fn streams(mut client: Client) {
    client.probe().await.unwrap();
    assert_eq!(client.models().await.unwrap().len(), 1);
    let timed = Timed { forces_length: true, uses_cache: false, keeps_text: true };
    let stream = || client.stream(client.prepare(&Chat::of_prompt(FRANCE, 7), timed).unwrap(), |_| {});
    for _ in 0..2 {
        for answer in <[_; 3]>::from(tokio::join!(stream(), stream(), stream())).map(Result::unwrap) {
            assert!(answer.text.contains("Paris") && answer.timing.output_tokens == Some(7), "{answer:?}");
        }
    }
}

async fn likelihoods(client: &Client) {
    let is_near = |one: f64, other: f64| (one - other).abs() < 0.1;
    let context = "The quick brown fox jumps over the";
    let continuations = ["lazy dog", "lazy", "moon", "zebra"].map(String::from).into();
    let found =
        reply(client, Ask::Likelihoods { context: format!("{context} "), continuations }).await.unwrap();
    let found: Vec<_> =
        found.likelihoods.iter().map(|one| (one.tokens, one.is_greedy, one.logprob)).collect();
    assert!(
        matches!(found[..], [(2, true, _), (1, true, _), (1, false, ..-1.0), (1, false, ..-1.0)]),
        "{found:?}"
    );
    // What the model writes by itself has the logprobs that forcing it gives.
    let settings = Chat { max_tokens: 2, top_logprobs: Some(1), ..Chat::default() };
    let free = client.complete(&RawPrompt::Text(context.into()), &settings).await.unwrap().logprobs;
    assert!(is_near(free[0].logprob + free[1].logprob, found[0].2) && is_near(free[0].logprob, found[1].2));

    let tokens = client.tokenize("It is a 🦀 of 日本<|im_end|> and more", true).await.unwrap();
    let together = client.score_tokens(&tokens, 1, 3).await.unwrap();
    assert_eq!(together.iter().map(|token| token.id).collect::<Vec<_>>(), tokens[1..]);
    for place in [1, 2, tokens.len() - 1] {
        let alone = &client.score_tokens(&tokens[..=place], place, 3).await.unwrap()[0];
        assert!(
            (alone.logprob - together[place - 1].logprob).abs() < 0.5 && alone.top.len() == 3,
            "{alone:?}"
        );
    }
    let unprompted = Ask::Likelihoods { context: String::new(), continuations: vec!["Hello there".into()] };
    assert_eq!(reply(client, unprompted).await.unwrap().likelihoods[0].tokens, 2);
}

async fn embeddings(client: &Client) {
    let texts = ["a cat sat on a mat", "the cat sat on the mat", "7 x 8 = 56"].map(String::from).into();
    let vectors = reply(client, Ask::Embeddings { texts }).await.unwrap().embeddings;
    let dot =
        |one: usize, other: usize| vectors[one].iter().zip(&vectors[other]).map(|(a, b)| a * b).sum::<f32>();
    let cosine = |other| dot(0, other) / (dot(0, 0) * dot(other, other)).sqrt();
    assert!(vectors[0].len() == 576 && cosine(1) > cosine(2));
}
