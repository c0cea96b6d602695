//! Waits for a cool and quiet machine, and says what each sample ran under.

use crate::window::{Setting, Window, temperature};
use crate::{Patience, Watcher};
use llmfleet_common::{Conditions, Power, Spoiler, Thermal};
use llmfleet_hardware::{Gauges, Workload};
use std::time::{Duration, Instant};
use tokio::time::sleep;

/// The longest wait for a clean machine, in seconds.
const WAIT_VARIABLE: &str = "LLMFLEET_WAIT_SECONDS";
const USUAL_LIMIT: Duration = Duration::from_secs(60);
const QUIET_SPAN: Duration = Duration::from_millis(500);
/// A job starts this near to the first job's temperature, or once cooling has all but stopped.
const LIKE_DEGREES: f64 = 8.0;
const COOLING_SPAN: Duration = Duration::from_secs(3);
const LEAST_COOLING_DEGREES: f64 = 0.5;

pub struct Guard {
    watcher: Watcher,
    setting: Setting,
    patience: &'static Patience,
    limit: Duration,
    /// The newest window, and what spoiled it.
    window: Window,
    spoiler: Option<Spoiler>,
}

impl Guard {
    /// For work on this machine. Without a process group, no load is taken for foreign.
    pub fn new(workload: Workload) -> Self {
        let (knows_own_work, uses_gpu) = (workload.process_group.is_some(), workload.gpu.is_some());
        let setting = Setting { knows_own_work, uses_gpu, idle_gpu_percent: None };
        Self::of(Watcher::start(workload), setting, Patience::of_this_process())
    }

    /// For work on another machine, of which nothing is known.
    pub fn blind() -> Self {
        static UNTRIED: Patience = Patience::new();
        Self::of(Watcher::of(Gauges::none), Setting::default(), &UNTRIED)
    }

    fn of(watcher: Watcher, setting: Setting, patience: &'static Patience) -> Self {
        let stated = std::env::var(WAIT_VARIABLE).ok().and_then(|text| {
            let seconds =
                text.trim().parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
            if seconds.is_none() {
                tracing::warn!("{WAIT_VARIABLE} was ignored, as it is not a number of seconds");
            }
            seconds
        });
        let limit = stated.unwrap_or(USUAL_LIMIT);
        Self { watcher, setting, patience, limit, window: Window::default(), spoiler: None }
    }

    pub fn watcher(&self) -> &Watcher {
        &self.watcher
    }

    pub fn patience(&self) -> &'static Patience {
        self.patience
    }

    /// Starts a sample.
    pub async fn begin(&self) {
        self.watcher.lap(false).await;
    }

    /// Ends the sample.
    pub async fn end(&mut self) -> Conditions {
        let conditions = self.judge(false).await;
        // A shorter sample is too coarse to show that a busy machine has calmed down.
        if conditions.spoilers.is_empty() && self.window.span() >= QUIET_SPAN {
            self.patience.restore();
        }
        conditions
    }

    /// Over the last `span` of the sample that has just ended.
    pub fn power(&self, span: Duration) -> Option<Power> {
        self.window.power_over_last(span, self.setting.uses_gpu)
    }

    /// The most that the driver saw our processes hold on a card during that sample.
    pub fn peak_gpu_bytes(&self) -> Option<u64> {
        self.window.readings().filter_map(|reading| reading.own_gpu_bytes).max()
    }

    /// Ends a stretch that is no sample, such as a warm-up. It tells whether the next one has to wait.
    pub async fn take_note(&mut self) -> Conditions {
        self.judge(false).await
    }

    async fn judge(&mut self, is_idle: bool) -> Conditions {
        self.window = self.watcher.lap(is_idle).await;
        if is_idle {
            self.setting.idle_gpu_percent = self.window.last().and_then(|last| last.foreign_gpu_percent);
        }
        let conditions = self.window.conditions(self.setting);
        self.spoiler = conditions.spoilers.first().copied();
        conditions
    }

    /// Returns at once where the newest window was clean, or waiting has been in vain.
    pub async fn wait_until_clean(&mut self, say: impl Fn(&str)) {
        let start = Instant::now();
        while let Some(spoiler) = self.spoiler.filter(|_| !self.patience.is_spent()) {
            if start.elapsed() >= self.limit {
                return self.patience.give_up();
            }
            say(&format!("waiting up to {:.0?} for an end to {spoiler}", self.limit));
            self.begin().await;
            sleep(QUIET_SPAN).await;
            self.judge(true).await;
        }
    }

    /// Lets the heat of earlier work go, so that every variant starts alike. Our work must be at rest.
    pub async fn wait_until_cool(&mut self, say: impl Fn(&str)) {
        let (start, mut earlier) = (Instant::now(), f64::INFINITY);
        loop {
            self.begin().await;
            let is_warm = self.judge(true).await.thermal > Some(Thermal::Nominal);
            let now = self.window.last().and_then(temperature);
            let is_cooling = now.is_some_and(|now| {
                now > self.patience.first_temperature_c(now) + LIKE_DEGREES
                    && now <= earlier - LEAST_COOLING_DEGREES
            });
            if !(is_warm || is_cooling) || self.patience.is_spent() || start.elapsed() >= self.limit {
                return;
            }
            say(&format!("waiting up to {:.0?} for the machine to cool", self.limit));
            earlier = now.unwrap_or(earlier);
            sleep(COOLING_SPAN.min(self.limit)).await;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::cell::Cell;

    struct Mac(tempfile::TempDir);

    impl Mac {
        fn set_pressure(&self, level: u8) {
            std::fs::write(self.0.path().join("thermal-pressure.txt"), level.to_string()).unwrap();
        }

        async fn throttled(limit: Duration) -> (Self, Guard) {
            let mac = Self(tempfile::tempdir().unwrap());
            mac.set_pressure(2);
            let folder = mac.0.path().to_owned();
            let watcher = Watcher::of(|| Gauges::saved_in(folder));
            let mut guard =
                Guard { limit, ..Guard::of(watcher, Setting::default(), Box::leak(Patience::new().into())) };
            assert_eq!(guard.end().await.spoilers, [Spoiler::Throttled]);
            (mac, guard)
        }
    }

    #[tokio::test]
    async fn it_waits_only_until_the_machine_is_clean() {
        let (mac, mut guard) = Mac::throttled(USUAL_LIMIT).await;
        guard.wait_until_clean(|_| mac.set_pressure(0)).await;
        guard.wait_until_clean(|_| panic!("a clean machine is not waited for")).await;
        guard.wait_until_cool(|_| panic!("nor is a cool one")).await;
        assert!(!guard.patience().is_spent());
    }

    #[tokio::test]
    async fn a_machine_that_is_never_clean_is_waited_for_once() {
        let ((mac, mut guard), waits) = (Mac::throttled(Duration::from_millis(400)).await, Cell::new(0));
        for _ in 0..3 {
            guard.wait_until_clean(|_| waits.update(|waits| waits + 1)).await;
            guard.end().await;
        }
        assert_eq!((waits.get(), guard.patience().is_spent()), (1, true));
        mac.set_pressure(0);
        guard.begin().await;
        sleep(QUIET_SPAN).await;
        assert!(guard.end().await.spoilers.is_empty() && !guard.patience().is_spent());
    }
}
