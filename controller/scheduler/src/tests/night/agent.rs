//! A model of an agent: one job at a time, and an outbox on disk.

use super::controller::Controller;
use super::store::{RUNS, Run};
use super::{Flaw, STEP, Work};
use crate::Time;
use crate::tests::{Group, TaskId};
use fastrand::Rng;
use llmfleet_common::{Failure, JobOutcome, LeaseId, Readiness, Worker};
use std::collections::VecDeque;

pub(super) enum ToAgent {
    Grant(LeaseId, Job),
    Narrow(LeaseId, Vec<TaskId>),
}

pub(super) struct Job {
    pub group: Group,
    /// Each with the first run of its open round.
    pub orders: VecDeque<(TaskId, Option<Run>)>,
}

#[derive(Clone)]
pub(super) struct Report {
    pub lease: LeaseId,
    pub news: News,
}

#[derive(Clone)]
pub(super) enum News {
    Run(Run),
    Ended(JobOutcome),
}

pub(super) struct Agent {
    pub worker: Worker,
    pub fails_everything: bool,
    /// Dead or asleep.
    pub still_until: Time,
    pub cut_until: Time,
    pub rests_until: Time,
    /// Its hours end, and it rests for a while.
    pub stops_at: Option<Time>,
    pub is_connected: bool,
    has_asked: bool,
    /// From a job's arrival until its end is acknowledged.
    lease: Option<LeaseId>,
    job: Option<Job>,
    seconds_in_hand: f64,
    outbox: VecDeque<Report>,
    /// Copies that the network still holds, and may hand over at any time.
    strays: Vec<Report>,
}

fn crashed() -> JobOutcome {
    JobOutcome::Crashed(Failure::new("it died"))
}

impl Agent {
    pub(super) fn new(worker: Worker, fails_everything: bool) -> Self {
        Self {
            worker,
            fails_everything,
            still_until: Time::ZERO,
            cut_until: Time::ZERO,
            rests_until: Time::ZERO,
            stops_at: None,
            is_connected: false,
            has_asked: false,
            lease: None,
            job: None,
            seconds_in_hand: 0.0,
            outbox: VecDeque::new(),
            strays: Vec::new(),
        }
    }

    pub(super) fn has_delivered(&self) -> bool {
        self.outbox.is_empty() || self.still_until == Time::MAX
    }

    pub(super) fn crash(&mut self, back_at: Time) {
        (self.still_until, self.is_connected) = (back_at, false);
        self.end_job(crashed());
    }

    pub(super) fn sleep(&mut self, until: Time) {
        self.still_until = until;
        self.end_job(JobOutcome::Stopped);
    }

    fn end_job(&mut self, outcome: JobOutcome) {
        if let Some((_, lease)) = self.job.take().zip(self.lease) {
            self.outbox.push_back(Report { lease, news: News::Ended(outcome) });
        }
    }

    pub(super) fn work(&mut self, works: &[Work], now: Time, rng: &mut Rng) {
        self.seconds_in_hand += STEP.as_secs_f64();
        while let Some((job, lease)) = self.job.as_mut().zip(self.lease)
            && self.seconds_in_hand >= 0.0
        {
            let work = &works[job.group];
            match (work.flaw, job.orders.front_mut()) {
                _ if self.fails_everything => self.end_job(JobOutcome::Failed(Failure::new("no driver"))),
                (Some(Flaw::DoesNotLoad), _) => self.end_job(JobOutcome::Failed(Failure::new("a bad file"))),
                (_, None) => self.end_job(JobOutcome::Done),
                (Some(Flaw::CrashesRuntime(bad)), Some((task, _))) if *task == bad => self.end_job(crashed()),
                (Some(Flaw::KillsAgent), _) => self.crash(now + STEP * 18),
                (_, Some((task, last))) => {
                    // A round goes on only under the same stamp.
                    let run = match last.filter(|run| run.worker == self.worker) {
                        Some(run) => Run { unit: run.unit + 1, ..run },
                        None => {
                            Run { round: rng.u64(..), cell: (job.group, *task), unit: 0, worker: self.worker }
                        }
                    };
                    *last = Some(run);
                    job.orders.pop_front_if(|_| run.unit + 1 == RUNS);
                    self.outbox.push_back(Report { lease, news: News::Run(run) });
                    self.seconds_in_hand -= work.seconds / f64::from(RUNS);
                }
            }
        }
    }

    /// `loss` is how often a message, or its acknowledgement, goes missing or comes twice.
    pub(super) fn talk(&mut self, controller: &mut Controller, loss: f64, rng: &mut Rng) {
        let (worker, now) = (self.worker, controller.time);
        // Reports go by a call of their own, which may come before the stream is up.
        if rng.f64() >= loss {
            self.deliver(controller, loss, rng);
        }
        if rng.f64() < loss / 4.0 {
            // A stream loses a message only by breaking.
            self.is_connected = false;
            return;
        }
        if !self.is_connected || !controller.sessions.contains_key(&worker) {
            controller.greet(worker, self.lease);
            (self.is_connected, self.has_asked) = (true, false);
        }
        if self.stops_at.take_if(|stop| *stop <= now).is_some() {
            self.rests_until = now + STEP * 30;
        }
        let resting = (now < self.rests_until).then(|| "on battery".into());
        let seconds_left = self.stops_at.map(|stop| (stop - now).as_secs());
        controller.heartbeat(worker, Readiness { resting, seconds_left });
        while let Some(message) = controller
            .sessions
            .get_mut(&worker)
            .and_then(|session| session.pop_front_if(|_| rng.f64() >= loss))
        {
            self.take(message, &controller.work);
        }
        if self.job.is_none() && self.outbox.is_empty() && self.lease.take().is_some() {
            self.has_asked = false;
        }
        if self.lease.is_none() && !std::mem::replace(&mut self.has_asked, true) {
            controller.ready(worker);
        }
    }

    fn deliver(&mut self, controller: &mut Controller, loss: f64, rng: &mut Rng) {
        if !self.strays.is_empty() && rng.f64() < 0.2 {
            controller.deliver(self.worker, &self.strays.swap_remove(rng.usize(..self.strays.len())));
        }
        for report in &self.outbox {
            controller.deliver(self.worker, report);
            self.strays.extend((rng.f64() < loss).then(|| report.clone()));
        }
        if rng.f64() >= loss {
            self.outbox.clear();
        }
    }

    fn take(&mut self, message: ToAgent, works: &[Work]) {
        match message {
            ToAgent::Grant(lease, job) => {
                assert!(self.lease.is_none(), "a busy agent got a second job");
                self.seconds_in_hand = -works[job.group].want.setup_seconds;
                (self.lease, self.job) = (Some(lease), Some(job));
            }
            ToAgent::Narrow(lease, _) if self.lease != Some(lease) => {}
            ToAgent::Narrow(_, keep) if keep.is_empty() => self.end_job(JobOutcome::Stopped),
            ToAgent::Narrow(_, keep) => {
                self.job.iter_mut().for_each(|job| job.orders.retain(|(task, _)| keep.contains(task)));
            }
        }
    }
}
