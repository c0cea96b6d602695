//! Verdicts that others published.

use crate::{check, checker, mark};
use llmfleet_checks::from_benchpress;
use llmfleet_common::{Item, Outcome};
use serde_json::{Value, json};
use std::collections::HashMap;

fn read(name: &str) -> String {
    let path = format!("{}/../../../shared/data/quality/{name}", env!("CARGO_MANIFEST_DIR"));
    std::fs::read_to_string(&path).expect(&path)
}

fn rows(name: &str) -> Vec<Value> {
    read(name).lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}

#[tokio::test]
#[ignore = "needs the shared data"]
async fn every_extraction_case() {
    let (cases, checker) = (rows("extraction-cases.jsonl"), checker());
    assert_eq!(cases.len(), 25);
    for case in cases {
        let check = match text(&case["type"]) {
            "code" => check(
                "python",
                json!({"stub": case["prompt"], "entry_point": case["entry_point"], "tests": case["gold"]}),
            ),
            kind => check(kind, json!({"answer": case["gold"], "choices": case["choices"]})),
        };
        let mark = mark(&checker, &check, &Item::default(), text(&case["response"])).await;
        let verdicts =
            [("correct", Outcome::Right), ("incorrect", Outcome::Wrong), ("no_answer", Outcome::Unparsable)];
        assert!(verdicts.contains(&(text(&case["verdict"]), mark.outcome)), "{case}: {mark:?}");
        if let Some((extracted, detail)) = case["extracted"].as_str().zip(mark.detail) {
            assert!(detail.starts_with(&format!("it answered {extracted},")), "{case}: {detail}");
        }
    }
}

#[tokio::test]
#[ignore = "needs the shared data"]
async fn humaneval_passes_its_canonical_solutions_and_fails_empty_bodies() {
    let (problems, checker) = (rows("humaneval/HumanEval.jsonl"), checker());
    assert_eq!(problems.len(), 164);
    for problem in problems {
        let [prompt, body, test, name] =
            ["prompt", "canonical_solution", "test", "entry_point"].map(|key| text(&problem[key]));
        let cases = [
            (body.to_owned(), format!("{test}\ncheck({name})"), Outcome::Right),
            (format!("```python\n{prompt}{body}```"), test.into(), Outcome::Right),
            ("    pass\n".into(), test.into(), Outcome::Wrong),
            (prompt.into(), format!("{test}\ncheck({name})"), Outcome::Wrong),
        ];
        for (reply, tests, outcome) in cases {
            let python = check("python", json!({"stub": prompt, "entry_point": name, "tests": tests}));
            let mark = mark(&checker, &python, &Item::default(), &reply).await;
            assert_eq!(mark.outcome, outcome, "{reply}: {mark:?}");
        }
    }
}

#[tokio::test]
#[ignore = "needs the shared data"]
async fn gsm8k_labels() {
    let (problems, solutions) =
        (rows("gsm8k/test-first300.jsonl"), rows("gsm8k/model-solutions-first300.jsonl"));
    let (checker, mut right) = (checker(), 0);
    for (problem, solutions) in problems.iter().zip(&solutions) {
        let number = check("number", json!({"answer": problem["answer"]}));
        for solution in solutions.as_object().unwrap().values().filter(|value| value.is_object()) {
            let mark = mark(&checker, &number, &Item::default(), text(&solution["solution"])).await;
            assert_eq!(mark.score == 1.0, solution["is_correct"], "{solution}: {mark:?}");
            right += mark.score as u32;
        }
    }
    assert_eq!(right, 71 + 118 + 113 + 170);
}

#[tokio::test]
#[ignore = "needs the shared data"]
async fn ifeval_verdicts_on_gpt4() {
    let by = |name, key: &str| {
        rows(name).into_iter().map(|row| (row[key].to_string(), row)).collect::<HashMap<_, _>>()
    };
    let (inputs, responses) =
        (by("ifeval/input_data.jsonl", "key"), by("ifeval/gpt4-responses.jsonl", "prompt"));
    let (checker, mut compared, mut differing) = (checker(), 0, Vec::new());
    for verdict in rows("ifeval/gpt4-verdicts.jsonl") {
        let input = &inputs[&verdict["key"].to_string()];
        let response = text(&responses[&input["prompt"].to_string()]["response"]);
        for (index, id) in input["instruction_id_list"].as_array().unwrap().iter().enumerate() {
            let ifeval = check("ifeval", json!({"instructions": [id], "kwargs": [input["kwargs"][index]]}));
            let metrics = mark(&checker, &ifeval, &Item::default(), response).await.metrics;
            for mode in ["strict", "loose"] {
                if (metrics[&format!("inst_level_{mode}")] == 1.0) != verdict[mode][index] {
                    differing.push(format!("{} {} {mode}", verdict["key"], text(id)));
                }
            }
            compared += 1;
        }
    }
    assert_eq!(compared, 832);
    differing.dedup_by_key(|difference| difference.split(' ').next().map(String::from));
    // The language of a few words, or of a list of names, is a guess for either detector.
    let guesses = [
        "279 change_case:english_lowercase",
        "3456 change_case:english_capital",
        "3617 change_case:english_capital",
    ];
    assert_eq!(differing, guesses.map(|guess| format!("{guess} strict")));
}

#[tokio::test]
#[ignore = "needs the shared data"]
async fn benchpress_prompts_load_and_their_wording_checks_agree_with_the_judges() {
    let prompts: Value = serde_json::from_str(&read("benchpress/prompts.json")).unwrap();
    let (checker, mut faults) = (checker(), Vec::new());
    for model in ["command-a", "gpt-5.3", "gpt-5"] {
        let results: Value =
            serde_json::from_str(&read(&format!("benchpress/results/{model}.json"))).unwrap();
        for prompt in prompts["prompts"].as_array().unwrap() {
            let run = results["runs"][text(&prompt["id"])].as_array().unwrap().last().unwrap();
            for check in from_benchpress(text(&prompt["check_type"]), prompt.as_object().unwrap()).unwrap() {
                let mark = mark(&checker, &check, &Item::default(), text(&run["content"])).await;
                let judges = run["judge_score_avg"].as_f64().unwrap();
                if mark.score < 1.0 && judges >= 4.5 || mark.score == 1.0 && judges < 2.0 {
                    faults.push(format!(
                        "{model} {} {} {judges} {:?}",
                        text(&prompt["id"]),
                        check.kind,
                        mark.detail
                    ));
                }
            }
        }
    }
    assert_eq!(faults, [""; 0]);
}
