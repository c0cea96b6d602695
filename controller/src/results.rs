//! Stored results, as a selection picks them.

use crate::core::{Core, store_failure};
use crate::service::Answer;
use llmfleet_common::text::name_matches;
use llmfleet_common::{MachineSelector, Round, RoundId, Selection, Test, TestKind, WholeResult};
use llmfleet_exchange::export::redact;
use llmfleet_store::CellState;
use tonic::Status;

impl Core {
    /// The store holds each as JSON already.
    pub(crate) fn results(
        &self,
        kind: TestKind,
        selection: &Selection,
        history: bool,
    ) -> Result<Answer, Status> {
        let mut json = vec![b'['];
        for (_, round) in self.rounds(kind, selection, history)? {
            json.extend((json.len() > 1).then_some(b','));
            json.extend(self.store.result_json(round).map_err(store_failure)?);
        }
        json.push(b']');
        Ok(Box::new(|| json))
    }

    pub(crate) fn whole(
        &self,
        rounds: &[RoundId],
        has_private_answers: bool,
    ) -> Result<Vec<WholeResult>, Status> {
        let results = rounds.iter().map(|&round| self.store.whole(round).map_err(store_failure));
        let mut results = results.collect::<Result<Vec<_>, _>>()?;
        if !has_private_answers {
            results.iter_mut().for_each(redact);
        }
        Ok(results)
    }

    /// Cell by cell, and the newest of each first.
    pub(crate) fn rounds(
        &self,
        kind: TestKind,
        selection: &Selection,
        history: bool,
    ) -> Result<Vec<(Test, RoundId)>, Status> {
        let machines = MachineSelector::parse_all(&selection.machines).map_err(Status::invalid_argument)?;
        let picks = |patterns: &[String], name: &str| {
            patterns.is_empty() || patterns.iter().any(|pattern| name_matches(pattern, name))
        };
        let ran_on_picked = |round: &Round| match &round.stamp.machine {
            Some(machine) => {
                let member = self.store.members().get(&machine.id);
                let labels = member.map_or(&machine.labels, |member| &member.machine.labels);
                MachineSelector::any_matches(&machines, &machine.name, labels, &machine.hardware)
            }
            None => machines.is_empty(),
        };
        let is_picked =
            |round: Round| picks(&selection.models, &round.model.model_id) && ran_on_picked(&round);
        let takes_any = machines.is_empty() && selection.models.is_empty();
        let series = self.store.series().iter().filter(|(series, _)| {
            picks(&selection.variants, &series.variant_key) && picks(&selection.runtimes, &series.runtime)
        });
        let mut found = Vec::new();
        for (test, cell) in
            series.flat_map(|(_, stored)| stored.listed_cells()).filter(|(test, _)| test.kind() == kind)
        {
            for round in if history { self.store.history(cell).map_err(store_failure)? } else { newest(cell) }
            {
                if takes_any || is_picked(self.store.round(round).map_err(store_failure)?) {
                    found.push((*test, round));
                }
            }
        }
        Ok(found)
    }
}

/// A cell shows its newest usable result, and a failure only while it has none. What another tool measured
/// stands beside that while it is newer, and never in its place.
fn newest(cell: &CellState) -> Vec<RoundId> {
    let measured_at = cell.usable.as_ref().map(|head| head.closed_at);
    let imported = cell.imported.iter().filter(|head| Some(head.closed_at) > measured_at);
    cell.usable
        .as_ref()
        .or(cell.problem.as_ref())
        .into_iter()
        .chain(imported)
        .map(|head| head.round)
        .collect()
}
