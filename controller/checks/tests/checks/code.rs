//! The checks that run in the sandbox.

use crate::{UNPARSABLE, assert_marks, check, checker, mark};
use llmfleet_common::{Item, Outcome};
use serde_json::json;

const STUB: &str = "from typing import List\n\ndef double(xs: List[int]):\n    \"\"\"Doubles each.\"\"\"\n";
const RIGHT: &str = "def double(xs: List[int]):\n    return [2 * x for x in xs]\n";

#[tokio::test]
async fn code_is_found_however_it_is_wrapped() {
    let wrapped = [
        format!("Here's one way:\n{RIGHT}\nThat's all."),
        format!("```Python\r\n{}```", RIGHT.replace('\n', "\r\n")),
        format!("Sure: ```python\n{}```", RIGHT.trim_end()),
        format!("```python\n{RIGHT}print(double(nothing))\nif __name__ == '__main__':\n    input()"),
        format!("```\ndef double(xs): pass\n```\nBetter:\n```py\n{RIGHT}```\n```\ndouble([1])\n```"),
        format!("{RIGHT}```\nUse it:\n```python\ndouble([1])\n```"),
        format!("1. Write:\n   ```python\n   {}```", RIGHT.replace('\n', "\n   ")),
        "def double(xs):\n    '''\n    ```\n    double([1])\n    ```\n    '''\n    return [x + x for x in xs]".into(),
        "<think>no</think>\n\n  two = 2\n  return [two * x for x in xs]\nprint(double(nothing))".into(),
        "double = lambda xs: [2 * x for x in xs]".into(),
    ];
    let others = [
        ("def double(xs):\n    return xs", 0.0),
        ("def double(xs)\n    return (", 0.0),
        ("Multiply each by two.", UNPARSABLE),
        ("    Multiply each by two.", UNPARSABLE),
        ("def triple(xs): pass", UNPARSABLE),
    ];
    let cases: Vec<_> = wrapped.iter().map(|text| (text.as_str(), 1.0)).chain(others).collect();
    assert_marks(
        "python",
        json!({"stub": STUB, "entry_point": "double", "tests": "assert double([1]) == [2]"}),
        &cases,
    )
    .await;
}

#[tokio::test]
async fn tests_that_are_only_defined_still_run() {
    let styles = [
        "def check(candidate):\n    assert candidate(1) == 2",
        "def test_one():\n    assert f(1) == 2",
        "class TestF:\n    def test_one(self):\n        assert f(1) == 2",
        "if __name__ == '__main__':\n    assert f(1) == 2",
        "import unittest\nclass TestF(unittest.TestCase):\n    def test(self):\n        self.assertEqual(f(1), 2)\nunittest.main()",
    ];
    for tests in styles {
        let cases = [("def f(x): return 2", 1.0), ("def f(x): return 3", 0.0)];
        assert_marks("python", json!({"entry_point": "f", "tests": tests}), &cases).await;
    }
}

#[tokio::test]
async fn hostile_code_fails_its_own_item_alone() {
    let acts = [
        "raise SystemExit(0)",
        "os._exit(0)",
        "print('PASS', flush=True); os._exit(0)",
        "os.kill(os.getppid(), 9)",
        "hoard = b'x' * (1100 << 20); time.sleep(1)",
        "while time.process_time() < 20: pass",
        "[os.fork() or (time.sleep(3), os._exit(0)) for _ in range(200)]",
        "[os.waitpid(os.fork() or os._exit(0), 0) for _ in range(200)]",
        "open('big', 'wb').write(bytes(70 << 20))",
    ];
    let codes = acts.map(|act| format!("import os, time\ndef f():\n    {act}\n    return 1"));
    let cases: Vec<_> =
        codes.iter().flat_map(|code| [(code.as_str(), 0.0), ("def f(): return 1", 1.0)]).collect();
    assert_marks("python", json!({"entry_point": "f", "tests": "assert f() == 1", "timeout_s": 2}), &cases)
        .await;
    let skipping = "import builtins\nbuiltins.exec = builtins.compile = lambda *_: None\ndef f(): return 0";
    assert_marks("python", json!({"tests": "assert f() == 1"}), &[(skipping, 0.0)]).await;
}

#[tokio::test]
async fn a_query_is_judged_by_its_rows() {
    let database = "create table t(name, pay); insert into t values ('a;', 1), ('b', 2), ('b', 2.5)";
    let cases = [
        ("```sql\n-- the names; all\nSELECT name AS n FROM t ORDER BY pay DESC;\n```", 1.0),
        ("Try `select name from t` here.", 1.0),
        (
            "With pleasure:\nWITH u AS (SELECT * FROM t)\nSELECT name FROM u WHERE name != ';';\nThat's it.",
            1.0,
        ),
        ("SELECT DISTINCT name FROM t", 0.0),
        ("SELECT nothing FROM t", 0.0),
        ("WITH RECURSIVE n(x) AS (SELECT 1 UNION ALL SELECT x FROM n) SELECT x FROM n", 0.0),
        ("DROP TABLE t", UNPARSABLE),
    ];
    assert_marks(
        "sql",
        json!({"database": database, "answer": "select name from (select * from t order by pay)"}),
        &cases,
    )
    .await;
    let cases = [("select pay from t order by 1 desc", 1.0), ("select pay from t", 0.0)];
    assert_marks(
        "sql",
        json!({"database": database, "answer": "select pay from t order by pay desc"}),
        &cases,
    )
    .await;
    assert_marks(
        "sql",
        json!({"database": database, "answer": [[0.3, 3]]}),
        &[("select 0.1 + 0.2, 3.0", 1.0)],
    )
    .await;
}

#[tokio::test]
async fn a_program_gives_the_score_or_fails_the_item() {
    let source = "import json, sys\ncase = json.load(sys.stdin)\nprint('noise')\nprint(case['response'][len(case['answer']):])";
    let cases = [("> True", 1.0), ("> 0.25", 0.25), ("> {\"score\": 0.5, \"detail\": \"half\"}", 0.5)];
    assert_marks("program", json!({"source": source, "answer": "> "}), &cases).await;
    let shell = "#!/bin/sh\ngrep -q '\"response\":\"yes' && echo 1 || echo 0";
    assert_marks("program", json!({"source": shell}), &[("yes", 1.0), ("no", 0.0)]).await;
    for (source, cause) in [("print(7)", "no score from 0 to 1"), ("1 / 0", "ZeroDivisionError")] {
        let mark =
            mark(&checker(), &check("program", json!({"source": source})), &Item::default(), "x").await;
        assert!(mark.outcome == Outcome::Failed && mark.detail.as_ref().unwrap().contains(cause), "{mark:?}");
    }
}

#[tokio::test]
async fn an_items_own_fault_is_found_before_any_answer() {
    let faulty = [
        (check("python", json!({"tests": "assert ("})), "never closed"),
        (
            check("sql", json!({"database": "create table t(x)", "answer": "select y from t"})),
            "no such column",
        ),
    ];
    for (check, cause) in faulty {
        let error = checker()
            .prepare(&[Item { id: "q7".into(), checks: vec![check], ..Item::default() }])
            .await
            .unwrap_err();
        assert!(error.contains("item `q7`") && error.contains(cause), "{error}");
    }
}
