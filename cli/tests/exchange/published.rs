//! Imports against the figures that llm-bench and BenchPress publish, and exports against pandas.

use crate::rig::column;
use crate::support::Sandbox;
use serde_json::{Value, json};
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;

fn shared(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../shared/data").join(name)
}

fn table(path: &Path) -> Vec<BTreeMap<String, String>> {
    csv::Reader::from_path(path).unwrap().deserialize().collect::<Result<_, _>>().unwrap()
}

fn import(sandbox: &Sandbox, name: &str) -> Value {
    sandbox
        .run(&["import", shared(name).to_str().unwrap(), "--machine", "Apple M5 Max", "--json"])
        .expect(0)
        .json()
}

fn find<'a>(rows: &'a Value, key: &str, field: &str, value: &str) -> &'a Value {
    let found = rows.as_array().unwrap().iter().find(|row| row["variant_key"] == key && row[field] == value);
    found.unwrap_or_else(|| panic!("no row of {key}, {value}"))
}

#[track_caller]
fn assert_near(ours: &Value, theirs: f64, within: f64) {
    assert!((ours.as_f64().unwrap() - theirs).abs() < within, "{ours} is not {theirs}");
}

#[test]
#[ignore = "needs the shared data"]
fn llm_bench_has_the_same_means_speed_ups_and_headlines() {
    for order in [["upstream", "rebuilt"], ["rebuilt", "upstream"]] {
        let sandbox = Sandbox::new();
        order.iter().for_each(|folder| drop(import(&sandbox, &format!("llm-bench/{folder}/results"))));
        let speeds = sandbox.rows("results --history");
        assert_eq!(column(&speeds, "runs").iter().map(|runs| runs.parse::<u32>().unwrap()).sum::<u32>(), 487);
        let site = std::fs::read(shared("llm-bench/upstream/site/benchmarks.json")).unwrap();
        for theirs in serde_json::from_slice::<Value>(&site).unwrap()["speed"].as_array().unwrap() {
            let ours = find(
                &speeds,
                theirs["variant"].as_str().unwrap(),
                "scenario",
                theirs["scenario"].as_str().unwrap(),
            );
            assert_eq!(ours["runs"], theirs["runs"], "{theirs}");
            for (own, its) in
                [("tg_tps", "tgTpsMean"), ("pp_tps", "ppTpsMean"), ("wall_s", "wallSecondsMean")]
            {
                match theirs[its].as_f64().filter(|&mean| mean > 0.0) {
                    Some(mean) => assert_near(&ours[own], mean, 1e-9),
                    None => assert!(ours[own].is_null()),
                }
            }
        }
        for pair in table(&shared("llm-bench/upstream/results/mtplx_speedups.csv")) {
            let ours = find(&speeds, &pair["mtp_variant"], "scenario", &pair["scenario"]);
            assert_near(&ours["speedup"], pair["speedup"].parse().unwrap(), 5e-4);
        }
        let (scores, headlines) = (
            sandbox.rows("results --suite"),
            table(&shared("llm-bench/upstream/results/eval_summary_primary.csv")),
        );
        assert_eq!([scores.as_array().unwrap().len(), headlines.len()], [150, 150]);
        for theirs in headlines {
            let ours = find(&scores, &theirs["variant"], "suite", &theirs["task"]);
            assert_near(&ours["score"], theirs["value"].parse().unwrap(), 1e-12);
            assert!(ours["partial"] == true || theirs["run_id"].ends_with("_full"));
        }
    }
}

#[test]
#[ignore = "needs the shared data"]
fn llm_bench_files_come_out_as_they_went_in() {
    let sandbox = Sandbox::new();
    import(&sandbox, "llm-bench/upstream");
    sandbox.ok("export --format llm-bench");
    for name in ["eval_summary_full.csv", "eval_summary_primary.csv"] {
        let rows = |folder: PathBuf| {
            let mut rows = table(&folder.join(name));
            for (_, cell) in
                rows.iter_mut().flatten().filter(|(title, _)| ["value", "stderr"].contains(&&***title))
            {
                *cell = cell.parse::<f64>().map(|number| format!("{number:.10}")).unwrap_or_default();
            }
            rows.sort();
            rows
        };
        let (ours, theirs) = (rows(sandbox.path("results")), rows(shared("llm-bench/upstream/results")));
        assert_eq!(ours.len(), theirs.len());
        ours.iter().zip(&theirs).for_each(|(ours, theirs)| assert_eq!(ours, theirs));
    }
    let again = sandbox.rows("import results");
    assert_eq!([&again["speed_runs"], &again["added"], &again["updated"]], [487, 0, 0]);
}

/// Its table of marks has each prompt's mean of G-Eval, which stands in for the three metrics.
#[test]
#[ignore = "needs the shared data"]
fn benchpress_has_the_same_ranking_and_mostly_ties() {
    let sandbox = Sandbox::new();
    let three = import(&sandbox, "quality/benchpress")["benchpress"].take();
    assert_eq!(column(&three, "variant_key"), ["gpt-5.3", "gpt-5", "command-a"]);
    for (row, shown, score) in [(&three[0], 0.9629, 0.962697), (&three[1], 0.8627, 0.773)] {
        assert_near(&row["benchpress_composite"], shown, 1e-9);
        assert_near(&row["score"], score, 6e-4);
    }
    let mut models = BTreeMap::<_, serde_json::Map<_, _>>::new();
    for row in table(&shared("quality/benchpress/scores-48-models.csv")) {
        let mark = |(title, cell): (&String, &String)| {
            Some((title.strip_prefix("judge:")?.to_owned(), json!({"score": cell.parse::<f64>().ok()?})))
        };
        let g_eval = row["deepeval_avg"].parse::<f64>().ok();
        let entry = json!([{"timestamp": "2026-03-06T00:00:00", "content": if row["empty"] == "1" { "" } else { "text" },
            "judge_scores": row.iter().filter_map(mark).collect::<serde_json::Map<_, _>>(),
            "deepeval_scores": {"correctness": g_eval}, "deepeval_avg": g_eval}]);
        models.entry(row["model"].clone()).or_default().insert(row["prompt_id"].clone(), entry);
    }
    for (name, runs) in models {
        sandbox.write(&format!("all/{name}.json"), json!({"model_name": name, "runs": runs}).to_string());
    }
    let all = sandbox.rows("import all --dry-run")["benchpress"].take();
    assert_eq!((all.as_array().unwrap().len(), &all[0]["variant_key"]), (48, &three[0]["variant_key"]));
    assert!(column(&all, "rank").iter().filter(|rank| *rank == "1").count() >= 10, "{all}");
}

#[test]
#[ignore = "needs the shared data, and pandas in python3 or LLMFLEET_TEST_PYTHON"]
fn pandas_reads_every_export() {
    let sandbox = Sandbox::new();
    import(&sandbox, "llm-bench/upstream");
    for flags in ["csv", "json", "csv --suite", "json --suite", "llm-bench"] {
        sandbox.ok(&format!("export --format {flags}"));
    }
    let speeds = column(&sandbox.rows("results"), "runs").len();
    for (file, figure, rows) in [
        ("speed.csv", "tg_tps", speeds),
        ("speed.json", "tg_tps", speeds),
        ("quality.csv", "score", 150),
        ("quality.json", "score", 150),
        ("summary.csv", "pp_tps", 487),
        ("eval_summary_primary.csv", "value", 150),
        ("eval_summary_full.csv", "stderr", 2288),
    ] {
        let reader = file.rsplit('.').next().unwrap();
        let code = format!(
            "import pandas; read = pandas.read_{reader}('{file}'); print(len(read), read['{figure}'].dtype)"
        );
        let python = Command::new(std::env::var_os("LLMFLEET_TEST_PYTHON").unwrap_or("python3".into()))
            .args(["-c", &code])
            .current_dir(sandbox.path("results"))
            .output()
            .unwrap();
        let said = String::from_utf8_lossy(&python.stderr);
        assert_eq!(String::from_utf8_lossy(&python.stdout), format!("{rows} float64\n"), "{file}: {said}");
    }
}
