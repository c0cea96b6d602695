//! One timed stream, and each way in which it can go wrong.

use super::*;
use llmfleet_common::{Budget, Price};
use llmfleet_inference::Patience;

#[tokio::test]
async fn drafted_and_accepted_tokens_are_read_from_the_engines_timings() {
    let drafts = async |dialect, event: Value| {
        let drafts = replayed(dialect, &format!("data: {event}\n\n")).await.unwrap().timing.drafts;
        drafts.map(|drafts| (drafts.drafted, drafts.accepted))
    };
    let last = |drafted: u32, accepted: u32| {
        json!({"stop": true, "stop_type": "limit", "choices": [{"finish_reason": "length"}],
               "timings": {"predicted_n": 12, "draft_n": drafted, "draft_n_accepted": accepted}})
    };
    assert_eq!(drafts(Dialect::LlamaCpp, last(9, 6)).await, Some((9, 6)));
    assert_eq!(drafts(Dialect::OpenAi, last(9, 0)).await, Some((9, 0)));
    assert_eq!(drafts(Dialect::OpenAi, last(0, 0)).await, None);
}

#[tokio::test]
async fn each_dialect_streams_a_counted_answer() {
    for dialect in [Dialect::OpenAi, Dialect::LlamaCpp, ollama()] {
        let mock = MockEndpoint::start(Behavior::default());
        let Answer { text, timing, .. } = ask(&client(&mock, dialect.clone())).await.unwrap();
        assert_eq!(text, " word".repeat(12));
        assert_eq!((timing.prompt_tokens, timing.output_tokens), (Some(9), Some(12)));
        assert_eq!(timing.running_tokens(), Some((1..=12).collect()));
        assert!(timing.chunk_us.is_sorted() && timing.chunk_us[0] >= 5_000 && timing.total_us >= 27_000);
        let engine = timing.engine.map(|engine| (engine.prefill_tokens, engine.decode_steps));
        assert_eq!(engine, (dialect != Dialect::OpenAi).then_some((Some(9), Some(11))));
    }
}

#[tokio::test]
async fn ollama_keeps_the_options_of_its_load_and_may_not_cut_a_prompt() {
    let mock = MockEndpoint::start(Behavior::default());
    let client = client(&mock, ollama());
    client.evict_cache().await.unwrap();
    ask(&client).await.unwrap();
    for seen in mock.requests() {
        assert_eq!((&seen.body["options"]["num_ctx"], &seen.body["truncate"]), (&json!(4096), &json!(false)));
    }
}

#[tokio::test]
async fn a_broken_stream_is_a_failure_and_is_not_retried() {
    for dialect in [Dialect::OpenAi, Dialect::LlamaCpp, ollama()] {
        let died = Error::InStream("the engine died".into());
        for (fault, error) in [(Fault::CutAfter(5), Error::Truncated), (Fault::ErrorAfter(5), died)] {
            let mock = faulty(fault);
            assert_eq!(ask(&client(&mock, dialect.clone())).await, Err(error));
            assert_eq!(mock.requests().len(), 1);
        }
    }
}

#[tokio::test]
async fn comments_do_not_keep_a_stalled_request_alive() {
    let (short, long) = (Duration::from_millis(200), Duration::from_secs(60));
    for (chunks, first_token, next_token, expected) in
        [(0, short, long, "first token"), (1, long, short, "further token")]
    {
        let mock = faulty(Fault::StallAfter(chunks));
        let patience = Patience { first_token, per_prompt_token: Duration::ZERO, next_token };
        let outcome = ask(&client(&mock, Dialect::OpenAi).with_patience(patience)).await;
        assert_eq!(outcome, Err(Error::Stalled { awaited: expected, seconds: 0 }));
    }
}

#[tokio::test]
async fn a_longer_prompt_gets_longer_for_its_prefill() {
    let mock = MockEndpoint::start(Behavior { delay: Duration::from_millis(200), ..Behavior::default() });
    let patience = Patience {
        first_token: Duration::ZERO,
        per_prompt_token: Duration::from_secs(20),
        ..Patience::default()
    };
    assert!(ask(&client(&mock, Dialect::OpenAi).with_patience(patience)).await.is_ok());
}

#[tokio::test]
async fn an_answer_that_never_ends_is_stopped() {
    assert_eq!(ask(&client(&faulty(Fault::IgnoresLimit), Dialect::OpenAi)).await, Err(Error::Endless(12)));
}

#[tokio::test]
async fn a_connection_left_open_after_the_end_does_not_count_as_time() {
    let end = br#"data: {"choices":[{"delta":{"content":"a"},"finish_reason":"stop"}]}

data: [DONE]

"#;
    let mock =
        faulty(Fault::Replay(vec![(Duration::ZERO, end.into()), (Duration::from_secs(600), b":".into())]));
    let timing = ask(&client(&mock, Dialect::OpenAi)).await.unwrap().timing;
    assert_eq!(timing.total_us, timing.chunk_us[0]);
}

#[tokio::test]
async fn a_200_that_is_no_whole_stream_is_a_failure() {
    let text = "data: {\"choices\":[{\"delta\":{\"content\":\"a\"}}]}\n\n";
    for (body, error) in [
        ("", Error::Truncated),
        ("data: [DONE]\n\n", Error::Truncated),
        (&format!("{text}data: [DONE]\n\n"), Error::Truncated),
        (&format!("{text}data: {{\"choi"), Error::Truncated),
        ("<html>\nSign in</html>", Error::Malformed("<html> Sign in</html>".into())),
        ("data: {\"choices\":7}\n\n", Error::Malformed("{\"choices\":7}".into())),
        (r#"{"error":"Unexpected endpoint"}"#, Error::InStream("Unexpected endpoint".into())),
    ] {
        assert_eq!(replayed(Dialect::OpenAi, body).await, Err(error), "{body}");
    }
    let repeats = "{\"message\":{\"content\":\" 0\"},\"done\":false}\n".repeat(31);
    assert_eq!(replayed(ollama(), &repeats).await, Err(Error::Repeating));
}

#[tokio::test]
async fn secrets_reach_no_error() {
    let mock = MockEndpoint::start(Behavior { key: Some("another-key".into()), ..Behavior::default() });
    let url = format!("{}/?token=hidden", mock.url());
    let error = ask(&Client::new(target(url, Dialect::OpenAi)).unwrap()).await.unwrap_err();
    let expected = "/chat/completions answered 401: Incorrect API key provided: [key]; check the API key";
    assert_eq!(error.to_string(), format!("{}{expected}", mock.url()));
    assert_eq!(mock.requests()[0].authorization, Some(format!("Bearer {KEY}")));

    let url = mock.root().replace("//", "//user:hidden@");
    let error = ask(&Client::new(target(url, Dialect::OpenAi)).unwrap()).await.unwrap_err().to_string();
    assert!(error.contains("usually ends in /v1") && !error.contains("hidden"), "{error}");
}

#[tokio::test]
async fn a_redirect_is_not_followed() {
    let elsewhere = MockEndpoint::start(Behavior::default());
    let mock = faulty(Fault::Redirect(format!("{}/chat/completions", elsewhere.url())));
    let error = ask(&client(&mock, Dialect::OpenAi)).await.unwrap_err();
    assert!(matches!(&error, Error::Redirected { location, .. } if location.starts_with(&elsewhere.url())));
    assert!(elsewhere.requests().is_empty());
}

#[test]
fn a_wrong_url_or_key_is_refused_before_any_request() {
    for url in ["localhost:8000/v1", "", "http://"] {
        assert!(matches!(Client::new(target(url.into(), Dialect::OpenAi)), Err(Error::BadUrl(_))), "{url}");
    }
    let with_key = |key: &str| {
        Client::new(Target {
            api_key: Some(key.into()),
            ..target("http://localhost/v1".into(), Dialect::OpenAi)
        })
    };
    assert_eq!(with_key("two\nlines").err(), Some(Error::BadKey));
    assert!(with_key("saved-with-its-line-end\r\n").is_ok());
}

#[tokio::test]
async fn chunks_are_handed_over_as_they_arrive_and_need_not_be_kept() {
    let mock = MockEndpoint::start(Behavior::with_replies([("", "<think> a b </think> yes \"no\" é")]));
    let client = client(&mock, Dialect::OpenAi);
    let prepared = client.prepare(&Chat::of_prompt("?", 12), Timed { keeps_text: false, ..TIMED }).unwrap();
    let streaming = tokio::spawn(async move {
        let mut chunks = Vec::new();
        let keep = |chunk: llmfleet_inference::Chunk<'_>| {
            chunks.push((chunk.at, format!("{}|{}", chunk.reasoning, chunk.text)))
        };
        (client.stream(prepared, keep).await.unwrap(), chunks)
    });
    let (answer, chunks) = streaming.await.unwrap();
    let (times, texts): (Vec<_>, Vec<_>) =
        chunks.into_iter().map(|(at, text)| ((at - answer.sent).as_micros() as u64, text)).unzip();
    assert_eq!(texts, [" |", "a |", "b |", "|", "|yes ", "|\"no\" ", "|é"]);
    assert_eq!((answer.timing.first_answer_us, answer.text.as_str()), (Some(times[4]), ""));
    assert_eq!(answer.timing.chunk_us, times);
}

#[tokio::test]
async fn no_letter_of_a_key_is_streamed_and_a_text_that_ends_like_one_is_whole() {
    let said = format!("is {KEY} yours");
    let event = |letter| format!("data: {}\n\n", json!({"choices": [{"delta": {"content": letter}}]}));
    let body =
        said.chars().map(event).collect::<String>() + r#"data: {"choices":[{"finish_reason":"stop"}]}"#;
    let mock = faulty(Fault::Replay(vec![(Duration::ZERO, body.into())]));
    let (client, mut shown, mut events) = (client(&mock, Dialect::OpenAi), String::new(), 0);
    let streamed = client.stream(client.prepare(&Chat::of_prompt("?", 12), TIMED).unwrap(), |chunk| {
        shown += chunk.text;
        events += usize::from(!chunk.is_remainder);
    });
    assert_eq!(streamed.await.unwrap().text, "is [key] yours");
    assert_eq!((shown.as_str(), events), ("is [key] yours", said.len()));
}

#[tokio::test]
async fn a_budget_is_charged_for_all_that_a_model_read_and_is_never_passed() {
    let budget = Budget::new(Price::new(1e6, 1e6), Some(500.0));
    let paying = |mock: &MockEndpoint| client(mock, Dialect::OpenAi).with_budget(Some(budget.clone()));
    ask(&paying(&faulty(Fault::Status(500, "down".into())))).await.unwrap_err();
    assert_eq!(budget.committed_usd(), 0.0);

    let mock = MockEndpoint::start(Behavior::replying(|_| "yes"));
    let mut client = paying(&mock);
    client.probe().await.unwrap();
    while ask(&client).await.is_ok() {}
    assert_eq!(ask(&client).await, Err(Error::OverBudget));
    let tokens: u32 = mock.requests().iter().map(|seen| seen.prompt_tokens + seen.output_tokens).sum();
    assert!((300..=500).contains(&tokens) && budget.committed_usd() == f64::from(tokens), "{tokens}");
}
