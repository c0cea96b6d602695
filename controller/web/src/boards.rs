//! The quality results that can stand in one table: those of one suite, run one way, by one scorer.

use crate::page::Page;
use crate::parts::figures::{Measure, Trust};
use crate::parts::table::Cell;
use crate::source::Data;
use llmfleet_analysis::ledger::TaskEntry;
use llmfleet_analysis::quality::{Contestant, Place, QualitySummary, Standings};
use llmfleet_analysis::tasks::TaskSummary;
use llmfleet_common::{Digest, TestKind};
use maud::html;
use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap, HashSet};

/// Its label, whether it was limited, its scorer and its version.
type Kind<'a> = (String, bool, &'a Option<String>, &'a Option<String>);

pub(crate) struct Board<'a> {
    /// Names it in a URL.
    pub id: String,
    pub name: String,
    /// The best first.
    pub rows: Vec<Row<'a>>,
    pub is_linked: bool,
}

pub(crate) struct Row<'a> {
    pub entry: &'a TaskEntry,
    pub summary: &'a QualitySummary,
    /// With its judges' leniency taken out.
    pub score: Option<Measure>,
    pub place: Option<Place>,
    pub trust: Trust,
    /// Whether its variant has another row.
    has_namesake: bool,
}

impl Row<'_> {
    pub(crate) fn key(&self) -> &str {
        &self.entry.visit.series.variant_key
    }

    fn detail(&self, page: &Page) -> Option<String> {
        let visit = &self.entry.visit;
        let detail = || format!("{}, {}", page.shown(&visit.series.serving()), page.machine_name(visit));
        self.has_namesake.then(detail)
    }

    pub(crate) fn name(&self, page: &Page) -> String {
        page.shown(self.key()).into_owned()
            + &self.detail(page).map(|detail| format!(" ({detail})")).unwrap_or_default()
    }

    pub(crate) fn cell(&self, page: &Page) -> Cell {
        let cell = page.variant(self.key());
        let markup =
            html! { (cell.markup) @if let Some(detail) = self.detail(page) { " " small { (detail) } } };
        cell.showing(markup)
    }
}

/// Those with the most results first.
pub(crate) fn boards<'a>(page: &Page, data: &Data<'a>) -> Vec<Board<'a>> {
    let mut kinds = BTreeMap::<_, Vec<_>>::new();
    for entry in data.tasks(TestKind::Quality) {
        if let Some(TaskSummary::Quality(summary)) = &entry.figures {
            let kind = (entry.test().to_string(), summary.is_limited, &summary.scorer, &summary.version);
            kinds.entry(kind).or_default().push((entry, &**summary));
        }
    }
    let mut labels = HashMap::<_, usize>::new();
    kinds.keys().for_each(|(label, ..)| *labels.entry(label.clone()).or_default() += 1);
    let board = |(kind, mut results): (Kind, Vec<(&'a TaskEntry, _)>)| {
        // A run with other judges is another cell under the same label.
        let mut seen = HashSet::new();
        results.sort_by_key(|(entry, _)| Reverse(entry.at));
        results.retain(|(entry, _)| seen.insert((&entry.visit.series, entry.visit.setup.lineage)));
        let (label, is_limited, scorer, version) = &kind;
        let mut name = page.task_name(label);
        if labels[label] > 1 {
            let version = version.as_ref().map(|version| format!("{version:.8}"));
            let facts: Vec<_> = is_limited
                .then(|| "limited".to_owned())
                .into_iter()
                .chain(version.or((*scorer).clone().filter(|scorer| !label.starts_with(scorer))))
                .collect();
            name.extend((!facts.is_empty()).then(|| format!(" ({})", page.shown(&facts.join(", ")))));
        }
        Board::new(
            format!(
                "{name}-{}",
                hex::encode(&Digest::of(&(is_limited, scorer, version, label)).as_bytes()[..2])
            ),
            name,
            &results,
        )
    };
    let mut boards: Vec<_> = kinds.into_iter().map(board).collect();
    boards.sort_by_key(|board| Reverse(board.rows.iter().filter(|row| !row.trust.is_partial).count()));
    boards
}

impl<'a> Board<'a> {
    fn new(id: String, name: String, results: &[(&'a TaskEntry, &'a QualitySummary)]) -> Self {
        let contestants: Vec<_> = results
            .iter()
            .map(|&(entry, summary)| Contestant {
                summary: Some(summary),
                lineage: entry.visit.setup.lineage,
            })
            .collect();
        let standings = Standings::of(&contestants);
        let mut counts = HashMap::<_, usize>::new();
        results
            .iter()
            .for_each(|(entry, _)| *counts.entry(&entry.visit.series.variant_key).or_default() += 1);
        let row = |(number, &(entry, summary)): (usize, &(&'a TaskEntry, &'a QualitySummary))| {
            let levelled =
                standings.scores[number].map(|one| Measure { value: one.score, range: Some(one.ci95) });
            Row {
                entry,
                summary,
                score: levelled.or(summary.score.map(|value| Measure { value, range: summary.ci95 })),
                place: standings.places[number],
                trust: Trust::of_task(entry),
                has_namesake: counts[&entry.visit.series.variant_key] > 1,
            }
        };
        let mut rows: Vec<_> = results.iter().enumerate().map(row).collect();
        let merit = |row: &Row| row.score.map_or(-1.0, |score| score.value);
        rows.sort_by(|one, other| {
            merit(other).total_cmp(&merit(one)).then_with(|| one.key().cmp(other.key()))
        });
        Self { id, name, rows, is_linked: standings.scale.is_linked }
    }
}
