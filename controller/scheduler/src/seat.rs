//! What the scheduler knows of one worker.

use crate::Time;
use llmfleet_common::{LeaseId, Readiness};
use std::time::Duration;

/// A worker that has been silent this long gets no new work.
const SUSPECT_AFTER: Duration = Duration::from_secs(20);
/// Others may take the tasks of a worker that has been silent this long.
pub(crate) const LEASE_TIME: Duration = Duration::from_secs(60);
/// A sweep without a deadline waits this long for a worker that is away.
pub const PATIENCE: Duration = Duration::from_secs(15 * 60);

/// The jobs in a row that a worker fails and another then completes, before it is set aside.
const MAX_STRIKES: u32 = 3;

#[derive(Debug, Clone)]
pub struct Seat {
    pub last_heard: Time,
    pub lease: Option<LeaseId>,
    pub readiness: Readiness,
    pub drained: bool,
    pub(crate) connected: bool,
    pub(crate) asking: bool,
    /// It has been silent for a lease's time.
    pub(crate) lapsed: bool,
    pub(crate) strikes: u32,
}

impl Seat {
    pub(crate) fn new(now: Time) -> Self {
        Self {
            last_heard: now,
            lease: None,
            readiness: Readiness::default(),
            drained: false,
            connected: false,
            asking: false,
            lapsed: false,
            strikes: 0,
        }
    }

    pub fn is_online(&self, now: Time) -> bool {
        self.connected && self.silence(now) < SUSPECT_AFTER
    }

    pub fn is_set_aside(&self) -> bool {
        self.strikes >= MAX_STRIKES
    }

    /// Whether it would take work, now or once it is back.
    pub(crate) fn is_willing(&self) -> bool {
        !self.drained && !self.is_set_aside()
    }

    /// Whether work may be left for it. A short break in its connection does not count.
    pub(crate) fn is_working(&self) -> bool {
        !self.lapsed && self.is_willing() && self.readiness.resting.is_none()
    }

    pub(crate) fn is_idle(&self, now: Time) -> bool {
        self.asking && self.is_working() && self.is_online(now)
    }

    pub(crate) fn silence(&self, now: Time) -> Duration {
        now.saturating_sub(self.last_heard)
    }

    pub(crate) fn stops_at(&self) -> Option<Time> {
        self.last_heard.checked_add(Duration::from_secs(self.readiness.seconds_left?))
    }

    /// Returns whether it can now take work that it could not before.
    pub(crate) fn hear(&mut self, readiness: Readiness, now: Time) -> bool {
        let time_left = |readiness: &Readiness| readiness.seconds_left.unwrap_or(u64::MAX);
        let improved = !self.is_online(now)
            || self.readiness.resting != readiness.resting
            || time_left(&readiness) > time_left(&self.readiness);
        (self.connected, self.last_heard, self.readiness) = (true, now, readiness);
        self.lapsed = false;
        improved
    }

    pub(crate) fn forgive(&mut self) {
        self.strikes = 0;
    }
}
