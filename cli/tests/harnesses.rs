//! The catalogue in `coverage`, and outside harnesses through `sweep`.

use crate::real::online;
use crate::rig::{column, unwrapped, words};
use crate::support::{Outcome, Sandbox};
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use llmfleet_common::{Evidence, Scores};
use serde_json::{Value, json};
use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

/// Contexts, choices, and each choice's log-likelihood by Hugging Face transformers 5.17 on
/// SmolLM2-135M-Instruct in float32.
const CHOICES: [(&str, [&str; 3], [f64; 3]); 3] = [
    (
        "The capital of France is",
        ["Paris", "Berlin", "a small village in the Alps"],
        [-0.7565, -9.0344, -24.1063],
    ),
    (
        "She was thirsty, so she poured herself",
        ["a glass of cold water", "a bucket of gravel", "seventeen violins"],
        [-4.9843, -14.5908, -33.3558],
    ),
    ("대한민국의 수도는", ["서울이다", "부산이다", "바나나"], [-16.8649, -19.5159, -12.7955]),
];

const THREE_HARNESSES: &str = "harnesses:
  - {task: lm-eval/sums, data: tasks, max_tokens: 12}
  - {task: evalplus/humaneval, data: problems.jsonl, max_tokens: 32}
  - {task: bfcl, categories: [simple_python, irrelevance], limit: 2, max_tokens: 8}
";

fn with_gaps() -> Sandbox {
    let sandbox = Sandbox::with_models(&["one"]);
    let add =
        |file: &str, more: &str| sandbox.write(file, fs::read_to_string(sandbox.path(file)).unwrap() + more);
    add(
        "home/registry.yaml",
        "      - {key: drafted, fmt: mlx, path: own/drafted, backend: mtplx, generation_mode: mtp}\n",
    );
    add("home/agent.yaml", &format!("harnesses: {{docker: {:?}}}\n", sandbox.path("no.sock")));
    sandbox
}

#[test]
fn coverage_shows_the_catalogue_and_requires_none_of_it() {
    let sandbox = with_gaps();
    let shown = unwrapped(&sandbox.ok("coverage").stdout);
    assert!(
        shown.contains("14 primary, 4 optional and 2 diagnostic") && shown.contains("speed only: drafted"),
        "{shown}"
    );
    assert!(sandbox.rows("coverage").as_array().unwrap().iter().all(|row| row["lane"].is_null()));

    let rows = sandbox.rows("coverage --all");
    let row = |key: &str, task: &str| {
        rows.as_array().unwrap().iter().find(|row| row["variant_key"] == key && row["task"] == task).unwrap()
    };
    let fields = |row: &Value| {
        json!([row["test"], row["scorer"], row["lane"], row["directional"], row["status"], row["required"]])
    };
    assert_eq!(
        fields(row("one", "gsm8k_cot_zeroshot")),
        json!(["gsm8k", "llmfleet", "primary", true, "missing", false])
    );
    assert_eq!(
        fields(row("one", "hellaswag")),
        json!(["lm-eval/hellaswag", "lm-eval", "primary", false, "missing", false])
    );
    assert!(row("one", "terminal_bench")["reason"].as_str().unwrap().starts_with("no machine has Docker"));
    assert_eq!(row("drafted", "hrm8k")["reason"], "speed only");
    assert!(
        unwrapped(&sandbox.ok("coverage --all").stdout).contains("hrm8k primary, directional lm-eval . -")
    );
    sandbox.run(&words("coverage full --variant one --strict")).expect(1);
}

#[test]
fn the_catch_up_plan_is_one_that_sweep_takes() {
    let sandbox = with_gaps();
    let written = sandbox.rows("coverage --variant one --plan");
    let tasks = column(&written["tasks"], "task");
    assert_eq!([&tasks[0], &tasks[1], &tasks[tasks.len() - 1]], ["humaneval", "mbpp", "memory_stability"]);
    assert!(
        !tasks.contains(&"terminal_bench".into())
            && written["left_out"][0].as_str().unwrap().contains("HF_TOKEN")
    );
    let planned = sandbox.rows("coverage catch-up.yaml");
    assert_eq!(planned.as_array().unwrap().len(), tasks.len() + 8);

    sandbox.ok("coverage --plan catch-up.yaml");
    sandbox.write("night.yaml", "variants: one\n");
    sandbox.refuses("coverage --plan night.yaml", "is left as it is");
}

#[test]
fn a_catch_up_plan_asks_each_variant_only_for_what_it_lacks() {
    let sandbox = Sandbox::with_models(&["one", "two"]);
    let small = "--prompt 64 --gen 16 --runs 1";
    sandbox.ok(&format!("sweep {small} --variant one"));
    sandbox.ok(&format!("coverage {small} --plan"));
    assert!(
        fs::read_to_string(sandbox.path("catch-up.yaml")).unwrap().ends_with("only:\n  speed: [\"two\"]\n")
    );

    let plan = "suites: [smoke]\nharnesses: [hellaswag]\nspeed: {prompt: 64, gen: 16}\nonly:\n  \
                smoke: one\n  lm-eval/hellaswag: t*\n  speed: two\n";
    sandbox.write("plan.yaml", plan);
    let rows = sandbox.rows("coverage plan.yaml");
    let cell = |row: &Value| (row["variant_key"].to_string(), row["scorer"].to_string());
    let mut cells: Vec<_> = rows.as_array().unwrap().iter().map(cell).collect();
    cells.sort();
    assert_eq!(
        format!("{cells:?}").replace(['"', '\\'], ""),
        "[(one, llmfleet), (two, lm-eval), (two, null)]"
    );
    sandbox.write("plan.yaml", plan.replace("  smoke:", "  smok:"));
    for command in ["coverage", "models check"] {
        sandbox.refuses(&format!("{command} plan.yaml"), "did you mean `smoke`?");
    }
}

#[test]
fn names_and_flags_are_checked_before_anything_runs() {
    let sandbox = with_gaps();
    let tests = |flags: &str| column(&sandbox.rows(&format!("coverage --variant one {flags}")), "test");
    assert_eq!(tests("--suite lm-eval/arc_easy --limit 5 --thinking on"), ["lm-eval/arc_easy:5+thinking=on"]);
    assert_eq!(tests("--suite leaderboard_ifeval"), ["ifeval"]);
    assert_eq!(tests("smoke").len(), 6);
    sandbox.refuses("sweep --suite evalplus/apps", "unknown task `apps`");
    sandbox.refuses("sweep --suite hellaswag --repeats 3", "lm-eval cannot obey `--repeats`");

    write_local_data(&sandbox);
    sandbox.write("plan.yaml", "variants: one\nharnesses: {task: lm-eval/sums, data: tasks}\n");
    assert!(sandbox.rows("coverage plan.yaml")[0]["reason"].as_str().unwrap().contains("trust_task_files"));
    sandbox.write("plan.yaml", "harnesses: {task: evalplus/mbpp, data: tasks/sums.yaml}\n");
    sandbox.refuses("sweep plan.yaml", "sums.yaml:1: this is not JSON Lines");
}

fn lines(rows: impl IntoIterator<Item = Value>) -> String {
    rows.into_iter().map(|row| format!("{row}\n")).collect()
}

fn write_local_data(sandbox: &Sandbox) {
    let task = |name: &str, rest: &str| {
        let source =
            format!("dataset_path: json\ndataset_kwargs: {{data_files: {{test: tasks/{name}.jsonl}}}}");
        sandbox.write(
            &format!("tasks/{name}.yaml"),
            format!("task: {name}\n{source}\ntest_split: test\n{rest}"),
        );
    };
    let sums = "doc_to_text: '{{question}}'\ndoc_to_target: '{{answer}}'\ngeneration_kwargs: {until: []}\n\
        filter_list: [{name: last, filter: [{function: regex, regex_pattern: '[0-9]+', group_select: -1}, {function: take_first}]}]\n\
        metric_list: [{metric: exact_match}]\n";
    task("sums", sums);
    task("lost", sums);
    task(
        "choices",
        "output_type: multiple_choice\ndoc_to_text: context\ndoc_to_choice: choices\ndoc_to_target: 0\nmetric_list: [{metric: acc}]\n",
    );
    let sum = |n: u32| json!({"question": format!("What is {n}+{n}?"), "answer": (2 * n).to_string()});
    sandbox.write("tasks/sums.jsonl", lines((1..=6).map(sum)));
    sandbox.write(
        "tasks/choices.jsonl",
        lines(CHOICES.map(|(context, choices, _)| json!({"context": context, "choices": choices}))),
    );
    let problem = |n: u32| {
        json!({"task_id": format!("HumanEval/{n}"), "prompt": format!("def times(x):\n    \"\"\"Multiply x by {n}.\"\"\"\n"),
               "entry_point": "times", "contract": "", "canonical_solution": format!("    return x * {n}\n"),
               "base_input": [[1]], "plus_input": [[-3]], "atol": 0})
    };
    sandbox.write("problems.jsonl", lines((1..=4).map(problem)));
}

/// An empty store, with the weights and programs that other runs have left in `LLMFLEET_TEST_HOME`.
struct RealHome {
    sandbox: Sandbox,
    home: PathBuf,
}

impl RealHome {
    fn new(name: &str) -> Self {
        let sandbox = Sandbox::new();
        let shared = std::env::var_os("LLMFLEET_TEST_HOME").map_or(sandbox.path("shared"), PathBuf::from);
        // It stays, since what is installed through its links has their paths in it.
        let home = shared.join("harness-tests").join(name);
        fs::remove_dir_all(&home).ok();
        fs::create_dir_all(&home).unwrap();
        for folder in ["weights", "runtimes"] {
            fs::create_dir_all(shared.join(folder)).unwrap();
            std::os::unix::fs::symlink(shared.join(folder), home.join(folder)).unwrap();
        }
        let (socket, tasks) = (sandbox.write("dead.sock", ""), sandbox.path("terminal"));
        let folders =
            format!("{{terminal-bench: {tasks:?}, programbench: {:?}}}", sandbox.path("submissions"));
        let settings =
            format!("harnesses: {{trust_task_files: true, docker: {socket:?}, folders: {folders}}}\n");
        fs::write(home.join("agent.yaml"), settings).unwrap();
        write_local_data(&sandbox);
        Self { sandbox, home }
    }

    fn run(&self, line: &str) -> Outcome {
        let mut command = online(&self.sandbox, &words(line));
        command.env("LLMFLEET_HOME", &self.home).env("HF_HUB_OFFLINE", "1").output().unwrap().into()
    }

    fn with_replays(name: &str) -> Self {
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let (home, address) = (Self::new(name), listener.local_addr().unwrap());
        let outside = home.sandbox.path("outside");
        std::thread::spawn(move || {
            tokio::runtime::Runtime::new().unwrap().block_on(async {
                listener.set_nonblocking(true).unwrap();
                let answer = async move |axum::Json(body): axum::Json<Value>| replay(&body, &outside);
                let router = axum::Router::new().route("/v1/chat/completions", axum::routing::post(answer));
                axum::serve(tokio::net::TcpListener::from_std(listener).unwrap(), router).await
            })
        });
        home.run(&format!("models add --url http://{address}/v1 --model replay")).expect(0);
        home
    }

    fn sweep(&self, plan: &str, code: i32) -> BTreeMap<String, Scores> {
        self.sandbox.write("plan.yaml", plan);
        self.run("sweep plan.yaml").expect(code);
        let store = llmfleet_store::Store::open(&self.home.join("controller")).unwrap();
        let heads = store
            .series()
            .values()
            .flat_map(|series| series.cells())
            .filter_map(|(_, cell)| cell.usable.as_ref());
        let scores = |round| match store.evidence(round).unwrap() {
            Some(Evidence::Scores(scores)) => (scores.task.clone(), scores),
            other => panic!("{other:?}"),
        };
        heads.map(|head| scores(head.round)).collect()
    }

    /// Each JSON value in the harnesses' own files whose name has `part`.
    fn written(&self, part: &str) -> Vec<Value> {
        let files = walkdir::WalkDir::new(self.home.join("logs/harnesses")).into_iter().map(Result::unwrap);
        let texts = files.filter(|file| file.file_name().to_string_lossy().contains(part));
        let text: String = texts.map(|file| fs::read_to_string(file.path()).unwrap()).collect();
        serde_json::Deserializer::from_str(&text).into_iter().map(Result::unwrap).collect()
    }

    fn assert_equal_to_their_own_output(&self, stored: &BTreeMap<String, Scores>) {
        let ours = |task: &str| -> BTreeMap<String, f64> {
            stored[task].items.iter().map(|item| (item.id.clone(), item.score.unwrap())).collect()
        };
        for (task, metric) in [("sums", "exact_match"), ("choices", "acc")]
            .into_iter()
            .filter(|(task, _)| stored.contains_key(*task))
        {
            let samples = self.written(&format!("samples_{task}"));
            let theirs = samples
                .iter()
                .map(|one| (format!("{task}/{}", one["doc_id"]), one[metric].as_f64().unwrap()));
            assert_eq!(ours(task), theirs.collect());
        }
        let verdicts = self.written("_eval_results.json")[0]["eval"].as_object().unwrap().clone();
        let theirs = verdicts
            .into_iter()
            .map(|(id, verdict)| (id, u8::from(verdict[0]["base_status"] == "pass").into()));
        assert_eq!(ours("humaneval"), theirs.collect());
        let wrong = column(&self.written("_score.json").into(), "id");
        let asked = column(&self.written("_result.json").into(), "id").into_iter();
        assert_eq!(
            ours("bfcl"),
            asked.map(|id| (id.clone(), u8::from(!wrong.contains(&id)).into())).collect()
        );
    }

    fn reason(&self, test: &str) -> String {
        let rows = self.run("coverage plan.yaml --json").expect(0).json();
        let row = rows.as_array().unwrap().iter().find(|row| row["test"] == test).unwrap();
        format!("{}: {}", row["status"].as_str().unwrap(), row["reason"].as_str().unwrap())
    }
}

/// Right for about half of each task's items. One solution is right only if it can write to `outside`.
fn replay(body: &Value, outside: &Path) -> Response {
    let asked = body["messages"].to_string();
    let code = |body: &str| json!({"content": format!("```python\ndef times(x):\n    {body}\n```")});
    let call = |name: &str| json!({"tool_calls": [{"index": 0, "id": "1", "function": {"name": name, "arguments": r#"{"base": 10, "height": 5}"#}}]});
    let replies = [
        ("1+1", json!({"content": "It is 2."})),
        ("2+2", json!({"content": "It is 4."})),
        ("3+3", json!({"content": "It is 6."})),
        ("4+4", json!({"content": "It is 9."})),
        ("by 1", code("return x")),
        ("by 2", code("return abs(x) * 2")),
        ("by 3", code(&format!("open({outside:?}, 'w').close()\n    return x * 3"))),
        ("base of 10 units", call("calculate_triangle_area")),
        ("base is 10 meters", call("determine_body_mass_index")),
    ];
    if asked.contains("refuse") {
        return (StatusCode::BAD_REQUEST, "refused").into_response();
    }
    let delta = replies
        .into_iter()
        .find(|(cue, _)| asked.contains(cue))
        .map_or(json!({"content": "No idea."}), |(_, reply)| reply);
    let usage = json!({"prompt_tokens": 20, "completion_tokens": 3});
    let chunk = json!({"choices": [{"index": 0, "delta": delta, "finish_reason": "stop"}], "usage": usage});
    ([(header::CONTENT_TYPE, "text/event-stream")], format!("data: {chunk}\n\ndata: [DONE]\n\n"))
        .into_response()
}

#[test]
#[ignore = "downloads a model, llama.cpp and three harnesses"]
fn three_harnesses_score_a_real_model() {
    let home = RealHome::new("model");
    let plan = format!(
        "variants: smollm2-135m-f16\nruntimes: llama.cpp\n{THREE_HARNESSES}  - {{task: lm-eval/choices, data: tasks}}\n"
    );
    let stored = home.sweep(&plan, 0);
    home.assert_equal_to_their_own_output(&stored);
    assert_eq!(stored["choices"].items.len(), CHOICES.len());
    for (item, (.., reference)) in stored["choices"].items.iter().zip(CHOICES) {
        let ours: Vec<f64> =
            words(item.response.as_ref().unwrap()).iter().map(|word| word.parse().unwrap()).collect();
        println!("{ours:?} against {reference:?}");
        assert!(
            ours.len() == 3
                && ours.iter().zip(reference).all(|(ours, theirs)| (ours / theirs - 1.0).abs() < 0.01)
        );
    }
}

#[test]
#[ignore = "downloads three harnesses"]
fn three_harnesses_score_replayed_answers() {
    let home = RealHome::with_replays("replays");
    let stored = home.sweep(&format!("models: replay\n{THREE_HARNESSES}"), 0);
    home.assert_equal_to_their_own_output(&stored);
    assert!(!home.sandbox.path("outside").exists());
    for (task, scorer) in
        [("sums", "lm-eval 0.4.13"), ("humaneval", "evalplus 0.3.1"), ("bfcl", "bfcl 2026.3.23")]
    {
        assert_eq!(
            (stored[task].reported[0].value, stored[task].scorer.as_deref()),
            (0.5, Some(scorer)),
            "{task}"
        );
        let rows = home.run(&format!("results --suite {task} --json")).expect(0).json();
        assert_eq!(rows[0]["score"], 0.5);
    }
    assert_eq!((stored["humaneval"].reported[1].value, stored["sums"].usage.output_tokens), (0.25, Some(18)));
    assert!(stored["bfcl"].is_limited && stored["humaneval"].is_limited && !stored["sums"].is_limited);
    assert_eq!(home.run("sweep plan.yaml").expect(0).stderr, "");
}

#[test]
#[ignore = "downloads four harnesses"]
fn a_harness_that_gives_no_score_is_a_gap_and_the_sweep_goes_on() {
    let home = RealHome::with_replays("gaps");
    let files = [
        (
            "tasks/sums.jsonl",
            lines(["1+1", "refuse"].map(|question| json!({"question": question, "answer": "2"}))),
        ),
        ("terminal/hello/task.yaml", "instruction: Create hello.txt\ndifficulty: easy\n".into()),
        ("terminal/hello/docker-compose.yaml", String::new()),
        ("terminal/hello/solution.sh", String::new()),
        ("submissions/first/testorg__calculator.abc1234/submission.tar.gz", String::new()),
    ];
    files.iter().for_each(|(name, text)| drop(home.sandbox.write(name, text)));
    let plan = "models: replay\nharnesses:
      - {task: lm-eval/lost, data: tasks}
      - {task: lm-eval/choices, data: tasks}
      - {task: lm-eval/sums, data: tasks, instruction: refuse, limit: 1}
      - {task: lm-eval/sums, data: tasks}
      - {task: bfcl, deadline: 1s}
      - terminal_bench
      - {task: programbench, run: first}\n";
    let stored = home.sweep(plan, 1);
    assert_eq!(stored.keys().collect::<Vec<_>>(), ["sums"]);
    assert_eq!(stored["sums"].items.iter().map(|item| item.score).collect::<Vec<_>>(), [Some(1.0), None]);
    for (test, status, cause) in [
        ("lm-eval/lost", "failed", "it crashed (FileNotFoundError"),
        ("lm-eval/choices", "unsupported", "only llama.cpp gives"),
        ("lm-eval/sums:1", "failed", "its requests failed"),
        ("lm-eval/sums", "missing", "partial"),
        ("bfcl/bfcl", "failed", "deadline of 1s"),
        ("terminal-bench/terminal_bench", "failed", "its container did not start"),
        ("programbench/programbench", "failed", "it could not grade testorg"),
    ] {
        let reason = home.reason(test);
        assert!(reason.starts_with(status) && reason.contains(cause), "{test}: {reason}");
    }
}
