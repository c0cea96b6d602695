//! The machine's own terms of work: its hours, its power, and the services that it sets aside.

use crate::link::Board;
use jiff::Timestamp;
use llmfleet_common::{Home, Readiness};
use llmfleet_overnight::{Config, KeepAwake, Paused, slurm_end};
use rustix::fs::statvfs;
use std::cell::RefCell;
use std::convert::Infallible;
use std::time::Duration;
use tokio::sync::{Mutex, MutexGuard};
use tokio::time::{Instant, timeout};
use tokio_util::sync::CancellationToken;

/// For the outbox and the logs.
const LEAST_FREE_BYTES: u64 = 4 << 20;
const LOOK_PERIOD: Duration = Duration::from_secs(5);
/// Services stay stopped between jobs, and come back after this long without one.
const BREAK_TIME: Duration = Duration::from_secs(10);
const REST_AFTER_TROUBLE: Duration = Duration::from_secs(60);

pub(crate) struct Shift {
    home: Home,
    pub config: RefCell<Config>,
    /// Locked for as long as a job runs.
    services: Mutex<Option<Paused>>,
    job: RefCell<CancellationToken>,
    /// What keeps the machine from working, and since when.
    trouble: RefCell<Option<(String, Instant)>>,
}

impl Shift {
    pub(crate) fn new(home: &Home, config: Config) -> Self {
        Self {
            home: home.clone(),
            config: RefCell::new(config),
            services: Mutex::default(),
            job: RefCell::default(),
            trouble: RefCell::default(),
        }
    }

    pub(crate) fn readiness(&self, is_draining: bool) -> Readiness {
        let now = Timestamp::now();
        let own = self.config.borrow().readiness(now, llmfleet_hardware::on_battery);
        let trouble = self
            .trouble
            .borrow()
            .clone()
            .filter(|(_, at)| at.elapsed() < REST_AFTER_TROUBLE)
            .map(|(why, _)| why);
        let is_full = || {
            statvfs(self.home.root()).is_ok_and(|disk| {
                disk.f_blocks > 0 && disk.f_bavail.saturating_mul(disk.f_frsize) < LEAST_FREE_BYTES
            })
        };
        let trouble = trouble.or_else(|| is_full().then(|| "its disk is full".into()));
        let granted = slurm_end().map(|end| end.duration_since(now).as_secs().max(0).unsigned_abs());
        Readiness {
            resting: own.resting.or(trouble).or(is_draining.then(|| "about to exit".into())),
            seconds_left: own.seconds_left.into_iter().chain(granted).min(),
        }
    }

    /// Stops the services, which stay so while the guard lives. The token ends the job when the machine must
    /// rest.
    pub(crate) async fn begin_job(
        &self,
        stop: &CancellationToken,
    ) -> (MutexGuard<'_, Option<Paused>>, CancellationToken) {
        let (mut services, job) = (self.services.lock().await, stop.child_token());
        self.job.replace(job.clone());
        if services.is_none() && self.readiness(false).resting.is_none() {
            let config = self.config.borrow().clone();
            match Paused::stop(&config, &self.home).await {
                Ok(paused) => *services = Some(paused),
                Err(error) => self.rest_for_a_while(&error),
            }
        }
        if self.readiness(false).resting.is_some() {
            job.cancel();
        }
        (services, job)
    }

    pub(crate) fn rest_for_a_while(&self, why: &dyn std::fmt::Display) {
        tracing::error!("{why}");
        self.trouble.replace(Some((why.to_string(), Instant::now())));
    }

    pub(crate) async fn restore_services(&self) {
        let mut services = self.services.lock().await;
        if let Some(paused) = services.take() {
            paused.restore().await.unwrap_or_else(|error| tracing::error!("{error}"));
        }
    }

    /// Tells the controller whether the machine works, and keeps it awake while there is work.
    pub(crate) async fn keep(&self, board: &Board, drain: &CancellationToken) -> Infallible {
        let (mut awake, mut last_job) = (None, Instant::now());
        loop {
            if self.readiness(false).resting.is_some() {
                self.job.borrow().cancel();
            }
            let readiness = self.readiness(drain.is_cancelled());
            let has_work = readiness.resting.is_none()
                && board.pulse.borrow().as_ref().is_some_and(|pulse| pulse.has_work);
            // The time left goes with the next heartbeat.
            board.readiness.send_if_modified(|told| {
                std::mem::replace(told, readiness.clone()).resting != readiness.resting
            });

            let is_in_job = self.services.try_lock().is_err();
            if is_in_job || has_work {
                awake.get_or_insert_with(|| KeepAwake::start("llmfleet is measuring"));
            } else {
                awake = None;
            }
            if is_in_job {
                last_job = Instant::now();
            } else if last_job.elapsed() >= BREAK_TIME
                && board.duty.borrow().as_ref().is_none_or(|_| board.pulse.borrow().is_none())
            {
                self.restore_services().await;
            }
            let drain_begins = async {
                if drain.is_cancelled() { std::future::pending().await } else { drain.cancelled().await }
            };
            timeout(LOOK_PERIOD, drain_begins).await.ok();
        }
    }
}
