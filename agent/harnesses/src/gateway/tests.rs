use super::*;
use llmfleet_common::Price;
use serde_json::Value;

type Seen = Arc<Mutex<Vec<Value>>>;

/// In front of an endpoint that calls the first tool it is offered, and refuses the word `refuse`.
async fn open(rules: Rules, budget_usd: Option<f64>) -> (Gateway, Seen) {
    async fn answer(State(seen): State<Seen>, Json(body): Json<Value>) -> Response {
        locked(&seen).push(body.clone());
        if body["messages"][0]["content"] == "refuse" {
            return Refusal(StatusCode::BAD_REQUEST, "refused".into()).into_response();
        }
        if body["messages"][0]["content"] == "break" {
            return ([(header::CONTENT_TYPE, "text/event-stream")], ": no answer\n\n").into_response();
        }
        let function = json!({"name": body["tools"][0]["function"]["name"], "arguments": "{}"});
        let delta = match body["tools"].is_array() {
            true => json!({"tool_calls": [{"index": 0, "id": "call", "function": function}]}),
            false => json!({"content": "Hello"}),
        };
        let usage = json!({"prompt_tokens": 100, "completion_tokens": 10});
        let chunk =
            json!({"choices": [{"index": 0, "delta": delta, "finish_reason": "stop"}], "usage": usage});
        ([(header::CONTENT_TYPE, "text/event-stream")], format!("data: {chunk}\n\ndata: [DONE]\n\n"))
            .into_response()
    }
    let (listener, seen) = (TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await.unwrap(), Seen::default());
    let url = format!("http://{}/v1", listener.local_addr().unwrap());
    let router = Router::new().route("/v1/chat/completions", post(answer)).with_state(seen.clone());
    tokio::spawn(axum::serve(listener, router).into_future());
    let target =
        Target { url, dialect: Dialect::OpenAi, model: "served".into(), api_key: None, context: None };
    let budget = Some(Budget::new(Price::new(1000.0, 1000.0), budget_usd));
    let model = Model { target, slots: 2, context: 4096, budget };
    (Gateway::open(model, rules).await.unwrap(), seen)
}

async fn send(gateway: &Gateway, token: &str, body: &Value) -> (u16, String) {
    let client = reqwest::Client::builder().no_proxy().build().unwrap();
    let reply = client
        .post(format!("{}/chat/completions", gateway.url))
        .bearer_auth(token)
        .json(body)
        .send()
        .await
        .unwrap();
    (reply.status().as_u16(), reply.text().await.unwrap())
}

async fn say(gateway: &Gateway, text: &str) -> (u16, String) {
    let body = json!({"model": "any", "max_tokens": 10, "messages": [{"role": "user", "content": text}]});
    send(gateway, &gateway.token, &body).await
}

#[tokio::test]
async fn it_serves_its_model_under_any_name_to_its_own_harness() {
    let rules = Rules { max_tokens: Some(50), thinking: Thinking::Low, ..Rules::default() };
    let (gateway, seen) = open(rules, None).await;
    let mut body = json!({
        "model": "gpt-4o",
        "max_completion_tokens": 7,
        "stop": "END",
        "messages": [{"role": "developer", "content": [{"type": "text", "text": "Be brief."}]}, {"role": "user", "content": "Hi"}],
        "tools": [{"type": "function", "function": {"name": "area", "parameters": {"type": "object"}}}],
    });
    assert_eq!(send(&gateway, "another", &body).await.0, 401);
    assert!(locked(&seen).is_empty());

    let whole: Value = serde_json::from_str(&send(&gateway, &gateway.token, &body).await.1).unwrap();
    assert_eq!(whole["choices"][0]["message"]["tool_calls"][0]["function"]["name"], "area");
    assert_eq!(whole["choices"][0]["finish_reason"], "tool_calls");
    let asked = locked(&seen)[0].clone();
    assert_eq!((&asked["model"], &asked["stop"]), (&json!("served"), &json!(["END"])));
    assert_eq!(asked["messages"][0], json!({"role": "system", "content": "Be brief."}));
    assert!([&asked["max_tokens"], &asked["max_completion_tokens"]].contains(&&json!(50 + 2048)), "{asked}");

    (body["tools"], body["stream"]) = (Value::Null, true.into());
    let events = send(&gateway, &gateway.token, &body).await.1;
    assert!(
        events.contains(r#""delta":{"role":"assistant","content":"Hello"}"#)
            && events.ends_with("[DONE]\n\n")
    );
    assert_eq!(gateway.ledger().usage.prompt_tokens, Some(200));
}

#[tokio::test]
async fn one_failure_gets_a_stand_in_and_many_end_the_run() {
    let (gateway, _) = open(Rules::default(), None).await;
    let reply: Value = serde_json::from_str(&say(&gateway, "refuse").await.1).unwrap();
    assert!(
        unanswered_because(reply["choices"][0]["message"]["content"].as_str().unwrap())
            .unwrap()
            .contains("refused")
    );
    say(&gateway, "Hi").await;
    for failures in 1..=MOST_FAILURES {
        assert_eq!(say(&gateway, "refuse").await.0, if failures < MOST_FAILURES { 200 } else { 400 });
    }
    assert!(gateway.halted().await.to_string().contains("refused"));
}

#[tokio::test]
async fn a_try_that_breaks_off_is_charged() {
    let (gateway, seen) = open(Rules::default(), Some(0.06)).await;
    assert_eq!((say(&gateway, "break").await.0, locked(&seen).len()), (400, 1));
    assert!(matches!(gateway.halted().await, Error::OverBudget));
}

#[tokio::test]
async fn no_request_is_sent_that_could_pass_the_budget() {
    // Each costs $0.11, and is thought to cost up to $0.04.
    let (gateway, seen) = open(Rules::default(), Some(0.25)).await;
    for status in [200, 200, 400] {
        assert_eq!(say(&gateway, "Hi").await.0, status);
    }
    assert!(matches!(gateway.halted().await, Error::OverBudget) && locked(&seen).len() == 2);
    let budget = gateway.shared.model.budget.clone().unwrap();
    drop(gateway);
    assert!((budget.committed_usd() - 0.22).abs() < 1e-9, "what it cost outlives a run that failed");
}
