//! What a job spent is charged to its sweep, however it ends.

use crate::examining::write_sums;
use crate::rig::{column, wait_for, words};
use crate::support::Sandbox;
use llmfleet_mock::{Behavior, Fault, MockEndpoint};
use std::time::Duration;

const LOAD: &str = "load --variant paid --concurrency 1 --prompt 64 --gen 8 --yes";

/// A token costs a tenth of a cent.
fn with_paid_endpoint(behavior: Behavior) -> (Sandbox, MockEndpoint) {
    let (sandbox, mock) = (Sandbox::new(), MockEndpoint::start(behavior));
    sandbox.ok(&format!("models add --url {} --model mock --key paid", mock.url()));
    sandbox.write("home/prices.yaml", "paid: {input: 1000, output: 1000}");
    (sandbox, mock)
}

fn spent_usd(sandbox: &Sandbox) -> f64 {
    let store = llmfleet_store::Store::open(&sandbox.path("home/controller")).unwrap();
    store.sweeps().values().map(|sweep| sweep.spent_usd).sum()
}

#[test]
fn a_task_without_a_result_is_charged() {
    let (sandbox, _mock) = with_paid_endpoint(Behavior { truncate_at: Some(40), ..Behavior::default() });
    let outcome = sandbox.run(&words(&format!("{LOAD} --prompt 512 --json"))).expect(1);
    assert!(outcome.stdout.contains("truncated a prompt"), "{outcome:?}");
    assert!(spent_usd(&sandbox) > 0.04);
}

#[test]
fn a_task_that_is_stopped_or_killed_is_charged() {
    for signal in ["INT", "KILL"] {
        let (sandbox, mock) = with_paid_endpoint(Behavior::default());
        let running = sandbox.start(&format!("{LOAD} --duration 10m"));
        let journal = || std::fs::read(sandbox.path("home/controller/journal")).unwrap_or_default();
        let is_told = || String::from_utf8_lossy(&journal()).contains(r#"{"spent":"#);
        wait_for("spending", || (mock.requests().len() > 30 && (signal == "INT" || is_told())).then_some(()));
        running.signal(signal);
        running.finish();
        let (spent, most) = (spent_usd(&sandbox), 0.08 * (mock.requests().len() + 1) as f64);
        let least = if signal == "INT" { 0.7 * most } else { 0.01 };
        assert!((least..most).contains(&spent), "{signal}: {spent} of {most}");
    }
}

#[test]
fn every_request_of_a_speed_sweep_or_a_load_test_is_charged_once_and_none_passes_the_budget() {
    let speed = "sweep --variant paid --prompt 64 --gen 8,16 --runs 1 --yes";
    let sustained = format!("{speed} --sustained 1h --budget 4");
    let (load, scant) = (format!("{LOAD} --requests 20"), format!("{LOAD} --requests 1 --budget 0.3"));
    for (line, budget) in [(speed, 4.0), (&sustained, 4.0), (&load, 4.0), (&scant, 0.3)] {
        let (sandbox, mock) =
            with_paid_endpoint(Behavior { per_token: Duration::ZERO, ..Behavior::default() });
        let outcome = sandbox.run(&words(line));
        let tokens: u32 = mock.requests().iter().map(|seen| seen.prompt_tokens + seen.output_tokens).sum();
        let spent = spent_usd(&sandbox);
        assert!((spent - f64::from(tokens) / 1e3).abs() < 1e-9, "{line}: {spent} for {tokens}");
        assert!(tokens > 0 && spent <= budget, "{line}: {spent}, {outcome:?}");
        let end = if line == sustained || line == scant { "over_budget" } else { "finished" };
        assert_eq!(column(&sandbox.rows("sweep list"), "end"), [end], "{line}: {outcome:?}");
        assert!(!outcome.stdout.contains("failed:") && !outcome.stdout.contains(" failed,"), "{outcome:?}");
    }
}

#[test]
fn a_suites_tries_that_break_off_or_are_not_counted_stay_within_the_budget() {
    let broken = Behavior { fault: Some(Fault::CutAfter(2)), ..Behavior::default() };
    for behavior in [broken, Behavior { sends_usage: false, ..Behavior::default() }] {
        let (sandbox, mock) = with_paid_endpoint(behavior);
        write_sums(&sandbox, 40, 16);
        sandbox.run(&words("sweep --variant paid --suite sums.jsonl --budget 0.3")).expect(1);
        assert_eq!(column(&sandbox.rows("sweep list"), "end"), ["over_budget"]);
        // Each may cost about 0.055.
        assert!(mock.requests().len() == 5 && (0.25..0.3).contains(&spent_usd(&sandbox)));
    }
}
