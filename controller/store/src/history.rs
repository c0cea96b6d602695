//! Which of a cell's results count, and which of those are its newest. A cell's results are chained in the
//! order in which they were stored, which for imports is not the order of time.

use crate::entries::{CellState, Closed, Head};
use crate::state::State;
use crate::{Error, Store};
use jiff::Timestamp;
use llmfleet_common::{Cell, RoundId};
use std::collections::{BTreeMap, BTreeSet};

impl Store {
    /// The results that count, newest first.
    pub fn history(&self, cell: &CellState) -> Result<Vec<RoundId>, Error> {
        let counting = self.state.counting(cell)?;
        let (mut imported, own): (Vec<_>, Vec<_>) =
            counting.into_iter().partition(|(_, closed)| closed.outside.is_some());
        imported.sort_by_key(|(_, closed)| closed.at);
        // Our own keep their order, whatever the clock did.
        let mut history = Vec::new();
        for (id, closed) in own {
            history.extend(std::iter::from_fn(|| Some(imported.pop_if(|(_, one)| one.at > closed.at)?.0)));
            history.push(id);
        }
        history.extend(imported.into_iter().rev().map(|(id, _)| id));
        Ok(history)
    }

    pub fn counts(&self, round: RoundId) -> Result<bool, Error> {
        self.state.counts(&self.state.closed(round)?)
    }
}

impl State {
    /// Every result of the cell, from the one that was stored last.
    pub(crate) fn chain(&self, cell: &CellState) -> Result<Vec<(RoundId, Closed)>, Error> {
        let (mut chain, mut next) = (Vec::new(), cell.last);
        while let Some(id) = next {
            let closed = self.closed(id)?;
            next = closed.previous;
            chain.push((id, closed));
        }
        Ok(chain)
    }

    fn counting(&self, cell: &CellState) -> Result<Vec<(RoundId, Closed)>, Error> {
        let mut counting = Vec::new();
        for (id, closed) in self.chain(cell)? {
            if self.counts(&closed)? {
                counting.push((id, closed));
            }
        }
        Ok(counting)
    }

    pub(crate) fn counts(&self, closed: &Closed) -> Result<bool, Error> {
        Ok(closed.withdrawals == 0 && !self.is_replaced(closed)?)
    }

    fn is_replaced(&self, closed: &Closed) -> Result<bool, Error> {
        let mut later = closed.outside.as_ref().map(|one| one.replaced_by.clone()).unwrap_or_default();
        while let Some(id) = later.pop() {
            let closed = self.closed(id)?;
            if closed.withdrawals == 0 {
                return Ok(true);
            }
            later.extend(closed.outside.into_iter().flat_map(|outside| outside.replaced_by));
        }
        Ok(false)
    }

    /// The closed ones among the rounds, and all that they replace.
    pub(crate) fn with_replaced(&self, rounds: &[RoundId]) -> Result<BTreeSet<RoundId>, Error> {
        let (mut all, mut unseen) = (BTreeSet::new(), rounds.to_vec());
        while let Some(id) = unseen.pop() {
            if let Some(closed) = self.find_closed(id)?
                && all.insert(id)
            {
                unseen.extend(closed.outside.into_iter().flat_map(|outside| outside.replaces));
            }
        }
        Ok(all)
    }

    /// Makes a change that can bear on the rounds, and keeps the ledger in step. Returns the cells to settle.
    pub(crate) fn revise(
        &mut self,
        rounds: &[RoundId],
        change: impl FnOnce(&mut Self) -> Result<(), Error>,
    ) -> Result<BTreeSet<Cell>, Error> {
        let touched =
            self.with_replaced(rounds)?.into_iter().map(|id| Ok((id, self.counts(&self.closed(id)?)?)));
        let touched = touched.collect::<Result<Vec<_>, Error>>()?;
        change(self)?;
        let (mut cells, mut gone) = (BTreeSet::new(), Vec::new());
        for (id, counted) in touched {
            if self.counts(&self.closed(id)?)? != counted {
                let found = self.read(id)?;
                cells.insert(found.round().cell.clone());
                if counted { gone.push(id) } else { self.enter(&found) }
            }
        }
        if !gone.is_empty() {
            self.book.remove(&mut self.index, &gone);
        }
        Ok(cells)
    }

    /// Finds the newest results of each cell again.
    pub(crate) fn settle(&mut self, cells: BTreeSet<Cell>) -> Result<(), Error> {
        for cell in cells {
            let series = cell.series();
            let Some(state) = self.series.get(&series).and_then(|stored| stored.cell(cell.test)) else {
                continue;
            };
            let Newest { usable, problem, imported } = Newest::of(self.counting(state)?.into_iter().rev());
            let head = |(_, id): (Timestamp, RoundId)| Ok::<Head, Error>(self.read(id)?.head());
            let settled = CellState {
                usable: usable.map(head).transpose()?,
                problem: problem.map(head).transpose()?,
                imported: imported.into_iter().map(head).collect::<Result<_, _>>()?,
                ..*state
            };
            *self.series.edit_or_default(series).cell_mut(cell.test) = settled;
        }
        self.find_latest_close();
        Ok(())
    }
}

struct Newest {
    usable: Option<(Timestamp, RoundId)>,
    problem: Option<(Timestamp, RoundId)>,
    imported: Vec<(Timestamp, RoundId)>,
}

impl Newest {
    /// `results` are in the order in which they were stored.
    fn of(results: impl Iterator<Item = (RoundId, Closed)>) -> Self {
        let (mut usable, mut problem, mut of_tools) = (None, None, BTreeMap::new());
        for (id, closed) in results {
            let this = (closed.at, id);
            if let Some(lineage) = closed.lineage() {
                let rank = (closed.outside.is_some_and(|outside| !outside.is_partial), this);
                of_tools.entry(lineage).and_modify(|best| *best = rank.max(*best)).or_insert(rank);
                continue;
            }
            let follows =
                |other: Option<(Timestamp, RoundId)>| closed.outside.is_none() || Some(this) > other;
            if !follows(usable) {
                continue;
            }
            if follows(problem) {
                problem = (!closed.is_completed).then_some(this);
            }
            if closed.is_completed {
                usable = Some(this);
            }
        }
        let mut imported: Vec<_> = of_tools.into_values().map(|(_, result)| result).collect();
        imported.sort();
        Self { usable, problem, imported }
    }
}
