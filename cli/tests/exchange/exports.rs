//! The formats of `export` beyond the speed rows.

use super::{with_endpoint, yes_sayer};
use crate::rig::{SMALL, column};
use crate::support::Sandbox;
use llmfleet_mock::{Behavior, MockEndpoint};
use serde_json::json;
use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};

#[test]
fn markdown_goes_between_markers_and_nowhere_else() {
    let sandbox = Sandbox::new();
    sandbox.write_summary("summary.csv", "a|<b>", &[(1, 10.0)]);
    sandbox.ok("import summary.csv");
    let (before, after) =
        (b"\xef\xbb\xbf# Mine \xff\r\n<!-- AI_EVAL:BEGIN -->\r\n", b"<!-- AI_EVAL:END -->\nrest");
    let file = sandbox.write("notes/real.md", [&before[..], b"old\r\n", after].concat());
    fs::set_permissions(&file, Permissions::from_mode(0o640)).unwrap();
    symlink(&file, sandbox.path("README.md")).unwrap();

    sandbox.ok("export --format markdown --out README.md");
    let tables = sandbox.ok("export --format md --out -").stdout;
    assert!(tables.contains(r"| a\|&lt;b&gt; |") && tables.contains("empty context"), "{tables}");
    let middle = format!("\n{tables}\n").replace('\n', "\r\n");
    assert_eq!(fs::read(&file).unwrap(), [before, middle.as_bytes(), after].concat());
    assert!(sandbox.path("README.md").is_symlink());
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o640);

    for (text, cause) in [("mine\n", "llmfleet:BEGIN"), ("mine\n<!-- llmfleet:BEGIN -->\n", "other.md:2: ")] {
        let file = sandbox.write("other.md", text);
        sandbox.refuses("export --format markdown --out other.md", cause);
        assert_eq!(fs::read_to_string(file).unwrap(), text);
    }
}

#[test]
fn scores_are_exported_as_results_shows_them() {
    let (_mock, sandbox) = yes_sayer();
    sandbox.ok("sweep --suite own.jsonl");
    assert_eq!(sandbox.rows("export --format json --suite --out -"), sandbox.rows("results --suite"));
    sandbox.ok("export --format csv --suite own");
    let csv = fs::read_to_string(sandbox.path("results/quality.csv")).unwrap();
    assert!(
        csv.starts_with("variant_key,suite,score,n,ci95_low,ci95_high,")
            && csv.contains("\nhosted,own,0.5,2,"),
        "{csv}"
    );
}

#[test]
fn llm_bench_files_have_each_run_of_one_machine() {
    let sandbox = Sandbox::with_models(&["one"]);
    let measured = sandbox.rows(&format!("sweep {SMALL} --runs 2"));
    sandbox.write_summary("summary.csv", "two", &[(1, 10.0)]);
    sandbox.ok("import summary.csv --machine M5");
    sandbox.refuses("export --format llm-bench", "--machine");
    sandbox.ok("export --format llm-bench --variant one --out files");
    let index: serde_json::Value =
        serde_json::from_slice(&fs::read(sandbox.path("files/index.json")).unwrap()).unwrap();
    assert_eq!(column(&index["variants"], "key"), ["one"]);

    let other = Sandbox::new();
    other.ok(&format!("import {}", sandbox.path("files").display()));
    let row = &other.rows("results")[0];
    let mean = measured[0]["figures"]["tg_tps"]["mean"].as_f64().unwrap();
    assert!((row["tg_tps"].as_f64().unwrap() - mean).abs() < 1e-9);
    assert_eq!([&row["runs"], &row["decode_depth"]], [2, 64]);
}

#[test]
fn no_format_has_private_prompts_or_answers_unless_it_is_asked_for_them() {
    let reply = json!({"rationale": "PRIVATE-REPLY", "score": 4}).to_string();
    let mock = MockEndpoint::start(Behavior::replying(move |_| reply.clone()));
    let sandbox = with_endpoint(&mock);
    sandbox.ok(&format!("models add --url {} --model judge --key judge", mock.url()));
    let judged = json!({"id": "a", "prompt": "PRIVATE-PROMPT", "check": "rubric"});
    let wrong =
        json!({"id": "b", "prompt": "PRIVATE-PROMPT 2", "check": "exact", "answer": "PRIVATE-ANSWER"});
    sandbox.write("own.jsonl", format!("{judged}\n{wrong}\n"));
    sandbox.write("batch.yaml", "name: mine\nsuite: own.jsonl\nbatches: [{concurrency: 2}]\n");
    sandbox.ok("sweep --suite own.jsonl --variant hosted --judge judge --yes");
    sandbox.ok("load --variant hosted --batches batch.yaml");
    sandbox.write(
        "lm/results_1.json",
        r#"{"date": 1, "model_name": "m", "results": {"t": {"acc,none": 1}}, "config": {}}"#,
    );
    sandbox.write("lm/samples_t_1.jsonl", r#"{"doc_id": 0, "resps": [["PRIVATE-SAMPLE"]], "acc": 1}"#);
    sandbox.ok("import lm");

    for format in ["fleet", "site", "html", "md", "llm-bench", "csv --suite", "json --suite", "json --load"] {
        sandbox.ok(&format!("export --out out/ --format {format}"));
    }
    for file in walkdir::WalkDir::new(sandbox.path("out")).into_iter().flatten() {
        assert!(!fs::read_to_string(file.path()).unwrap_or_default().contains("PRIVATE-"), "{file:?}");
    }
    let other = Sandbox::new();
    other.ok(&format!("import {}", sandbox.path("out/fleet.jsonl").display()));
    for (kind, field) in
        [("suite", "score"), ("suite", "outcomes"), ("suite", "judge_score"), ("load", "batch")]
    {
        let [theirs, ours] =
            [&other, &sandbox].map(|home| column(&home.rows(&format!("results --{kind}")), field));
        assert_eq!(theirs, ours);
    }
    other.ok("answers");
    let whole = sandbox.ok("export --format fleet --private-answers --out -").stdout;
    assert!(
        ["PROMPT", "REPLY", "ANSWER", "SAMPLE"].iter().all(|text| whole.contains(&format!("PRIVATE-{text}")))
    );
}
