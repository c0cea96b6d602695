//! Sweeps on one machine.

use crate::rig::{Running, SMALL, column, unwrapped, wait_for, words};
use crate::support::Sandbox;
use llmfleet_common::Sha256;
use llmfleet_mock::{Behavior, MockEndpoint};
use std::fs;

#[test]
fn a_sweep_measures_only_what_is_missing_or_stale() {
    let sandbox = Sandbox::with_models(&["one", "two"]);
    let sweep = format!("sweep {SMALL} --runs 2");
    let first = sandbox.rows(&sweep);
    assert_eq!(column(&first, "variant_key"), ["one", "two"]);
    let row = &first[0];
    assert_eq!(row["sha256"], Sha256::of(fs::read(sandbox.path("weights/one.gguf")).unwrap()).as_str());
    assert_eq!([&row["n_prompt"], &row["n_gen"], &row["runs"]], [64, 48, 2]);
    for figure in ["pp_tps", "tg_tps", "ttft_ms", "tpot_ms", "peak_mem_gb", "load_s"] {
        assert!(row[figure].as_f64().unwrap() > 0.0, "{figure}");
    }
    assert_eq!(row["chip"], sandbox.rows("hardware")["chip"]);
    assert_eq!(sandbox.rows(&sweep), first);
    assert_eq!(sandbox.rows("results"), first);

    sandbox.write_model("two", "other weights");
    assert_eq!(column(&sandbox.rows("results"), "weights_changed"), ["false", "true"]);
    let first_sweep = column(&first, "sweep").remove(0);
    let rounds = |rows| column(&rows, "round");
    assert_eq!(column(&sandbox.rows(&format!("coverage {SMALL} --runs 2")), "status")[1], "stale");
    let (before, after) = (rounds(first.clone()), rounds(sandbox.rows(&sweep)));
    assert!(before[0] == after[0] && before[1] != after[1]);
    let again = rounds(sandbox.rows(&format!("{sweep} --rerun --variant one")));
    assert_ne!(again[0], before[0]);
    assert_eq!(sandbox.rows(&format!("sweep show {first_sweep}")), first, "a sweep keeps its own figures");
    assert_eq!(sandbox.units(), vec![["0", "1"]; 4], "rounds never pool");
}

#[test]
fn a_failed_variant_keeps_its_cause_and_log_and_the_others_go_on() {
    let sandbox = Sandbox::with_models(&["corrupt", "oom", "crash", "cut", "good"]);
    sandbox.write("weights/cut.gguf", "GGUF");
    let rows = sandbox.run(&words(&format!("sweep {SMALL} --runs 1 --json"))).expect(1).json();
    assert_eq!(column(&rows, "status")[..4], ["failed"; 4]);
    assert!(rows[4]["tg_tps"].is_number() && rows[0]["tg_tps"].is_null());
    assert!(column(&rows, "reason")[1].contains("memory"), "{rows}");
    for (log, last_words) in
        column(&rows, "log_tail").iter().zip(["invalid magic", "failed to allocate", "told to crash"])
    {
        assert!(log.contains(last_words), "{log}");
    }
    let jobs = sandbox.ok("sweep logs").stdout;
    assert_eq!(jobs.matches("crash on llama.cpp").count(), 3, "{jobs}");

    sandbox.run(&words(&format!("coverage {SMALL} --runs 1 --strict"))).expect(1);
    sandbox.write_model("cut", "whole now");
    sandbox.ok(&format!("sweep {SMALL} --runs 1 --variant cut,good"));
    sandbox.ok(&format!("coverage {SMALL} --runs 1 --variant cut,good --strict"));
}

#[test]
fn a_scenario_beyond_the_context_is_unsupported_and_no_failure() {
    let sandbox = Sandbox::with_models(&["one"]);
    let rows = sandbox.rows("sweep --runtime llama.cpp --prompt 64,16384 --gen 48 --runs 1");
    assert_eq!((rows[1]["status"].as_str(), rows[1]["tg_tps"].as_f64()), (Some("unsupported"), None));
    assert!(rows[0]["context"].as_u64().unwrap() < 16_384);
    let coverage = sandbox.rows("coverage --status unsupported --runtime llama.cpp");
    assert_eq!(column(&coverage, "test"), ["p16384_g48"]);
}

#[test]
fn an_endpoints_result_has_no_hardware_and_its_key_is_stored_nowhere() {
    let key = "sk-marker-4711";
    let (sandbox, endpoint) =
        (Sandbox::new(), MockEndpoint::start(Behavior { key: Some(key.into()), ..Behavior::default() }));
    sandbox.ok(&format!("models add --url {} --model hosted --key hosted --key-env LAB_KEY", endpoint.url()));
    let sweep = |value: &str| {
        let mut command = sandbox.command(&words("sweep --prompt 64 --gen 48 --runs 1 --json"));
        command.env("LAB_KEY", value);
        Running::start(command).finish()
    };
    let refused = sweep("sk-marker-wrong").expect(1);
    let row = &sweep(key).expect(0).json()[0];
    assert!(row["tg_tps"].is_number());
    for field in ["machine", "chip", "profile", "sha256", "peak_mem_gb"] {
        assert!(row[field].is_null(), "{field}");
    }
    let journal = fs::read(sandbox.path("home/controller/journal")).unwrap();
    for text in [&refused.stdout, &refused.stderr, &*String::from_utf8_lossy(&journal)] {
        assert!(!text.contains("sk-marker"), "{text}");
    }
}

#[test]
fn an_interrupted_sweep_keeps_its_runs_and_leaves_no_process() {
    for (signal, code) in [("KILL", None), ("INT", Some(130))] {
        let sandbox = Sandbox::with_models(&["slow"]);
        let line = format!("sweep {SMALL} --runs 6");
        let mut sweep = sandbox.start(&line);
        sweep.wait_for_log("run 3 of 6");
        assert!(sandbox.runtimes_alive() > 0);
        sweep.signal(signal);
        assert_eq!(sweep.finish().code, code);
        wait_for("the runtime's end", || (sandbox.runtimes_alive() == 0).then_some(()));

        let resumed = sandbox.ok(&line).stderr;
        assert!(!resumed.contains("run 1 of") && !resumed.contains("run 2 of"), "{resumed}");
        assert_eq!(sandbox.units(), [["0", "1", "2", "3", "4", "5"]]);
    }
}

#[test]
fn a_second_command_works_beside_the_first_and_outlives_it() {
    let sandbox = Sandbox::with_models(&["slow-a", "slow-b", "slow-c"]);
    let mut first = sandbox.start(&format!("sweep {SMALL} --runs 3 --variant slow-a"));
    first.wait_for_log("warming up");
    let second = sandbox.start(&format!("sweep {SMALL} --runs 3 --json"));
    sandbox.ok("results");
    first.finish().expect(0);
    assert_eq!(column(&second.finish().expect(0).json(), "runs"), ["3"; 3]);
    assert_eq!(sandbox.units(), vec![["0", "1", "2"]; 3], "no cell is measured twice");
}

#[test]
fn a_dry_run_counts_and_measures_nothing() {
    let sandbox = Sandbox::with_models(&["one"]);
    let preview = sandbox.rows("sweep --runtime llama.cpp --dry-run");
    assert_eq!([&preview["to_measure"], &preview["download_bytes"]], [8, 0]);
    assert!(preview["estimate_s"].as_u64().unwrap() > 0);
    assert_eq!(sandbox.rows("results"), serde_json::json!([]));
}

#[test]
fn bad_input_names_its_place_and_the_nearest_valid_name() {
    let sandbox = Sandbox::with_models(&["tiny-q8"]);
    sandbox.write("plan.yaml", "name: night\nvariants: [tiny-q9]\n");
    sandbox.refuses("sweep plan.yaml", "plan.yaml:2");
    sandbox.refuses("sweep plan.yaml", "`tiny-q8`");
    sandbox.refuses("sweep --variant tiny-q9", "`tiny-q8`");
    sandbox.refuses("results --variant tiny-q9", "`tiny-q8`");
    sandbox.refuses("sweep quik", "`quick`");
    sandbox.refuses("sweep tiny-q8", "`--variant tiny-q8`");
    sandbox.refuses("sweep absent.yaml", "no such file");
    sandbox.refuses("sweep --runtime olama", "`ollama`");
    sandbox.refuses("sweep --runs 0", "--runs");
    sandbox.refuses("sweep --machine elsewhere", "does not match this machine");
    sandbox.refuses("sweep --detach", "llmfleet controller");
    sandbox.write("home/agent.yaml", "lables: [lab]\n");
    sandbox.refuses("sweep", "agent.yaml:1");
    Sandbox::new().refuses("sweep", "llmfleet sweep quick");
}

#[test]
fn a_home_that_cannot_be_written_or_a_hub_that_is_away_gets_one_sentence() {
    let sandbox = Sandbox::new();
    sandbox.write("file", "");
    let outcome = sandbox.run(&["sweep", "quick", "--home", "file/home"]).expect(1);
    assert!(
        outcome.stderr.starts_with("error: cannot create") && outcome.stderr.lines().count() == 1,
        "{outcome:?}"
    );

    let closed = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let mut command = sandbox.command(&["sweep", "quick"]);
    command.env("HF_ENDPOINT", format!("http://{closed}"));
    let outcome = Running::start(command).finish().expect(1);
    assert_eq!(unwrapped(&(outcome.stdout + &outcome.stderr)).matches("cannot reach").count(), 1);
}

#[test]
fn an_export_replaces_only_an_earlier_export() {
    let sandbox = Sandbox::with_models(&["one", "two"]);
    sandbox.ok(&format!("sweep {SMALL} --runs 1 --variant one"));
    sandbox.ok("export --format csv");
    let rows = sandbox.rows(&format!("sweep {SMALL} --runs 1"));
    sandbox.ok("export --format csv");
    let text = fs::read_to_string(sandbox.path("results/speed.csv")).unwrap();
    let lines: Vec<_> = text.lines().collect();
    assert!(
        lines.len() == 3
            && lines[0].contains(",tg_tps,")
            && lines[2].contains(&format!(",{},", rows[1]["tg_tps"]))
    );

    for (name, content) in [("results/speed.csv", text + "a note of mine\n"), ("mine.csv", "a,b\n".into())] {
        sandbox.write(name, &content);
        sandbox.refuses(&format!("export --format csv --out {name}"), "--out");
        assert_eq!(fs::read_to_string(sandbox.path(name)).unwrap(), content);
    }
    assert_eq!(sandbox.ok("export --format json --out -").json(), rows);
    let with_samples = sandbox.ok("export --format json --samples --out -").json();
    assert_eq!(with_samples[0]["samples"][0]["run"]["timing"]["chunk_us"].as_array().unwrap().len(), 48);
}

#[test]
fn piped_tables_are_plain_fit_80_columns_and_end_with_a_next_step() {
    let sandbox = Sandbox::with_models(&[
        "a-model-with-a-very-long-name-35b-a3b-instruct-2507-ud-q4_k_xl",
        "scalar",
        "oom",
    ]);
    let lines = [
        &format!("sweep {SMALL} --runs 2"),
        "sweep --dry-run",
        "results",
        "results --detail",
        "coverage",
        "sweep list",
    ];
    for line in lines {
        let text = sandbox.run(&words(line)).stdout;
        assert!(
            text.lines().all(|line| line.chars().count() <= 80) && !text.contains('\x1b'),
            "{line}:\n{text}"
        );
        assert!(text.rsplit("\n\n").next().unwrap().starts_with("Next:"), "{line}:\n{text}");
    }
}

#[test]
fn a_damaged_journal_is_reported_with_its_position_and_left_alone() {
    let sandbox = Sandbox::with_models(&["one"]);
    let rows = sandbox.rows(&format!("sweep {SMALL} --runs 1"));
    fs::remove_dir_all(sandbox.path("home/controller/index")).unwrap();
    assert_eq!(sandbox.rows("results"), rows);
    let prices = "paid: {input: 1, output: 2}";
    sandbox.write("home/prices.yaml", prices);
    sandbox.ok("backup saved");
    fs::remove_file(sandbox.path("home/prices.yaml")).unwrap();

    let mut journal = fs::read(sandbox.path("home/controller/journal")).unwrap();
    let middle = journal.len() / 2;
    journal[middle] ^= 1;
    sandbox.write("home/controller/journal", &journal);
    assert!(sandbox.run(&["results"]).expect(1).stderr.contains("is damaged at byte"));
    assert_eq!(fs::read(sandbox.path("home/controller/journal")).unwrap(), journal);
    sandbox.ok("restore saved");
    assert_eq!(fs::read_to_string(sandbox.path("home/prices.yaml")).unwrap(), prices);
    assert_eq!(sandbox.rows("results"), rows);
}

#[test]
fn a_home_too_deep_for_a_socket_address_works() {
    let home = "deep/".repeat(40);
    assert_eq!(Sandbox::new().rows(&format!("results --home {home}")), serde_json::json!([]));
}

#[test]
fn completions_know_the_commands() {
    for shell in ["bash", "zsh", "fish"] {
        let script = Sandbox::new().ok(&format!("completions {shell}")).stdout;
        assert!(script.contains("coverage") && script.contains("dry-run"), "{shell}");
    }
}

#[test]
fn a_wrapper_script_or_a_library_that_changes_makes_results_stale() {
    let sandbox = Sandbox::with_models(&["one"]);
    let mock = crate::rig::mock_runtime();
    let wrapper = sandbox
        .write("build/llama-server", format!("#!/bin/sh\n. \"${{0%/*}}/real\"\nexec {mock:?} \"$@\"\n"));
    fs::set_permissions(&wrapper, std::os::unix::fs::PermissionsExt::from_mode(0o755)).unwrap();
    sandbox.write("home/agent.yaml", format!("runtimes:\n  llama.cpp: {{program: {wrapper:?}}}\n"));
    let reports =
        |version| format!("[ \"$1\" = --version ] && echo 'version: {version} ({version}abc)' >&2 && exit\n");
    let mut builds = Vec::new();
    for (file, content) in
        [("real", reports(9000)), ("real", reports(9999)), ("libggml-cpu.so", "rebuilt".into())]
    {
        sandbox.write(&format!("build/{file}"), content);
        builds.push(
            sandbox.rows(&format!("sweep {SMALL} --runs 1"))[0]["stamp"]["engine"]["build"].to_string(),
        );
    }
    assert!(builds[0] != builds[1] && builds[1] != builds[2], "{builds:?}");
}

#[test]
fn a_result_carries_the_quantization_that_its_file_has() {
    let sandbox = Sandbox::with_models(&["plain", "really-Q8_0", "said-to-be-Q4_K_M"]);
    let outcome = sandbox.ok(&format!("sweep {SMALL} --runs 1 --json"));
    assert_eq!(column(&outcome.json(), "quant"), ["Q8_0"; 3]);
    assert_eq!(outcome.stderr.matches("is labelled").count(), 1, "{}", outcome.stderr);
}
