//! Naming, browsing and running suites.

use crate::rig::column;
use crate::support::Sandbox;
use llmfleet_mock::{Behavior, MockEndpoint};

const SUMS: &str = "id;prompt;check;answer\na;1 + 1?;number;2\nb;2 + 2?;number;4\nc;3 + 3?;number;6\n";

/// The variants `model` and `judge`, both served by `mock`.
fn with_endpoint(mock: &MockEndpoint) -> Sandbox {
    let sandbox = Sandbox::new();
    let model = |key| {
        format!("  - id: {key}\n    variants:\n      - {{key: {key}, fmt: api, path: {:?}}}\n", mock.url())
    };
    sandbox.write("home/registry.yaml", format!("models:\n{}{}", model("model"), model("judge")));
    sandbox
}

#[test]
fn suites_are_listed_and_shown() {
    let sandbox = Sandbox::new();
    let names = column(&sandbox.rows("suites list"), "name");
    assert!(
        ["smoke", "general", "causal", "gsm8k", "gpqa"].iter().all(|name| names.contains(&name.to_string()))
    );
    let shown = sandbox.rows("suites show general --category coding --difficulty hard --limit 2");
    assert_eq!((shown["items"].as_array().unwrap().len(), &shown["total"]), (2, &120.into()));
    assert!(sandbox.ok("suites show smoke --id capital").stdout.contains("answer: Tokyo"));
    assert_ne!(
        sandbox.rows("suites show causal --seed 2")["version"],
        sandbox.rows("suites show causal")["version"]
    );
    sandbox.refuses("suites show genral", "did you mean `general`?");
}

#[test]
fn mistakes_are_refused_before_any_request() {
    let mock = MockEndpoint::start(Behavior::default());
    let sandbox = with_endpoint(&mock);
    sandbox.write("bad.csv", SUMS.replace("b;2 + 2?;number", "b;2 + 2?;numbr"));
    sandbox.refuses("sweep --suite bad.csv", "bad.csv:3:1: item `b`: unknown check `numbr`");
    sandbox.refuses("sweep --suite smok", "did you mean `smoke`?");
    sandbox.refuses("sweep --suite smoke --judge jugde", "--judge: the registry has no variant `jugde`");
    sandbox.refuses("sweep --suite pages", "needs a judge");
    sandbox.refuses("sweep --limit 5", "add `--suite NAME`");
    for (plan, cause) in [
        ("suites:\n  - smoke\n  - gone.jsonl\n", "plan.yaml:3:1: cannot read the suite gone.jsonl"),
        (
            "suites:\n  - suite: smoke\n    limt: 3\n",
            "plan.yaml:3:1: unknown field `limt`; did you mean `limit`?",
        ),
        ("suites: [smoke]\njudges: [nobody]\n", "plan.yaml:2:1: `judges`: the registry has no variant"),
        ("suites: [smoke]\nthinking: hard\n", "plan.yaml:2:1: `thinking`: `hard` is not off"),
    ] {
        sandbox.write("plan.yaml", plan);
        sandbox.refuses("sweep plan.yaml", cause);
    }
    assert!(mock.requests().is_empty());
}

#[test]
fn flags_narrow_or_replace_a_plans_suites_and_coverage_downloads_nothing() {
    let mock = MockEndpoint::start(Behavior::default());
    let sandbox = with_endpoint(&mock);
    sandbox.write("plans/sums.csv", SUMS);
    let plan = "variants: [model]\nthinking: off\njudges: judge\nsuites:\n  - gsm8k\n  - sums.csv\n  \
        - {suite: causal, limit: 10, seed: 7, thinking: on}\n";
    sandbox.write("plans/night.yaml", plan);
    let tests = |flags: &str| {
        let mut tests = column(&sandbox.rows(&format!("coverage plans/night.yaml {flags}")), "test");
        tests.sort();
        tests
    };
    assert_eq!(tests(""), ["causal:10+thinking=on+seed=7", "gsm8k", "sums"]);
    assert_eq!(tests("--limit 50"), ["causal:10+thinking=on+seed=7", "gsm8k:50", "sums"]);
    assert_eq!(tests("--suite smoke"), ["smoke"]);
    assert!(!sandbox.path("home/data").exists());
}

#[test]
fn a_limited_run_counts_toward_the_full_one() {
    let mock =
        MockEndpoint::start(Behavior::replying(|asked| if asked.contains("3 + 3") { "6" } else { "4" }));
    let sandbox = with_endpoint(&mock);
    sandbox.write("sums.csv", SUMS);
    let asked = || mock.requests().iter().filter(|seen| seen.body.to_string().contains(" + ")).count();
    assert_eq!(sandbox.rows("sweep --variant model --suite sums.csv --limit 2")[0]["n"], 2);
    assert_eq!(asked(), 2);
    let row = &sandbox.rows("sweep --variant model --suite sums.csv")[0];
    assert_eq!((&row["suite"], &row["n"], asked()), (&"sums".into(), &3.into(), 3));
    assert!((row["score"].as_f64().unwrap() - 2.0 / 3.0).abs() < 1e-3);
}
