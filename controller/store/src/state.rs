//! How each record changes what is known. Live writes and replays both come through here.

use crate::Error;
use crate::answers::attachment_key;
use crate::book::Book;
use crate::entries::{Member, Pace, ScheduleEntry, SeriesState, SweepEntry, Unfinished, WithdrawalEntry};
use crate::index::{Index, Table};
use crate::rounds::SHORT_ROUND;
use jiff::Timestamp;
use llmfleet_analysis::status::JobEntry;
use llmfleet_common::{
    Bout, BoutId, Digest, Evidence, Import, ImportId, Invitation, JobOutcome, Lease, LeaseId, MachineId,
    PageSchedule, Pass, Record, RoundId, Sample, Series, Sha256, Speaker, Subject, SweepId, SweepRequest,
    Test, WithdrawalId,
};
use llmfleet_journal::Journal;
use std::collections::{BTreeMap, HashMap};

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
    /// The last [`Record::Spent`] of each task of those leases.
    spent: Table<LeaseId, BTreeMap<RoundId, f64>>,
    /// The first samples of open rounds, so that closing a short one reads nothing.
    pub recent: HashMap<RoundId, Vec<Sample>>,
    pub series: Table<Series, SeriesState>,
    pub unfinished: Table<RoundId, Unfinished>,
    /// The latest of each profile.
    pub paces: Table<String, Pace>,
    pub book: Book,
    /// Each with the time of its last answer.
    pub speakers: Table<Digest, (Speaker, Option<Timestamp>)>,
    /// Of the round that is closed next, in the same frame.
    pub evidence: Option<(RoundId, Box<Evidence>)>,
    /// The frames of each upload that has not been committed.
    pub staged: Table<ImportId, Vec<u64>>,
    pub imports: Table<ImportId, Import>,
    /// Those in force.
    pub withdrawals: Table<WithdrawalId, WithdrawalEntry>,
    pub bouts: Table<BoutId, Bout>,
    pub page_schedules: Table<String, PageSchedule>,
    pub latest_close: Option<Timestamp>,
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
        let mut state = Self {
            members: index.load(b'm')?,
            invitations: index.load(b'i')?,
            passes: index.load(b'k')?,
            schedules: index.load(b'n')?,
            sweeps: index.load(b's')?,
            subjects: index.load(b'v')?,
            leases,
            leases_of,
            spent: index.load(b'$')?,
            recent: HashMap::new(),
            series: index.load(b'c')?,
            unfinished: index.load(b'u')?,
            paces: index.load(b'p')?,
            speakers: index.load(b'e')?,
            evidence: None,
            staged: index.load(b'S')?,
            imports: index.load(b'I')?,
            withdrawals: index.load(b'W')?,
            bouts: index.load(b'A')?,
            page_schedules: index.load(b'B')?,
            latest_close: None,
            book: Book::load(&index)?,
            index,
        };
        state.find_latest_close();
        Ok(state)
    }

    pub(crate) fn save(&mut self) {
        self.index.save(&mut self.members);
        self.index.save(&mut self.invitations);
        self.index.save(&mut self.passes);
        self.index.save(&mut self.schedules);
        self.index.save(&mut self.sweeps);
        self.index.save(&mut self.subjects);
        self.index.save(&mut self.leases);
        self.index.save(&mut self.spent);
        self.index.save(&mut self.series);
        self.index.save(&mut self.unfinished);
        self.index.save(&mut self.paces);
        self.book.save(&mut self.index);
        self.index.save(&mut self.speakers);
        self.index.save(&mut self.staged);
        self.index.save(&mut self.imports);
        self.index.save(&mut self.withdrawals);
        self.index.save(&mut self.bouts);
        self.index.save(&mut self.page_schedules);
    }

    /// `frame` is the position in `journal` of the frame that holds the records.
    pub(crate) fn apply(&mut self, journal: &Journal, frame: u64, records: Vec<Record>) -> Result<(), Error> {
        let now = if matches!(records.first(), Some(Record::Staged { .. })) { 1 } else { records.len() };
        records.into_iter().take(now).try_for_each(|record| self.apply_one(journal, frame, record))
    }

    fn apply_one(&mut self, journal: &Journal, frame: u64, record: Record) -> Result<(), Error> {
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
            Record::Spent { lease, round, usd } => self.charge(lease, round, usd),
            Record::RoundOpened(round) => self.open_round(*round, frame),
            Record::Sample(sample) => {
                if let Some(unfinished) = self.unfinished.edit(&sample.round) {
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
            Record::Staged { upload, .. } => self.staged.edit_or_default(upload).push(frame),
            Record::Imported { upload, import } => self.commit(journal, upload, import)?,
            Record::Withdrawn { withdrawal, rounds } => self.exclude(*withdrawal, &rounds, frame)?,
            Record::Restored { withdrawal, .. } => self.restore(journal, withdrawal)?,
            Record::Arena(change) => self.change_arena(change),
        }
        Ok(())
    }

    fn start_sweep(&mut self, request: SweepRequest, frame: u64) {
        let SweepRequest { id, started_at, plan, subjects, here, .. } = request;
        let here = here.map(|machine| machine.name);
        self.sweeps.insert(
            id,
            SweepEntry {
                is_arena: plan.is_arena(),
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
        for earlier in self.take_from_leases(&lease.series, &lease.tests) {
            // A fleet's agent may still report that this job killed it. A command's is gone for good.
            if self.leases[&earlier].tests.is_empty() && self.leases[&earlier].worker.sweep.is_some() {
                self.remove_lease(earlier);
            }
        }
        self.leases_of.entry(lease.series.clone()).or_default().push(lease.id);
        self.leases.insert(lease.id, lease);
    }

    fn charge(&mut self, id: LeaseId, round: RoundId, usd: f64) {
        let Some(lease) = self.leases.get(&id) else { return };
        let before = self.spent.edit_or_default(id).insert(round, usd).unwrap_or(0.0);
        self.sweeps.change(&lease.sweep, |entry| entry.spent_usd += usd - before);
    }

    fn remove_lease(&mut self, id: LeaseId) -> Option<Lease> {
        let lease = self.leases.remove(&id)?;
        if self.spent.contains_key(&id) {
            self.spent.remove(&id);
        }
        let siblings = self.leases_of.get_mut(&lease.series)?;
        siblings.retain(|sibling| *sibling != id);
        if siblings.is_empty() {
            self.leases_of.remove(&lease.series);
        }
        Some(lease)
    }

    /// Takes the tests from every lease of the series, and returns those that had any of them.
    pub(crate) fn take_from_leases(&mut self, series: &Series, tests: &[Test]) -> Vec<LeaseId> {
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
}
