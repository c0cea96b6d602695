//! A request file in, and a verdict out.

use crate::rig::{Fleet, column, unwrapped, words};
use crate::support::Sandbox;
use llmfleet_mock::{Behavior, MockEndpoint, Said};
use serde_json::{Value, json};

const REQUEST: &str = r#"request_id: invoices-001
requesting_project: ledger
use_case: Read the total of an invoice
task: {description: Extraction, current_model: old-model}
candidates:
  - {name: sloppy, provider: ollama}
  - careful
scenarios:
  - {id: march, prompt: "Total? {input}", input_file: inputs/march.txt, expected_patterns: ['"total":\s*42']}
  - {id: open, prompt: Anything else?}
custom_scorers: [json_validity, latency]
scorer_config: {json_validity: {required_fields: [total, quote]}}
run_config: {repetitions: 2, max_tokens: 64, warmup_queries: 1}
acceptance_criteria:
  - {name: Valid JSON, metric: json_validity, operator: ">=", threshold: 0.9, unit: rate}
  - {name: Quotes, metric: verbatim_quote, threshold: 1}
  - {name: Wait, metric: latency, operator: "<=", threshold: 600, unit: seconds}
"#;
const CAREFUL: &str = r#"{"total": 42, "quote": "comes to 42 euros"}"#;

/// `sloppy` says `other`, and `judge` gives full marks.
fn hosted(other: impl Fn(&str) -> Said + Send + Sync + 'static) -> (Sandbox, MockEndpoint) {
    let endpoint = MockEndpoint::start(Behavior::replying(move |asked| match asked.body["model"].as_str() {
        Some("careful") => CAREFUL.into(),
        Some("judge") => r#"{"rationale": "Fine.", "score": 5}"#.into(),
        _ => other(asked.last()),
    }));
    let (sandbox, url) = (Sandbox::new(), endpoint.url());
    let model = |key| {
        format!("  - {{id: {key}, variants: [{{key: {key}, fmt: api, path: {url}, api_model: {key}}}]}}\n")
    };
    sandbox.write(
        "home/registry.yaml",
        format!("models:\n{}", ["sloppy", "careful", "judge"].map(model).concat()),
    );
    sandbox.write("asks/inputs/march.txt", "The bill comes to 42 euros.");
    sandbox.write("asks/request.yaml", REQUEST);
    (sandbox, endpoint)
}

fn verdicts(candidate: &Value) -> Vec<String> {
    column(&candidate["criteria"], "verdict")
}

#[test]
fn the_candidate_that_meets_every_criterion_is_recommended_and_nothing_is_asked_twice() {
    let (sandbox, endpoint) = hosted(|_| r#"{"total": 24}"#.into());
    sandbox.ok("evaluate asks/request.yaml --dry-run");
    assert!(endpoint.requests().is_empty());

    let found = sandbox.rows("evaluate asks/request.yaml");
    assert_eq!([&found["recommended_model"], &found["keep_current"]], [&json!("careful"), &json!(false)]);
    let [careful, sloppy] = [&found["candidates"][0], &found["candidates"][1]];
    assert_eq!((verdicts(careful), &careful["score"]), (vec!["pass".to_owned(); 3], &json!(1.0)), "{found}");
    assert_eq!(verdicts(sloppy), ["fail", "fail", "pass"]);
    let validity = &sloppy["criteria"][0];
    assert_eq!(
        [&validity["measured"], &validity["n"], &sloppy["score"]],
        [&json!(0.5), &json!(2), &json!(0.0)]
    );

    let asked = endpoint.requests().len();
    sandbox.write("asks/request.yaml", REQUEST.replace("[total, quote]", "[total, date]"));
    let told = unwrapped(&sandbox.run(&words("evaluate asks/request.yaml")).expect(1).stdout);
    assert!(told.starts_with("Keep old-model: no candidate meets every criterion."), "{told}");
    assert_eq!(endpoint.requests().len(), asked);
}

#[test]
fn a_candidate_that_skips_a_scenario_passes_nothing() {
    let refusing =
        |prompt: &str| if prompt.contains("else") { Said::refusing(400, "not this") } else { CAREFUL.into() };
    let (sandbox, _endpoint) = hosted(refusing);
    let found = sandbox.rows("evaluate asks/request.yaml");
    let sloppy = &found["candidates"][1];
    assert_eq!(verdicts(sloppy), ["not_measured"; 3], "{found}");
    assert!(sloppy["reason"].as_str().unwrap().contains("not this"), "{found}");
}

#[test]
fn a_judge_scores_the_scenarios_that_expect_nothing() {
    let (sandbox, _endpoint) = hosted(|_| "No idea.".into());
    sandbox.refuses("evaluate asks/request.yaml --judge careful", "is a candidate's model");
    let found = sandbox.rows("evaluate asks/request.yaml --judge judge");
    assert_eq!(column(&found["candidates"], "variant_key"), ["careful", "sloppy"]);
    assert_eq!(found["candidates"][1]["score"], 0.75, "{found}");
}

#[test]
fn a_mistake_is_found_before_any_model_is_asked() {
    let (sandbox, endpoint) = hosted(|_| CAREFUL.into());
    for (right, wrong, cause) in [
        ("metric: verbatim_quote", "metric: quotes", "request.yaml:16:1: `metric`: unknown metric `quotes`"),
        ("- careful", "- carefull", "request.yaml:7:1: unknown candidate `carefull`; did you mean `careful`"),
        ("sloppy, provider: ollama", "flash, provider: gogle", "request.yaml:6:1: unknown provider `gogle`"),
    ] {
        sandbox.write("asks/request.yaml", REQUEST.replace(right, wrong));
        sandbox.refuses("evaluate asks/request.yaml", cause);
    }
    sandbox.refuses("evaluate absent.yaml", "absent.yaml");
    assert!(endpoint.requests().is_empty());
}

#[test]
fn hardware_limits_are_judged_on_the_chosen_machine() {
    let fleet = Fleet::start(&["quick"]);
    let _member = fleet.join("box", "");
    let request = "candidates: [tiny]\nscenarios: [{prompt: Hello}]\nrun_config: {max_tokens: 8, repetitions: 1}\n\
        hardware_constraints: {max_ram_gb: 64, min_tokens_per_second: 1e9}\n\
        acceptance_criteria: [{metric: latency, operator: '<', threshold: 600}]\n";
    fleet.home.write("request.yaml", request);
    fleet.home.refuses("evaluate request.yaml --machine bax", "no machine matches");
    let found =
        fleet.home.run(&words("evaluate request.yaml --machine box --prompt 64 --json")).expect(1).json();
    let candidate = &found["candidates"][0];
    assert_eq!(verdicts(candidate), ["pass", "pass", "fail"], "{found}");
    assert_eq!([&candidate["machine"], &found["recommended_model"]], [&json!("box"), &Value::Null]);
    assert_eq!(candidate["criteria"][2]["measured"], fleet.home.rows("results")[0]["tg_tps"]);
}
