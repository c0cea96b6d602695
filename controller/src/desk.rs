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
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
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
    /// Those that no job holds.
    waiting: BTreeMap<Turn, Digest>,
    held: HashMap<LeaseId, Held>,
    /// Why the model cannot answer in this sweep.
    failure: Option<Unanswered>,
    /// The replies so far, and the time that their machines were at work on them.
    pace: (usize, Time),
}

/// Timed questions come last, and the oldest of each kind first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Turn {
    is_timed: bool,
    number: u64,
}

#[derive(Default)]
struct Held {
    keys: HashSet<Digest>,
    /// When its job last delivered, or began.
    since: Time,
}

struct Open {
    turn: Turn,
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

/// How a model must be loaded for the question.
fn needs(question: &Question, most_context: Option<u32>) -> Answering {
    let rough = question.rough_context();
    let context = question.timed_in.unwrap_or(rough.checked_next_multiple_of(CONTEXT_STEP).unwrap_or(rough));
    Answering {
        context: context.min(most_context.unwrap_or(u32::MAX)),
        embeds: matches!(question.ask, Ask::Embeddings { .. }),
        is_timed: question.timed_in.is_some(),
    }
}

impl Tray {
    fn settle(&mut self, answer: &Answer) {
        let Some(open) = self.open.remove(&answer.question) else { return };
        self.waiting.remove(&open.turn);
        self.held.values_mut().for_each(|held| _ = held.keys.remove(&answer.question));
        open.askers.into_iter().for_each(|asker| drop(asker.send(answer.clone())));
    }

    fn hold(&mut self, lease: LeaseId, page: &[Digest], now: Time) {
        let held = self.held.entry(lease).or_default();
        if held.keys.is_empty() {
            held.since = now;
        }
        held.keys.extend(page);
        page.iter().for_each(|key| _ = self.waiting.remove(&self.open[key].turn));
    }

    fn note_pace(&mut self, lease: LeaseId, replies: usize, now: Time) {
        if let Some(held) = self.held.get_mut(&lease) {
            self.pace =
                (self.pace.0 + replies, self.pace.1 + (now - std::mem::replace(&mut held.since, now)));
        }
    }

    fn has_only_timed(&self) -> bool {
        self.waiting.first_key_value().is_some_and(|(turn, _)| turn.is_timed)
    }
}

impl Desk {
    pub(crate) fn clear(&mut self) {
        self.trays.clear();
    }

    pub(crate) fn is_grading(&self) -> bool {
        self.examiner.as_ref().is_some_and(|examiner| examiner.exams_left > 0)
    }

    pub(crate) fn open_questions(&self, series: &Series) -> usize {
        self.trays.get(series).map_or(0, |tray| tray.open.len())
    }

    /// What one more question adds to a machine's time, however many it takes at once.
    pub(crate) fn question_seconds(&self, series: &Series) -> Option<f64> {
        let (replies, time) = self.trays.get(series)?.pace;
        (replies > 0).then(|| time.as_secs_f64() / replies as f64)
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
        let is_for_one = tray.has_only_timed() || planned.subject(line).variant.endpoint().is_some();
        let machines = if is_for_one { 1 } else { line.pool.workers.len() };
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
        let tray = self.trays.get(series)?;
        let is_timed = tray.has_only_timed();
        let needs =
            tray.waiting.values().map(|key| tray.open[key].needs).filter(|one| one.is_timed == is_timed);
        let embeds = needs.clone().all(|needs| needs.embeds);
        let contexts = needs.filter(|needs| needs.embeds == embeds).map(|needs| needs.context);
        let short = contexts.clone().filter(|&context| context <= SHORT_CONTEXT).max();
        Some(Answering { context: short.or(contexts.max())?, embeds, is_timed })
    }

    /// Takes back the questions of jobs that have ended or gone silent. They go last, so that one which
    /// brings its machine down cannot keep the others from being asked.
    pub(crate) fn reclaim(&mut self, is_live: impl Fn(LeaseId) -> bool) {
        for Tray { open, waiting, held, .. } in self.trays.values_mut() {
            let lost = held.extract_if(|lease, _| !is_live(*lease)).flat_map(|(_, held)| held.keys);
            for key in lost {
                let turn = &mut open.get_mut(&key).expect("a held question is open").turn;
                self.asked += 1;
                turn.number = self.asked;
                waiting.insert(*turn, key);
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
        let of_tray = |tray: &Tray| {
            tray.held.values().flat_map(|held| &held.keys).map(|key| tray.open[key].most_usd).sum::<f64>()
        };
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
            let Some(&number) = active.line_numbers.get(&series) else { continue };
            let line = &planned.lines[number];
            let (speaker, most_context, obstacle) = seats
                .entry(number)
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
                let turn = Turn { is_timed: question.timed_in.is_some(), number: desk.asked };
                tray.waiting.insert(turn, key);
                let needs = needs(&question, *most_context);
                let price = planned.subject(line).variant.price;
                let most_usd = price.map_or(0.0, |price| question.most_usd(price));
                Open { turn, question: Arc::new(question), needs, most_usd, askers: Vec::new() }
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
        let (left_usd, now) = (self.budget_left(grant.sweep), self.now());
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
            open.needs.context <= loaded.context
                && Answering { context: loaded.context, ..open.needs } == loaded
        };
        // After a restart nobody knows who holds what, so each lane keeps to a stretch of its own.
        let lane = grant
            .tasks
            .iter()
            .find_map(|test| if let Test::Answering(lane) = test { Some(*lane) } else { None });
        let skipped = tray.waiting.len() * (lane.unwrap_or(0) as usize % lanes) / lanes;
        let keys = tray.waiting.values();
        let in_turn = keys.clone().skip(skipped).chain(keys.take(skipped)).map(|key| (*key, &tray.open[key]));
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
        tray.hold(lease, &page, now);
        page.iter().map(|key| tray.open[key].question.clone()).collect()
    }

    /// The first answer to a question stands, so that a late or repeated one changes nothing. A failure never takes
    /// the place of a reply in the store.
    pub(crate) fn take_answers(
        &mut self,
        lease: &Lease,
        speaker: Digest,
        answers: Vec<Answer>,
    ) -> Result<(), Status> {
        let (mut fresh, mut own) = (Vec::new(), Vec::new());
        for answer in answers {
            let active = self.sweeps.get(&lease.sweep);
            let line = active.and_then(|active| Some((&active.planned, active.line(&lease.series)?)));
            let stands = |stored: &Answer| {
                stored.id == answer.id || line.is_none_or(|(planned, line)| planned.counts(line, stored))
            };
            match self.store.answer_to(speaker, answer.question).map_err(store_failure)? {
                Some(stored) if stands(&stored) => own.push(stored),
                Some(stored) if stored.reply.is_ok() && answer.reply.is_err() => own.push(answer),
                _ => {
                    // Each has a frame of its own, since reading one parses all of its frame.
                    let answer = Answer { at: Timestamp::now(), ..answer };
                    self.record(vec![Record::Answers {
                        speaker,
                        sweep: lease.sweep,
                        answers: vec![answer.clone()],
                    }])?;
                    self.counters.samples += 1;
                    fresh.push(answer);
                }
            }
        }
        let (replies, now) = (fresh.iter().filter(|answer| answer.reply.is_ok()).count(), self.now());
        if let Some(active) = self.sweeps.get_mut(&lease.sweep).filter(|_| replies > 0) {
            active.note_recovery(&lease.series);
            let tray = active.lasting.desk.trays.get_mut(&lease.series);
            tray.into_iter().for_each(|tray| tray.note_pace(lease.id, replies, now));
        }
        let mut settled = BTreeSet::new();
        for (&sweep, active) in &mut self.sweeps {
            let own = if sweep == lease.sweep { &own[..] } else { &[] };
            for (series, tray) in
                active.lasting.desk.trays.iter_mut().filter(|(_, tray)| tray.speaker == Some(speaker))
            {
                fresh.iter().chain(own).for_each(|answer| tray.settle(answer));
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_question_takes_the_time_that_its_machine_was_seen_to_need() {
        let (mut tray, at) = (Tray::default(), Time::from_secs);
        let (eight_slots, one_slot) = (LeaseId::generate(), LeaseId::generate());
        tray.hold(eight_slots, &[], at(100));
        tray.note_pace(eight_slots, 8, at(104));
        assert_eq!(tray.pace, (8, at(4)));
        tray.hold(one_slot, &[], at(200));
        tray.note_pace(one_slot, 1, at(204));
        assert_eq!(tray.pace, (9, at(8)));
    }
}
