//! The one owner of the controller's state, on a thread of its own.
//!
//! It takes every request that is waiting, syncs the journal once, and only then answers them and tells the
//! agents, so nothing is ever acknowledged that is not on disk.

use crate::access::Gate;
use crate::addresses::Addresses;
use crate::fleet::Session;
use crate::metrics::Counters;
use crate::sweeps::ActiveSweep;
use crate::{Stopped, backup};
use llmfleet_common::{Home, LeaseId, Record, Series, Sha256, SweepId, Test, Worker};
use llmfleet_proto::wire::to_agent;
use llmfleet_scheduler::{Decision, Scheduler, Time};
use llmfleet_store::Store;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};
use tokio::sync::{oneshot, watch};
use tonic::Status;

const TICK: Duration = Duration::from_secs(1);
/// The least time between two statuses for a watcher.
const STATUS_PERIOD: Duration = Duration::from_millis(100);
const CHECKPOINT_PERIOD: Duration = Duration::from_secs(60);
/// Bounds how long the first of a batch waits for its answer.
const MOST_REQUESTS_PER_SYNC: usize = 512;

type Reply = Box<dyn FnOnce() + Send>;
type Request = Box<dyn FnOnce(&mut Core) -> Reply + Send>;

/// Each caller waits for its answer, so the queue is no longer than there are calls in flight.
#[derive(Clone)]
pub(crate) struct Handle(mpsc::Sender<Option<Request>>);

impl Handle {
    pub(crate) fn new() -> (Self, mpsc::Receiver<Option<Request>>) {
        let (sender, receiver) = mpsc::channel();
        (Self(sender), receiver)
    }

    /// Returns once whatever `work` stored is durable.
    pub(crate) async fn call<Answer: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Core) -> Result<Answer, Status> + Send + 'static,
    ) -> Result<Answer, Status> {
        let (sender, answer) = oneshot::channel();
        let request: Request = Box::new(move |core| {
            let outcome = work(core);
            Box::new(move || drop(sender.send(outcome)))
        });
        // Once the core has stopped, the request is dropped and the answer's channel with it.
        drop(self.0.send(Some(request)));
        answer.await.map_err(|_| Status::unavailable("the controller has stopped"))?
    }

    pub(crate) fn stop(&self) {
        drop(self.0.send(None));
    }
}

/// What only a fleet's controller has.
pub(crate) struct Fleet {
    pub addresses: Addresses,
    /// The CA's fingerprint.
    pub authority: Sha256,
    pub chosen_versions: Arc<dyn Fn() -> BTreeMap<String, String> + Send + Sync>,
}

pub(crate) struct Core {
    pub home: Home,
    pub handle: Handle,
    pub fleet: Option<Fleet>,
    pub gate: Gate,
    pub runtime_versions: BTreeMap<String, String>,
    pub counters: Counters,
    /// Each lives as long as its job.
    pub job_spans: BTreeMap<LeaseId, tracing::Span>,
    /// Webhooks that are being called.
    pub open_calls: usize,
    pub is_sweeping: watch::Sender<bool>,
    pub host_name: Option<String>,
    pub store: Store,
    pub scheduler: Scheduler<Series, Test>,
    pub sweeps: BTreeMap<SweepId, ActiveSweep>,
    pub sessions: BTreeMap<Worker, Session>,
    /// Machines or durations have changed since the sweeps were planned.
    pub plans_are_stale: bool,
    pub statuses_are_stale: bool,
    /// Why the last write failed, until one succeeds.
    pub write_error: Option<String>,
    /// Sent after the next sync.
    pub outgoing: Vec<(Worker, to_agent::Message)>,
    pub after_sync: Vec<Reply>,
    /// Records that nobody would send again, kept while the disk is full.
    backlog: Vec<Record>,
    started: Instant,
    next_plan: Instant,
    next_status: Instant,
    next_tick: Instant,
    next_checkpoint: Instant,
}

pub(crate) fn store_failure(error: llmfleet_store::Error) -> Status {
    Status::resource_exhausted(error.to_string())
}

impl Core {
    pub(crate) fn new(
        store: Store,
        home: Home,
        handle: Handle,
        fleet: Option<Fleet>,
    ) -> Result<Self, llmfleet_store::Error> {
        let started = Instant::now();
        let mut core = Self {
            home,
            handle,
            fleet,
            gate: Gate::default(),
            runtime_versions: BTreeMap::new(),
            counters: Counters::default(),
            job_spans: BTreeMap::new(),
            open_calls: 0,
            is_sweeping: watch::Sender::new(false),
            host_name: sysinfo::System::host_name().ok(),
            store,
            scheduler: Scheduler::default(),
            sweeps: BTreeMap::new(),
            sessions: BTreeMap::new(),
            plans_are_stale: false,
            statuses_are_stale: false,
            write_error: None,
            outgoing: Vec::new(),
            after_sync: Vec::new(),
            backlog: Vec::new(),
            started,
            next_plan: started,
            next_status: started,
            next_tick: started,
            next_checkpoint: started + CHECKPOINT_PERIOD,
        };
        if core.fleet.is_some() {
            core.store.passes().values().for_each(|pass| core.gate.update(pass));
            core.await_members();
            core.agree_on_versions();
            core.resume_sweeps()?;
            core.tell_untold();
        }
        Ok(core)
    }

    pub(crate) fn fleet(&self) -> Result<&Fleet, Status> {
        let absent = || {
            Status::failed_precondition("the fleet's controller is not running; start `llmfleet controller`")
        };
        self.fleet.as_ref().ok_or_else(absent)
    }

    /// Time that the controller spent asleep does not count, so waking expires no lease.
    pub(crate) fn now(&self) -> Time {
        self.started.elapsed()
    }

    pub(crate) fn run(
        mut self,
        requests: &mpsc::Receiver<Option<Request>>,
    ) -> Result<Stopped, llmfleet_store::Error> {
        let mut stopped = None;
        loop {
            let wait = if self.statuses_are_stale || self.plans_are_stale { STATUS_PERIOD } else { TICK };
            let first = match requests.recv_timeout(wait) {
                Ok(request) => Some(request),
                Err(RecvTimeoutError::Timeout) => None,
                Err(RecvTimeoutError::Disconnected) => Some(None),
            };
            for request in first.into_iter().chain(requests.try_iter()).take(MOST_REQUESTS_PER_SYNC) {
                match request {
                    Some(request) => {
                        let reply = request(&mut self);
                        self.after_sync.push(reply);
                    }
                    None => stopped = Some(Stopped::AsAsked),
                }
            }
            if Instant::now() >= self.next_tick {
                self.next_tick = Instant::now() + TICK;
                stopped = stopped.or(backup::staged(&self.home).exists().then_some(Stopped::ToRestore));
                self.tick();
            }
            self.settle(stopped.is_some())?;
            // A fleet's controller calls them at its next start, and a command has none.
            if let Some(stopped) = stopped.filter(|_| self.open_calls == 0 || self.fleet.is_some()) {
                return Ok(stopped);
            }
        }
    }

    fn tick(&mut self) {
        if self.fleet.is_some() {
            self.agree_on_versions();
            self.take_turns().ok();
        }
        for sweep in self.sweeps.keys().copied().collect::<Vec<_>>() {
            self.update_desk(sweep);
            self.release_stranded(sweep);
        }
        self.job_spans.retain(|lease, _| self.store.leases().contains_key(lease));
    }

    fn settle(&mut self, is_stopping: bool) -> Result<(), llmfleet_store::Error> {
        self.record_when_possible(Vec::new());
        if self.plans_are_stale && Instant::now() >= self.next_plan {
            let began = Instant::now();
            self.plan_again();
            // A thousand machines joining at once must not keep the controller planning.
            self.next_plan = Instant::now() + began.elapsed() * 30;
        }
        self.enforce_deadlines();
        for decision in self.scheduler.decide(self.now(), LeaseId::generate) {
            match decision {
                Decision::Grant(lease, grant) => self.grant(lease, &grant),
                Decision::Narrow { lease, worker, keep } => self.narrow(worker, lease, &keep),
                Decision::End { sweep, end } => self.wind_up(sweep, end),
            }
        }
        self.store.sync()?;
        self.send_outgoing();
        let is_sweeping = !self.sweeps.is_empty();
        self.is_sweeping.send_if_modified(|told| std::mem::replace(told, is_sweeping) != is_sweeping);
        self.after_sync.drain(..).for_each(|reply| reply());
        if self.statuses_are_stale && Instant::now() >= self.next_status {
            self.publish_statuses();
            self.next_status = Instant::now() + STATUS_PERIOD;
        }
        let is_due = Instant::now() >= self.next_checkpoint;
        if is_stopping || is_due || (self.store.wants_checkpoint() && self.write_error.is_none()) {
            self.next_checkpoint = Instant::now() + CHECKPOINT_PERIOD;
            if let Err(error) = self.store.checkpoint() {
                tracing::info!("the index is behind, so the next start takes longer: {error}");
                self.write_error = Some(error.to_string());
            }
        }
        Ok(())
    }

    pub(crate) fn record(&mut self, records: Vec<Record>) -> Result<(), Status> {
        let outcome = self.store.append(records);
        self.note_write(outcome)
    }

    pub(crate) fn note_write<Value>(
        &mut self,
        outcome: Result<Value, llmfleet_store::Error>,
    ) -> Result<Value, Status> {
        let error = outcome.as_ref().err().map(ToString::to_string);
        if error != self.write_error {
            error.iter().filter(|_| self.fleet.is_some()).for_each(|error| tracing::error!("{error}"));
            (self.write_error, self.statuses_are_stale) = (error, true);
        }
        outcome.map_err(store_failure)
    }

    pub(crate) fn record_when_possible(&mut self, records: Vec<Record>) {
        self.backlog.extend(records);
        if !self.backlog.is_empty() && self.record(self.backlog.clone()).is_ok() {
            self.backlog.clear();
        }
    }
}
