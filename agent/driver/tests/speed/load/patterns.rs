//! Each source and pacing sends what it says.

use super::*;
use llmfleet_mock::Fault;

fn asking(id: &str, words: usize, max_tokens: u32) -> ScriptLine {
    let messages = vec![Message::new(Role::User, "why ".repeat(words))];
    ScriptLine { id: id.into(), messages, max_tokens, ..ScriptLine::default() }
}

#[tokio::test]
async fn prompts_have_their_length_by_an_unknown_tokenizer_and_hit_no_cache() {
    let behavior = Behavior { letters_per_token: 3, ..paced(5) };
    let load = Load::of(LoadTest { source: generated(700, 20), ..users(4, 12) }, behavior).await;
    assert_eq!((load.level().completed, load.marks()), (12, vec![]));
    assert!(load.seen.iter().all(|seen| seen.prompt_tokens.abs_diff(700) <= 14 && seen.cached_tokens < 12));
}

#[tokio::test]
async fn drawn_lengths_vary_and_are_the_same_in_every_run() {
    let (prompt, generate) = ("100-300".parse().unwrap(), "normal:20:4".parse().unwrap());
    let source = LoadSource::Generated { prompt, generate, turns: 1, pause_s: 0.0, shared_prefix: 0.0 };
    let lengths = async |concurrency| {
        let load = Load::of(LoadTest { source: source.clone(), ..users(concurrency, 12) }, paced(1)).await;
        load.seen
            .iter()
            .map(|seen| (seen.prompt_tokens, seen.max_tokens))
            .collect::<std::collections::BTreeSet<_>>()
    };
    let first = lengths(2).await;
    assert!(first.len() > 9 && first.iter().all(|(prompt, _)| (100..=300).contains(prompt)), "{first:?}");
    assert_eq!(first, lengths(5).await);
}

#[tokio::test]
async fn a_shared_prefix_and_earlier_turns_come_from_the_cache_unmarked() {
    let (prompt, generate) = (Lengths::Fixed(400), Lengths::Fixed(20));
    let source = LoadSource::Generated { prompt, generate, turns: 3, pause_s: 0.01, shared_prefix: 0.75 };
    let load = Load::of(LoadTest { source, ..users(2, 4) }, paced(5)).await;
    assert_eq!(
        (load.level().completed, load.level().later_turn_ttft_ms.unwrap().n, load.marks()),
        (12, 8, vec![])
    );
    // The first request only fills the cache.
    for seen in &load.seen[1..] {
        match seen.body["messages"].as_array().unwrap().len() {
            1 => assert!(
                seen.prompt_tokens.abs_diff(400) <= 4 && seen.cached_tokens.abs_diff(300) <= 8,
                "{seen:?}"
            ),
            messages => {
                assert!(seen.cached_tokens >= 390 * (messages as u32 / 2) && messages <= 5, "{seen:?}")
            }
        }
    }
}

#[tokio::test]
async fn own_prompts_go_round_and_repeat_no_prefix() {
    let load =
        Load::scripted(users(2, 6).pacing, vec![asking("a", 100, 10), asking("b", 200, 20)], paced(5)).await;
    assert_eq!((load.level().usage.output_tokens, load.marks()), (Some(90), vec![]));
    assert!(load.seen.iter().all(|seen| seen.cached_tokens < 12));
}

#[tokio::test]
async fn a_trace_keeps_its_times_lengths_and_shared_blocks() {
    let line = |at_s, blocks: &[u64]| ScriptLine {
        at_s,
        prompt_tokens: 1200,
        max_tokens: 20,
        blocks: blocks.into(),
        ..ScriptLine::default()
    };
    let lines = vec![line(0.0, &[1, 2, 3]), line(1.0, &[1, 4, 5]), line(3.0, &[6, 7, 8])];
    let load = Load::scripted(Pacing::Replay { speed: 2.0, cap: None }, lines, paced(2)).await;
    assert!((1.5..2.9).contains(&load.level().seconds), "{}", load.level().seconds);
    let counts: Vec<_> =
        load.seen.iter().map(|seen| (seen.prompt_tokens, seen.cached_tokens / 100)).collect();
    assert_eq!(counts, [(1200, 0), (1200, 5), (1200, 0)]);
    assert!(
        !load
            .marks()
            .iter()
            .any(|mark| matches!(mark, LoadMark::CacheHits { .. } | LoadMark::NoSteadyWindow))
    );
}

#[tokio::test]
async fn a_ramp_starts_its_users_over_its_time_and_is_no_part_of_the_window() {
    let pacing = Pacing::Users { concurrency: 8, ramp_s: 2.0 };
    let stop = StopRule { requests: None, seconds: Some(3.0) };
    let load = Load::of(LoadTest { pacing, stop, source: generated(64, 50), ..users(0, 0) }, paced(20)).await;
    assert_near(load.level().steady_seconds, 1.25, 0.3);
    assert_near(load.level().output_tps, 400.0, 0.2);
    assert!(load.level().whole_output_tps < Some(320.0) && load.live[0].streams < 8);
}

#[tokio::test]
async fn a_search_doubles_up_to_its_bound_or_finds_that_nothing_will_do() {
    let search = |ttft_ms| LoadTest {
        target: LatencyTarget { ttft_ms: Some(ttft_ms), percent: 99.0, ..LatencyTarget::default() },
        search_up_to: Some(6.0),
        ..users(1, 6)
    };
    let easy = Load::of(search(60_000.0), paced(1)).await;
    let tried: Vec<_> = easy.summary.levels.iter().filter_map(|level| level.concurrency).collect();
    assert_eq!(
        (tried, easy.level().concurrency, easy.level().good_share),
        (vec![1, 2, 4, 6], Some(6), Some(1.0))
    );
    assert!(!easy.summary.search.unwrap().found_limit);

    let hopeless = Load::of(search(1.0), paced(1)).await.summary;
    assert_eq!(
        (hopeless.headline(), hopeless.levels.len(), hopeless.levels[0].goodput_rps),
        (None, 1, Some(0.0))
    );
}

#[tokio::test]
async fn a_batch_keeps_its_answers_and_outlives_a_failed_slot() {
    let behavior = Behavior { fault: Some(Fault::ErrorAfter(3)), fault_from_prompt_tokens: 200, ..paced(20) };
    let lines = vec![asking("short", 5, 100), asking("broken", 300, 100), asking("long", 5, 130)];
    let load = Load::scripted(Pacing::Batch { number: 1, slots: 3 }, lines, behavior).await;
    let slots = &load.run.levels[0].tally.batch.as_ref().unwrap().slots;
    let kept: Vec<_> = slots
        .iter()
        .map(|slot| (&slot.item[..], slot.reply.text.split(" word").count() - 1, slot.error.is_some()))
        .collect();
    assert_eq!(kept, [("short", 100, false), ("broken", 3, true), ("long", 130, false)]);
    let batch = load.level().batch.as_ref().unwrap();
    let (tokens, chars) = (batch.tokens.unwrap(), batch.chars.unwrap());
    assert_near(Some(tokens.average), 100.0, 0.15);
    assert_near(Some(chars.average), tokens.average * 5.0, 1e-9);
    assert!(tokens.minimum.is_some() && tokens.minimum <= tokens.peak);
    let states = |live: &LiveLoad| live.slots.iter().map(|slot| slot.state).collect::<Vec<_>>();
    assert!(
        load.live
            .iter()
            .any(|live| states(live) == [SlotState::Answering, SlotState::Failed, SlotState::Answering])
    );
}
