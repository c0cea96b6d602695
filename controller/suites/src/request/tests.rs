use super::*;
use llmfleet_advice::evaluate::Operator;
use llmfleet_checks::Checker;
use llmfleet_common::{Home, Reply};
use proptest::{prelude::*, test_runner::RngSeed};

const REQUEST: &str = r#"request_id: notes-001
candidates:
  - {name: "qwen3:8b", provider: ollama}
  - smollm2-135m
scenarios:
  - id: first
    prompt: "Cite and quote: {input}"
    input_file: report.txt
    expected_patterns: ['north.*spring', '\d+ bridges']
custom_scorers: [json_validity, latency, citation_accuracy, verbatim_quote]
scorer_config:
  json_validity: {required_fields: [quote, summary]}
hardware_constraints: {max_ram_gb: 12}
acceptance_criteria:
  - {name: Patterns, metric: pattern_accuracy, threshold: 90%}
  - {name: Wait, metric: latency, operator: "<=", threshold: 1500, unit: ms}
  - {name: In time, metric: latency, threshold: 0.9}
"#;
const REPORT: &str = "[survey.pdf, Page 12]\r\nThe \"north\" bridge reopened\r\nin the spring.\r\n";

fn read(text: &str) -> Result<Request, Error> {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("report.txt"), REPORT).unwrap();
    std::fs::write(folder.path().join("request.yaml"), text).unwrap();
    read_request(&folder.path().join("request.yaml"), false)
}

#[test]
fn a_request_reads_with_its_input_its_units_and_its_defaults() {
    let request = read(&format!("\u{feff}{}", REQUEST.replace('\n', "\r\n"))).unwrap();
    let criteria = request.terms.criteria.iter().map(|one| (one.metric, one.operator, one.threshold));
    let meant = [
        (Metric::PatternAccuracy, Operator::AtLeast, 0.9),
        (Metric::Latency, Operator::AtMost, 1.5),
        (Metric::LatencyScore, Operator::AtLeast, 0.9),
        (Metric::MemoryGb, Operator::AtMost, 12.0),
    ];
    assert_eq!(criteria.collect::<Vec<_>>(), meant);
    assert_eq!(request.candidates[1], Nominee { name: "smollm2-135m".into(), provider: None, line: 4 });
    assert_eq!((request.settings.repeats, request.settings.temperature), (Some(3), Some(0.1)));
    let prompt = &request.scenarios.suite.unwrap().items[0].messages[0].content;
    assert!(prompt.starts_with("Cite and quote: [survey.pdf, Page 12]\nThe"), "{prompt}");
}

#[test]
fn each_mistake_has_its_line_and_its_remedy() {
    for (right, wrong, line, remedy) in [
        ("metric: pattern_accuracy", "metric: patern_accuracy", 15, "did you mean `pattern_accuracy`"),
        ("\"<=\"", "\"=<\"", 16, "did you mean `<=`"),
        ("[json_validity", "[json_valid", 10, "did you mean `json_validity`"),
        ("required_fields", "required", 12, "did you mean `required_fields`"),
        ("max_ram_gb", "max_ram", 13, "did you mean `max_ram_gb`"),
        ("acceptance_criteria", "acceptance_critera", 14, "did you mean `acceptance_criteria`"),
        ("90%", "90", 15, "0.9 or 90%"),
        ("unit: ms", "unit: per_minute", 16, "takes seconds"),
        ("report.txt", "absent.txt", 8, "absent.txt"),
        ("north.*", "(?<=a)", 6, "bad regex"),
        ("expected_patterns", "tags", 15, "needs a scenario with `expected_patterns`"),
    ] {
        let error = read(&REQUEST.replace(right, wrong)).unwrap_err().to_string();
        assert!(error.contains(&format!("request.yaml:{line}:")) && error.contains(remedy), "{error}");
    }
}

#[tokio::test]
async fn each_scorer_reads_only_its_own_part_of_a_json_reply() {
    let (request, home) = (read(REQUEST).unwrap(), tempfile::tempdir().unwrap());
    let (item, checker) =
        (&request.scenarios.suite.as_ref().unwrap().items[0], Checker::new(&Home::new(home.path())));
    let faithful = json!({
        "quote": "The \"north\" bridge reopened\nin the spring",
        "summary": "Words that the source lacks [survey.pdf, Page 12]",
        "tags": ["roads"],
    });
    let loose = json!({"quotes": ["bridge reopened", "it never reopened"], "from": "[survey.pdf, Page 1]"});
    for (text, meant) in [
        (faithful.to_string(), [1.0, 0.5, 1.0, 1.0]),
        (loose.to_string(), [0.5, 0.0, 0.0, 0.5]),
        ("North,\nspring: \"bridge reopened\" [other.pdf, Page 12]".into(), [0.0, 0.5, 0.0, 1.0]),
    ] {
        let marks =
            request.scorers.marks(item, &Reply { text: text.clone(), ..Reply::default() }, &checker).await;
        assert_eq!(marks.into_values().flatten().collect::<Vec<_>>(), meant, "{text}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 64, rng_seed: RngSeed::Fixed(8), failure_persistence: None, ..ProptestConfig::default()
    })]

    #[test]
    fn a_damaged_request_is_read_or_refused_as_bad_input(at in 0..REQUEST.len(), junk in "\\PC{0,6}") {
        let damaged = format!("{}{junk}{}", &REQUEST[..at], &REQUEST[(at + 3).min(REQUEST.len())..]);
        prop_assert!(read(&damaged).err().is_none_or(|error| error.is_bad_input()));
    }
}
