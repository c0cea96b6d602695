//! A store with every kind of result, which each later version must open to the same figures.

use crate::rig::words;
use crate::support::Sandbox;
use llmfleet_common::Record;
use llmfleet_journal::Journal;
use serde_json::Value;
use std::process::Command;

/// As the first release with tasks wrote it, but for its paths and host name. It must never be written again.
pub(crate) const JOURNAL: &[u8] = include_bytes!("../../controller/store/tests/store/format-1-tasks.journal");

pub(crate) fn home() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("home/controller/journal", JOURNAL);
    sandbox
}

pub(crate) fn payloads() -> Vec<Vec<u8>> {
    let sandbox = home();
    let journal = Journal::open_to_read(&sandbox.path("home/controller/journal")).unwrap();
    journal.payloads(journal.end()).map(Result::unwrap).collect()
}

pub(crate) fn records() -> Vec<Record> {
    payloads().iter().flat_map(|payload| serde_json::from_slice::<Vec<Record>>(payload).unwrap()).collect()
}

/// A line for each row, with numbers to four places.
fn figures(sandbox: &Sandbox, command: &str, fields: &str) -> Vec<String> {
    let cell = |row: &Value, field: &str| match row.pointer(&format!("/{field}")) {
        Some(Value::String(text)) => text.clone(),
        Some(Value::Number(number)) => {
            format!("{:.4}", number.as_f64().unwrap()).trim_end_matches('0').trim_end_matches('.').into()
        }
        _ => "-".into(),
    };
    let line = |row: &Value| words(fields).iter().map(|field| cell(row, field)).collect::<Vec<_>>().join(" ");
    let mut lines: Vec<_> = sandbox.rows(command).as_array().unwrap().iter().map(line).collect();
    lines.sort();
    lines
}

#[test]
fn it_opens_whole_with_its_figures() {
    let sandbox = home();
    assert_eq!(
        figures(&sandbox, "results", "variant_key status runs tg_tps ttft_ms cost_usd"),
        ["alpha measured 2 184.9203 10.5185 0.14", "one imported 2 11 - -"]
    );
    assert_eq!(
        figures(&sandbox, "results --load", "scenario status completed output_tps ttft_ms/p90 cost_usd"),
        [
            "mine_b001_c2 measured 2 265.5638 27.9003 0.069",
            "p1024_g4_c0001 unsupported 0 - - -",
            "p32_g4_c0002 measured 8 308.4649 9.9189 0.401"
        ]
    );
    assert_eq!(
        figures(&sandbox, "results --suite", "label status score n judge_score"),
        ["lm-eval/quiz imported 0.5 2 -", "lm-eval/sums imported 0.25 - -", "quiz measured 0.5 2 4"]
    );
    assert_eq!(
        figures(&sandbox, "results --divergence", "variant_key method kl ppl_ratio identical"),
        [
            "alpha greedy - - 1",
            "omega greedy - - 1",
            "omega greedy - - 1",
            "smollm2-135m-q8_0 kl 0.0027 1.0058 -"
        ]
    );
    assert!(sandbox.ok("results exclude --list").stdout.contains("misnamed"));
    assert!(sandbox.ok("answers --suite quiz").stdout.contains("yes it is so"));
    assert_eq!(std::fs::read(sandbox.path("home/controller/journal")).unwrap(), JOURNAL);
}

#[test]
fn a_read_only_home_is_read_and_left_as_it_is() {
    let sandbox = home();
    let (rows, home) = (sandbox.rows("results"), sandbox.path("home"));
    sandbox.ok("coverage");
    let chmod =
        |mode| assert!(Command::new("chmod").args(["-R", mode]).arg(&home).status().unwrap().success());
    let files = || {
        let all = walkdir::WalkDir::new(&home).sort_by_file_name().into_iter().flatten();
        all.map(|one| (one.metadata().unwrap().modified().unwrap(), one.into_path())).collect::<Vec<_>>()
    };
    chmod("a-w");
    let before = files();
    assert_eq!(sandbox.rows("results"), rows);
    for line in ["coverage", "answers", "sweep list", "export --format fleet --out -"] {
        sandbox.ok(line);
    }
    let refusal = sandbox.run(&words("results exclude --sweep last --reason hot")).expect(1).stderr;
    assert!(refusal.contains("is read-only"), "{refusal}");
    assert_eq!(files(), before);
    chmod("u+w");
}

#[test]
fn it_has_each_record_of_a_task() {
    let stored = serde_json::to_string(&records()).unwrap();
    for kind in words("attachment speaker answers evidence staged imported withdrawn restored arena spent") {
        assert!(stored.contains(&format!("{{\"{kind}\":")), "{kind}");
    }
}
