//! The coverage matrix: a row for each variant, and a column for each profile, or each test where there is
//! one profile.

use super::grouped;
use crate::output::{self, Column, Table};
use anyhow::Result;
use llmfleet_analysis::coverage::{Coverage, Status};
use llmfleet_common::Test;
use std::collections::{BTreeMap, BTreeSet};

/// Beyond this, rows without a gap are left out.
const MOST_ROWS: usize = 40;
/// What a name needs at least, with the total beside it.
const LABEL_WIDTH: usize = 36;

pub(super) fn symbol(status: Status) -> char {
    match status {
        Status::Measured => '#',
        Status::Marked => '*',
        Status::Imported => 'i',
        Status::Missing => '.',
        Status::Stale => '~',
        Status::Queued => 'q',
        Status::Running => '>',
        Status::Failed => 'X',
        Status::Unsupported => '-',
    }
}

/// Some cells, summed up.
#[derive(Clone, Copy, Default)]
struct Sum {
    most_pressing: Option<Status>,
    covered: usize,
    possible: usize,
}

impl Sum {
    fn add(&mut self, status: Status, cells: usize) {
        self.most_pressing = Some(self.most_pressing.map_or(status, |other| other.min(status)));
        self.covered += cells * usize::from(status.is_covered());
        self.possible += cells * usize::from(status != Status::Unsupported);
    }

    fn symbol(self) -> char {
        self.most_pressing.map_or(' ', symbol)
    }

    fn fraction(self) -> String {
        if self.possible > 0 { format!("{}/{}", self.covered, self.possible) } else { "-".into() }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Heading<'a> {
    Place(&'a str),
    Test(Test),
}

struct MatrixRow<'a> {
    label: String,
    cells: BTreeMap<Heading<'a>, Sum>,
    total: Sum,
}

pub(super) fn show(coverage: &Coverage, all: bool) -> Result<()> {
    let places: BTreeSet<&str> = coverage.lines.iter().map(|line| line.place.as_str()).collect();
    let mut rows = rows_of(coverage, places.len() == 1);
    let mut totals: BTreeMap<Heading, Sum> = BTreeMap::new();
    for (heading, sum) in rows.iter().flat_map(|row| &row.cells) {
        let total = totals.entry(*heading).or_default();
        (total.covered, total.possible) = (total.covered + sum.covered, total.possible + sum.possible);
    }
    let every_row = rows.len();
    if !all && every_row > MOST_ROWS {
        rows.retain(|row| row.total.covered < row.total.possible);
    }
    let runtimes: BTreeSet<String> = coverage.lines.iter().map(|line| line.series.serving()).collect();
    let alike = [places.iter().copied().collect::<Vec<_>>(), runtimes.iter().map(String::as_str).collect()];
    let alike: Vec<&str> = alike.into_iter().filter(|names| names.len() == 1).flatten().collect();
    if !alike.is_empty() {
        output::paragraph(&alike.join(", "))?;
    }

    let headings: Vec<Heading> = totals.keys().copied().collect();
    let room = output::width().saturating_sub(LABEL_WIDTH);
    let is_speed = |heading: &Heading| matches!(heading, Heading::Test(test) if test.scenario().is_some());
    let spells_tests = places.len() == 1 && headings.iter().all(is_speed) && headings.len() * 6 <= room + 10;
    if spells_tests && !rows.is_empty() {
        output::print(by_test(&rows, &headings))?;
    } else if !rows.is_empty() {
        let titles: Vec<String> = (0..headings.len()).map(letters).collect();
        let columns: Vec<_> = headings.iter().zip(&titles).collect();
        let with_counts = places.len() > 1 && headings.len() * 7 <= room;
        for page in columns.chunks(room.max(10)) {
            output::print(lettered(&rows, page, with_counts))?;
        }
    }
    if rows.len() < every_row {
        output::paragraph(&format!(
            "{} rows that are measured, imported or unsupported are left out; `--all` shows them.",
            every_row - rows.len()
        ))?;
    }
    if !spells_tests {
        output::print(format_args!("\n{}", key(&totals)))?;
    }
    Ok(())
}

fn rows_of(coverage: &Coverage, by_test: bool) -> Vec<MatrixRow<'_>> {
    let subjects = grouped(&coverage.lines, |line| {
        (&line.series.variant_key, &line.series.runtime, &line.series.settings)
    });
    let first = coverage.lines.first().map(|line| line.series.serving());
    let names_runtime = subjects.iter().any(|(_, lines)| Some(lines[0].series.serving()) != first);
    let mut rows = Vec::new();
    for ((key, ..), lines) in subjects {
        let label = if names_runtime { format!("{key} {}", lines[0].series.serving()) } else { key.clone() };
        let mut row = MatrixRow { label, cells: BTreeMap::new(), total: Sum::default() };
        for (line, verdict) in
            lines.iter().flat_map(|line| line.verdicts.iter().map(move |verdict| (line, verdict)))
        {
            let status = verdict.standing.status;
            if by_test {
                verdict
                    .tests
                    .iter()
                    .for_each(|&test| row.cells.entry(Heading::Test(test)).or_default().add(status, 1));
            } else if verdict.required || status == Status::Imported {
                // Nothing is owed where another tool ran.
                let owed = if verdict.required { verdict.tests.len() } else { 0 };
                row.cells.entry(Heading::Place(&line.place)).or_default().add(status, owed);
            }
            if verdict.required {
                row.total.add(status, verdict.tests.len());
            }
        }
        rows.push(row);
    }
    rows
}

fn name(heading: Heading) -> String {
    match heading {
        Heading::Place(place) => place.into(),
        Heading::Test(test) => test.to_string(),
    }
}

fn by_test(rows: &[MatrixRow], headings: &[Heading]) -> Table {
    let tests = headings
        .iter()
        .map(|&heading| Column::number(name(heading).replace('_', "\n").replace(['p', 'g'], "")));
    let mut table =
        Table::new([Column::text("prompt\ngen")].into_iter().chain(tests).chain([Column::number("done")]));
    for row in rows {
        let cells = headings
            .iter()
            .map(|heading| row.cells.get(heading).copied().unwrap_or_default().symbol().to_string());
        table.row([row.label.clone()].into_iter().chain(cells).chain([row.total.fraction()]));
    }
    table
}

/// Many columns get one character each, with their letters written downwards.
fn lettered(rows: &[MatrixRow], columns: &[(&Heading, &String)], with_counts: bool) -> Table {
    let depth = columns.iter().map(|(_, title)| title.len()).max().unwrap_or(1);
    let title_line = |line: usize| {
        columns.iter().map(|(_, title)| format!("{title:>depth$}").as_bytes()[line] as char).collect()
    };
    let titles: Vec<Column> = match with_counts {
        true => columns.iter().map(|(_, title)| Column::number(*title)).collect(),
        false => vec![Column::number((0..depth).map(title_line).collect::<Vec<String>>().join("\n"))],
    };
    let mut table =
        Table::new([Column::text("variant")].into_iter().chain(titles).chain([Column::number("done")]));
    for row in rows {
        let sums = columns.iter().map(|(heading, _)| row.cells.get(heading).copied().unwrap_or_default());
        let counted = |sum: Sum| {
            if sum.possible > 0 {
                format!("{} {}", sum.fraction(), sum.symbol())
            } else {
                sum.symbol().into()
            }
        };
        let cells: Vec<String> =
            if with_counts { sums.map(counted).collect() } else { vec![sums.map(Sum::symbol).collect()] };
        table.row([row.label.clone()].into_iter().chain(cells).chain([row.total.fraction()]));
    }
    table
}

fn key(totals: &BTreeMap<Heading, Sum>) -> Table {
    let mut table = Table::new([Column::text(""), Column::text("column"), Column::number("done")]);
    for (number, (heading, total)) in totals.iter().enumerate() {
        table.row([letters(number), name(*heading), total.fraction()]);
    }
    table
}

/// A to Z, then AA, as a spreadsheet counts.
pub(super) fn letters(number: usize) -> String {
    let last = char::from(b'A' + (number % 26) as u8);
    if number < 26 { last.into() } else { format!("{}{last}", letters(number / 26 - 1)) }
}
