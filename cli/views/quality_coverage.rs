//! Coverage of quality: a row for each task with its lane and scorer, and a column for each variant.

use super::matrix::{letters, symbol};
use super::{grouped, some_of};
use crate::output::{self, Column, Table};
use anyhow::Result;
use llmfleet_analysis::coverage::{Coverage, Status};
use llmfleet_common::Test;
use llmfleet_registry::{CatalogueTask, Lane, catalogue};
use std::cmp::Reverse;

pub(crate) const SPEED_ONLY: &str = "speed only";
const OWN_SCORER: &str = "llmfleet";
const VARIANTS_A_PAGE: usize = 12;
const MOST_NAMED: usize = 3;

/// The variants that have no cell of the catalogue to show.
#[derive(Default)]
pub(crate) struct Untried {
    pub variants: Vec<String>,
    pub speed_only: Vec<String>,
}

/// What a quality test's label says of it.
pub(crate) struct Origin {
    /// Without its scorer, limit and settings.
    pub name: &'static str,
    pub scorer: &'static str,
    pub task: Option<&'static CatalogueTask>,
}

pub(crate) fn origin_of(test: Test) -> Origin {
    let (scorer, label) = match test {
        Test::Harness(id) => id.label().split_once('/').unwrap_or(("", id.label())),
        Test::Suite(id) | Test::Divergence(id) => (OWN_SCORER, id.label()),
        _ => ("", ""),
    };
    let name = label.split([':', '+']).next().unwrap_or(label);
    Origin { name, scorer, task: catalogue().task(name) }
}

struct Cell<'a> {
    variant: &'a str,
    test: Test,
    status: Status,
    is_required: bool,
}

impl Cell<'_> {
    /// What a plan asks for has a row of its own. Other results of one task share its row.
    fn row(&self) -> String {
        let origin = origin_of(self.test);
        match origin.task {
            _ if self.is_required => {
                self.test.to_string().trim_start_matches(&format!("{}/", origin.scorer)).into()
            }
            Some(task) => task.name.clone(),
            None => origin.name.into(),
        }
    }
}

/// The most pressing of those that a plan asks for, and otherwise the best.
fn deciding<'a>(cells: &'a [Cell], variant: &str) -> Option<&'a Cell<'a>> {
    let own = || cells.iter().filter(|cell| cell.variant == variant);
    let merit = |cell: &&Cell| (cell.status.has_figures().then_some(cell.status), Reverse(cell.status));
    own().filter(|cell| cell.is_required).min_by_key(|cell| cell.status).or_else(|| own().max_by_key(merit))
}

fn fraction<'a>(cells: impl Iterator<Item = &'a Cell<'a>> + Clone) -> String {
    let possible = cells.clone().filter(|cell| cell.status != Status::Unsupported).count();
    format!("{}/{possible}", cells.filter(|cell| cell.status.has_figures()).count())
}

pub(super) fn show(coverage: &Coverage, speed_only: &[String]) -> Result<()> {
    let cells = coverage.verdicts().flat_map(|(line, verdict)| {
        let (variant, status, is_required) =
            (&line.series.variant_key, verdict.standing.status, verdict.required);
        verdict.tests.iter().map(move |&test| Cell { variant, test, status, is_required })
    });
    let cells: Vec<Cell> = cells.collect();
    let variants: Vec<&str> = grouped(&cells, |cell| cell.variant).into_iter().map(|(key, _)| key).collect();
    let mut rows = grouped(cells, |cell| (cell.row(), cell.is_required.then_some(cell.test)));
    rows.sort_by_cached_key(|((name, _), cells)| {
        let task = origin_of(cells[0].test).task;
        let rank = task.and_then(|task| catalogue().tasks.iter().position(|other| other.name == task.name));
        (rank.unwrap_or(usize::MAX), name.clone())
    });

    for (page, keys) in variants.chunks(VARIANTS_A_PAGE).enumerate() {
        let titles: Vec<_> = (0..keys.len()).map(|column| letters(page * VARIANTS_A_PAGE + column)).collect();
        let about = [Column::text("task"), Column::text("lane"), Column::text("scored by").optional()];
        let mut table = Table::new(about.into_iter().chain([Column::text(titles.join(" "))]));
        for ((name, _), cells) in &rows {
            let deciding: Vec<_> = keys.iter().map(|key| deciding(cells, key)).collect();
            let mark = |(cell, title): (&Option<&Cell>, &String)| {
                format!("{:1$}", cell.map_or(' ', |cell| symbol(cell.status)), title.len())
            };
            let scorers = deciding.iter().flatten().map(|cell| origin_of(cell.test).scorer);
            let marks = deciding.iter().zip(&titles).map(mark).collect::<Vec<_>>().join(" ");
            table.row([name.clone(), lane_of(origin_of(cells[0].test).task), some_of(scorers, 1), marks]);
        }
        output::print(format_args!("{table}\n"))?;
    }

    let mut key =
        Table::new([Column::text(""), Column::text("variant"), Column::number("done"), Column::text("")]);
    for (number, &variant) in variants.iter().enumerate() {
        let done = fraction(rows.iter().filter_map(|(_, cells)| deciding(cells, variant)));
        let note = if speed_only.iter().any(|key| key == variant) { SPEED_ONLY } else { "" };
        key.row([letters(number), variant.into(), done, note.into()]);
    }
    output::print(key)?;
    let shown =
        rows.iter().flat_map(|(_, cells)| variants.iter().filter_map(|variant| deciding(cells, variant)));
    super::coverage::show_totals(shown.map(|cell| (cell.status, 1)))
}

fn lane_of(task: Option<&CatalogueTask>) -> String {
    let lane = task.and_then(|task| task.lane).map(|lane| lane.to_string());
    let directional = task.filter(|task| task.directional).map(|_| "directional".to_owned());
    lane.into_iter().chain(directional).collect::<Vec<_>>().join(", ")
}

pub(super) fn show_untried(Untried { variants, speed_only }: &Untried) -> Result<()> {
    let some = |keys: &[String]| some_of(keys.iter().map(String::as_str), MOST_NAMED);
    if !variants.is_empty() {
        let tasks = |lane| {
            format!("{} {lane}", catalogue().tasks.iter().filter(|task| task.lane == Some(lane)).count())
        };
        let [primary, optional, diagnostic] = [Lane::Primary, Lane::Optional, Lane::Diagnostic].map(tasks);
        let what = format!("none of the task catalogue's {primary}, {optional} and {diagnostic} tasks");
        output::note(
            "quality:",
            &format!("{what} has run on {}; `--all` lists them, and `--plan` plans them", some(variants)),
        )?;
    }
    if !speed_only.is_empty() {
        output::note(&format!("{SPEED_ONLY}:"), &some(speed_only))?;
    }
    Ok(())
}
