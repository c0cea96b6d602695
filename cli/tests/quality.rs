//! Judges, their stored verdicts, and the views of quality.

use crate::real::online;
use crate::rig::{column, unwrapped, words};
use crate::support::{Outcome, Sandbox};
use llmfleet_mock::{Behavior, MockEndpoint, Said};
use serde_json::{Value, json};

const ITEMS: usize = 12;

/// A home whose variants are these endpoints, each a model of its own.
fn home_of(endpoints: &[(&str, &MockEndpoint)]) -> Sandbox {
    let sandbox = Sandbox::new();
    for (name, endpoint) in endpoints {
        sandbox.ok(&format!("models add --url {} --model {name} --key {name}", endpoint.url()));
    }
    sandbox
}

fn write_suite(sandbox: &Sandbox, name: &str, items: impl IntoIterator<Item = Value>) {
    sandbox.write(name, items.into_iter().map(|item| format!("{item}\n")).collect::<String>());
}

fn write_essays(sandbox: &Sandbox) {
    let essay = |n| json!({"id": format!("e{n}"), "prompt": format!("Explain topic {n}."), "check": "rubric", "reference": "An explanation."});
    write_suite(sandbox, "essays.jsonl", (0..ITEMS).map(essay));
}

/// Marks a SOUND answer `high` and any other two lower, and prefers it in a duel. As a candidate it says `own`.
fn judge(high: u8, own: &'static str) -> MockEndpoint {
    MockEndpoint::start(Behavior::replying(move |asked| {
        let text = asked.last();
        let place = |word| text.find(word).unwrap_or(usize::MAX);
        match () {
            () if text.starts_with("Explain") => own.to_owned(),
            () if text.contains("\"winner\"") => {
                json!({"winner": if place("SOUND") < place("<answer-B") { "A" } else { "B" }}).to_string()
            }
            () => {
                json!({"rationale": "So it is.", "score": high - if text.contains("SOUND") { 0 } else { 2 }})
                    .to_string()
            }
        }
    }))
}

fn of<'a>(rows: &'a Value, key: &str) -> &'a Value {
    rows.as_array().unwrap().iter().find(|row| row["variant_key"] == key).unwrap()
}

#[test]
fn adding_a_judge_generates_no_answer_and_asks_no_verdict_again() {
    let (good, poor) = (judge(5, "A SOUND reply."), judge(5, "A weak reply."));
    let (kind, harsh) = (judge(5, ""), judge(4, ""));
    let sandbox = home_of(&[("good", &good), ("poor", &poor), ("kind", &kind), ("harsh", &harsh)]);
    write_essays(&sandbox);
    let sweep = "sweep --suite essays.jsonl --variant good,poor --yes";
    let asked = || [&good, &poor, &kind, &harsh].map(|endpoint| endpoint.requests().len());
    sandbox.refuses(sweep, "needs a judge");

    let rows = sandbox.rows(&format!("{sweep} --judge kind"));
    assert_eq!([&of(&rows, "good")["score"], &of(&rows, "poor")["judge_score"]], [1.0, 3.0]);
    let before = asked();
    let rows = sandbox.rows(&format!("{sweep} --judge kind --judge harsh --pairwise"));
    assert_eq!(of(&rows, "good")["composite"], 0.875);
    assert_eq!(asked()[..3], [before[0], before[1], before[2] + 2 * ITEMS]);

    assert_eq!(column(&sandbox.rows("results --suite essays.jsonl"), "judge_score"), ["4.5", "2.5"]);
    let audit = &sandbox.rows("results --suite essays --judges")[0];
    assert_eq!(column(&audit["judges"], "bias"), ["-0.5", "0.5"]);
    assert_eq!(column(&audit["ratings"]["players"], "wins"), [2 * ITEMS, 0].map(|wins| wins.to_string()));
    let shown = sandbox.ok("results --judges --detail").stdout;
    assert!(shown.contains("Krippendorff") && shown.contains("harsh gave 4. So it is."), "{shown}");
    sandbox.refuses("results --suite esays", "did you mean `essays`?");
    assert_eq!(sandbox.rows("results --suite smoke"), json!([]));
}

#[test]
fn no_model_judges_itself_and_all_stand_on_one_scale() {
    let (kind, harsh, other) = (judge(5, "SOUND, kindly."), judge(4, "SOUND, harshly."), judge(5, "SOUND."));
    let sandbox = home_of(&[("kind", &kind), ("harsh", &harsh), ("other", &other)]);
    write_essays(&sandbox);
    let rows = sandbox
        .rows("sweep --suite essays.jsonl --variant kind,harsh,other --judge kind --judge harsh --yes");
    assert_eq!(["kind", "other", "harsh"].map(|key| &of(&rows, key)["score"]), [0.75, 0.875, 1.0]);
    for row in rows.as_array().unwrap() {
        assert!(
            (row["levelled"]["score"].as_f64().unwrap() - 0.875).abs() < 1e-9 && row["rank"] == 1,
            "{row}"
        );
    }
    assert!(!kind.requests().iter().any(|seen| seen.body.to_string().contains("kindly")));
}

#[test]
fn a_judge_that_cannot_be_read_gives_null_and_one_that_is_away_leaves_a_gap() {
    let (pupil, vague) = (judge(5, "SOUND."), MockEndpoint::start(Behavior::replying(|_| "Rather good.")));
    let away = MockEndpoint::start(Behavior::replying(|_| Said::refusing(403, "not today")));
    let sandbox = home_of(&[("pupil", &pupil), ("vague", &vague), ("away", &away)]);
    write_essays(&sandbox);
    let sweep = "sweep --suite essays.jsonl --variant pupil --yes --json --judge";
    let row = &sandbox.run(&words(&format!("{sweep} vague"))).json()[0];
    assert!(
        row["score"].is_null() && row["partial"] == true && row["outcomes"]["no_verdict"] == ITEMS,
        "{row}"
    );
    let row = &sandbox.run(&words(&format!("{sweep} away"))).expect(1).json()[0];
    let reason = row["reason"].as_str().unwrap();
    assert!(reason.contains("not given yet") && reason.contains("not today"), "{row}");
}

#[test]
fn answers_shows_the_failures_and_flags_what_may_be_our_fault() {
    let replies = [("France", "Paris"), ("Italy", "It is Rome."), ("Spain", "Lisbon \x1b[2J"), ("Peru", "")];
    let pupil = MockEndpoint::start(Behavior::with_replies(replies));
    let sandbox = home_of(&[("pupil", &pupil)]);
    let capitals = [("France", "Paris"), ("Spain", "Madrid"), ("Italy", "Rome"), ("Peru", "Lima")];
    let item = |(land, city)| json!({"id": land, "prompt": format!("Name the capital of {land}."), "check": "exact", "answer": city});
    write_suite(&sandbox, "capitals.jsonl", capitals.map(item));
    sandbox.ok("sweep --suite capitals.jsonl --yes");
    sandbox.ok("sweep --suite capitals.jsonl --limit 2 --yes");
    let rows = sandbox.rows("results --suite capitals");
    assert_eq!([column(&rows, "n"), column(&rows, "partial")], [["4", "2"], ["false", "true"]]);

    let rows = sandbox.rows("answers --suite capitals --outcome wrong,unparsable");
    assert_eq!(column(&rows, "id")[..3], ["Italy", "Peru", "Spain"]);
    assert_eq!([&rows[0]["response"], &rows[0]["expected"]], ["It is Rome.", "Rome"]);
    let flags = column(&rows, "flags");
    assert!(flags[0].contains("expected answer") && flags[1].contains("empty") && flags[2] == "[]", "{rows}");
    assert_eq!(sandbox.rows("answers --id France")[0]["outcome"], "right");
    let shown = sandbox.ok("answers").stdout;
    assert!(
        unwrapped(&shown).contains("prompt Name the capital of Spain. answer Lisbon [2J expected Madrid"),
        "{shown}"
    );
    assert!(!shown.contains('\x1b'));
    sandbox.refuses("answers --id Frnace", "did you mean `France`?");
    sandbox.refuses("answers --variant pupli", "did you mean `pupil`?");
}

#[test]
#[ignore = "downloads two models and two runtimes"]
fn a_real_local_model_judges_another() {
    let sandbox = crate::real::stocked();
    let run = |line: &str| Outcome::from(online(&sandbox, &words(line)).output().unwrap()).expect(0);
    let item = |(id, prompt, reference)| json!({"id": id, "prompt": prompt, "reference": reference, "check": "rubric", "max_tokens": 24});
    let items =
        [("paris", "What is the capital of France?", "Paris."), ("sky", "What colour is the sky?", "Blue.")];
    write_suite(&sandbox, "facts.jsonl", items.map(item));
    let row = &run("sweep --suite facts.jsonl --variant smollm2-135m-q8_0 --judge smollm2-360m-q8_0 --runtime llama.cpp --yes --json").json()[0];
    assert!(row["n"] == 2 && row["judge_score"].is_number() && row["g_eval"].is_number(), "{row}");
    let answers = run("answers --id * --json").json();
    let verdicts =
        answers.as_array().unwrap().iter().flat_map(|answer| answer["verdicts"].as_array().unwrap());
    let is_weighted =
        |verdict: &Value| verdict["score"].as_f64().is_some_and(|score| (4.0 * score).fract() != 0.0);
    assert!(verdicts.into_iter().any(is_weighted), "{answers}");
}
