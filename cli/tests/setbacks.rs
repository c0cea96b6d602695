//! Sweeps on endpoints that refuse, go away, cost money or have no machine, and sweeps that run out of time.

use crate::rig::{Fleet, column, wait_for, words};
use crate::support::Sandbox;
use llmfleet_mock::{Behavior, MockEndpoint, Said};
use serde_json::{Value, json};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

const SWEEP: &str = "sweep --suite agree.jsonl";

/// Each variant is a key, a server and any further fields.
fn home_for(variants: &[(&str, &MockEndpoint, &str)], items: u32) -> Sandbox {
    let variant = |(key, server, more): &(&str, &MockEndpoint, &str)| {
        format!("      - {{key: {key}, endpoint: {{url: \"{}\", model: mock}}, {more}}}\n", server.url())
    };
    let (home, variants) = (Sandbox::new(), variants.iter().map(variant).collect::<String>());
    home.write("home/registry.yaml", format!("models:\n  - id: mock\n    variants:\n{variants}"));
    let item = |number| json!({"prompt": format!("item {number}"), "check": "exact", "answer": "yes", "max_tokens": 8});
    home.write("agree.jsonl", (0..items).map(|number| format!("{}\n", item(number))).collect::<String>());
    home
}

fn agreeing() -> Behavior {
    Behavior::replying(|_| "yes")
}

fn falling_short(home: &Sandbox, line: &str) -> Value {
    home.run(&words(&format!("{line} --json"))).expect(1).json()
}

#[test]
fn two_names_for_one_model_share_its_answers() {
    let server = MockEndpoint::start(agreeing());
    let home = home_for(&[("one", &server, ""), ("twin", &server, "")], 5);
    let rows = home.start(&format!("{SWEEP} --json")).finish().expect(0).json();
    assert_eq!((column(&rows, "n"), server.requests().len()), (vec!["5".to_owned(); 2], 5));
}

#[test]
fn a_run_of_refused_items_does_not_keep_the_others_from_being_asked() {
    let server = MockEndpoint::start(Behavior::replying(|asked| {
        match asked.last().strip_prefix("item ").and_then(|number| number.parse().ok()) {
            Some(0..30) => Said::refusing(400, "the model's content filter stopped it"),
            _ => "yes".into(),
        }
    }));
    assert_eq!(falling_short(&home_for(&[("one", &server, "")], 40), SWEEP)[0]["n"], 10);
}

#[test]
fn questions_that_met_a_short_outage_are_asked_again() {
    let server = MockEndpoint::start(Behavior::replying(|asked| match asked.number {
        ..16 => Said { retry_after: Some("0".into()), ..Said::refusing(502, "bad gateway") },
        _ => "yes".into(),
    }));
    assert_eq!(home_for(&[("one", &server, "")], 20).rows(SWEEP)[0]["n"], 20);
}

#[test]
fn a_sweep_that_is_cut_short_scores_what_it_has_and_hides_no_whole_result() {
    let server = MockEndpoint::start(agreeing());
    let home = home_for(&[("one", &server, "price: {input: 1000, output: 1000}")], 60);
    let rows = falling_short(&home, &format!("{SWEEP} --budget 0.2"));
    assert_eq!([&rows[0]["n"], &rows[0]["partial"]], [&json!(server.requests().len()), &json!(true)]);
    assert_eq!(column(&home.rows("sweep list"), "end"), ["over_budget"]);

    assert_eq!(home.rows(&format!("{SWEEP} --yes"))[0]["n"], 60);
    falling_short(&home, &format!("{SWEEP} --budget 0.2 --rerun"));
    assert_eq!(column(&home.rows("results --suite agree"), "n"), ["60"]);
}

#[test]
fn a_suite_that_is_too_long_for_the_time_left_is_begun() {
    let server = MockEndpoint::start(Behavior { delay: Duration::from_millis(200), ..agreeing() });
    let until = jiff::Timestamp::now() + Duration::from_secs(240);
    let home = home_for(&[("one", &server, "")], 1000);
    let _running = home.start(&format!("{SWEEP} --until {until}"));
    wait_for("a question", || server.requests().first().cloned());
}

#[test]
fn a_variant_that_no_machine_can_call_costs_the_others_no_verdict() {
    let (server, judge) = (MockEndpoint::start(agreeing()), MockEndpoint::start(Behavior::replying(|_| "5")));
    let home = home_for(&[("one", &server, "")], 0);
    let registry = std::fs::read_to_string(home.path("home/registry.yaml")).unwrap();
    let keyless = format!(
        "      - {{key: keyless, endpoint: {{url: \"{}\", model: other, key_env: NONE}}}}\n",
        server.url()
    );
    let judging = format!(
        "  - id: other\n    variants: [{{key: judge, endpoint: {{url: \"{}\", model: mock}}}}]\n",
        judge.url()
    );
    home.write("home/registry.yaml", registry + &keyless + &judging);
    home.write(
        "agree.jsonl",
        r#"{"prompt": "Agree.", "check": "exact", "answer": "yes", "reference": "yes"}"#,
    );
    let mut fleet = Fleet::stopped(home);
    fleet.start_controller("");
    let _member = fleet.join("box", "");
    let rows = falling_short(&fleet.home, &format!("{SWEEP} --variant one,keyless --judge judge"));
    let of = |key: &str| rows.as_array().unwrap().iter().find(|row| row["variant_key"] == key).unwrap();
    assert_eq!([&of("one")["score"], &of("keyless")["status"]], [&json!(1.0), &json!("missing")]);
    assert!(!judge.requests().is_empty());
}

#[test]
fn a_fleet_comes_back_to_an_endpoint_that_was_down() {
    let is_up = Arc::new(AtomicBool::new(false));
    let up = is_up.clone();
    let server = MockEndpoint::start(Behavior::replying(move |_| match up.load(Ordering::Relaxed) {
        true => "yes ".repeat(16).into(),
        false => Said { retry_after: Some("0".into()), ..Said::refusing(502, "bad gateway") },
    }));
    let mut fleet = Fleet::stopped(home_for(&[("one", &server, "")], 2));
    fleet.start_controller("");
    let _member = fleet.join("box", "");
    let lines = [
        SWEEP,
        "sweep --prompt 32 --gen 16 --runs 1",
        "load --variant one --requests 2 --prompt 32 --gen 16",
    ];
    let sweeps = lines.map(|line| fleet.home.start(&format!("{line} --json")));
    wait_for("three postponed jobs", || {
        let metrics = fleet.get("/metrics");
        let line = metrics.lines().find(|line| line.contains("postponed"))?;
        (line.rsplit(' ').next()?.parse::<u32>().ok()? >= 3).then_some(())
    });
    is_up.store(true, Ordering::Relaxed);
    for sweep in sweeps {
        assert_ne!(sweep.finish().expect(0).json()[0]["status"], "failed");
    }
}

#[test]
fn two_machines_do_not_each_spend_the_whole_budget() {
    let servers = [(); 2].map(|()| MockEndpoint::start(Behavior::default()));
    let price = "price: {input: 0, output: 1000}";
    let home = home_for(&[("one", &servers[0], price), ("other", &servers[1], price)], 0);
    home.write(
        "plan.yaml",
        "variants: [one, other]\nload: [{concurrency: 1, requests: 20, prompt: 32, gen: 50}]\n",
    );
    let mut fleet = Fleet::stopped(home);
    fleet.start_controller("");
    let _members = ["first", "second"].map(|name| fleet.join(name, ""));
    falling_short(&fleet.home, "sweep plan.yaml --budget 1.5");
    let tokens: u32 = servers.iter().flat_map(MockEndpoint::requests).map(|seen| seen.output_tokens).sum();
    assert!((1000..=1500).contains(&tokens), "{tokens}");
}

#[test]
fn a_recurring_plan_asks_no_question_again() {
    let server = MockEndpoint::start(agreeing());
    let home = home_for(&[("one", &server, "")], 3);
    home.write(
        "plan.yaml",
        "name: often\ntimezone: UTC\nvariants: [one]\nsuites: [agree.jsonl]\nschedule: \"*/3 * * * * *\"\n",
    );
    let mut fleet = Fleet::stopped(home);
    fleet.start_controller("");
    let _member = fleet.join("box", "");
    fleet.home.ok("sweep --suite agree.jsonl");
    fleet.home.ok("sweep plan.yaml");
    wait_for("a turn", || {
        (column(&fleet.home.rows("sweep list"), "end").iter().filter(|end| *end == "finished").count() > 1)
            .then_some(())
    });
    assert_eq!(server.requests().len(), 3);
}
