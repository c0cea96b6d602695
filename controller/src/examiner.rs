//! Grades a sweep's suites, away from the core's thread. It keeps nothing: after a restart it asks every
//! question again, and the store answers those that it has.

use crate::core::{Core, Handle, store_failure};
use crate::desk::{Asked, no_answer};
use crate::jobs::new_round;
use crate::planning::{Action, Line, Planned};
use crate::sweeps::ActiveSweep;
use jiff::Timestamp;
use llmfleet_analysis::quality::QualitySummary;
use llmfleet_checks::Checker;
use llmfleet_common::{
    Answer, Digest, Ending, Evidence, Failure, ItemScore, MachineId, Outcome, Placement, Question, Record,
    SampleId, Scores, Series, Sha256, Stamp, Suite, SuiteRun, SweepEnd, SweepId, Task, Test, Unanswered,
    Usage,
};
use llmfleet_grading::{Exam, Model, Oracle, forget_times, grade};
use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::{Arc, Mutex};
use std::time::Duration;
use tokio::sync::{Semaphore, mpsc, oneshot};
use tokio::task::{AbortHandle, JoinSet};
use tonic::Status;

/// Bounds the memory of open questions, however many variants take however large a suite.
const ITEMS_AT_ONCE: usize = 50_000;
/// Questions are gathered for this long, so that a job does not start for the first few alone.
const GATHERING_TIME: Duration = Duration::from_millis(20);
const QUESTIONS_A_CALL: usize = 2000;
const RETRY_TIME: Duration = Duration::from_secs(1);
/// Other exams' questions, which would keep the sweep open for a machine to join, arrive within this.
const STRANDING_TIME: Duration = Duration::from_secs(2);

/// Dropping it stops the grading.
pub(crate) struct Examiner {
    task: AbortHandle,
    /// Whom it asks. One result never mixes the answers of two speakers.
    speakers: Vec<(Series, Digest)>,
    pub exams_left: usize,
}

impl Drop for Examiner {
    fn drop(&mut self) {
        self.task.abort();
    }
}

/// One cell to grade. Its models are seats among the examiner's series.
struct Sitting {
    test: Test,
    run: SuiteRun,
    candidate: Model,
    rivals: Vec<Model>,
    judges: Vec<Model>,
    embedder: Option<Model>,
}

struct Hall {
    core: Handle,
    sweep: SweepId,
    seats: Vec<Series>,
    checker: Checker,
    asked: mpsc::UnboundedSender<Asked>,
    room: Arc<Semaphore>,
}

/// The oracle of one exam, which adds up what its answers took.
struct Proctor {
    hall: Arc<Hall>,
    exam: Exam,
    bill: Mutex<Bill>,
}

#[derive(Default)]
struct Bill {
    answers: HashSet<SampleId>,
    usage: Usage,
    cost_usd: Option<f64>,
    /// Each seat that has replied, with whether it had a cost. One that is here both ways leaves the sum unknown.
    costed: BTreeSet<(usize, bool)>,
    machines: BTreeSet<MachineId>,
    has_reply: bool,
    /// Of the candidate's first question that got no reply.
    cause: Option<Unanswered>,
}

impl Oracle for Proctor {
    async fn ask(&self, model: &Model, question: Question) -> Answer {
        let ((asker, answer), key) = (oneshot::channel(), question.key());
        drop(self.hall.asked.send(Asked {
            series: self.hall.seats[model.seat].clone(),
            key,
            question,
            asker,
        }));
        let lost = |_| no_answer(key, Unanswered::Failed("the controller could not read its store".into()));
        let answer = answer.await.unwrap_or_else(lost);
        let mut bill = self.bill.lock().expect("nothing panics under this lock");
        let is_own = model.seat == self.exam.candidate.seat;
        let is_helper =
            || self.exam.judges.iter().chain(&self.exam.embedder).any(|one| one.seat == model.seat);
        if (is_own || is_helper()) && bill.answers.insert(answer.id) {
            bill.cost_usd = bill.cost_usd.into_iter().chain(answer.cost_usd).reduce(|sum, cost| sum + cost);
            bill.costed.extend(answer.reply.is_ok().then_some((model.seat, answer.cost_usd.is_some())));
            match &answer.reply {
                Ok(reply) if is_own => {
                    (bill.usage, bill.has_reply) = ([bill.usage, reply.usage].into_iter().sum(), true);
                    bill.machines.extend(answer.machine);
                }
                Err(cause) if is_own => _ = bill.cause.get_or_insert_with(|| cause.clone()),
                _ => {}
            }
        }
        answer
    }
}

impl Core {
    /// Starts grading what the sweep lacks, unless the same speakers are being graded already.
    pub(crate) fn start_examiner(&mut self, sweep: SweepId) {
        let Some(active) = self.sweeps.get_mut(&sweep) else { return };
        let planned = &active.planned;
        let is_pooled = |line: &&Line| matches!(line.series.placement, Placement::Pooled { .. });
        let seats: Vec<&Line> = planned.lines.iter().filter(is_pooled).collect();
        let speakers: Vec<_> = seats.iter().map(|line| (line.series.clone(), line.speaker())).collect();
        let desk = &mut active.lasting.desk;
        if seats.is_empty() || desk.examiner.as_ref().is_some_and(|examiner| examiner.speakers == speakers) {
            return;
        }
        let is_due = |line: &Line, test| {
            planned.find(line, self.store.series().get(&line.series), test).action == Action::Measure
        };
        let sittings = sittings(planned, &seats, is_due);
        let (asked, questions) = mpsc::unbounded_channel();
        let hall = Hall {
            core: self.handle.clone(),
            sweep,
            seats: seats.iter().map(|line| line.series.clone()).collect(),
            checker: Checker::new(&self.home),
            asked,
            room: Arc::new(Semaphore::new(ITEMS_AT_ONCE)),
        };
        let exams_left = sittings.len();
        let task = tokio::spawn(examine(Arc::new(hall), sittings, questions)).abort_handle();
        desk.examiner = Some(Examiner { task, speakers, exams_left });
        desk.clear();
        self.scheduler.hold(sweep, exams_left > 0);
    }

    /// With nothing to store, the cell stays a gap.
    fn close_exam(&mut self, sweep: SweepId, series: &Series, test: Test, graded: Option<Graded>) {
        let Some(active) = self.sweeps.get(&sweep) else { return };
        let with_line = |line| Some((line, self.unless_worse(active, line, test, graded?)?));
        if let Some((line, graded)) = active.line(series).and_then(with_line) {
            let speaker = self.store.speaker(line.speaker());
            let unheard = || Stamp { basis: line.basis(), machine: None, engine: None, sha256: None };
            let mut round =
                new_round(&active.planned, line, test, speaker.map_or_else(unheard, |one| one.stamp.clone()));
            round.weight_bytes = speaker.and_then(|speaker| speaker.weight_bytes);
            let name = |id: &MachineId| {
                let here = active.planned.request.here.as_ref().filter(|machine| machine.id == *id);
                let member = || Some(&self.store.members().get(id)?.machine);
                let stamped = round.stamp.machine.as_ref().filter(|machine| machine.id == *id);
                let known =
                    here.or_else(member).map(|machine| &machine.name).or(stamped.map(|one| &one.name));
                known.cloned().unwrap_or_else(|| id.short())
            };
            let (evidence, ending) = match graded {
                Ok((scores, machines)) => {
                    let scores = Scores { machines: machines.iter().map(name).collect(), ..scores };
                    (Some(Evidence::Scores(scores)), Ending::Completed)
                }
                Err(ending) => (None, ending),
            };
            let id = round.id;
            let mut records = vec![Record::RoundOpened(Box::new(round))];
            records.extend(
                evidence.map(|evidence| Record::Evidence { round: id, evidence: Box::new(evidence) }),
            );
            records.push(Record::RoundClosed { round: id, at: Timestamp::now(), ending });
            self.record_when_possible(records);
        }
        let examiner = self.sweeps.get_mut(&sweep).and_then(|active| active.lasting.desk.examiner.as_mut());
        if let Some(examiner) = examiner {
            examiner.exams_left = examiner.exams_left.saturating_sub(1);
            self.scheduler.hold(sweep, examiner.exams_left > 0);
        }
        self.update_series(series);
        self.release_stranded(sweep);
    }

    /// A repeat that was cut short, or whose requests failed, would hide the whole result before it.
    fn unless_worse(&self, active: &ActiveSweep, line: &Line, test: Test, graded: Graded) -> Option<Graded> {
        let stored =
            self.store.series().get(&line.series).and_then(|stored| stored.cell(test)?.usable.as_ref());
        let (Ok((scores, _)), Some(whole)) = (&graded, stored.filter(|head| !head.has_gaps)) else {
            return Some(graded);
        };
        let summary = QualitySummary::from(scores);
        let is_repeat =
            active.planned.request.rerun && line.pool.accepts(&whole.basis, line.model.as_deref());
        match (summary.has_gaps(), active.lasting.desk.ran_out) {
            (true, Some(_)) => None,
            (true, None) if is_repeat => {
                let failed = scores.items.iter().find(|item| item.outcome == Outcome::Failed);
                let cause = failed.and_then(|item| Some(format!(" ({})", item.detail.as_ref()?)));
                let (gaps, cause) = (summary.partial.join(", "), cause.unwrap_or_default());
                Some(Err(Ending::Failed(Failure::new(format!(
                    "{gaps}{cause}, so the earlier result stands"
                )))))
            }
            _ => Some(graded),
        }
    }

    /// A sweep that is cancelled, or runs out of time, money or machines, first scores the answers that it has.
    pub(crate) fn wind_up(&mut self, sweep: SweepId, end: SweepEnd) {
        let Some(active) = self.sweeps.get_mut(&sweep) else { return self.end_sweep(sweep, end) };
        let desk = &mut active.lasting.desk;
        let ran_out = matches!(end, SweepEnd::OutOfTime | SweepEnd::OverBudget | SweepEnd::Cancelled);
        if ran_out && desk.is_grading() {
            (desk.ran_out, desk.is_closed) = (Some(end), true);
            return desk.awaited().iter().for_each(|series| desk.give_up(series, Unanswered::NotAsked));
        }
        let end = if end == SweepEnd::Finished { desk.ran_out.unwrap_or(end) } else { end };
        if desk.ran_out.is_some() {
            // Partial scores leave no cell empty, and yet the sweep has not finished.
            self.record_when_possible(self.ending(sweep, end).into_iter().collect());
        }
        self.end_sweep(sweep, end);
    }

    /// Lets go of the questions that no machine will come for, so that the other exams can end.
    pub(crate) fn release_stranded(&mut self, sweep: SweepId) {
        let (now, stranded) = (self.now(), self.scheduler.stranded(sweep, self.now()));
        let Some(desk) = self.sweeps.get_mut(&sweep).map(|active| &mut active.lasting.desk) else { return };
        if desk.is_closed && !desk.is_grading() {
            return self.wind_up(sweep, SweepEnd::Finished);
        }
        desk.stranded_since = stranded.map(|_| desk.stranded_since.unwrap_or(now));
        if desk.stranded_since.is_none_or(|since| now < since + STRANDING_TIME) {
            return;
        }
        // A judge that only waits for its turn has asked for no machine.
        for series in desk.awaited().iter().filter(|series| self.scheduler.wants_of(series).next().is_some())
        {
            desk.ran_out = stranded;
            desk.give_up(series, Unanswered::NotAsked);
        }
        self.update_desk(sweep);
    }
}

/// The scores and the machines that answered, or why there are none.
type Graded = Result<(Scores, BTreeSet<MachineId>), Ending>;

fn sittings(planned: &Planned, seats: &[&Line], is_due: impl Fn(&Line, Test) -> bool) -> Vec<Sitting> {
    let model = |(seat, line): (usize, &&Line)| {
        let key = &line.series.variant_key;
        let is_alike = |other: &&&Line| other.series.variant_key == *key && other.tests == line.tests;
        let name = match &line.series.placement {
            _ if seats.iter().filter(is_alike).count() == 1 => key.clone(),
            Placement::Pooled { machine: Some(_), .. } => format!("{} at {}", line.series, line.pool.place),
            _ => line.series.to_string(),
        };
        let model_id = planned.subject(line).variant.model_id.clone();
        Model { seat, name, model_id, context: planned.most_context(line) }
    };
    let models: Vec<Model> = seats.iter().enumerate().map(model).collect();
    let of_key = |key: &String| {
        let model = models.iter().find(|model| seats[model.seat].series.variant_key == *key)?;
        Some(Model { name: key.clone(), ..model.clone() })
    };
    let mut sittings = Vec::new();
    for (candidate, line) in models.iter().zip(seats) {
        for &test in line.tests.iter() {
            let Some(Task::Suite(run)) = planned.tasks.get(&test).filter(|_| is_due(line, test)) else {
                continue;
            };
            let is_rival = |other: &&Model| {
                let line = seats[other.seat];
                other.seat != candidate.seat && line.tests.contains(&test) && planned.why_mute(line).is_none()
            };
            sittings.push(Sitting {
                test,
                run: run.clone(),
                candidate: candidate.clone(),
                rivals: models.iter().filter(is_rival).cloned().collect(),
                judges: run.judges.iter().filter_map(of_key).collect(),
                embedder: run.embedder.as_ref().and_then(of_key),
            });
        }
    }
    sittings
}

async fn examine(hall: Arc<Hall>, sittings: Vec<Sitting>, questions: mpsc::UnboundedReceiver<Asked>) {
    let (mut tasks, mut suites) = (JoinSet::new(), HashMap::new());
    tasks.spawn(pass_on(hall.core.clone(), hall.sweep, questions));
    for sitting in sittings {
        let id = sitting.run.content.as_ref().map(|content| content.attachment.clone());
        if !suites.contains_key(&id) {
            suites.insert(id.clone(), load(&hall, id.clone()).await);
        }
        tasks.spawn(sit(hall.clone(), sitting, suites[&id].clone()));
    }
    while tasks.join_next().await.is_some() {}
}

async fn load(hall: &Hall, id: Option<Sha256>) -> Result<Arc<Suite>, String> {
    let missing = "the suite did not come with the sweep; start the sweep again";
    let id = id.ok_or(missing)?;
    let attachment = hall.core.call(move |core| core.store.attachment(&id).map_err(store_failure)).await;
    let attachment = attachment.map_err(|status| status.message().to_owned())?.ok_or(missing)?;
    let suite: Suite = serde_json::from_str(&attachment.0).map_err(|error| {
        format!("the controller cannot read the suite ({error}); run one llmfleet version on both")
    })?;
    hall.checker.prepare(&suite.items).await?;
    Ok(Arc::new(suite))
}

async fn pass_on(core: Handle, sweep: SweepId, mut questions: mpsc::UnboundedReceiver<Asked>) {
    while let Some(first) = questions.recv().await {
        if questions.len() < QUESTIONS_A_CALL {
            tokio::time::sleep(GATHERING_TIME).await;
        }
        let waiting = std::iter::from_fn(|| questions.try_recv().ok());
        let batch = std::iter::once(first).chain(waiting.take(QUESTIONS_A_CALL)).collect();
        if let Err(status) = core.call(move |core| core.ask(sweep, batch)).await {
            tracing::warn!("{}", status.message());
            tokio::time::sleep(RETRY_TIME).await;
        }
    }
}

async fn sit(hall: Arc<Hall>, sitting: Sitting, suite: Result<Arc<Suite>, String>) {
    let Sitting { test, run, candidate, rivals, judges, embedder } = sitting;
    let (sweep, series) = (hall.sweep, hall.seats[candidate.seat].clone());
    let graded = match suite {
        Ok(suite) => {
            let exam = Exam { run, suite, candidate, rivals, judges, embedder };
            grade_all(Arc::new(Proctor { hall: hall.clone(), exam, bill: Mutex::default() })).await
        }
        Err(cause) => Some(Err(Ending::Failed(Failure::new(cause)))),
    };
    let close = move |core: &mut Core| {
        core.close_exam(sweep, &series, test, graded);
        Ok::<_, Status>(())
    };
    hall.core.call(close).await.ok();
}

async fn grade_all(proctor: Arc<Proctor>) -> Option<Graded> {
    let Exam { run, suite, .. } = &proctor.exam;
    let mut grading = JoinSet::new();
    let mut numbers = HashMap::new();
    for number in 0..suite.items.len() {
        let (place, proctor) = (proctor.hall.room.clone().acquire_owned().await, proctor.clone());
        let task = grading.spawn(async move {
            let Proctor { exam, hall, .. } = &*proctor;
            let scores = grade(exam, &exam.suite.items[number], &*proctor, &hall.checker).await;
            drop(place);
            scores
        });
        numbers.insert(task.id(), number);
    }
    let mut items = vec![Vec::new(); suite.items.len()];
    while let Some(graded) = grading.join_next_with_id().await {
        let (task, scores) = graded.unwrap_or_else(|fault| {
            let item = &suite.items[numbers[&fault.id()]];
            let (id, tags, detail) =
                (item.id.clone(), item.tags.clone(), Some(format!("its check broke: {fault}")));
            (
                fault.id(),
                vec![ItemScore { id, tags, detail, outcome: Outcome::Failed, ..ItemScore::default() }],
            )
        });
        items[numbers[&task]] = scores;
    }
    let bill = std::mem::take(&mut *proctor.bill.lock().expect("nothing panics under this lock"));
    let mut items: Vec<ItemScore> = items.into_iter().flatten().collect();
    if bill.machines.len() > 1 {
        items.iter_mut().for_each(forget_times);
    }
    let is_cost_whole = bill.costed.iter().all(|&(seat, has_cost)| !bill.costed.contains(&(seat, !has_cost)));
    match bill.cause.filter(|_| !bill.has_reply) {
        Some(Unanswered::NotAsked) => None,
        Some(Unanswered::Failed(cause)) => Some(Err(Ending::Failed(Failure::new(cause)))),
        Some(Unanswered::Unsupported(reason)) => Some(Err(Ending::Unsupported { reason })),
        None => {
            let scores = Scores {
                task: run.name.clone(),
                run: Some(run.clone()),
                total_items: Some(suite.total),
                is_limited: suite.items.len() < suite.total as usize,
                is_public: suite.is_public,
                items,
                usage: bill.usage,
                cost_usd: bill.cost_usd.filter(|_| is_cost_whole),
                ..Scores::default()
            };
            Some(Ok((scores, bill.machines)))
        }
    }
}
