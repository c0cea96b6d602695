//! Speeds that another tool measured: a table for each machine and method, with what makes it unlike ours.

use super::results::percent;
use super::{figure, grouped, pairs, some_of};
use crate::output::{self, Column, Table, local_time};
use anyhow::Result;
use llmfleet_analysis::results::{Provenance, Row};
use llmfleet_analysis::speed::SpeedSummary;
use llmfleet_common::stats::Spread;
use std::collections::HashSet;

type Entry<'a> = (&'a Row, &'a Provenance, &'a SpeedSummary);
type Cell = fn(&Row, &SpeedSummary) -> Option<String>;

pub(super) fn heading(row: &Row, from: &Provenance) -> String {
    let place = match row.machine.as_ref().zip(row.profile.as_ref()) {
        Some((name, profile)) => format!("{name} ({profile})"),
        None => "An unnamed machine".into(),
    };
    let runtime = [Some(&row.runtime), row.runtime_version.as_ref()].into_iter().flatten().cloned();
    let device = row.device.as_ref().map(|device| format!(", {device}")).unwrap_or_default();
    format!("{place}: {}{device}, imported from {}", runtime.collect::<Vec<_>>().join(" "), from.tool)
}

pub(super) fn show(rows: &[Row]) -> Result<()> {
    let imported = rows.iter().filter_map(|row| Some((row, row.imported.as_ref()?, row.figures.as_ref()?)));
    for ((heading, method), rows) in grouped(imported, |(row, from, _)| (heading(row, from), &from.method)) {
        let settings = rows[0].0.settings.to_string();
        let are_alike = rows.iter().all(|(row, ..)| row.settings == rows[0].0.settings);
        output::paragraph(&if are_alike && !settings.is_empty() {
            format!("{heading} ({settings})")
        } else {
            heading
        })?;
        output::print(format_args!("{}\n", table(&rows)))?;
        output::paragraph(&format!("Figures are means of n runs, by {method}."))?;
        let limits = rows.iter().flat_map(|(row, from, _)| from.limits.iter().map(move |limit| (limit, row)));
        for (limit, about) in grouped(limits, |(limit, _)| *limit) {
            let scenarios = some_of(about.iter().map(|(_, row)| row.scenario.as_str()), 3);
            let scope = if about.len() < rows.len() { format!("{scenarios}: ") } else { String::new() };
            output::note("limit:", &format!("{scope}{limit}."))?;
        }
        output::print("")?;
    }
    Ok(())
}

fn table(rows: &[Entry]) -> Table {
    let names: Vec<_> = rows.iter().map(|entry| name(entry, rows)).collect();
    let cells: HashSet<_> = names.iter().zip(rows).map(|(name, (row, ..))| (name, &row.scenario)).collect();
    let mut columns = figures();
    if cells.len() < rows.len() {
        columns.push((Column::text("measured"), |row, _| row.ts.map(local_time)));
    }
    columns.retain(|(_, cell)| rows.iter().any(|(row, _, figures)| cell(row, figures).is_some()));
    let mut table =
        Table::new([Column::text("variant")].into_iter().chain(columns.iter().map(|(one, _)| one.clone())));
    for (name, (row, _, figures)) in names.iter().zip(rows) {
        let cells = columns.iter().map(|(_, cell)| cell(row, figures).unwrap_or_else(|| "-".into()));
        table.row([name.clone()].into_iter().chain(cells));
    }
    table
}

/// The variant's key, with the settings and options that its other rows do not all share.
fn name((row, from, _): &Entry, all: &[Entry]) -> String {
    let words = |row: &Row, from: &Provenance| {
        let settings = row.settings.asked().map(|(name, value)| format!("{name}={value}"));
        settings.chain(from.options.iter().map(|(name, value)| format!("{name}={value}"))).collect::<Vec<_>>()
    };
    let mut own = words(row, from);
    let namesakes = all.iter().filter(|(other, ..)| other.variant_key == row.variant_key);
    own.retain(|word| namesakes.clone().any(|(other, from, _)| !words(other, from).contains(word)));
    [vec![row.variant_key.clone()], own].concat().join(" ")
}

fn figures() -> Vec<(Column, Cell)> {
    vec![
        (Column::number("prompt\n+ gen"), |row, figures| Some(super::results::lengths(row, figures))),
        (Column::number("prefill\ntok/s"), |_, figures| figures.pp_tps.map(mean)),
        (Column::number("decode\ntok/s"), |_, figures| figures.tg_tps.map(mean)),
        (Column::number("at\ndepth"), |row, _| {
            Some(row.decode_depth.filter(|&depth| depth != row.n_prompt)?.to_string())
        }),
        (Column::number("n"), |row, _| Some(row.runs.to_string())),
        (Column::number("speed-\nup"), |row, _| row.speedup.map(pairs::times)),
        (Column::number("accepted").optional(), |row, _| row.acceptance.map(percent)),
        (Column::number("RAM\nGB").optional(), |row, _| row.peak_mem_gb.map(figure)),
        (Column::number("wall\ns").optional(), |row, _| row.wall_s.map(figure)),
    ]
}

fn mean(spread: Spread) -> String {
    super::results::with_spread(Spread { median: spread.mean, ..spread })
}
