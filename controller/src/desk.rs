//! A sweep's open questions. Grading leaves them here, and agents fetch them a few at a time, so that
//! like machines share a suite by their own speed.

use crate::core::{Core, store_failure};
use crate::examiner::Examiner;
use crate::planning::{Line, Planned};
use jiff::Timestamp;
use llmfleet_common::{
    Answer, Answering, Ask, Digest, Lease, LeaseId, Question, Record, SampleId, Series, SweepEnd, SweepId,
    Test, Unanswered, Worker,
};
use llmfleet_scheduler::{Task, Time};
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;
use tokio::sync::oneshot;
use tonic::Status;

/// A judge is loaded for this many questions, or when no candidate has any left.
const WORTH_A_LOAD: usize = 256;
const LEAST_FOR_A_MACHINE: usize = 8;
/// Answering can stop at any item, so a deadline need not leave room for more than this.
const LONGEST_LANE_SECONDS: f64 = 600.0;
/// Questions up to this size share a load with many slots, and longer ones get another.
const SHORT_CONTEXT: u32 = 16_384;
/// The requests that a machine is taken to run at once.
const USUAL_SLOTS: f64 = 4.0;
const CONTEXT_STEP: u32 = 2048;
const MOST_TOKENS_A_PAGE: u32 = 2_000_000;

#[derive(Default)]
pub(crate) struct Desk {
    trays: HashMap<Series, Tray>,
    pub examiner: Option<Examiner>,
    /// Set once questions go unanswered for that reason.
    pub ran_out: Option<SweepEnd>,
    /// Since when no machine can be expected for what the sweep wants.
    pub stranded_since: Option<Time>,
    /// The sweep is over but for grading the answers that it has.
    pub is_closed: bool,
    asked: u64,
}

/// The open questions of one series.
#[derive(Default)]
struct Tray {
    /// Several series may share one, and then share its answers.
    speaker: Option<Digest>,
    open: HashMap<Digest, Open>,
    /// Those that no job holds, oldest first.
    waiting: BTreeMap<u64, Digest>,
    held: HashMap<LeaseId, Vec<Digest>>,
    /// Why the model cannot answer in this sweep.
    failure: Option<Unanswered>,
    /// The requests that have been timed, and their seconds.
    timed: (u32, f64),
}

struct Open {
    number: u64,
    question: Arc<Question>,
    needs: Answering,
    most_usd: f64,
    askers: Vec<oneshot::Sender<Answer>>,
}

pub(crate) struct Asked {
    pub series: Series,
    pub key: Digest,
    pub question: Question,
    pub asker: oneshot::Sender<Answer>,
}

pub(crate) fn no_answer(question: Digest, why: Unanswered) -> Answer {
    let (id, at) = (SampleId::generate(), Timestamp::now());
    Answer { id, question, machine: None, at, reply: Err(why), cost_usd: None }
}

impl Tray {
    fn settle(&mut self, answer: &Answer) {
        let Some(open) = self.open.remove(&answer.question) else { return };
        if let Some(ms) = answer.reply.as_ref().ok().and_then(|reply| reply.total_ms) {
            self.timed = (self.timed.0 + 1, self.timed.1 + ms / 1e3);
        }
        self.waiting.remove(&open.number);
        self.held.values_mut().for_each(|held| held.retain(|key| *key != answer.question));
        open.askers.into_iter().for_each(|asker| drop(asker.send(answer.clone())));
    }

    fn waiting(&self) -> impl Iterator<Item = (Digest, &Open)> + Clone {
        self.waiting.values().map(|key| (*key, &self.open[key]))
    }
}

impl Desk {
    pub(crate) fn clear(&mut self) {
        self.trays.clear();
    }

    pub(crate) fn open_questions(&self, series: &Series) -> usize {
        self.trays.get(series).map_or(0, |tray| tray.open.len())
    }

    /// What one more question adds to a machine's time, once some have been answered.
    pub(crate) fn question_seconds(&self, series: &Series) -> Option<f64> {
        let (requests, seconds) = self.trays.get(series)?.timed;
        (requests > 0).then(|| seconds / f64::from(requests) / USUAL_SLOTS)
    }

    /// One task for each machine that the line's waiting questions could keep busy.
    pub(crate) fn lanes(
        &self,
        planned: &Planned,
        line: &Line,
        seconds_each: f64,
        setup_seconds: f64,
    ) -> Vec<Task<Test>> {
        let Some(tray) = self.trays.get(&line.series) else { return Vec::new() };
        let waiting = tray.waiting.len();
        // Those at work would be done before another had loaded the model.
        if !tray.held.is_empty() && waiting as f64 * seconds_each < setup_seconds {
            return Vec::new();
        }
        let is_busy = |other: &Line| {
            !other.tests.is_empty()
                && !other.pool.workers.is_empty()
                && self.open_questions(&other.series) > 0
        };
        if line.tests.is_empty() && waiting < WORTH_A_LOAD && planned.lines.iter().any(is_busy) {
            return Vec::new();
        }
        let machines =
            if planned.subject(line).variant.endpoint().is_some() { 1 } else { line.pool.workers.len() };
        let lanes = waiting.div_ceil(LEAST_FOR_A_MACHINE).min(machines.max(1)) as u32;
        let half_of_time_left = planned.request.until.map_or(f64::INFINITY, |until| {
            ((until.duration_since(Timestamp::now()).as_secs_f64() - setup_seconds) / 2.0).max(seconds_each)
        });
        let seconds = (waiting as f64 * seconds_each / f64::from(lanes))
            .min(LONGEST_LANE_SECONDS)
            .min(half_of_time_left);
        (0..lanes)
            .map(|lane| Task { id: Test::Answering(lane), bundle: u32::MAX / 4 + lane, seconds })
            .collect()
    }

    /// How to load the model for the next of its waiting questions.
    pub(crate) fn answering(&self, series: &Series) -> Option<Answering> {
        let needs = self.trays.get(series)?.waiting().map(|(_, open)| open.needs);
        let embeds = needs.clone().all(|needs| needs.embeds);
        let contexts = needs.filter(|needs| needs.embeds == embeds).map(|needs| needs.context);
        let short = contexts.clone().filter(|&context| context <= SHORT_CONTEXT).max();
        Some(Answering { context: short.or(contexts.max())?, embeds })
    }

    /// Takes back the questions of jobs that have ended or gone silent. They go last, so that one which
    /// brings its server down cannot keep the others from being asked.
    pub(crate) fn reclaim(&mut self, is_live: impl Fn(LeaseId) -> bool) {
        for Tray { open, waiting, held, .. } in self.trays.values_mut() {
            let lost = held.extract_if(|lease, _| !is_live(*lease)).flat_map(|(_, keys)| keys);
            for key in lost {
                self.asked += 1;
                open.entry(key).and_modify(|open| open.number = self.asked);
                waiting.insert(self.asked, key);
            }
        }
    }

    pub(crate) fn give_up(&mut self, series: &Series, why: Unanswered) {
        let tray = self.trays.entry(series.clone()).or_default();
        for key in tray.open.keys().copied().collect::<Vec<_>>() {
            tray.settle(&no_answer(key, why.clone()));
        }
        tray.failure = Some(why);
    }

    pub(crate) fn awaited(&self) -> Vec<Series> {
        self.trays
            .iter()
            .filter(|(_, tray)| !tray.open.is_empty())
            .map(|(series, _)| series.clone())
            .collect()
    }

    /// The most that the questions which agents hold can come to.
    fn reserved_usd(&self) -> f64 {
        let of_tray =
            |tray: &Tray| tray.held.values().flatten().map(|key| tray.open[key].most_usd).sum::<f64>();
        self.trays.values().map(of_tray).sum()
    }
}

impl Core {
    /// Answers from the store where it can.
    pub(crate) fn ask(&mut self, sweep: SweepId, questions: Vec<Asked>) -> Result<(), Status> {
        let Some(active) = self.sweeps.get_mut(&sweep) else { return Ok(()) };
        let (planned, desk) = (&active.planned, &mut active.lasting.desk);
        let mut seats = HashMap::new();
        for Asked { series, key, question, asker } in questions {
            let Some(line) = active.line_numbers.get(&series).map(|&number| &planned.lines[number]) else {
                continue;
            };
            let (speaker, most_context, obstacle) = seats
                .entry(series.clone())
                .or_insert_with(|| (line.speaker(), planned.most_context(line), planned.why_mute(line)));
            let stored = self.store.answer_to(*speaker, key).map_err(store_failure)?;
            let tray = desk.trays.entry(series).or_default();
            tray.speaker = Some(*speaker);
            let known = stored.filter(|answer| planned.counts(line, answer)).or_else(|| {
                let failure = tray.failure.clone().or(obstacle.clone().map(Unanswered::Failed));
                let failure = failure.or(desk.is_closed.then_some(Unanswered::NotAsked));
                Some(no_answer(
                    key,
                    planned.request.plan.rescores.then_some(Unanswered::NotAsked).or(failure)?,
                ))
            });
            if let Some(answer) = known {
                drop(asker.send(answer));
                continue;
            }
            let open = tray.open.entry(key).or_insert_with(|| {
                desk.asked += 1;
                tray.waiting.insert(desk.asked, key);
                let rough = question.rough_context();
                let context = rough.checked_next_multiple_of(CONTEXT_STEP).unwrap_or(rough);
                let embeds = matches!(question.ask, Ask::Embeddings { .. });
                let needs = Answering { context: context.min(most_context.unwrap_or(u32::MAX)), embeds };
                let price = planned.subject(line).variant.price;
                let most_usd = price.map_or(0.0, |price| question.most_usd(price));
                Open { number: desk.asked, question: Arc::new(question), needs, most_usd, askers: Vec::new() }
            });
            open.askers.push(asker);
        }
        self.update_desk(sweep);
        Ok(())
    }

    /// Up to `count` questions that a model loaded as `loaded` can take.
    pub(crate) fn hand_out(
        &mut self,
        worker: Worker,
        lease: LeaseId,
        loaded: Answering,
        count: usize,
    ) -> Vec<Arc<Question>> {
        let grant = self.scheduler.grant(lease).filter(|grant| grant.worker == worker).cloned();
        let Some(grant) = grant.filter(|_| self.scheduler.is_live(lease)) else { return Vec::new() };
        let left_usd = self.budget_left(grant.sweep);
        let Some(active) = self.sweeps.get_mut(&grant.sweep) else { return Vec::new() };
        // A machine that a new plan has left out of the pool would answer as another speaker.
        let pool = active.line(&grant.group).map(|line| &line.pool.workers);
        let Some(lanes) = pool.filter(|workers| workers.contains(&worker)).map(|workers| workers.len())
        else {
            return Vec::new();
        };
        let desk = &mut active.lasting.desk;
        let reserved_usd = desk.reserved_usd();
        let Some(tray) = desk.trays.get_mut(&grant.group) else { return Vec::new() };

        let fits = |(_, open): &(Digest, &Open)| {
            open.needs.embeds == loaded.embeds && open.needs.context <= loaded.context
        };
        // After a restart nobody knows who holds what, so each lane keeps to a stretch of its own.
        let lane = grant
            .tasks
            .iter()
            .find_map(|test| if let Test::Answering(lane) = test { Some(*lane) } else { None });
        let skipped = tray.waiting.len() * (lane.unwrap_or(0) as usize % lanes) / lanes;
        let in_turn = tray.waiting().skip(skipped).chain(tray.waiting().take(skipped));
        let (mut usd, mut tokens, mut is_too_dear) = (reserved_usd, 0u32, false);
        let has_room = |(_, open): &(Digest, &Open)| {
            usd += open.most_usd;
            is_too_dear = open.most_usd > 0.0 && left_usd.is_some_and(|left| usd > left);
            let was_full = tokens > MOST_TOKENS_A_PAGE;
            tokens = tokens.saturating_add(open.needs.context);
            !is_too_dear && !was_full
        };
        let page: Vec<_> =
            in_turn.filter(fits).take(count).take_while(has_room).map(|(key, _)| key).collect();
        if page.is_empty() && is_too_dear && reserved_usd == 0.0 {
            self.scheduler.stop_sweep(grant.sweep, SweepEnd::OverBudget);
        }
        for key in &page {
            tray.waiting.remove(&tray.open[key].number);
        }
        tray.held.entry(lease).or_default().extend(&page);
        page.iter().map(|key| tray.open[key].question.clone()).collect()
    }

    /// The first answer to a question stands, so that a late or repeated one changes nothing.
    pub(crate) fn take_answers(
        &mut self,
        lease: &Lease,
        speaker: Digest,
        answers: Vec<Answer>,
    ) -> Result<(), Status> {
        let line = self
            .sweeps
            .get(&lease.sweep)
            .and_then(|active| Some((&active.planned, active.line(&lease.series)?)));
        let (mut fresh, mut standing) = (Vec::new(), Vec::new());
        for answer in answers {
            let stored = self.store.answer_to(speaker, answer.question).map_err(store_failure)?;
            let stands = |stored: &Answer| {
                stored.id == answer.id || line.is_none_or(|(planned, line)| planned.counts(line, stored))
            };
            match stored.filter(stands) {
                Some(stored) => standing.push(stored),
                None => fresh.push(Answer { at: Timestamp::now(), ..answer }),
            }
        }
        if !fresh.is_empty() {
            self.record(vec![Record::Answers { speaker, sweep: lease.sweep, answers: fresh.clone() }])?;
            self.counters.samples += fresh.len() as u64;
        }
        if let Some(active) =
            self.sweeps.get_mut(&lease.sweep).filter(|_| fresh.iter().any(|answer| answer.reply.is_ok()))
        {
            active.note_recovery(&lease.series);
        }
        let mut settled = BTreeSet::new();
        for (&sweep, active) in &mut self.sweeps {
            let standing = if sweep == lease.sweep { &standing[..] } else { &[] };
            for (series, tray) in
                active.lasting.desk.trays.iter_mut().filter(|(_, tray)| tray.speaker == Some(speaker))
            {
                fresh.iter().chain(standing).for_each(|answer| tray.settle(answer));
                settled.insert(series.clone());
            }
        }
        settled.iter().for_each(|series| self.update_series(series));
        Ok(())
    }

    /// Tells the scheduler what the sweep's questions want.
    pub(crate) fn update_desk(&mut self, sweep: SweepId) {
        let Some(active) = self.sweeps.get_mut(&sweep) else { return };
        active.lasting.desk.reclaim(|lease| self.scheduler.is_live(lease));
        let lines = active.lasting.desk.trays.keys().filter_map(|series| active.line_numbers.get(series));
        for number in lines.copied().collect::<Vec<_>>() {
            self.update_line(sweep, number);
        }
    }

    pub(crate) fn budget_left(&self, sweep: SweepId) -> Option<f64> {
        let budget = self.sweeps.get(&sweep)?.planned.request.plan.budget_usd?;
        Some(budget - self.store.sweeps().get(&sweep)?.spent_usd)
    }
}
