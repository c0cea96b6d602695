//! Answers and attachments, which are found by their content. The index holds the frame of each.

use crate::state::State;
use crate::withdrawals::is_work_of;
use crate::{Error, Store, read_frame};
use jiff::Timestamp;
use llmfleet_common::{
    Answer, Attachment, Digest, Excluded, ImportId, Record, SampleId, Sha256, Speaker, SweepId,
};
use llmfleet_journal::Journal;
use std::collections::HashMap;

pub(crate) fn attachment_key(id: &Sha256) -> Vec<u8> {
    [b"t", id.as_str().as_bytes()].concat()
}

fn question_key(speaker: Digest, question: Digest) -> Vec<u8> {
    [b"q".as_slice(), speaker.as_bytes(), question.as_bytes()].concat()
}

pub(crate) fn answer_key(id: SampleId) -> Vec<u8> {
    [b"a".as_slice(), id.as_bytes()].concat()
}

impl State {
    pub(crate) fn add_answers(&mut self, speaker: Digest, sweep: SweepId, answers: &[Answer], frame: u64) {
        for answer in answers {
            self.index.put(question_key(speaker, answer.question), &frame);
            self.index.put(answer_key(answer.id), &frame);
            self.speakers.change(&speaker, |(_, last_answered)| *last_answered = Some(answer.at));
            if let Some(cost) = answer.cost_usd {
                self.sweeps.change(&sweep, |entry| entry.spent_usd += cost);
            }
        }
    }

    /// Another fleet's answer takes the place of an older one only.
    pub(crate) fn take_in_answers(
        &mut self,
        journal: &Journal,
        speaker: Digest,
        answers: &[Answer],
        frame: u64,
    ) -> Result<(), Error> {
        for answer in answers {
            if self.answer_to(journal, speaker, answer.question)?.is_none_or(|known| known.at < answer.at) {
                self.index.put(question_key(speaker, answer.question), &frame);
            }
            self.index.put(answer_key(answer.id), &frame);
            self.speakers.change(&speaker, |(_, last)| *last = (*last).max(Some(answer.at)));
        }
        Ok(())
    }

    fn answer_to(
        &self,
        journal: &Journal,
        speaker: Digest,
        question: Digest,
    ) -> Result<Option<Answer>, Error> {
        let Some(frame) = self.index.get(&question_key(speaker, question))? else { return Ok(None) };
        let batch = Batch::read(journal, frame)?;
        let answer = batch.answers.iter().find(|answer| answer.question == question);
        let is_withdrawn = |answer: &Answer| {
            let mut later = self.withdrawals.values().filter(|entry| entry.frame > frame);
            later.any(|entry| {
                entry.withdrawal.answers.contains(&answer.id) || batch.is_of(answer, &entry.withdrawal.what)
            })
        };
        Ok(answer.filter(|answer| !is_withdrawn(answer)).cloned())
    }
}

/// The answers of one frame.
#[derive(Default)]
pub(crate) struct Batch {
    sweep: Option<SweepId>,
    import: Option<ImportId>,
    pub answers: Vec<Answer>,
}

impl Batch {
    pub(crate) fn read(journal: &Journal, frame: u64) -> Result<Self, Error> {
        let mut batch = Self::default();
        for record in read_frame(journal, frame)? {
            match record {
                Record::Staged { import, .. } => batch.import = Some(import),
                Record::Answers { sweep, answers, .. } => {
                    batch.sweep = Some(sweep);
                    batch.answers.extend(answers);
                }
                _ => {}
            }
        }
        Ok(batch)
    }

    pub(crate) fn is_of(&self, answer: &Answer, excluded: &Excluded) -> bool {
        match excluded {
            Excluded::Import(import) => self.import == Some(*import),
            _ => is_work_of(excluded, self.sweep, answer.machine, answer.at),
        }
    }
}

impl Store {
    pub fn speaker(&self, id: Digest) -> Option<&Speaker> {
        self.state.speakers.get(&id).map(|(speaker, _)| speaker)
    }

    pub fn last_answered(&self, speaker: Digest) -> Option<Timestamp> {
        self.state.speakers.get(&speaker)?.1
    }

    /// The speaker's newest, unless that is withdrawn.
    pub fn answer_to(&self, speaker: Digest, question: Digest) -> Result<Option<Answer>, Error> {
        self.state.answer_to(&self.journal, speaker, question)
    }

    pub fn answer(&self, id: SampleId) -> Result<Option<Answer>, Error> {
        Ok(self.answers(&[id])?.pop().flatten())
    }

    /// One for each id. A frame is read once, however many of them it holds.
    pub fn answers(&self, ids: &[SampleId]) -> Result<Vec<Option<Answer>>, Error> {
        let mut read = HashMap::new();
        for id in ids {
            if !read.contains_key(id)
                && let Some(frame) = self.state.index.get(&answer_key(*id))?
            {
                read.extend(Batch::read(&self.journal, frame)?.answers.into_iter().map(|one| (one.id, one)));
            }
        }
        Ok(ids.iter().map(|id| read.get(id).cloned()).collect())
    }

    pub fn has_attachment(&self, id: &Sha256) -> Result<bool, Error> {
        Ok(self.state.index.get::<u64>(&attachment_key(id))?.is_some())
    }

    pub fn attachment(&self, id: &Sha256) -> Result<Option<Attachment>, Error> {
        let Some(frame) = self.state.index.get(&attachment_key(id))? else { return Ok(None) };
        Ok(read_frame(&self.journal, frame)?.into_iter().find_map(|record| match record {
            Record::Attachment(attachment) if attachment.id() == *id => Some(attachment),
            _ => None,
        }))
    }
}
