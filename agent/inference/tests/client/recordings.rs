//! The reader, with no socket: recordings of real servers, and the shapes that they lack.

use super::*;
use llmfleet_common::{Price, Usage};
use llmfleet_inference::{AnswerReader, Api};
use proptest::{collection::vec, prelude::*, test_runner::RngSeed};

/// `sizes` are taken in turn, round and round.
fn read(mut reader: AnswerReader, mut body: &[u8], sizes: &[usize]) -> Result<Answer, Error> {
    for (size, at_us) in sizes.iter().cycle().zip(0..) {
        let Some(bytes) = body.split_off(..body.len().min(*size)).filter(|bytes| !bytes.is_empty()) else {
            break;
        };
        reader.push(bytes, at_us)?;
    }
    reader.finish()
}

fn events(api: Api, events: &[Value]) -> Result<Answer, Error> {
    let frame = |event| if api == Api::Ollama { format!("{event}\n") } else { format!("data: {event}\n\n") };
    read(AnswerReader::of(api), events.iter().map(frame).collect::<String>().as_bytes(), &[5])
}

#[tokio::test]
#[ignore = "reads the recordings in ../shared/data/streams"]
async fn recordings_read_as_expected_however_they_are_split() {
    let folder = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../shared/data/streams");
    let expected: Value =
        serde_json::from_slice(&std::fs::read(folder.join("expected.json")).unwrap()).unwrap();
    let mut random = fastrand::Rng::with_seed(1);
    let mut checked = 0;
    for (name, expected) in expected.as_object().unwrap().iter().filter(|(_, entry)| entry["api"] != "info") {
        let reader = || match expected["api"].as_str().unwrap() {
            "llama-completion" => AnswerReader::new(&Dialect::LlamaCpp),
            api => AnswerReader::of(serde_json::from_value(json!(api.split('-').next())).unwrap()),
        };
        let body = std::fs::read(folder.join(name)).unwrap();
        checked += 1;
        if expected["status"] != 200 {
            let head = format!("HTTP/1.1 {} x\r\ncontent-length: {}\r\n\r\n", expected["status"], body.len());
            let server = transport::Raw::saying([head.as_bytes(), &body].concat()).await;
            let error = timed(&server.client()).await.unwrap_err();
            let Error::Refused { message, .. } = error else { panic!("{name}: {error}") };
            assert!(message.starts_with(expected["error"].as_str().unwrap().trim_end_matches('.')), "{name}");
            continue;
        }
        let splits = (0..20).map(|_| (0..50).map(|_| random.usize(1..400)).collect());
        for sizes in splits.chain([vec![1], vec![7], vec![usize::MAX]]) {
            let found = match read(reader(), &body, &sizes) {
                Ok(Answer { text, reasoning, timing, .. }) => json!({
                    "outcome": "ok", "text": text, "reasoning": reasoning, "finish_reason": timing.finish_reason,
                    "output_events": timing.chunk_us.len(), "prompt_tokens": timing.prompt_tokens,
                    "cached_tokens": timing.cached_tokens, "output_tokens": timing.output_tokens,
                    "reasoning_tokens": timing.reasoning_tokens,
                }),
                Err(Error::InStream(message)) => json!({"outcome": "stream_error", "error": message}),
                Err(Error::Truncated) => json!({"outcome": "truncated"}),
                Err(error) => panic!("{name}: {error}"),
            };
            for (field, value) in found.as_object().unwrap() {
                assert_eq!(value, &expected[field], "{field} of {name}");
            }
        }
    }
    assert!(checked >= 40, "only {checked} recordings");
}

#[test]
fn each_apis_reasoning_and_tool_calls_read_alike() {
    let delta = |delta: Value| json!({"choices": [{"delta": delta}]});
    let call = |call: Value| delta(json!({"tool_calls": [call]}));
    let block =
        |index: u32, delta: Value| json!({"type": "content_block_delta", "index": index, "delta": delta});
    let tool_use =
        |index: u32, name| json!({"index": index, "content_block": {"id": name, "name": name, "input": {}}});
    let cohere =
        |kind, index: u32, said: Value| json!({"type": kind, "index": index, "delta": {"message": said}});
    let (whole, empty) = (json!({"name": "add", "arguments": {"a": 1}}), json!({"name": "now"}));
    let streams = [
        (
            Api::OpenAi,
            vec![
                delta(json!({"reasoning": "hm"})),
                call(json!({"index": 0, "id": "1", "function": {"name": "add", "arguments": "{\"a\""}})),
                call(json!({"index": 0, "function": {"arguments": ":1}"}})),
                call(json!({"index": 0, "id": "2", "function": empty})),
                json!({"choices": [{"finish_reason": "tool_calls"}]}),
            ],
        ),
        (
            Api::Anthropic,
            vec![
                block(0, json!({"thinking": "hm"})),
                block(0, json!({"signature": "c2ln"})),
                tool_use(1, "add"),
                block(1, json!({"partial_json": "{\"a\":1}"})),
                tool_use(2, "now"),
                json!({"delta": {"stop_reason": "tool_use"}}),
            ],
        ),
        (
            Api::Gemini,
            vec![json!({"candidates": [{"finishReason": "STOP", "content": {"parts": [
                {"text": "hm", "thought": true}, {"functionCall": {"name": "add", "args": {"a": 1}}}, {"functionCall": empty},
            ]}}]})],
        ),
        (
            Api::Cohere,
            vec![
                cohere("message-start", 0, json!({"content": [], "tool_calls": []})),
                cohere("tool-plan-delta", 0, json!({"tool_plan": "hm"})),
                cohere("tool-call-start", 0, json!({"tool_calls": {"id": "1", "function": {"name": "add"}}})),
                cohere("tool-call-delta", 0, json!({"tool_calls": {"function": {"arguments": "{\"a\":1}"}}})),
                cohere("tool-call-start", 1, json!({"tool_calls": {"id": "2", "function": empty}})),
                json!({"type": "message-end", "delta": {"finish_reason": "TOOL_CALL"}}),
            ],
        ),
        (
            Api::Ollama,
            vec![
                json!({"message": {"thinking": "hm", "tool_calls": [{"function": whole}, {"function": empty}]}}),
                json!({"done": true, "done_reason": "stop"}),
            ],
        ),
    ];
    for (api, stream) in streams {
        let Answer { text, reasoning, tool_calls, .. } = events(api, &stream).unwrap();
        let calls: Vec<_> =
            tool_calls.iter().map(|call| format!("{}{}", call.name, call.arguments)).collect();
        assert_eq!((&*text, &*reasoning, &*calls.join(" ")), ("", "hm", r#"add{"a":1} now{}"#), "{api:?}");
        assert_ne!(tool_calls[0].id, tool_calls[1].id);
    }
}

#[test]
fn the_counts_beside_a_summary_of_reasoning_do_not_time_the_answer() {
    let event = |part: Value, thoughts: u32, answer: u32, reason: Option<&str>| {
        json!({"candidates": [{"content": {"parts": [part]}, "finishReason": reason}],
               "usageMetadata": {"thoughtsTokenCount": thoughts, "candidatesTokenCount": answer}})
    };
    let stream = [
        event(json!({"text": "hm", "thought": true}), 50, 0, None),
        event(json!({"text": "a"}), 900, 1, None),
        event(json!({"text": "b"}), 900, 2, Some("STOP")),
    ];
    let timing = events(Api::Gemini, &stream).unwrap().timing;
    assert_eq!((timing.output_tokens, timing.running_tokens()), (Some(902), None));
}

#[test]
fn a_running_count_does_not_make_a_broken_stream_whole() {
    let event = json!({"choices": [{"delta": {"content": "a"}}], "usage": {"completion_tokens": 1}});
    let body = format!("data: {event}\n\ndata: [DONE]\n\n");
    assert_eq!(read(AnswerReader::of(Api::OpenAi), body.as_bytes(), &[9]), Err(Error::Truncated));
}

#[test]
fn gemini_ends_an_answer_as_a_failure_or_as_cut_short() {
    let ended_by = |reason| events(Api::Gemini, &[json!({"candidates": [{"finishReason": reason}]})]);
    assert!(matches!(ended_by("MALFORMED_RESPONSE"), Err(Error::InStream(_))));
    assert!(ended_by("CONTINUATION").unwrap().is_cut_short() && !ended_by("SAFETY").unwrap().is_cut_short());
}

#[test]
fn a_cost_follows_what_each_api_bills() {
    let price = Price { cached_input: Some(1e5), cache_write: Some(2e6), ..Price::new(1e6, 5e6) };
    let cohere = json!({"type": "message-end", "delta": {"finish_reason": "COMPLETE", "usage": {
        "billed_units": {"input_tokens": 7, "output_tokens": 21.0},
        "tokens": {"input_tokens": 502, "output_tokens": 24}, "cached_tokens": 448}}});
    let anthropic = json!({"delta": {"stop_reason": "end_turn"}, "usage": {
        "input_tokens": 3, "cache_read_input_tokens": 100, "cache_creation_input_tokens": 20, "output_tokens": 1}});
    let openai = json!({"choices": [{"finish_reason": "stop"}], "usage": {"prompt_tokens": 123,
        "completion_tokens": 1, "prompt_tokens_details": {"cached_tokens": 100, "cache_write_tokens": 20}}});
    for (api, event, counted, usd) in [
        (Api::Cohere, cohere, 502, 112.0),
        (Api::Anthropic, anthropic, 123, 58.0),
        (Api::OpenAi, openai, 123, 58.0),
    ] {
        let usage = Usage::from(&events(api, &[event]).unwrap().timing);
        assert_eq!((usage.prompt_tokens, price.of(usage)), (Some(counted), Some(usd)), "{api:?}");
        assert_eq!(price.of([usage; 2].into_iter().sum()), Some(2.0 * usd), "{api:?}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(3), failure_persistence: None, ..ProptestConfig::default()
    })]

    /// Events that look like the one before them skip the parser.
    #[test]
    fn any_texts_come_back_as_they_were_sent(
        pieces in vec((any::<bool>(), "(content|[a \"\\\\\n中},:]{0,5})", any::<bool>()), 0..12),
    ) {
        let event = |(thinks, text, has_more): &(bool, String, bool)| {
            let mut delta = json!({if *thinks { "reasoning" } else { "content" }: text});
            if *has_more {
                delta["role"] = json!("assistant");
            }
            json!({"choices": [{"delta": delta}]})
        };
        let end = json!({"choices": [{"finish_reason": "stop"}]});
        let answer = events(Api::OpenAi, &pieces.iter().map(event).chain([end]).collect::<Vec<_>>()).unwrap();
        let sent = |thinks| pieces.iter().filter(|one| one.0 == thinks).map(|one| &*one.1).collect::<String>();
        prop_assert_eq!((answer.text, answer.reasoning), (sent(false), sent(true)));
    }
}
