//! Sweeps from their start to their end: keeping the scheduler told of what each still wants.

use crate::core::{Core, store_failure};
use crate::desk::Desk;
use crate::jobs::closed_round;
use crate::planning::{Action, Line, Planned};
use jiff::Timestamp;
use llmfleet_advice::changes::Screen;
use llmfleet_analysis::coverage::Status as CellStatus;
use llmfleet_analysis::status::SweepStatus;
use llmfleet_common::{
    Attachment, JobOutcome, Record, RoundId, Series, Solitude, SweepEnd, SweepId, SweepOutcome, SweepRequest,
    Tally, Test, Worker,
};
use llmfleet_scheduler::{PATIENCE, Terms, Want};
use std::cell::OnceCell;
use std::collections::{BTreeSet, HashMap, HashSet};
use std::time::Duration;
use tokio::sync::watch;
use tonic::Status;

/// A shorter sweep shows its failures soon enough without a preflight.
const PREFLIGHT_ABOVE_SECONDS: u64 = 20 * 60;
/// A gigabit link.
const TRANSFER_BYTES_PER_SECOND: f64 = 110e6;

pub(crate) struct ActiveSweep {
    pub planned: Planned,
    pub line_numbers: HashMap<Series, usize>,
    /// One for each line.
    pub progress: Vec<LineProgress>,
    /// What it measured on machines that have since been removed.
    pub lost_results: Vec<OwnResult>,
    pub lasting: Lasting,
}

/// What a sweep keeps when it is planned again.
#[derive(Default)]
pub(crate) struct Lasting {
    pub watchers: watch::Sender<Option<SweepStatus>>,
    /// Two sweeps that want a cell on different bases would otherwise replace each other's result for ever.
    own_results: HashMap<Series, Vec<OwnResult>>,
    pub desk: Desk,
    pub screen: OnceCell<Screen>,
    /// How often each job has been put off, and why it was last.
    postponed: HashMap<Series, (usize, String)>,
}

impl Lasting {
    /// The cells of withdrawn results are wanted again, and grading starts over without withdrawn answers.
    pub(crate) fn forget(&mut self, withdrawn: &BTreeSet<RoundId>) {
        self.own_results.values_mut().for_each(|own| own.retain(|one| !withdrawn.contains(&one.round)));
        self.desk.examiner = None;
        self.screen.take();
    }
}

#[derive(Clone, Copy)]
pub(crate) struct OwnResult {
    test: Test,
    pub round: RoundId,
    pub tally: Tally,
    /// Whether its cell is to be measured a second time.
    pub is_suspect: bool,
}

#[derive(Clone, Default)]
pub(crate) struct LineProgress {
    pub tally: Tally,
    pub seconds: f64,
    pub suspects: usize,
    pub failure: Option<String>,
}

/// Otherwise a machine that joins in the night could change which runtime is best, and start all over.
pub(crate) fn with_runtimes_fixed(mut planned: Planned) -> Planned {
    let is_ours_to_choose = planned.request.plan.selection.runtimes.is_empty();
    // A task that needs a certain runtime gets it, whichever serves the others.
    let is_free = planned.tasks.values().all(|task| task.runtimes().is_empty());
    for line in planned.lines.iter().filter(|line| is_ours_to_choose && is_free && line.pool.offer.is_some())
    {
        planned.request.subjects[line.position]
            .variant
            .runtime
            .get_or_insert_with(|| line.series.runtime.clone());
    }
    planned
}

impl Core {
    pub(crate) fn plan(&self, request: SweepRequest) -> Result<Planned, Status> {
        Planned::new(request, &self.store, self.host_name.as_deref()).map_err(Status::invalid_argument)
    }

    /// Also refuses a runtime that no machine has, which a sweep that is under way must outlive.
    pub(crate) fn plan_new(&self, request: SweepRequest) -> Result<Planned, Status> {
        let planned = self.plan(request)?;
        planned.unknown_runtime.clone().map_or(Ok(planned), |cause| Err(Status::invalid_argument(cause)))
    }

    /// Later than every stored result, whatever the clock has done, so that none passes for new.
    pub(crate) fn start_time(&self) -> Timestamp {
        let after_last = self.store.latest_close().map(|latest| latest + Duration::from_nanos(1));
        after_last.into_iter().fold(Timestamp::now(), Ord::max)
    }

    /// A sweep that the caller submits again, after its controller went away, carries on.
    pub(crate) fn submit(&mut self, mut request: SweepRequest) -> Result<SweepStatus, Status> {
        let id = request.id;
        let known = self.store.sweeps().get(&id);
        if self.sweeps.contains_key(&id) || known.is_some_and(|entry| entry.ended.is_some()) {
            return self.sweep_status(id);
        }
        if request.here.is_none() {
            self.fleet()?;
        }
        if known.is_some() {
            self.activate(self.plan(self.stored_request(id)?)?, false);
            return self.sweep_status(id);
        }
        // The deadline is by the caller's clock, which the request's start gives.
        let skew = Timestamp::now().duration_since(request.started_at);
        request.until = request.until.map(|until| until.checked_add(skew).unwrap_or(until));
        request.started_at = self.start_time();
        let planned = with_runtimes_fixed(self.plan_new(request)?);
        self.record(vec![Record::SweepStarted(Box::new(planned.request.clone()))])?;
        self.activate(planned, true);
        self.sweep_status(id)
    }

    pub(crate) fn attach(&mut self, attachment: Attachment) -> Result<(), Status> {
        if self.store.has_attachment(&attachment.id()).map_err(store_failure)? {
            return Ok(());
        }
        self.record(vec![Record::Attachment(attachment)])
    }

    pub(crate) fn resume_sweeps(&mut self) -> Result<(), llmfleet_store::Error> {
        let unfinished =
            self.store.sweeps().iter().filter(|(_, entry)| entry.ended.is_none() && entry.here.is_none());
        for sweep in unfinished.map(|(sweep, _)| *sweep).collect::<Vec<_>>() {
            let Some(Ok(planned)) = self.store.sweep_request(sweep)?.map(|request| self.plan(request)) else {
                tracing::warn!("sweep {} is cancelled, since this llmfleet cannot plan it", sweep.short());
                let (at, end) = (Timestamp::now(), SweepEnd::Cancelled);
                self.record_when_possible(vec![Record::SweepEnded {
                    sweep,
                    at,
                    end,
                    tally: Tally::default(),
                    outcome: Box::<SweepOutcome>::default(),
                }]);
                continue;
            };
            self.activate(planned, false);
            let mut completed = HashSet::new();
            for (worker, job) in self.store.jobs(sweep)?.iter().rev() {
                if job.outcome == JobOutcome::Done {
                    completed.insert(&job.series);
                } else if matches!(job.outcome, JobOutcome::Failed(_) | JobOutcome::Crashed(_))
                    && !completed.contains(&job.series)
                {
                    self.scheduler.count_setback(sweep, &job.series, *worker);
                }
            }
        }
        let leases = self.store.leases().values().filter(|lease| self.sweeps.contains_key(&lease.sweep));
        for lease in leases.cloned().collect::<Vec<_>>() {
            self.restore(lease);
        }
        Ok(())
    }

    pub(crate) fn activate(&mut self, planned: Planned, is_new: bool) {
        let (request, now) = (&planned.request, self.now());
        let sweep = request.id;
        tracing::info!("sweep {} is running", sweep.short());
        let time_left =
            |until: Timestamp| Duration::try_from(until.duration_since(Timestamp::now())).unwrap_or_default();
        let deadline = request.until.map(|until| now + time_left(until));
        let has_machines = planned.lines.iter().any(|line| !line.pool.workers.is_empty());
        let is_long = || self.seconds_to_cover(&planned) > PREFLIGHT_ABOVE_SECONDS;
        let terms = Terms {
            priority: request.plan.priority,
            deadline,
            preflight: is_new && request.subjects.len() > 1 && is_long(),
            awaits_workers_until: if has_machines { now } else { deadline.unwrap_or(now + PATIENCE) },
        };
        self.scheduler.add_sweep(sweep, terms);
        if let Some(machine) = &request.here {
            self.scheduler.expect(Worker { machine: machine.id, sweep: Some(sweep) }, now);
        }
        self.adopt(planned, Lasting::default());
    }

    /// Takes the machines as they are now, and the durations that results have shown.
    pub(crate) fn plan_again(&mut self) {
        self.plans_are_stale = false;
        for (sweep, active) in std::mem::take(&mut self.sweeps) {
            let planned = self.plan(active.planned.request).expect("the request was planned once already");
            self.adopt(planned, active.lasting);
            for series in active
                .line_numbers
                .keys()
                .filter(|series| !self.sweeps[&sweep].line_numbers.contains_key(series))
            {
                self.scheduler.set_want(sweep, series, None);
            }
        }
    }

    fn adopt(&mut self, planned: Planned, lasting: Lasting) {
        let (sweep, lines) = (planned.request.id, planned.lines.len());
        let line_numbers: HashMap<_, _> =
            planned.lines.iter().enumerate().map(|(number, line)| (line.series.clone(), number)).collect();
        for line in &planned.lines {
            for machine in self.holders(line) {
                self.scheduler
                    .holds(Worker { machine, sweep: None }, line.model.as_deref().unwrap_or_default());
            }
        }
        let progress = vec![LineProgress::default(); lines];
        let lost = lasting.own_results.iter().filter(|(series, _)| !line_numbers.contains_key(*series));
        let lost_results = lost.flat_map(|(_, results)| results).copied().collect();
        self.sweeps.insert(sweep, ActiveSweep { planned, line_numbers, progress, lost_results, lasting });
        self.start_examiner(sweep);
        (0..lines).for_each(|number| self.update_line(sweep, number));
    }

    /// Something was stored for the series.
    pub(crate) fn update_series(&mut self, series: &Series) {
        let lines = self
            .sweeps
            .iter()
            .filter_map(|(sweep, active)| Some((*sweep, *active.line_numbers.get(series)?)));
        for (sweep, number) in lines.collect::<Vec<_>>() {
            self.update_line(sweep, number);
        }
    }

    pub(crate) fn update_line(&mut self, sweep: SweepId, number: usize) {
        let active @ ActiveSweep { planned, lasting, .. } = &self.sweeps[&sweep];
        let line = &planned.lines[number];
        let mut own_results = lasting.own_results.get(&line.series).cloned().unwrap_or_default();
        let stored = self.store.series().get(&line.series);
        let (mut progress, mut wanted, mut records) = (LineProgress::default(), Vec::new(), Vec::new());
        for &test in line.tests.iter() {
            let finding = planned.find(line, stored, test);
            let own = own_results.iter().find(|own| own.test == test).map(|own| own.tally);
            let tally = own.unwrap_or_else(|| planned.tally(&finding));
            progress.tally = [progress.tally, tally].into_iter().sum();
            let own_round = finding.head.filter(|head| head.sweep == sweep).map(|head| head.round);
            match (own_results.iter_mut().find(|own| own.test == test), own_round) {
                (Some(own), round) => {
                    own.round = round.unwrap_or(own.round);
                    own.is_suspect = own.is_suspect && self.wants_again(active, line, test);
                }
                (None, Some(round)) => {
                    let is_suspect = self.wants_again(active, line, test);
                    own_results.push(OwnResult { test, round, tally, is_suspect });
                }
                (None, None) => {}
            }
            if finding.standing.status == CellStatus::Failed && finding.action != Action::Measure {
                progress.failure = finding.standing.reason;
            }
            match finding.action {
                Action::None => {}
                _ if own.is_some() => {}
                Action::Measure => wanted.push(test),
                Action::Record(ending) => {
                    records.extend(closed_round(
                        planned,
                        line,
                        test,
                        line.basis(),
                        line.pool.example.clone(),
                        ending,
                    ));
                }
            }
        }
        progress.suspects = own_results.iter().filter(|own| own.is_suspect).count();
        // A series' suspects share one more load, and under a deadline they wait for every first measurement.
        let mut position = line.position;
        if wanted.is_empty() {
            wanted.extend(own_results.iter().filter(|own| own.is_suspect).map(|own| own.test));
            wanted.sort();
            if !wanted.is_empty() && planned.request.until.is_some() {
                position = planned.request.subjects.len();
            }
        }
        let is_one_stream = || planned.tasks.values().any(|task| task.solitude() == Solitude::OfItsModel);
        let open_questions = lasting.desk.open_questions(&line.series);
        let want = (!wanted.is_empty() || open_questions > 0).then(|| {
            let (setup_seconds, mut tasks) = planned.estimate(line, &wanted, &self.store);
            // The examiner sees to suites, and agents to their questions.
            let of_suites: f64 =
                tasks.extract_if(.., |task| task.id.is_examined()).map(|task| task.seconds).sum();
            let learned = lasting.desk.question_seconds(&line.series);
            let each = learned.unwrap_or_else(|| planned.question_seconds(line, &self.store));
            let of_questions = if open_questions > 0 { open_questions as f64 * each } else { of_suites };
            progress.seconds =
                setup_seconds + of_questions + tasks.iter().map(|task| task.seconds).sum::<f64>();
            tasks.extend(lasting.desk.lanes(planned, line, each, setup_seconds));
            Want {
                tasks,
                setup_seconds: setup_seconds + self.transfer_seconds(planned, line),
                workers: line.pool.workers.clone(),
                files: line.model.clone(),
                // A provider's models do not slow each other, so two may stream at once.
                claim: (planned.subject(line).variant.endpoint())
                    .filter(|endpoint| !(endpoint.is_hosted() && is_one_stream()))
                    .map(|endpoint| endpoint.host()),
                position,
            }
        });
        self.scheduler.set_want(sweep, &line.series, want);
        let series = line.series.clone();
        if !records.is_empty() {
            // The next look at this line finds the same, and tries again.
            self.record(records).ok();
        }
        let active = self.sweeps.get_mut(&sweep).expect("it was there above");
        active.progress[number] = progress;
        active.lasting.own_results.extend((!own_results.is_empty()).then_some((series, own_results)));
        self.statuses_are_stale = true;
    }

    /// What a machine of the pool may spend on getting the weights.
    fn transfer_seconds(&self, planned: &Planned, line: &Line) -> f64 {
        let is_held =
            || planned.request.here.is_some() || self.holders(line).len() >= line.pool.workers.len();
        let weights = planned.subject(line).weights().filter(|_| !is_held());
        weights.map_or(0.0, |weights| weights.facts.weight_bytes as f64 / TRANSFER_BYTES_PER_SECOND)
    }

    /// A deadline is a time of day, and the scheduler's clock stands still while this machine sleeps.
    pub(crate) fn enforce_deadlines(&mut self) {
        for (sweep, active) in &self.sweeps {
            if active.planned.request.until.is_some_and(|until| until <= Timestamp::now())
                && active.tally().left > 0
            {
                self.scheduler.stop_sweep(*sweep, SweepEnd::OutOfTime);
            }
        }
    }

    pub(crate) fn cancel(&mut self, sweep: SweepId) -> Result<SweepStatus, Status> {
        let status = self.sweep_status(sweep)?;
        if status.ended_at.is_some() {
            return Ok(status);
        }
        // Stored at once, so that no restart takes it up. With answers to score, it stores its end once more.
        self.record(vec![self.ending(sweep, SweepEnd::Cancelled)?])?;
        self.scheduler.stop_sweep(sweep, SweepEnd::Cancelled);
        if self.sweeps.get(&sweep).is_some_and(|active| active.lasting.desk.is_closed) {
            self.end_sweep(sweep, SweepEnd::Cancelled);
        }
        self.sweep_status(sweep)
    }

    pub(crate) fn end_sweep(&mut self, sweep: SweepId, end: SweepEnd) {
        let Ok(mut status) = self.sweep_status(sweep) else { return };
        // A second measurement that could not be made leaves no cell without a result.
        let ran_out = matches!(end, SweepEnd::OutOfTime | SweepEnd::NoMachine | SweepEnd::OverBudget);
        let end = if ran_out && status.tally.left == 0 { SweepEnd::Finished } else { end };
        if status.ended_at.is_none() {
            self.record_when_possible(self.ending(sweep, end).into_iter().collect());
            (status.ended_at, status.end) = (Some(Timestamp::now()), Some(end));
        }
        let Some(active) = self.sweeps.remove(&sweep) else { return };
        tracing::info!("sweep {} ended ({end}): {}", sweep.short(), status.tally);
        self.tell(sweep);
        self.after_sync.push(Box::new(move || drop(active.lasting.watchers.send(Some(status)))));
    }
}

impl ActiveSweep {
    pub(crate) fn tally(&self) -> Tally {
        let of_lines = self.progress.iter().map(|progress| progress.tally);
        of_lines.chain(self.lost_results.iter().map(|own| own.tally)).sum()
    }

    pub(crate) fn suspects(&self) -> usize {
        self.progress.iter().map(|progress| progress.suspects).sum()
    }

    pub(crate) fn line(&self, series: &Series) -> Option<&Line> {
        Some(&self.planned.lines[*self.line_numbers.get(series)?])
    }

    pub(crate) fn own_result(&self, series: &Series, test: Test) -> Option<OwnResult> {
        self.lasting.own_results.get(series)?.iter().find(|own| own.test == test).copied()
    }

    /// Returns how often the job has been put off before.
    pub(crate) fn count_postponement(&mut self, series: &Series, cause: &str) -> usize {
        let (times, last_cause) = self.lasting.postponed.entry(series.clone()).or_default();
        *last_cause = cause.into();
        *times += 1;
        *times - 1
    }

    /// The next outage gets all the waits again.
    pub(crate) fn note_recovery(&mut self, series: &Series) {
        self.lasting.postponed.remove(series);
    }

    pub(crate) fn why_postponed(&self, series: &Series) -> Option<String> {
        self.lasting.postponed.get(series).map(|(_, cause)| format!("to be tried again: {cause}"))
    }
}
