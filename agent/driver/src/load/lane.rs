//! A thread with a runtime of its own. A stream stays on its lane, so no token wakes another thread.

use super::level::Level;
use super::stream::Caller;
use llmfleet_common::Pacing;
use llmfleet_inference::Client;
use rustix::time::{ClockId, clock_gettime};
use std::cell::Cell;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;
use tokio::runtime::{Builder, Runtime};
use tokio::sync::oneshot;
use tokio::task::{JoinSet, yield_now};
use tokio::time::{Instant, interval_at, sleep, sleep_until};

const PULSE: Duration = Duration::from_millis(10);
/// Being woken for each token costs more than reading it. A busy lane naps before it waits, and then reads
/// several at once, each at most this late.
const LONGEST_NAP: Duration = Duration::from_micros(1200);
const CHUNKS_A_NAP: f64 = 24.0;
const BUSY_CHUNKS_PER_SECOND: f64 = 5000.0;
const PULSES_PER_LOOK: u32 = 10;
/// Keeps a user from spinning on a server that refuses at once.
const PAUSE_AFTER_FAILURE: Duration = Duration::from_millis(100);

thread_local! {
    static NAP: Cell<Option<Duration>> = const { Cell::new(None) };
}

/// A lane's runtime. It serves level after level, since idle connections stay with the one that opened them.
pub(super) struct Engine(Option<Runtime>);

impl Engine {
    pub(super) fn new() -> std::io::Result<Self> {
        let nap = || {
            if let Some(nap) = NAP.get() {
                std::thread::sleep(nap);
            }
        };
        Ok(Self(Some(Builder::new_current_thread().enable_all().on_thread_park(nap).build()?)))
    }
}

impl Drop for Engine {
    /// A lookup of the server's name may hang, and is not waited for.
    fn drop(&mut self) {
        self.0.take().into_iter().for_each(Runtime::shutdown_background);
    }
}

/// Aligned so that no two lanes' counts share a cache line.
#[repr(align(128))]
pub(super) struct Lane {
    level: Arc<Level>,
    client: Client,
    number: u32,
    chunks: AtomicU64,
}

/// Gets the engine back with the CPU seconds that the lane used, once all its streams are booked.
type LaneEnd = oneshot::Receiver<(Engine, f64)>;

impl Lane {
    pub(super) fn start(
        level: Arc<Level>,
        client: Client,
        number: u32,
        engine: Engine,
    ) -> std::io::Result<(Arc<Self>, LaneEnd)> {
        let lane = Arc::new(Self { level, client, number, chunks: 0.into() });
        let (running, (done, end)) = (lane.clone(), oneshot::channel());
        std::thread::Builder::new().name("load".into()).spawn(move || {
            let cpu_s = engine.0.as_ref().map_or(0.0, |runtime| runtime.block_on(running.run()));
            done.send((engine, cpu_s)).ok();
        })?;
        Ok((lane, end))
    }

    pub(super) fn chunks(&self) -> u64 {
        self.chunks.load(Relaxed)
    }

    async fn run(self: &Arc<Self>) -> f64 {
        let (level, mut open) = (&self.level, JoinSet::new());
        let work = async {
            sleep_until(self.instant(0.0)).await;
            match level.pacing {
                Pacing::Users { .. } | Pacing::Batch { .. } => self.start_users(&mut open).await,
                Pacing::Rate { .. } | Pacing::Replay { .. } => self.start_arrivals(&mut open).await,
            }
            while open.join_next().await.is_some() {}
        };
        let deadline = async {
            sleep_until(self.instant(level.stop.seconds?)).await;
            Some(())
        };
        let is_cut = tokio::select! {
            biased;
            () = level.halt.cancelled() => true,
            Some(()) = deadline => true,
            () = work => false,
            never = self.pulse() => never,
        };
        let cpu = clock_gettime(ClockId::ThreadCPUTime);
        level.ledger().lane_ended(level.now_s(), is_cut);
        open.shutdown().await;
        cpu.tv_sec as f64 + cpu.tv_nsec as f64 / 1e9
    }

    async fn start_users(self: &Arc<Self>, open: &mut JoinSet<()>) {
        let (level, users) = (&self.level, self.level.pacing.concurrency().unwrap_or(0));
        for user in (self.number..users).step_by(level.lanes as usize) {
            self.wait_until(level.pacing.ramp_s() * f64::from(user) / f64::from(users)).await;
            let Some(first) = level.ledger().first_ticket(level.now_s()) else { return };
            let lane = self.clone();
            open.spawn(async move {
                let (level, mut ticket) = (&lane.level, Some(first));
                while let Some(number) = ticket {
                    let is_answered = lane.caller().converse(number, None).await;
                    if level.is_batch() {
                        return;
                    }
                    ticket = level.ledger().ticket(level.now_s());
                    if !is_answered && ticket.is_some() {
                        sleep(PAUSE_AFTER_FAILURE).await;
                    }
                }
            });
        }
    }

    /// What waits for a place is not made yet, so a backlog takes no memory.
    async fn start_arrivals(self: &Arc<Self>, open: &mut JoinSet<()>) {
        let level = &self.level;
        loop {
            let Some((number, due_s)) = level.ledger().arrival() else { return };
            self.wait_until(due_s).await;
            let Ok(place) = level.places.clone().acquire_owned().await else { return };
            level.ledger().arrived(number, due_s, level.now_s());
            let lane = self.clone();
            open.spawn(async move {
                lane.caller().converse(number, Some(due_s)).await;
                drop(place);
            });
            while open.try_join_next().is_some() {}
        }
    }

    /// Always lets the others run, or a burst would start every clock before it sent any request.
    async fn wait_until(&self, at_s: f64) {
        if at_s > self.level.now_s() { sleep_until(self.instant(at_s)).await } else { yield_now().await }
    }

    /// Notes how late each beat is. Missed beats are made up, so a stall counts for as long as it lasted.
    async fn pulse(&self) -> bool {
        let mut beats = interval_at(self.instant(0.0), PULSE);
        loop {
            let before = self.chunks();
            for _ in 0..PULSES_PER_LOOK {
                let late = beats.tick().await.elapsed();
                self.level.ledger().lagged(late);
            }
            let rate = (self.chunks() - before) as f64 / (PULSE * PULSES_PER_LOOK).as_secs_f64();
            let nap = || Duration::from_secs_f64(CHUNKS_A_NAP / rate).min(LONGEST_NAP);
            NAP.set((rate >= BUSY_CHUNKS_PER_SECOND).then(nap));
        }
    }

    fn caller(&self) -> Caller<'_> {
        Caller { level: &self.level, client: &self.client, chunks: &self.chunks }
    }

    fn instant(&self, at_s: f64) -> Instant {
        Instant::from_std(self.level.start + Duration::from_secs_f64(at_s))
    }
}
