//! `score`, on a file of responses and on stored answers.

use crate::rig::{Fleet, column, unwrapped, words};
use crate::support::Sandbox;
use serde_json::json;

const SUITE: &str = r#"{"id": "gas", "prompt": "A) O2 B) N2", "check": "choice", "answer": "B", "choices": "AB"}
{"id": "sum", "prompt": "3 + 4?", "check": "number", "answer": 7}
{"id": 3, "prompt": "Capital of France?", "check": "contains", "answer": "Paris"}
"#;
const SCORE: &str = "score --suite suite.jsonl --responses given.jsonl";

fn with_responses(lines: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("suite.jsonl", SUITE);
    sandbox.write("given.jsonl", lines);
    sandbox
}

fn lines(responses: &[(&str, &str)]) -> String {
    responses
        .iter()
        .map(|(id, response)| format!("{}\r\n", json!({"id": id, "response": response})))
        .collect()
}

#[test]
fn a_file_is_scored_item_by_item() {
    let given = lines(&[("sum", "It is 7."), ("gas", "A or B"), ("3", "paris!")]);
    let sandbox = with_responses(&format!("\u{feff}{given}\n"));
    let report = sandbox.rows(SCORE);
    assert_eq!(
        (&report["score"], &report["n"], &report["partial"]),
        (&json!(2.0 / 3.0), &json!(3), &json!(false))
    );
    assert_eq!(column(&report["items"], "id"), ["gas", "sum", "3"]);
    assert_eq!(column(&report["items"], "outcome"), ["unparsable", "right", "right"]);
    let text = unwrapped(&sandbox.ok(SCORE).stdout);
    assert!(text.contains("66.7% over 3 items") && text.contains("gas: it commits to none of AB"), "{text}");
    for saved in [given.replace('\n', ""), format!("[\n{}\n]", given.trim().replace('\r', ","))] {
        sandbox.write("given.jsonl", saved);
        assert_eq!(sandbox.rows(SCORE), report);
    }
    let one = sandbox.rows(&format!("{SCORE} --id sum"));
    assert_eq!((&one["score"], &one["n"], &one["partial"]), (&json!(1.0), &json!(1), &json!(true)));
}

#[test]
fn repeated_ids_give_pass_at_k() {
    let given = [("gas", "A"), ("gas", "B"), ("sum", "1"), ("sum", "2"), ("3", "Paris"), ("3", "Paris")];
    let report = with_responses(&lines(&given)).rows(SCORE);
    assert_eq!(report["pass_at"], json!({"1": 0.5, "2": 2.0 / 3.0}));
    assert_eq!((&report["n"], &report["items"][0]["score"]), (&json!(3), &json!(0.5)));
}

#[test]
fn a_missing_line_makes_the_score_partial_and_a_bad_one_is_refused() {
    let sandbox = with_responses(&(lines(&[("sum", "7")]) + r#"{"id": 3, "response": null}"#));
    let report = sandbox.run(&words(&format!("{SCORE} --json"))).expect(1).json();
    assert_eq!(
        (&report["n"], &report["partial"], &report["missing"]),
        (&json!(1), &json!(true), &json!(["gas"]))
    );
    assert_eq!(report["outcomes"]["failed"], 1);
    let faults = [
        (r#"{"id": "sun", "response": ""}"#, "given.jsonl:2: `suite` has no item `sun`; did you mean `sum`?"),
        (r#"{"id": "gas", "respo"#, "given.jsonl:2: the JSON is damaged"),
        (r#"{"id": "gas"}"#, "given.jsonl:2: it has no `response`"),
        ("[]", "given.jsonl:2: this is no object"),
    ];
    for (line, cause) in faults {
        sandbox.write("given.jsonl", lines(&[("sum", "7")]) + line);
        sandbox.refuses(SCORE, cause);
    }
    sandbox.write("given.jsonl", "\n");
    sandbox.refuses(SCORE, "holds no responses");
    sandbox.refuses("score --responses given.jsonl", "--suite");
}

fn code_suite(responses: &[(&str, &str)]) -> Sandbox {
    let sandbox = with_responses(&lines(responses));
    let item = |(id, _): &(&str, &str)| {
        let item = json!({"id": id, "prompt": "Write f.", "check": "python", "entry_point": "f", "tests": "assert f() == 1"});
        format!("{item}\n")
    };
    sandbox.write("suite.jsonl", responses.iter().map(item).collect::<String>());
    sandbox
}

#[test]
fn generated_code_sees_neither_keys_nor_the_home() {
    let sandbox = code_suite(&[("right", ""), ("key", ""), ("file", "")]);
    let reading = format!("def f(): return len(open({:?}).read())", sandbox.write("home/env", "k"));
    let given = [
        ("right", "def f(): return 1"),
        ("key", "import os\ndef f(): return len(os.environ['A_KEY'])"),
        ("file", &reading),
    ];
    sandbox.write("given.jsonl", lines(&given));
    let mut command = sandbox.command(&words(&format!("{SCORE} --json")));
    command.env("PATH", env!("PATH")).env("A_KEY", "k");
    let report = crate::support::Outcome::from(command.output().unwrap()).expect(0).json();
    assert_eq!(column(&report["items"], "outcome"), ["right", "wrong", "wrong"]);
}

#[test]
#[ignore = "downloads Python"]
fn python_is_installed_where_there_is_none() {
    let sandbox = code_suite(&[("right", "import sqlite3\ndef f(): return 1")]);
    let mut command = sandbox.command(&words(&format!("{SCORE} --json")));
    command.envs(
        std::env::vars()
            .filter(|(name, _)| name.starts_with("SSL_") || name.to_lowercase().ends_with("_proxy")),
    );
    assert_eq!(crate::support::Outcome::from(command.output().unwrap()).expect(0).json()["score"], 1.0);
}

fn item(id: &str, pattern: &str) -> String {
    format!("{}\n", json!({"id": id, "prompt": id, "check": "regex", "pattern": pattern}))
}

#[test]
fn a_fleets_answers_are_scored_again_with_its_agents_gone() {
    let fleet = Fleet::start(&["tiny-a", "tiny-b"]);
    let member = fleet.join("one", "");
    fleet.home.write("suite.jsonl", item("one", "^never$"));
    fleet.home.ok("sweep --suite suite.jsonl");
    drop(member);
    fleet.home.write("suite.jsonl", item("one", "."));
    let report = fleet.home.rows("score --suite suite.jsonl");
    assert!(report["score"].is_null());
    assert_eq!(column(&report["results"], "score"), ["1.0", "1.0"]);
}

#[test]
fn a_fixed_check_scores_the_stored_answers_and_starts_no_model() {
    let sandbox = Sandbox::with_models(&["tiny-a"]);
    sandbox.write("suite.jsonl", item("one", "^never$"));
    sandbox.refuses("score --suite suite.jsonl", "no answers are stored yet");
    assert_eq!(sandbox.rows("sweep --suite suite.jsonl")[0]["score"], 0.0);
    let starts = || std::fs::read_dir(sandbox.path("home/logs")).unwrap().count();
    let before = starts();

    sandbox.write("suite.jsonl", item("one", "."));
    let report = sandbox.rows("score --suite suite.jsonl");
    assert_eq!(
        (&report["score"], &report["n"], &report["items"][0]["id"]),
        (&json!(1.0), &json!(1), &json!("one"))
    );
    assert_eq!(sandbox.rows("results --suite suite.jsonl")[0]["score"], 1.0);

    sandbox.write("suite.jsonl", item("one", ".") + &item("new", "."));
    let report = sandbox.run(&words("score --suite suite.jsonl --json")).expect(1).json();
    assert_eq!((&report["n"], &report["missing"]), (&json!(1), &json!(["new"])));
    assert_eq!(starts(), before);
}
