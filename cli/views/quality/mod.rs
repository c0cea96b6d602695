//! Shows quality results, those that failed too.

mod board;
pub(crate) mod judges;
mod parts;
mod rows;

pub(crate) use board::{Board, Entry, boards, label, newest, task};
pub(crate) use rows::rows;

use super::{grouped, some_of};
use crate::output::{self, Column, Table};
use anyhow::Result;
use llmfleet_analysis::quality::{Estimate, Outcomes, QualitySummary, Shares, on_five};
use llmfleet_analysis::tasks::TaskResult;
use llmfleet_common::Ending;
use llmfleet_common::text::{count, dollars};

/// A column's title, and its cell in a row where that has one.
type Figure<'a, Row> = (Column, &'a dyn Fn(&Row) -> Option<String>);

pub(crate) fn show(results: &[&TaskResult]) -> Result<()> {
    show_with(results, false)
}

/// Ends with an empty line.
pub(crate) fn show_with(results: &[&TaskResult], detail: bool) -> Result<()> {
    let boards = boards(results);
    for board in &boards {
        output::paragraph(&heading(board, &boards))?;
        show_scores(board)?;
        show_judged(board)?;
        parts::show(board, detail)?;
        show_notes(board)?;
    }
    let entries = || boards.iter().flat_map(|board| &board.entries);
    let is_ranked = entries().any(|entry| entry.place.is_some());
    let legend = [
        entries().any(|entry| entry.summary.is_some()).then_some("Scores are percentages over n items."),
        is_ranked.then_some("A rank counts only those that are clearly better, so = marks a tie."),
        entries().any(|entry| !entry.marks().is_empty()).then_some("A result with * is not ranked."),
    ];
    let legend: Vec<_> = legend.into_iter().flatten().collect();
    if legend.is_empty() { Ok(()) } else { output::paragraph(&format!("{}\n", legend.join(" "))) }
}

fn heading(board: &Board, all: &[Board]) -> String {
    let Some((_, first)) = board.scored().next() else { return board.label.clone() };
    let is_other_version = |other: &Board| {
        other.label == board.label
            && other.scored().any(|(_, one)| one.version.is_some() && one.version != first.version)
    };
    let is_shared = |other: &QualitySummary| other.thinking == first.thinking;
    let facts = [
        first.scorer.as_ref().map(|scorer| format!("scored by {scorer}")),
        first.reported.first().map(|headline| headline.metric.clone()),
        first
            .version
            .as_ref()
            .filter(|_| all.iter().any(is_other_version))
            .map(|version| format!("version {version:.12}")),
        first.total_items.filter(|_| !first.is_limited).map(|total| count(total as usize, "item")),
        first.bundles.map(|bundles| format!("intervals clustered by {}", count(bundles as usize, "bundle"))),
        first
            .thinking
            .filter(|_| board.scored().all(|(_, one)| is_shared(one)))
            .map(|one| format!("thinking {one}")),
    ];
    let facts: Vec<_> = facts.into_iter().flatten().collect();
    if facts.is_empty() { board.label.clone() } else { format!("{} ({})", board.label, facts.join(", ")) }
}

fn show_scores(board: &Board) -> Result<()> {
    let share = |entry: &Entry, of: fn(Shares) -> f64| Some(whole_percent(of(entry.summary?.shares?)));
    let lacking = |entry: &Entry, of: fn(Outcomes) -> u32| {
        let outcomes = entry.summary?.outcomes;
        (of(outcomes) > 0).then(|| whole_percent(f64::from(of(outcomes)) / f64::from(outcomes.total())))
    };
    let levelled = |entry: &Entry| {
        let moves = |one: &Entry| {
            one.levelled_score.map(|to| percent(to.score)) != own(one).map(|at| percent(at.score))
        };
        entry
            .levelled_score
            .filter(|_| board.is_linked && board.entries.iter().any(moves))
            .map(|one| percent(one.score))
    };
    let entries: Vec<_> = board.scored().map(|(entry, _)| entry).collect();
    print_table::<&Entry>(
        &entries,
        &[
            (Column::number("rank"), &|entry| entry.place.map(|place| place.to_string())),
            (Column::text("variant"), &|entry| Some(entry.starred())),
            (Column::number("score"), &|entry| Some(entry.summary?.score.map_or("-".into(), percent))),
            (Column::number("95%\ninterval"), &|entry| entry.summary?.ci95.map(interval)),
            (Column::number("n"), &|entry| entry.summary.map(items)),
            (Column::number("one\nscale"), &|entry| levelled(entry)),
            (Column::number("wrong"), &|entry| share(entry, |shares| shares.wrong)),
            (Column::number("unpars-\nable"), &|entry| share(entry, |shares| shares.unparsable)),
            (Column::number("trun-\ncated"), &|entry| share(entry, |shares| shares.truncated)),
            (Column::number("failed"), &|entry| lacking(entry, |outcomes| outcomes.failed)),
            (Column::number("unsup-\nported").optional(), &|entry| {
                lacking(entry, |outcomes| outcomes.unsupported)
            }),
            (Column::number("cost").optional(), &|entry| entry.summary?.cost_usd.map(dollars)),
        ],
    )
}

/// An outside scorer may not say.
fn items(summary: &QualitySummary) -> String {
    let listed = (summary.outcomes.total() > 0).then_some(0);
    summary.n.or(listed).map_or("?".into(), |n| n.to_string())
}

fn own(entry: &Entry) -> Option<Estimate> {
    entry.summary?.estimate()
}

/// The judges' figures, on one scale where their panels are linked.
fn show_judged(board: &Board) -> Result<()> {
    let composite = |entry: &Entry| entry.levelled.as_ref()?.composite;
    let places = board.places(|entry| composite(entry).filter(|_| board.is_linked));
    let rows = board.entries.iter().zip(places);
    let mut rows: Vec<_> =
        rows.filter_map(|(entry, place)| Some((entry, entry.levelled.as_ref()?, place))).collect();
    rows.retain(|(_, judged, _)| judged.composite.is_some() || judged.win_rate.is_some());
    let order = |entry: &Entry| composite(entry).map_or(-1.0, |one| one.score);
    rows.sort_by(|one, other| order(other.0).total_cmp(&order(one.0)));
    print_table(
        &rows,
        &[
            (Column::number("rank"), &|(.., place)| place.map(|place| place.to_string())),
            (Column::text("judged"), &|(entry, ..)| Some(entry.starred())),
            (Column::number("compo-\nsite"), &|(_, judged, _)| Some(percent(judged.composite?.score))),
            (Column::number("95%\ninterval"), &|(_, judged, _)| Some(interval(judged.composite?.ci95))),
            (Column::number("n"), &|(_, judged, _)| Some(judged.composite?.n.to_string())),
            (Column::number("rubric\n1 to 5"), &|(_, judged, _)| {
                Some(format!("{:.2}", on_five(judged.rubric?)))
            }),
            (Column::number("G-Eval"), &|(_, judged, _)| judged.g_eval.map(percent)),
            (Column::number("duels\nwon").optional(), &|(_, judged, _)| judged.win_rate.map(whole_percent)),
        ],
    )
}

fn show_notes(board: &Board) -> Result<()> {
    let mut notes = Vec::new();
    for entry in &board.entries {
        let (standing, imported) = (entry.result.standing(), entry.result.round.imported.as_ref());
        let mut add = |label: &str, text: String| notes.push((label.to_owned(), text, entry));
        entry.marks().into_iter().for_each(|mark| add("*", mark));
        if let Some(imported) = imported {
            let has_rivals =
                board.entries.iter().any(|one| board::lineage(one.result) != board::lineage(entry.result));
            let options = imported.options.iter().filter(|_| has_rivals);
            add(
                "note:",
                options.fold(imported.to_string(), |text, (name, value)| format!("{text}; {name}={value}")),
            );
        }
        if let Some(unreadable) =
            entry.levelled.as_ref().map(|judged| judged.unreadable).filter(|&count| count > 0)
        {
            add(
                "note:",
                format!("{} stayed unreadable, and count for nothing", count(unreadable as usize, "verdict")),
            );
        }
        if entry.summary.is_none() {
            add(&format!("{}:", standing.status), standing.reason.unwrap_or_default());
        }
    }
    let notes = grouped(notes, |(label, text, _)| (label.clone(), text.clone()));
    for ((label, text), about) in &notes {
        let names = some_of(about.iter().map(|(.., entry)| entry.name.as_str()), 3);
        output::note(label, &format!("{names}: {}.", text.trim_end_matches('.')))?;
        if let Ending::Failed(failure) = &about[0].2.result.ending {
            failure.log_tail.iter().try_for_each(|tail| output::log_tail(tail))?;
        }
    }
    if !board.is_linked {
        let text = "these results' judges never marked an answer together, so their marks cannot be compared; \
                    add a judge that is none of these models.";
        output::note("note:", text)?;
    }
    if notes.is_empty() && board.is_linked { Ok(()) } else { output::print("") }
}

/// Leaves out a column that no row has a cell for, and ends with an empty line.
fn print_table<Row>(rows: &[Row], figures: &[Figure<Row>]) -> Result<()> {
    let known: Vec<_> =
        figures.iter().filter(|(_, cell)| rows.iter().any(|row| cell(row).is_some())).collect();
    let mut table = Table::new(known.iter().map(|(column, _)| column.clone()));
    rows.iter()
        .for_each(|row| table.row(known.iter().map(|(_, cell)| cell(row).unwrap_or_else(|| "-".into()))));
    if rows.is_empty() { Ok(()) } else { output::print(format_args!("{table}\n")) }
}

fn percent(share: f64) -> String {
    format!("{:.1}", 100.0 * share)
}

/// A share that is not nothing never reads as 0%.
fn whole_percent(share: f64) -> String {
    if share > 0.0 && share < 0.005 { "<1%".into() } else { super::results::percent(share) }
}

fn interval([low, high]: [f64; 2]) -> String {
    format!("{}-{}", percent(low), percent(high))
}
