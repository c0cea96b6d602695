//! Files that people write or bring, and the journal.

use super::{SIGNED, assert_sound, fuzz, runtime};
use crate::rig::words;
use crate::stored;
use llmfleet_analysis::speed::{summarize, summarize_reported};
use llmfleet_analysis::tasks::TaskSummary;
use llmfleet_artifacts::gguf::{Header, TinyGguf, Value};
use llmfleet_artifacts::{Environment, Library};
use llmfleet_common::{Evidence, Home, Parcel, WholeResult};
use llmfleet_exchange::import::{self, Known};
use llmfleet_journal::{Journal, START};
use llmfleet_registry::{Prices, Registry};
use std::path::Path;

/// The files of a folder under `seeds`.
fn seeds(folder: &str) -> Vec<(String, Vec<u8>)> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("cli/tests/fuzz/seeds").join(folder);
    let read = |file: walkdir::DirEntry| {
        (file.file_name().to_string_lossy().into(), std::fs::read(file.path()).unwrap())
    };
    walkdir::WalkDir::new(folder)
        .min_depth(1)
        .sort_by_file_name()
        .into_iter()
        .map(|file| read(file.unwrap()))
        .collect()
}

#[test]
fn gguf() {
    let per_layer = Value::Array(vec![Value::Unsigned(2); 2]);
    let hybrid = TinyGguf::default()
        .with("llama.attention.head_count_kv", per_layer)
        .with("tokenizer.ggml.tokens", Value::LongArray(8))
        .with_integer("llama.attention.key_length", 16)
        .with_integer("llama.attention.sliding_window", 128)
        .with_integer("llama.expert_count", 8)
        .with_integer("llama.expert_used_count", 2)
        .with_integer("general.alignment", 32);
    fuzz("gguf", 4000, &[("plain", TinyGguf::default().bytes()), ("hybrid", hybrid.bytes())], |case| {
        Header::read(case.path).map(|header| assert_sound(&(header.facts(), header.quant()), &[])).is_ok()
    });
}

#[test]
fn journal_frames() {
    fuzz("journal", 100, &[("journal", &stored::JOURNAL[..8192])], |case| {
        let replay = || {
            let mut frames = 0;
            Journal::open(case.path)?.replay(START, |_, _, _| {
                frames += 1;
                Ok::<_, llmfleet_journal::Error>(())
            })?;
            Ok::<_, llmfleet_journal::Error>(frames)
        };
        replay().map(|frames| assert_eq!(replay().unwrap(), frames, "a repair holds")).is_ok()
    });
}

/// With sound checksums, as a faulty agent's reports would get.
#[test]
fn journal_records() {
    fuzz("records", 15, &[("records", stored::payloads().join(&b'\n'))], |case| {
        let folder = tempfile::tempdir().unwrap();
        let mut journal = Journal::open(&folder.path().join("journal")).unwrap();
        for payload in case.bytes.split(|&byte| byte == b'\n').filter(|payload| !payload.is_empty()) {
            journal.append(payload).unwrap();
        }
        llmfleet_store::Store::open(folder.path()).is_ok()
    });
}

#[test]
fn registry_and_plans() {
    let registry = Registry::built_in();
    fuzz("registry", 600, &seeds("registry"), move |case| {
        let (text, file) = (&case.text(), case.path);
        let find = |name: &str| Ok(name.into());
        let read = match case.name {
            "registry.yaml" => {
                Registry::parse(text, file, None).map(|own| assert_sound(&own.variants(), &["params"]))
            }
            "prices.yaml" => Prices::parse(text, file).map(|prices| assert_sound(&prices, &[])),
            "speed.yaml" => llmfleet_registry::parse_plan(text, file, &registry)
                .map(|plan| assert_sound(&plan, &["priority"])),
            "harnesses.yaml" => llmfleet_registry::parse_harnesses(text, file).map(drop),
            "divergence.yaml" => llmfleet_registry::parse_divergence(text, file, &registry).map(drop),
            "suites.yaml" => llmfleet_suites::read_plan(text, file, &find).map(drop),
            _ => return llmfleet_suites::read_request(file, true).is_ok(),
        };
        read.map_err(|invalid| invalid.to_string()).is_ok()
    });
}

#[test]
fn suites() {
    let runtime = runtime();
    let library = Library::with_environment(&Home::new("/dev/null/home"), Environment::default());
    fuzz("suites", 800, &seeds("suites"), move |case| {
        let folder = case.path.parent().unwrap();
        let options = llmfleet_suites::Options { folder, library: &library, download: None, seed: None };
        let loaded =
            runtime.block_on(llmfleet_suites::load(case.name, &options)).map_err(|error| error.to_string());
        let Some(suite) = loaded.ok().and_then(|loaded| loaded.suite) else { return false };
        assert_sound(&suite, &["params", "parameters"]);
        llmfleet_grading::effort(&Default::default(), &suite);
        true
    });
}

#[test]
fn imports() {
    let export = stored::home().ok("export --format fleet --out -").stdout;
    let (first, results) =
        (export.lines().next().unwrap(), export.lines().filter(|line| line.starts_with(r#"{"result"#)));
    let alone = |(number, line)| {
        (format!("fleet-{number}.jsonl"), format!("{first}\n{line}\n{{\"parcels\":1}}\n").into_bytes())
    };
    let mut seeds = seeds("imports");
    seeds.extend(results.enumerate().map(alone));
    let registry = Registry::default();
    fuzz("imports", 1500, &seeds, move |case| {
        let known = Known {
            machine: None,
            variant: None,
            registry: &registry,
            programbench: &|_| Err(String::new()),
        };
        let Ok(reading) = import::read(case.path, &known).map_err(|error| error.to_string()) else {
            return false;
        };
        for WholeResult { round, samples, evidence, .. } in reading.results() {
            match evidence {
                None => assert_sound(&summarize(round, samples), SIGNED),
                Some(Evidence::ReportedSpeed(speed)) => {
                    assert_sound(&summarize_reported(round, speed), SIGNED)
                }
                Some(evidence) => assert_sound(&TaskSummary::of(round, evidence), SIGNED),
            }
        }
        let stored = serde_json::to_vec(&reading.parcels).unwrap();
        serde_json::from_slice::<Vec<Parcel>>(&stored).expect("the journal can read what it is given");
        true
    });
}

/// The readers that only the binary has.
#[test]
fn load_files() {
    let sandbox = crate::support::Sandbox::with_models(&["one"]);
    fuzz("load", 30, &seeds("load"), move |case| {
        sandbox.write(case.name, case.bytes);
        let plan = match case.name.split_once(['.', '-']).unwrap().0 {
            "trace" => format!("load: [{{trace: {}}}]", case.name),
            "prompts" => format!("load: [{{prompts: {}}}]", case.name),
            "schedule" => format!("batches: [{{schedule: {}}}]", case.name),
            _ => case.text(),
        };
        sandbox.write("plan.yaml", plan);
        let outcome = sandbox.run(&words("coverage plan.yaml --variant one --json"));
        assert!(matches!(outcome.code, Some(0..=2)) && !outcome.stderr.contains("panicked"), "{outcome:?}");
        outcome.code == Some(0)
    });
}

#[test]
fn an_import_refuses_figures_that_nothing_measured() {
    let (sandbox, cause) = (crate::support::Sandbox::new(), "a figure is negative, or too large");
    let summary = include_str!("seeds/imports/summary.csv");
    sandbox.write("summary.csv", summary.replace("10.5", "1e308"));
    sandbox.refuses("import summary.csv", cause);
    // Their mean is infinite, which the journal could write and never read.
    let parts = r#"{"results": {"part_a": {"acc,none": 1e308}, "part_b": {"acc,none": 1e308}}}"#;
    sandbox.write("vast/eval_scores/20260502T000000Z_one_full/quiz/results_1.json", parts);
    sandbox.refuses("import vast", cause);
    let export = stored::home().ok("export --format fleet --out -").stdout;
    for (sound, damaged) in [
        (r#""score":1.0"#, r#""score":-1.0"#),
        (r#""completed":8"#, r#""completed":18446744073709551615"#),
        (r#""input":1000.0"#, r#""input":1e308"#),
    ] {
        sandbox.write("fleet.jsonl", export.replace(sound, damaged));
        sandbox.refuses("import fleet.jsonl", cause);
    }
    sandbox.write("fleet.jsonl", export);
    sandbox.ok("import fleet.jsonl");
}
