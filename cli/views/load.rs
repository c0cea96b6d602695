//! Shows load results, those that failed too.

mod batches;
mod live;
mod plot;

pub(crate) use live::LiveView;

use super::{figure, grouped, results::heading, some_of};
use crate::output::{self, Column, Table, local_time};
use anyhow::Result;
use llmfleet_analysis::coverage::Standing;
use llmfleet_analysis::load::{Distribution, LevelSummary, LoadSummary};
use llmfleet_analysis::results::{Row, SpeedResult};
use llmfleet_analysis::tasks::TaskResult;
use llmfleet_common::text::{count, dollars};
use llmfleet_common::{Ending, LoadTest, RoundId};
use plot::{Curve, Point};
use serde_json::{Value, json};
use std::collections::HashSet;

/// What a level's row has in common with a speed result's.
const SHARED_FIELDS: [&str; 19] = [
    "variant_key",
    "model_id",
    "fmt",
    "quant",
    "runtime",
    "runtime_version",
    "settings",
    "machine",
    "profile",
    "chip",
    "device",
    "sha256",
    "scenario",
    "context",
    "ts",
    "sweep",
    "round",
    "log_tail",
    "stamp",
];
const MOST_NOTES: usize = 20;

#[derive(Clone, Copy)]
struct Level<'a> {
    result: &'a TaskResult,
    summary: &'a LoadSummary,
    figures: &'a LevelSummary,
}

fn levels_of(result: &TaskResult) -> impl Iterator<Item = Level<'_>> {
    let summaries = result.load().into_iter();
    summaries
        .flat_map(move |summary| summary.levels.iter().map(move |figures| Level { result, summary, figures }))
}

fn stamped(result: &TaskResult) -> Row {
    let TaskResult { round, ending, closed_at, .. } = result.clone();
    Row::of_result(SpeedResult { round, ending, closed_at, summary: Default::default() })
}

/// Such as `llama.cpp on studio`.
fn place_of(result: &TaskResult) -> String {
    let machine = result.round.stamp.machine.as_ref().map(|machine| format!(" on {}", machine.name));
    result.round.cell.series().serving() + &machine.unwrap_or_default()
}

/// One for each level, and one for a result that has none.
pub(crate) fn rows(results: &[&TaskResult]) -> Result<Vec<Value>> {
    let mut rows = Vec::new();
    for result in results {
        let (speed_row, standing) = (serde_json::to_value(stamped(result))?, result.standing());
        let row = |mut row: Value, own: Value| {
            SHARED_FIELDS.into_iter().for_each(|name| row[name] = speed_row[name].clone());
            row["test"] = "load".into();
            own.as_object().into_iter().flatten().for_each(|(name, value)| row[name] = value.clone());
            row
        };
        if result.load().is_none() {
            let concurrency = LoadTest::concurrency_in(&result.round.cell.test.to_string());
            let unknown = json!({
                "concurrency": concurrency, "completed": 0, "failed": null,
                "output_tps": null, "ttft_ms": null, "tpot_ms": null, "itl_ms": null,
            });
            rows.push(row(unknown, json!({ "status": standing.status, "reason": standing.reason })));
        }
        for level @ Level { summary, figures, .. } in levels_of(result) {
            let marks: Vec<_> = figures.marks.iter().map(ToString::to_string).collect();
            let standing = Standing::of(&Ending::Completed, &marks);
            let own = json!({
                "status": standing.status,
                "reason": standing.reason,
                "marks": marks,
                "workload": summary.workload,
                "target": summary.target,
                "best": summary.search.map(|_| level.is_headline()),
                "rejected_fields": summary.rejected_fields,
                "peak_memory": summary.peak_memory,
                "cost_usd": result.round.price.and_then(|price| price.of(figures.usage)).filter(|_| summary.search.is_some()).or(summary.cost_usd),
            });
            rows.push(row(serde_json::to_value(figures)?, own));
        }
    }
    Ok(rows)
}

/// Ends with an empty line.
pub(crate) fn show(results: &[&TaskResult]) -> Result<()> {
    let measured = results.iter().copied().filter(|result| result.load().is_some());
    let (mut curves, mut has_levels) = (Vec::new(), false);
    let places = grouped(measured, |result| heading(&stamped(result)));
    for (place, results) in &places {
        output::paragraph(place)?;
        let levels = results.iter().flat_map(|result| levels_of(result));
        for ((name, _), mut levels) in grouped(levels, Level::series) {
            output::paragraph(&name)?;
            if levels[0].figures.batch.is_some() {
                batches::show(&levels)?;
                continue;
            }
            has_levels = true;
            levels.sort_by(|one, other| one.load().total_cmp(&other.load()));
            output::print(format_args!("{}\n", table(&levels, level_columns())))?;
            show_details(&levels)?;
            let name =
                if places.len() > 1 { format!("{name}, {}", place_of(levels[0].result)) } else { name };
            curves.push(Curve { name, points: levels.iter().filter_map(Level::point).collect() });
        }
    }
    if let Some(plot) = plot::draw(&curves, output::width()) {
        output::print(format_args!("{plot}\n"))?;
    }
    if has_levels {
        output::paragraph("Tokens a second are those of the steady window. Times are in milliseconds.")?;
    }
    show_notes(results)?;
    output::print("")
}

impl Level<'_> {
    /// The title of its table, and what keeps a search's levels apart from others'.
    fn series(&self) -> (String, Option<RoundId>) {
        let round = &self.result.round;
        let pace = match (self.figures.rate, self.figures.poisson) {
            (None, _) => "",
            (_, false) => ", at an even rate",
            (_, true) => ", at a Poisson rate",
        };
        let title = format!("{}, {}{pace}", round.cell.variant_key, self.summary.workload);
        (title, self.summary.search.map(|_| round.id))
    }

    fn load(&self) -> f64 {
        self.figures.rate.unwrap_or(self.figures.concurrency.unwrap_or(0).into())
    }

    fn is_headline(&self) -> bool {
        self.summary.headline().is_some_and(|headline| std::ptr::eq(headline, self.figures))
    }

    /// Such as `c16`, `2.5/s` or `x2`.
    fn name(&self) -> String {
        let LevelSummary { rate, concurrency, trace_speed, batch, .. } = self.figures;
        let words = [
            batch.as_ref().map(|batch| format!("batch {}", batch.number)),
            rate.map(|rate| format!("{}/s", (rate * 1e3).round() / 1e3)),
            trace_speed.map(|speed| format!("x{speed}")),
            concurrency.filter(|_| batch.is_none()).map(|streams| format!("c{streams}")),
        ];
        words.into_iter().flatten().collect::<Vec<_>>().join(" ")
    }

    fn star(&self) -> &'static str {
        if self.figures.marks.is_empty() { "" } else { "*" }
    }

    fn point(&self) -> Option<Point> {
        let latency = self.figures.latency_from_schedule_ms.or(self.figures.latency_ms)?;
        Some(Point {
            label: self.name() + self.star(),
            output_tps: self.figures.output_tps?,
            latency_ms: latency.p90,
        })
    }
}

type Cell<Of> = (Column, fn(&Of) -> Option<String>);

/// Without the columns that are empty throughout.
fn table<Of>(rows: &[Of], mut columns: Vec<Cell<Of>>) -> Table {
    columns.retain(|(_, cell)| rows.iter().any(|row| cell(row).is_some()));
    let mut table = Table::new(columns.iter().map(|(column, _)| column.clone()));
    for row in rows {
        table.row(columns.iter().map(|(_, cell)| cell(row).unwrap_or_else(|| "-".into())));
    }
    table
}

fn p50(times: Option<Distribution>) -> Option<String> {
    times.map(|times| figure(times.p50))
}

fn p99(times: Option<Distribution>) -> Option<String> {
    times.map(|times| figure(times.p99))
}

fn level_columns<'a>() -> Vec<Cell<Level<'a>>> {
    let optional = |title| Column::number(title).optional();
    vec![
        (Column::text("load"), |level| Some(level.name() + level.star())),
        (Column::number("done"), |level| Some(level.figures.completed.to_string())),
        (Column::number("failed"), |level| {
            Some(level.figures.failed.to_string()).filter(|failed| failed != "0")
        }),
        (Column::number("total\ntok/s"), |level| level.figures.output_tps.map(figure)),
        (Column::number("user\ntok/s"), |level| level.figures.user_tps.map(figure)),
        (Column::number("TTFT\np50"), |level| p50(level.figures.ttft_ms)),
        (Column::number("TTFT\np99"), |level| p99(level.figures.ttft_ms)),
        (Column::number("TPOT\np50"), |level| p50(level.figures.tpot_ms)),
        (Column::number("latency\np50"), |level| p50(level.figures.latency_ms)),
        (Column::number("from due\np50"), |level| p50(level.figures.latency_from_schedule_ms)),
        (Column::number("good"), |level| {
            level.figures.good_share.map(|share| format!("{}%", (share * 1e3).floor() / 10.0))
        }),
        (optional("good\nreq/s"), |level| level.figures.goodput_rps.map(figure)),
        (optional("answer\np50"), |level| {
            p50(level.figures.first_answer_ms)
                .filter(|answer| Some(answer) != p50(level.figures.ttft_ms).as_ref())
        }),
        (optional("later\nTTFT"), |level| p50(level.figures.later_turn_ttft_ms)),
        (optional("TPOT\np99"), |level| p99(level.figures.tpot_ms)),
        (optional("gap\np99"), |level| p99(level.figures.itl_ms)),
        (optional("latency\np99"), |level| p99(level.figures.latency_ms)),
        (optional("cost"), |level| {
            level.summary.cost_usd.filter(|_| level.summary.search.is_none()).map(dollars)
        }),
    ]
}

/// What a search found, or how a lone level went over time.
fn show_details(levels: &[Level]) -> Result<()> {
    let summary = levels[0].summary;
    if levels.iter().map(Level::name).collect::<HashSet<_>>().len() < levels.len() {
        let times: Vec<_> = levels.iter().map(|level| local_time(level.result.closed_at)).collect();
        output::note("Measured, from the top:", &format!("{}.\n", times.join(", ")))?;
    }
    if let [only] = levels {
        let rates: Vec<_> = only.figures.timeline.iter().filter_map(|moment| moment.output_tps).collect();
        if rates.len() > 3 {
            output::print(format_args!(
                "tok/s over {:.0} s: {}\n",
                only.figures.seconds,
                live::sparkline(&rates)
            ))?;
        }
    }
    let Some((search, target)) = summary.search.zip(summary.target) else { return Ok(()) };
    let verdict = match levels.iter().find(|level| level.is_headline()) {
        Some(best) => {
            let load = best.figures.rate.map_or_else(|| count(best.load() as usize, "user"), |_| best.name());
            let bound =
                if search.found_limit { "" } else { ", and the search ended before the server's limit" };
            format!("The highest load with {target} is {load}{}{bound}.\n", best.star())
        }
        None => format!("No load had {target}.\n"),
    };
    output::paragraph(&verdict)
}

fn show_notes(results: &[&TaskResult]) -> Result<()> {
    let levels = || results.iter().flat_map(|result| levels_of(result));
    // A level is named by only as much as tells it from the others.
    let parts: [fn(&Level) -> String; 3] = [
        |level| level.result.round.cell.variant_key.clone(),
        |level| place_of(level.result),
        |level| level.summary.workload.clone(),
    ];
    let varies =
        |part: &fn(&Level) -> String| levels().map(|level| part(&level)).collect::<HashSet<_>>().len() > 1;
    let parts: Vec<_> = parts.into_iter().filter(varies).collect();
    let name = |level: &Level| parts.iter().map(|part| part(level) + " ").collect::<String>() + &level.name();
    let marks = levels().flat_map(|level| level.figures.marks.iter().map(move |mark| (mark, name(&level))));
    for (note, marked) in
        grouped(marks, |(mark, _)| format!("{mark}; {}", mark.fix())).iter().take(MOST_NOTES)
    {
        output::note("*", &format!("{}: {note}.", some_of(marked.iter().map(|(_, name)| name.as_str()), 3)))?;
    }
    for level in levels().filter(|level| level.figures.failed > 0).take(MOST_NOTES) {
        let causes: Vec<_> =
            level.figures.errors.iter().map(|(cause, errors)| format!("{} {cause}", errors.count)).collect();
        output::note("errors:", &format!("{}: {}.", name(&level), causes.join(", ")))?;
    }
    let gaps = results.iter().filter(|result| result.load().is_none()).map(|result| stamped(result));
    for ((status, reason), rows) in
        grouped(gaps, |row| (row.status, row.reason.clone())).iter().take(MOST_NOTES)
    {
        let variants = some_of(rows.iter().map(|row| row.variant_key.as_str()), 3);
        let scenarios = some_of(rows.iter().map(|row| row.scenario.as_str()), 2);
        output::note(
            &format!("{status}:"),
            &format!("{variants} ({scenarios}): {}", reason.as_deref().unwrap_or_default()),
        )?;
        rows.iter().find_map(|row| row.log_tail.as_deref()).map_or(Ok(()), output::log_tail)?;
    }
    Ok(())
}
