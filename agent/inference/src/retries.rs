//! When a request that is not timed may be sent, and sent again.

use crate::concessions::Concessions;
use crate::{Client, Error, Result};
use llmfleet_common::Endpoint;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;
use tokio::time::{Instant, sleep, sleep_until};

const FIRST_BACKOFF: Duration = Duration::from_millis(500);
/// A server that asks for a longer wait is left for later.
const LONGEST_WAIT: Duration = Duration::from_secs(300);
/// How soon a waiting request sees that an earlier one used fewer tokens than it was allowed.
const RECHECK_TIME: Duration = Duration::from_millis(100);

/// Spaces requests evenly, so that no minute holds more than its share.
pub(crate) struct Limiter {
    per_request: Duration,
    per_token: Duration,
    queue: tokio::sync::Mutex<()>,
    free: Mutex<Free>,
}

/// When the next request may go.
struct Free {
    by_requests: Instant,
    by_tokens: Instant,
}

impl Limiter {
    pub(crate) fn new(endpoint: Option<&Endpoint>) -> Self {
        let spacing =
            |limit: Option<u32>| Duration::from_secs(60).checked_div(limit.unwrap_or(0)).unwrap_or_default();
        Self {
            per_request: spacing(endpoint.and_then(|endpoint| endpoint.requests_per_minute)),
            per_token: spacing(endpoint.and_then(|endpoint| endpoint.tokens_per_minute)),
            queue: Default::default(),
            free: Mutex::new(Free { by_requests: Instant::now(), by_tokens: Instant::now() }),
        }
    }

    fn free(&self) -> MutexGuard<'_, Free> {
        self.free.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Waits for the turn of a request that may use `tokens`.
    pub(crate) async fn admit(&self, tokens: u32) {
        let _first_in_line = self.queue.lock().await;
        while let Some(due) = self.try_admit(tokens) {
            sleep_until(due.min(Instant::now() + RECHECK_TIME)).await;
        }
    }

    fn try_admit(&self, tokens: u32) -> Option<Instant> {
        let (mut free, now) = (self.free(), Instant::now());
        let due = free.by_requests.max(free.by_tokens);
        if due > now {
            return Some(due);
        }
        *free = Free { by_requests: now + self.per_request, by_tokens: now + self.per_token * tokens };
        None
    }

    fn settle(&self, allowed: u32, used: u32) {
        let mut free = self.free();
        let charged = free.by_tokens + self.per_token * used;
        free.by_tokens = charged.checked_sub(self.per_token * allowed).unwrap_or(charged);
    }

    /// A server's wish holds for all requests to it.
    fn pause(&self, wait: Duration) {
        let mut free = self.free();
        free.by_requests = free.by_requests.max(Instant::now() + wait);
    }
}

/// The tries of one request.
pub(crate) struct Tries<'a> {
    client: &'a Client,
    tokens: u32,
    failures: u32,
    /// Other requests give up a field only once doing without it has worked.
    pub(crate) conceded: Concessions,
}

impl<'a> Tries<'a> {
    pub(crate) fn new(client: &'a Client, tokens: u32) -> Self {
        Self { client, tokens, failures: 0, conceded: Concessions::default() }
    }

    pub(crate) async fn take_turn(&mut self) {
        self.client.shared.limiter.admit(self.tokens).await;
        self.conceded.absorb(&self.client.conceded());
    }

    /// Waits until another try may help, or else gives the error back.
    pub(crate) async fn recover_from(&mut self, mut error: Error) -> Result<()> {
        let (limiter, hints) = (&self.client.shared.limiter, error.hints());
        if error.is_free() {
            limiter.settle(self.tokens, 0);
        }
        if let Some(concession) = hints.concession {
            self.conceded.add(concession);
            return Ok(());
        }
        self.failures += 1;
        if let Some(wait) = hints.retry_after.filter(|&wait| wait > LONGEST_WAIT) {
            if let Error::Refused { message, .. } = &mut error {
                let (asked, most) = (wait.as_secs(), LONGEST_WAIT.as_secs());
                *message += &format!(" (it asks for a wait of {asked} s, and the limit is {most})");
            }
            return Err(error);
        }
        if self.failures >= self.most_tries(&error) {
            return Err(error);
        }
        match hints.retry_after {
            Some(wait) => limiter.pause(wait.max(RECHECK_TIME)),
            None => {
                sleep((FIRST_BACKOFF * (1 << (self.failures - 1))).mul_f64(0.75 + fastrand::f64() / 2.0))
                    .await
            }
        }
        Ok(())
    }

    fn most_tries(&self, error: &Error) -> u32 {
        match error.cause() {
            _ if !error.is_transient() => 1,
            // A server of ours that is gone does not come back.
            "connect" if self.client.target().dialect.is_ours() => 1,
            _ if self.client.target().dialect.is_ours() || matches!(error, Error::Stalled { .. }) => 2,
            // Their backoffs add up to more than the minute after which most limits are reset.
            "rate_limit" | "overloaded" => 9,
            _ => 4,
        }
    }

    pub(crate) fn succeeded(self, used_tokens: Option<u64>) {
        self.client.conceded().absorb(&self.conceded);
        if let Some(used) = used_tokens.and_then(|tokens| tokens.try_into().ok()) {
            self.client.shared.limiter.settle(self.tokens, used);
        }
    }
}
