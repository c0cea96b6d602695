//! What a load generator gets wrong, and what spoils a level.

use super::*;
use llmfleet_mock::Fault;

#[tokio::test]
async fn pitfall_15_a_queue_inside_the_client_shows_from_the_schedule() {
    let pacing = Pacing::Rate { per_second: 10.0, is_poisson: false, ramp_s: 0.0, cap: Some(1) };
    let load = Load::of(LoadTest { pacing, source: generated(64, 50), ..users(1, 8) }, paced(10)).await;
    let (from_send, from_schedule) =
        (load.level().latency_ms.unwrap().mean, load.level().latency_from_schedule_ms);
    assert_near(Some(from_send), 500.0, 0.25);
    assert_near(from_schedule.map(|times| times.mean), 1900.0 + 4.5 * (from_send - 500.0), 0.2);
    assert!(
        matches!(load.marks()[..], [LoadMark::RateNotReached { percent: 10..=25 }]),
        "{:?}",
        load.marks()
    );
}

#[tokio::test]
async fn pitfall_16_three_hundred_users_are_three_hundred_requests_in_flight() {
    // No answer ends in the level's time, so all that the server saw were open at once.
    let stop = StopRule { requests: None, seconds: Some(4.0) };
    let load = Load::of(LoadTest { source: generated(64, 5000), stop, ..users(300, 0) }, paced(100)).await;
    let level = load.level();
    assert_eq!((load.seen.len(), level.peak_streams, level.cut, level.failed), (300, 300, 300, 0));

    let too_few = Load::of(users(30, 4), paced(20)).await;
    assert!(
        matches!(too_few.marks()[..], [LoadMark::FewStreams { wanted: 30, .. }]),
        "{:?}",
        too_few.marks()
    );
}

#[tokio::test]
async fn pitfall_17_requests_that_the_deadline_cuts_count_and_are_no_errors() {
    let stop = StopRule { requests: None, seconds: Some(3.0) };
    let behavior = Behavior { tokens_per_chunk: 2, ..paced(20) };
    let load = Load::of(LoadTest { source: generated(64, 100), stop, ..users(10, 0) }, behavior).await;
    let level = load.level();
    assert_eq!((level.completed, level.cut, level.failed, load.marks()), (10, 10, 0, vec![]));
    assert_near(level.output_tps, 500.0, 0.15);
    assert_near(level.user_tps, 50.0, 0.15);
    assert_near(level.itl_ms.map(|gaps| gaps.mean), 40.0, 0.15);
    assert_near(level.tpot_ms.map(|times| times.mean), 20.0, 0.15);
}

#[tokio::test]
async fn a_failure_is_counted_by_its_cause_never_retried_and_adds_to_no_figure() {
    let faults = [
        Fault::ErrorAfter(10),
        Fault::CutAfter(10),
        Fault::StallAfter(10),
        Fault::Status(503, "busy".into()),
    ];
    let mut causes = Vec::new();
    for fault in faults {
        let behavior = Behavior { fault: Some(fault), fault_from_prompt_tokens: 200, ..paced(2) };
        let line = |words| ScriptLine {
            messages: vec![Message::new(Role::User, "a ".repeat(words))],
            max_tokens: 20,
            ..ScriptLine::default()
        };
        let load =
            Load::scripted(Pacing::Users { concurrency: 6, ramp_s: 0.0 }, vec![line(5), line(300)], behavior)
                .await;
        let level = load.level();
        assert_eq!((level.completed, level.failed, load.seen.len()), (3, 3, 6));
        assert_eq!(
            (level.ttft_ms.unwrap().n, level.itl_ms.unwrap().n, level.usage.output_tokens),
            (3, 57, Some(60))
        );
        assert!(
            matches!(load.marks()[0], LoadMark::Errors { failed: 3, of: 6, .. })
                && load.summary.falls_short()
        );
        causes.extend(level.errors.keys().cloned());
    }
    causes.dedup();
    assert_eq!(causes.len(), 4, "{causes:?}");
}

#[tokio::test]
async fn short_outputs_and_missing_counts_mark_a_level() {
    let short = Load::of(users(2, 6), Behavior { stop_at: vec![12], ..paced(5) }).await;
    assert_eq!(
        (short.marks(), short.level().usage.output_tokens),
        (vec![LoadMark::ShortOutputs { requests: 6 }], Some(72))
    );

    let uncounted = Load::of(users(2, 6), Behavior { sends_usage: false, ..paced(5) }).await;
    assert_eq!((uncounted.level().output_tps, uncounted.level().tpot_ms), (None, None));
    assert!(uncounted.summary.marks().concat().contains("no token counts"));
}

#[tokio::test]
async fn the_budget_stops_a_level_before_it_is_passed() {
    let budget = Budget::new(Price::new(1000.0, 1000.0), Some(1.0));
    let load = Load::with(users(3, 100), Vec::new(), Some(budget.clone()), paced(2)).await;
    let spent = budget.price.of(load.run.usage()).unwrap();
    assert!((budget.committed_usd() - spent).abs() < 1e-9);
    assert!((0.7..=1.0).contains(&spent) && load.marks().contains(&LoadMark::OverBudget), "{spent}");
}
