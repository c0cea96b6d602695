//! Which requests a matrix costs, and what becomes of each scenario.

use super::*;
use llmfleet_analysis::speed::Mark;
use llmfleet_mock::Fault;

fn requests_for(mock: &MockEndpoint, max_tokens: u32) -> usize {
    mock.requests().iter().filter(|seen| seen.max_tokens == max_tokens).count()
}

#[tokio::test]
async fn the_start_of_a_long_answer_is_also_the_short_scenario() {
    let matrix = [scenario(100, 10), scenario(100, 40), scenario(300, 10), scenario(300, 40)];
    for dialect in [Dialect::LlamaCpp, ollama(), Dialect::OpenAi] {
        let (mock, target) = mock(dialect, Behavior::default());
        let sweep = Sweep::run(target, &matrix, 3).await;
        assert_eq!((sweep.steps.len(), &sweep.steps[0]), (7, &Step::WarmedUp));
        assert_eq!((requests_for(&mock, 40), requests_for(&mock, 10)), (6, 0));
        for (short, long) in sweep.runs(matrix[2]).iter().zip(sweep.runs(matrix[3])) {
            assert_eq!(short.timing.chunk_us, long.timing.chunk_us[..10]);
            assert_eq!(
                (short.timing.output_tokens, short.timing.total_us),
                (Some(10), long.timing.chunk_us[9])
            );
        }
        assert_eq!(matrix.map(|scenario| sweep.summary(scenario).runs), [3; 4]);
    }
}

#[tokio::test]
async fn chunks_that_cannot_be_counted_are_not_shared() {
    let (mock, target) = mock(Dialect::OpenAi, Behavior { tokens_per_chunk: 4, ..Behavior::default() });
    Sweep::run(target, &[scenario(100, 12), scenario(100, 40)], 2).await;
    assert_eq!((requests_for(&mock, 40), requests_for(&mock, 12)), (2, 2));
}

#[tokio::test]
async fn a_resumed_matrix_gets_only_its_missing_runs_and_enough_baselines() {
    let (mock, target) = mock(Dialect::OpenAi, Behavior::default());
    let wanted = [(40, 2), (20, 3), (10, 1), (5, 0)]
        .map(|(n_gen, runs)| Wanted { scenario: scenario(100, n_gen), runs });
    let sweep = Sweep::of(target, wanted.to_vec()).await;
    assert_eq!([40, 20, 10, 5].map(|n_gen| requests_for(&mock, n_gen)), [2, 1, 0, 0]);
    for Wanted { scenario, runs } in &wanted[..3] {
        let measured = sweep.runs(*scenario);
        assert_eq!(measured.len(), *runs as usize);
        assert!(measured.iter().map(|run| run.baselines.len()).sum::<usize>() >= 3);
    }
}

#[tokio::test]
async fn a_server_that_tokenizes_gets_the_exact_length_and_times_its_own_prefill() {
    let (_mock, target) = mock(Dialect::LlamaCpp, Behavior { letters_per_token: 3, ..Behavior::default() });
    let matrix = [16, 257, 3000].map(|n_prompt| scenario(n_prompt, 4));
    let sweep = Sweep::run(target, &matrix, 2).await;
    for scenario in matrix {
        let summary = sweep.summary(scenario);
        assert_eq!(median(summary.prompt_tokens), Some(scenario.n_prompt.into()));
        assert_eq!((median(summary.pp_tps), summary.peak_memory.host_bytes), (Some(20_000.0), Some(101)));
    }
}

#[tokio::test]
async fn a_short_answer_is_tried_again_with_another_prompt_and_the_longest_is_kept() {
    for (stop_at, kept) in [(vec![20, 37, 20], 37), (vec![20, 30, 25], 30)] {
        let (mock, target) = mock(Dialect::LlamaCpp, Behavior { stop_at, ..Behavior::default() });
        let sweep = Sweep::run(target, &[scenario(100, 40)], 1).await;
        let run = sweep.runs(scenario(100, 40)).remove(0);
        assert_eq!((run.timing.output_tokens, run.attempts as usize), (Some(kept), requests_for(&mock, 40)));
        let marked =
            sweep.summary(scenario(100, 40)).marks.contains(&Mark::ShortOutput { tokens: kept, wanted: 40 });
        assert_eq!(marked, kept < 36);
        let prompts: Vec<_> = mock.requests().into_iter().map(|seen| seen.body["prompt"].clone()).collect();
        let request = |prompt: &serde_json::Value| {
            prompt.as_array().unwrap().iter().rev().take(25).cloned().collect::<Vec<_>>()
        };
        assert!(prompts.windows(2).all(|pair| request(&pair[0]) != request(&pair[1])));
    }
}

#[tokio::test]
async fn a_server_that_says_nothing_fails() {
    let (_mock, target) = mock(ollama(), Behavior { stop_at: vec![0], ..Behavior::default() });
    let sweep = Sweep::run(target, &[scenario(100, 8)], 3).await;
    assert!(sweep.dropped(scenario(100, 8)).starts_with("failed: the server sent no text"));
}

#[tokio::test]
async fn a_prompt_shorter_than_the_template_is_marked_and_not_tried_again() {
    let (mock, target) = mock(Dialect::OpenAi, Behavior { template_tokens: 60, ..Behavior::default() });
    let summary = Sweep::run(target, &[scenario(16, 8)], 2).await.summary(scenario(16, 8));
    assert!(summary.marks.contains(&Mark::PromptLength { tokens: 69, wanted: 16 }), "{:?}", summary.marks);
    assert_eq!(requests_for(&mock, 8), 2);
}

#[tokio::test]
async fn a_scenario_beyond_the_context_is_unsupported_and_the_others_go_on() {
    let matrix = [scenario(256, 8), scenario(256, 128), scenario(1024, 8)];
    for known in [None, Some(300)] {
        let (mock, target) = mock(Dialect::OpenAi, Behavior { context: 300, ..Behavior::default() });
        let sweep = Sweep::run(Target { context: known, ..target }, &matrix, 2).await;
        assert_eq!(matrix.map(|scenario| sweep.runs(scenario).len()), [2, 0, 0]);
        assert_eq!(
            matrix.map(|scenario| sweep.dropped(scenario).starts_with("unsupported")),
            [false, true, true]
        );
        assert_eq!(requests_for(&mock, 128), usize::from(known.is_none()));
    }
}

#[tokio::test]
async fn a_refused_warm_up_fails_every_scenario_with_one_request() {
    let fault = Some(Fault::Status(404, "no such model".into()));
    let (mock, target) = mock(Dialect::OpenAi, Behavior { fault, ..Behavior::default() });
    let matrix = [scenario(256, 8), scenario(1024, 8)];
    let sweep = Sweep::run(target, &matrix, 3).await;
    assert!(matrix.iter().all(|&scenario| sweep.dropped(scenario).contains("404: no such model")));
    assert_eq!((sweep.steps.len(), mock.requests().len()), (2, 1));
}

#[test]
fn a_shortfall_of_the_build_marks_the_result_and_no_samples_give_no_figures() {
    let shortfall = Shortfall::GpuPartlyUsed { percent: 40 };
    let mut round = round(LLAMA_CPP, scenario(256, 128));
    round.stamp.engine = Some(EngineStamp {
        version: None,
        build: None,
        device: "CPU".into(),
        threads: Some(2),
        context: 512,
        settings: Default::default(),
        cpu_features: None,
        chat_template_sha256: None,
        shortfalls: vec![shortfall.clone()],
    });
    let summary = summary_of(&round, Vec::new());
    assert_eq!(summary, SpeedSummary { marks: vec![Mark::Shortfall(shortfall)], ..SpeedSummary::default() });
    assert_eq!(serde_json::from_value::<SpeedSummary>(serde_json::json!(summary)).unwrap(), summary);
}
