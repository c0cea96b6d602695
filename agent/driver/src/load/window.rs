//! The stretch of a level in which its whole load was on the server.

use llmfleet_common::Pacing;

/// It learns its edges as they pass, so a request that ends can be booked at once.
pub(super) struct Window {
    pacing: Pacing,
    /// The users that have yet to send, or the slots that have yet to produce.
    awaited: u32,
    opened_s: Option<f64>,
    closed_s: Option<f64>,
}

impl Window {
    pub(super) fn new(pacing: Pacing) -> Self {
        Self { pacing, awaited: pacing.concurrency().unwrap_or(0), opened_s: None, closed_s: None }
    }

    /// With the far edge at infinity while it is open.
    pub(super) fn span(&self) -> Option<(f64, f64)> {
        Some((self.opened_s?, self.closed_s.unwrap_or(f64::INFINITY)))
    }

    /// A user has begun, or a slot has produced or failed without doing so.
    pub(super) fn one_is_in(&mut self, now_s: f64) {
        self.awaited = self.awaited.saturating_sub(1);
        if self.awaited == 0 {
            self.open(now_s);
        }
    }

    pub(super) fn completed(&mut self, sent_s: f64, last_chunk_s: f64) {
        match self.pacing {
            // Until a request has gone all the way through, the server is still filling.
            Pacing::Rate { ramp_s, .. } if sent_s >= ramp_s => self.open(last_chunk_s),
            Pacing::Batch { .. } => self.close(last_chunk_s),
            _ => {}
        }
    }

    pub(super) fn close(&mut self, now_s: f64) {
        self.closed_s.get_or_insert(now_s);
    }

    fn open(&mut self, now_s: f64) {
        if self.closed_s.is_none() {
            self.opened_s.get_or_insert(now_s);
        }
    }
}
