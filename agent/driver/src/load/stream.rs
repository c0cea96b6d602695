//! One conversation, timed request by request.

use super::level::Level;
use super::output::Arrival;
use super::source::Turn;
use llmfleet_common::Timing;
use llmfleet_inference::{Chunk, Client, Error};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

const MOST_RESERVED_CHUNKS: u32 = 512;

/// A request that is open. Seconds count from the level's start.
pub(super) struct Stream {
    pub(super) turn: Turn,
    /// Its place in a batch.
    pub(super) slot: Option<usize>,
    /// `None` where the user sets its own pace.
    pub(super) due_s: Option<f64>,
    pub(super) sent_s: f64,
    pub(super) arrivals: Vec<Arrival>,
    /// Kept only for a later turn.
    pub(super) reply: String,
}

pub(super) enum End {
    Answered(Box<Timing>),
    Failed(Error),
    /// The level ended first.
    Cut,
}

/// Books its stream when it is dropped, which is how the end of a level cuts it.
struct Booking<'a> {
    level: &'a Level,
    stream: Stream,
    end: End,
}

impl Drop for Booking<'_> {
    fn drop(&mut self) {
        let now_s = self.level.now_s();
        self.level.ledger().end(&self.stream, &self.end, now_s);
    }
}

/// What a lane's conversations share.
pub(super) struct Caller<'a> {
    pub(super) level: &'a Level,
    pub(super) client: &'a Client,
    pub(super) chunks: &'a AtomicU64,
}

impl Caller<'_> {
    /// Returns whether every turn was answered.
    pub(super) async fn converse(&self, number: u64, mut due_s: Option<f64>) -> bool {
        let Self { level, client, .. } = *self;
        let mut conversation = level.source.conversation(number);
        loop {
            let (turn, slot) = (conversation.turn, level.is_batch().then_some(number as usize));
            let prepared = client.prepare(&conversation.chat, conversation.timed);
            if turn.is_last {
                conversation.chat.messages.clear();
            }
            if !level.ledger().admit(&turn) {
                return false;
            }
            let arrivals = Vec::with_capacity(turn.max_tokens.min(MOST_RESERVED_CHUNKS) as usize);
            let stream = Stream { turn, slot, due_s, sent_s: level.now_s(), arrivals, reply: String::new() };
            let mut booking = Booking { level, stream, end: End::Cut };
            let answer = match prepared {
                Ok(prepared) => client.stream(prepared, |chunk| self.take(&mut booking.stream, chunk)).await,
                Err(error) => Err(error),
            };
            let is_answered = answer.is_ok();
            booking.end = answer.map_or_else(End::Failed, |answer| End::Answered(Box::new(answer.timing)));
            let reply = std::mem::take(&mut booking.stream.reply);
            drop(booking);
            if turn.is_last || !is_answered {
                return is_answered;
            }
            let pause_s = level.source.pause_s();
            due_s = due_s.map(|_| level.now_s() + pause_s);
            if pause_s > 0.0 {
                tokio::time::sleep(Duration::from_secs_f64(pause_s)).await;
            }
            level.source.follow_up(&mut conversation, reply);
        }
    }

    /// This is all that a token costs.
    fn take(&self, stream: &mut Stream, chunk: Chunk<'_>) {
        let at_s = seconds_since(self.level.start, chunk.at);
        let chars = (chunk.text.chars().count() + chunk.reasoning.chars().count()) as u32;
        if !chunk.is_remainder {
            stream.arrivals.push(Arrival { at_s, chars });
            // Only this thread writes it, and a locked addition would wait for the stores above to reach cold memory.
            self.chunks.store(self.chunks.load(Relaxed) + 1, Relaxed);
            if stream.arrivals.len() == 1 {
                self.level.ledger().first_token(stream, at_s);
            }
        }
        if !stream.turn.is_last {
            stream.reply.push_str(chunk.text);
        }
        if let Some(slot) = stream.slot {
            self.level.ledger().slot_says(slot, chunk, chars);
        }
    }
}

pub(super) fn seconds_since(start: Instant, then: Instant) -> f64 {
    then.saturating_duration_since(start).as_secs_f64()
}
