//! Suites on their way through a sweep: asked once, shared out, resumed and paid for.

use crate::real::online;
use crate::rig::{Fleet, Running, column, unwrapped, wait_for, words};
use crate::support::{Outcome, Sandbox};
use llmfleet_mock::{Behavior, MockEndpoint, Said};
use serde_json::{Value, json};
use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

pub(crate) fn write_sums(sandbox: &Sandbox, items: u32, max_tokens: u32) {
    let item = |number: u32| {
        let prompt = format!("What is 1 plus {number}");
        json!({"id": format!("q{number}"), "prompt": prompt, "check": "number", "answer": number + 1, "max_tokens": max_tokens})
    };
    sandbox.write("sums.jsonl", (0..items).map(|number| format!("{}\n", item(number))).collect::<String>());
}

fn number_in(prompt: &str) -> u32 {
    words(prompt).last().and_then(|word| word.parse().ok()).unwrap_or(0)
}

/// Right on every even number.
fn half_right(prompt: &str) -> Said {
    format!("The answer is {}.", number_in(prompt) + 1 + number_in(prompt) % 2).into()
}

fn hosted(behavior: Behavior, items: u32) -> (Sandbox, MockEndpoint) {
    let (sandbox, endpoint) = (Sandbox::new(), MockEndpoint::start(behavior));
    let variant = format!("{{key: hosted, fmt: api, path: {}, api_model: mock}}", endpoint.url());
    sandbox.write("home/registry.yaml", format!("models:\n  - id: mock\n    variants: [{variant}]\n"));
    write_sums(&sandbox, items, 16);
    (sandbox, endpoint)
}

fn asked(endpoint: &MockEndpoint) -> Vec<u32> {
    let prompt = |seen: llmfleet_mock::Seen| seen.body["messages"][0]["content"].as_str().map(number_in);
    endpoint.requests().into_iter().filter_map(prompt).collect()
}

pub(crate) fn stored_answers(home: &Sandbox) -> usize {
    let journal = std::fs::read(home.path("home/controller/journal")).unwrap_or_default();
    String::from_utf8_lossy(&journal).matches("\"question\":").count()
}

fn score(rows: &Value) -> (f64, u64) {
    (rows[0]["score"].as_f64().unwrap(), rows[0]["n"].as_u64().unwrap())
}

#[test]
fn a_limited_run_counts_toward_the_full_one_and_never_stands_in_for_it() {
    let (sandbox, endpoint) = hosted(Behavior::replying(|asked| half_right(asked.last())), 40);
    let limited = sandbox.rows("sweep --suite sums.jsonl --limit 10");
    assert_eq!(
        (score(&limited).1, &limited[0]["status"], asked(&endpoint).len()),
        (10, &json!("marked"), 10)
    );
    assert_eq!(column(&sandbox.rows("coverage --suite sums.jsonl"), "status"), ["missing"]);

    assert_eq!(score(&sandbox.rows("sweep --suite sums.jsonl")), (0.5, 40));
    assert_eq!(score(&sandbox.rows("sweep --suite sums.jsonl")), (0.5, 40));
    assert_eq!(asked(&endpoint).len(), 40);
    assert_eq!(column(&sandbox.rows("coverage --suite sums.jsonl"), "status"), ["measured"]);

    sandbox.ok("sweep --suite sums.jsonl --rerun");
    assert_eq!(asked(&endpoint).len(), 80);
}

#[test]
fn a_mended_check_asks_nothing_again() {
    let (sandbox, endpoint) = hosted(Behavior::replying(|asked| half_right(asked.last())), 4);
    assert_eq!(score(&sandbox.rows("sweep --suite sums.jsonl")), (0.5, 4));
    let suite = std::fs::read_to_string(sandbox.path("sums.jsonl")).unwrap();
    sandbox.write("sums.jsonl", suite.replace("\"answer\":2,", "\"answer\":3,"));
    assert_eq!(score(&sandbox.rows("sweep --suite sums.jsonl")), (0.75, 4));
    assert_eq!(asked(&endpoint).len(), 4);
}

#[test]
fn a_failed_request_makes_the_score_partial_and_is_asked_again_by_the_next_sweep() {
    let is_mended = Arc::new(AtomicBool::new(false));
    let mended = is_mended.clone();
    let (sandbox, endpoint) = hosted(
        Behavior::replying(move |asked| match number_in(asked.last()) {
            3 if !mended.load(Ordering::Relaxed) => Said::refusing(400, "not this one"),
            _ => half_right(asked.last()),
        }),
        8,
    );
    let partial = sandbox.run(&words("sweep --suite sums.jsonl --json")).expect(1).json();
    assert_eq!((score(&partial).1, &partial[0]["status"]), (7, &json!("marked")));
    is_mended.store(true, Ordering::Relaxed);
    let before = asked(&endpoint).len();
    assert_eq!(score(&sandbox.rows("sweep --suite sums.jsonl")), (0.5, 8));
    assert_eq!(asked(&endpoint)[before..], [3]);
}

#[test]
fn a_rerun_whose_requests_fail_loses_neither_answers_nor_the_result() {
    let is_broken = Arc::new(AtomicBool::new(false));
    let broken = is_broken.clone();
    let script = move |asked: &llmfleet_mock::Asked| match number_in(asked.last()) {
        2 if broken.load(Ordering::Relaxed) => Said::refusing(400, "not this one"),
        _ => half_right(asked.last()),
    };
    let (sandbox, _endpoint) = hosted(Behavior::replying(script), 4);
    sandbox.ok("sweep --suite sums.jsonl");
    is_broken.store(true, Ordering::Relaxed);
    let rerun = sandbox.run(&words("sweep --suite sums.jsonl --rerun --json")).expect(1).json();
    assert!(rerun[0]["reason"].as_str().unwrap().contains("not this one"), "{rerun}");
    assert_eq!(score(&sandbox.rows("results --suite sums")), (0.5, 4));
    std::fs::copy(sandbox.path("sums.jsonl"), sandbox.path("mended.jsonl")).unwrap();
    assert_eq!(score(&sandbox.rows("score --suite mended.jsonl")["results"]), (0.5, 4));
}

#[test]
fn an_item_that_crashes_its_server_fails_alone() {
    let sandbox = Sandbox::with_models(&["fragile"]);
    let item = |number: u32| {
        let prompt = format!("{} {number}", if number % 10 == 1 { "POISON" } else { "Say one" });
        format!("{}\n", json!({"id": number, "prompt": prompt, "check": "number", "answer": 1}))
    };
    sandbox.write("ones.jsonl", (0..20).map(item).collect::<String>());
    let rows = sandbox.run(&words("sweep --suite ones.jsonl --runtime llama.cpp --json")).expect(1).json();
    assert_eq!(score(&rows), (1.0, 18));
    let failed = sandbox.rows("answers");
    assert_eq!(column(&failed, "id"), ["1", "11"]);
    assert!(column(&failed, "why").iter().all(|why| why.contains("brings the server down")), "{failed}");
}

#[test]
fn a_wrong_key_fails_the_cell_after_a_few_requests_and_gives_no_score() {
    let (sandbox, endpoint) = hosted(Behavior::replying(|_| Said::refusing(401, "wrong key")), 500);
    let rows = sandbox.run(&words("sweep --suite sums.jsonl --json")).expect(1).json();
    assert_eq!([&rows[0]["status"], &rows[0]["score"]], [&json!("failed"), &Value::Null]);
    assert!(rows[0]["reason"].as_str().unwrap().contains("wrong key"), "{rows}");
    assert!(asked(&endpoint).len() < 30);
}

#[test]
fn a_killed_sweep_resumes_at_its_unanswered_items() {
    let slow =
        Behavior { delay: Duration::from_millis(40), ..Behavior::replying(|asked| half_right(asked.last())) };
    let (sandbox, endpoint) = hosted(slow, 120);
    let sweep = sandbox.start("sweep --suite sums.jsonl");
    wait_for("some answers", || (stored_answers(&sandbox) >= 20).then_some(()));
    drop(sweep);
    std::thread::sleep(Duration::from_millis(200));
    let (stored, before) = (stored_answers(&sandbox), asked(&endpoint).len());
    assert_eq!(sandbox.run(&words("score --suite sums.jsonl --json")).expect(1).json()["n"], stored);
    assert_eq!(score(&sandbox.rows("sweep --suite sums.jsonl")), (0.5, 120));
    assert_eq!(asked(&endpoint).len() - before, 120 - stored);
}

#[test]
fn a_cancelled_sweep_scores_the_answers_that_it_has() {
    let slow =
        Behavior { delay: Duration::from_millis(40), ..Behavior::replying(|asked| half_right(asked.last())) };
    let (sandbox, _endpoint) = hosted(slow, 2000);
    let _sweep = sandbox.start("sweep --suite sums.jsonl");
    wait_for("some answers", || (stored_answers(&sandbox) >= 8).then_some(()));
    assert_eq!(sandbox.rows("sweep cancel")["end"], "cancelled");
    let rows = sandbox.rows("results --suite sums");
    assert!(rows[0]["partial"] == true && score(&rows).1 >= 8, "{rows}");

    // A controller that died while it scored would have found the sweep ended.
    let journal = std::fs::read(sandbox.path("home/controller/journal")).unwrap();
    let [ended, scored] =
        ["sweep_ended", "round_closed"].map(|record| String::from_utf8_lossy(&journal).find(record).unwrap());
    assert!(ended < scored);
}

#[test]
fn an_endpoints_needles_have_a_first_token_time_and_are_too_short_for_a_decode_speed() {
    let (sandbox, endpoint) = hosted(Behavior::replying(|_| "The code is 1 2 3 4 5 6."), 0);
    let metrics = &sandbox.rows("sweep --suite needles=1024 --category 95%")[0]["metrics"];
    assert!(metrics["ttft_ms@95%"].is_number() && metrics["tg_tps@95%"].is_null(), "{metrics}");
    assert_eq!((&metrics["disturbed@95%"], endpoint.requests().len()), (&json!(0.0), 2 + 5));
}

#[test]
fn needles_are_expected_to_take_as_long_as_a_speed_sweep_of_their_prompts() {
    let (sandbox, _endpoint) = hosted(Behavior::default(), 0);
    let seconds =
        |flags: &str| sandbox.rows(&format!("sweep {flags} --dry-run"))["estimate_s"].as_f64().unwrap();
    let speed = seconds("--prompt 25000,50000,75000,95000 --gen 8 --runs 5");
    assert!((seconds("--suite needles=100000") / speed - 1.0).abs() < 0.01, "{speed}");
}

#[test]
fn a_budget_is_never_passed_and_a_large_cost_needs_agreement() {
    let (sandbox, endpoint) = hosted(Behavior::replying(|asked| half_right(asked.last())), 200);
    let registry = std::fs::read_to_string(sandbox.path("home/registry.yaml")).unwrap();
    sandbox.write(
        "home/registry.yaml",
        registry.replace("api_model", "price: {input: 1000, output: 1000}, api_model"),
    );
    sandbox.refuses("sweep --suite sums.jsonl", "add --yes");
    assert!(asked(&endpoint).is_empty());

    let stopped = sandbox.run(&words("sweep --suite sums.jsonl --budget 1")).expect(1);
    assert!(unwrapped(&stopped.stdout).contains("budget spent"), "{}", stopped.stdout);
    let tokens =
        || endpoint.requests().iter().map(|seen| seen.prompt_tokens + seen.output_tokens).sum::<u32>();
    assert!((800..=1000).contains(&tokens()), "{}", tokens());

    let rows = sandbox.rows("sweep --suite sums.jsonl --yes");
    assert_eq!(asked(&endpoint).len(), 200);
    assert!((rows[0]["cost_usd"].as_f64().unwrap() - f64::from(tokens()) / 1000.0).abs() < 1e-6, "{rows}");
}

#[test]
fn like_machines_share_a_suite_through_the_loss_of_one_and_of_the_controller() {
    let mut fleet = Fleet::start(&["slow"]);
    let (_one, mut other) = (fleet.join("one", ""), fleet.join("other", ""));
    write_sums(&fleet.home, 400, 16);
    fleet.home.ok("sweep --suite sums.jsonl --runtime llama.cpp --detach");
    wait_for("both machines' answers", || {
        let states = column(&fleet.home.rows("fleet list"), "state");
        (states == ["busy", "busy"] && stored_answers(&fleet.home) >= 60).then_some(())
    });
    other.start_again("");
    fleet.start_controller("");
    let rows = fleet.home.rows("sweep show --follow");
    assert_eq!((score(&rows).1, stored_answers(&fleet.home)), (400, 400));
    let machines: BTreeSet<_> =
        rows[0]["machines"].as_array().unwrap().iter().filter_map(Value::as_str).collect();
    assert_eq!(machines, BTreeSet::from(["one", "other"]));
}

#[test]
fn a_model_that_does_not_load_fails_its_cell_and_the_others_go_on() {
    let sandbox = Sandbox::with_models(&["corrupt", "sound"]);
    write_sums(&sandbox, 10, 8);
    let rows = sandbox.run(&words("sweep --suite sums.jsonl --runtime llama.cpp --json")).expect(1).json();
    let of = |key: &str| rows.as_array().unwrap().iter().find(|row| row["variant_key"] == key).unwrap();
    assert_eq!([&of("corrupt")["status"], &of("sound")["n"]], [&json!("failed"), &json!(10)]);
}

#[test]
#[ignore = "downloads a model and a runtime"]
fn three_real_quantizations_are_scored_on_two_agents_and_resume_after_a_kill() {
    const ITEMS: usize = 40;
    let mut fleet = Fleet::stopped(crate::real::stocked());
    let start_controller =
        |fleet: &mut Fleet| fleet.start_controller_with(|home, line| online(home, &words(line)), "");
    start_controller(&mut fleet);
    let homes = [(); 2].map(|()| crate::real::stocked());
    let start =
        |home: &Sandbox, flags: String| Running::start(online(home, &words(&format!("agent {flags}"))));
    let mut agents = Vec::new();
    for (home, name) in homes.iter().zip(["one", "other"]) {
        agents.push(start(home, format!("--join {} --name {name}", fleet.token(""))));
        fleet.wait_until(name, &["idle"]);
    }
    write_sums(&fleet.home, ITEMS as u32, 12);
    fleet.home.write("plan.yaml", "models: [smollm2-135m]\nruntimes: [ollama]\nsuites: [sums.jsonl]\n");
    let line =
        "sweep plan.yaml --variant smollm2-135m-f16,smollm2-135m-q8_0,smollm2-135m-q4_k_m --detach --yes";
    Outcome::from(online(&fleet.home, &words(line)).output().unwrap()).expect(0);
    wait_for("half of the answers", || (stored_answers(&fleet.home) >= 3 * ITEMS / 2).then_some(()));
    agents.clear();
    fleet.controller = None;

    // Ollama logs each request that it has answered.
    let answered = || {
        let logs = homes.iter().flat_map(|home| std::fs::read_dir(home.path("home/logs")).unwrap());
        let text =
            |log: std::io::Result<std::fs::DirEntry>| std::fs::read_to_string(log.unwrap().path()).unwrap();
        logs.map(|log| text(log).matches("\"/api/chat\"").count()).sum::<usize>()
    };
    wait_for("the runtimes' end", || homes.iter().all(|home| home.runtimes_alive() == 0).then_some(()));
    std::thread::sleep(Duration::from_secs(1));
    let (stored, before) = (stored_answers(&fleet.home), answered());
    assert!(stored < 3 * ITEMS && before >= stored, "{stored} were stored and {before} answered");
    start_controller(&mut fleet);
    agents.extend(homes.iter().map(|home| start(home, String::new())));
    let rows = fleet.home.rows("sweep show --follow");
    assert_eq!(column(&rows, "n"), vec![ITEMS.to_string(); 3]);
    assert!(answered() - before <= 3 * ITEMS - stored, "{} more after {stored}", answered() - before);
    assert!(rows.as_array().unwrap().iter().any(|row| row["score"].as_f64() > Some(0.0)), "{rows}");
}
