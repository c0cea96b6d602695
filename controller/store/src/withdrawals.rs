//! Withdrawing results, and undoing that. A withdrawal is about what was stored at its time, so that whatever
//! is measured afterwards counts.

use crate::answers::{Batch, answer_key};
use crate::entries::{Closed, WithdrawalEntry};
use crate::state::{State, result_key};
use crate::{Error, Store, read_frame};
use jiff::Timestamp;
use llmfleet_common::{
    Evidence, Excluded, MachineId, Record, RoundId, SampleId, SweepId, Test, Withdrawal, WithdrawalId,
};
use llmfleet_journal::Journal;
use std::collections::{BTreeMap, BTreeSet, HashSet};

/// Enough of a stored result to find what a user names.
pub struct Stored {
    pub round: RoundId,
    pub sweep: SweepId,
    pub machine: Option<MachineId>,
}

impl Store {
    /// Those in force, oldest first.
    pub fn withdrawals(&self) -> impl Iterator<Item = &Withdrawal> {
        self.state.withdrawals.values().map(|entry| &entry.withdrawal)
    }

    /// Every closed round, whether or not it counts.
    pub fn stored(&self) -> Result<Vec<Stored>, Error> {
        let mut all = Vec::new();
        self.visit(|_, round, Closed { sweep, machine, .. }| {
            all.push(Stored { round, sweep, machine });
            Ok(())
        })?;
        Ok(all)
    }

    /// The name of each machine that has a result, as one of them has it.
    pub fn machine_names(&self) -> Result<BTreeMap<MachineId, String>, Error> {
        let mut names = BTreeMap::new();
        for Stored { round, machine, .. } in self.stored()? {
            if machine.is_some_and(|machine| !names.contains_key(&machine)) {
                names.extend(self.round(round)?.stamp.machine.map(|one| (one.id, one.name)));
            }
        }
        Ok(names)
    }

    /// The rounds that a withdrawal takes: those of `what`, and the scores that rest on its answers.
    pub fn rounds_of(&self, what: &Excluded) -> Result<Vec<RoundId>, Error> {
        if let Excluded::Result(round) = what {
            return Ok(self.state.with_replaced(&[*round])?.into_iter().collect());
        }
        let is_of = |closed: &Closed| match what {
            Excluded::Import(import) => {
                closed.outside.as_ref().is_some_and(|one| one.imports.contains(import))
            }
            _ => is_work_of(what, Some(closed.sweep), closed.machine, closed.at),
        };
        let (mut rounds, mut read, mut tainted) = (Vec::new(), HashSet::new(), HashSet::new());
        self.visit(|test, id, closed| {
            let mut is_taken = is_of(&closed);
            if !is_taken && test.is_examined() {
                for answer in self.answers_of(id)? {
                    let frame = self.state.index.get::<u64>(&answer_key(answer))?;
                    if let Some(frame) = frame.filter(|&frame| read.insert(frame)) {
                        let batch = Batch::read(&self.journal, frame)?;
                        tainted.extend(
                            batch.answers.iter().filter(|one| batch.is_of(one, what)).map(|one| one.id),
                        );
                    }
                    is_taken |= tainted.contains(&answer);
                }
            }
            rounds.extend(is_taken.then_some(id));
            Ok(())
        })?;
        for round in self.state.unfinished.values().map(|unfinished| &unfinished.round) {
            let machine = round.stamp.machine.as_ref().map(|machine| machine.id);
            rounds.extend(is_work_of(what, Some(round.sweep), machine, Timestamp::now()).then_some(round.id));
        }
        Ok(rounds)
    }

    /// The stored answers that a result scored.
    pub fn answers_of(&self, round: RoundId) -> Result<BTreeSet<SampleId>, Error> {
        let Some(Evidence::Scores(scores)) = self.evidence(round)? else { return Ok(BTreeSet::new()) };
        Ok(scores.items.iter().filter_map(|item| item.answer).collect())
    }

    fn visit(&self, mut visit: impl FnMut(Test, RoundId, Closed) -> Result<(), Error>) -> Result<(), Error> {
        self.series().values().flat_map(|series| series.cells()).try_for_each(|(test, cell)| {
            self.state.chain(cell)?.into_iter().try_for_each(|(id, closed)| visit(*test, id, closed))
        })
    }
}

/// Whether what a sweep and a machine gave at that time is of a withdrawn sweep or machine.
pub(crate) fn is_work_of(
    what: &Excluded,
    sweep: Option<SweepId>,
    machine: Option<MachineId>,
    at: Timestamp,
) -> bool {
    match what {
        Excluded::Sweep(excluded) => sweep == Some(*excluded),
        Excluded::Machine { ids, since, .. } => {
            machine.is_some_and(|one| ids.contains(&one)) && Some(at) >= *since
        }
        Excluded::Import(_) | Excluded::Result(_) => false,
    }
}

impl State {
    pub(crate) fn exclude(
        &mut self,
        withdrawal: Withdrawal,
        rounds: &[RoundId],
        frame: u64,
    ) -> Result<(), Error> {
        self.withdrawals.insert(withdrawal.id, WithdrawalEntry { withdrawal, frame });
        self.count_withdrawal(rounds, 1)?;
        for id in rounds {
            let Some(cell) = self.unfinished.get(id).map(|open| open.round.cell.clone()) else { continue };
            // No job goes on with it, but the one that has it may still finish it.
            let series = cell.series();
            if !self.leases.values().any(|lease| lease.series == series && lease.tests.contains(&cell.test)) {
                self.unfinished.remove(id);
                self.recent.remove(id);
            }
            self.series.edit_or_default(series).cell_mut(cell.test).open.take_if(|open| open == id);
        }
        Ok(())
    }

    pub(crate) fn restore(&mut self, journal: &Journal, id: WithdrawalId) -> Result<(), Error> {
        let Some(entry) = self.withdrawals.remove(&id) else { return Ok(()) };
        read_frame(journal, entry.frame)?.into_iter().try_for_each(|record| match record {
            Record::Withdrawn { withdrawal, rounds } if withdrawal.id == id => {
                self.count_withdrawal(&rounds, -1)
            }
            _ => Ok(()),
        })
    }

    fn count_withdrawal(&mut self, rounds: &[RoundId], step: i32) -> Result<(), Error> {
        let cells = self.revise(rounds, |state| {
            for id in rounds {
                if let Some(mut closed) = state.find_closed(*id)? {
                    closed.withdrawals = closed.withdrawals.saturating_add_signed(step);
                    state.index.put(result_key(*id), &closed);
                } else {
                    state
                        .unfinished
                        .change(id, |open| open.withdrawals = open.withdrawals.saturating_add_signed(step));
                }
            }
            Ok(())
        })?;
        self.settle(cells)
    }
}
