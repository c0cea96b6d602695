//! Noticing that this process stood still, as under laptop sleep or Ctrl-Z. A timing across that is void.

use std::cell::Cell;
use std::time::{Duration, Instant, SystemTime};

const LOOK_PERIOD: Duration = Duration::from_millis(250);
const LONGEST_GAP: Duration = Duration::from_millis(1500);

/// The work's outcome, or `None` if the process stood still during it.
pub(crate) async fn unless_paused<Outcome>(work: impl Future<Output = Outcome>) -> Option<Outcome> {
    unless_gap(work, SystemTime::now).await
}

/// Only the wall clock runs on during sleep. A forward step of it looks the same, and costs one run.
async fn unless_gap<Outcome>(
    work: impl Future<Output = Outcome>,
    wall: impl Fn() -> SystemTime,
) -> Option<Outcome> {
    let last_look = Cell::new((Instant::now(), wall()));
    let had_gap = || {
        let (awake, by_wall) = last_look.replace((Instant::now(), wall()));
        awake.elapsed().max(wall().duration_since(by_wall).unwrap_or_default()) > LONGEST_GAP
    };
    let gap = async {
        while !had_gap() {
            tokio::time::sleep(LOOK_PERIOD).await;
        }
    };
    tokio::select! {
        outcome = work => (!had_gap()).then_some(outcome),
        () = gap => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    async fn outcome_after_step(seconds: i64) -> Option<u8> {
        let offset = Cell::new(100_000);
        let work = async {
            tokio::task::yield_now().await;
            offset.set(offset.get() + seconds);
            7
        };
        unless_gap(work, || SystemTime::now() + Duration::from_secs(offset.get().unsigned_abs())).await
    }

    #[tokio::test]
    async fn a_sleep_voids_the_work_and_a_clock_set_back_does_not() {
        assert_eq!(outcome_after_step(0).await, Some(7));
        assert_eq!(outcome_after_step(3600).await, None);
        assert_eq!(outcome_after_step(-3600).await, Some(7));
    }
}
