//! Handing out jobs, and taking in what agents report of them.

use crate::core::Core;
use crate::planning::{Line, Planned};
use jiff::{SignedDuration, Timestamp};
use llmfleet_common::{
    Basis, Ending, Failure, Job, JobOutcome, Lease, LeaseId, Machine, MachineId, MachineStamp, News,
    OpenRound, Order, Placement, Record, Report, Round, RoundNews, Series, Sha256, Stamp, SweepEnd, Task,
    Test, Unanswered, Worker,
};
use llmfleet_proto::wire::{self, to_agent::Message};
use llmfleet_proto::{MAX_AGENT_MESSAGE_BYTES, to_json, trace};
use llmfleet_scheduler::Grant;
use tonic::Status;
use tracing::field::Empty;

/// Runs further apart than this were not made under the same conditions.
const LONGEST_INTERRUPTION: SignedDuration = SignedDuration::from_hours(48);
/// An agent gives a job back at once when it has changed since the job was planned. That many times in a row,
/// it is a fault.
const PROMPT_REFUSAL: SignedDuration = SignedDuration::from_secs(5);
const MOST_REFUSALS: u32 = 20;
/// Together they outlast a hub or a link that is away for most of an hour.
const POSTPONEMENT_SECONDS: [u64; 5] = [10, 60, 300, 900, 1800];
const WAIT_FOR_BUDGET: std::time::Duration = std::time::Duration::from_secs(1);

impl Core {
    pub(crate) fn grant(&mut self, id: LeaseId, grant: &Grant<Series, Test>) {
        let Grant { worker, sweep, group, mut tasks, .. } = grant.clone();
        let Some((planned, line)) = self.line_of(grant) else { return };
        let basis = self.basis(planned, line, worker).0;
        let budget_usd = self.budget_left(sweep);
        if budget_usd.is_some() && self.would_spend_twice(grant) {
            self.scheduler.job_ended(id, &JobOutcome::Stopped);
            self.scheduler.postpone(sweep, &group, self.now() + WAIT_FOR_BUDGET);
            self.scheduler.ready(worker);
            return;
        }
        // Tasks run in the plan's order, so a night that ends early has done what matters most.
        let planned_tests: Vec<_> = planned.request.plan.tasks.iter().map(Task::test).collect();
        tasks.sort_by_key(|test| planned_tests.iter().position(|planned| planned == test));
        let mut usd = 0.0;
        tasks.retain(|&test| {
            let cost = planned.cost_usd(line, test);
            let is_within = cost == 0.0 || budget_usd.is_none_or(|left| usd + cost <= left);
            usd += if is_within { cost } else { 0.0 };
            is_within
        });
        if tasks.is_empty() && !grant.tasks.is_empty() {
            return self.scheduler.stop_sweep(sweep, SweepEnd::OverBudget);
        }
        let asked: Vec<_> = tasks.iter().filter_map(|test| planned.tasks.get(test)).cloned().collect();
        let attachment = |id: &Sha256| Some((id.clone(), self.store.attachment(id).ok()??));
        let answers = tasks.iter().any(|test| matches!(test, Test::Answering(_)));
        let timed = tasks.iter().filter(|test| test.scenario().is_some());
        let job = Job {
            sweep,
            subject: planned.subject(line).clone(),
            draft: planned.draft(line).cloned(),
            series: group.clone(),
            depths: planned.depths(line),
            orders: timed.map(|&test| self.order(planned, line, test, &basis)).collect(),
            attachments: asked.iter().flat_map(Task::attachments).filter_map(attachment).collect(),
            references: tasks.iter().filter_map(|&test| planned.reference(test)).cloned().collect(),
            tasks: asked,
            answering: self.sweeps[&sweep].lasting.desk.answering(&group).filter(|_| answers),
            budget_usd,
            basis,
        };
        if answers && job.is_preflight() {
            // Another machine has fetched the last question since the scheduler was told.
            self.scheduler.job_ended(id, &JobOutcome::Stopped);
            self.scheduler.ready(worker);
            return self.update_series(&group);
        }
        let machine = self.sessions.get(&worker).map(|session| session.name.as_str());
        let span = tracing::info_span!(parent: None, "job", series = %group, machine, %sweep, lease = %id, outcome = Empty);
        let trace = trace::context_of(&span);
        self.job_spans.insert(id, span);
        let lease = Lease { id, sweep, worker, series: group, tests: tasks, at: Timestamp::now() };
        match self.record(vec![Record::Leased(Box::new(lease))]) {
            Ok(()) => self.outgoing.push((
                worker,
                Message::Grant(wire::Grant { lease: id.to_string(), json: to_json(&job), trace }),
            )),
            Err(status) => {
                self.scheduler.job_ended(id, &JobOutcome::Stopped);
                self.dismiss(worker, status);
            }
        }
        if let Some(session) = self.sessions.get_mut(&worker) {
            session.activity = None;
        }
        self.statuses_are_stale = true;
    }

    /// A job with tasks of its own is given all that is left of the budget, so no other may spend beside it.
    fn would_spend_twice(&self, grant: &Grant<Series, Test>) -> bool {
        let Some(active) = self.sweeps.get(&grant.sweep) else { return false };
        let is_paid = |series: &Series| {
            active.line(series).is_some_and(|line| active.planned.subject(line).variant.price.is_some())
        };
        let has_tasks = |tests: &[Test]| tests.iter().any(|test| !matches!(test, Test::Answering(_)));
        let is_rival = |other: &Lease| {
            other.sweep == grant.sweep
                && self.scheduler.is_live(other.id)
                && is_paid(&other.series)
                && (has_tasks(&grant.tasks) || has_tasks(&other.tests))
        };
        is_paid(&grant.group) && self.store.leases().values().any(is_rival)
    }

    fn order(&self, planned: &Planned, line: &Line, test: Test, basis: &Basis) -> Order {
        let runs = planned.request.plan.speed.runs;
        let open = self
            .store
            .series()
            .get(&line.series)
            .and_then(|stored| self.store.unfinished(stored.cell(test)?.open?));
        let oldest = planned.oldest_valid(line).max(planned.request.started_at - LONGEST_INTERRUPTION);
        let interrupted = open.filter(|open| {
            let is_recent = open.round.sweep == planned.request.id || open.round.opened_at >= oldest;
            is_recent && open.round.stamp.basis == *basis
        });
        let interrupted = interrupted.and_then(|open| {
            let (id, stamp) = (open.round.id, open.round.stamp.clone());
            let samples = self.store.samples(id).ok()?;
            let fits = to_json(&samples).len() < MAX_AGENT_MESSAGE_BYTES / 2 / line.tests.len();
            fits.then_some(OpenRound { id, stamp, runs_done: open.runs, samples })
        });
        Order { test, runs, max_runs: planned.request.plan.speed.max_runs, interrupted }
    }

    pub(crate) fn narrow(&mut self, worker: Worker, lease: LeaseId, keep: &[Test]) {
        self.outgoing
            .push((worker, Message::Narrow(wire::Narrow { lease: lease.to_string(), json: to_json(&keep) })));
    }

    pub(crate) fn restore(&mut self, lease: Lease) {
        let Lease { id, sweep, worker, series, tests, .. } = lease;
        self.scheduler.restore(
            id,
            Grant { worker, sweep, group: series, tasks: tests, preflight: false },
            self.now(),
        );
    }

    /// Tells an agent that has come back what is left of the job that it has.
    pub(crate) fn reconcile(&mut self, worker: Worker, id: LeaseId) {
        let was_stopped = |lease: &Lease| {
            let end =
                self.store.sweeps().get(&lease.sweep).and_then(|entry| entry.ended).map(|(_, end, _)| end);
            end.is_some_and(|end| end != SweepEnd::NoMachine)
        };
        match self
            .store
            .leases()
            .get(&id)
            .filter(|lease| lease.worker == worker && !was_stopped(lease))
            .cloned()
        {
            Some(lease) => {
                if !lease.tests.is_empty() {
                    self.narrow(worker, id, &lease.tests);
                }
                self.restore(lease);
            }
            None => self.narrow(worker, id, &[]),
        }
    }

    /// Ends the leases of a worker that turns out to have no job.
    pub(crate) fn drop_leases(&mut self, worker: Worker) {
        let ended = |lease: &Lease| Record::JobEnded {
            lease: lease.id,
            at: Timestamp::now(),
            outcome: JobOutcome::Stopped,
        };
        let records =
            self.store.leases().values().filter(|lease| lease.worker == worker).map(ended).collect();
        self.record_when_possible(records);
    }

    pub(crate) fn deliver(&mut self, worker: Worker, reports: Vec<Report>) -> Result<(), Status> {
        for Report { lease, news } in reports {
            let stored = self.store.leases().get(&lease).filter(|lease| lease.worker == worker).cloned();
            match (news, stored) {
                (News::Rounds(news), Some(lease)) => self.take_rounds(&lease, news)?,
                (News::Ended(outcome), Some(lease)) => self.end_job(&lease, outcome)?,
                (News::Speaking(speaker), Some(_)) => self.record(vec![Record::Speaker(speaker)])?,
                (News::Answers { speaker, answers }, Some(lease)) => {
                    self.take_answers(&lease, speaker, answers)?
                }
                (_, None) => self.counters.refused_reports += 1,
            }
        }
        Ok(())
    }

    fn take_rounds(&mut self, lease: &Lease, news: Vec<RoundNews>) -> Result<(), Status> {
        let samples = news.iter().filter(|news| news.sample.is_some()).count();
        let latest = news.iter().rev().find_map(|news| news.sample.as_ref());
        if let Some((session, sample)) = self.sessions.get_mut(&lease.worker).zip(latest) {
            session.conditions = Some(sample.conditions.clone());
        }
        let accepted = self.store.accept(lease, news, Timestamp::now());
        let finished = self.note_write(accepted)?;
        self.counters.samples += samples as u64;
        for test in finished {
            self.scheduler.task_finished(&lease.series, test, self.now());
        }
        self.update_series(&lease.series);
        Ok(())
    }

    fn end_job(&mut self, lease: &Lease, outcome: JobOutcome) -> Result<(), Status> {
        // Otherwise the same job would be handed out for ever.
        let outcome = match outcome {
            JobOutcome::Done if lease.tests.iter().any(|test| !matches!(test, Test::Answering(_))) => {
                JobOutcome::Crashed(Failure::new(
                    "the agent ended the job without these results; run one llmfleet version on it and the controller",
                ))
            }
            JobOutcome::Stopped if self.keeps_refusing(lease) => JobOutcome::Failed(Failure::new(
                "the agent gives this job back at once, each time; see its log",
            )),
            JobOutcome::Postponed(failure) if !self.postpone(lease, &failure) => JobOutcome::Failed(failure),
            outcome => outcome,
        };
        if let Some(session) = self.sessions.get_mut(&lease.worker).filter(|_| outcome != JobOutcome::Stopped)
        {
            session.refusals = 0;
        }
        self.sessions.get_mut(&lease.worker).and_then(|session| session.conditions.take());
        let grant = self.scheduler.grant(lease.id).cloned();
        // The job's questions are wanted again first, so that giving up on it gives up on them.
        if let Some(active) = self.sweeps.get_mut(&lease.sweep) {
            active.lasting.desk.reclaim(|held| held != lease.id);
            self.update_series(&lease.series);
        }
        let mut given_up = self.scheduler.job_ended(lease.id, &outcome);
        let lanes = given_up.extract_if(.., |test| matches!(test, Test::Answering(_))).count();
        if let Some((active, failure)) =
            self.sweeps.get_mut(&lease.sweep).zip(outcome.failure()).filter(|_| lanes > 0)
        {
            active.lasting.desk.give_up(&lease.series, Unanswered::Failed(failure.cause.clone()));
        }
        let mut records = Vec::new();
        if let Some((planned, line)) = grant.as_ref().and_then(|grant| self.line_of(grant)) {
            let (basis, machine) = self.basis(planned, line, lease.worker);
            let model = basis.model.clone();
            for (test, failure) in given_up.iter().filter_map(|test| Some((*test, outcome.failure()?))) {
                let ending = Ending::Failed(failure.clone());
                records.extend(closed_round(
                    planned,
                    line,
                    test,
                    basis.clone(),
                    machine.map(Machine::stamp),
                    ending,
                ));
            }
            if outcome == JobOutcome::Done {
                self.scheduler.holds(lease.worker, &model);
            }
        }
        if let Some(failure) = outcome.failure() {
            tracing::info!("{} failed: {}", lease.series, failure.cause);
        }
        self.counters.count_job(&outcome);
        if let Some(span) = self.job_spans.remove(&lease.id) {
            span.record("outcome", outcome.word());
        }
        records.push(Record::JobEnded { lease: lease.id, at: Timestamp::now(), outcome });
        if let Err(status) = self.record(records.clone()) {
            // The agent repeats the job's end, but the scheduler gives up only once.
            records.pop();
            self.record_when_possible(records);
            return Err(status);
        }
        given_up.iter().for_each(|&test| self.scheduler.task_finished(&lease.series, test, self.now()));
        self.update_series(&lease.series);
        self.update_desk(lease.sweep);
        self.plans_are_stale = true;
        Ok(())
    }

    /// False once the waits are used up, and for a user who waits at their own machine.
    fn postpone(&mut self, lease: &Lease, failure: &Failure) -> bool {
        let active = self.sweeps.get_mut(&lease.sweep).filter(|_| lease.worker.sweep.is_none());
        let wait = active.and_then(|active| {
            POSTPONEMENT_SECONDS.get(active.count_postponement(&lease.series, &failure.cause))
        });
        let until = wait.map(|&seconds| self.now() + std::time::Duration::from_secs(seconds));
        until.inspect(|&until| self.scheduler.postpone(lease.sweep, &lease.series, until)).is_some()
    }

    fn keeps_refusing(&mut self, lease: &Lease) -> bool {
        let Some(session) = self.sessions.get_mut(&lease.worker) else { return false };
        let is_prompt =
            Timestamp::now().duration_since(lease.at) < PROMPT_REFUSAL && session.activity.is_none();
        session.refusals = if is_prompt { session.refusals + 1 } else { 0 };
        session.refusals > MOST_REFUSALS
    }

    fn line_of(&self, grant: &Grant<Series, Test>) -> Option<(&Planned, &Line)> {
        let active = self.sweeps.get(&grant.sweep)?;
        Some((&active.planned, active.line(&grant.group)?))
    }

    /// The basis of a job, and the machine that its results carry.
    fn basis<'a>(
        &'a self,
        planned: &'a Planned,
        line: &Line,
        worker: Worker,
    ) -> (Basis, Option<&'a Machine>) {
        let member = || Some(&self.store.members().get(&worker.machine)?.machine);
        let machine = planned
            .request
            .here
            .as_ref()
            .or_else(member)
            .filter(|_| line.series.placement != Placement::Once);
        (Basis::of(&line.series, machine, line.model.clone().unwrap_or_default()), machine)
    }

    /// The machines that have loaded the line's weights before.
    pub(crate) fn holders(&self, line: &Line) -> Vec<MachineId> {
        let cells = self.store.series().get(&line.series).into_iter().flat_map(|stored| stored.cells());
        let heads = cells.filter_map(|(_, cell)| cell.usable.as_ref());
        let mut machines: Vec<_> = heads
            .filter(|head| Some(&head.basis.model) == line.model.as_ref())
            .filter_map(|head| head.machine)
            .collect();
        machines.sort();
        machines.dedup();
        machines
    }
}

/// A round in which nothing ran.
pub(crate) fn closed_round(
    planned: &Planned,
    line: &Line,
    test: Test,
    basis: Basis,
    machine: Option<MachineStamp>,
    ending: Ending,
) -> [Record; 2] {
    let round = new_round(planned, line, test, Stamp { basis, machine, engine: None, sha256: None });
    let closed = Record::RoundClosed { round: round.id, at: round.opened_at, ending };
    [Record::RoundOpened(Box::new(round)), closed]
}

pub(crate) fn new_round(planned: &Planned, line: &Line, test: Test, stamp: Stamp) -> Round {
    Round::new(planned.request.id, line.series.cell(test), &planned.subject(line).variant, stamp)
}
