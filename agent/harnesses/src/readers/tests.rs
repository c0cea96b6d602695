//! Each file here has the name and the shape that its harness wrote in a real run, less the fields that no
//! reader looks at.

use super::*;
use Outcome::{Failed, Right, Truncated, Unparsable, Wrong};
use llmfleet_registry::catalogue;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

fn lines(rows: impl IntoIterator<Item = Value>) -> String {
    rows.into_iter().map(|row| format!("{row}\n")).collect()
}

/// It first reads damaged copies, of which none may panic or give an unsound figure.
fn read_with(reader: Reader, task: &str, files: &[(&str, String)]) -> Result<Scores, Error> {
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in files {
        let path = folder.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, text).unwrap();
    }
    let run = catalogue().run(task).unwrap();
    for (name, text) in files {
        for damaged in damaged_copies(text) {
            std::fs::write(folder.path().join(name), &damaged).unwrap();
            let Ok(scores) = reader(folder.path(), &run) else { continue };
            let mut shares = scores.items.iter().filter_map(|item| item.score);
            let are_finite = scores.reported.iter().all(|figure| figure.value.is_finite());
            assert!(are_finite && shares.all(|share| (0.0..=1.0).contains(&share)), "{damaged}\n{scores:?}");
        }
        std::fs::write(folder.path().join(name), text).unwrap();
    }
    reader(folder.path(), &run)
}

/// Cut off at each of its numbers and switches, and with others in their place.
fn damaged_copies(text: &str) -> impl Iterator<Item = String> {
    let is_figure = |word: &&str| word.parse::<f64>().is_ok() || word.parse::<bool>().is_ok();
    text.split([':', ',', '[', ']', '}']).filter(is_figure).flat_map(move |figure| {
        let start = figure.as_ptr().addr() - text.as_ptr().addr();
        let (before, after) = (&text[..start], &text[start + figure.len()..]);
        let others = ["0", "-1", "4294967295", "1.7e308", "NaN", "[]"];
        others.map(|other| [before, other, after].concat()).into_iter().chain([before.into()])
    })
}

#[track_caller]
fn check(scores: &Scores, outcomes: &[Outcome], metric: &str, headline: f64) {
    assert_eq!(scores.items.iter().map(|item| item.outcome).collect::<Vec<_>>(), outcomes);
    let first = &scores.reported[0];
    assert_eq!((&first.subtask, first.metric.as_str()), (&None, metric));
    let of_items = mean(&scores.items, |item| item.score).unwrap_or(headline);
    assert!((first.value - headline).abs() < 1e-9 && (of_items - headline).abs() < 1e-9, "{scores:?}");
}

fn lm_eval_files(
    results: Value,
    groups: Value,
    subtasks: &[(&'static str, &[f64])],
    metric: &str,
) -> Vec<(&'static str, String)> {
    let size = |(name, scores): &(&str, &[f64])| {
        (name.to_string(), json!({"original": 10, "effective": scores.len()}))
    };
    let sizes: serde_json::Map<_, _> = subtasks.iter().map(size).collect();
    let results = json!({"results": results, "group_subtasks": groups, "n-samples": sizes}).to_string();
    let mut files = vec![("llmfleet/results_T1.json", results.replace("\"nan\"", "NaN"))];
    for (name, scores) in subtasks {
        let sample = |(doc_id, score), filter| {
            json!({"doc_id": doc_id, "resps": [["It is 4."]], "filtered_resps": ["4"], "filter": filter,
                   "metrics": [metric], metric: score})
        };
        let samples =
            scores.iter().enumerate().flat_map(|one| ["other", "none"].map(|filter| sample(one, filter)));
        files.push((format!("llmfleet/samples_{name}_T1.jsonl").leak(), lines(samples)));
    }
    files
}

#[test]
fn an_lm_eval_group_without_a_figure_is_the_mean_of_its_subtasks() {
    let results = json!({
        "hrm8k": {"name": "hrm8k", "sample_len": 4},
        "a": {"sample_len": 1, "exact_match,none": 1.0, "exact_match_stderr,none": "N/A"},
        "b": {"sample_len": 3, "exact_match,none": 1.0 / 3.0, "exact_match_stderr,none": 0.33, "other,none": "nan"},
    });
    let files = lm_eval_files(
        results,
        json!({"hrm8k": ["a", "b"]}),
        &[("a", &[1.0]), ("b", &[0.0, 1.0, 0.0])],
        "exact_match",
    );
    let scores = read_with(lm_eval::read, "hrm8k", &files).unwrap();
    check(&scores, &[Right, Wrong, Right, Wrong], "exact_match,none", 2.0 / 3.0);
    assert_eq!((scores.total_items, scores.is_limited, scores.reported.len()), (Some(20), true, 3));
    assert_eq!((scores.items[2].id.as_str(), scores.items[2].response.as_deref()), ("b/1", Some("It is 4.")));
    assert_eq!(scores.reported[2].stderr, Some(0.33));
}

#[test]
fn an_lm_eval_headline_that_is_no_mean_has_no_items() {
    let files = lm_eval_files(json!({"own": {"f1,none": 0.8}}), json!({}), &[("own", &[1.0, 0.0])], "f1");
    check(&read_with(lm_eval::read, "lm-eval/own", &files).unwrap(), &[], "f1,none", 0.8);
    let files = lm_eval_files(json!({"own": {"sample_len": 2}}), json!({}), &[], "f1");
    assert!(matches!(read_with(lm_eval::read, "lm-eval/own", &files), Err(Error::NoScore(_))));
    let files = lm_eval_files(json!({"part": {"f1,none": 0.8}}), json!({}), &[], "f1");
    assert!(matches!(read_with(lm_eval::read, "lm-eval/own", &files), Err(Error::NoScore(_))));
}

#[test]
fn evalplus_counts_the_extra_tests_only_on_top_of_the_others() {
    let verdict = |base, plus| json!([{"base_status": base, "plus_status": plus}]);
    let results = json!({"eval": {"0": verdict("pass", "fail"), "1": verdict("timeout", "pass"), "2": verdict("pass", "pass")}});
    let answers = lines(["0", "1", "2"].map(|id| json!({"task_id": id, "solution": "def f(): ..."})));
    let files = [("humaneval/m_eval_results.json", results.to_string()), ("humaneval/m.raw.jsonl", answers)];
    let scores = read_with(evalplus::read, "evalplus/humaneval", &files).unwrap();
    check(&scores, &[Right, Wrong, Right], "pass_at_1,base", 2.0 / 3.0);
    assert_eq!((scores.reported[1].value, scores.items[1].detail.as_deref()), (1.0 / 3.0, Some("timeout")));
    assert!(matches!(read_with(evalplus::read, "evalplus/humaneval", &files[1..]), Err(Error::NoScore(_))));
}

#[test]
fn bigcodebench_leaves_out_what_its_own_solution_fails() {
    let read = |gt_pass_rate: f64| {
        let verdict = |status| json!([{"status": status, "details": {}}]);
        let results = json!({"eval": {"0": verdict("pass"), "1": verdict("fail"), "2": verdict("fail")}});
        let totals = json!({"pass@1": 0.33, "gt_pass_rate": gt_pass_rate, "failed_tasks": ["2"]});
        let answers =
            lines(["0", "1", "2"].map(|id| json!({"task_id": id, "solution": "", "raw_solution": "x"})));
        let files = [
            ("m-sanitized_calibrated_eval_results.json", results.to_string()),
            ("m-sanitized_calibrated_pass_at_k.json", totals.to_string()),
            ("m-sanitized_calibrated.jsonl", answers),
        ];
        read_with(bigcodebench::read, "bigcodebench", &files)
    };
    let scores = read(2.0 / 3.0).unwrap();
    check(&scores, &[Right, Wrong], "pass@1", 0.5);
    assert!(scores.is_limited && scores.options["ungradable"] == "2" && scores.reported[0].n == Some(2));
    assert!(read(0.1).unwrap_err().to_string().contains("only 10% of its own solutions"));
}

#[test]
fn livecodebench_tells_a_reply_without_code() {
    let graded = |id, code, passes| {
        json!({"question_id": id, "platform": "atcoder", "difficulty": "easy", "output_list": ["reply"],
               "code_list": [code], "graded_list": [passes], "pass@1": 0.0})
    };
    let all = json!([graded("a", "print(2)", true), graded("b", "print(3)", false), graded("c", "", false)]);
    let files = [("GPT-4O-mini-2024-07-18/Scenario.codegeneration_1_0.2_eval_all.json", all.to_string())];
    check(
        &read_with(livecodebench::read, "livecodebench", &files).unwrap(),
        &[Right, Wrong, Unparsable],
        "pass@1",
        1.0 / 3.0,
    );
}

#[test]
fn bfcl_is_the_mean_of_its_categories() {
    let totals = |accuracy| json!({"accuracy": accuracy, "correct_count": 1, "total_count": 3});
    let mistake = |id, kind| json!({"id": id, "valid": false, "error": ["Wrong."], "error_type": kind});
    let call = |id| json!({"id": id, "result": [{"area": "{\"base\":10}"}]});
    let files = [
        ("score/llmfleet/non_live/BFCL_v4_parallel_score.json", lines([totals(1.0)])),
        ("result/llmfleet/non_live/BFCL_v4_parallel_result.json", lines([call("p0")])),
        (
            "score/llmfleet/non_live/BFCL_v4_simple_python_score.json",
            lines([
                totals(1.0 / 3.0),
                mistake("s1", "ast_decoder:decoder_failed"),
                mistake("s2", "value_error:others"),
            ]),
        ),
        (
            "result/llmfleet/non_live/BFCL_v4_simple_python_result.json",
            lines([call("s0"), json!({"id": "s1", "result": "I do not know."}), call("s2")]),
        ),
    ];
    let scores = read_with(bfcl::read, "bfcl", &files).unwrap();
    check(&scores, &[Right, Right, Unparsable, Wrong], "overall_accuracy", 2.0 / 3.0);
    assert_eq!(scores.items[2].response.as_deref(), Some("I do not know."));
}

#[test]
fn livebench_is_the_mean_of_categories_of_subtasks() {
    let judged = |id, category, score, error: &str| {
        let status = (!error.is_empty()).then_some("eval_error");
        json!({"question_id": id, "task": "same", "category": category, "score": score, "eval_status": status, "error_msg": error})
    };
    let files = [
        (
            "data/live_bench/math/AMPS_Hard/model_judgment/ground_truth_judgment.jsonl",
            lines([
                judged("a", "math", 0.0, "RuntimeError: OPENAI_API_KEY not set; cannot run"),
                judged("b", "math", 0.0, "KeyError: 1"),
            ]),
        ),
        (
            "data/live_bench/math/olympiad/model_judgment/ground_truth_judgment.jsonl",
            lines([judged("c", "math", 0.5, "")]),
        ),
        (
            "data/live_bench/reasoning/spatial/model_judgment/ground_truth_judgment.jsonl",
            lines([judged("d", "reasoning", 1.0, "")]),
        ),
        (
            "data/live_bench/reasoning/spatial/model_answer/llmfleet.jsonl",
            lines([json!({"question_id": "d", "choices": [{"index": 0, "turns": ["**3**"]}]})]),
        ),
    ];
    let scores = read_with(livebench::read, "livebench", &files).unwrap();
    check(&scores, &[Wrong, Unparsable, Wrong, Right], "score", 0.625);
    assert_eq!((scores.reported[1].value, scores.items[3].response.as_deref()), (0.25, Some("**3**")));
}

#[test]
fn terminal_bench_does_not_blame_the_model_for_a_container() {
    let trial = |id, is_resolved: Option<bool>, mode, started: Option<&str>| json!({"task_id": id, "is_resolved": is_resolved, "failure_mode": mode, "agent_started_at": started});
    let at = Some("2027-01-01T00:00:00+00:00");
    let trials = [
        trial("a", Some(true), "agent_timeout", at),
        trial("b", Some(false), "unset", at),
        trial("c", None, "context_length_exceeded", at),
        trial("d", None, "unknown_agent_error", None),
    ];
    let results = json!({"results": trials, "accuracy": 0.25}).to_string();
    let files = [("run/a/a.1-of-1.run/results.json", trials[0].to_string()), ("run/results.json", results)];
    let scores = read_with(terminal_bench::read, "terminal_bench", &files).unwrap();
    assert_eq!(
        scores.items.iter().map(|item| item.outcome).collect::<Vec<_>>(),
        [Right, Wrong, Truncated, Failed]
    );
}

#[test]
fn programbench_drops_what_it_ignores() {
    let test = |name, branch, status| json!({"name": name, "branch": branch, "status": status, "extra": {}});
    let graded = |tests: Value, error: Option<&str>| {
        format!(
            "\u{feff}{}\r\n",
            json!({"test_results": tests, "error_code": error, "test_branch_errors": {"old": [{}]}})
        )
    };
    let tests = json!({"branches": {"new": {"ignored": false, "ignored_tests": [{"name": "flaky"}]}, "old": {"ignored": true}}});
    let mut files = vec![
        (
            "graded/r/a/a.eval.json",
            graded(
                json!([
                    test("t", "new", "passed"),
                    test("flaky", "new", "failure"),
                    test("t", "old", "error")
                ]),
                None,
            ),
        ),
        (
            "graded/r/b/b.eval.json",
            graded(json!([test("t", "new", "passed"), test("u", "new", "not_run")]), None),
        ),
        ("graded/r/c/c.eval.json", graded(json!([]), Some("compile_failed"))),
        ("graded/r/d/d.eval.json", graded(json!([]), Some("RuntimeError"))),
    ];
    files.extend(
        ["a", "b", "c", "d"].map(|id| (&*format!("tasks/{id}/tests.json").leak(), tests.to_string())),
    );
    let scores = read_with(programbench::read, "programbench", &files).unwrap();
    check(&scores, &[Right, Wrong, Wrong, Failed], "resolved_rate", 1.0 / 3.0);
    assert_eq!(
        (scores.reported[2].value, scores.items[1].detail.as_deref()),
        (0.5, Some("1 of 2 tests pass"))
    );

    files[0].1.truncate(40);
    assert!(
        read_with(programbench::read, "programbench", &files)
            .unwrap_err()
            .to_string()
            .contains("a.eval.json")
    );
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Default::default() })]

    #[test]
    fn only_bare_non_numbers_become_null(texts in prop::collection::vec(r#"(NaN|-Infinity|"|\\|가| )*"#, 0..5)) {
        let written = format!("[{}, NaN, -Infinity, -1]", json!(texts));
        let read: Value = serde_json::from_slice(&without_non_numbers(written.as_bytes())).unwrap();
        prop_assert_eq!(read, json!([texts, null, null, -1]));
    }

    #[test]
    fn even_weights_give_the_mean_of_means(groups in prop::collection::vec(prop::collection::vec(0.0..=1.0, 1..6), 1..6)) {
        let of_group = |(name, scores): (usize, &Vec<f64>)| scores.iter().map(|&score| item(&name.to_string(), score)).collect::<Vec<_>>();
        let mut items: Vec<_> = groups.iter().enumerate().flat_map(of_group).collect();
        weigh_evenly(&mut items, |item| vec![item.id.clone()]);
        let means = groups.iter().map(|scores| scores.iter().sum::<f64>() / scores.len() as f64);
        prop_assert!((mean(&items, |item| item.score).unwrap() - means.sum::<f64>() / groups.len() as f64).abs() < 1e-9);
    }
}
