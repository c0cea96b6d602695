//! A thread that reads the gauges at a steady pace, and at each edge of a window.

use crate::memory::{MemoryError, MemoryWatch};
use crate::window::Window;
use llmfleet_hardware::{Gauges, Reading, Workload};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::time::{Duration, Instant};
use tokio::sync::{oneshot, watch};

const PERIOD: Duration = Duration::from_secs(1);
/// Energy meters have to tell decode from prefill.
const METERED_PERIOD: Duration = Duration::from_millis(500);

struct Edge {
    is_idle: bool,
    reply: oneshot::Sender<Window>,
}

/// Dropping it ends its thread.
pub struct Watcher {
    edges: Sender<Edge>,
    shortage: watch::Receiver<Option<MemoryError>>,
}

impl Watcher {
    pub fn start(workload: Workload) -> Self {
        Self::of(move || Gauges::open(&workload))
    }

    pub(crate) fn of(open: impl FnOnce() -> Gauges + Send + 'static) -> Self {
        let ((edges, asked), (alarm, shortage)) = (mpsc::channel(), watch::channel(None));
        std::thread::spawn(move || keep_watch(open(), &asked, &alarm));
        Self { edges, shortage }
    }

    /// Ends the current window and starts the next. `is_idle`: our own work is at rest.
    pub(crate) async fn lap(&self, is_idle: bool) -> Window {
        let (reply, window) = oneshot::channel();
        self.edges.send(Edge { is_idle, reply }).ok();
        window.await.unwrap_or_default()
    }

    pub async fn now(&self) -> Reading {
        self.lap(false).await.last().cloned().unwrap_or_default()
    }

    /// Returns only once the machine runs out of memory.
    pub async fn out_of_memory(&self) -> MemoryError {
        let shortage = self.shortage.clone().wait_for(Option::is_some).await.ok().and_then(|seen| *seen);
        match shortage {
            Some(shortage) => shortage,
            None => std::future::pending().await,
        }
    }
}

fn keep_watch(mut gauges: Gauges, edges: &Receiver<Edge>, alarm: &watch::Sender<Option<MemoryError>>) {
    let (mut readings, mut memory, mut period) = (Vec::new(), MemoryWatch::default(), PERIOD);
    loop {
        let edge = match edges.recv_timeout(period) {
            Err(RecvTimeoutError::Disconnected) => return,
            edge => edge.ok(),
        };
        let reading = gauges.read(edge.as_ref().is_some_and(|edge| edge.is_idle));
        let now = Instant::now();
        period = if reading.meters.is_empty() { PERIOD } else { METERED_PERIOD };
        if let Some(shortage) = memory.shortage(now, &reading) {
            alarm.send_replace(Some(shortage));
        }
        if let Some(edge) = edge {
            readings.push((now, reading.clone()));
            edge.reply.send(Window(std::mem::take(&mut readings))).ok();
        }
        readings.push((now, reading));
    }
}
