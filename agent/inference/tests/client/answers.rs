//! Answers for grading: retries, limits, and what must never pass for an answer.

use super::*;
use llmfleet_common::{Ask, Sampling, Thinking, Unanswered};
use llmfleet_mock::Said;
use std::time::Instant;

fn is_unsupported(outcome: Result<Reply, Error>) -> bool {
    matches!(outcome.unwrap_err().unanswered(), Unanswered::Unsupported(_))
}

fn busy_once(wait: &'static str) -> MockEndpoint {
    MockEndpoint::start(Behavior::replying(move |asked| match asked.number {
        0 => Said { retry_after: Some(wait.into()), ..Said::refusing(429, "slow down") },
        _ => "yes".into(),
    }))
}

#[tokio::test]
async fn an_answer_obeys_retry_after_and_a_timed_request_is_not_retried() {
    let (mock, start) = (busy_once("1"), Instant::now());
    assert_eq!(reply_to(&client_of(&mock, "openai"), Chat::of_prompt("?", 9)).await.unwrap().text, "yes");
    assert!(start.elapsed() >= Duration::from_secs(1) && mock.requests().len() == 2);

    let mock = busy_once("0");
    assert_eq!(
        (timed(&client_of(&mock, "openai")).await.unwrap_err().cause(), mock.requests().len()),
        ("rate_limit", 1)
    );
    let mock = busy_once("86400");
    assert!(reply_to(&client_of(&mock, "openai"), Chat::of_prompt("?", 9)).await.unwrap_err().is_transient());
}

#[tokio::test]
async fn a_passing_fault_is_retried_a_few_times_and_a_lasting_one_never() {
    for (status, requests) in [(500, 4), (401, 1), (404, 1)] {
        let mock = faulty(Fault::Status(status, "no".into()));
        let error = reply_to(&client_of(&mock, "openai"), Chat::of_prompt("?", 9)).await.unwrap_err();
        assert!(matches!(error.unanswered(), Unanswered::Failed(_)));
        assert_eq!(mock.requests().len(), requests, "{status}");
    }
}

#[tokio::test]
async fn requests_at_once_keep_to_the_endpoints_limits() {
    // Each uses 8 tokens, and is allowed so many more that only a refund lets the next go in time.
    for limit in [json!({"requests_per_minute": 600}), json!({"tokens_per_minute": 4800})] {
        let (mock, mut fields) = (MockEndpoint::start(Behavior::replying(|_| "yes")), limit);
        fields["url"] = json!(mock.url());
        let (client, start) = (Client::new(remote(fields)).unwrap(), Instant::now());
        let mut asking = tokio::task::JoinSet::new();
        for client in vec![client; 5] {
            asking.spawn(async move { reply_to(&client, Chat::of_prompt("?", 9600)).await.unwrap() });
        }
        asking.join_all().await;
        assert!((400..100_000).contains(&start.elapsed().as_millis()), "{:?}", start.elapsed());
    }
}

#[tokio::test]
async fn a_question_that_is_refused_anyway_teaches_nothing() {
    let refuses = |asked: &llmfleet_mock::Asked| {
        if asked.contains("rude") { Said::refusing(400, "filtered") } else { "yes".into() }
    };
    let mock = MockEndpoint::start(Behavior::replying(refuses));
    let client = client_of(&mock, "openai");
    reply_to(&client, Chat::of_prompt("rude", 9)).await.unwrap_err();
    reply_to(&client, Chat::of_prompt("kind", 9)).await.unwrap();
    assert_eq!(mock.requests().last().unwrap().body["chat_template_kwargs"]["enable_thinking"], false);
}

#[tokio::test]
async fn follow_ups_see_earlier_answers_without_their_reasoning() {
    let replies = [("first", "<think>hm</think>\n\none"), ("second", "so it is</think> two END more")];
    let mock = MockEndpoint::start(Behavior { rejects: vec!["stop"], ..Behavior::with_replies(replies) });
    let sampling = Sampling { stop: vec![" END".into()], ..Sampling::default() };
    let ask = Ask::Chat {
        chat: Chat { sampling, ..Chat::of_prompt("first", 20) },
        follow_ups: vec!["second".into()],
    };
    let reply = client(&mock, Dialect::LlamaCpp).answer(&Question::new(ask, 0)).await.unwrap();
    assert_eq!((&*reply.earlier[0], &*reply.reasoning, &*reply.text), ("one", "so it is", "two"));
    assert_eq!((reply.usage.output_tokens, reply.is_truncated), (Some(7), false));
    let last = mock.requests().pop().unwrap();
    assert_eq!((&*last.path, &last.body["messages"][1]["content"]), ("/v1/chat/completions", &json!("one")));
}

#[tokio::test]
async fn pitfall_10_a_cut_prompt_is_never_an_answer() {
    for (words, cut_at, is_cut) in [(8000, 2050, true), (2100, 2048, true), (2042, u32::MAX, false)] {
        let mock =
            MockEndpoint::start(Behavior { truncate_at: Some(cut_at), ..Behavior::replying(|_| "yes") });
        let outcome =
            reply_to(&client_of(&mock, "lm-studio"), Chat::of_prompt("word ".repeat(words), 9)).await;
        assert_eq!(outcome.is_err(), is_cut, "{words}");
        assert!(!is_cut || is_unsupported(outcome));
    }
}

#[tokio::test]
async fn what_a_server_cannot_do_is_unsupported() {
    let mock = MockEndpoint::start(Behavior { context: 100, rejects: vec!["think"], ..Behavior::default() });
    let client = client(&mock, ollama());
    assert!(is_unsupported(reply_to(&client, Chat::of_prompt("?", 200)).await));
    assert!(is_unsupported(
        reply_to(&client, Chat { thinking: Thinking::High, ..Chat::of_prompt("?", 2) }).await
    ));
    reply_to(&client, Chat::of_prompt("?", 2)).await.unwrap();
    let ask = Ask::Likelihoods { context: "a".into(), continuations: vec![" b".into()] };
    assert!(is_unsupported(client.answer(&Question::new(ask, 0)).await));
}

#[tokio::test]
async fn a_model_that_ollama_stops_for_repeating_has_answered() {
    let repeats = "{\"message\":{\"content\":\"0\"},\"done\":false}\n".repeat(31);
    let mock = faulty(Fault::Replay(vec![(Duration::ZERO, repeats.into())]));
    let reply = reply_to(&client(&mock, ollama()), Chat::of_prompt("?", 99)).await.unwrap();
    assert_eq!((reply.text, reply.is_truncated), ("0".repeat(31), true));
}

#[tokio::test]
async fn many_texts_are_embedded_in_their_order() {
    let mock = MockEndpoint::start(Behavior::default());
    let ask = Ask::Embeddings { texts: (1..=70).map(|words| "word ".repeat(words)).collect() };
    let reply = client_of(&mock, "openai").answer(&Question::new(ask, 0)).await.unwrap();
    let words: Vec<_> = reply.embeddings.iter().map(|vector| vector.iter().sum::<f32>() as u32).collect();
    assert_eq!((words, reply.usage.prompt_tokens), ((1..=70).collect(), Some(2485)));
}
