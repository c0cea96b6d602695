//! KL divergence from a reference, and greedy answers side by side.

use crate::real::online;
use crate::rig::{Fleet, column, unwrapped, words};
use crate::support::{Outcome, Sandbox};
use llmfleet_artifacts::gguf::{self, TinyGguf};
use llmfleet_mock::{Behavior, MockEndpoint};
use serde_json::{Value, json};
use std::path::{Path, PathBuf};
use std::process::Command;

fn pair<'a>(rows: &'a Value, names: [&str; 2]) -> &'a Value {
    let is_it = |row: &&Value| {
        let own = [&row["one"], &row["other"]];
        own == names || own == [names[1], names[0]]
    };
    rows.as_array().unwrap().iter().find(is_it).unwrap_or_else(|| panic!("{rows}"))
}

#[test]
fn greedy_answers_are_compared_in_pairs_and_are_no_score() {
    let plain = MockEndpoint::start(Behavior::replying(|_| "one two three four"));
    let odd = MockEndpoint::start(Behavior::replying(|asked| {
        if asked.last().contains("Moon") { "one two five" } else { "one two three four" }
    }));
    let sandbox = Sandbox::new();
    for (name, endpoint) in [("plain", &plain), ("odd", &odd)] {
        sandbox.ok(&format!("models add --url {} --model {name} --key {name}", endpoint.url()));
        sandbox.ok(&format!("sweep --suite divergence --variant {name} --yes"));
    }
    let asked = || [&plain, &odd].map(|endpoint| endpoint.requests().len());
    let before = asked();
    let rows = sandbox.rows("sweep --suite divergence --yes");
    assert_eq!(
        (asked(), column(&rows, "noise")),
        (before, ["false", "true", "true"].map(String::from).into())
    );
    let both = pair(&rows, ["plain", "odd"]);
    assert_eq!([&both["n"], &both["identical"], &both["first_word"]], [&json!(20), &json!(0.95), &json!(3)]);
    assert!((both["word_jaccard"].as_f64().unwrap() - 19.4 / 20.0).abs() < 1e-9 && both["cos_sim"].is_null());
    assert_eq!(pair(&rows, ["odd", "odd"])["identical"], 1.0);

    assert_eq!(sandbox.rows("results --suite"), json!([]));
    assert!(sandbox.ok("results --divergence").stdout.contains("19/20"));
    let shown = unwrapped(&sandbox.ok("answers --suite divergence").stdout);
    assert!(
        shown.contains("en-07: parts at") && shown.contains("one two five") && !shown.contains("en-01"),
        "{shown}"
    );
    assert_eq!(sandbox.rows("answers --suite divergence --id ko-01").as_array().unwrap().len(), 3);
    sandbox.refuses("answers --suite divergence --id fr-01", "no stored pair has a prompt `fr-01`");
    sandbox.refuses("sweep --suite divergence --temperature 1", "leave out `temperature`");
}

#[test]
fn each_machine_is_compared_with_the_others() {
    let fleet = Fleet::start(&["tiny"]);
    let _members = ["left", "right"].map(|name| fleet.join(name, ""));
    let rows = fleet.home.rows("sweep --suite divergence --each-machine --limit 2 --max-tokens 8 --yes");
    assert_eq!(column(&rows, "noise"), ["false", "true", "true"]);
    let names = format!("{} {}", rows[0]["one"], rows[0]["other"]);
    assert!(names.contains("at left") && names.contains("at right"), "{names}");
}

#[test]
fn a_model_that_only_embeds_is_not_timed_and_still_embeds() {
    let sandbox = Sandbox::with_models(&["tiny", "vectors"]);
    sandbox.write("weights/vectors.gguf", TinyGguf::default().with_integer("llama.pooling_type", 1).bytes());
    let outcome = sandbox.run(&words("sweep --variant vectors --prompt 64 --gen 16 --yes"));
    assert!(unwrapped(&format!("{} {}", outcome.stdout, outcome.stderr)).contains("it only embeds"));
    let rows = sandbox.rows("sweep --suite divergence --limit 1 --max-tokens 8 --embedder vectors --yes");
    assert!(rows[0]["cos_sim"].as_f64() > Some(0.99), "{rows}");
}

#[test]
fn another_tokenizer_gets_no_figure_and_the_reason() {
    let sandbox = Sandbox::with_models(&["base", "alien"]);
    for (key, last) in [("base", "c"), ("alien", "z")] {
        let tokens = ["a", "b", last].map(|token| gguf::Value::Text(token.into()));
        let model = TinyGguf::default().with("tokenizer.ggml.tokens", gguf::Value::Array(tokens.into()));
        model.write(&sandbox.write_model(key, key)).unwrap();
    }
    let row = &sandbox.run(&words("sweep --divergence base --variant alien --json")).expect(1).json()[0];
    assert!(row["status"] == "unsupported" && row["kl"].is_null(), "{row}");
    assert!(row["reason"].as_str().unwrap().contains("tokenizer is not that of base (they differ in 1 of 3"));
}

#[test]
fn a_mistake_is_refused_before_anything_loads() {
    let sandbox = Sandbox::with_models(&["base"]);
    sandbox.write("short.txt", "Too short.");
    sandbox.refuses("sweep --divergence bsae", "did you mean `base`?");
    sandbox.refuses("sweep --divergence smollm2-135m-mlx-bf16", "has no GGUF weights");
    sandbox.refuses("sweep --chunks 4", "add `--divergence REFERENCE`");
    sandbox.refuses("sweep --divergence base --text short.txt", "too short for 2 chunks of 256 tokens");
    sandbox.refuses("sweep --divergence base --text absent.txt", "absent.txt");
    for (section, cause) in [
        ("{chunks: 4}", "name the `reference`"),
        ("{reference: base, chunk: 4}", "did you mean `chunks`?"),
        ("{reference: base, context: 4}", "plan.yaml:2:"),
    ] {
        sandbox.write("plan.yaml", format!("variants: base\ndivergence: {section}\n"));
        sandbox.refuses("sweep plan.yaml", cause);
    }
}

fn find(folder: &Path, name: &str) -> Option<PathBuf> {
    let mut paths = std::fs::read_dir(folder).ok()?.flatten().map(|entry| entry.path());
    paths.find_map(|path| if path.ends_with(name) { Some(path) } else { find(&path, name) })
}

#[test]
#[ignore = "downloads a model and two runtimes"]
fn quantizations_come_out_in_order_and_as_llama_perplexity_reports() {
    let sandbox = crate::real::stocked();
    sandbox.write("home/agent.yaml", "runtimes:\n  llama.cpp: {pinned: true}\n");
    let line = words("sweep divergence --context 64 --chunks 4 --yes --json");
    let rows = Outcome::from(online(&sandbox, &line).output().unwrap()).expect(0).json();
    assert_eq!(column(&rows, "quant"), ["F16", "Q8_0", "Q4_K_M"]);
    assert_eq!(column(&rows, "estimate"), ["false"; 3]);

    let report = |quant: &str, more: &[&str]| {
        let mut tool =
            Command::new(find(&sandbox.path("home/runtimes/prefixes"), "bin/llama-perplexity").unwrap());
        let pull = format!("models pull smollm2-135m-{} --json", quant.to_lowercase());
        let pulled = Outcome::from(online(&sandbox, &words(&pull)).output().unwrap()).expect(0).json();
        tool.args(["-m", pulled[0]["files"][0].as_str().unwrap()]);
        tool.arg("-f").arg(Path::new(env!("CARGO_MANIFEST_DIR")).join("models/texts/divergence.txt"));
        tool.arg("--kl-divergence-base").arg(sandbox.path("base"));
        let said = Outcome::from(tool.args(words("-c 64 --chunks 4 -fa off")).args(more).output().unwrap());
        said.expect(0).stdout
    };
    report("F16", &[]);
    assert!(rows[0]["kl"].as_f64().unwrap() < 1e-5, "{rows}");
    for row in &rows.as_array().unwrap()[1..] {
        let report = unwrapped(&report(row["quant"].as_str().unwrap(), &["--kl-divergence"]));
        for (field, label, scale) in [
            ("kl", "Mean KLD: ", 1.0),
            ("top_agreement", "Same top p: ", 100.0),
            ("ppl_ratio", "Mean PPL(Q)/PPL(base) : ", 1.0),
        ] {
            let theirs: f64 = words(report.split_once(label).expect(&report).1)[0].parse().unwrap();
            let ours = scale * row[field].as_f64().unwrap();
            println!("{} {field}: {ours} against {theirs}", row["quant"]);
            assert!((ours / theirs - 1.0).abs() < 0.1);
        }
    }
}
