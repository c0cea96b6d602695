//! `ask`, and endpoints of every provider through the binary.

use crate::rig::{Fleet, column, words};
use crate::support::{Outcome, Sandbox};
use llmfleet_mock::{Behavior, Fault, MockEndpoint, Said};
use serde_json::json;

#[test]
fn an_answer_has_its_reasoning_counts_timings_and_cost() {
    let said = Said { reasoning: "let me see".into(), .."it is\x1b[2J blue".into() };
    let (sandbox, mock) = (Sandbox::new(), MockEndpoint::start(Behavior::with_replies([("sky", said)])));
    sandbox.write("home/prices.yaml", "mock: {input: 1000000, output: 2000000}");
    let row = sandbox.rows(&format!("ask --url {} --system brief sky", mock.root()));
    let fields =
        ["text", "reasoning", "prompt_tokens", "output_tokens", "finish_reason", "cost_usd", "error"];
    let expected = json!(["it is\x1b[2J blue", "let me see", 8, 6, "stop", 20.0, null]);
    assert_eq!(json!(fields.map(|field| &row[field])), expected);
    assert!(row["ttft_ms"].is_number() && row["ttft_ms"].as_f64() <= row["first_answer_ms"].as_f64());

    let shown = sandbox.ok(&format!("ask --url {} --model mock sky", mock.url()));
    assert_eq!(shown.stdout, "it is [2J blue\n");
    assert!(shown.stderr.contains("let me see") && shown.stderr.contains("first token"), "{}", shown.stderr);
}

#[test]
fn a_later_prompt_is_a_tools_result_or_the_next_turn() {
    let replies = [
        ("weather", Said::calling("sky", json!({"at": "Oslo"}))),
        ("rain", "wet".into()),
        ("", "bye".into()),
    ];
    let (sandbox, mock) = (Sandbox::new(), MockEndpoint::start(Behavior::with_replies(replies)));
    sandbox.write("tools.json", r#"[{"name": "sky", "input_schema": {"type": "object"}}]"#);
    let row = sandbox.rows(&format!(
        "ask --provider ollama --url {} --model m --tools tools.json weather rain ok",
        mock.url()
    ));
    assert_eq!((&row["earlier"][0]["tool_calls"][0]["name"], &row["text"]), (&json!("sky"), &json!("bye")));
    let last = mock.requests().pop().unwrap().body;
    assert_eq!(column(&last["messages"], "role"), ["user", "assistant", "tool", "assistant", "user"]);
}

#[test]
fn a_failure_keeps_what_arrived_and_no_secret() {
    let sandbox = Sandbox::new();
    let ask = |mock: &MockEndpoint, flags: &str| {
        let line = format!("ask --url {} --model m --json {flags} hello", mock.url());
        let mut command = sandbox.command(&words(&line));
        command.env("MINE", "SECRET-mine").env("ANTHROPIC_API_KEY", "SECRET-usual");
        let outcome = Outcome::from(command.output().unwrap());
        assert!(!format!("{outcome:?}").contains("SECRET"), "{outcome:?}");
        outcome
    };
    let broken = MockEndpoint::start(Behavior { fault: Some(Fault::ErrorAfter(2)), ..Behavior::default() });
    let row = ask(&broken, "--provider anthropic").expect(1).json();
    assert!(row["text"] == " word word" && row["error"].as_str().unwrap().contains("the engine died"));
    assert!(!format!("{:?}", broken.requests()[0].headers).contains("SECRET"));

    let locked = MockEndpoint::start(Behavior { key: Some("another".into()), ..Behavior::default() });
    assert_eq!(
        ask(&locked, "--key-env MINE --header-env X-Team=MINE").expect(1).json()["error_cause"],
        "auth"
    );
    assert!(ask(&locked, "--key-env UNSET").expect(2).stderr.contains("UNSET is not set"));
    assert!(ask(&locked, "--header X-Api-Key:SECRET").expect(2).stderr.contains("--header-env"));
    assert_eq!(locked.requests().len(), 1);
}

#[test]
fn a_variant_with_weights_is_served_for_the_one_answer() {
    let sandbox = Sandbox::with_models(&["a"]);
    assert_eq!(sandbox.rows("ask --variant a --max-tokens 3 hello")["text"], " word word word");
    assert_eq!(sandbox.runtimes_alive(), 0);
}

#[test]
fn every_api_is_added_and_swept() {
    let (sandbox, mock) = (Sandbox::new(), MockEndpoint::start(Behavior::default()));
    assert_eq!(sandbox.rows(&format!("models add {}", mock.root()))[0]["key"], "mock-api");
    for provider in ["openai-completions", "ollama", "anthropic", "gemini", "cohere", "bedrock"] {
        sandbox.ok(&format!("models add {} --provider {provider} --model m --key {provider}", mock.root()));
    }
    let rows = sandbox.rows("sweep --prompt 64 --gen 16 --runs 1");
    let rows = rows.as_array().unwrap();
    assert!(
        rows.len() == 7 && rows.iter().all(|row| row["ttft_ms"].is_number() && row["runs"] == 1),
        "{rows:?}"
    );
}

#[test]
fn a_fleet_waits_for_an_endpoint_that_is_down() {
    let fleet = Fleet::start(&[]);
    let port = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let _agent = fleet.join("one", "");
    fleet.home.ok(&format!("models add --url http://127.0.0.1:{port}/v1 --model mock"));
    let mut sweep = fleet.home.start("sweep --variant mock-api --prompt 64 --gen 16 --runs 1 --json");
    sweep.wait_for_log("cannot reach");
    let _mock = MockEndpoint::on_port(port, Behavior::default());
    assert_eq!(sweep.finish().expect(0).json()[0]["runs"], 1);
}
