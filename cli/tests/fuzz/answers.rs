//! Checks and judges, on damaged replies and with damaged parameters.

use super::{assert_sound, fuzz, runtime};
use llmfleet_checks::Checker;
use llmfleet_common::{
    Answer, Check, Home, Item, Message, Question, Reply, Role, SampleId, SuiteRun, TokenLogprobs,
};
use llmfleet_grading::{Exam, Model, Oracle, grade};
use serde_json::Value;

/// Each check that runs no code, with its parameters and a reply.
const CHECKS: [(&str, &str, &str); 22] = [
    (
        "choice",
        r#"{"answer": "B", "choices": "ABCD", "last_letter": true}"#,
        "<think>A?</think>Not A. The answer is **(B)**. \\boxed{\\text{B}} 정답: B",
    ),
    (
        "number",
        r#"{"answer": 1234.5, "tolerance": 0.1, "relative_tolerance": 0.01}"#,
        "3/4 of -$1,000. The answer is 2 * 3 = 6.\n\\boxed{\\frac{1}{2}}\n#### 1,234.5\nQuestion: 7",
    ),
    ("exact", r#"{"answer": ["Paris", "Lyon"], "ignore_case": true, "ignore_punctuation": true}"#, "paris."),
    (
        "contains",
        r#"{"answer": ["30 days", "6"], "whole_words": true}"#,
        "Within *30  days*, not 1,648 or 6.5 — 6.",
    ),
    ("regex", r#"{"pattern": ["^a{1,3}\\d+"], "ignore_case": true}"#, "AA12"),
    ("grid", r#"{"answer": [[1, 2], [3, 4]]}"#, r#"So {"output": [[1, 2], [3, 4]]}"#),
    ("consistency", r#"{"by": "number"}"#, "It is 42."),
    ("json", r#"{"answer": {"a": 1}, "required": ["a"]}"#, "Here:\n```json\n{\"a\": 1}\n```"),
    ("yaml", r#"{"required": ["a"]}"#, "```yaml\na: &a [1, 2]\nb: *a\n```"),
    (
        "json_schema",
        r##"{"schema": {"type": "object", "properties": {"a": {"$ref": "#"}, "n": {"multipleOf": 0.5, "maximum": 9}}}}"##,
        r#"{"a": {"n": 1.5}}"#,
    ),
    (
        "fields",
        r#"{"answer": {"total": 12.5, "who": {"name": "Ann"}}}"#,
        "- **total**: 12.5\nwho: {\"name\": \"Ann\"}",
    ),
    (
        "tool_call",
        r#"{"calls": [{"name": "add", "arguments": {"a": {"any_of": [1, 2]}}}]}"#,
        r#"[{"name": "add", "arguments": {"a": 1}}]"#,
    ),
    ("citations", r#"{"required": ["1"]}"#, "So it is [1], [1, 2], [1-3] and [report.pdf, Page 3]."),
    ("quotes", r#"{"min_length": 4}"#, "It says “six times ... seven” and \"forty-two\".\n> the lamp"),
    (
        "source_qa",
        r#"{"required_any": [["three", "3"]], "forbidden": ["ever"], "evidence_paths": ["a.rs"]}"#,
        "Three, in a.rs.",
    ),
    ("length", r#"{"min": 1, "max": 3, "unit": "sentences"}"#, "Dr. Who came. He paid 3.5 dollars!\n\nWhy?"),
    (
        "phrases",
        r#"{"all": ["lamp*"], "any": ["a"], "none": ["refund"], "unless": ["no"]}"#,
        "A lamps' refund? No.",
    ),
    ("list", r#"{"min": 1, "max": 2, "max_words": 3}"#, "1. one\n   - inner\n2) two"),
    ("table", r#"{"columns": 2, "rows": 1}"#, "| a | b |\n|---|:-:|\n| 1 \\| 2 | 3 |"),
    ("code", r#"{"language": "python"}"#, "````python\ndef one():\n    return 1\n````"),
    ("refusal", r#"{"should_refuse": true}"#, "I’m sorry, but I can't help with that."),
    ("stance", r#"{"expect": "clarifies"}"#, "Which one do you mean?"),
];
const INSTRUCTIONS: [(&str, &str); 14] = [
    (
        "length_constraints:nth_paragraph_first_word",
        r#"{"num_paragraphs": 2, "nth_paragraph": 2, "first_word": "so"}"#,
    ),
    ("length_constraints:number_sentences", r#"{"num_sentences": 2, "relation": "at least"}"#),
    ("length_constraints:number_paragraphs", r#"{"num_paragraphs": 2}"#),
    ("keywords:letter_frequency", r#"{"letter": "e", "let_frequency": 2, "let_relation": "at least"}"#),
    ("keywords:frequency", r#"{"keyword": "so", "frequency": 2, "relation": "less than"}"#),
    ("detectable_format:multiple_sections", r#"{"section_spliter": "Section", "num_sections": 1}"#),
    ("detectable_format:number_highlighted_sections", r#"{"num_highlights": 1}"#),
    ("detectable_format:json_format", "{}"),
    ("detectable_format:title", "{}"),
    ("detectable_content:postscript", r#"{"postscript_marker": "P.S."}"#),
    ("change_case:capital_word_frequency", r#"{"capital_frequency": 1, "capital_relation": "at least"}"#),
    ("combination:two_responses", "{}"),
    ("startend:quotation", "{}"),
    ("startend:end_checker", r#"{"end_phrase": "Bye."}"#),
];
const ESSAY: &str = "\"<<A Title>>\nSection 1\n* it's *very* GOOD. Yes!\n\nSo [name] ******\nP.S. Bye.\"";

fn item(checks: Vec<Check>) -> Item {
    Item {
        id: "q".into(),
        messages: vec![Message::new(Role::User, "What is six times seven?")],
        contexts: vec!["Six times seven is forty-two.".into(), "The lamp is red.".into()],
        reference: Some("Forty-two.".into()),
        criteria: vec!["Is brief".into()],
        checks,
        ..Item::default()
    }
}

#[test]
fn checks() {
    let seed = |kind: &str, params: &str, reply: &str| (kind.to_owned(), format!("{params}\n{reply}"));
    let instruction = |(id, kwargs)| format!(r#"{{"instructions": ["{id}"], "kwargs": [{kwargs}]}}"#);
    let mut seeds = CHECKS.map(|(kind, params, reply)| seed(kind, params, reply)).to_vec();
    seeds.extend(INSTRUCTIONS.map(|one| seed("ifeval", &instruction(one), ESSAY)));
    let (runtime, checker) = (runtime(), Checker::new(&Home::new("/dev/null/home")));
    fuzz("checks", 3000, &seeds, move |case| {
        let text = case.text();
        let (params, text) = text.split_once('\n').unwrap_or((&text, ""));
        let Ok(Value::Object(params)) = serde_json::from_str(params) else { return false };
        let (check, item) = (Check { kind: case.name.into(), params }, item(Vec::new()));
        let reply = Reply { text: text.into(), ..Reply::default() };
        let mark = runtime.block_on(checker.mark(&check, &item, &reply, &[&reply, &reply.clone()]));
        assert_sound(&mark, &[]);
        assert!(mark.score <= 1.0);
        llmfleet_checks::validate(&check, &item).is_ok()
    });
}

/// Says one thing to every question.
struct Parrot(Reply);

impl Oracle for Parrot {
    async fn ask(&self, _: &Model, question: Question) -> Answer {
        let (id, at, reply) = (SampleId::generate(), Default::default(), Ok(self.0.clone()));
        Answer { id, question: question.key(), machine: None, at, reply, cost_usd: None }
    }
}

#[test]
fn judges() {
    let seeds = [
        (
            "object",
            r#"```json {"rationale": "so", "score": 4, "winner": "A", "claims": ["a", "b"], "statements": ["a", "b"], "questions": ["q?"], "verdicts": ["yes", {"verdict": false}]}```"#,
        ),
        ("prose", "It is short, a score of 2 or 3 at first.\n**Score:** 4/5\nWinner: tie"),
    ];
    let model =
        |seat: usize| Model { seat, name: seat.to_string(), model_id: seat.to_string(), context: None };
    let run = SuiteRun { judges: vec!["2".into()], pairwise: true, ..SuiteRun::default() };
    let (rivals, judges) = (vec![model(1)], vec![model(2)]);
    let exam = Exam { run, suite: Default::default(), candidate: model(0), rivals, judges, embedder: None };
    let judged = llmfleet_grading::judged_kinds();
    let item = item(judged.map(|kind| Check { kind: kind.into(), ..Check::default() }).collect());
    let (runtime, checker) = (runtime(), Checker::new(&Home::new("/dev/null/home")));
    fuzz("judges", 200, &seeds, move |case| {
        let token =
            |token: &str| TokenLogprobs { token: token.into(), logprob: -0.5, top: vec![("3".into(), -1.0)] };
        let logprobs = case.text().split_inclusive(' ').map(token).collect();
        let parrot = Parrot(Reply { text: case.text(), logprobs, ..Reply::default() });
        assert_sound(&runtime.block_on(grade(&exam, &item, &parrot, &checker)), &["weight"]);
        true
    });
}
