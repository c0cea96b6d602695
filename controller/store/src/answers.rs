//! Answers and attachments, which are found by their content. The index holds the frame of each.

use crate::state::State;
use crate::{Error, Store, read_frame};
use jiff::Timestamp;
use llmfleet_common::{Answer, Attachment, Digest, Record, SampleId, Sha256, Speaker, SweepId};

pub(crate) fn attachment_key(id: &Sha256) -> Vec<u8> {
    [b"t", id.as_str().as_bytes()].concat()
}

fn question_key(speaker: Digest, question: Digest) -> Vec<u8> {
    [b"q".as_slice(), speaker.as_bytes(), question.as_bytes()].concat()
}

fn answer_key(id: SampleId) -> Vec<u8> {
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
}

impl Store {
    pub fn speaker(&self, id: Digest) -> Option<&Speaker> {
        self.state.speakers.get(&id).map(|(speaker, _)| speaker)
    }

    pub fn last_answered(&self, speaker: Digest) -> Option<Timestamp> {
        self.state.speakers.get(&speaker)?.1
    }

    /// The speaker's newest.
    pub fn answer_to(&self, speaker: Digest, question: Digest) -> Result<Option<Answer>, Error> {
        self.find_answer(&question_key(speaker, question), |answer| answer.question == question)
    }

    pub fn answer(&self, id: SampleId) -> Result<Option<Answer>, Error> {
        self.find_answer(&answer_key(id), |answer| answer.id == id)
    }

    pub fn has_attachment(&self, id: &Sha256) -> Result<bool, Error> {
        Ok(self.state.index.get::<u64>(&attachment_key(id))?.is_some())
    }

    pub fn attachment(&self, id: &Sha256) -> Result<Option<Attachment>, Error> {
        Ok(self.records_at(&attachment_key(id))?.into_iter().find_map(|record| match record {
            Record::Attachment(attachment) if attachment.id() == *id => Some(attachment),
            _ => None,
        }))
    }

    fn find_answer(&self, key: &[u8], is_wanted: impl Fn(&Answer) -> bool) -> Result<Option<Answer>, Error> {
        Ok(self.records_at(key)?.into_iter().find_map(|record| match record {
            Record::Answers { answers, .. } => answers.into_iter().find(&is_wanted),
            _ => None,
        }))
    }

    fn records_at(&self, key: &[u8]) -> Result<Vec<Record>, Error> {
        self.state.index.get(key)?.map_or(Ok(Vec::new()), |frame| read_frame(&self.journal, frame))
    }
}
