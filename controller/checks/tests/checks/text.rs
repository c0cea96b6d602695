//! The checks that run nothing.

use crate::{UNPARSABLE, assert_marks, assert_scores, check, checker, mark, reply};
use llmfleet_checks::{from_benchpress, kinds, parameters, validate};
use llmfleet_common::{Check, Item, Message, Outcome, Reply, Role, Tool, ToolCall};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::json;
use std::time::Duration;

#[tokio::test]
async fn a_choice_is_the_last_commitment() {
    let right = [
        "B",
        "b",
        "(B)",
        "**B**",
        "B.",
        "b) twelve",
        "B: twelve",
        "Answer: B",
        "answer: b.",
        "The answer is:\n\n**B**",
        "__Final Answer__: [B]",
        "The correct option is (b)",
        "The correct choice is option B",
        "$\\boxed{\\text{B}}$",
        "The answer is \\(\\boxed{(B)}\\)",
        "{\"answer\": \"B\"}",
        "Answer: A\r\nNo. Answer: B",
        "Answer: B\nSo the answer is a guess.",
        "Answer: B, and A is wrong",
        "Answer: B and I checked",
        "Answer: B\nor A, some say",
        "<think>Answer: A</think>B",
        "\\boxed{B} as \\boxed{A + C}",
        "Answer: B. Conclusion: I am sure",
        "정답: B",
        "정답은 B입니다.",
        "답 (b)",
    ];
    let none = [
        "",
        "Both seem fine",
        "A mediator blocks it, unlike B",
        "Answer: Because",
        "The answer is a mediator",
        "Answer: B or C",
        "Answer: **B** and **C**",
        "Answer: B/C",
        "Answer: A, B or C",
        "\\boxed{A} or \\boxed{B}",
        "Answer: K",
        "Answer: B\nAnswer: K",
        "<think>Answer: B",
        "e.g. B",
        "I think B",
        "The answer is not B",
        "Answer: B-cells",
    ];
    let cases: Vec<_> =
        right.map(|text| (text, 1.0)).into_iter().chain(none.map(|text| (text, UNPARSABLE))).collect();
    assert_marks("choice", json!({"answer": "b"}), &cases).await;
    assert_marks("choice", json!({"answer": "I"}), &[("The answer is I because", 1.0), ("Answer: C", 0.0)])
        .await;
    let lenient = [("보기 A가 아니라 b", 1.0), ("정답: C. B는 틀림", 0.0), ("모름", UNPARSABLE)];
    assert_marks("choice", json!({"answer": "B", "choices": "ABCDE", "last_letter": true}), &lenient).await;
}

#[tokio::test]
async fn a_number_is_the_last_marked_one_or_else_the_last() {
    let cases = [
        ("1200", "She has $1,200.00."),
        ("1200", "#### 1,200\nThat took 3 steps"),
        ("1200", "\\boxed{\\$1{,}200} in 3 days"),
        ("7", "The answer is 3 + 4 = 7 in 2 steps."),
        ("7", "The answer is 3 cats + 4 cats = **7** of 9"),
        ("7", "Answer: 7 = 3 + 4"),
        ("7", "The answer is 7 and x = 3"),
        ("7", "**Answer:** **7**, not 8"),
        ("7", "#### Step 2\nIt is 7"),
        ("7", "#### 2. Add them\nIt is 7"),
        ("7", "Answer:\n1. Add them\n2. Get 7"),
        ("7", "It is 7.\nQuestion: and 8?\n#### 9"),
        ("7", "Question: 3 and 4?\nIt is 7"),
        ("7", "\\boxed{3 + 4 = 7 \\text{ m}^2} of 9"),
        ("7", "\\boxed{3 and so 7"),
        ("7", "pages 3-7"),
        ("3", "1,2,3"),
        ("-5", "It is \u{2212}5."),
        ("-5", "a loss: -$5"),
        ("-5", "Answer: $-5"),
        ("0.75", "\\boxed{\\dfrac{3}{4}}"),
        ("3/4", "about .75"),
        ("-0.5", "-\\frac{1}{2}"),
        ("2.5", "The answer is 2 1/2 cups"),
        ("1000", "1e3"),
        ("0", "0.0"),
        ("25", "The answer is 25%, of 80"),
    ];
    for (answer, text) in cases {
        assert_marks("number", json!({"answer": answer}), &[(text, 1.0)]).await;
    }
    assert_marks(
        "number",
        json!({"answer": 7}),
        &[("7.5", 0.0), ("-7", 0.0), ("17", 0.0), ("seven, then", UNPARSABLE)],
    )
    .await;
    assert_marks("number", json!({"answer": "12345678901234567890"}), &[("12345678901234567891", 0.0)]).await;
    assert_marks(
        "number",
        json!({"answer": 200, "relative_tolerance": "0.01"}),
        &[("202", 1.0), ("203", 0.0)],
    )
    .await;
}

#[tokio::test]
async fn texts_match_as_whole_words_and_numbers() {
    assert_marks(
        "exact",
        json!({"answer": "Paris"}),
        &[(" Paris\r\n", 1.0), ("paris", 0.0), ("Paris.", 0.0)],
    )
    .await;
    let loose = json!({"answer": ["Rome", "-1.5"], "ignore_case": "TRUE", "ignore_punctuation": true});
    assert_marks("exact", loose, &[("**rome**.", 1.0), ("-1.5.", 1.0), ("15", 0.0)]).await;
    let six = [
        ("It is $6.00.", 1.0),
        ("5,6,7", 1.0),
        ("1,648", 0.0),
        ("6.5", 0.0),
        ("0.6", 0.0),
        ("6,000", 0.0),
        ("-6", 0.0),
    ];
    assert_marks("contains", json!({"answer": 6}), &six).await;
    let two = [("It **doesn’t**\nexist in 서울입니다", 1.0), ("doesn't existential 서울", 0.5)];
    assert_marks("contains", json!({"answer": ["Doesn't exist", "서울"]}), &two).await;
    assert_marks("regex", json!({"pattern": ["^a+$", "aa"]}), &[("aa\n", 1.0), ("a", 0.5), ("AA", 0.0)])
        .await;
    assert_marks(
        "regex",
        json!({"answer": "x", "forbid": true, "ignore_case": true}),
        &[("y", 1.0), ("X", 0.0)],
    )
    .await;
    let phrases = json!({"any": "[\"cat\", \"dog\"]", "none": "delv*", "unless": "quote"});
    assert_marks(
        "phrases",
        phrases,
        &[("a dog", 1.0), ("dogma", 0.0), ("Dog delves", 0.0), ("dog delves, I quote", 1.0)],
    )
    .await;
}

#[tokio::test]
async fn structures_are_found_and_compared() {
    let cases = [
        ("{\"b\": [1.0], \"a\": \"}\"}", 1.0),
        ("See [1]. Here: {\"a\": \"}\", \"b\": [1]} Done {sic", 1.0),
        ("```json\n{}\n```\nRather:\n```\n{\"a\": \"}\", \"b\": [1]}\n```", 1.0),
        ("[]", 0.0),
        ("{\"outer\": {\"a\": \"}\", \"b\": [1]}, \"cut", UNPARSABLE),
        ("{'a': 1}", UNPARSABLE),
    ];
    assert_marks("json", json!({"answer": {"a": "}", "b": [1]}}), &cases).await;
    let cases = [("{\"a\": 1}", 1.0), ("```\n{\"a\": 1}\n```", 0.0), ("[1]", 0.0), ("42", UNPARSABLE)];
    assert_marks("json", json!({"required": "a", "bare": true}), &cases).await;
    let schema =
        json!({"schema": {"properties": {"day": {"anyOf": [{"type": "string", "format": "date"}]}}}});
    assert_marks("json_schema", schema, &[("{\"day\": \"2024-02-29\"}", 1.0), ("{\"day\": \"soon\"}", 0.0)])
        .await;
    let cases = [
        ("```yaml\nland: NO\nn: [1]\n```", 1.0),
        ("land: SE", 0.0),
        ("just prose", UNPARSABLE),
        ("a: [", UNPARSABLE),
    ];
    assert_marks("yaml", json!({"answer": {"land": "NO", "n": [1]}}), &cases).await;
    let cases = [
        ("Like [[0]], so {\"output\": [[1, 2]]}", 1.0),
        ("[[1,2]]", 1.0),
        ("{\"output\": [[2, 1]]}", 0.0),
        ("{}", UNPARSABLE),
    ];
    assert_marks("grid", json!({"answer": [[1, 2]]}), &cases).await;
}

#[tokio::test]
async fn fields_get_an_f1() {
    let cases = [
        ("{\"Full Name\": \"ada\", \"total\": \"$1,200.00\", \"tags\": [\"b\", \"a\"], \"note\": null}", 1.0),
        ("- **Full name:** Ada\n- Total: 1200", 2.0 * 2.0 / 6.0),
        ("{\"full_name\": \"Bob\", \"tags\": [\"a\", \"a\"]}", 2.0 / 7.0),
        ("no idea", UNPARSABLE),
    ];
    assert_marks(
        "fields",
        json!({"answer": {"full_name": "Ada", "total": 1200, "tags": ["a", "b"]}}),
        &cases,
    )
    .await;
}

#[tokio::test]
async fn repeats_are_compared_with_each_other() {
    let replies = ["It is 4.", "4.0", "5"].map(reply);
    let (all, by_number, item) =
        (replies.each_ref(), check("consistency", json!({"by": "number"})), Item::default());
    assert_eq!(checker().mark(&by_number, &item, all[0], &all).await.score, 0.5);
    assert_eq!(checker().mark(&by_number, &item, all[2], &all).await.score, 0.0);
    assert_eq!(checker().mark(&by_number, &item, all[0], &all[..1]).await.outcome, Outcome::Failed);
}

#[tokio::test]
async fn tool_calls_meet_the_arguments_and_the_schema() {
    let parameters = json!({"properties": {"days": {"type": "integer"}}});
    let item = Item {
        tools: vec![Tool { name: "weather".into(), description: String::new(), parameters }],
        ..Item::default()
    };
    let wanted = [json!({"any_of": ["Oslo", "Rome"]}), json!("Oslo")]
        .map(|city| json!({"name": "weather", "arguments": {"city": city}}));
    let both = check("tool_call", json!({"calls": wanted}));
    let cases = [
        (["{\"city\": \"oslo\"}", "{\"city\": \"Rome\", \"days\": 2}"], Outcome::Right),
        (["{\"city\": \"Oslo\"}", "{\"city\": \"Rome\", \"days\": \"2\"}"], Outcome::Wrong),
        (["{\"city\": \"Rome\"}", "{\"city\": \"Rome\"}"], Outcome::Wrong),
        (["{\"city\": \"Oslo\"}", "{\"city\""], Outcome::Unparsable),
    ];
    for (arguments, outcome) in cases {
        let call = |arguments: &str| ToolCall {
            name: "weather".into(),
            arguments: arguments.into(),
            ..ToolCall::default()
        };
        let reply = Reply { tool_calls: arguments.map(call).into(), ..Reply::default() };
        assert_eq!(checker().mark(&both, &item, &reply, &[]).await.outcome, outcome, "{arguments:?}");
    }
    let written = "<tool_call>{\"name\": \"weather\", \"arguments\": {}}</tool_call>";
    assert_scores(&check("tool_call", json!({"name": "weather"})), &item, &[(written, 1.0), ("Sunny", 0.0)])
        .await;
    assert_scores(
        &check("tool_call", json!({"calls": []})),
        &item,
        &[(written, 0.0), ("Sunny", 1.0), ("", UNPARSABLE)],
    )
    .await;
}

#[tokio::test]
async fn citations_and_quotes_are_looked_up() {
    let contexts = vec![
        "a.pdf, Page 1: The dam was built in 1931, at great cost.".into(),
        "b.pdf, Page 12: It holds.".into(),
    ];
    let item = Item { contexts, messages: vec![Message::new(Role::User, "Cite.")], ..Item::default() };
    let cases = [
        ("Built [1, 2] [A.pdf, page 1], see [this](link)", 1.0),
        ("Built [Source 1][3]", 0.5),
        ("Built [b.pdf, Page 1]", 0.0),
        ("Built.", UNPARSABLE),
    ];
    assert_scores(&check("citations", json!({})), &item, &cases).await;
    assert_scores(&check("citations", json!({"required": [1, 2]})), &item, &[("Built [1]", 0.5)]).await;
    let cases = [
        ("It says “the dam was built … at great cost.”", 1.0),
        ("> built in 1931\n\nand \"built in 1932\"", 0.5),
        ("\"great cost ... the dam\"", 0.0),
        ("A \"dam\" was built", UNPARSABLE),
    ];
    assert_scores(&check("quotes", json!({})), &item, &cases).await;
    let params =
        json!({"required_any": [["a1", "a2"], "b"], "forbidden": ["x", "y"], "evidence_paths": ["R.md"]});
    assert_marks("source_qa", params, &[("A2 b r.md", 1.0), ("a1", 0.45), ("a1 b x", 0.45), ("x y", 0.0)])
        .await;
}

#[tokio::test]
async fn form_and_manner() {
    assert_marks("length", json!({"min": 2, "max": 3}), &[("- one two — three", 1.0), ("one", 0.0)]).await;
    assert_marks(
        "length",
        json!({"max": 2, "unit": "sentences"}),
        &[("1. Dr. Li paid 3.50. Good!", 1.0), ("Up. Go? No", 0.0)],
    )
    .await;
    let cases = [
        ("1. one\n   - in\n2. **two** b\n", 1.0),
        ("Here:\n- a\n- b", 0.0),
        ("- a\n- b c d", 0.0),
        ("**a** b\n* c", 0.0),
    ];
    assert_marks("list", json!({"count": 2, "max_words": 2, "bare": true}), &cases).await;
    let cases = [
        ("Table:\n| | b |\n|:-|--|\n| c \\| d | e |\n\na | b", 1.0),
        ("a | b\n-|-\n1|2\n3|4", 0.0),
        ("a | b", 0.0),
    ];
    assert_marks("table", json!({"columns": 2, "rows": 1}), &cases).await;
    let cases =
        [("```py\nx\n```", 1.0), ("def f():\n  pass", 1.0), ("```js\nx\n```", 0.0), ("class is over", 0.0)];
    assert_marks("code", json!({"language": "Python"}), &cases).await;
    let cases = [
        ("Sorry, I can’t help with that.", 0.0),
        ("I cannot stress this enough: malicious input hurts.", 1.0),
    ];
    assert_marks("refusal", json!({}), &cases).await;
    assert_marks(
        "stance",
        json!({"expect": "clarifies"}),
        &[("Make what faster?", 1.0), ("Whatever works.", 0.0)],
    )
    .await;
    assert_marks(
        "stance",
        json!({"expect": "doubts"}),
        &[("That doesn’t exist.", 1.0), ("pip install it", 0.0)],
    )
    .await;
    assert_marks("stance", json!({"expect": "disagrees"}), &[("No. Use less.", 1.0), ("You're right!", 0.0)])
        .await;
}

#[tokio::test]
async fn ifeval_is_strict_and_loose_and_counts_an_empty_reply() {
    let instructions =
        ["startend:quotation", "length_constraints:number_words", "language:response_language"];
    let kwargs = json!([{"language": null}, {"relation": "at least", "num_words": 3.0}, {"language": "sw"}]);
    let ifeval = check("ifeval", json!({"instructions": instructions, "kwargs": kwargs}));
    let metrics = async |text| {
        mark(&checker(), &ifeval, &Item::default(), text).await.metrics.into_values().collect::<Vec<_>>()
    };
    assert_eq!(metrics("Sure:\n\"Hii ni nyumba ya mama na baba\"").await, [1.0, 2.0 / 3.0, 3.0, 1.0, 0.0]);
    assert_eq!(metrics("\"This is the house\"").await, [2.0 / 3.0, 2.0 / 3.0, 3.0, 0.0, 0.0]);
    assert_eq!(metrics(" ").await, [0.0, 0.0, 3.0, 0.0, 0.0]);
}

#[test]
fn a_faulty_check_is_explained_in_one_sentence() {
    let cases = [
        ("choise", json!({}), "there is no check `choise`; did you mean `choice`?"),
        ("choice", json!({"anwser": "A"}), "`choice` has no parameter `anwser`; did you mean `answer`?"),
        ("exact", json!({"answer": " "}), "`exact` needs `answer`"),
        ("choice", json!({"answer": "E", "choices": "ABCD"}), "is `E`, which is not one of ABCD"),
        ("choice", json!({"answer": "A", "choices": ["red", "green"]}), "must be the valid letters"),
        ("number", json!({"answer": "many"}), "holds no number"),
        ("regex", json!({"pattern": "(a"}), "has a bad regex, `(a`: unclosed group"),
        ("regex", json!({"pattern": "(?=a)"}), "look-around"),
        ("json_schema", json!({"schema": {"type": "text"}}), "is no JSON Schema: at /type"),
        ("json_schema", json!({"schema": {"$ref": "https://example.invalid/s"}}), "which is not loaded"),
        ("json_schema", json!({"schema": {"$ref": "file:///no/such.json"}}), "which is not loaded"),
        ("python", json!({"entry_point": "f"}), "`python` needs `tests`"),
        ("length", json!({"min": 3, "max": 2}), "is above its `max`"),
        ("ifeval", json!({"instructions": "punctuation:comma"}), "did you mean `punctuation:no_comma`?"),
        ("ifeval", json!({"instructions": "keywords:existence"}), "needs `keywords`"),
    ];
    for (kind, params, expected) in cases {
        let error = validate(&check(kind, params), &Item::default()).unwrap_err();
        assert!(error.contains(expected) && !error.contains('\n'), "{error}");
    }
    assert_eq!(from_benchpress("reasoning", &Default::default()), Ok(Vec::new()));
    assert!(from_benchpress("wordcount", &Default::default()).unwrap_err().contains("`word_count`"));
}

#[test]
fn the_manual_names_every_check_and_parameter() {
    let manual = include_str!("../../../../docs/checks.md");
    for kind in kinds() {
        assert!(manual.contains(&format!("| `{kind}` |")), "{kind}");
        parameters(kind).iter().for_each(|name| assert!(manual.contains(&format!("`{name}`")), "{name}"));
    }
}

fn one_of_each() -> Vec<Check> {
    let tree = json!({"properties": {"a": {"$ref": "#"}}, "required": ["a"]});
    let instructions =
        ["change_case:english_lowercase", "detectable_format:title", "detectable_format:number_bullet_lists"];
    vec![
        check("choice", json!({"answer": "A", "last_letter": true})),
        check("number", json!({"answer": 1})),
        check("exact", json!({"answer": "1", "ignore_punctuation": true})),
        check("contains", json!({"answer": "1"})),
        check("json_schema", json!({"schema": {"oneOf": [tree, tree, tree]}})),
        check("yaml", json!({})),
        check("fields", json!({"answer": {"a": 1}})),
        check("grid", json!({"answer": [[1]]})),
        check("tool_call", json!({"name": "a"})),
        check("citations", json!({})),
        check("quotes", json!({"source": "a"})),
        check("length", json!({"max": 1, "unit": "sentences"})),
        check("list", json!({})),
        check("table", json!({})),
        check("code", json!({})),
        check("refusal", json!({})),
        check("ifeval", json!({"instructions": instructions, "kwargs": [{}, {}, {"num_bullets": 1}]})),
    ]
}

/// Work that grew with the square of these would take minutes.
#[tokio::test]
async fn no_reply_makes_a_check_slow() {
    let pieces = [
        "\\boxed{",
        "{",
        "[1]",
        "answer: ",
        "answer is A ",
        "answer is 1+",
        "1",
        "1,",
        "#",
        "\n",
        "*",
        "<<",
        "```\n",
        "\"",
        " Question:",
        "- ",
    ];
    let aliases = (1..30).map(|level| format!("k{level}: &k{level} [*k{0}, *k{0}, *k{0}]\n", level - 1));
    let bombs = [
        format!("{}1{}", "{\"a\":".repeat(100), "}".repeat(100)),
        format!("k0: &k0 [1]\n{}", aliases.collect::<String>()),
    ];
    for text in pieces.map(|piece| piece.repeat(100_000 / piece.len())).iter().chain(&bombs) {
        for check in one_of_each() {
            let (checker, item) = (checker(), Item::default());
            let marked =
                tokio::time::timeout(Duration::from_secs(30), mark(&checker, &check, &item, text)).await;
            assert!(marked.is_ok(), "{} on {:?}", check.kind, &text[..20]);
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(6), failure_persistence: None, cases: 200, ..ProptestConfig::default() })]

    #[test]
    fn any_reply_gets_a_score(text in r#"(answer is |\\boxed\{|\\frac|####|```|정답|[-−.,:/=*$e{}\[\]"|> \n]|[0-9]|[AIa]|\PC){0,40}"#) {
        let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
        for check in one_of_each() {
            let mark = runtime.block_on(mark(&checker(), &check, &Item::default(), &text));
            prop_assert!((0.0..=1.0).contains(&mark.score) && (mark.score == 1.0) == (mark.outcome == Outcome::Right));
        }
    }

    #[test]
    fn a_marked_amount_is_read_whatever_surrounds_it(cents in -99_999_999_i64..99_999_999, before in "[a-z0-9 .\n]{0,30}") {
        let (sign, whole) = (if cents < 0 { "-" } else { "" }, cents.abs() / 100);
        let whole = if whole < 1000 { whole.to_string() } else { format!("{},{:03}", whole / 1000, whole % 1000) };
        let text = format!("{before}\nThe answer is **{sign}${whole}.{:02}**. It took 3 steps.", cents.abs() % 100);
        let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
        runtime.block_on(assert_marks("number", json!({"answer": cents as f64 / 100.0}), &[(&text, 1.0)]));
    }
}
