use super::rows::Capped;
use super::*;
use proptest::{prelude::*, test_runner::RngSeed};
use std::io::Read;

const TRACE: Reading = Reading { is_timed: true, lines: None, seconds: None };

fn lines(name: &str, text: impl AsRef<[u8]>, reading: Reading) -> Result<Vec<ScriptLine>> {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join(name), text).unwrap();
    read(&folder.path().join(name), reading)
}

fn shapes(name: &str, text: &str, reading: Reading) -> Vec<(f64, u32, u32)> {
    let lines = lines(name, text, reading).unwrap();
    lines.iter().map(|line| (line.at_s, line.prompt_tokens, line.max_tokens)).collect()
}

#[test]
fn the_public_traces_have_their_own_units() {
    let mooncake = "{\"timestamp\": 2500, \"input_length\": 700, \"output_length\": 9, \"hash_ids\": [0, 1]}\n\
                    {\"timestamp\": 1000, \"input_length\": 300, \"output_length\": 5}\n";
    let azure = "\u{feff}TIMESTAMP,ContextTokens,GeneratedTokens\r\n2023-11-16 18:17:03.9799600,300,5\r\n\
                 2023-11-16 19:17:05.479960+01:00,700,9\r\n";
    let burst = "Timestamp,Model,Request tokens,Response tokens\n5,A,300,5\n6,A,0,0\n,,,\n  \n6.5,B,700,9\n";
    let (german, tabbed) = (&*burst.replace(',', ";").replace('.', ","), &*burst.replace(',', "\t"));
    let titled = &*format!("sep=;\nMonday, by night\n\n{german}{}", german.lines().next().unwrap());
    for (name, text) in [
        ("m.jsonl", mooncake),
        ("a.CSV", azure),
        ("b.csv", burst),
        ("g.csv", german),
        ("t.tsv", tabbed),
        ("s.csv", titled),
    ] {
        assert_eq!(shapes(name, text, TRACE), [(0.0, 300, 5), (1.5, 700, 9)], "{name}");
    }
    assert_eq!(lines("m.jsonl", mooncake, TRACE).unwrap()[1].blocks, [0, 1]);
    assert_eq!(lines("m.csv", "at_s;input_length;hash_ids\n0;700;[0, 1]", TRACE).unwrap()[0].blocks, [0, 1]);
    assert_eq!(shapes("b.csv", burst, Reading { seconds: Some(1.0), ..TRACE }).len(), 1);
    assert_eq!(shapes("b.csv", burst, Reading { lines: Some(1), ..TRACE }).len(), 1);
}

#[test]
fn a_history_is_one_request_and_turns_are_several() {
    let said = |name, text: &str| {
        let line = lines(name, text, Reading::default()).unwrap().remove(0);
        (
            line.messages.into_iter().map(|message| message.content).collect::<Vec<_>>().join("|"),
            line.follow_ups.join("|"),
        )
    };
    let history = r#"{"messages": [{"role": "user", "content": "a"}, {"role": "assistant", "content": "b"},
        {"role": "user", "content": [{"type": "text", "text": "c"}]}, {"role": "assistant", "content": "d"}]}"#;
    let share_gpt = r#"[{"conversations": [{"from": "human", "value": "a"}, {"from": "gpt", "value": "b"},
        {"from": "human", "value": "c"}]}]"#;
    assert_eq!(said("h.jsonl", &history.replace('\n', "")), ("a|b|c".into(), "".into()));
    assert_eq!(said("s.json", share_gpt), ("a".into(), "c".into()));
    assert_eq!(said("t.jsonl", r#"{"system": "s", "turns": ["a", "b"]}"#), ("s|a".into(), "b".into()));
    assert_eq!(said("p.txt", "\u{feff}\r\n[1] why?\r\n"), ("[1] why?".into(), "".into()));
    assert_eq!(said("p.txt", "one\rtwo\r"), ("one".into(), "".into()));
    assert_eq!(said("p.csv", "id,Prompt\n1,\"a, b\"\n"), ("a, b".into(), "".into()));
}

#[test]
fn a_bad_line_is_named() {
    let fault = |text: &str| lines("t.jsonl", text, TRACE).unwrap_err().to_string();
    assert!(
        fault("{\"at_s\": 0, \"prompt\": \"a\"}\n\n{\"prompt\": \"b\"}")
            .contains("t.jsonl:3: it has no `timestamp`")
    );
    assert!(fault("# notes\n{\"at_s\": 0, \"prompt\": \"a\"}").contains(":1: not valid JSON"));
    assert!(fault("{\"at_s\": 0, \"input_length\": -1}").contains(":1: the prompt's length is -1"));
    assert!(fault("{\"at_s\": 0}").contains("no `prompt`") && fault("\n").ends_with("has no requests"));
    for (rows, cause) in
        [("1,\"c\n2,d", "a quote in this row is never closed"), ("x,c", "it has no `timestamp`")]
    {
        let text = format!("My trace\nat_s,prompt\n0,\"a\nb\"\n\n{rows}");
        for text in [text.replace('\n', "\r\n"), text] {
            let fault = lines("t.csv", text, TRACE).unwrap_err().to_string();
            assert!(fault.contains(&format!("t.csv:6: {cause}")), "{fault}");
        }
    }
}

#[test]
fn nothing_past_a_limit_is_left_out_in_silence() {
    let capped = |limit| std::io::read_to_string(Capped(b"one\ntwo\n".take(limit)));
    assert_eq!(capped(9).unwrap(), "one\ntwo\n");
    assert!(capped(4).unwrap_err().to_string().contains("--requests"));
    let text = format!("{}\n", "a".repeat(1 << 20)).repeat(49);
    assert!(
        lines("p.txt", text, Reading::default()).unwrap_err().to_string().contains("p.txt:49: the limit is")
    );
}

#[test]
fn an_array_is_read_only_as_far_as_it_is_wanted() {
    let (whole, cut) = (" [\"a]\",\n {\"prompt\": \"b\"} ]\n", "[\"a\", \"b\", \"c\"");
    assert_eq!(lines("p.json", whole, Reading::default()).unwrap()[1].messages[0].content, "b");
    assert_eq!(lines("p.json", cut, Reading { lines: Some(2), ..Reading::default() }).unwrap().len(), 2);
    assert!(lines("p.json", cut, Reading::default()).unwrap_err().to_string().contains(":4: not valid JSON"));
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(5), failure_persistence: None, cases: 64, ..ProptestConfig::default()
    })]

    #[test]
    fn a_trace_that_reads_starts_at_zero_and_is_in_order(
        rows in prop::collection::vec("(-?[0-9]{1,7}|1e400|nan|x),[0-9]{1,3},[0-9]{1,3}", 0..6),
    ) {
        if let Ok(lines) = lines("t.csv", format!("timestamp,input_length,output_length\n{}", rows.join("\n")), TRACE) {
            prop_assert!(lines[0].at_s == 0.0 && lines.is_sorted_by_key(|line| line.at_s));
            prop_assert!(lines.iter().all(|line| line.at_s.is_finite() && line.prompt_tokens > 0));
        }
    }
}
