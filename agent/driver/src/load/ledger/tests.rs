//! The books at stated times, where every figure is exact.

use super::*;
use crate::load::output::Arrival;
use crate::load::search;
use llmfleet_common::{Lengths, LoadLevel, LoadSource, StopRule};

fn test(pacing: Pacing) -> LoadTest {
    let length = Lengths::Fixed(100);
    LoadTest {
        source: LoadSource::Generated {
            prompt: length,
            generate: length,
            turns: 1,
            pause_s: 0.0,
            shared_prefix: 0.0,
        },
        pacing,
        stop: StopRule { requests: None, seconds: Some(30.0) },
        target: LatencyTarget { percent: 99.0, ..LatencyTarget::default() },
        search_up_to: None,
        thinking: Default::default(),
        slots: None,
        timeout_s: None,
        seed: 0,
    }
}

fn ledger(pacing: Pacing, script: &[ScriptLine]) -> Ledger {
    let test = test(pacing);
    Ledger::new(
        &test,
        pacing,
        &Source::new(&test, script.into()),
        Density::default(),
        None,
        CancellationToken::new(),
    )
}

/// Sends a request whose tokens come at `times`, one in each chunk.
fn open(ledger: &mut Ledger, sent_s: f64, times: impl Iterator<Item = f64>) -> Stream {
    let arrivals = times.map(|at_s| Arrival { at_s, chars: 4 }).collect();
    assert!(ledger.admit(&Turn::default()));
    Stream { turn: Turn::default(), slot: None, due_s: None, sent_s, arrivals, reply: String::new() }
}

fn every_20_ms(after_s: f64, tokens: u32) -> impl Iterator<Item = f64> + Clone {
    (1..=tokens).map(move |token| after_s + f64::from(token) / 50.0)
}

fn timing(stream: &Stream) -> Timing {
    let chunk_us: Vec<_> =
        stream.arrivals.iter().map(|one| ((one.at_s - stream.sent_s) * 1e6).round() as u64).collect();
    let (tokens, total_us) = (chunk_us.len(), chunk_us[chunk_us.len() - 1]);
    Timing {
        prompt_tokens: Some(100),
        output_tokens: Some(tokens as u32),
        chunk_bytes: vec![4; tokens],
        chunk_us,
        total_us,
        ..Timing::default()
    }
}

fn complete(ledger: &mut Ledger, stream: &Stream, timing: Timing) {
    ledger.end(stream, &End::Answered(Box::new(timing)), stream.arrivals.last().unwrap().at_s);
}

#[test]
fn pitfall_15_is_500_ms_from_sending_and_1900_from_the_schedule() {
    let mut ledger =
        ledger(Pacing::Rate { per_second: 10.0, is_poisson: false, ramp_s: 0.0, cap: Some(1) }, &[]);
    for sent_s in (0..8).map(|number| f64::from(number) / 2.0) {
        let (number, due_s) = ledger.arrival().unwrap();
        ledger.arrived(number, due_s, sent_s);
        let stream = Stream { due_s: Some(due_s), ..open(&mut ledger, sent_s, every_20_ms(sent_s, 25)) };
        complete(&mut ledger, &stream, timing(&stream));
    }
    let tally = ledger.close(&[]);
    assert_eq!(
        [&tally.latency, &tally.latency_from_schedule].map(|times| times.mean().unwrap().round()),
        [500.0, 1900.0]
    );
    assert!(tally.arrivals.unwrap().fell_behind());
}

#[test]
fn pitfall_17_is_500_tokens_a_second_and_not_333() {
    let mut ledger = ledger(Pacing::Users { concurrency: 10, ramp_s: 0.0 }, &[]);
    (0..10).for_each(|_| _ = ledger.first_ticket(0.0));
    for _ in 0..10 {
        let stream = open(&mut ledger, 0.0, every_20_ms(0.0, 1000));
        complete(&mut ledger, &stream, timing(&stream));
    }
    ledger.lane_ended(30.0, true);
    for _ in 0..10 {
        let stream = open(&mut ledger, 20.0, every_20_ms(20.0, 500));
        ledger.end(&stream, &End::Cut, 30.1);
    }
    let tally = ledger.close(&[]);
    assert_eq!(
        (tally.window, tally.in_window.tokens, tally.in_window.stream_seconds),
        (Some((0.0, 30.0)), Some(15_000.0), 300.0)
    );
    assert_eq!(
        (tally.completed, tally.cut, tally.failed(), tally.uncounted.output_tokens),
        (10, 10, 0, Some(5000))
    );
}

#[test]
fn a_batchs_window_runs_from_the_last_first_token_to_the_first_end_and_shows_a_stall() {
    let script = vec![ScriptLine::default(); 2];
    let mut ledger = ledger(Pacing::Batch { number: 1, slots: 2 }, &script);
    let stalling = |before| every_20_ms(0.0, 100).skip(before).chain(every_20_ms(3.0, 50));
    let streams = [(0, 0), (1, 49)]
        .map(|(slot, before)| Stream { slot: Some(slot), ..open(&mut ledger, 0.0, stalling(before)) });
    streams.iter().for_each(|stream| ledger.first_token(stream, stream.arrivals[0].at_s));
    streams.iter().for_each(|stream| complete(&mut ledger, stream, timing(stream)));
    let tally = ledger.close(&script);
    assert_eq!((tally.window, tally.in_window.tokens), (Some((1.0, 4.0)), Some(200.0)));
    let steps = tally.batch.unwrap().steps;
    let seconds: Vec<u32> = steps.chunks(4).map(|second| second.iter().map(|step| step.1).sum()).collect();
    assert_eq!(seconds, [400, 0, 400]);
}

#[test]
fn hidden_reasoning_fills_the_wait_and_cache_hits_are_counted() {
    let mut ledger = ledger(Pacing::Users { concurrency: 1, ramp_s: 0.0 }, &[]);
    ledger.first_ticket(5.0);
    let stream = open(&mut ledger, 0.0, every_20_ms(9.98, 101));
    let counts = Timing {
        output_tokens: Some(1101),
        reasoning_tokens: Some(1000),
        first_answer_us: Some(10_000_000),
        cached_tokens: Some(90),
        ..timing(&stream)
    };
    complete(&mut ledger, &stream, counts);
    let tally = ledger.close(&[]);
    assert_eq!(
        [tally.tpot.mean(), tally.whole.tokens, tally.in_window.tokens].map(|one| one.unwrap().round()),
        [20.0, 1101.0, 601.0]
    );
    assert_eq!((tally.oddities.hidden_reasoning, tally.oddities.cached), (1, 1));
}

#[test]
fn a_level_gives_up_on_a_server_that_only_fails_and_an_empty_answer_is_a_failure() {
    let mut ledger = ledger(Pacing::Users { concurrency: 1, ramp_s: 0.0 }, &[]);
    while ledger.ticket(0.0).is_some() {
        let stream = open(&mut ledger, 0.0, std::iter::empty());
        ledger.end(&stream, &End::Answered(Box::default()), 0.1);
    }
    assert!(ledger.halt.is_cancelled());
    let tally = ledger.close(&[]);
    assert_eq!((tally.errors["empty"].count, tally.completed, tally.halt), (32, 0, Some(LoadHalt::Failures)));
}

#[test]
fn a_search_ends_just_under_the_servers_limit() {
    let tried = |pacing: Pacing, limit: f64| {
        let (test, mut levels) = (LoadTest { search_up_to: Some(256.0), ..test(pacing) }, Vec::new());
        while let Some(pacing) = search::next(&test, &levels) {
            let tally =
                LoadTally { completed: 1, good: u64::from(pacing.load() <= limit), ..LoadTally::default() };
            levels.push(LoadLevel { pacing, tally, conditions: Default::default() });
        }
        levels.iter().map(|level| level.pacing.load()).collect::<Vec<_>>()
    };
    assert_eq!(
        tried(Pacing::Users { concurrency: 1, ramp_s: 0.0 }, 11.0),
        [1.0, 2.0, 4.0, 8.0, 16.0, 12.0, 10.0, 11.0]
    );
    let rate = Pacing::Rate { per_second: 8.0, is_poisson: true, ramp_s: 0.0, cap: None };
    assert_eq!(tried(rate, 3.1), [8.0, 4.0, 2.0, 3.0, 3.5, 3.25, 3.125]);
    assert_eq!(tried(rate, 0.0), [8.0, 4.0, 2.0, 1.0, 0.5]);
}
