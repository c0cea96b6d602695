//! The agents that are connected, and the state of each machine.

use crate::core::Core;
use crate::planning::Pool;
use jiff::{Timestamp, ZonedDateTime};
use llmfleet_analysis::coverage::Remedy;
use llmfleet_analysis::status::{MachineState, MachineStatus};
use llmfleet_common::text::nearest;
use llmfleet_common::{
    AgentRun, Conditions, LeaseId, Machine, MachineId, MachineSelector, Progress, Readiness, Record,
    SweepEnd, SweepId, Worker,
};
use llmfleet_proto::wire::{self, ToAgent, to_agent::Message};
use llmfleet_scheduler::Time;
use llmfleet_store::Member;
use std::collections::BTreeMap;
use tokio::sync::mpsc;
use tonic::Status;

pub(crate) type ToAgentSender = mpsc::Sender<Result<ToAgent, Status>>;

pub(crate) struct Greeting {
    pub machine: Machine,
    pub sweep: Option<SweepId>,
    pub lease: Option<LeaseId>,
    pub readiness: Readiness,
    pub version: String,
    pub clock_skew_s: i64,
    /// `None` on the home's socket, where no pass is needed.
    pub run: Option<AgentRun>,
}

pub(crate) struct Session {
    /// When another agent first came with the same pass.
    pub contested_at: Option<Time>,
    /// The jobs in a row that it gave back at once.
    pub refusals: u32,
    pub name: String,
    pub activity: Option<Progress>,
    pub conditions: Option<Conditions>,
    sender: ToAgentSender,
    version: String,
    clock_skew_s: i64,
}

fn fleet_worker(machine: MachineId) -> Worker {
    Worker { machine, sweep: None }
}

impl Core {
    pub(crate) fn await_members(&mut self) {
        let now = self.now();
        for (id, member) in self.store.members() {
            self.scheduler.expect(fleet_worker(*id), now);
            self.scheduler.set_drained(fleet_worker(*id), member.drained);
        }
    }

    pub(crate) fn greet(&mut self, greeting: Greeting, sender: ToAgentSender) -> Result<Worker, Status> {
        let Greeting { machine, sweep, lease, readiness, version, clock_skew_s, run } = greeting;
        let (worker, name) = (Worker { machine: machine.id, sweep }, machine.name.clone());
        if sweep.is_none() {
            match run {
                Some(run) => self.check_run(worker, run, &name)?,
                None => _ = self.gate.own_machine.set(machine.id),
            }
            self.enlist(machine)?;
            tracing::info!("{name} is online");
        }
        self.dismiss(worker, Status::aborted("another agent has connected as this machine"));
        self.sessions.insert(
            worker,
            Session {
                name,
                contested_at: None,
                refusals: 0,
                activity: None,
                conditions: None,
                sender,
                version,
                clock_skew_s,
            },
        );
        if let Some(lease) = lease {
            self.reconcile(worker, lease);
        }
        self.scheduler.heard(worker, readiness, self.now());
        self.pulse(worker, self.fleet.as_ref().map(|fleet| fleet.addresses.now()).unwrap_or_default());
        self.statuses_are_stale = true;
        Ok(worker)
    }

    pub(crate) fn enlist(&mut self, machine: Machine) -> Result<(), Status> {
        if self.fleet.is_none() {
            return Err(Status::unavailable("the fleet's controller is not running"));
        }
        let known = self.store.members().get(&machine.id);
        let is_namesake = |other: &Member| {
            other.machine.id != machine.id && other.machine.name.eq_ignore_ascii_case(&machine.name)
        };
        if known.is_none_or(|known| known.machine.name != machine.name)
            && self.store.members().values().any(is_namesake)
        {
            let name = &machine.name;
            return Err(Status::failed_precondition(format!(
                "another machine is called `{name}`; name this one with --name or in agent.yaml"
            )));
        }
        let has_changed = known.is_none_or(|known| known.machine != machine);
        if has_changed || known.is_some_and(|known| known.left_at.is_some()) {
            self.record(vec![Record::Machine(Box::new(machine))])?;
        }
        self.plans_are_stale |= has_changed;
        Ok(())
    }

    /// False once the session has ended, or a newer one has taken its place.
    pub(crate) fn is_session(
        &self,
        worker: Worker,
        sender: &mpsc::WeakSender<Result<ToAgent, Status>>,
    ) -> bool {
        let own = self.sessions.get(&worker).zip(sender.upgrade());
        own.is_some_and(|(session, sender)| session.sender.same_channel(&sender))
    }

    pub(crate) fn heartbeat(&mut self, worker: Worker, readiness: Readiness) {
        self.scheduler.heard(worker, readiness, self.now());
        self.pulse(worker, Vec::new());
    }

    fn pulse(&mut self, worker: Worker, addresses: Vec<String>) {
        let is_busy = self.scheduler.seat(worker).is_some_and(|seat| seat.lease.is_some());
        let is_unplanned = self.plans_are_stale && !self.sweeps.is_empty();
        let has_work = is_busy || is_unplanned || self.scheduler.has_work_for(worker);
        let runtime_versions = self.runtime_versions.clone().into_iter().collect();
        self.outgoing.push((worker, Message::Pulse(wire::Pulse { has_work, runtime_versions, addresses })));
    }

    /// One version of each runtime for every machine: the operator's choice, or else the oldest that any
    /// machine would install, since builds for GPUs lag behind.
    pub(crate) fn agree_on_versions(&mut self) {
        let numbers =
            |version: &str| version.split('.').map(|part| part.parse().unwrap_or(0)).collect::<Vec<u64>>();
        let mut versions = BTreeMap::<&str, &str>::new();
        for offer in self.store.members().values().flat_map(|member| &member.machine.runtimes) {
            let Some(version) = &offer.default_version else { continue };
            let oldest = versions.entry(&offer.name).or_insert(version);
            if oldest != version && numbers(version) < numbers(oldest) {
                *oldest = version;
            }
        }
        let mut versions: BTreeMap<_, _> =
            versions.into_iter().map(|(name, version)| (name.into(), version.into())).collect();
        versions.extend(self.fleet.iter().flat_map(|fleet| (fleet.chosen_versions)()));
        if std::mem::replace(&mut self.runtime_versions, versions) != self.runtime_versions {
            self.sessions
                .keys()
                .copied()
                .collect::<Vec<_>>()
                .into_iter()
                .for_each(|worker| self.pulse(worker, Vec::new()));
        }
    }

    pub(crate) fn ready(&mut self, worker: Worker) {
        self.scheduler.ready(worker);
        self.drop_leases(worker);
        self.pulse(worker, Vec::new());
        self.statuses_are_stale = true;
    }

    pub(crate) fn show_activity(&mut self, worker: Worker, progress: Progress) {
        if let Some(session) = self.sessions.get_mut(&worker) {
            session.activity = Some(progress);
            self.statuses_are_stale = true;
        }
    }

    /// Ends a session and tells the agent why.
    pub(crate) fn dismiss(&mut self, worker: Worker, why: Status) {
        if let Some(session) = self.sessions.remove(&worker) {
            session.sender.try_send(Err(why)).ok();
            self.outgoing.retain(|(addressee, _)| *addressee != worker);
            self.scheduler.disconnected(worker);
        }
    }

    pub(crate) fn leave(&mut self, worker: Worker) {
        let name = self.sessions.get(&worker).map(|session| session.name.clone()).unwrap_or_default();
        self.dismiss(worker, Status::unavailable("the connection has ended"));
        if let Some(sweep) = worker.sweep {
            self.scheduler.forget(worker);
            self.drop_leases(worker);
            self.scheduler.stop_sweep(sweep, SweepEnd::Interrupted);
        } else {
            tracing::info!("{name} is offline");
            self.record_when_possible(vec![Record::MachineLeft {
                machine: worker.machine,
                at: Timestamp::now(),
            }]);
        }
        self.statuses_are_stale = true;
    }

    /// An agent that does not read its stream loses it, and connects again.
    pub(crate) fn send_outgoing(&mut self) {
        for (worker, message) in std::mem::take(&mut self.outgoing) {
            let session = self.sessions.get(&worker);
            if session.is_some_and(|session| {
                session.sender.try_send(Ok(ToAgent { message: Some(message) })).is_err()
            }) {
                self.leave(worker);
            }
        }
    }

    /// Each selector must pick a machine.
    pub(crate) fn select_members(&self, selectors: &[String]) -> Result<Vec<MachineId>, Status> {
        let machines = || self.store.members().values().map(|member| &member.machine);
        let mut picked = Vec::new();
        for text in selectors {
            let selector: MachineSelector = text.parse().map_err(Status::invalid_argument)?;
            let before = picked.len();
            picked.extend(
                machines()
                    .filter(|one| selector.matches(&one.name, &one.labels, &one.hardware))
                    .map(|one| one.id),
            );
            if picked.len() == before {
                let hint = nearest(text, machines().map(|machine| machine.name.as_str()));
                let hint =
                    hint.map_or("the fleet has none yet".into(), |name| format!("did you mean `{name}`?"));
                return Err(Status::not_found(format!("no machine matches `{text}`; {hint}")));
            }
        }
        picked.sort();
        picked.dedup();
        Ok(picked)
    }

    pub(crate) fn drain(
        &mut self,
        selectors: &[String],
        drained: bool,
    ) -> Result<Vec<MachineStatus>, Status> {
        let machines = self.select_members(selectors)?;
        self.record(machines.iter().map(|&machine| Record::MachineDrained { machine, drained }).collect())?;
        machines.iter().for_each(|&machine| self.scheduler.set_drained(fleet_worker(machine), drained));
        Ok(machines.iter().map(|machine| self.machine_status(&self.store.members()[machine])).collect())
    }

    pub(crate) fn machines(&self) -> Vec<MachineStatus> {
        let mut machines: Vec<_> =
            self.store.members().values().map(|member| self.machine_status(member)).collect();
        machines.sort_by(|one, other| one.machine.name.cmp(&other.machine.name));
        machines
    }

    fn machine_status(&self, member: &Member) -> MachineStatus {
        let worker = fleet_worker(member.machine.id);
        let (session, seat) = (self.sessions.get(&worker), self.scheduler.seat(worker));
        let (state, detail) = self.state_of(member);
        let heard = seat
            .filter(|_| session.is_some())
            .map(|seat| Timestamp::now() - self.now().saturating_sub(seat.last_heard));
        let mut status = MachineStatus {
            machine: member.machine.clone(),
            state,
            detail,
            job: seat.and_then(|seat| self.scheduler.grant(seat.lease?)).map(|grant| grant.group.clone()),
            last_contact: heard.or(member.left_at),
            version: session.map(|session| session.version.clone()),
            conditions: session.and_then(|session| session.conditions.clone()),
            clock_skew_s: session.map(|session| session.clock_skew_s),
        };
        // What a machine does while a side streams would tell whose that side is.
        if self.is_in_blind_round(&member.machine.name) {
            (status.job, status.conditions) = (None, None);
            match state {
                MachineState::Idle | MachineState::Busy => {
                    (status.state, status.detail) = (MachineState::Busy, Some("a blind arena round".into()));
                }
                MachineState::Draining => status.detail = None,
                _ => {}
            }
        }
        status
    }

    pub(crate) fn state_of(&self, member: &Member) -> (MachineState, Option<String>) {
        let worker = fleet_worker(member.machine.id);
        let Some((session, seat)) = self.sessions.get(&worker).zip(self.scheduler.seat(worker)) else {
            let state = if member.drained { MachineState::Drained } else { MachineState::Offline };
            return (
                state,
                member.left_at.map(|at| format!("since {}", time_of_day(at))).filter(|_| !member.drained),
            );
        };
        let activity = || session.activity.as_ref().map(|progress| progress.activity.clone());
        match (seat.lease, &seat.readiness.resting) {
            _ if !seat.is_online(self.now()) => {
                (MachineState::Suspect, Some("it has stopped answering".into()))
            }
            (Some(_), _) if seat.drained => (MachineState::Draining, activity()),
            (Some(_), _) => (MachineState::Busy, activity()),
            _ if seat.drained => (MachineState::Drained, None),
            _ if seat.is_set_aside() => {
                (MachineState::SetAside, Some("it failed jobs that others completed".into()))
            }
            (None, Some(reason)) => (MachineState::Resting, Some(reason.clone())),
            (None, None) => (MachineState::Idle, None),
        }
    }

    /// Why none of a pool's machines takes work, if none does.
    pub(crate) fn hindrance(&self, pool: &Pool) -> Option<(String, Remedy)> {
        if pool.workers.is_empty() {
            return Some(("no machine can do it yet".into(), Remedy::Invite));
        }
        let members = pool
            .workers
            .iter()
            .filter(|worker| worker.sweep.is_none())
            .filter_map(|worker| self.store.members().get(&worker.machine));
        let states = members.map(|member| (self.state_of(member), member.machine.name.clone()));
        let ((state, detail), machine) = states.min_by_key(|((state, _), _)| *state)?;
        let (word, remedy) = match state {
            MachineState::Idle | MachineState::Busy => return None,
            MachineState::Resting => ("resting:", Remedy::Wait),
            MachineState::Draining | MachineState::Drained => {
                return Some((format!("{machine} is drained"), Remedy::Resume { machine }));
            }
            MachineState::SetAside => ("set aside:", Remedy::Resume { machine: machine.clone() }),
            MachineState::Suspect => ("suspect:", Remedy::StartAgent { machine: machine.clone() }),
            MachineState::Offline => ("offline", Remedy::StartAgent { machine: machine.clone() }),
        };
        Some((format!("{machine} is {word} {}", detail.unwrap_or_default()).trim_end().to_owned(), remedy))
    }
}

/// With its date, unless that is today's.
fn time_of_day(at: Timestamp) -> String {
    let now = ZonedDateTime::now();
    let at = at.to_zoned_datetime(now.time_zone().clone());
    at.strftime(if at.date() == now.date() { "%H:%M" } else { "%F %H:%M" }).to_string()
}
