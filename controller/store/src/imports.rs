//! Taking in others' results. Each is staged in a frame of its own, so that reading one stays cheap, and a
//! last record makes them all count.

use crate::answers::{answer_key, attachment_key};
use crate::entries::Closed;
use crate::overlap::News;
use crate::rounds::Found;
use crate::state::{State, result_key};
use crate::{Error, Store, read_frame};
use jiff::Timestamp;
use llmfleet_common::{
    Cell, Import, ImportId, Imported, Intake, Parcel, Record, Round, RoundId, WholeResult,
};
use llmfleet_journal::Journal;
use std::collections::{BTreeMap, BTreeSet};

/// Finding one answer reads its whole frame.
const ANSWERS_A_FRAME: usize = 16;

/// Its value lists the results that hold the origin.
fn origin_key(origin: &[u8; 16]) -> Vec<u8> {
    [b"O".as_slice(), origin].concat()
}

impl Store {
    pub fn imports(&self) -> &BTreeMap<ImportId, Import> {
        &self.state.imports
    }

    /// Appends what is new. A result that is not marked as imported is left out.
    pub fn stage(
        &mut self,
        upload: ImportId,
        import: ImportId,
        parcels: Vec<Parcel>,
    ) -> Result<Intake, Error> {
        let (mut intake, now) = (Intake::default(), Timestamp::now());
        for parcel in parcels {
            let mut frames = Vec::new();
            match parcel {
                Parcel::Result(result) => match self.news_of(*result, import)? {
                    News::Known => intake.known += 1,
                    News::Withdrawn => intake.withdrawn += 1,
                    News::Result(new) => {
                        let is_first = new.round.imported.iter().all(|one| one.replaces.is_empty());
                        *if is_first { &mut intake.added } else { &mut intake.updated } += 1;
                        frames.push(records_of(*new, now));
                    }
                },
                Parcel::Attachment(attachment) if self.has_attachment(&attachment.id())? => {}
                Parcel::Attachment(attachment) => frames.push(vec![Record::Attachment(attachment)]),
                Parcel::Answers { speaker, sweep, answers } => {
                    let mut fresh = Vec::new();
                    for mut answer in answers {
                        answer.at = answer.at.min(now);
                        if self.state.index.get::<u64>(&answer_key(answer.id))?.is_none() {
                            fresh.push(answer);
                        }
                    }
                    let id = speaker.id;
                    frames.extend((!fresh.is_empty()).then(|| vec![Record::Speaker(speaker)]));
                    let record =
                        |some: &[_]| vec![Record::Answers { speaker: id, sweep, answers: some.into() }];
                    frames.extend(fresh.chunks(ANSWERS_A_FRAME).map(record));
                }
            }
            for records in frames {
                self.append([Record::Staged { upload, import }].into_iter().chain(records).collect())?;
            }
        }
        Ok(intake)
    }

    /// An upload that brought nothing new leaves no trace.
    pub fn commit(&mut self, upload: ImportId, import: Import) -> Result<(), Error> {
        let is_staged = self.state.staged.contains_key(&upload);
        self.append(is_staged.then_some(Record::Imported { upload, import }).into_iter().collect())
    }
}

fn records_of(
    WholeResult { round, closed_at, ending, samples, evidence }: WholeResult,
    now: Timestamp,
) -> Vec<Record> {
    // A result that can cover a cell must not stay newer than those which are measured after it.
    let at = if round.imported.as_ref().is_some_and(Imported::is_like_ours) {
        closed_at.min(now)
    } else {
        closed_at
    };
    let id = round.id;
    let mut records = vec![Record::RoundOpened(Box::new(round))];
    records.extend(samples.into_iter().map(|sample| Record::Sample(Box::new(sample))));
    records.extend(evidence.map(|evidence| Record::Evidence { round: id, evidence: Box::new(evidence) }));
    records.push(Record::RoundClosed { round: id, at, ending });
    records
}

impl State {
    /// The results that hold the origin, which may be the id of a result itself.
    pub(crate) fn holders(&self, origin: RoundId) -> Result<Vec<(RoundId, Closed)>, Error> {
        let listed: Vec<RoundId> = self.index.get(&origin_key(origin.as_bytes()))?.unwrap_or_default();
        let found =
            listed.into_iter().chain([origin]).map(|id| Ok(self.find_closed(id)?.map(|closed| (id, closed))));
        found.filter_map(Result::transpose).collect()
    }

    pub(crate) fn commit(
        &mut self,
        journal: &Journal,
        upload: ImportId,
        import: Import,
    ) -> Result<(), Error> {
        let (mut cells, mut results) = (BTreeSet::new(), 0);
        for frame in self.staged.remove(&upload).unwrap_or_default() {
            let (mut round, mut samples, mut evidence) = (None, Vec::new(), None);
            for record in read_frame(journal, frame)? {
                match record {
                    Record::Attachment(attachment) => {
                        self.index.put(attachment_key(&attachment.id()), &frame)
                    }
                    Record::Speaker(speaker) if !self.speakers.contains_key(&speaker.id) => {
                        self.speakers.insert(speaker.id, (*speaker, None));
                    }
                    Record::Answers { speaker, answers, .. } => {
                        self.take_in_answers(journal, speaker, &answers, frame)?;
                    }
                    Record::RoundOpened(opened) if self.find_closed(opened.id)?.is_none() => {
                        round = Some(*opened)
                    }
                    Record::Sample(sample) => samples.push(*sample),
                    Record::Evidence { evidence: whole, .. } => evidence = Some(*whole),
                    Record::RoundClosed { at, ending, .. } => {
                        let Some(round) = round.take() else { continue };
                        let (samples, evidence) = (std::mem::take(&mut samples), evidence.take());
                        let whole = WholeResult { round, closed_at: at, ending, samples, evidence };
                        let (found, closed) = self.derive(whole, vec![frame]);
                        cells.extend(self.take_in(&found, closed)?);
                        results += 1;
                    }
                    _ => {}
                }
            }
        }
        results += self.imports.get(&import.id).map_or(0, |earlier| earlier.results);
        self.imports.insert(import.id, Import { results, ..import });
        self.settle(cells)
    }

    /// Returns the cells to settle.
    fn take_in(&mut self, found: &Found, mut closed: Closed) -> Result<BTreeSet<Cell>, Error> {
        let Round { id, cell, imported, .. } = found.round();
        for origin in imported.iter().flat_map(|imported| &imported.origins) {
            let key = origin_key(origin.as_bytes());
            let holders: Vec<RoundId> = self.index.get(&key)?.unwrap_or_default();
            self.index.put(key, &[&holders[..], &[*id]].concat());
        }
        closed.previous = self.series.edit_or_default(cell.series()).cell_mut(cell.test).last.replace(*id);
        self.index.put(result_key(*id), &closed);
        let replaced = imported.as_ref().map_or(&[][..], |imported| &imported.replaces);
        let mut cells = self.revise(replaced, |state| {
            replaced.iter().try_for_each(|&earlier| {
                let mut closed = state.closed(earlier)?;
                closed.outside.iter_mut().for_each(|outside| outside.replaced_by.push(*id));
                state.index.put(result_key(earlier), &closed);
                Ok(())
            })
        })?;
        self.enter(found);
        cells.insert(cell.clone());
        Ok(cells)
    }
}
