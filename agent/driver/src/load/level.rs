//! One level: what its lanes share, and the watch that is kept on them.

use super::descriptors::most_streams;
use super::lane::{Engine, Lane};
use super::ledger::Ledger;
use super::source::Source;
use super::stream::seconds_since;
use super::warm_up::WarmUp;
use super::{LoadError, arrivals};
use llmfleet_common::{Budget, LiveLoad, LoadArrivals, LoadMoment, LoadTally, LoadTest, Pacing, StopRule};
use llmfleet_inference::Client;
use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};
use tokio::sync::Semaphore;
use tokio::time::{MissedTickBehavior, interval_at};
use tokio_util::sync::CancellationToken;

/// For the lanes to start before anything is due.
const HEAD_START: Duration = Duration::from_millis(20);
const LOOK_PERIOD: Duration = Duration::from_millis(250);
/// Live rates are those since this many looks ago.
const LIVE_LOOKS: usize = 4;
const MOST_MOMENTS: usize = 256;
/// About a third of a slow core.
const CHUNKS_PER_LANE_SECOND: f64 = 40_000.0;

pub(super) struct Level {
    pub(super) pacing: Pacing,
    pub(super) stop: StopRule,
    pub(super) source: Source,
    pub(super) start: Instant,
    pub(super) lanes: u32,
    /// One for each conversation of a rate or a trace that may be open.
    pub(super) places: Arc<Semaphore>,
    pub(super) halt: CancellationToken,
    seed: u64,
    ledger: Mutex<Ledger>,
}

impl Level {
    pub(super) fn new(
        test: &LoadTest,
        pacing: Pacing,
        source: Source,
        warm_up: &WarmUp,
        budget: Option<Budget>,
    ) -> Arc<Self> {
        let (stop, halt) = (test.stop_at(pacing), CancellationToken::new());
        let [.., output_tokens] = test.source.each();
        let by_streams = f64::from(most_streams(pacing)) * warm_up.chunks_per_second;
        let by_rate = match pacing {
            Pacing::Replay { speed, .. } => {
                source.script.last().map(|last| source.script.len() as f64 * speed / last.at_s)
            }
            _ => pacing.rate(),
        };
        let chunks_per_second = by_streams.min(by_rate.map_or(f64::INFINITY, |rate| rate * output_tokens));
        // The other half of the cores is for the kernel's networking, and for a server on this machine.
        let most_lanes = std::thread::available_parallelism().map_or(1, |cores| cores.get() as u32 / 2);
        let lanes = ((chunks_per_second / CHUNKS_PER_LANE_SECOND).ceil() as u32).min(most_lanes).max(1);
        let ledger = Ledger::new(test, pacing, &source, warm_up.density, budget, halt.clone());
        Arc::new(Self {
            pacing,
            stop,
            source,
            start: Instant::now() + HEAD_START,
            lanes,
            places: Arc::new(Semaphore::new(most_streams(pacing) as usize)),
            halt,
            seed: test.seed,
            ledger: Mutex::new(ledger),
        })
    }

    pub(super) fn now_s(&self) -> f64 {
        seconds_since(self.start, Instant::now())
    }

    pub(super) fn is_batch(&self) -> bool {
        matches!(self.pacing, Pacing::Batch { .. })
    }

    pub(super) fn ledger(&self) -> MutexGuard<'_, Ledger> {
        self.ledger.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) async fn run(
        self: Arc<Self>,
        client: &Client,
        engines: &mut Vec<Engine>,
        show: impl FnMut(LiveLoad),
    ) -> Result<LoadTally, LoadError> {
        let _ends_the_lanes = self.halt.clone().drop_guard();
        let started = (0..self.lanes).map(|number| {
            Lane::start(self.clone(), client.clone(), number, engines.pop().map_or_else(Engine::new, Ok)?)
        });
        let (lanes, ends): (Vec<_>, Vec<_>) = started.collect::<Result<_, _>>()?;
        let busiest = async {
            let mut most_cpu_s = 0f64;
            for end in ends {
                let (engine, cpu_s) = end.await.map_err(std::io::Error::other)?;
                engines.push(engine);
                most_cpu_s = most_cpu_s.max(cpu_s);
            }
            Ok::<_, LoadError>(most_cpu_s)
        };
        let mut timeline = vec![LoadMoment::default()];
        let cpu_s = tokio::select! {
            cpu_s = busiest => cpu_s?,
            never = self.watch(&lanes, &mut timeline, show) => never,
        };
        let mut tally = self.ledger().close(&self.source.script);
        (tally.client.threads, tally.client.cpu_share) =
            (self.lanes, cpu_s / (tally.seconds + HEAD_START.as_secs_f64()));
        tally.timeline = timeline;
        tally.arrivals =
            tally.arrivals.map(|arrivals| LoadArrivals { due: self.due(&tally, arrivals), ..arrivals });
        Ok(tally)
    }

    /// Before the level ended.
    fn due(&self, tally: &LoadTally, arrivals: LoadArrivals) -> u64 {
        let all =
            arrivals::of(self.pacing, self.source.script.clone(), self.seed).filter(|_| tally.halt.is_none());
        let most = self.stop.requests.map_or(usize::MAX, |most| most as usize);
        all.map_or(arrivals.started, |all| {
            all.take(most).take_while(|&at_s| at_s < tally.seconds).count() as u64
        })
    }

    async fn watch(
        &self,
        lanes: &[Arc<Lane>],
        timeline: &mut Vec<LoadMoment>,
        mut show: impl FnMut(LiveLoad),
    ) -> f64 {
        let mut looks = interval_at((self.start + LOOK_PERIOD).into(), LOOK_PERIOD);
        looks.set_missed_tick_behavior(MissedTickBehavior::Skip);
        let (mut recent, mut look, mut stride) = (VecDeque::from([LoadMoment::default()]), 0u64, 1);
        let mut ttft_ms = None;
        loop {
            looks.tick().await;
            look += 1;
            let chunks = lanes.iter().map(|lane| lane.chunks()).sum();
            let (now, live) = self.ledger().look(self.now_s(), chunks, &recent[0]);
            ttft_ms = live.ttft_ms.or(ttft_ms);
            show(LiveLoad { ttft_ms, ..live });
            recent.push_back(now);
            recent.drain(..recent.len().saturating_sub(LIVE_LOOKS));
            if look % stride == 0 {
                timeline.push(now);
            }
            if timeline.len() > MOST_MOMENTS {
                (*timeline, stride) = (timeline.iter().copied().step_by(2).collect(), stride * 2);
            }
        }
    }
}
