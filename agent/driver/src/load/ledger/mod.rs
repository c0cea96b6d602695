//! A level's books. It is told the time, and locked a few times for each request.

mod batch;
mod figures;

use super::arrivals::{self, Arrivals};
use super::output::{Density, Flow, Total, chars_of};
use super::source::{Source, Turn};
use super::stream::{End, Stream};
use super::window::Window;
use batch::Batch;
use llmfleet_common::{
    Budget, LatencyTarget, LiveLoad, LoadArrivals, LoadErrors, LoadHalt, LoadMoment, LoadTally, LoadTest,
    Pacing, ScriptLine, Timing, Usage,
};
use llmfleet_inference::{Chunk, Error};
use std::time::Duration;
use tokio_util::sync::CancellationToken;

/// A level gives up after this many failures in a row that took this many seconds, or after twice as many
/// as it had streams where nothing else is open.
const SLOW_FAILURES: (u64, f64) = (3, 60.0);
const QUICK_FAILURES: u64 = 32;
const EMPTY: (&str, &str) = ("empty", "the server ended an answer without any output");

fn most_usd(budget: &Budget, turn: &Turn) -> f64 {
    budget.price.of_tokens(turn.prompt_tokens.into(), turn.max_tokens.into())
}

pub(super) struct Ledger {
    tally: LoadTally,
    target: LatencyTarget,
    most_tickets: u64,
    tickets: u64,
    arrivals: Option<Arrivals>,
    window: Window,
    whole: Total,
    in_window: Total,
    density: Density,
    warm_up_density: Density,
    budget: Option<Budget>,
    now: LoadMoment,
    /// The failures since the last success, and when the first of them was sent.
    streak: (u64, f64),
    batch: Option<Batch>,
    halt: CancellationToken,
}

impl Ledger {
    pub(super) fn new(
        test: &LoadTest,
        pacing: Pacing,
        source: &Source,
        warm_up_density: Density,
        budget: Option<Budget>,
        halt: CancellationToken,
    ) -> Self {
        let arrivals = arrivals::of(pacing, source.script.clone(), test.seed);
        Self {
            tally: LoadTally {
                arrivals: arrivals.as_ref().map(|_| LoadArrivals::default()),
                ..LoadTally::default()
            },
            target: test.target,
            most_tickets: test.stop_at(pacing).requests.unwrap_or(u64::MAX),
            tickets: 0,
            arrivals,
            window: Window::new(pacing),
            whole: Total::default(),
            in_window: Total::default(),
            density: Density::default(),
            warm_up_density,
            budget,
            now: LoadMoment::default(),
            streak: (0, 0.0),
            batch: matches!(pacing, Pacing::Batch { .. })
                .then(|| Batch::new(&source.script, test.arena().is_some())),
            halt,
        }
    }

    fn next_number(&mut self) -> Option<u64> {
        let is_left = self.tickets < self.most_tickets && self.tally.halt.is_none();
        self.tickets += u64::from(is_left);
        is_left.then(|| self.tickets - 1)
    }

    /// The number of a user's next conversation. The load is no longer whole once one goes without.
    pub(super) fn ticket(&mut self, now_s: f64) -> Option<u64> {
        let number = self.next_number();
        if number.is_none() {
            self.window.close(now_s);
        }
        number
    }

    pub(super) fn first_ticket(&mut self, now_s: f64) -> Option<u64> {
        let number = self.ticket(now_s)?;
        if self.batch.is_none() {
            self.window.one_is_in(now_s);
        }
        Some(number)
    }

    /// The number of the next conversation of a rate or a trace, and when it is due.
    pub(super) fn arrival(&mut self) -> Option<(u64, f64)> {
        self.next_number().zip(self.arrivals.as_mut()?.next())
    }

    pub(super) fn arrived(&mut self, number: u64, due_s: f64, now_s: f64) {
        if let Some(arrivals) = &mut self.tally.arrivals {
            arrivals.started += 1;
            (arrivals.last_due_s, arrivals.last_start_s) = (due_s, now_s);
        }
        if number + 1 == self.most_tickets || self.tally.halt.is_some() {
            self.window.close(now_s);
        }
    }

    /// Opens a request, unless the most that it can cost is beyond the budget.
    pub(super) fn admit(&mut self, turn: &Turn) -> bool {
        if self.budget.as_ref().is_some_and(|budget| budget.reserve(most_usd(budget, turn)).is_err()) {
            self.tally.halt.get_or_insert(LoadHalt::Budget);
            return false;
        }
        self.now.sent += 1;
        self.now.streams += 1;
        self.tally.peak_streams = self.tally.peak_streams.max(self.now.streams);
        true
    }

    pub(super) fn first_token(&mut self, stream: &Stream, at_s: f64) {
        self.now.first_tokens += 1;
        self.now.ttft_sum_us += ((at_s - stream.sent_s) * 1e6) as u64;
        if stream.slot.is_some() {
            self.window.one_is_in(at_s);
        }
    }

    pub(super) fn slot_says(&mut self, slot: usize, chunk: Chunk<'_>, chars: u32) {
        if let Some(batch) = &mut self.batch {
            batch.says(slot, chunk, chars);
        }
    }

    pub(super) fn lagged(&mut self, late: Duration) {
        self.tally.client.lag.add(late.as_secs_f64() * 1e3);
    }

    pub(super) fn lane_ended(&mut self, now_s: f64, is_cut: bool) {
        self.tally.seconds = self.tally.seconds.max(now_s);
        if is_cut {
            self.window.close(now_s);
        }
    }

    pub(super) fn end(&mut self, stream: &Stream, end: &End, now_s: f64) {
        self.now.streams -= 1;
        let outcome = match end {
            // A limit may end an answer within reasoning that is not streamed.
            End::Answered(timing) if stream.arrivals.is_empty() && !timing.hides_reasoning() => {
                Err((EMPTY.0, LoadErrors { count: 0, example: EMPTY.1.into(), is_client_limit: false }))
            }
            End::Answered(timing) => Ok(Some(&**timing)),
            End::Cut => Ok(None),
            End::Failed(error) => Err((error.cause(), described(error))),
        };
        self.pay(stream, end);
        match outcome {
            Ok(timing) => self.count_output(stream, timing, now_s),
            Err((cause, errors)) => self.count_failure(stream, cause, errors, now_s),
        }
    }

    /// A request without a count is taken to be billed for its prompt and for what it streamed.
    fn pay(&mut self, stream: &Stream, end: &End) {
        let (usage, sum) = match end {
            End::Answered(timing) if !stream.arrivals.is_empty() || timing.hides_reasoning() => {
                (Usage::from(&**timing), &mut self.tally.usage)
            }
            End::Failed(_) if stream.arrivals.is_empty() => (
                Usage { prompt_tokens: Some(0), output_tokens: Some(0), ..Usage::default() },
                &mut Usage::default(),
            ),
            _ => {
                let density = self.density.or(self.warm_up_density);
                let output = density.tokens_in(stream.arrivals.len() as u64, chars_of(&stream.arrivals));
                let prompt_tokens = output.map(|_| stream.turn.prompt_tokens.into());
                let output_tokens = output.map(|tokens| tokens as u64);
                (Usage { prompt_tokens, output_tokens, ..Usage::default() }, &mut self.tally.uncounted)
            }
        };
        *sum = [*sum, usage].into_iter().sum();
        if let Some(budget) = &self.budget {
            budget.settle(most_usd(budget, &stream.turn), usage);
        }
    }

    /// Without a timing, it was cut.
    fn count_output(&mut self, stream: &Stream, timing: Option<&Timing>, now_s: f64) {
        let ended_s = if timing.is_some() { now_s } else { now_s.min(self.tally.seconds) };
        match timing {
            Some(timing) => {
                self.streak.0 = 0;
                self.density.add(timing, chars_of(&stream.arrivals));
                self.window.completed(stream.sent_s, stream.arrivals.last().map_or(now_s, |last| last.at_s));
                figures::add_completed(&mut self.tally, self.target, stream, timing);
            }
            None => figures::add_cut(&mut self.tally, self.target, stream, ended_s),
        }
        let flow = Flow::new(stream.sent_s, ended_s, &stream.arrivals, timing);
        self.whole.add(flow.between(f64::NEG_INFINITY, f64::INFINITY));
        if let Some((opened_s, closed_s)) = self.window.span() {
            self.in_window.add(flow.between(opened_s, closed_s));
        }
        if let Some(((batch, slot), timing)) = self.batch.as_mut().zip(stream.slot).zip(timing) {
            batch.completed(slot, timing, &flow, self.window.span());
        }
    }

    fn count_failure(&mut self, stream: &Stream, cause: &str, errors: LoadErrors, now_s: f64) {
        if let Some((batch, slot)) = self.batch.as_mut().zip(stream.slot) {
            batch.failed(slot, &errors.example);
            if stream.arrivals.is_empty() {
                self.window.one_is_in(now_s);
            }
        }
        self.now.failed += 1;
        self.tally.errors.entry(cause.into()).or_insert(errors).count += 1;
        let (failures, since_s) = &mut self.streak;
        if *failures == 0 {
            *since_s = stream.sent_s;
        }
        *failures += 1;
        let is_slow = *failures >= SLOW_FAILURES.0 && now_s - *since_s >= SLOW_FAILURES.1;
        let is_quick =
            *failures >= QUICK_FAILURES.max(2 * u64::from(self.tally.peak_streams)) && self.now.streams == 0;
        // A batch is over when its slots are, and the failed ones take none of the others with them.
        if (is_slow || is_quick) && self.batch.is_none() {
            self.tally.halt = Some(LoadHalt::Failures);
            self.halt.cancel();
        }
    }

    /// `chunks` have arrived so far.
    pub(super) fn look(&self, at_s: f64, chunks: u64, earlier: &LoadMoment) -> (LoadMoment, LiveLoad) {
        let now = LoadMoment { at_s, chunks, ..self.now };
        let tokens_per_chunk = self.density.or(self.warm_up_density).tokens_per_chunk();
        let live = LiveLoad {
            seconds: at_s as u32,
            streams: now.streams,
            completed: self.tally.completed,
            failed: now.failed,
            output_tps: (now.chunks_per_second_since(earlier) * tokens_per_chunk).round() as u64,
            ttft_ms: now.ttft_ms_since(earlier).map(|ms| ms.round() as u64),
            slots: self.batch.as_ref().map(|batch| batch.live(tokens_per_chunk)).unwrap_or_default(),
            arena: None,
        };
        (now, live)
    }

    pub(super) fn close(&mut self, script: &[ScriptLine]) -> LoadTally {
        let density = self.density.or(self.warm_up_density);
        self.window.close(self.tally.seconds);
        LoadTally {
            whole: self.whole.at(density),
            in_window: self.in_window.at(density),
            window: self.window.span(),
            batch: self.batch.take().map(|batch| batch.close(script)),
            ..std::mem::take(&mut self.tally)
        }
    }
}

fn described(error: &Error) -> LoadErrors {
    LoadErrors { count: 0, example: error.to_string(), is_client_limit: error.is_client_limit() }
}

#[cfg(test)]
mod tests;
