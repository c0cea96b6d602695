//! ProgramBench's `TASK.eval.json` files.

use super::{failed, find, json, mean_figure, passed};
use crate::Error;
use llmfleet_common::{HarnessRun, ItemScore, Scores};
use serde::Deserialize;
use serde::de::IgnoredAny;
use std::collections::BTreeMap;
use std::path::Path;

const SUFFIX: &str = ".eval.json";
const ALMOST: f64 = 0.95;

#[derive(Deserialize)]
struct Graded {
    test_results: Vec<TestResult>,
    error_code: Option<String>,
    #[serde(default)]
    test_branch_errors: BTreeMap<String, Vec<IgnoredAny>>,
}

#[derive(Deserialize)]
struct TestResult {
    name: String,
    #[serde(default)]
    branch: String,
    status: String,
}

/// A task's `tests.json`.
#[derive(Default, Deserialize)]
struct Tests {
    branches: BTreeMap<String, Branch>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Branch {
    ignored: bool,
    ignored_tests: Option<Vec<Named>>,
}

#[derive(Deserialize)]
struct Named {
    name: String,
}

pub(crate) fn read(output: &Path, _: &HarnessRun) -> Result<Scores, Error> {
    read_graded(&output.join("graded"), Some(&output.join("tasks")), None)
}

/// Reads the files that `programbench eval` wrote anywhere under `graded`. `tasks` is ProgramBench's folder of
/// `TASK/tests.json`, without which the tests that it ignores count too. A task is almost resolved from a share
/// of `almost` of its tests, which is 0.95 by default.
pub fn read_graded(graded: &Path, tasks: Option<&Path>, almost: Option<f64>) -> Result<Scores, Error> {
    let (almost, mut items) = (almost.unwrap_or(ALMOST), Vec::<ItemScore>::new());
    for file in find(graded, |name| name.ends_with(SUFFIX)) {
        let name = file.file_name().unwrap_or_default().to_string_lossy();
        let id = name.trim_end_matches(SUFFIX);
        if items.iter().any(|item| item.id == id) {
            return Err(Error::Refused(format!(
                "{} holds {id} twice; give one run's folder",
                graded.display()
            )));
        }
        let tests = tasks.map(|tasks| json(&tasks.join(id).join("tests.json"))).transpose()?;
        items.push(item_of(id, json(&file)?, &tests.unwrap_or_default(), almost));
    }
    if items.is_empty() {
        return Err(Error::NoScore(format!("{} holds no TASK{SUFFIX}", graded.display())));
    }
    let of_metric = |name: &str| mean_figure(&items, name, |item| item.metrics.get(name).copied());
    let reported = [
        mean_figure(&items, "resolved_rate", |item| item.score),
        of_metric("almost_resolved_rate"),
        of_metric("avg_test_pass_rate"),
    ];
    let total_items = llmfleet_registry::catalogue().task("programbench").and_then(|task| task.items);
    let ignored = if tasks.is_some() { "left out" } else { "counted" };
    Ok(Scores {
        task: "programbench".into(),
        scorer: Some("programbench".into()),
        options: [("almost".into(), almost.to_string()), ("ignored_tests".into(), ignored.into())].into(),
        is_limited: total_items.is_some_and(|total| items.len() < total as usize),
        total_items,
        reported: reported.into_iter().flatten().collect(),
        items,
        ..Scores::default()
    })
}

fn item_of(id: &str, mut graded: Graded, tests: &Tests, almost: f64) -> ItemScore {
    let is_ignored = |branch: &str, name: Option<&str>| {
        tests.branches.get(branch).is_some_and(|branch| {
            branch.ignored
                || branch.ignored_tests.iter().flatten().any(|test| Some(test.name.as_str()) == name)
        })
    };
    graded.test_results.retain(|test| !is_ignored(&test.branch, Some(&test.name)));
    graded.test_branch_errors.retain(|branch, errors| !errors.is_empty() && !is_ignored(branch, None));
    // A submission's own faults are steps, such as `compile_failed`. The grader's are Python's exceptions.
    if let Some(code) = graded.error_code.as_ref().filter(|code| code.starts_with(char::is_uppercase)) {
        return failed(id, &format!("grading stopped with {code}; check Docker and the network"));
    }
    let passes = graded.test_results.iter().filter(|test| test.status == "passed").count();
    let (all, error) = (graded.test_results.len(), graded.error_code);
    let error =
        error.or(graded.test_branch_errors.keys().next().map(|branch| format!("branch {branch} has errors")));
    let rate = passes as f64 / all.max(1) as f64;
    let (is_resolved, is_almost) =
        (error.is_none() && all > 0 && passes == all, error.is_none() && rate >= almost);
    ItemScore {
        metrics: [
            ("avg_test_pass_rate".into(), rate),
            ("almost_resolved_rate".into(), u8::from(is_almost).into()),
        ]
        .into(),
        detail: error.or_else(|| Some(format!("{passes} of {all} tests pass"))).filter(|_| !is_resolved),
        ..passed(id, is_resolved)
    }
}
