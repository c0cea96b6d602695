//! What an imported result adds to those that are stored. The same runs can come again in another file, with
//! more or fewer beside them and under other labels, and must count once.

use crate::entries::Closed;
use crate::rounds::Contents;
use crate::{Error, Store};
use jiff::Timestamp;
use llmfleet_common::{Caveat, Digest, Evidence, ImportId, Imported, MachineId, Round, RoundId, WholeResult};
use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};

pub(crate) enum News {
    Known,
    Withdrawn,
    Result(Box<WholeResult>),
}

/// A stored result that a new one overlaps.
struct Earlier {
    round: Round,
    evidence: Option<Evidence>,
    at: Timestamp,
    counts: bool,
}

impl Store {
    pub(crate) fn news_of(&self, mut new: WholeResult, import: ImportId) -> Result<News, Error> {
        let Some(imported) = new.round.imported.take() else { return Ok(News::Known) };
        let mut imported = Imported { import, replaces: Vec::new(), also_from: Vec::new(), ..imported };
        if !imported.origins.is_empty() {
            return self.news_of_origins(new, imported);
        }
        // Another fleet's whole result is known by its id. A row of it without samples may have come before.
        for (id, closed) in self.state.holders(new.round.id)? {
            match closed.withdrawals {
                1.. => return Ok(News::Withdrawn),
                _ if id == new.round.id => return Ok(News::Known),
                _ => imported.replaces.push(id),
            }
        }
        new.round.imported = Some(imported);
        Ok(News::Result(Box::new(new)))
    }

    fn news_of_origins(&self, mut new: WholeResult, mut imported: Imported) -> Result<News, Error> {
        let (mut earlier, mut held, mut barred) = (BTreeMap::new(), BTreeSet::new(), BTreeSet::new());
        for &origin in &imported.origins {
            for (id, closed) in self.state.holders(origin.into())? {
                let stored = match earlier.entry(id) {
                    Entry::Occupied(entry) => entry.into_mut(),
                    Entry::Vacant(entry) => entry.insert(self.earlier(id, &closed)?),
                };
                let is_elsewhere = is_placed(&new.round, &imported) && machine(&new.round) != closed.machine;
                if is_elsewhere || is_better_labelled(&new.round, &stored.round) {
                    continue;
                }
                held.extend(stored.counts.then_some(origin));
                // What was withdrawn for its wrong key may come again under another.
                let is_renamed = new.round.cell.variant_key != stored.round.cell.variant_key
                    && !is_better_labelled(&stored.round, &new.round);
                barred.extend((closed.withdrawals > 0 && !is_renamed).then_some(origin));
            }
        }
        barred.retain(|origin| !held.contains(origin));
        earlier.retain(|_, stored| stored.counts);
        let pooled_runs = match &mut new.evidence {
            Some(Evidence::ReportedSpeed(speed)) if speed.runs.iter().any(|run| run.origin.is_some()) => {
                Some(&mut speed.runs)
            }
            _ => None,
        };
        let is_pooled = pooled_runs.is_some();
        imported.origins.retain(|origin| !barred.contains(origin));
        if imported.origins.iter().all(|origin| held.contains(origin)) || (!is_pooled && !barred.is_empty()) {
            return Ok(if barred.is_empty() { News::Known } else { News::Withdrawn });
        }
        if let Some(runs) = pooled_runs {
            runs.retain(|run| run.origin.is_none_or(|origin| !barred.contains(&origin)));
        }
        earlier.values().for_each(|stored| adopt_labels(&mut new.round, &mut imported, &stored.round));
        if is_pooled && let Some((id, stored)) = self.same_pool(&new.round, &imported)? {
            adopt_labels(&mut new.round, &mut imported, &stored.round);
            earlier.insert(id, stored);
        }
        for (id, stored) in earlier {
            imported.replaces.push(id);
            merge(&mut new, &mut imported, stored, is_pooled);
        }
        while self.state.find_closed(new.round.id)?.is_some() {
            new.round.id = Digest::of(&new.round.id).into();
        }
        new.round.imported = Some(imported);
        Ok(News::Result(Box::new(new)))
    }

    /// The result with whose runs the tool itself would pool those of the round.
    fn same_pool(&self, round: &Round, imported: &Imported) -> Result<Option<(RoundId, Earlier)>, Error> {
        let cell = self.series().get(&round.cell.series()).and_then(|stored| stored.cell(round.cell.test));
        for head in cell.iter().flat_map(|cell| &cell.imported) {
            let closed = self.state.closed(head.round)?;
            if closed.lineage() == Some(imported.lineage()) && closed.machine == machine(round) {
                return Ok(Some((head.round, self.earlier(head.round, &closed)?)));
            }
        }
        Ok(None)
    }

    fn earlier(&self, id: RoundId, closed: &Closed) -> Result<Earlier, Error> {
        let Contents { round, evidence, .. } = Contents::read(&self.journal, id, &closed.frames[..1])?;
        let round = round.ok_or_else(|| self.state.index.incomplete())?;
        Ok(Earlier { round, evidence, at: closed.at, counts: self.state.counts(closed)? })
    }
}

fn machine(round: &Round) -> Option<MachineId> {
    round.stamp.machine.as_ref().map(|machine| machine.id)
}

fn is_about_the_place(limit: &Caveat) -> bool {
    matches!(limit, Caveat::UnknownMachine | Caveat::ChipOnly)
}

/// Whether the operator said where it ran.
fn is_placed(round: &Round, imported: &Imported) -> bool {
    machine(round).is_some() && !imported.limits.iter().any(is_about_the_place)
}

/// Only a registry gives a family.
fn is_better_labelled(one: &Round, other: &Round) -> bool {
    one.model.about.family.is_some() && other.model.about.family.is_none()
}

/// What an earlier import knew of the variant and the machine is not lost to a later one that knows less.
fn adopt_labels(new: &mut Round, imported: &mut Imported, stored: &Round) {
    if is_better_labelled(stored, new) {
        new.model = stored.model.clone();
        new.cell.variant_key = stored.cell.variant_key.clone();
        new.cell.runtime = stored.cell.runtime.clone();
        new.stamp.basis = stored.stamp.basis.clone();
    }
    if !is_placed(new, imported) && stored.imported.as_ref().is_some_and(|before| is_placed(stored, before)) {
        new.stamp.machine = stored.stamp.machine.clone();
        new.cell.placement = stored.cell.placement.clone();
        imported.limits.retain(|limit| !is_about_the_place(limit));
    }
}

/// Adds the runs that only the earlier result has, or takes its evidence where that says more.
fn merge(new: &mut WholeResult, imported: &mut Imported, stored: Earlier, is_pooled: bool) {
    let Some(before) = stored.round.imported else { return };
    let lacking: Vec<_> = before.origins.iter().filter(|origin| !imported.origins.contains(origin)).collect();
    let says_more = !lacking.is_empty() && imported.origins.iter().all(|own| before.origins.contains(own));
    if !lacking.is_empty() {
        imported.also_from.extend(before.also_from.iter().chain([&before.import]));
    }
    match (&mut new.evidence, stored.evidence) {
        (Some(Evidence::ReportedSpeed(speed)), Some(Evidence::ReportedSpeed(earlier))) if is_pooled => {
            for run in earlier.runs {
                match speed.runs.iter_mut().find(|own| own.origin == run.origin) {
                    Some(own) => own.drafts = own.drafts.or(run.drafts),
                    None => speed.runs.push(run),
                }
            }
            speed.runs.sort_by_key(|run| run.at);
            new.round.opened_at = new.round.opened_at.min(stored.round.opened_at);
            new.closed_at = new.closed_at.max(stored.at);
        }
        (own, earlier) if says_more => {
            *own = earlier;
            imported.limits.retain(is_about_the_place);
            imported.limits.extend(before.limits.iter().filter(|limit| !is_about_the_place(limit)));
        }
        _ => {}
    }
    imported.origins.extend(lacking);
}
