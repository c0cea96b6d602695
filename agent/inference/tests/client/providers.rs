//! What each provider is sent, and what is learnt from its refusals.

use super::*;
use llmfleet_common::{Message, Role, Sampling, Thinking, Tool, ToolCall};
use llmfleet_inference::AwsCredentials;
use llmfleet_mock::{Asked, Said};
use llmfleet_registry::Provider;

fn with_key() -> MockEndpoint {
    MockEndpoint::start(Behavior { key: Some(KEY.into()), ..Behavior::default() })
}

#[tokio::test]
async fn every_provider_streams_a_counted_answer_and_fails_with_its_stream() {
    for Provider { name, .. } in Provider::all() {
        let mock = with_key();
        let client = client_of(&mock, name);
        for Answer { text, timing, .. } in [ask(&client).await.unwrap(), timed(&client).await.unwrap()] {
            assert_eq!((text, timing.output_tokens), (" word".repeat(12), Some(12)), "{name}");
            assert_eq!(timing.prompt_tokens, Some(mock.requests()[0].prompt_tokens), "{name}");
        }
        assert!(reply_to(&client, Chat::of_prompt("?", 3)).await.unwrap().is_truncated, "{name}");
        let died = Error::InStream("the engine died".into());
        for (fault, error) in [(Fault::CutAfter(2), Error::Truncated), (Fault::ErrorAfter(2), died)] {
            assert_eq!(timed(&client_of(&faulty(fault), name)).await, Err(error), "{name}");
        }
    }
}

#[tokio::test]
async fn a_conversation_with_tools_is_sent_in_each_apis_words() {
    let call = ToolCall { id: "c1".into(), name: "add".into(), arguments: r#"{"a":1}"#.into() };
    let chat = Chat {
        messages: vec![
            Message::new(Role::System, "Be brief."),
            Message::new(Role::User, "Add."),
            Message { tool_calls: vec![call], ..Message::new(Role::Assistant, "") },
            Message { tool_call_id: Some("c1".into()), ..Message::new(Role::Tool, "2") },
        ],
        tools: vec![Tool {
            name: "add".into(),
            description: String::new(),
            parameters: json!({"type": "object"}),
        }],
        sampling: Sampling { temperature: 0.5, top_p: Some(0.9), seed: Some(7), stop: vec!["END".into()] },
        thinking: Thinking::Low,
        ..Chat::of_prompt("", 4000)
    };
    let expected = json!({
        "mistral": {"/messages/2/tool_calls/0/function/arguments": r#"{"a":1}"#, "/messages/3/tool_call_id": "d0f631ca1",
            "/random_seed": 7, "/stream_options": null, "/tools/0/function/parameters/type": "object"},
        "vllm": {"/repetition_penalty": 1, "/stream_options/continuous_usage_stats": true},
        "azure": {"/max_completion_tokens": 4000, "/max_tokens": null, "/reasoning_effort": "low"},
        "anthropic": {"/system": "Be brief.", "/messages/1/content/0/input/a": 1, "/messages/2/role": "user",
            "/messages/2/content/0/tool_use_id": "c1", "/tools/0/input_schema/type": "object", "/seed": null,
            "/stop_sequences/0": "END", "/output_config/effort": "low"},
        "gemini": {"/systemInstruction/parts/0/text": "Be brief.", "/contents/1/role": "model",
            "/contents/2/parts/0/functionResponse/name": "add", "/generationConfig/topP": 0.9,
            "/generationConfig/thinkingConfig/thinkingLevel": "low", "/tools/0/functionDeclarations/0/name": "add"},
        "cohere": {"/p": 0.9, "/stop_sequences/0": "END", "/thinking/token_budget": 2048},
        "bedrock": {"/system/0/text": "Be brief.", "/messages/1/content/0/toolUse/input/a": 1,
            "/messages/2/content/0/toolResult/toolUseId": "c1", "/toolConfig/tools/0/toolSpec/description": "add"},
        "ollama": {"/messages/2/tool_calls/0/function/arguments/a": 1, "/messages/3/tool_name": "add",
            "/options/seed": 7, "/options/top_k": null, "/think": "low", "/truncate": false},
    });
    for (name, fields) in expected.as_object().unwrap() {
        let mock = MockEndpoint::start(Behavior::replying(|_| "yes"));
        reply_to(&client_of(&mock, name), chat.clone()).await.unwrap();
        for (place, value) in fields.as_object().unwrap() {
            assert_eq!(
                mock.requests()[0].body.pointer(place).unwrap_or(&Value::Null),
                value,
                "{name} {place}"
            );
        }
    }
}

#[tokio::test]
async fn a_timed_request_forces_and_shuns_the_cache_only_when_told() {
    let mock = with_key();
    let client = client_of(&mock, "vllm");
    for timed in [TIMED, TIMED, Timed { forces_length: false, uses_cache: true, ..TIMED }] {
        client.stream(client.prepare(&Chat::of_prompt("?", 1), timed).unwrap(), |_| {}).await.unwrap();
    }
    let sent = |field: &str| mock.requests().iter().map(|seen| seen.body[field].clone()).collect::<Vec<_>>();
    assert_eq!(sent("ignore_eos"), [json!(true), json!(true), Value::Null]);
    let salts = sent("cache_salt");
    assert!(salts[0].is_string() && salts[0] != salts[1] && salts[2].is_null());
}

#[tokio::test]
async fn an_entrys_own_fields_and_headers_are_sent() {
    let mock = with_key();
    let target = remote(json!({
        "provider": "azure", "url": format!("{}/chat/completions?api-version=2026-01-01", mock.url()),
        "headers": {"X-Title": "bench"}, "params": {"temperature": null, "stream_options": {"more": 1}},
    }));
    timed(&Client::new(target).unwrap()).await.unwrap();
    let seen = &mock.requests()[0];
    assert_eq!(seen.path, "/v1/chat/completions?api-version=2026-01-01");
    assert!(
        seen.headers["x-title"] == "bench" && seen.headers["api-key"] == KEY && seen.authorization.is_none()
    );
    assert_eq!(
        (seen.body.get("temperature"), &seen.body["stream_options"]),
        (None, &json!({"include_usage": true, "more": 1}))
    );
}

#[tokio::test]
async fn bedrock_is_signed_and_no_secret_comes_back_in_an_error() {
    let mock = faulty(Fault::Status(403, "bad session-token and team-secret".into()));
    let aws = AwsCredentials {
        access_key_id: "KEYID".into(),
        secret: "secret".into(),
        session_token: Some("session-token".into()),
    };
    let endpoint = Endpoint {
        provider: Some("bedrock".into()),
        region: Some("eu-west-1".into()),
        ..Endpoint::default()
    };
    let remote = Remote {
        endpoint,
        aws: Some(aws),
        secret_headers: [("x-team".into(), "Basic team-secret".into())].into(),
    };
    let target = Target {
        model: "a.b:0".into(),
        api_key: None,
        ..target(mock.root(), Dialect::Remote(remote.into()))
    };
    let error = timed(&Client::new(target).unwrap()).await.unwrap_err();
    assert!(error.to_string().contains("bad [key] and [key]") && error.cause() == "auth", "{error}");
    let seen = &mock.requests()[0];
    assert_eq!(seen.path, "/model/a.b%3A0/converse-stream");
    assert!(seen.authorization.as_ref().unwrap().contains("/eu-west-1/bedrock/aws4_request"));
}

#[test]
fn a_hosted_apis_key_never_goes_over_plain_http() {
    let error =
        Client::new(remote(json!({"provider": "anthropic", "url": "http://api.anthropic.com"}))).err();
    assert!(error.unwrap().to_string().contains("https only"));
}

/// It refuses as OpenAI's first reasoning models do.
fn strict(asked: &Asked) -> Said {
    let unknown = ["ignore_eos", "chat_template_kwargs", "max_tokens", "temperature"];
    match unknown.iter().find(|field| asked.body.get(field).is_some()) {
        Some(field) => Said::refusing(400, &format!("Unsupported parameter: '{field}'")),
        None if asked.body["reasoning_effort"] == "none" => Said::refusing(
            400,
            "Unsupported value: 'reasoning_effort' does not support 'none' with this model",
        ),
        None => "yes".into(),
    }
}

#[tokio::test]
async fn a_probe_learns_each_rejected_field_with_one_request() {
    let mock = MockEndpoint::start(Behavior::replying(strict));
    let mut client = client(&mock, Dialect::OpenAi);
    client.probe().await.unwrap();
    assert_eq!(
        client.rejected_fields(),
        ["ignore_eos", "chat_template_kwargs.enable_thinking", "max_tokens", "temperature"]
    );
    timed(&client.clone()).await.unwrap();
    let requests = mock.requests();
    assert_eq!((requests.len(), &requests[6].body["reasoning_effort"]), (7, &json!("minimal")));
    assert_eq!(requests[6].max_tokens, 12);
}

#[tokio::test]
async fn what_is_refused_while_thinking_is_still_sent_without() {
    let mock =
        MockEndpoint::start(Behavior::replying(|asked| match asked.body["thinking"]["type"].as_str() {
            Some("adaptive") => Said::refusing(400, "adaptive thinking is not supported on this model"),
            Some("enabled") if asked.body.get("temperature").is_some() => {
                Said::refusing(400, "`temperature` may only be set to 1 when thinking is enabled")
            }
            _ => "yes".into(),
        }));
    let client = client_of(&mock, "anthropic");
    for thinking in [Thinking::On, Thinking::On, Thinking::Off] {
        reply_to(&client, Chat { thinking, ..Chat::of_prompt("?", 9000) }).await.unwrap();
    }
    let requests = mock.requests();
    assert_eq!((requests.len(), &requests[3].body["thinking"]["budget_tokens"]), (5, &json!(8192)));
    assert_eq!(requests[4].body["temperature"], 0);
}

#[tokio::test]
async fn a_claude_that_cannot_stop_thinking_does_as_little_as_it_can() {
    for (taken, thinking, effort) in [
        ("disabled", json!({"type": "disabled"}), Value::Null),
        ("between_tools", json!({"type": "between_tools"}), Value::Null),
        ("adaptive", Value::Null, json!("low")),
    ] {
        let mock = MockEndpoint::start(Behavior::replying(move |asked| match asked.body["thinking"]["type"]
            .as_str()
        {
            Some(kind) if kind != taken => {
                Said::refusing(400, &format!("thinking.type.{kind} is not supported"))
            }
            _ => "yes".into(),
        }));
        reply_to(&client_of(&mock, "anthropic"), Chat::of_prompt("?", 16)).await.unwrap();
        let body = mock.requests().pop().unwrap().body;
        assert_eq!((&body["thinking"], &body["output_config"]["effort"]), (&thinking, &effort));
    }
}

#[tokio::test]
async fn a_probe_puts_a_url_right_and_names_what_it_cannot() {
    let mock = with_key();
    let at = |url| Client::new(target(url, Dialect::OpenAi)).unwrap();
    for url in [mock.root(), format!("{}/v1", mock.url()), format!("{}/v2/", mock.root())] {
        let mut client = at(url);
        client.probe().await.unwrap();
        assert_eq!(client.target().url, mock.url());
    }
    assert_eq!(at(mock.root()).models().await.unwrap(), ["mock"]);
    let error = at(format!("{}/api", mock.root())).probe().await.unwrap_err().to_string();
    assert!(error.contains("/api/chat/completions answered 404"), "{error}");

    let mock = faulty(Fault::Status(404, "The model `mokc` does not exist".into()));
    let mut client =
        Client::new(Target { model: "mokc".into(), ..target(mock.url(), Dialect::OpenAi) }).unwrap();
    assert!(client.probe().await.unwrap_err().to_string().ends_with("has no model `mokc`; it serves mock"));
    assert_eq!(mock.requests().len(), 1);

    let mock = MockEndpoint::start(Behavior { key: Some("another".into()), ..Behavior::default() });
    assert_eq!((at(mock.url()).probe().await.unwrap_err().cause(), mock.requests().len()), ("auth", 1));
}
