//! Drives the real scheduler as the controller does, call for call.

use super::agent::{Job, News, Report, ToAgent};
use super::store::Store;
use super::{Request, TASKS, Work};
use crate::tests::{Group, Subject, TaskId, at, lease_ids, number, sweep};
use crate::{Decision, PATIENCE, Task, Terms, Time, Want};
use llmfleet_common::{Failure, JobOutcome, LeaseId, Readiness, SweepEnd, SweepId, Worker};
use std::collections::{BTreeMap, VecDeque};

#[derive(Default)]
pub(super) struct Controller {
    pub scheduler: Subject,
    pub store: Store,
    pub work: Vec<Work>,
    pub requests: Vec<Request>,
    pub members: Vec<Worker>,
    /// What each connected agent has yet to read.
    pub sessions: BTreeMap<Worker, VecDeque<ToAgent>>,
    pub active: Vec<SweepId>,
    /// The night's time.
    pub time: Time,
    /// The scheduler's clock starts again with the controller.
    started: Time,
    last_heard: BTreeMap<Worker, Time>,
    last_lease: usize,
}

impl Controller {
    fn now(&self) -> Time {
        self.time - self.started
    }

    fn request(&self, sweep: SweepId) -> &Request {
        &self.requests[number(sweep.as_bytes())]
    }

    pub(super) fn restart(&mut self) {
        (self.scheduler, self.started) = (Subject::default(), self.time);
        self.sessions.clear();
        for &worker in &self.members {
            self.scheduler.expect(worker, at(0));
            self.scheduler.set_drained(worker, self.store.drained.contains(&worker));
        }
        for sweep in std::mem::take(&mut self.active) {
            self.activate(sweep, false);
            for job in self.store.failed_jobs.iter().filter(|job| job.sweep == sweep) {
                self.scheduler.count_setback(sweep, &job.group, job.worker);
            }
        }
        for (&id, lease) in self.store.leases.iter().filter(|(_, lease)| self.active.contains(&lease.sweep)) {
            self.scheduler.restore(id, lease.clone(), at(0));
        }
    }

    pub(super) fn submit(&mut self, request: Request) {
        self.requests.push(request);
        self.activate(sweep(self.requests.len() - 1), true);
    }

    fn activate(&mut self, sweep: SweepId, is_new: bool) {
        let request = self.request(sweep).clone();
        let terms = Terms {
            priority: request.priority,
            deadline: request.until.map(|until| until.saturating_sub(self.started)),
            preflight: is_new && request.preflight,
            awaits_workers_until: self.now(),
        };
        self.scheduler.add_sweep(sweep, terms);
        self.active.push(sweep);
        request.groups.iter().for_each(|&group| self.update(group));
    }

    /// A failure from before the sweep began is tried again.
    fn missing(&self, sweep: SweepId, group: Group) -> impl Iterator<Item = TaskId> {
        let started = self.request(sweep).started;
        (0..TASKS).filter(move |&task| {
            let has_failed = self.store.failed_at.get(&(group, task)).is_some_and(|&at| at >= started);
            !has_failed && !self.store.completed.contains(&(group, task))
        })
    }

    pub(super) fn update(&mut self, group: Group) {
        let work = &self.work[group];
        for &sweep in &self.active {
            if self.request(sweep).groups.contains(&group) {
                let task = |id| Task { id, bundle: id as u32 / 2, seconds: work.estimate };
                let want =
                    Want { tasks: self.missing(sweep, group).map(task).collect(), ..work.want.clone() };
                self.scheduler.set_want(sweep, &group, Some(want));
            }
        }
    }

    pub(super) fn greet(&mut self, worker: Worker, id: Option<LeaseId>) {
        self.leave(worker);
        self.sessions.insert(worker, VecDeque::new());
        let Some(id) = id else { return };
        let was_stopped = |sweep| self.store.ended.get(&sweep).is_some_and(|end| *end != SweepEnd::NoMachine);
        match self.store.leases.get(&id).filter(|lease| !was_stopped(lease.sweep)).cloned() {
            Some(lease) => {
                if !lease.tasks.is_empty() {
                    self.tell(worker, ToAgent::Narrow(id, lease.tasks.clone()));
                }
                self.scheduler.restore(id, lease, self.now());
            }
            None => self.tell(worker, ToAgent::Narrow(id, Vec::new())),
        }
    }

    pub(super) fn leave(&mut self, worker: Worker) {
        if self.sessions.remove(&worker).is_some() {
            self.scheduler.disconnected(worker);
        }
    }

    pub(super) fn heartbeat(&mut self, worker: Worker, readiness: Readiness) {
        self.last_heard.insert(worker, self.time);
        self.scheduler.heard(worker, readiness, self.now());
    }

    pub(super) fn ready(&mut self, worker: Worker) {
        if let Some(lost) = self.scheduler.ready(worker) {
            self.store.end_job(lost, &JobOutcome::Stopped);
        }
    }

    pub(super) fn drain(&mut self, worker: Worker, drained: bool) {
        self.store.drained.retain(|other| *other != worker);
        self.store.drained.extend(drained.then_some(worker));
        self.scheduler.set_drained(worker, drained);
    }

    pub(super) fn deliver(&mut self, worker: Worker, Report { lease: id, news }: &Report) {
        let Some(lease) = self.store.leases.get(id).filter(|lease| lease.worker == worker).cloned() else {
            return;
        };
        let finished = match news {
            News::Run(run) => Vec::from_iter(self.store.accept(*id, *run).then_some(run.cell.1)),
            News::Ended(outcome) => {
                let outcome = match outcome {
                    JobOutcome::Done if !lease.tasks.is_empty() => {
                        JobOutcome::Crashed(Failure::new("no results"))
                    }
                    outcome => outcome.clone(),
                };
                let given_up = self.scheduler.job_ended(*id, &outcome);
                self.store.end_job(*id, &outcome);
                given_up.iter().for_each(|&task| self.store.fail((lease.group, task), self.time));
                if let (JobOutcome::Done, Some(files)) = (outcome, &self.work[lease.group].want.files) {
                    self.scheduler.holds(worker, files);
                }
                given_up
            }
        };
        finished.into_iter().for_each(|task| self.scheduler.task_finished(&lease.group, task, self.now()));
        self.update(lease.group);
    }

    pub(super) fn settle(&mut self) {
        for decision in self.scheduler.decide(self.now(), lease_ids(&mut self.last_lease)) {
            match decision {
                Decision::Grant(id, grant) => {
                    assert!(self.work[grant.group].want.suits(grant.worker));
                    assert!(!self.store.drained.contains(&grant.worker), "a drained worker got a job");
                    assert_eq!(grant.preflight, grant.tasks.is_empty());
                    self.store.lease(id, &grant);
                    let order = |&task| (task, self.store.open.get(&(grant.group, task)).map(|runs| runs[0]));
                    let job = Job { group: grant.group, orders: grant.tasks.iter().map(order).collect() };
                    self.tell(grant.worker, ToAgent::Grant(id, job));
                }
                Decision::Narrow { lease, worker, keep } => self.tell(worker, ToAgent::Narrow(lease, keep)),
                Decision::End { sweep, end } => {
                    self.check_reason(sweep, end);
                    assert!(self.store.ended.insert(sweep, end).is_none(), "a sweep ended twice");
                    self.active.retain(|other| *other != sweep);
                }
            }
        }
        self.scheduler.cross_check(self.now());
        for (id, held) in self.scheduler.leases.iter() {
            let stored = self.store.leases.get(id).map_or(&[][..], |lease| &lease.tasks);
            assert_eq!(held.grant.tasks, stored, "the scheduler and the store disagree on a lease");
        }
    }

    /// The way in which a sweep ends must account for each cell that it leaves.
    fn check_reason(&self, sweep: SweepId, end: SweepEnd) {
        let request = self.request(sweep);
        let is_away = |worker: &Worker| {
            let silence =
                self.time - self.last_heard.get(worker).copied().unwrap_or_default().max(self.started);
            silence >= PATIENCE
                || self.store.drained.contains(worker)
                || self.scheduler.seat(*worker).is_some_and(|seat| seat.is_set_aside())
        };
        for &group in &request.groups {
            let Some(first) = self.missing(sweep, group).next() else { continue };
            let work = &self.work[group];
            let bundle = self.missing(sweep, group).filter(|task| task / 2 == first / 2).count();
            let needed = Time::from_secs_f64(work.want.setup_seconds + work.estimate * bundle as f64 + 0.001);
            let is_late = request.until.is_some_and(|until| self.time + needed >= until);
            let has_no_machine = work.want.workers.iter().all(is_away);
            let is_explained = match end {
                SweepEnd::Cancelled => true,
                SweepEnd::NoMachine => has_no_machine,
                SweepEnd::OutOfTime => is_late || has_no_machine,
                _ => false,
            };
            assert!(is_explained, "the sweep ended as `{end}`, which does not explain group {group}");
        }
    }

    fn tell(&mut self, worker: Worker, message: ToAgent) {
        if let Some(session) = self.sessions.get_mut(&worker) {
            session.push_back(message);
        }
    }
}
