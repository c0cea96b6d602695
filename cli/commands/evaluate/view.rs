//! The recommendation, and then a table for each candidate.

use crate::output::{self, Column, Table};
use anyhow::Result;
use llmfleet_advice::evaluate::{Candidate, Evaluation, Finding, Outcome};
use llmfleet_common::text::{percent, shell_word};
use std::collections::BTreeMap;

fn word(outcome: Outcome) -> &'static str {
    match outcome {
        Outcome::Pass => "pass",
        Outcome::NotMeasured => "not measured",
        Outcome::Fail => "fail",
    }
}

fn cells(finding: &Finding) -> [String; 6] {
    let Finding { criterion, verdict, measured, ci95, n, certain, .. } = finding;
    let show = |value| criterion.metric.show(value);
    [
        criterion.name.clone(),
        criterion.demand(),
        measured.map_or("-".into(), show),
        ci95.map_or("-".into(), |[low, high]| format!("{} to {}", show(low), show(high))),
        n.map_or("-".into(), |n| n.to_string()),
        format!("{}{}", word(*verdict), if *certain == Some(false) { " ?" } else { "" }),
    ]
}

fn show_candidate(candidate: &Candidate) -> Result<()> {
    let setup = candidate.runtime.as_ref().zip(candidate.scenario.as_ref());
    let setup = setup.map(|(runtime, scenario)| format!(" ({runtime}, {scenario})")).unwrap_or_default();
    let score = candidate.score.map(|score| format!(", scoring {}", percent(score))).unwrap_or_default();
    output::paragraph(&format!("\n{}{setup}: {}{score}", candidate.title(), word(candidate.verdict)))?;
    if !candidate.criteria.is_empty() {
        let figures = ["needs", "measured", "95% interval"].map(Column::number);
        let last = [Column::number("n").optional(), Column::text("verdict")];
        let mut table = Table::new([Column::text("criterion")].into_iter().chain(figures).chain(last));
        candidate.criteria.iter().for_each(|finding| table.row(cells(finding)));
        output::print(table)?;
    }
    let mut notes = BTreeMap::<&str, Vec<&str>>::new();
    for text in candidate.reason.iter().chain(&candidate.marks) {
        notes.entry(text).or_default().push("Answers");
    }
    for Finding { criterion, note, .. } in &candidate.criteria {
        if let Some(note) = note.as_ref().filter(|_| *note != candidate.reason) {
            notes.entry(note).or_default().push(&criterion.name);
        }
    }
    notes.iter().try_for_each(|(note, names)| output::note(&format!("{}:", names.join(", ")), note))
}

/// `again` is the command that measures what is missing.
pub(super) fn show(evaluation: &Evaluation, suite: &str, again: &str) -> Result<()> {
    let Evaluation { headline, candidates, .. } = evaluation;
    output::paragraph(headline)?;
    candidates.iter().try_for_each(show_candidate)?;
    if candidates.iter().flat_map(|one| &one.criteria).any(|finding| finding.certain == Some(false)) {
        output::paragraph("\n? The interval holds the threshold. More scenarios would narrow it.")?;
    }
    output::next_step(&match candidates.iter().any(|one| one.verdict == Outcome::NotMeasured) {
        true => format!("`{again}` tries again what failed or is left."),
        false => {
            format!("`llmfleet answers --suite {}` shows the answers that lost marks.", shell_word(suite))
        }
    })
}
