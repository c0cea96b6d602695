//! How each record changes what is known. Live writes and replays both come through here.

use crate::answers::attachment_key;
use crate::book::Book;
use crate::entries::{Closed, Head, Member, Pace, ScheduleEntry, SeriesState, SweepEntry, Unfinished};
use crate::index::{Index, Table};
use crate::{Error, read_frame};
use jiff::Timestamp;
use llmfleet_analysis::results::SpeedResult;
use llmfleet_analysis::speed::summarize;
use llmfleet_analysis::status::JobEntry;
use llmfleet_analysis::tasks::{TaskResult, TaskSummary};
use llmfleet_common::{
    Digest, Ending, Evidence, Invitation, JobOutcome, Lease, LeaseId, MachineId, Pass, Record, Round,
    RoundId, Sample, Series, Sha256, Speaker, Subject, SweepId, SweepRequest, Test,
};
use llmfleet_journal::Journal;
use std::collections::HashMap;

/// Up to this many samples, deriving a summary costs less than keeping it in the index.
const SHORT_ROUND: usize = 16;

pub(crate) struct State {
    pub index: Index,
    pub members: Table<MachineId, Member>,
    pub invitations: Table<Sha256, Invitation>,
    pub passes: Table<MachineId, Pass>,
    pub schedules: Table<String, ScheduleEntry>,
    pub sweeps: Table<SweepId, SweepEntry>,
    /// Each variant as it was last pinned.
    pub subjects: Table<String, Subject>,
    /// Each with the tests that it may still report on.
    pub leases: Table<LeaseId, Lease>,
    /// The ids of those leases.
    leases_of: HashMap<Series, Vec<LeaseId>>,
    /// The first samples of open rounds, so that closing a short one reads nothing.
    recent: HashMap<RoundId, Vec<Sample>>,
    pub series: Table<Series, SeriesState>,
    pub unfinished: Table<RoundId, Unfinished>,
    /// The latest of each profile.
    pub paces: Table<String, Pace>,
    pub book: Book,
    /// Each with the time of its last answer.
    pub speakers: Table<Digest, (Speaker, Option<Timestamp>)>,
    /// Of the round that is closed next, in the same frame.
    evidence: Option<(RoundId, Box<Evidence>)>,
}

pub(crate) fn result_key(round: RoundId) -> Vec<u8> {
    [b"r".as_slice(), round.as_bytes()].concat()
}

pub(crate) fn jobs_prefix(sweep: SweepId) -> Vec<u8> {
    [b"j".as_slice(), sweep.as_bytes()].concat()
}

impl State {
    pub(crate) fn load(index: Index) -> Result<Self, Error> {
        let leases: Table<LeaseId, Lease> = index.load(b'l')?;
        let mut leases_of: HashMap<_, Vec<_>> = HashMap::new();
        leases.values().for_each(|lease| leases_of.entry(lease.series.clone()).or_default().push(lease.id));
        Ok(Self {
            members: index.load(b'm')?,
            invitations: index.load(b'i')?,
            passes: index.load(b'k')?,
            schedules: index.load(b'n')?,
            sweeps: index.load(b's')?,
            subjects: index.load(b'v')?,
            leases,
            leases_of,
            recent: HashMap::new(),
            series: index.load(b'c')?,
            unfinished: index.load(b'u')?,
            paces: index.load(b'p')?,
            speakers: index.load(b'e')?,
            evidence: None,
            book: Book::load(&index)?,
            index,
        })
    }

    pub(crate) fn save(&mut self) {
        self.index.save(&mut self.members);
        self.index.save(&mut self.invitations);
        self.index.save(&mut self.passes);
        self.index.save(&mut self.schedules);
        self.index.save(&mut self.sweeps);
        self.index.save(&mut self.subjects);
        self.index.save(&mut self.leases);
        self.index.save(&mut self.series);
        self.index.save(&mut self.unfinished);
        self.index.save(&mut self.paces);
        self.book.save(&mut self.index);
        self.index.save(&mut self.speakers);
    }

    /// `frame` is the position in `journal` of the frame that holds the record.
    pub(crate) fn apply(&mut self, journal: &Journal, frame: u64, record: Record) -> Result<(), Error> {
        match record {
            Record::Machine(machine) => {
                let drained = self.members.get(&machine.id).is_some_and(|member| member.drained);
                self.members.insert(machine.id, Member { machine: *machine, drained, left_at: None });
            }
            Record::MachineLeft { machine, at } => {
                self.members.change(&machine, |member| member.left_at = Some(at))
            }
            Record::MachineDrained { machine, drained } => {
                self.members.change(&machine, |member| member.drained = drained);
            }
            Record::MachineRemoved { machine } => {
                self.members.remove(&machine);
                self.passes.change(&machine, |pass| pass.is_revoked = true);
            }
            Record::Invitation(invitation) => self.invitations.insert(invitation.id.clone(), invitation),
            Record::Pass(pass) => self.passes.insert(pass.machine, pass),
            Record::Scheduled { name, request } => {
                self.schedules
                    .insert(name, ScheduleEntry { last_turn: request.started_at, request: *request });
            }
            Record::Unscheduled { name } => drop(self.schedules.remove(&name)),
            Record::TurnTaken { name, due } => self.schedules.change(&name, |entry| entry.last_turn = due),
            Record::SweepTold { sweep } => self.sweeps.change(&sweep, |entry| entry.is_untold = false),
            Record::SweepStarted(request) => self.start_sweep(*request, frame),
            Record::SweepEnded { sweep, at, end, tally, .. } => {
                if let Some(entry) = self.sweeps.edit(&sweep) {
                    (entry.ended, entry.end_frame) = (Some((at, end, tally)), Some(frame));
                }
            }
            Record::Leased(lease) => self.lease(*lease),
            Record::JobEnded { lease, at, outcome } => self.end_job(lease, at, outcome),
            Record::RoundOpened(round) => self.open_round(*round, frame),
            Record::Sample(sample) => {
                if let Some(unfinished) = self.unfinished.edit(&sample.round) {
                    if let Some(cost) = unfinished.round.price.and_then(|price| price.of(sample.run.usage()))
                    {
                        self.sweeps.change(&unfinished.round.sweep, |entry| entry.spent_usd += cost);
                    }
                    unfinished.runs += 1;
                    unfinished.frames.push(frame);
                    unfinished.frames.dedup();
                    if unfinished.runs as usize <= SHORT_ROUND {
                        self.recent.entry(sample.round).or_default().push(*sample);
                    }
                }
            }
            Record::Evidence { round, evidence } => self.evidence = Some((round, evidence)),
            Record::Attachment(attachment) => self.index.put(attachment_key(&attachment.id()), &frame),
            Record::Speaker(speaker) => {
                let last_answered = self.speakers.get(&speaker.id).and_then(|(_, at)| *at);
                self.speakers.insert(speaker.id, (*speaker, last_answered));
            }
            Record::Answers { speaker, sweep, answers } => self.add_answers(speaker, sweep, &answers, frame),
            Record::RoundClosed { round, at, ending } => self.close_round(journal, round, at, ending)?,
            Record::Staged { .. } | Record::Imported { .. } | Record::Withdrawn { .. } | Record::Restored { .. } => {}
        }
        Ok(())
    }

    fn start_sweep(&mut self, request: SweepRequest, frame: u64) {
        let SweepRequest { id, started_at, plan, subjects, here, .. } = request;
        let here = here.map(|machine| machine.name);
        self.sweeps.insert(
            id,
            SweepEntry {
                name: plan.name,
                started_at,
                here,
                ended: None,
                is_untold: plan.webhook.is_some(),
                spent_usd: 0.0,
                end_frame: None,
                frame,
            },
        );
        for subject in subjects.into_iter().filter(|subject| subject.weights().is_some()) {
            self.subjects.insert(subject.variant.key.clone(), subject);
        }
    }

    fn lease(&mut self, lease: Lease) {
        for earlier in self.withdraw(&lease.series, &lease.tests) {
            // A fleet's agent may still report that this job killed it. A command's is gone for good.
            if self.leases[&earlier].tests.is_empty() && self.leases[&earlier].worker.sweep.is_some() {
                self.remove_lease(earlier);
            }
        }
        self.leases_of.entry(lease.series.clone()).or_default().push(lease.id);
        self.leases.insert(lease.id, lease);
    }

    fn remove_lease(&mut self, id: LeaseId) -> Option<Lease> {
        let lease = self.leases.remove(&id)?;
        let siblings = self.leases_of.get_mut(&lease.series)?;
        siblings.retain(|sibling| *sibling != id);
        if siblings.is_empty() {
            self.leases_of.remove(&lease.series);
        }
        Some(lease)
    }

    /// Takes the tests from every lease of the series, and returns those that had any of them.
    fn withdraw(&mut self, series: &Series, tests: &[Test]) -> Vec<LeaseId> {
        let overlaps = |id: &LeaseId| self.leases[id].tests.iter().any(|test| tests.contains(test));
        let holders: Vec<_> =
            self.leases_of.get(series).into_iter().flatten().copied().filter(overlaps).collect();
        for holder in &holders {
            if let Some(lease) = self.leases.edit(holder) {
                lease.tests.retain(|test| !tests.contains(test));
            }
        }
        holders
    }

    fn end_job(&mut self, id: LeaseId, ended_at: Timestamp, outcome: JobOutcome) {
        let Some(Lease { sweep, worker, series, at: started_at, .. }) = self.remove_lease(id) else {
            return;
        };
        let here = self.sweeps.get(&sweep).and_then(|entry| entry.here.clone());
        let member = || Some(self.members.get(&worker.machine)?.machine.name.clone());
        let machine = here.or_else(member).unwrap_or_else(|| worker.machine.to_string());
        let entry = (worker, JobEntry { series, machine, started_at, ended_at, outcome });
        self.index.put([jobs_prefix(sweep), id.as_bytes().into()].concat(), &entry);
    }

    /// A cell has one open round at most: an earlier one stays in the journal, and counts for nothing.
    fn open_round(&mut self, round: Round, frame: u64) {
        let cell = self.series.edit_or_default(round.cell.series()).cell_mut(round.cell.test);
        if let Some(abandoned) = cell.open.replace(round.id) {
            self.unfinished.remove(&abandoned);
            self.recent.remove(&abandoned);
        }
        self.unfinished.insert(round.id, Unfinished { round, runs: 0, frames: vec![frame] });
    }

    fn close_round(
        &mut self,
        journal: &Journal,
        id: RoundId,
        at: Timestamp,
        ending: Ending,
    ) -> Result<(), Error> {
        let Some(Unfinished { round, frames, runs }) = self.unfinished.remove(&id) else { return Ok(()) };
        let at_hand = self.recent.remove(&id).filter(|samples| samples.len() == runs as usize);
        let evidence = self.evidence.take().filter(|(round, _)| *round == id).map(|(_, evidence)| evidence);
        let (head, summary, task) = if round.cell.test.scenario().is_some() {
            let samples = match at_hand {
                Some(samples) if ending == Ending::Completed => samples,
                _ => counted_samples(journal, id, &frames, &ending)?,
            };
            let summary = summarize(&round, &samples);
            let result = SpeedResult { summary, round: round.clone(), ending: ending.clone(), closed_at: at };
            self.book.add_speed(&mut self.index, &result);
            (head_of_speed(&result), (samples.len() > SHORT_ROUND).then_some(result.summary), None)
        } else {
            // A suite's answers were paid for one by one.
            let unpaid = evidence.as_ref().filter(|_| !matches!(round.cell.test, Test::Suite(_)));
            if let Some(cost) =
                unpaid.zip(round.price).and_then(|(evidence, price)| price.of(evidence.usage()))
            {
                self.sweeps.change(&round.sweep, |entry| entry.spent_usd += cost);
            }
            let summary = evidence.and_then(|evidence| TaskSummary::of(&round, &evidence));
            let result = TaskResult { round: round.clone(), ending: ending.clone(), closed_at: at, summary };
            self.book.add_task(&mut self.index, &result);
            let has_gaps = result.quality().is_some_and(|quality| quality.has_gaps());
            (Head { has_gaps, ..head_of(&round, at, result.standing()) }, None, Some(Box::new(result)))
        };
        if let (Some(machine), Some(pace)) = (&round.stamp.machine, head.pace) {
            self.paces.insert(machine.profile.clone(), pace);
        }
        let series = round.cell.series();
        self.withdraw(&series, &[round.cell.test]);
        let cell = self.series.edit_or_default(series).cell_mut(round.cell.test);
        let previous = cell.problem.as_ref().or(cell.usable.as_ref()).map(|head| head.round);
        cell.open = None;
        if ending == Ending::Completed {
            (cell.usable, cell.problem) = (Some(head), None);
        } else {
            cell.problem = Some(head);
        }
        self.index.put(result_key(id), &Closed { frames, ending, at, summary, task, previous });
        Ok(())
    }
}

/// The runs of a round that did not complete give no figure.
pub(crate) fn counted_samples(
    journal: &Journal,
    round: RoundId,
    frames: &[u64],
    ending: &Ending,
) -> Result<Vec<Sample>, Error> {
    if *ending == Ending::Completed { read_samples(journal, round, frames) } else { Ok(Vec::new()) }
}

pub(crate) fn read_samples(journal: &Journal, round: RoundId, frames: &[u64]) -> Result<Vec<Sample>, Error> {
    let mut samples = Vec::new();
    for &frame in frames {
        samples.extend(read_frame(journal, frame)?.into_iter().filter_map(|record| match record {
            Record::Sample(sample) if sample.round == round => Some(*sample),
            _ => None,
        }));
    }
    Ok(samples)
}

fn head_of_speed(result: &SpeedResult) -> Head {
    let SpeedResult { round, summary, .. } = result;
    let seconds = |ms: f64| (ms / 1e3) as f32;
    let figures = round.cell.test.scenario().zip(summary.ttft_ms.zip(summary.tpot_ms));
    let pace = figures.map(|(scenario, (first_token, token))| Pace {
        n_prompt: scenario.n_prompt,
        first_token_seconds: seconds(first_token.median),
        token_seconds: seconds(token.median),
        load_seconds: round.load_ms.map_or(0.0, seconds),
        weight_bytes: round.weight_bytes,
    });
    Head { runs: summary.runs, pace, ..head_of(round, result.closed_at, result.standing()) }
}

fn head_of(round: &Round, closed_at: Timestamp, standing: llmfleet_analysis::coverage::Standing) -> Head {
    Head {
        round: round.id,
        sweep: round.sweep,
        machine: round.stamp.machine.as_ref().map(|machine| machine.id),
        basis: round.stamp.basis.clone(),
        closed_at,
        runs: 0,
        has_gaps: false,
        standing,
        pace: None,
    }
}
