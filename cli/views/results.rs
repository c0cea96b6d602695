//! Speed results: a table for each machine and runtime, then why any cell is marked or has no figures.

use super::{figure, grouped, some_of, with_settings};
use crate::output::{self, Column, Table, local_time};
use anyhow::Result;
use llmfleet_analysis::coverage::Status;
use llmfleet_analysis::results::Row;
use llmfleet_analysis::speed::{Mark, SpeedSummary};
use llmfleet_common::stats::Spread;
use llmfleet_common::text::{count, file_size};
use std::collections::HashSet;

const MOST_NOTES: usize = 20;

/// Ends with an empty line.
pub(crate) fn show(rows: &[Row]) -> Result<()> {
    let measured = rows.iter().filter_map(|row| Some((row, row.figures.as_ref()?)));
    let tables = grouped(measured, |(row, _)| heading(row));
    for (heading, rows) in &tables {
        output::paragraph(heading)?;
        output::print(format_args!("{}\n", table(rows)))?;
    }
    if !tables.is_empty() {
        output::paragraph("Figures are medians of n runs; ± is their standard deviation.")?;
    }
    show_marks(rows)?;
    show_gaps(rows)?;
    output::print("")
}

pub(super) fn heading(row: &Row) -> String {
    let stamp = row.stamp.as_ref();
    let Some((machine, engine)) = stamp.and_then(|stamp| stamp.machine.as_ref().zip(stamp.engine.as_ref()))
    else {
        let url = stamp.and_then(|stamp| stamp.basis.model.split(' ').next());
        return format!("Endpoint {}", url.unwrap_or_default());
    };
    let runtime = [Some(row.runtime.as_str()), engine.version.as_deref()]
        .into_iter()
        .flatten()
        .collect::<Vec<_>>()
        .join(" ");
    let threads = count(engine.threads as usize, "thread");
    let runtime = with_settings(&runtime, &row.settings);
    format!("{} ({}): {runtime}, {}, {threads}", machine.name, machine.profile, engine.device)
}

fn table(rows: &[(&Row, &SpeedSummary)]) -> Table {
    type Cell = fn(&Row, &SpeedSummary) -> Option<String>;
    let mut columns: Vec<(Column, Cell)> = vec![
        (Column::text("variant"), |row, _| {
            Some(row.variant_key.clone() + if row.status == Status::Marked { "*" } else { "" })
        }),
        (Column::number("prompt\n+ gen"), |row, figures| Some(lengths(row, figures))),
        (Column::number("prefill\ntok/s"), |_, figures| figures.pp_tps.map(with_spread)),
        (Column::number("decode\ntok/s"), |_, figures| figures.tg_tps.map(with_spread)),
        (Column::number("TTFT\nms"), |_, figures| figures.ttft_ms.map(with_spread)),
        (Column::number("n"), |row, _| Some(row.runs.to_string())),
    ];
    let optional: [(&str, Cell); 6] = [
        ("RAM GB\n@context", |row, _| Some(format!("{} @{}", figure(row.peak_mem_gb?), row.context?))),
        ("GPU\nGB", |row, _| row.peak_gpu_mem_gb.map(figure)),
        ("ms/token\np50 p99", |_, figures| {
            figures.itl_ms.map(|gaps| format!("{} {}", figure(gaps.p50), figure(gaps.p99)))
        }),
        ("wall\ns", |row, _| row.wall_s.map(figure)),
        ("load\ns", |row, _| row.load_s.map(figure)),
        ("size", |row, _| row.weight_bytes.map(file_size)),
    ];
    let cells: HashSet<_> = rows.iter().map(|(row, _)| (&row.variant_key, &row.scenario)).collect();
    if cells.len() < rows.len() {
        columns.push((Column::text("measured"), |row, _| row.ts.map(local_time)));
    }
    let is_known = |(_, cell): &(&str, Cell)| rows.iter().any(|(row, figures)| cell(row, figures).is_some());
    columns.extend(
        optional.into_iter().filter(is_known).map(|(title, cell)| (Column::number(title).optional(), cell)),
    );

    let mut table = Table::new(columns.iter().map(|(column, _)| column.clone()));
    for (row, figures) in rows {
        table.row(columns.iter().map(|(_, cell)| cell(row, figures).unwrap_or_else(|| "-".into())));
    }
    table
}

/// The real lengths, where they are not those asked for.
fn lengths(row: &Row, figures: &SpeedSummary) -> String {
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

fn with_spread(spread: Spread) -> String {
    let percent = spread.sd.map(|sd| 100.0 * sd / spread.median).filter(|percent| percent.is_finite());
    // Rounded up, so that no figure claims to be exact.
    figure(spread.median) + &percent.map(|percent| format!(" ±{:.0}%", percent.ceil())).unwrap_or_default()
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
    let mut notes =
        grouped(rows.iter().filter(|row| row.figures.is_none()), |row| (row.status, row.reason.clone()));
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
        let reason = reason.as_deref().unwrap_or_default();
        output::note(&format!("{status}:"), &format!("{variants} ({scenarios}){places}: {reason}"))?;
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
