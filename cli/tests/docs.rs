//! The manual's plans and suites are valid, and its guides work from top to bottom on the mock runtime.

mod pages;

use crate::rig::{Fleet, column, unwrapped};
use crate::support::Sandbox;
use pages::Block;

/// Before a block of a guide that needs a download or a special machine.
const NOT_RUN: &str = "<!-- not run: ";

/// Each model has mock variants, in place of any of the catalogue with their keys.
fn with_models(models: &[(&str, &[&str])]) -> Sandbox {
    let (sandbox, mut registry) = (Sandbox::with_mock_runtime(), String::from("models:\n"));
    for (model, keys) in models {
        registry += &format!("  - id: {model}\n    variants:\n");
        for key in *keys {
            let path = sandbox.write_model(key, key);
            registry += &format!("      - {{key: {key}, runtime: llama.cpp, path: {path:?}}}\n");
        }
    }
    sandbox.write("home/registry.yaml", registry);
    sandbox
}

/// Writes each file that starts with its name, runs each command, and returns all that was printed.
fn follow(guide: &str, sandbox: &Sandbox) -> String {
    let page = pages::all().into_iter().find(|page| page.ends_with(format!("guides/{guide}.md"))).unwrap();
    let mut printed = String::new();
    for pair in pages::blocks(&page).windows(2).filter(|pair| !pair[0].text.contains(NOT_RUN)) {
        let Block { language, text } = &pair[1];
        match (language.as_deref(), text.lines().next().and_then(|line| line.strip_prefix("# "))) {
            (Some("yaml"), Some(name)) => drop(sandbox.write(name, text)),
            (Some("sh"), _) => {
                for command in pages::commands(text) {
                    let outcome = sandbox.run(&command.iter().map(String::as_str).collect::<Vec<_>>());
                    assert_eq!(outcome.code, Some(0), "{command:?}\n{}\n{}", outcome.stdout, outcome.stderr);
                    printed += &outcome.stdout;
                }
            }
            _ => {}
        }
    }
    unwrapped(&printed)
}

#[test]
fn a_quantization_is_chosen() {
    let keys = ["smollm2-135m-f16", "smollm2-135m-q8_0", "smollm2-135m-q4_k_m"];
    let printed = follow("choose-a-quantization", &with_models(&[("smollm2-135m", &keys)]));
    assert!(
        printed.contains(", run smollm2-135m-") && printed.contains("Estimated, not measured"),
        "{printed}"
    );
}

#[test]
fn a_fleet_is_swept_and_read_in_the_morning() {
    let models: [(_, &[_]); 2] =
        [("llama-3.1-8b", &["llama-3.1-8b-q4_k_m"]), ("gpt-oss-20b", &["gpt-oss-20b-q4_k_m"])];
    let mut fleet = Fleet::stopped(with_models(&models));
    fleet.start_controller("");
    let _members = ["studio", "tower", "spark"].map(|name| fleet.join(name, ""));
    let printed = follow("nightly-fleet", &fleet.home);
    assert!(printed.contains("night recurs at") && printed.contains("All ran the same bytes"), "{printed}");
    assert_eq!(column(&fleet.home.rows("results"), "machine").len(), 12);
}

#[test]
fn a_checkout_of_llm_bench_moves_over() {
    let sandbox = Sandbox::with_mock_runtime();
    let mut registry = String::from("models:\n  - id: gemma-4-26B-A4B-it\n    variants:\n");
    let mut speeds = String::from(
        "ts,model_id,fmt,backend,artifact_type,quant,scenario,generation_mode,n_prompt,n_gen,pp_tps,tg_tps,peak_mem_gb,\
         wall_s,run_idx,bench_version,variant_key,tier\n",
    );
    let mut scores = String::from(
        "variant,model_id,fmt,backend,artifact_type,quant,tier,family,architecture,dim,task,run_id,ts,subtask,metric,\
         value,stderr\n",
    );
    for (bits, quant) in [(4, "Q4_K_M"), (8, "Q8_0")] {
        let (key, labels) =
            (format!("26B-MoE-gguf-q{bits}"), format!("gemma-4-26B-A4B-it,gguf,gguf,gguf_file,{quant}"));
        let path = sandbox.write_model(&key, &key);
        registry +=
            &format!("      - {{key: {key}, fmt: gguf, backend: gguf, quant: {quant}, path: {path:?}}}\n");
        for run in 1..=3 {
            let decode = 100 - 5 * bits + run;
            speeds += &format!(
                "2026-05-01T10:0{bits}:0{run}+00:00,{labels},p256_g128,ar,256,128,900,{decode},9,5,{run},0.3,{key},{bits}bit\n"
            );
        }
        for (task, metric, run) in [
            ("humaneval", "pass_at_1,base", "full"),
            ("mbpp", "pass_at_1,base", "smoke"),
            ("programbench", "score,none", "smoke"),
        ] {
            let at = "20260501T120000Z";
            scores += &format!(
                "{key},{labels},{bits}bit,gemma,moe,code,{task},{at}_{key}_{run},{at},{task},\"{metric}\",0.{bits},\n"
            );
        }
    }
    sandbox.write("models/registry.yaml", registry);
    sandbox.write("results/summary.csv", speeds);
    sandbox.write("results/eval_summary_full.csv", scores);

    let printed = follow("from-llm-bench", &sandbox);
    assert!(
        printed.contains("Read 6 speed runs") && sandbox.path("exported/index.json").exists(),
        "{printed}"
    );
    let plan = std::fs::read_to_string(sandbox.path("catch-up.yaml")).unwrap();
    assert!(!plan.contains("- humaneval") && plan.contains("- mbpp"), "a smoke run closes no gap:\n{plan}");
    assert!(!plan.contains("programbench"), "nor does it open one that no machine can close:\n{plan}");
    assert!(printed.contains("40.0%^ a part"), "{printed}");
    sandbox.ok("models check catch-up.yaml");
    sandbox.refuses("models check models/registry.yaml", "is a registry, not a plan");
}

#[test]
fn every_plan_suite_and_registry_that_is_shown_is_valid() {
    let sandbox =
        with_models(&[("my-model", &["my-model-f16", "my-model-q4_k_m"]), ("judge", &["my-judge"])]);
    let item = r#"{"id": "ID", "prompt": "Hello"}"#;
    let (mut faults, mut checked) = (Vec::new(), 0);
    for page in pages::all() {
        for Block { language, text } in pages::blocks(&page) {
            let has = |key: &str| text.lines().any(|line| line.starts_with(key));
            let (file, check) = match language.as_deref() {
                Some("yaml") if has("items:") => ("shown.yaml", "suites show"),
                Some("json" | "jsonl") if text.contains("\"check\"") => ("shown.jsonl", "suites show"),
                Some("csv") if has("id,") => ("shown.csv", "suites show"),
                Some("yaml") if has("    variants:") => ("shown.yaml", "models check --registry"),
                Some("yaml") if has("variants:") || has("models:") || has("settings:") => {
                    ("shown.yaml", "models check")
                }
                _ => continue,
            };
            // The reader's own files, which a plan may name.
            for word in text.split(|letter: char| letter.is_whitespace() || "[]{},=".contains(letter)) {
                let content = match word.rsplit_once('.').filter(|_| !word.starts_with(['/', '~'])) {
                    Some((_, "txt")) => "Some words. ".repeat(5000),
                    Some((_, "jsonl")) => item.into(),
                    Some((_, "csv")) => "prompt\nHello\n".into(),
                    Some((_, "yaml")) if has("batches:") => {
                        "suite: pages\nbatches: [{concurrency: 1}]".into()
                    }
                    Some((_, "yaml")) => format!("items: [{item}]"),
                    _ => continue,
                };
                sandbox.write(word, content);
            }
            sandbox.write(file, &text);
            let outcome = sandbox.run(&check.split(' ').chain([file]).collect::<Vec<_>>());
            faults
                .extend((outcome.code != Some(0)).then(|| format!("{}: {}", page.display(), outcome.stderr)));
            checked += 1;
        }
    }
    assert!(faults.is_empty() && checked > 10, "of {checked}: {faults:#?}");

    sandbox.write("wrong.yaml", "name: wrong\nsuites: [smok]\n");
    sandbox.refuses("models check wrong.yaml", "wrong.yaml:2:1: `smok` is neither a suite nor a file");
}
