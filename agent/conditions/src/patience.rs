//! Remembering, from job to job, that waiting for a clean machine did not help.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

/// After this long the machine gets another chance.
const MEMORY: Duration = Duration::from_secs(600);

pub struct Patience(Mutex<Past>);

struct Past {
    gave_up_at: Option<Instant>,
    first_temperature_c: Option<f64>,
}

impl Patience {
    pub(crate) const fn new() -> Self {
        Self(Mutex::new(Past { gave_up_at: None, first_temperature_c: None }))
    }

    /// A process measures one machine.
    pub(crate) fn of_this_process() -> &'static Self {
        static PATIENCE: Patience = Patience::new();
        &PATIENCE
    }

    /// Spoiled samples then count, and nothing is waited for.
    pub fn is_spent(&self) -> bool {
        self.past().gave_up_at.is_some_and(|at| at.elapsed() < MEMORY)
    }

    pub fn give_up(&self) {
        if !self.is_spent() {
            self.past().gave_up_at = Some(Instant::now());
        }
    }

    pub(crate) fn restore(&self) {
        self.past().gave_up_at = None;
    }

    /// The temperature at which the first job started, which is `now` for that job.
    pub(crate) fn first_temperature_c(&self, now: f64) -> f64 {
        *self.past().first_temperature_c.get_or_insert(now)
    }

    fn past(&self) -> MutexGuard<'_, Past> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
