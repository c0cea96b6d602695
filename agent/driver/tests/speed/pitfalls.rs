//! Faults that other benchmarks have had. Those about time replay a script with exact arrival times.

use super::*;
use llmfleet_analysis::speed::Mark;
use llmfleet_inference::{Answer, AnswerReader};
use llmfleet_mock::Fault;
use serde_json::{Value, json};

/// Each piece of a body, with the millisecond at which it arrives.
type Script = Vec<(u64, String)>;

fn event(json: Value) -> String {
    format!("data: {json}\n\n")
}

/// `count` chunks from `start_ms` on.
fn chunks(field: &str, text: &str, start_ms: u64, gap_ms: u64, count: u64) -> Script {
    (0..count)
        .map(|n| (start_ms + n * gap_ms, event(json!({"choices": [{"delta": {field: text}}]}))))
        .collect()
}

fn ended(mut script: Script, output: u32, reasoning: u32) -> Script {
    let details = json!({"reasoning_tokens": reasoning});
    let usage =
        json!({"prompt_tokens": 1000, "completion_tokens": output, "completion_tokens_details": details});
    let ending = event(json!({"choices": [{"delta": {}, "finish_reason": "length"}], "usage": usage}));
    script.push((script.last().unwrap().0, ending + "data: [DONE]\n\n"));
    script
}

fn read(script: &Script) -> Answer {
    let mut reader = AnswerReader::new(&Dialect::OpenAi);
    for (at_ms, piece) in script {
        reader.push(piece.as_bytes(), at_ms * 1000).unwrap();
    }
    reader.finish().unwrap()
}

/// Beside near-empty prompts whose TTFT was 100 ms.
fn figures(script: &Script) -> SpeedSummary {
    let timing = read(script).timing;
    let round = round(ENDPOINT, scenario(1000, timing.output_tokens.unwrap()));
    let baseline = Timing { prompt_tokens: Some(10), chunk_us: vec![100_000], ..Timing::default() };
    summary_of(&round, vec![SpeedRun { timing, baselines: vec![baseline; 3], ..SpeedRun::default() }])
}

#[test]
fn pitfall_01_empty_first_chunk() {
    let role = event(json!({"choices": [{"delta": {"role": "assistant", "content": ""}}]}));
    let script =
        [vec![(5, role), (100, ": working\n\n".into())], chunks("content", " a", 300, 10, 11)].concat();
    let summary = figures(&ended(script, 11, 0));
    assert_eq!(
        [summary.ttft_ms, summary.tg_tps, summary.pp_tps].map(median),
        [300.0, 100.0, 4950.0].map(Some)
    );
    assert_eq!(summary.marks, []);
}

#[test]
fn pitfall_02_reasoning_first() {
    for field in ["reasoning", "reasoning_content"] {
        let reasoning = chunks(field, " hm", 200, 100, 18);
        let both =
            figures(&ended([reasoning.clone(), chunks("content", " a", 2000, 100, 2)].concat(), 20, 18));
        assert_eq!(
            [both.ttft_ms, both.first_answer_ms, both.tg_tps].map(median),
            [200.0, 2000.0, 10.0].map(Some)
        );
        let cut = figures(&ended(reasoning, 18, 18));
        assert_eq!((median(cut.ttft_ms), cut.first_answer_ms, cut.marks), (Some(200.0), None, vec![]));
    }
}

#[test]
fn pitfall_03_hidden_reasoning() {
    let answer = chunks("content", " a", 10_000, 10, 101);
    let summarised = [chunks("reasoning", "I thought about it.", 4_000, 0, 1), answer.clone()].concat();
    for script in [answer, summarised] {
        let summary = figures(&ended(script, 1101, 1000));
        assert_eq!((median(summary.tg_tps), summary.pp_tps), (Some(100.0), None));
        assert_eq!(summary.marks, [Mark::HiddenReasoning]);
    }
}

#[test]
fn pitfall_04_several_tokens_per_chunk() {
    let summary = figures(&ended(chunks("content", " a b c d", 200, 40, 26), 104, 0));
    assert_eq!(median(summary.tg_tps), Some(100.0));
    assert_eq!((summary.chunk_gap_ms.unwrap().p50, summary.itl_ms), (40.0, None));
}

#[test]
fn pitfall_05_one_chunk() {
    let whole = json!({
        "choices": [{"delta": {"content": "a b c d e"}, "finish_reason": "stop"}],
        "usage": {"prompt_tokens": 1000, "completion_tokens": 5},
    });
    let summary = figures(&vec![(700, event(whole))]);
    assert_eq!([summary.ttft_ms, summary.output_tokens].map(median), [Some(700.0), Some(5.0)]);
    assert_eq!((summary.tg_tps, summary.tpot_ms, summary.marks), (None, None, vec![Mark::NotStreamed]));
}

#[tokio::test]
async fn pitfall_06_error_after_http_200() {
    let fault = Some(Fault::ErrorAfter(10));
    let (_mock, target) =
        mock(Dialect::OpenAi, Behavior { fault, fault_from_prompt_tokens: 1500, ..Behavior::default() });
    let (fine, broken) = (scenario(100, 20), scenario(2000, 20));
    let sweep = Sweep::run(target, &[broken, fine], 2).await;
    assert_eq!(sweep.dropped(broken), "failed: the server failed while answering: the engine died");
    assert_eq!((sweep.runs(broken).len(), sweep.runs(fine).len()), (0, 2));
}

#[test]
fn pitfall_07_split_character() {
    let body: String =
        ended(chunks("content", "中", 0, 0, 1), 1, 0).into_iter().map(|(_, piece)| piece).collect();
    let (first, rest) = body.as_bytes().split_at(body.find('中').unwrap() + 1);
    let mut reader = AnswerReader::new(&Dialect::OpenAi);
    reader.push(first, 1).unwrap();
    reader.push(rest, 2).unwrap();
    let answer = reader.finish().unwrap();
    assert_eq!((answer.text.as_str(), answer.timing.chunk_us), ("中", vec![2]));
}

#[test]
fn pitfall_08_comments_and_crlf() {
    let plain = ended(chunks("content", " a", 100, 10, 5), 5, 0);
    let noisy =
        plain.iter().map(|(at, piece)| (*at, format!(":\n: keep-alive\n\n:\n{piece}").replace('\n', "\r\n")));
    assert_eq!(read(&noisy.collect()), read(&plain));
}

#[tokio::test]
async fn pitfall_09_prefix_cache() {
    let matrix = [scenario(100, 8), scenario(300, 8)];
    // An endpoint keeps the chat template's 6 tokens. On our own runtimes not even those are kept.
    for (dialect, template) in [(Dialect::OpenAi, 6), (Dialect::LlamaCpp, 0), (ollama(), 0)] {
        let (mock, target) = mock(dialect, Behavior::default());
        for _ in 0..2 {
            let marks = Sweep::run(target.clone(), &matrix, 2).await.summary(matrix[1]).marks;
            assert!(!marks.iter().any(|mark| matches!(mark, Mark::CachedPrompt { .. })), "{marks:?}");
        }
        let measured = mock.requests().into_iter().filter(|seen| seen.max_tokens == 8);
        assert_eq!(measured.map(|seen| seen.cached_tokens).collect::<Vec<_>>(), [template; 8]);
    }

    let mut timing = read(&ended(chunks("content", " a", 120, 10, 5), 5, 0)).timing;
    timing.cached_tokens = Some(980);
    let hit =
        summary_of(&round(ENDPOINT, scenario(1000, 5)), vec![SpeedRun { timing, ..SpeedRun::default() }]);
    assert_eq!(hit.marks, [Mark::CachedPrompt { tokens: 980 }]);
}

#[tokio::test]
async fn pitfall_10_silent_truncation() {
    // The smaller limit also cuts the prompt that calibrates.
    for limit in [2050, 400] {
        let (_mock, target) =
            mock(Dialect::OpenAi, Behavior { truncate_at: Some(limit), ..Behavior::default() });
        let (fits, cut) = (scenario(256, 8), scenario(8000, 8));
        let sweep = Sweep::run(target, &[fits, cut], 1).await;
        let reason = format!("unsupported: the server truncated a prompt of 8000 tokens to {limit};");
        assert!(sweep.dropped(cut).starts_with(&reason), "{:?}", sweep.steps);
        assert_eq!((sweep.runs(cut).len(), sweep.runs(fits).len()), (0, 1));
    }
}

#[test]
fn pitfall_11_prompt_length_drifts() {
    let summary = |counted| {
        let mut timing = read(&ended(chunks("content", " a", 1000, 10, 5), 5, 0)).timing;
        timing.prompt_tokens = Some(counted);
        timing.engine = Some(EngineTimings {
            prefill_tokens: Some(counted),
            prefill_us: Some(1_000_000),
            ..Default::default()
        });
        summary_of(&round(OLLAMA, scenario(8192, 5)), vec![SpeedRun { timing, ..SpeedRun::default() }])
    };
    let near = summary(8179);
    assert_eq!(([near.prompt_tokens, near.pp_tps].map(median), near.marks), ([Some(8179.0); 2], vec![]));
    assert_eq!(summary(7900).marks, [Mark::PromptLength { tokens: 7900, wanted: 8192 }]);
}

#[tokio::test]
async fn pitfall_12_no_tokenizer() {
    for letters_per_token in [2, 4, usize::MAX] {
        let behavior =
            Behavior { letters_per_token, template_tokens: 31, prefill_tps: 1e6, ..Behavior::default() };
        let (mock, target) = mock(Dialect::OpenAi, behavior);
        let matrix = [256, 1024, 4096, 8192].map(|n_prompt| scenario(n_prompt, 8));
        let sweep = Sweep::run(target, &matrix, 1).await;
        for scenario in matrix {
            let counted = sweep.runs(scenario)[0].timing.prompt_tokens.unwrap();
            assert!(
                counted.abs_diff(scenario.n_prompt) * 50 <= scenario.n_prompt,
                "{counted} for {scenario}"
            );
        }
        assert_eq!(mock.requests().iter().filter(|seen| seen.prompt_tokens > 2000).count(), 2);
    }

    let (_mock, target) = mock(Dialect::OpenAi, Behavior { sends_usage: false, ..Behavior::default() });
    let uncounted = Sweep::run(target, &[scenario(256, 8)], 1).await.summary(scenario(256, 8));
    assert_eq!([uncounted.prompt_tokens, uncounted.tg_tps, uncounted.pp_tps], [None; 3]);
    assert_eq!((uncounted.ttft_ms.is_some(), uncounted.marks), (true, vec![Mark::NoTokenCounts]));
}

#[tokio::test]
async fn pitfall_13_early_stop() {
    let (_mock, target) = mock(Dialect::OpenAi, Behavior { stop_at: vec![40], ..Behavior::default() });
    let sweep = Sweep::run(target, &[scenario(100, 256)], 1).await;
    let mut run = sweep.runs(scenario(100, 256)).remove(0);
    assert_eq!(run.attempts, 3);
    run.timing.chunk_us = (0..40).map(|token| token * 10_000).collect();
    let summary = summary_of(&round(ENDPOINT, scenario(100, 256)), vec![run]);
    assert_eq!([summary.output_tokens, summary.tg_tps].map(median), [Some(40.0), Some(100.0)]);
    assert_eq!(summary.marks, [Mark::ShortOutput { tokens: 40, wanted: 256 }]);
}

#[tokio::test]
async fn pitfall_14_rejected_field() {
    for (rejects, recorded) in [
        (vec!["max_completion_tokens"], vec![]),
        (vec!["max_tokens"], vec!["max_tokens"]),
        (vec!["ignore_eos", "temperature"], vec!["ignore_eos", "temperature"]),
    ] {
        let (mock, target) =
            mock(Dialect::OpenAi, Behavior { rejects: rejects.clone(), ..Behavior::default() });
        let summary = Sweep::run(target, &[scenario(100, 20)], 2).await.summary(scenario(100, 20));
        assert_eq!((summary.runs, median(summary.output_tokens)), (2, Some(20.0)));
        assert_eq!(summary.rejected_fields, recorded);
        let refused =
            |seen: &&llmfleet_mock::Seen| rejects.iter().any(|field| seen.body.get(field).is_some());
        assert_eq!(mock.requests().iter().filter(refused).count(), recorded.len());
    }

    let rejects = vec!["max_tokens", "max_completion_tokens"];
    let (mock, target) = mock(Dialect::OpenAi, Behavior { rejects, ..Behavior::default() });
    let sweep = Sweep::run(target, &[scenario(100, 20)], 500).await;
    assert!(
        sweep.dropped(scenario(100, 20)).ends_with("400: Unsupported parameter: 'max_completion_tokens'")
    );
    assert!(mock.requests().len() <= 3);
}
