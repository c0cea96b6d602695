mod code;
mod published;
mod text;

use llmfleet_checks::{Checker, Mark, validate};
use llmfleet_common::{Check, Home, Item, Outcome, Reply};
use serde_json::Value;

/// No test installs anything into it.
fn checker() -> Checker {
    Checker::new(&Home::new("/dev/null/home"))
}

fn check(kind: &str, params: Value) -> Check {
    Check { kind: kind.into(), params: params.as_object().unwrap().clone() }
}

fn reply(text: &str) -> Reply {
    Reply { text: text.into(), ..Reply::default() }
}

async fn mark(checker: &Checker, check: &Check, item: &Item, text: &str) -> Mark {
    validate(check, item).unwrap();
    let reply = reply(text);
    checker.mark(check, item, &reply, &[&reply]).await
}

/// Each case is a reply and its score, or [`UNPARSABLE`].
async fn assert_scores(check: &Check, item: &Item, cases: &[(&str, f64)]) {
    let (checker, mut faults) = (checker(), Vec::new());
    for &(text, expected) in cases {
        let mark = mark(&checker, check, item, text).await;
        let outcome = match expected {
            UNPARSABLE => Outcome::Unparsable,
            1.0 => Outcome::Right,
            _ => Outcome::Wrong,
        };
        if mark.outcome != outcome || (mark.score - expected.max(0.0)).abs() > 1e-9 {
            faults.push(format!("{text:?} should get {expected}: {mark:?}"));
        }
    }
    assert!(faults.is_empty(), "{}:\n{}", check.kind, faults.join("\n"));
}

async fn assert_marks(kind: &str, params: Value, cases: &[(&str, f64)]) {
    assert_scores(&check(kind, params), &Item::default(), cases).await;
}

const UNPARSABLE: f64 = -1.0;
