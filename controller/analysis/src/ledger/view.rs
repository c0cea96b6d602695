//! The part of the ledger that a selection picks.

use super::{Entry, Ledger, Line, SpeedEntry, TaskEntry};
use llmfleet_common::text::name_matches;
use llmfleet_common::{Machine, MachineSelector, MachineStamp, Selection};
use std::collections::{HashMap, HashSet};
use std::sync::Arc;

#[derive(Clone)]
pub struct View<'a> {
    pub lines: Vec<&'a Line>,
    /// By address, since each is kept once. `None` picks every result.
    machines: Option<HashSet<usize>>,
}

fn address(machine: &Arc<MachineStamp>) -> usize {
    Arc::as_ptr(machine).addr()
}

impl Ledger {
    /// A machine among `members` has the labels that it has now. The error is about a selector.
    pub fn select(&self, selection: &Selection, members: &[&Machine]) -> Result<View<'_>, String> {
        let selectors = MachineSelector::parse_all(&selection.machines)?;
        let machines = (!selectors.is_empty()).then(|| {
            let labels: HashMap<_, _> = members.iter().map(|member| (member.id, &member.labels)).collect();
            let is_picked = |machine: &&Arc<MachineStamp>| {
                let labels = labels.get(&machine.id).copied().unwrap_or(&machine.labels);
                MachineSelector::any_matches(&selectors, &machine.name, labels, &machine.hardware)
            };
            self.machines.values().filter(is_picked).map(address).collect()
        });
        let picks = |patterns: &[String], name: &str| {
            patterns.is_empty() || patterns.iter().any(|pattern| name_matches(pattern, name))
        };
        let is_picked = |line: &&Line| {
            picks(&selection.variants, &line.series.variant_key)
                && picks(&selection.runtimes, &line.series.runtime)
                && (selection.models.is_empty()
                    || line.setup().is_some_and(|setup| picks(&selection.models, &setup.model.model_id)))
        };
        Ok(View { lines: self.lines().filter(is_picked).collect(), machines })
    }
}

impl<'a> View<'a> {
    /// Each cell's results, oldest first. Those of each outside method are a history of their own.
    pub fn speed(&self) -> impl Iterator<Item = Vec<&'a SpeedEntry>> {
        self.lines.iter().flat_map(move |line| {
            line.speed.iter().flat_map(move |cell| self.histories(cell, line.has_foreign))
        })
    }

    pub fn tasks(&self) -> impl Iterator<Item = Vec<&'a TaskEntry>> {
        self.lines.iter().flat_map(move |line| {
            line.tasks.iter().flat_map(move |cell| self.histories(cell, line.has_foreign))
        })
    }

    fn histories<Figures>(
        &self,
        cell: &'a [Entry<Figures>],
        has_foreign: bool,
    ) -> impl Iterator<Item = Vec<&'a Entry<Figures>>> + use<'a, Figures> {
        let is_picked = |entry: &&Entry<Figures>| {
            let machine = entry.visit.machine.as_ref();
            self.machines
                .as_ref()
                .is_none_or(|picked| machine.is_some_and(|one| picked.contains(&address(one))))
        };
        let mut rest = Vec::with_capacity(cell.len());
        rest.extend(cell.iter().filter(is_picked));
        std::iter::from_fn(move || {
            // Reading every result of a large ledger takes most of an answer's time.
            if !has_foreign {
                return Some(std::mem::take(&mut rest)).filter(|all| !all.is_empty());
            }
            let lineage = rest.first()?.visit.setup.lineage;
            let others = rest.extract_if(.., |entry| entry.visit.setup.lineage != lineage).collect();
            Some(std::mem::replace(&mut rest, others))
        })
    }
}
