//! Each API's stream, and the HTTP around it.

use super::{SIGNED, assert_sound, fuzz, runtime};
use llmfleet_analysis::speed::summarize;
use llmfleet_common::{Chat, Record, Round, Sample, Timing, Usage};
use llmfleet_inference::{AnswerReader, Client, Dialect, Target, Timed};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

/// One event a line.
const STREAMS: [(&str, &str); 8] = [
    (
        "openai",
        r#"{"model":"m","choices":[{"index":0,"delta":{"content":"<think>hm"}}],"usage":{"completion_tokens":1}}
{"choices":[{"delta":{"content":"</think>one"},"logprobs":{"content":[{"token":"a","logprob":-0.5,"top_logprobs":[]}]}}],"usage":{"completion_tokens":2}}
{"choices":[{"delta":{"content":" two"}}]}
{"choices":[{"delta":{"content":" three"}}]}
{"choices":[{"delta":{"tool_calls":[{"index":0,"id":"1","function":{"name":"add","arguments":"{}"}}]},"finish_reason":"stop"}]}
{"choices":[],"usage":{"prompt_tokens":64,"completion_tokens":8,"total_tokens":72,"prompt_tokens_details":{"cached_tokens":2},"completion_tokens_details":{"reasoning_tokens":1}},"timings":{"prompt_n":62,"prompt_ms":3.5,"predicted_n":8,"predicted_ms":9.5,"draft_n":4,"draft_n_accepted":3}}
[DONE]"#,
    ),
    (
        "completions",
        r#"{"choices":[{"text":"one"}]}
{"choices":[{"text":" two","finish_reason":"length"}],"usage":{"prompt_tokens":64,"completion_tokens":2}}"#,
    ),
    (
        "llama.cpp",
        r#"{"content":"one","tokens":[5],"stop":false,"tokens_predicted":1,"tokens_evaluated":64}
{"content":" two","tokens":[6],"stop":false,"tokens_predicted":2,"tokens_evaluated":64}
{"content":"","stop":true,"stop_type":"limit","tokens_predicted":2,"tokens_evaluated":64,"timings":{"cache_n":1,"prompt_n":63,"prompt_ms":3.5,"predicted_n":2,"predicted_ms":9.5}}"#,
    ),
    (
        "ollama",
        r#"{"model":"m","message":{"thinking":"hm"},"done":false}
{"message":{"content":"one","tool_calls":[{"function":{"name":"add","arguments":{"a":1}}}]},"done":false}
{"done":true,"done_reason":"stop","prompt_eval_count":64,"prompt_eval_duration":3500000,"eval_count":3,"eval_duration":9500000}"#,
    ),
    (
        "anthropic",
        r#"{"type":"message_start","message":{"model":"m","usage":{"input_tokens":60,"cache_read_input_tokens":2,"cache_creation_input_tokens":2,"output_tokens":1}}}
{"type":"content_block_delta","index":0,"delta":{"thinking":"hm"}}
{"type":"content_block_delta","index":1,"delta":{"text":"one"}}
{"type":"content_block_start","index":2,"content_block":{"id":"1","name":"add","input":{}}}
{"type":"content_block_delta","index":2,"delta":{"partial_json":"{}"}}
{"type":"message_delta","delta":{"stop_reason":"tool_use"},"usage":{"output_tokens":8}}
{"type":"message_stop"}"#,
    ),
    (
        "gemini",
        r#"{"candidates":[{"content":{"parts":[{"text":"hm","thought":true}]}}],"usageMetadata":{"thoughtsTokenCount":2,"candidatesTokenCount":0}}
{"candidates":[{"content":{"parts":[{"text":"one"},{"functionCall":{"name":"add","args":{"a":1}}}]},"finishReason":"STOP"}],"usageMetadata":{"promptTokenCount":64,"cachedContentTokenCount":1,"thoughtsTokenCount":2,"candidatesTokenCount":6}}"#,
    ),
    (
        "cohere",
        r#"{"type":"content-delta","index":0,"delta":{"message":{"content":{"text":"one"}}}}
{"type":"tool-call-start","index":0,"delta":{"message":{"tool_calls":{"id":"1","function":{"name":"add"}}}}}
{"type":"message-end","delta":{"finish_reason":"COMPLETE","usage":{"tokens":{"input_tokens":64,"output_tokens":2},"cached_tokens":1}}}"#,
    ),
    (
        "bedrock",
        r#"{"contentBlockIndex":0,"delta":{"reasoningContent":{"text":"hm"}}}
{"contentBlockIndex":1,"delta":{"text":"one"}}
{"contentBlockIndex":2,"start":{"toolUse":{"toolUseId":"1","name":"add"}}}
{"stopReason":"end_turn"}
{"usage":{"inputTokens":60,"cacheReadInputTokens":2,"cacheWriteInputTokens":2,"outputTokens":3}}"#,
    ),
];

/// AWS's frames get their checksums after the damage, which would otherwise never pass them.
fn aws_frame(line: &[u8]) -> Vec<u8> {
    let (headers, payload) = line.split_at(line.iter().position(|&byte| byte == b'{').unwrap_or(0));
    let mut frame = [16 + line.len(), headers.len()].map(|length| (length as u32).to_be_bytes()).concat();
    frame.extend(crc32fast::hash(&frame).to_be_bytes());
    frame.extend([headers, payload].concat());
    frame.extend(crc32fast::hash(&frame).to_be_bytes());
    frame
}

fn framed(api: &str, events: &str) -> String {
    let frame = |event| match api {
        "ollama" => format!("{event}\n"),
        "bedrock" => format!("\x0d:message-type\x07\x00\x05event{event}\n"),
        _ => format!(": ping\r\nevent: one\r\ndata: {event}\r\n\r\n"),
    };
    events.lines().map(frame).collect()
}

/// Derives the figures of a stored round whose runs all had this timing.
fn assert_summarises((round, sample): &(Round, Sample), timing: Timing) {
    let mut sample = sample.clone();
    let usage: Usage = [Usage::from(&timing); 2].into_iter().sum();
    sample.run.timing = timing;
    assert_sound(&(summarize(round, &[sample.clone(), sample]), usage), SIGNED);
}

fn stored_run() -> (Round, Sample) {
    let records = crate::stored::records();
    let sample = records.iter().find_map(|one| if let Record::Sample(one) = one { Some(one) } else { None });
    let sample = *sample.unwrap().clone();
    let round = records.into_iter().find_map(|one| match one {
        Record::RoundOpened(round) if round.id == sample.round => Some(*round),
        _ => None,
    });
    (round.unwrap(), sample)
}

#[test]
fn streams() {
    let run = stored_run();
    fuzz("streams", 4000, &STREAMS.map(|(api, events)| (api, framed(api, events))), move |case| {
        let mut reader = match case.name {
            "llama.cpp" => AnswerReader::new(&Dialect::LlamaCpp),
            api => AnswerReader::of(serde_json::from_value(api.into()).unwrap()),
        };
        let body: Vec<u8> = match case.name {
            "bedrock" => case.bytes.split(|&byte| byte == b'\n').flat_map(aws_frame).collect(),
            _ => case.bytes.into(),
        };
        let mut pieces = body.chunks(1 + body.len() % 97).zip(0..);
        let pushed =
            pieces.try_for_each(|(piece, number)| reader.push(piece, number * (body.len() as u64 % 3) * 900));
        pushed.and_then(|()| reader.finish()).map(|answer| assert_summarises(&run, answer.timing)).is_ok()
    });
}

#[test]
fn http() {
    let body = framed("openai", STREAMS[1].1).replace(r#""text":"one""#, r#""delta":{"content":"one"}"#);
    let (length, (first, rest)) = (body.len(), body.split_at(20));
    let chunks = format!("14;x=1\r\n{first}\r\n{:x}\r\n{rest}\r\n0\r\nlast: 1\r\n\r\n", rest.len());
    let seeds = [
        ("sized", format!("HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 200 OK\r\ncontent-length: {length}\r\n\r\n{body}")),
        ("chunked", format!("HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n\r\n{chunks}")),
        ("closed", format!("HTTP/1.0 200 OK\r\n\r\n{body}")),
        (
            "refused",
            "HTTP/1.1 429 No\r\nretry-after: 7\r\nretry-after-ms: 250\r\n\r\n{\"error\":{\"message\":\"slow\"}}".into(),
        ),
    ];
    let (runtime, run) = (runtime(), stored_run());
    fuzz("http", 600, &seeds, move |case| {
        runtime.block_on(async {
            let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
            let url = format!("http://{}/v1", listener.local_addr().unwrap());
            let serve = async move {
                let (mut socket, _) = listener.accept().await.unwrap();
                drop(listener);
                socket.write_all(case.bytes).await.ok();
                socket.shutdown().await.ok();
                socket.read_to_end(&mut Vec::new()).await.ok();
            };
            let ask = async {
                let api_key = Some("sk-0123456789".into());
                let target =
                    Target { url, dialect: Dialect::OpenAi, model: "m".into(), api_key, context: None };
                let client = Client::new(target).unwrap();
                let timed = Timed { forces_length: true, uses_cache: false, keeps_text: true };
                client.stream(client.prepare(&Chat::of_prompt("Hi", 8), timed).unwrap(), |_| {}).await
            };
            let (answer, ()) = tokio::join!(ask, serve);
            let answer = answer.map(|answer| assert_summarises(&run, answer.timing));
            answer.map_err(|error| (error.to_string(), error.unanswered())).is_ok() || case.name == "refused"
        })
    });
}
