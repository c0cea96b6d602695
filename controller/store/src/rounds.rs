//! A round from its opening to its result.

use crate::entries::{Closed, Head, Pace, Unfinished};
use crate::state::{State, result_key};
use crate::{Error, Store, read_frame};
use jiff::Timestamp;
use llmfleet_analysis::results::SpeedResult;
use llmfleet_analysis::speed::{summarize, summarize_reported};
use llmfleet_analysis::tasks::{TaskResult, TaskSummary};
use llmfleet_common::{Ending, Evidence, Record, Round, RoundId, Sample, WholeResult};
use llmfleet_journal::Journal;
use serde::Deserialize;

/// Up to this many samples of an open round stay in memory.
pub(crate) const SHORT_ROUND: usize = 16;

impl Store {
    /// A closed round of the speed matrix.
    pub fn result(&self, id: RoundId) -> Result<SpeedResult, Error> {
        self.state.index.shelved(self.state.closed(id)?.result)
    }

    /// `None` for a round of the speed matrix.
    pub fn task_result(&self, id: RoundId) -> Result<Option<TaskResult>, Error> {
        let closed = self.state.closed(id)?;
        (!closed.is_speed).then(|| self.state.index.shelved(closed.result)).transpose()
    }

    /// The JSON of either, for whoever only passes it on.
    pub fn result_json(&self, id: RoundId) -> Result<Vec<u8>, Error> {
        self.state.index.shelved_json(self.state.closed(id)?.result)
    }

    /// Of a closed round of any kind.
    pub fn round(&self, id: RoundId) -> Result<Round, Error> {
        Ok(self.state.index.shelved::<Either>(self.state.closed(id)?.result)?.round)
    }

    /// A closed round as the journal has it.
    pub fn whole(&self, id: RoundId) -> Result<WholeResult, Error> {
        let Closed { frames, result, is_completed, at, .. } = self.state.closed(id)?;
        let Contents { round, samples, evidence } = Contents::read(&self.journal, id, &frames)?;
        let ending =
            if is_completed { Ending::Completed } else { self.state.index.shelved::<Either>(result)?.ending };
        let round = round.ok_or_else(|| self.state.index.incomplete())?;
        Ok(WholeResult { round, closed_at: at, ending, samples, evidence })
    }

    pub fn evidence(&self, id: RoundId) -> Result<Option<Evidence>, Error> {
        Ok(Contents::read(&self.journal, id, &self.state.closed(id)?.frames[..1])?.evidence)
    }

    pub fn samples(&self, round: RoundId) -> Result<Vec<Sample>, Error> {
        let frames = match self.unfinished(round) {
            Some(unfinished) => &unfinished.frames,
            None => &self.state.closed(round)?.frames,
        };
        Ok(Contents::read(&self.journal, round, frames)?.samples)
    }
}

/// What both kinds of result have.
#[derive(Deserialize)]
struct Either {
    round: Round,
    ending: Ending,
}

pub(crate) enum Found {
    Speed(Box<SpeedResult>),
    Task(Box<TaskResult>),
}

impl Found {
    pub(crate) fn round(&self) -> &Round {
        match self {
            Self::Speed(result) => &result.round,
            Self::Task(result) => &result.round,
        }
    }

    pub(crate) fn head(&self) -> Head {
        let round = self.round();
        let (closed_at, standing, runs, pace, has_gaps) = match self {
            Self::Speed(result) => {
                (result.closed_at, result.standing(), result.summary.runs, pace(result), false)
            }
            Self::Task(result) => {
                let has_gaps = result.has_gaps();
                (result.closed_at, result.standing(), 0, None, has_gaps)
            }
        };
        Head {
            round: round.id,
            sweep: round.sweep,
            machine: round
                .stamp
                .machine
                .as_ref()
                .filter(|_| round.imported.is_none())
                .map(|machine| machine.id),
            basis: round.stamp.basis.clone(),
            closed_at,
            runs,
            has_gaps,
            standing,
            pace,
        }
    }
}

impl State {
    /// A cell has one open round at most: an earlier one stays in the journal, and counts for nothing.
    pub(crate) fn open_round(&mut self, round: Round, frame: u64) {
        let cell = self.series.edit_or_default(round.cell.series()).cell_mut(round.cell.test);
        cell.is_own = true;
        if let Some(abandoned) = cell.open.replace(round.id) {
            self.unfinished.remove(&abandoned);
            self.recent.remove(&abandoned);
        }
        self.unfinished.insert(round.id, Unfinished { round, runs: 0, frames: vec![frame], withdrawals: 0 });
    }

    pub(crate) fn close_round(
        &mut self,
        journal: &Journal,
        id: RoundId,
        at: Timestamp,
        ending: Ending,
    ) -> Result<(), Error> {
        let Some(Unfinished { round, frames, runs, withdrawals }) = self.unfinished.remove(&id) else {
            return Ok(());
        };
        let samples = match self.recent.remove(&id).unwrap_or_default() {
            samples if samples.len() == runs as usize => samples,
            _ => Contents::read(journal, id, &frames)?.samples,
        };
        let evidence = self.evidence.take().filter(|(round, _)| *round == id).map(|(_, evidence)| *evidence);
        let (series, test) = (round.cell.series(), round.cell.test);
        let (found, mut closed) =
            self.derive(WholeResult { round, closed_at: at, ending, samples, evidence }, frames);
        closed.withdrawals = withdrawals;
        self.take_from_leases(&series, &[test]);
        let cell = self.series.edit_or_default(series).cell_mut(test);
        (cell.open, closed.previous) = (None, cell.last.replace(id));
        self.index.put(result_key(id), &closed);
        if withdrawals > 0 {
            return Ok(());
        }
        let head = found.head();
        if let (Some(machine), Some(pace)) = (&found.round().stamp.machine, head.pace) {
            self.paces.insert(machine.profile.clone(), pace);
        }
        let was_latest = cell.close_times().any(|time| Some(time) == self.latest_close);
        if closed.is_completed {
            (cell.usable, cell.problem) = (Some(head), None);
        } else {
            cell.problem = Some(head);
        }
        if Some(at) >= self.latest_close {
            self.latest_close = Some(at);
        } else if was_latest {
            self.find_latest_close();
        }
        self.enter(&found);
        Ok(())
    }

    /// Derives the figures, once: whoever reads them later finds them in the index.
    pub(crate) fn derive(&mut self, whole: WholeResult, frames: Vec<u64>) -> (Found, Closed) {
        let WholeResult { round, closed_at, ending, samples, evidence } = whole;
        if round.cell.test.scenario().is_none() {
            let summary = evidence.and_then(|evidence| TaskSummary::of(&round, &evidence));
            let result = TaskResult { round, ending, closed_at, summary };
            let closed =
                Closed::new(&result.round, frames, self.index.shelve(&result), &result.ending, closed_at);
            return (Found::Task(Box::new(result)), closed);
        }
        let summary = match evidence {
            // The runs of a round that did not complete give no figure.
            _ if ending != Ending::Completed => summarize(&round, &[]),
            Some(Evidence::ReportedSpeed(reported)) => summarize_reported(&round, &reported),
            _ => summarize(&round, &samples),
        };
        let result = SpeedResult { round, ending, closed_at, summary };
        let closed =
            Closed::new(&result.round, frames, self.index.shelve(&result), &result.ending, closed_at);
        (Found::Speed(Box::new(result)), closed)
    }

    pub(crate) fn find_latest_close(&mut self) {
        let cells = self.series.values().flat_map(|series| series.cells());
        self.latest_close = cells.flat_map(|(_, cell)| cell.close_times()).max();
    }

    pub(crate) fn enter(&mut self, found: &Found) {
        match found {
            Found::Speed(result) => self.book.add_speed(&mut self.index, result),
            Found::Task(result) if result.round.cell.test.is_arena() => {}
            Found::Task(result) => self.book.add_task(&mut self.index, result),
        }
    }

    pub(crate) fn find_closed(&self, round: RoundId) -> Result<Option<Closed>, Error> {
        self.index.get(&result_key(round))
    }

    pub(crate) fn closed(&self, round: RoundId) -> Result<Closed, Error> {
        self.find_closed(round)?.ok_or_else(|| self.index.incomplete())
    }

    pub(crate) fn read(&self, id: RoundId) -> Result<Found, Error> {
        let Closed { result, is_speed, .. } = self.closed(id)?;
        if is_speed {
            self.index.shelved(result).map(Found::Speed)
        } else {
            self.index.shelved(result).map(Found::Task)
        }
    }
}

/// What some frames say of one round. Its first frame has the round, and any evidence.
#[derive(Default)]
pub(crate) struct Contents {
    pub round: Option<Round>,
    pub samples: Vec<Sample>,
    pub evidence: Option<Evidence>,
}

impl Contents {
    pub(crate) fn read(journal: &Journal, id: RoundId, frames: &[u64]) -> Result<Self, Error> {
        let mut contents = Self::default();
        for &frame in frames {
            for record in read_frame(journal, frame)? {
                match record {
                    Record::RoundOpened(round) if round.id == id => contents.round = Some(*round),
                    Record::Sample(sample) if sample.round == id => contents.samples.push(*sample),
                    Record::Evidence { round, evidence } if round == id => {
                        contents.evidence = Some(*evidence)
                    }
                    _ => {}
                }
            }
        }
        Ok(contents)
    }
}

fn pace(SpeedResult { round, summary, .. }: &SpeedResult) -> Option<Pace> {
    let seconds = |ms: f64| (ms / 1e3) as f32;
    Some(Pace {
        n_prompt: round.cell.test.scenario()?.n_prompt,
        first_token_seconds: seconds(summary.ttft_ms?.median),
        token_seconds: seconds(summary.tpot_ms?.median),
        load_seconds: round.load_ms.map_or(0.0, seconds),
        weight_bytes: round.weight_bytes,
    })
}
