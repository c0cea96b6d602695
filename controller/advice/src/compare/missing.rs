//! What a comparison lacks.

use super::groups::Lineup;
use crate::scope::{Cell, Missing, Scope, Sweep};
use crate::scorebook::{Scorebook, sweep_for};
use crate::words::list;
use llmfleet_common::{CompareBy, LLAMA_CPP, MachineSelector, OLLAMA};
use std::collections::BTreeSet;

/// The sides that the question implies and that have no result.
pub(super) fn unmeasured(scope: &Scope, lineups: &[Lineup], by: CompareBy) -> Option<Missing> {
    let cells = || lineups.iter().flat_map(|lineup| &lineup.sides).map(|(_, cell)| *cell);
    let (first, is_alone) = (lineups[0].sides[0].1, lineups[0].sides.len() == 1);
    let variants: Vec<_> = lineups[0].sides.iter().map(|(_, cell)| cell.variant()).collect();
    match by {
        CompareBy::Machine => {
            let selectors = MachineSelector::parse_all(&scope.focus.selection.machines).ok()?;
            let ran = lineups[0].sides.iter().filter_map(|(_, cell)| cell.newest.visit.machine.as_ref());
            let ran: BTreeSet<_> = ran.map(|machine| machine.profile.as_str()).collect();
            let absent = scope.records.members.iter().filter(|one| {
                MachineSelector::any_matches(&selectors, &one.name, &one.labels, &one.hardware)
                    && !ran.contains(&*one.hardware.profile())
            });
            let absent: Vec<_> = absent.map(|machine| machine.name.as_str()).collect();
            let sweep = Sweep::new().of(&variants).on(absent.iter().copied()).at(first.scenario);
            match &absent[..] {
                [] if !is_alone => None,
                [] if scope.records.members.len() > 1 => {
                    Some(sweep.word("--each-machine").gets("Machines that are alike share one result, unless each is measured."))
                }
                [] => Some(sweep.gets("No other machine has run it. Add one with `llmfleet fleet invite`, or ask `llmfleet predict`.")),
                _ => Some(sweep.gets(format!("It has no result at {} on {}.", first.scenario, list(&absent)))),
            }
        }
        CompareBy::Runtime if is_alone => {
            let sweep = Sweep::new().of(&variants).with("--runtime", [LLAMA_CPP, OLLAMA]);
            Some(sweep.on([first.place]).at(first.scenario).gets("No other runtime has run it."))
        }
        CompareBy::Quant | CompareBy::Model => {
            let is_named = !scope.focus.names.is_empty() || !scope.focus.selection.variants.is_empty();
            let shown: BTreeSet<_> = cells().map(Cell::variant).collect();
            let models: BTreeSet<_> = shown.iter().map(|key| scope.variants[key].model_id).collect();
            let is_owed =
                |model| if is_alone || !scope.names_a_model { is_named } else { !models.contains(model) };
            let absent =
                scope.variants.iter().filter(|(key, label)| !shown.contains(*key) && is_owed(label.model_id));
            let absent: Vec<_> = absent.map(|(key, _)| *key).collect();
            let sweep = Sweep::new().of(&absent).on([first.place]).at(first.scenario);
            match &absent[..] {
                [] => is_alone
                    .then(|| sweep.gets("No other variant is measured. `llmfleet models add` adds one.")),
                _ => Some(sweep.gets(format!(
                    "There is no result of {} at {}.",
                    list(&absent),
                    first.scenario
                ))),
            }
        }
        _ => None,
    }
}

/// Speed alone would favour the smallest of different weights.
pub(super) fn unscored(scope: &Scope, book: &Scorebook, lineups: &[Lineup]) -> Option<Missing> {
    let cells = || lineups[0].sides.iter().map(|(_, cell)| *cell);
    cells().find(|cell| cell.variant() != lineups[0].sides[0].1.variant())?;
    let owed = cells().filter(|cell| !cell.is_speed_only());
    let scores: Vec<_> = owed.map(|cell| (cell.variant(), book.beside(&cell.newest.visit))).collect();
    let lacking: Vec<_> = scores.iter().filter(|(_, own)| own.is_empty()).map(|(key, _)| *key).collect();
    let sweep = sweep_for(scope, &lacking, scores.iter().flat_map(|(_, own)| own));
    (!lacking.is_empty()).then(|| sweep.gets(format!("The quality of {} is not measured.", list(&lacking))))
}
