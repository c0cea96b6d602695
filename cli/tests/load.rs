//! `load`, and a plan's `load` and `batches`.

use crate::real::online;
use crate::rig::{Running, column, unwrapped, wait_for, words};
use crate::support::{Outcome, Sandbox};
use llmfleet_mock::{Behavior, Fault, MockEndpoint};
use std::net::{TcpListener, TcpStream};
use std::path::Path;
use std::process::Command;
use std::time::Duration;

const SCHEDULE: &str =
    "name: mine\nprompts: own.jsonl\nbatches:\n  - {concurrency: 3, repeat: 2}\n  - {items: slow}\n";
const OWN: &str = "{\"id\": \"quick\", \"prompt\": \"Hello\", \"max_tokens\": 30}\n\
                   {\"id\": \"slow\", \"prompt\": \"Tell me more\", \"max_tokens\": 400}\n";

fn endpoint(behavior: Behavior) -> (MockEndpoint, String) {
    let mock = MockEndpoint::start(Behavior { per_token: Duration::from_millis(5), ..behavior });
    let load = format!("load --url {} --model mock", mock.url());
    (mock, load)
}

#[test]
fn levels_are_measured_stored_and_plotted() {
    let (sandbox, (_mock, load)) = (Sandbox::new(), endpoint(Behavior::default()));
    let line = format!("{load} --concurrency 16,1,4 --prompt 64 --gen 16 --requests 16");
    let rows = sandbox.rows(&line);
    assert_eq!(column(&rows, "concurrency"), ["1", "4", "16"]);
    for row in rows.as_array().unwrap() {
        assert!(
            row["completed"] == 16 && row["failed"] == 0 && row["output_tps"].as_f64() > Some(0.0),
            "{row}"
        );
        for (figure, part) in
            [("ttft_ms", "mean"), ("tpot_ms", "p50"), ("itl_ms", "p90"), ("latency_ms", "p99")]
        {
            assert!(row[figure][part].is_number(), "{figure}: {row}");
        }
    }
    assert_eq!(sandbox.rows("results --load"), rows);
    let again = sandbox.ok(&line).stdout;
    assert!(
        again.contains("3 measured") && again.contains("p90 latency, ms") && again.contains('●'),
        "{again}"
    );
}

#[test]
fn a_wrong_key_is_named_after_one_request_and_failures_set_the_exit_code() {
    let (sandbox, (mock, load)) =
        (Sandbox::new(), endpoint(Behavior { key: Some("right".into()), ..Behavior::default() }));
    let refused = sandbox.run(&words(&load)).expect(1);
    assert!(unwrapped(&refused.stdout).contains("answered 401") && mock.requests().len() <= 1, "{refused:?}");

    let fault = Some(Fault::ErrorAfter(3));
    let (_mock, load) = endpoint(Behavior { fault, fault_from_prompt_tokens: 100, ..Behavior::default() });
    sandbox.write("own.txt", format!("Hello\n{}\n", "long ".repeat(200)));
    let line = format!("{load} --prompts own.txt --gen 8 --concurrency 2 --requests 6 --json");
    let row = &sandbox.run(&words(&line)).expect(1).json()[0];
    assert!(row["completed"] == 3 && row["failed"] == 3 && row["status"] == "marked", "{row}");
}

#[test]
fn pitfall_16_too_few_descriptors_are_the_clients_limit_and_a_low_soft_limit_is_none() {
    let (sandbox, (_mock, load)) = (Sandbox::new(), endpoint(Behavior::default()));
    let under = |limit: &str| {
        let ours = sandbox.command(&[]);
        let mut shell = Command::new("/bin/sh");
        shell.args([
            "-c",
            &format!(
                "ulimit {limit} 128; exec \"$0\" {load} --concurrency 200 --requests 200 --gen 8 --json"
            ),
        ]);
        shell.arg(ours.get_program()).current_dir(sandbox.path("")).env_clear();
        Outcome::from(
            shell.envs(ours.get_envs().filter_map(|(name, value)| Some((name, value?)))).output().unwrap(),
        )
    };
    assert_eq!(under("-Sn").expect(0).json()[0]["completed"], 200);
    let row = &under("-n").expect(1).json()[0];
    assert!(
        row["concurrency"] == 200
            && row["reason"].as_str().unwrap().contains("the client may have 128 open files"),
        "{row}"
    );
}

#[test]
fn a_schedule_resumes_at_its_first_unfinished_batch() {
    let (sandbox, (mock, load)) = (Sandbox::new(), endpoint(Behavior::default()));
    sandbox.write("own.jsonl", OWN);
    sandbox.write("mine.yaml", SCHEDULE);
    let line = format!("{load} --batches mine.yaml");
    let mut first = sandbox.start(&line);
    first.wait_for_log("mine_b002_c3");
    first.signal("KILL");
    first.finish();
    let stored = sandbox.rows("results --load");
    let rows = sandbox.rows(&line);
    assert_eq!(column(&rows, "scenario"), ["mine_b001_c3", "mine_b002_c3", "mine_b003_c1"]);
    assert_eq!(stored.as_array().unwrap()[..], rows.as_array().unwrap()[..stored.as_array().unwrap().len()]);
    assert_eq!(rows[1]["batch"]["items"], serde_json::json!(["slow", "quick", "slow"]));
    assert!(
        rows[2]["batch"]["tokens"]["peak"].is_number() && rows[2]["batch"]["chars"]["minimum"].is_number()
    );

    let answers = sandbox.rows("answers --load --id quick");
    assert_eq!(column(&answers, "scenario"), ["mine_b001_c3", "mine_b001_c3", "mine_b002_c3"]);
    let (response, shown) =
        (answers[0]["response"].as_str().unwrap(), sandbox.ok("answers --load --full").stdout);
    assert!(!response.is_empty() && unwrapped(&shown).contains(&unwrapped(response)), "{shown}");

    let asked = mock.requests().len();
    assert!(sandbox.ok(&line).stdout.contains("3 already stored") && mock.requests().len() == asked);
}

#[test]
fn a_plan_measures_each_of_its_levels_once_on_a_server_of_ours() {
    let sandbox = Sandbox::with_models(&["tiny"]);
    sandbox.write("plans/trace.csv", "timestamp,input_length,output_length\n0,64,16\n0.2,80,16\n");
    let plan = "variants: tiny\nruntimes: llama.cpp\nload:\n  - {concurrency: [1, 2], prompt: 64, gen: 16, requests: 4}\n  \
                - {rate: 20, poisson: true, prompt: 40-80, gen: 16, duration: 1s, max_ttft: 30s}\n  - trace: trace.csv\n";
    sandbox.write("plans/load.yaml", plan);
    let rows = sandbox.rows("sweep plans/load.yaml");
    assert_eq!(
        column(&rows, "scenario"),
        ["p40-80_g16_poisson0020", "p64_g16_c0001", "p64_g16_c0002", "trace_x1"]
    );
    assert!(
        rows[0]["goodput_rps"].is_number() && rows[3]["completed"] == 2 && rows[1]["sha256"].is_string(),
        "{rows}"
    );
    assert_eq!(sandbox.rows("sweep plans/load.yaml"), rows);
}

#[test]
fn mistakes_are_refused_before_anything_runs() {
    let sandbox = Sandbox::with_models(&["tiny"]);
    sandbox.write("own.jsonl", OWN);
    sandbox.write("wrong.yaml", SCHEDULE.replace("items: slow", "items: slwo"));
    for (flags, cause) in [
        ("--concurrency 0", "is not a whole number from 1"),
        ("--rate nan", "is not a number from"),
        ("--prompt 512-128", "is not a length"),
        ("--search", "--search needs --max-ttft or"),
        ("--poisson", "--poisson needs --rate"),
        ("--ramp 10 --duration 5", "longer than any --ramp"),
        ("--prompts own.jsonl --turns 2", "--prompts does not go with --turns"),
        ("--trace own.jsonl", "own.jsonl:1: it has no `timestamp`"),
        ("--batches standrad", "did you mean `standard`?"),
        ("--batches wrong.yaml", "entry 2 of `batches`: there is no item `slwo`; did you mean `slow`?"),
        ("--batches standard --rate 2", "--batches does not go with --rate"),
    ] {
        sandbox.refuses(&format!("load --variant tiny {flags}"), cause);
    }
    sandbox.refuses("load", "name a server with --url");
    for (section, cause) in [
        ("load:\n  concurency: 4", "plan.yaml:3:3: unknown field `concurency`; did you mean `concurrency`?"),
        ("load:\n  - gen: 8\n  - concurrency: [1, 0]", "plan.yaml:4:"),
        ("load:\n  poisson: true", "`poisson` needs `rate`"),
        ("batches: {schedule: standard, gen: 0}", "plan.yaml:2:"),
    ] {
        sandbox.write("plan.yaml", format!("variants: tiny\n{section}\n"));
        sandbox.refuses("sweep plan.yaml", cause);
    }
}

fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

#[test]
#[ignore = "needs the reference server in ../shared"]
fn a_search_finds_the_reference_servers_slots_and_its_cuts_are_failures() {
    let serve = |flags: &str| {
        let (port, script) =
            (free_port(), Path::new(env!("CARGO_MANIFEST_DIR")).join("../shared/tools/refserver/run"));
        let mut command = Command::new(script);
        command.args(words(&format!("--port {port} --itl-ms 20 {flags}")));
        let server = Running::start(command);
        wait_for("the reference server", || TcpStream::connect(("127.0.0.1", port)).ok());
        (server, format!("load --url http://127.0.0.1:{port} --model ref --prompt 128 --gen 32"))
    };
    let (sandbox, (_server, load)) =
        (Sandbox::new(), serve("--slots 6 --prefill-tps 50000 --tokens-per-chunk 4"));
    let rows = sandbox.rows(&format!("{load} --search --max-ttft 500ms --requests 12 --concurrency 4"));
    let best = rows.as_array().unwrap().iter().find(|row| row["best"] == true).unwrap();
    let error = |figure: &serde_json::Value, truth: f64| (figure.as_f64().unwrap() / truth - 1.0).abs();
    assert!(best["concurrency"] == 6 && best["usage"]["prompt_tokens"] == 12 * 128, "{rows}");
    assert!(
        error(&best["tpot_ms"]["mean"], 20.0) < 0.05 && error(&best["output_tps"], 6.0 * 32.0 / 0.723) < 0.1,
        "{best}"
    );

    let (_server, load) = serve("--cut-every 3");
    let rows = sandbox.run(&words(&format!("{load} --concurrency 4 --requests 12 --json"))).expect(1).json();
    assert!(rows[0]["completed"] == 8 && rows[0]["failed"] == 4, "{rows}");
}

#[test]
#[ignore = "downloads a model and two runtimes"]
fn llama_server_on_both_its_routes_and_ollama_run_under_load() {
    let sandbox = crate::real::stocked();
    let json = |line: &str| {
        let mut command = online(&sandbox, &words(&format!("{line} --json")));
        Outcome::from(command.env("LLMFLEET_WAIT_SECONDS", "0").output().unwrap()).expect(0).json()
    };
    let under_load = |what: &str| {
        for row in json(&format!("load {what} --concurrency 1,4 --prompt 64 --gen 8 --requests 4"))
            .as_array()
            .unwrap()
        {
            assert!(
                row["completed"] == 4 && row["output_tps"].is_number() && row["tpot_ms"]["p50"].is_number(),
                "{row}"
            );
            assert!(row["usage"]["prompt_tokens"].as_u64().unwrap().abs_diff(4 * 64) <= 16, "{row}");
        }
    };
    under_load("--variant smollm2-135m-q8_0 --runtime llama.cpp,ollama --yes");

    let (runtimes, port) = (json("runtimes list"), free_port());
    let llama_cpp =
        runtimes.as_array().unwrap().iter().find(|runtime| runtime["name"] == "llama.cpp").unwrap();
    let mut command = Command::new(llama_cpp["program"].as_str().unwrap());
    command.args(["-m", json("models pull smollm2-135m-q8_0")[0]["files"][0].as_str().unwrap()]);
    command.args(words(&format!("--port {port} --parallel 4 -c 2048 --device none")));
    let mut server = Running::start(command);
    server.wait_for_log("server is listening");
    for provider in ["openai", "anthropic"] {
        under_load(&format!("--url http://127.0.0.1:{port}/v1 --model smol --provider {provider}"));
    }
}
