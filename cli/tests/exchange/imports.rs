//! Each format that `import` reads, on small files in its shape.

use super::{HEADER, summary_row, with_endpoint, yes_sayer};
use crate::rig::{SMALL, column, unwrapped, words};
use crate::support::Sandbox;
use serde_json::{Value, json};

fn intake(report: &Value) -> [u64; 4] {
    ["added", "updated", "known", "withdrawn"].map(|field| report[field].as_u64().unwrap())
}

#[test]
fn runs_count_once_in_whatever_file_and_order_they_come() {
    let sandbox = Sandbox::new();
    let raw = json!({"model_id": "tiny", "fmt": "gguf", "quant": "Q8_0", "scenario": "p64_g48", "n_prompt": 64,
        "n_gen": 48, "pp_tps": 900, "tg_tps": 10.0, "peak_mem_gb": 0.0, "run_idx": 1, "ts": "2026-05-01T01:00:00+00:00"});
    sandbox.write("old/results/raw/run.json", raw.to_string());
    assert_eq!(intake(&sandbox.rows("import old")), [1, 0, 0, 0]);
    assert_eq!(column(&sandbox.rows("results"), "variant_key"), ["tiny__gguf__Q8_0"]);

    sandbox.write_summary("new/results/summary.csv", "one", &[(1, 10.0), (2, 20.0)]);
    sandbox.write("new/results/raw/run.json", raw.to_string());
    let variant = "{key: one, fmt: gguf, path: /one.gguf, quant: Q8_0, tier: 8bit}";
    sandbox.write(
        "new/models/registry.yaml",
        format!("models: [{{id: tiny, family: t, variants: [{variant}]}}]"),
    );
    assert_eq!(intake(&sandbox.rows("import new/results --machine M5")), [0, 1, 0, 0]);
    sandbox.write_summary("later.csv", "one", &[(3, 60.0)]);
    assert_eq!(intake(&sandbox.rows("import later.csv --machine M5")), [0, 1, 0, 0]);

    let journal = sandbox.journal();
    for again in ["old", "new", "new --machine m5", "later.csv"] {
        assert_eq!(intake(&sandbox.rows(&format!("import {again}"))), [0, 0, 1, 0], "{again}");
    }
    assert_eq!(sandbox.journal(), journal);
    let rows = sandbox.rows("results --history");
    let figures = ["variant_key", "machine", "status", "runs", "tg_tps", "decode_depth", "peak_mem_gb"];
    assert_eq!(
        figures.map(|field| column(&rows, field).join(",")),
        ["one", "M5", "imported", "3", "30.0", "0", "null"]
    );
    assert!(unwrapped(&sandbox.ok("results").stdout).contains("measured on an empty context"));

    sandbox.ok("results exclude --import last --reason typo");
    assert_eq!(column(&sandbox.rows("results --history"), "tg_tps"), ["15.0"]);
    assert_eq!(intake(&sandbox.rows("import later.csv --machine M5")), [0, 0, 0, 1]);
    sandbox.ok("results restore --import last");
    sandbox.forget_index();
    assert_eq!(sandbox.rows("results --history"), rows);
}

#[test]
fn a_damaged_file_is_named_with_its_line_and_nothing_is_stored() {
    let sandbox = Sandbox::new();
    sandbox.write_summary("first.csv", "one", &[(1, 10.0)]);
    sandbox.ok("import first.csv");
    let journal = sandbox.journal();
    sandbox.write_summary("results/raw/good.csv", "two", &[(2, 10.0)]);
    let good = summary_row("two", 3, 10.0);
    for bad in [
        good.replace("900", "fast"),
        good.replace("900", "-1"),
        good[..40].into(),
        good.replace("05-03", "13-03"),
    ] {
        sandbox.write("results/summary.csv", format!("{HEADER}{good}{bad}"));
        sandbox.refuses("import results", "summary.csv:3: ");
    }
    sandbox.write("cut.json", "[\n{\"avg_ts\": 1,\n\"model_filename\"");
    sandbox.refuses("import cut.json", "cut.json:3: the file is cut off");
    sandbox.write("other.json", "{}");
    sandbox.refuses("import other.json", "has no results of");
    sandbox.refuses("import absent", "no such file");
    assert_eq!(sandbox.journal(), journal);
}

#[test]
fn another_tool_neither_covers_a_cell_nor_displaces_its_result() {
    let sandbox = Sandbox::with_models(&["one"]);
    sandbox.write_summary("summary.csv", "one", &[(1, 10.0), (2, 10.0), (3, 10.0)]);
    sandbox.ok("import summary.csv --machine here");
    let coverage =
        sandbox.run(&words(&format!("coverage {SMALL} --runs 1 --strict --json"))).expect(1).json();
    assert_eq!(column(&coverage, "status"), ["imported"]);
    let measured = sandbox.rows(&format!("sweep {SMALL} --runs 1"));
    sandbox.write_summary("summary.csv", "one", &[(4, 10.0)]);
    sandbox.ok("import summary.csv --machine here");
    assert_eq!(sandbox.rows("results"), measured);
    assert_eq!(column(&sandbox.rows("results --history"), "runs"), ["1", "4"]);
    sandbox.ok(&format!("coverage {SMALL} --runs 1 --strict"));
}

#[test]
fn a_smoke_run_is_partial_and_never_hides_a_full_one() {
    let sandbox = Sandbox::new();
    let results =
        |score: f64| json!({"results": {"part_a": {"acc,none": score}, "part_b": {"acc,none": 1.0}}});
    sandbox.write(
        "results/eval_scores/20260502T000000Z_one_smoke/quiz/results_1.json",
        results(1.0).to_string(),
    );
    sandbox.ok("import results");
    assert_eq!(column(&sandbox.rows("results --suite"), "partial"), ["true"]);
    sandbox
        .write("results/eval_scores/20260501T000000Z_one_full/quiz/results_1.json", results(0.5).to_string());
    assert_eq!(intake(&sandbox.rows("import results")), [1, 0, 1, 0]);
    let rows = sandbox.rows("results --suite quiz");
    assert_eq!(
        [column(&rows, "score"), column(&rows, "partial"), column(&rows, "n")],
        [["0.75"], ["false"], ["null"]]
    );
}

#[test]
fn llama_bench_tests_keep_their_depth_and_count_once_across_formats() {
    let sandbox = Sandbox::new();
    let test = |prompt: u32, generated: u32, depth: u32| {
        json!({"model_filename": "models/Tiny-Q4_K_M.gguf", "cpu_info": "Accelerate, Apple M4", "gpu_info": "Apple M4",
            "backends": "Metal", "n_threads": 4, "flash_attn": true, "n_prompt": prompt, "n_gen": generated,
            "n_depth": depth, "test_time": "2026-05-01T00:00:00Z", "avg_ts": 75.0, "samples_ns": [2e9, 1e9]})
    };
    sandbox.write(
        "bench.json",
        json!([test(100, 0, 0), test(0, 100, 0), test(0, 100, 512), test(50, 50, 0)]).to_string(),
    );
    let header = "model_filename,cpu_info,gpu_info,backends,n_threads,flash_attn,n_prompt,n_gen,n_depth,test_time,avg_ts";
    let row = "models/Tiny-Q4_K_M.gguf,\"Accelerate, Apple M4\",Apple M4,Metal,4,1,0,100,512,2026-05-01T00:00:00Z,75.0";
    sandbox.write("bench.csv", format!("{header}\n{row}\n"));
    assert_eq!(intake(&sandbox.rows("import bench.csv")), [1, 0, 0, 0]);
    assert_eq!(intake(&sandbox.rows("import bench.json")), [3, 1, 0, 0]);
    assert_eq!(intake(&sandbox.rows("import bench.csv")), [0, 0, 1, 0]);
    let rows = sandbox.rows("results --history --machine vendor=apple --model Tiny");
    assert_eq!(column(&rows, "scenario"), ["p0_g100", "p50_g50", "p100_g0", "p512_g100"]);
    assert_eq!(column(&rows, "tg_tps"), ["75.0", "null", "null", "75.0"]);
    assert_eq!(column(&rows, "pp_tps"), ["null", "null", "75.0", "null"]);

    let others = [("load_mode", "mlock"), ("devices", "none")].map(|(parameter, value)| {
        let mut other = test(0, 100, 64);
        other[parameter] = value.into();
        other
    });
    sandbox.write("others.json", json!([test(0, 100, 64), others[0], others[1]]).to_string());
    sandbox.ok("import others.json");
    let mut devices = column(&sandbox.rows("results --prompt 64"), "device");
    devices.sort();
    assert_eq!(devices, ["CPU", "Metal: Apple M4", "Metal: Apple M4"]);
}

#[test]
fn lm_eval_brings_its_items_and_no_key() {
    let sandbox = Sandbox::new();
    let results = json!({"date": 1.7e9, "results": {"quiz": {"sample_len": 2, "acc,none": 0.5, "acc_stderr,none": "N/A"}},
        "n-samples": {"quiz": {"original": 9, "effective": 2}},
        "config": {"model": "local-completions", "model_args": "model=tiny,api_key=sk-private-1"}});
    sandbox.write("out/tiny/results_1.json", results.to_string());
    let sample = |id: u32| json!({"doc_id": id, "resps": [["text"]], "filter": "none", "acc": id});
    sandbox.write("out/tiny/samples_quiz_1.jsonl", format!("{}\n{}\n", sample(0), sample(1)));
    sandbox.ok("import out/tiny/samples_quiz_1.jsonl");
    assert_eq!(intake(&sandbox.rows("import out")), [0, 0, 1, 0]);
    let row = &sandbox.rows("results --suite quiz --variant tiny")[0];
    assert_eq!(
        json!([row["score"], row["n"], row["partial"], row["outcomes"]["right"]]),
        json!([0.5, 2, true, 1])
    );
    assert!(!String::from_utf8_lossy(&sandbox.journal()).contains("sk-private"));
    sandbox.ok("results exclude --import last --reason misnamed");
    sandbox.ok("import out --variant other");
    assert_eq!(column(&sandbox.rows("results --suite"), "variant_key"), ["other"]);
}

#[test]
fn benchpress_scores_an_empty_reply_on_every_denominator() {
    let sandbox = Sandbox::new();
    let entry = |content: &str, mark: u32, g_eval: Value| {
        json!({"timestamp": "2026-03-06T14:19:13.9", "content": content, "judge_scores": {"judge": {"score": mark}},
            "deepeval_scores": {"correctness": g_eval}, "deepeval_avg": g_eval})
    };
    let runs = json!({"a": [entry("old", 1, json!(0)), entry("yes", 5, json!(1))], "b": [entry("", 1, Value::Null)]});
    sandbox.write("model.json", json!({"model_name": "tiny", "runs": runs}).to_string());
    let place = &sandbox.rows("import model.json")["benchpress"][0];
    assert_eq!([&place["benchpress_composite"], &place["score"]], [0.75, 0.5]);
    let row = &sandbox.rows("results --suite benchpress")[0];
    assert_eq!([&row["score"], &row["composite"], &row["judge_score"]], [0.5, 0.5, 3.0]);
}

#[test]
fn compare_llms_keeps_votes_and_outputs_and_drops_keys() {
    let sandbox = Sandbox::new();
    let config = |model: &str| json!({"model": model, "apiKey": "sk-private-1", "baseUrl": "https://u:sk-private-2@example.com"});
    let side = |model: &str, vote: Value| {
        let votes = json!([{"id": "c1", "vote": "pass"}, {"id": "c2", "label": "it moves", "vote": vote}]);
        json!({"config": config(model), "output": "<html>sk-private-1", "error": null, "rubric": {"votes": votes}})
    };
    let sides = json!({"A": side("one", json!("fail")), "B": side("two", Value::Null)});
    let at = "2026-05-01T00:00:00.000Z";
    sandbox.write(
        "in/compare.json",
        json!({"exportedAt": at, "rounds": [{"testId": "easy-ball", "sides": sides}]}).to_string(),
    );
    let runs = json!([{"testId": "boss-fish", "status": "done", "output": "<html>", "rubric": {"votes": [{"id": "c1", "vote": "pass"}]}}]);
    sandbox.write(
        "in/bench.json",
        json!({"exportedAt": at, "session": {"modelConfig": config("three")}, "runs": runs}).to_string(),
    );
    sandbox.ok("import in");
    let rows = sandbox.rows("results --suite compare-llms");
    assert_eq!(
        [column(&rows, "variant_key"), column(&rows, "score")],
        [["three", "one", "two"], ["1.0", "0.5", "null"]]
    );
    let journal = String::from_utf8_lossy(&sandbox.journal()).into_owned();
    assert!(journal.contains("<html>[key]") && !journal.contains("sk-private"));
}

#[test]
fn programbench_needs_a_variant() {
    let sandbox = Sandbox::new();
    let graded = json!({"test_results": [{"name": "t", "branch": "b", "status": "passed"}]});
    sandbox.write("graded/task/task.eval.json", graded.to_string());
    sandbox.refuses("import graded", "--variant");
    sandbox.ok("import graded --variant one");
    assert_eq!(column(&sandbox.rows("results --suite programbench"), "score"), ["1.0"]);
}

#[test]
fn two_fleets_merge_whole() {
    let (mock, theirs) = yes_sayer();
    let commands = ["sweep --prompt 64 --gen 8 --runs 1", "sweep --suite own.jsonl"];
    commands.iter().for_each(|command| drop(theirs.run(&words(command))));
    theirs.ok("load --variant hosted --concurrency 2 --prompt 32 --gen 4 --requests 2");
    let export = theirs.ok("export --format fleet --private-answers --out -").stdout;

    let ours = with_endpoint(&mock);
    ours.write("cut.jsonl", export.trim_end().rsplit_once('\n').unwrap().0);
    ours.refuses("import cut.jsonl", "cut off");
    ours.write("speed.json", theirs.ok("export --format json --out -").stdout);
    assert_eq!(intake(&ours.rows("import speed.json")), [1, 0, 0, 0]);
    assert_eq!(ours.rows("results")[0]["figures"], theirs.rows("results")[0]["figures"]);
    ours.write("fleet.jsonl", &export);
    assert_eq!(intake(&ours.rows("import fleet.jsonl")), [2, 1, 0, 0]);
    assert_eq!(intake(&ours.rows("import speed.json")), [0, 0, 1, 0]);
    for (command, field) in [
        ("export --format json --samples --history --out -", "samples"),
        ("results --load", "output_tps"),
        ("results --suite", "outcomes"),
    ] {
        assert_eq!(column(&ours.rows(command), field), column(&theirs.rows(command), field), "{command}");
    }
    assert_eq!(ours.rows("results")[0]["imported"]["tool"], "llmfleet");
    assert_eq!(ours.rows("answers"), theirs.rows("answers"));
    let asked = mock.requests().len();
    commands.iter().for_each(|command| drop(ours.run(&words(command))));
    assert_eq!(mock.requests().len(), asked, "their results cover our cells");

    theirs.write("back.jsonl", ours.ok("export --format fleet --out -").stdout);
    assert_eq!(intake(&theirs.rows("import back.jsonl")), [0, 0, 3, 0]);
}

#[test]
fn an_older_result_of_another_fleet_joins_the_history() {
    let (theirs, ours) = (Sandbox::with_models(&["one"]), Sandbox::with_models(&["one"]));
    let [old, new] = [&theirs, &ours]
        .map(|fleet| column(&fleet.rows(&format!("sweep {SMALL} --runs 1")), "round").remove(0));
    ours.write("speed.json", theirs.ok("export --format json --samples --out -").stdout);
    ours.ok("import speed.json");
    assert_eq!(column(&ours.rows("results"), "round"), [&*new]);
    assert_eq!(column(&ours.rows("results --history"), "round"), [new, old]);
    assert_eq!(ours.units(), [["0"], ["0"]]);
}

#[test]
fn figures_that_came_without_their_runs_must_be_possible() {
    let (theirs, ours) = (crate::stored::home(), Sandbox::new());
    let sound = theirs.rows("results --variant alpha");
    for (figure, value) in [("tg_tps/median", -1.0), ("tg_tps/mean", 0.0), ("ttft_ms/sd", 1e308)] {
        let mut rows = sound.clone();
        *rows.pointer_mut(&format!("/0/figures/{figure}")).unwrap() = value.into();
        ours.write("speed.json", rows.to_string());
        ours.refuses("import speed.json", "a figure is negative, or too large");
    }
    let instant = json!({"model_filename": "a.gguf", "n_prompt": 0, "n_gen": 9, "test_time": "2026-05-01T00:00:00Z",
        "avg_ts": 75.0, "samples_ns": [1e-305]});
    ours.write("bench.json", instant.to_string());
    ours.refuses("import bench.json", "a figure is negative, or too large");
}

#[test]
fn a_folder_is_read_to_any_depth_and_in_utf_16() {
    let (sandbox, summary) = (Sandbox::new(), include_str!("../fuzz/seeds/imports/summary.csv"));
    let wide: Vec<u8> = format!("\u{feff}{summary}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    sandbox.write(&format!("deep/{}summary.csv", "d/".repeat(20)), wide);
    assert_eq!(sandbox.rows("import deep --dry-run")["speed_runs"], 2);
}

#[test]
fn a_task_without_a_score_is_named() {
    let (sandbox, results) = (Sandbox::new(), include_str!("../fuzz/seeds/imports/results_1.json"));
    sandbox.write("results_1.json", results.replace("0.25", "NaN"));
    let report = sandbox.rows("import results_1.json --dry-run");
    assert_eq!(report["notes"][0], "Left out sums of results_1.json, which has no score.");
    sandbox.write("results_1.json", results.replace("0.25", "NaN").replace(" 0.5", " NaN"));
    sandbox.refuses("import results_1.json", "nothing was imported. Left out quiz");
}
