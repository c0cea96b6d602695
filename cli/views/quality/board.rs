//! The results that can stand in one table: those of one suite, run one way, by one scorer.

use crate::output::local_time;
use crate::views::grouped;
use llmfleet_analysis::quality::{Contestant, Estimate, Judged, Place, QualitySummary, Standings, places};
use llmfleet_analysis::tasks::TaskResult;
use llmfleet_common::{Digest, Imported, Placement};
use std::collections::HashSet;

pub(crate) struct Board<'a> {
    pub label: String,
    /// The best first, and then those without a score.
    pub entries: Vec<Entry<'a>>,
    /// Whether the panels of its results can be put on one scale.
    pub is_linked: bool,
}

pub(crate) struct Entry<'a> {
    pub result: &'a TaskResult,
    /// The variant's key, with whatever else tells it from the board's others.
    pub name: String,
    pub summary: Option<&'a QualitySummary>,
    /// As the whole panel would have given them.
    pub levelled_score: Option<Estimate>,
    pub levelled: Option<Judged>,
    pub place: Option<Place>,
}

pub(crate) fn label(result: &TaskResult) -> String {
    result.round.cell.test.to_string()
}

/// The suite's or the task's name, whatever part of it ran.
pub(crate) fn task(result: &TaskResult) -> String {
    let of_label = || label(result).split([':', '+']).next().unwrap_or_default().to_owned();
    result.quality().map_or_else(of_label, |summary| summary.task.clone())
}

/// Differs between results that another tool ran in different ways.
pub(super) fn lineage(result: &TaskResult) -> Option<Digest> {
    result.round.imported.as_ref().filter(|imported| !imported.is_like_ours()).map(Imported::lineage)
}

fn contestant(result: &TaskResult) -> Contestant<'_> {
    Contestant { summary: result.quality(), lineage: lineage(result) }
}

/// Each variant's newest result under each label. A failure shows only while there is nothing else.
pub(crate) fn newest(results: Vec<TaskResult>) -> Vec<TaskResult> {
    let mut kept = Vec::new();
    for (_, mut runs) in grouped(results, |one| (one.round.cell.series(), label(one), lineage(one))) {
        runs.sort_by_key(|one| std::cmp::Reverse((one.summary.is_some(), one.closed_at)));
        let (has_scores, mut seen) = (runs[0].summary.is_some(), HashSet::new());
        runs.retain(|one| {
            let kind = one.quality().map(|summary| (summary.scorer.clone(), summary.is_limited));
            kind.is_some() == has_scores && seen.insert(kind)
        });
        kept.extend(runs);
    }
    kept
}

/// A suite's whole runs come before its limited ones.
pub(crate) fn boards<'a>(results: &[&'a TaskResult]) -> Vec<Board<'a>> {
    let kind = |result: &TaskResult| {
        let alike = results.iter().filter(|other| other.round.cell.test == result.round.cell.test);
        let summary = result.quality().or_else(|| alike.clone().find_map(|other| other.quality()));
        let task = summary.map_or_else(|| task(result), |summary| summary.task.clone());
        let summary = summary.map(|one| (one.is_limited, one.scorer.clone(), one.version.clone()));
        (task, summary.is_none(), summary, label(result))
    };
    let mut groups = grouped(results.iter().copied(), |result| kind(result));
    groups.sort_by(|(one, _), (other, _)| one.cmp(other));
    groups.into_iter().map(|((.., label), results)| Board::new(label, &results)).collect()
}

impl<'a> Board<'a> {
    fn new(label: String, results: &[&'a TaskResult]) -> Self {
        let contestants: Vec<_> = results.iter().map(|result| contestant(result)).collect();
        let Standings { scale, scores, places } = Standings::of(&contestants);
        let entry = |((&result, levelled_score), place): ((&&'a TaskResult, _), _)| {
            let summary = result.quality();
            let levelled = summary.and_then(|summary| Some(scale.level(summary.judged.as_ref()?)));
            Entry { result, name: name(result, results), summary, levelled_score, levelled, place }
        };
        let mut entries: Vec<Entry> = results.iter().zip(scores).zip(places).map(entry).collect();
        let order =
            |entry: &Entry| entry.levelled_score.map(|one| one.score).or_else(|| entry.summary?.score);
        entries.sort_by(|one, other| order(other).unwrap_or(-1.0).total_cmp(&order(one).unwrap_or(-1.0)));
        Self { label, entries, is_linked: scale.is_linked }
    }

    pub(super) fn places(&self, figure: impl Fn(&Entry) -> Option<Estimate>) -> Vec<Option<Place>> {
        let entries = self.entries.iter().map(|entry| (contestant(entry.result), figure(entry)));
        let (contestants, figures): (Vec<_>, Vec<_>) = entries.unzip();
        places(&contestants, &figures)
    }

    pub(super) fn scored(&self) -> impl Iterator<Item = (&Entry<'a>, &'a QualitySummary)> + Clone {
        self.entries.iter().filter_map(|entry| Some((entry, entry.summary?)))
    }
}

impl Entry<'_> {
    pub(super) fn marks(&self) -> Vec<String> {
        self.summary.map(QualitySummary::marks).unwrap_or_default()
    }

    pub(super) fn starred(&self) -> String {
        self.name.clone() + if self.marks().is_empty() { "" } else { "*" }
    }
}

fn name(result: &TaskResult, all: &[&TaskResult]) -> String {
    let cell = &result.round.cell;
    let namesakes = all.iter().filter(|other| other.round.cell.variant_key == cell.variant_key);
    let differ =
        |part: &dyn Fn(&TaskResult) -> String| namesakes.clone().any(|other| part(other) != part(result));
    let runtime = |one: &TaskResult| one.round.cell.series().serving();
    let machine = |one: &TaskResult| match (&one.round.cell.placement, &one.round.stamp.machine) {
        (Placement::Pooled { machine: Some(_), .. }, Some(machine)) => machine.name.clone(),
        _ => String::new(),
    };
    let mut name = cell.variant_key.clone();
    name.extend(differ(&runtime).then(|| format!(" on {}", runtime(result))));
    name.extend(
        (differ(&machine) && !machine(result).is_empty()).then(|| format!(" at {}", machine(result))),
    );
    let twins = namesakes
        .clone()
        .filter(|other| (runtime(other), machine(other)) == (runtime(result), machine(result)));
    name.extend(
        (twins.count() > 1)
            .then(|| format!(" ({}, {})", local_time(result.closed_at), result.round.id.short())),
    );
    name
}
