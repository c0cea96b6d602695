//! Speed results: a table for each machine and runtime, then why any cell is marked or has no figures.

use super::{figure, grouped, imported, pairs, some_of, with_settings};
use crate::output::{self, Column, Table, local_time, rough_duration};
use anyhow::Result;
use llmfleet_analysis::coverage::Status;
use llmfleet_analysis::results::Row;
use llmfleet_analysis::speed::{Mark, SpeedSummary, Sustained};
use llmfleet_common::stats::Spread;
use llmfleet_common::text::{count, file_size, plus_minus};
use llmfleet_common::{Settings, Spoiler};
use std::collections::HashSet;

const MOST_NOTES: usize = 20;

/// Ends with an empty line.
pub(crate) fn show(rows: &[Row]) -> Result<()> {
    if rows.iter().all(|row| row.status != Status::Imported) {
        return show_own(rows);
    }
    let (outside, own): (Vec<_>, Vec<_>) =
        rows.iter().cloned().partition(|row| row.status == Status::Imported);
    if !own.is_empty() {
        show_own(&own)?;
    }
    imported::show(&outside)
}

fn show_own(rows: &[Row]) -> Result<()> {
    let measured = rows.iter().filter_map(|row| Some((row, row.figures.as_ref()?)));
    let paired = pairs::rounds(rows);
    let measured = measured.filter(|(row, _)| row.round.is_none_or(|round| !paired.contains(&round)));
    let tables = grouped(measured, |(row, _)| heading(row));
    for (heading, rows) in &tables {
        output::paragraph(heading)?;
        let (sustained, rested): (Vec<_>, Vec<_>) =
            rows.iter().copied().partition(|(row, _)| row.test == "sustained");
        let tables = [
            table(&rested, speed_columns(&rested)),
            table(&sustained, sustained_columns()),
            table(&metered(&rested), energy_columns()),
        ];
        tables.iter().flatten().try_for_each(|table| output::print(format_args!("{table}\n")))?;
        show_bases(&rested)?;
    }
    pairs::show(rows)?;
    if !tables.is_empty() || !paired.is_empty() {
        output::paragraph("Figures are medians of n runs; ± is their standard deviation.")?;
    }
    show_marks(rows)?;
    let outdated =
        some_of(rows.iter().filter(|row| row.weights_changed).map(|row| row.variant_key.as_str()), 3);
    if !outdated.is_empty() {
        output::note(
            "stale:",
            &format!("{outdated}: measured with other weights than the registry now has."),
        )?;
    }
    show_gaps(rows)?;
    output::print("")
}

pub(super) fn heading(row: &Row) -> String {
    heading_with(row, &row.settings)
}

pub(super) fn heading_with(row: &Row, settings: &Settings) -> String {
    match &row.imported {
        Some(from) if row.status == Status::Imported => imported::heading(row, from),
        Some(from) => format!("{}, imported from {}", place(row, settings), from.tool),
        None => place(row, settings),
    }
}

fn place(row: &Row, settings: &Settings) -> String {
    let stamp = row.stamp.as_ref();
    let Some((machine, engine)) = stamp.and_then(|stamp| stamp.machine.as_ref().zip(stamp.engine.as_ref()))
    else {
        let url = stamp.and_then(|stamp| stamp.basis.model.split(' ').next());
        let host = row
            .machine
            .as_ref()
            .zip(row.profile.as_ref())
            .map(|(name, profile)| format!(" on {name} ({profile})"));
        return format!("Endpoint {}{}", url.unwrap_or_default(), host.unwrap_or_default());
    };
    let runtime = [Some(row.runtime.as_str()), engine.version.as_deref()]
        .into_iter()
        .flatten()
        .collect::<Vec<_>>()
        .join(" ");
    let threads =
        engine.threads.map(|threads| format!(", {}", count(threads as usize, "thread"))).unwrap_or_default();
    let runtime = with_settings(&runtime, settings);
    format!("{} ({}): {runtime}, {}{threads}", machine.name, machine.profile, engine.device)
}

type Measured<'a> = (&'a Row, &'a SpeedSummary);
type Cell = fn(&Row, &SpeedSummary) -> Option<String>;

fn table(rows: &[Measured], figures: Vec<(Column, Cell)>) -> Option<Table> {
    let mut columns: Vec<(Column, Cell)> = vec![
        (Column::text("variant"), |row, _| {
            Some(row.variant_key.clone() + if row.status == Status::Marked { "*" } else { "" })
        }),
        (Column::number("prompt\n+ gen"), |row, figures| Some(lengths(row, figures))),
    ];
    columns.extend(figures);
    let cells: HashSet<_> = rows.iter().map(|(row, _)| (&row.variant_key, &row.scenario)).collect();
    if cells.len() < rows.len() {
        columns.push((Column::text("measured"), |row, _| row.ts.map(local_time)));
    }
    let mut table = Table::new(columns.iter().map(|(column, _)| column.clone()));
    for (row, figures) in rows {
        table.row(columns.iter().map(|(_, cell)| cell(row, figures).unwrap_or_else(|| "-".into())));
    }
    (!rows.is_empty()).then_some(table)
}

fn speed_columns(rows: &[Measured]) -> Vec<(Column, Cell)> {
    let mut columns: Vec<(Column, Cell)> = vec![
        (Column::number("prefill\ntok/s"), |_, figures| figures.pp_tps.map(with_spread)),
        (Column::number("decode\ntok/s"), |_, figures| figures.tg_tps.map(with_spread)),
        (Column::number("TTFT\nms"), |_, figures| figures.ttft_ms.map(with_spread)),
        (Column::number("n"), |row, _| Some(row.runs.to_string())),
    ];
    let optional: [(&str, Cell); 8] = [
        ("MBU", |row, _| row.mbu.map(percent)),
        ("on\nGPU", |row, _| {
            row.gpu_percent.filter(|share| (1..100).contains(share)).map(|share| format!("{share}%"))
        }),
        ("RAM GB\n@context", |row, _| Some(format!("{} @{}", figure(row.peak_mem_gb?), row.context?))),
        ("GPU\nGB", |row, _| Some(figure(row.peak_gpu_mem_gb?) + reserved(row))),
        ("ms/token\np50 p99", |_, figures| {
            figures.itl_ms.map(|gaps| format!("{} {}", figure(gaps.p50), figure(gaps.p99)))
        }),
        ("wall\ns", |row, _| row.wall_s.map(figure)),
        ("load\ns", |row, _| row.load_s.map(figure)),
        ("size", |row, _| row.weight_bytes.map(file_size)),
    ];
    let is_known = |(_, cell): &(&str, Cell)| rows.iter().any(|(row, figures)| cell(row, figures).is_some());
    for (title, cell) in optional.into_iter().filter(is_known) {
        let column = Column::number(title);
        columns.push((if title == "MBU" { column } else { column.optional() }, cell));
    }
    columns
}

fn sustained_columns() -> Vec<(Column, Cell)> {
    vec![
        (Column::number("sustained\nfor"), |_, figures| {
            Some(rough_duration(figures.sustained.as_ref()?.seconds.into()))
        }),
        (Column::number("decode\ntok/s"), |_, figures| figures.tg_tps.map(with_spread)),
        (Column::number("at the\nstart"), |_, figures| Some(figure(figures.sustained.as_ref()?.start_tps))),
        (Column::number("at the\nend"), |_, figures| {
            let Sustained { start_tps, end_tps, .. } = *figures.sustained.as_ref()?;
            Some(format!("{} {:+.0}%", figure(end_tps), 100.0 * (end_tps / start_tps - 1.0)))
        }),
        (Column::number("n").optional(), |row, _| Some(row.runs.to_string())),
    ]
}

fn metered<'a>(rows: &[Measured<'a>]) -> Vec<Measured<'a>> {
    rows.iter().copied().filter(|(row, _)| row.watts.is_some()).collect()
}

fn energy_columns() -> Vec<(Column, Cell)> {
    vec![
        (Column::number("decode\nwatts"), |_, figures| figures.watts.map(with_spread)),
        (Column::number("tokens\nper joule"), |_, figures| figures.tokens_per_joule.map(with_spread)),
        (Column::text("meters\ncover"), |_, figures| figures.power_covers.clone()),
    ]
}

/// What the figures above are held against, and what they leave out.
fn show_bases(rows: &[Measured]) -> Result<()> {
    let limits: Vec<_> =
        rows.iter().filter_map(|(_, figures)| Some(figures.traffic?.limit.to_string())).collect();
    let mut notes = Vec::new();
    if !limits.is_empty() {
        notes.push(format!("MBU is decode's share of {}.", some_of(limits.iter().map(String::as_str), 2)));
    }
    let discarded = rows.iter().map(|(_, figures)| figures.discarded_runs as usize).sum();
    let reasons = rows.iter().flat_map(|(_, figures)| &figures.discarded_for);
    notes.extend(left_out(discarded, reasons).map(|runs| format!("Left out: {runs}.")));
    if notes.is_empty() {
        return Ok(());
    }
    output::paragraph(&notes.join(" "))?;
    output::print("")
}

/// Such as "2 runs spoiled by swapping".
pub(super) fn left_out<'a>(runs: usize, reasons: impl IntoIterator<Item = &'a Spoiler>) -> Option<String> {
    let reasons: Vec<_> = reasons.into_iter().map(ToString::to_string).collect();
    let reasons = some_of(reasons.iter().map(String::as_str), usize::MAX);
    (runs > 0).then(|| format!("{} spoiled by {reasons}", count(runs, "run")))
}

pub(super) fn reserved(row: &Row) -> &'static str {
    if row.memory_reserved == Some(true) { " reserved" } else { "" }
}

pub(super) fn percent(share: f64) -> String {
    format!("{:.0}%", share * 100.0)
}

/// The real lengths, where they are not those asked for.
pub(super) fn lengths(row: &Row, figures: &SpeedSummary) -> String {
    let (mut prompt, mut generated) = (row.n_prompt, row.n_gen);
    for mark in &figures.marks {
        match mark {
            Mark::PromptLength { tokens, .. } => prompt = *tokens,
            Mark::ShortOutput { tokens, .. } => generated = *tokens,
            _ => {}
        }
    }
    format!("{prompt}+{generated}")
}

pub(super) fn with_spread(spread: Spread) -> String {
    figure(spread.median) + &spread.sd.and_then(|sd| plus_minus(spread.median, sd)).unwrap_or_default()
}

fn show_marks(rows: &[Row]) -> Result<()> {
    let marks = rows
        .iter()
        .flat_map(|row| row.figures.iter().flat_map(|figures| &figures.marks).map(move |mark| (mark, row)));
    let notes = grouped(marks, |(mark, _)| format!("{mark}; {}", mark.fix()));
    for (note, marked) in notes.iter().take(MOST_NOTES) {
        output::note(
            "*",
            &format!("{}: {note}.", some_of(marked.iter().map(|(_, row)| row.variant_key.as_str()), 3)),
        )?;
    }
    tell_of_others(notes.len())
}

fn show_gaps(rows: &[Row]) -> Result<()> {
    let runtime = |row: &Row| with_settings(&row.runtime, &row.settings);
    let has_several_runtimes = rows.iter().map(runtime).collect::<HashSet<_>>().len() > 1;
    let gaps = rows.iter().filter(|row| row.figures.is_none());
    let mut notes = grouped(gaps, |row| (row.status, row.reason.clone()));
    notes.sort_by_key(|((status, _), _)| *status);
    let has_several_places =
        rows.iter().filter_map(|row| row.profile.as_ref()).collect::<HashSet<_>>().len() > 1;
    for ((status, reason), rows) in notes.iter().take(MOST_NOTES) {
        let variants = some_of(rows.iter().map(|row| row.variant_key.as_str()), 3);
        let scenarios = some_of(rows.iter().map(|row| row.scenario.as_str()), 2);
        let places =
            some_of(rows.iter().filter_map(|row| row.machine.as_deref().or(row.profile.as_deref())), 2);
        let places =
            if has_several_places && !places.is_empty() { format!(" on {places}") } else { String::new() };
        let runtimes: Vec<_> = rows.iter().filter(|_| has_several_runtimes).map(|row| runtime(row)).collect();
        let runtimes = if runtimes.is_empty() {
            String::new()
        } else {
            format!("; {}", some_of(runtimes.iter().map(String::as_str), 2))
        };
        let reason = reason.as_deref().unwrap_or_default();
        output::note(
            &format!("{status}:"),
            &format!("{variants} ({scenarios}{runtimes}){places}: {reason}"),
        )?;
        if let Some(tail) = rows.iter().find_map(|row| row.log_tail.as_ref()) {
            output::log_tail(tail)?;
        }
    }
    tell_of_others(notes.len())
}

fn tell_of_others(notes: usize) -> Result<()> {
    if notes <= MOST_NOTES {
        return Ok(());
    }
    output::paragraph(&format!("{} more are in `llmfleet coverage --all`.", notes - MOST_NOTES))
}
