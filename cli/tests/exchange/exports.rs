//! The formats of `export` beyond the speed rows.

use super::yes_sayer;
use crate::rig::{SMALL, column};
use crate::support::Sandbox;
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
