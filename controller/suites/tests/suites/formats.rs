use crate::{Folder, items_of};
use llmfleet_common::{Procedure, Role};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::json;

const JSONL: &str = r#"{"id": "007", "prompt": "Version?", "check": "exact", "answer": 3.10, "category": "Facts"}
{"id": 2, "prompt": "Say \"no\", then\nstop; é", "check": "contains", "answer": ["no", "stop"]}
{"id": "c", "prompt": "Half of 7?", "check": "number", "answer": 3.5, "weight": 2}
"#;
const YAML: &str = r#"
name: mine
items:
  - {id: 007, prompt: "Version?", check: exact, answer: 3.10, tags: {category: facts}}
  - id: 2
    Prompt: |-
      Say "no", then
      stop; é
    checks:
      - {check: Contains, answer: [no, stop]}
  - {id: c, question: "Half of 7?", check: number, expected: 3.5, weight: 2, notes: easy}
"#;
const CSV: &str = r#"id,prompt,check,answer,category,weight
007,Version?,exact,3.10,Facts,
2,"Say ""no"", then
stop; é",contains,"[""no"", ""stop""]",,
c,Half of 7?,number,3.5,,2
"#;
const SPREADSHEET: &str = r#"My questions;;;;;;

;ID; Prompt ;CHECK;Answer;Category;Weight
0;007;Version?;Exact;3.10;Facts;
;;;;;;
1;2;"Say ""no"", then
stop; é";contains;"[""no"", ""stop""]";;
2;c ;Half of 7?;number;3,5;;2,0
"#;

#[test]
fn every_format_and_way_of_saving_gives_the_same_items() {
    let expected = items_of("a.jsonl", JSONL);
    assert_eq!((expected[0].id.as_str(), &expected[0].checks[0].params["answer"]), ("007", &json!("3.10")));
    let array = format!("[\n{}\n]", JSONL.trim().replace("}\n{", "},\n{"));
    let tabs = SPREADSHEET.replace(';', "\t").replace("stop\t", "stop;");
    let files = [
        ("a.JSONL", JSONL),
        ("a.json", &array),
        ("a.yml", YAML),
        ("a.csv", CSV),
        ("b.csv", SPREADSHEET),
        ("a.tsv", &tabs),
    ];
    for (name, text) in files {
        let windows = format!("\u{feff}{}\r\n", text.replace('\n', "\r\n"));
        let wide: Vec<u8> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
        for bytes in [text.as_bytes(), windows.as_bytes(), &wide] {
            assert_eq!(items_of(name, bytes), expected, "{name}");
        }
    }
}

#[test]
fn the_order_of_columns_leaves_the_version_as_it_is() {
    let version = |text: &str| Folder::with(&[("s.csv", text)]).load("s.csv").unwrap().version;
    assert_eq!(
        version("prompt,check,answer,tolerance\n?,number,7,1"),
        version("tolerance,answer,check,prompt\n1,7,number,?")
    );
}

#[test]
fn a_bad_suite_names_file_line_and_cause() {
    let good = r#"{"id": "a", "prompt": "?", "check": "exact", "answer": "x"}"#;
    let rows = [
        (good, "the id `a` is repeated from line 1"),
        (r#"{"prompt": "?", "check": "exakt", "answer": "x"}"#, "did you mean `exact`?"),
        (r#"{"prompt": "?", "check": "regex", "pattern": "("}"#, "`pattern`"),
        (r#"{"prompt": "?", "check": "exact"}"#, "needs `answer`"),
        (r#"{"prompt": "?", "answer": "x"}"#, "`answer` needs a `check`"),
        (r#"{"check": "exact", "answer": "x"}"#, "`prompt` is missing"),
        (r#"{"prompt": "?", "critera": "x"}"#, "did you mean `criteria`?"),
        (r#"{"prompt": "?", "prompt": "!"}"#, "`prompt` appears twice"),
        (r#"{"prompt": "?", "weight": -1}"#, "`weight`: `-1` is not a number"),
        (r#"{"prompt": "?", "options": ["x", "y"], "answer": 1}"#, "is no option"),
        (r#"{"prompt": "?", "check": "program", "file": "gone.py"}"#, "gone.py: no such file"),
        (r#"{"messages": [{"role": "assistant", "content": "Hi"}]}"#, "ends with the assistant"),
        (r#"{"prompt": "?",}"#, "not valid JSON"),
        (&format!(r#"{{"prompt": {}{}}}"#, "[".repeat(100), "]".repeat(100)), "nested more than 64"),
    ];
    let text: String = rows.iter().map(|(row, _)| format!("\n\n{row}")).collect();
    for (row, cause) in rows {
        let refusal = Folder::with(&[("s.jsonl", format!("{good}\n\n{row}\n"))]).refusal("s.jsonl");
        assert!(refusal.starts_with("s.jsonl:3:1: ") && refusal.contains(cause), "{refusal}");
    }
    assert!(Folder::with(&[("s.jsonl", text)]).refusal("s.jsonl").lines().count() > 1);

    let fenced = Folder::with(&[("s.json", "```json\n{\n  \"prompt\": \"a\"\n}\n```")]).refusal("s.json");
    assert!(fenced.starts_with("s.json:1:1: not valid JSON") && fenced.lines().count() == 1, "{fenced}");

    let files: [(&str, &[u8], &str); 9] = [
        (
            "s.yaml",
            b"items:\n  - prompt: a\n\n  - prompt: b\n    check: nope\n",
            "s.yaml:4:1: item `2`: unknown check",
        ),
        ("s.yaml", b"default: {}\nitems: [{prompt: a}]\n", "s.yaml:1:1: unknown field `default`"),
        ("s.csv", b"prompt,check\n\"a\nb\",code\n\n\nc,nope\n", "s.csv:6:1: item `2`: unknown check"),
        ("s.csv", b"prompt\na\nb,c\n", "s.csv:3:1: column 2 has no name"),
        ("s.csv", b"prompt\na\n\"b\nc\n", "s.csv:3:1: a quote in this row is never closed"),
        ("s.csv", b"prompt;check;answer\na;number;1,234\n", "s.csv:2:1: `1,234` could be 1234 or 1.234"),
        ("s.csv", b"prompt\ncaf\xe9\n", "s.csv:2:1: this is not UTF-8"),
        ("s.jsonl", b"\n", "s.jsonl:1:1: the suite has no items"),
        ("s.xlsx", b"PK", "cannot read s.xlsx as a suite"),
    ];
    for (name, content, start) in files {
        let refusal = Folder::with(&[(name, content)]).refusal(name);
        assert!(refusal.starts_with(start), "{refusal}");
    }
}

#[test]
fn a_column_of_the_users_own_is_set_aside_with_a_warning_and_a_slip_is_refused() {
    let csv = "prompt,check,answer,Author,source,_mine\na,exact,b,,book,x\nc,exact,d,me,web,y\n";
    let folder = Folder::with(&[("s.csv", csv), ("t.csv", &csv.replace("Author", "catgory"))]);
    let warnings = folder.load("s.csv").unwrap().warnings;
    let found: Vec<_> = warnings.iter().map(|one| (one.line, &one.message[..8])).collect();
    assert_eq!(found, [(3, "`author`"), (2, "`source`")]);
    assert_eq!(folder.refusal("t.csv"), "t.csv:3:1: unknown field `catgory`; did you mean `category`?");
}

#[test]
fn options_conversations_contexts_and_programs() {
    let yaml = r#"
defaults: {max_tokens: 9}
items:
  - {prompt: "Which?", options: [red, 1.50, no], answer: no}
  - {prompt: The sky is, check: likeliest, options: [green, blue], answer: B}
  - messages: [{role: System, content: Be brief.}, {role: user, content: one}, {role: user, content: two}]
    follow_ups: three
  - {prompt: "Who?", contexts: [first, second], check: faithfulness}
  - {prompt: "{contexts}\nWho?", contexts: first, check: json, answer: {country: no, ok: true, price: 4.50}}
  - {prompt: "?", check: program, file: lib/check.py, answer: 3}
"#;
    let folder = Folder::with(&[("in/s.yaml", yaml), ("in/lib/check.py", "\u{feff}print(1)\r\n")]);
    let loaded = folder.load("in/s.yaml").unwrap();
    let suite = loaded.suite.unwrap();
    assert!(
        loaded.needs_likelihoods
            && !suite.is_public
            && suite.items.iter().all(|item| item.max_tokens == Some(9))
    );
    let [choice, likeliest, talk, rag, placed, program] = &suite.items[..] else { panic!() };
    assert!(choice.messages[0].content.starts_with("Which?\n\nA) red\nB) 1.50\nC) no\n\n"));
    assert_eq!(json!(choice.checks[0].params), json!({"answer": "C", "choices": "ABC"}));
    let continuations = vec![" green".into(), " blue".into()];
    assert_eq!(
        likeliest.procedure,
        Some(Procedure::Likeliest { context: "The sky is".into(), continuations, right: 1 })
    );
    assert_eq!((talk.messages.len(), talk.follow_ups.join(" ")), (2, "two three".into()));
    assert!(
        rag.messages[0].role == Role::System && rag.messages[0].content.ends_with("[1] first\n\n[2] second")
    );
    assert_eq!(placed.messages[0].content, "[1] first\nWho?");
    assert_eq!(placed.checks[0].params["answer"], json!({"country": "no", "ok": true, "price": 4.5}));
    assert_eq!(json!(program.checks[0].params), json!({"answer": 3, "source": "print(1)\n"}));

    std::fs::write(folder.0.path().join("in/lib/check.py"), "print(0)").unwrap();
    assert_ne!(folder.load("in/s.yaml").unwrap().version, loaded.version);
    assert_eq!(items_of("s.csv", "Question,A,B,Answer\nWhich?,x,y,b\n")[0].checks[0].params["answer"], "B");
}

#[test]
fn other_programs_files_load_into_the_same_model() {
    let benchpress = json!({"meta": {"name": "n"}, "prompts": [
        {"id": "W1", "prompt": "?", "ideal": "Short.", "criteria": ["brief"], "check_type": "response_length", "max_words": 5},
        {"id": "R1", "prompt": "?", "ideal": "Deep.", "check_type": "reasoning"},
    ]});
    let items = items_of("p.json", format!("{benchpress:#}"));
    assert_eq!(
        (items[0].checks.len(), items[1].checks.len(), items[1].reference.as_deref()),
        (1, 0, Some("Deep."))
    );

    let ai_eval = "name: d\nversion: 1.0\ncategory: code-generation\ntests:\n- id: t\n  prompt: Add.\n  expected: 5\n  \
        expected_patterns: [def]\n  test_code: assert add(2, 3) == 5\n  language: python\n  tags: [x]\n  scoring_rubric: Tidy\n";
    let item = &items_of("d.yaml", ai_eval)[0];
    assert_eq!(
        item.checks.iter().map(|check| &check.kind).collect::<Vec<_>>(),
        ["regex", "contains", "python"]
    );
    assert_eq!((item.tags.skill.as_deref(), item.criteria.concat()), (Some("code"), "Tidy".into()));

    let test = "---\ndifficulty: Boss\nchecks:\n  - Loads\n  - Gravity: it falls\n  - {label: Stops, verify: Wait}\n---\n# T\n\n\
        ```\nnot this\n```\n## Prompt\n\n````text\nDraw.\n```\ninner\n```\n````\n";
    let folder = Folder::with(&[
        ("t/ball.md", test),
        ("t/README.md", "Tests"),
        ("bad/x.md", "# T\n\n## Prompt\n\n```\nDraw."),
    ]);
    let items = folder.items("t");
    assert_eq!(items, folder.items("t/ball.md"));
    assert_eq!((items[0].id.as_str(), items[0].tags.difficulty.as_deref()), ("ball", Some("boss")));
    assert_eq!(items[0].messages[0].content, "Draw.\n```\ninner\n```");
    assert_eq!(items[0].criteria, ["Loads", "Gravity: it falls", "Stops (Wait)"]);
    assert_eq!(folder.refusal("bad"), "bad/x.md:5:1: this block is never closed");
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 128, rng_seed: RngSeed::Fixed(6), failure_persistence: None, ..Default::default() })]

    #[test]
    fn any_text_comes_back_as_it_was_written(prompt in "[a-z][ -~é\n]{0,30}[a-z]", answer in "[0-9]{1,3}\\.[0-9]0|00[0-9]|no|True|\\[[0-9]\\]") {
        let cell = |text: &str| format!("\"{}\"", text.replace('"', "\"\""));
        let bare = if answer.starts_with('[') { json!(answer).to_string() } else { answer.clone() };
        let files = [
            ("s.jsonl", json!({"prompt": prompt, "check": "exact", "answer": answer}).to_string()),
            ("s.yaml", format!("- prompt: {}\n  check: exact\n  answer: {bare}\n", json!(prompt))),
            ("s.csv", format!("prompt;check;answer\n{};exact;{}\n", cell(&prompt), cell(&answer))),
        ];
        for (name, text) in files {
            let item = &items_of(name, text)[0];
            prop_assert_eq!((&item.messages[0].content, &item.checks[0].params["answer"]), (&prompt, &json!(answer)));
        }
    }

    #[test]
    fn a_damaged_file_is_read_or_refused_without_a_panic(file in 0..4usize, place in 0..400usize, cut in 0..9usize, junk in "[\\[\\]{}\",:;&*`é\n -]{0,4}") {
        let markdown = "---\nchecks: [a]\n---\n## Prompt\n```\né\n```\n";
        let (name, text) = [("s.jsonl", JSONL), ("s.yaml", YAML), ("s.csv", CSV), ("s.md", markdown)][file];
        let mut letters: Vec<char> = text.chars().collect();
        let place = place % letters.len();
        letters.splice(place..(place + cut).min(letters.len()), junk.chars());
        let outcome = Folder::with(&[(name, String::from_iter(letters))]).load(name);
        let place = format!("{name}:");
        prop_assert!(outcome.err().is_none_or(|error| error.to_string().contains(&place)));
    }
}
