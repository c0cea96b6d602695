//! What a score is made of, with a column for each variant.

use super::board::Board;
use super::{interval, percent};
use crate::output::{self, Column, Table, local_time};
use crate::views::{figure, grouped, some_of};
use anyhow::Result;
use console::measure_text_width;
use llmfleet_analysis::quality::{Facet, Group, QualitySummary};
use llmfleet_analysis::tasks::TaskResult;
use llmfleet_common::Reported;
use llmfleet_common::text::dollars;

/// The suites whose parts are the point of them, with the titles of those.
const SHOWN_IN_PARTS: [(&str, &[(Facet, &str)]); 3] = [
    ("causal", &[(Facet::Subcategory, "asked as"), (Facet::Bundle, "bundle")]),
    ("needles", &[(Facet::Category, "of the context")]),
    ("memory-stability", &[(Facet::Subcategory, "policy")]),
];

/// A row's name, and one variant's cell in it.
type Cells = Vec<(String, String)>;

pub(super) fn show(board: &Board, detail: bool) -> Result<()> {
    let Some((_, first)) = board.scored().next() else { return Ok(()) };
    let name = first.task.split('@').next().filter(|_| first.scorer.is_none());
    let own = SHOWN_IN_PARTS.iter().find(|(suite, _)| Some(*suite) == name);
    let own = own.map_or(&[][..], |(_, facets)| facets);
    let by_variant = |title: &str, cells: &dyn Fn(&QualitySummary) -> Cells| {
        print_grid(
            title,
            board.scored().map(|(entry, summary)| (entry.name.clone(), cells(summary))).collect(),
        )
    };
    for facet in Facet::ALL {
        let title = own.iter().find(|(own, _)| *own == facet).map(|(_, title)| (*title).to_owned());
        let Some(title) = title.or(detail.then(|| facet.to_string())) else { continue };
        by_variant(&title, &|summary| {
            summary
                .breakdowns
                .get(&facet)
                .into_iter()
                .flatten()
                .map(|group| group_cell(group, facet))
                .collect()
        })?;
    }
    by_variant("figure", &|summary| figures(summary, detail))?;
    if detail {
        let facts = board.scored().map(|(entry, summary)| (entry.name.clone(), facts(entry.result, summary)));
        print_grid("run", facts.collect())?;
    }
    Ok(())
}

/// One bundle is one observation, which has no interval to speak of.
fn group_cell(group: &Group, facet: Facet) -> (String, String) {
    let cell = |(score, ci95): (f64, _)| match facet {
        Facet::Bundle => format!("{} of {}", (score * f64::from(group.n) * 10.0).round() / 10.0, group.n),
        _ => format!("{} ({}) n={}", percent(score), interval(ci95), group.n),
    };
    (group.name.clone(), group.score.zip(group.ci95).map_or("-".into(), cell))
}

fn figures(summary: &QualitySummary, detail: bool) -> Cells {
    let passes = summary.pass_at.iter().map(|(k, chance)| (format!("pass@{k}"), number(*chance)));
    let metrics = summary.metrics.iter().map(|(name, &value)| (name.clone(), number(value)));
    let is_shown = |one: &&Reported| detail || one.subtask.is_none();
    let reported = summary.reported.iter().skip(summary.score.is_some().into()).filter(is_shown).map(|one| {
        let name = one.subtask.iter().chain([&one.metric]).cloned().collect::<Vec<_>>().join(" ");
        (name, number(one.value))
    });
    // A time says nothing without its machine.
    let is_timed = summary.metrics.keys().any(|name| name.starts_with("ttft_ms@"));
    let machine =
        summary.machines.first().filter(|_| is_timed).map(|name| ("timed on".to_owned(), name.clone()));
    reported.chain(passes).chain(metrics).chain(machine).collect()
}

fn facts(result: &TaskResult, summary: &QualitySummary) -> Cells {
    let (stamp, usage) = (&result.round.stamp, summary.usage);
    let version = stamp.engine.as_ref().and_then(|engine| engine.version.as_deref()).unwrap_or_default();
    let judges = summary.judged.iter().flat_map(|judged| &judged.judges).map(|one| one.judge.as_str());
    let facts = [
        ("runtime", Some(format!("{} {version}", result.round.cell.runtime).trim_end().to_owned())),
        ("weights", stamp.sha256.as_ref().map(|hash| format!("{:.12}", hash.as_str()))),
        ("machines", Some(some_of(summary.machines.iter().map(String::as_str), 2))),
        ("judges", Some(some_of(judges, usize::MAX))),
        ("prompt tokens", usage.prompt_tokens.map(|tokens| tokens.to_string())),
        ("output tokens", usage.output_tokens.map(|tokens| tokens.to_string())),
        ("of them reasoning", usage.reasoning_tokens.map(|tokens| tokens.to_string())),
        ("cost", summary.cost_usd.map(dollars)),
        ("scored at", Some(local_time(result.closed_at))),
        ("result", Some(result.round.id.short())),
    ];
    let known = |(name, value): (&str, Option<String>)| {
        Some((name.to_owned(), value.filter(|text| !text.is_empty())?))
    };
    facts.into_iter().filter_map(known).collect()
}

fn number(value: f64) -> String {
    if value.abs() <= 1.0 { format!("{value:.3}") } else { figure(value) }
}

/// Columns that do not fit beside the others go on in another table. Where that makes many, they become rows.
pub(super) fn print_grid(title: &str, mut columns: Vec<(String, Cells)>) -> Result<()> {
    columns.retain(|(_, cells)| !cells.is_empty());
    let cells = columns.iter().flat_map(|(column, cells)| cells.iter().map(move |cell| (column, cell)));
    let turn = |(column, (_, cell)): (&String, &(String, String))| (column.clone(), cell.clone());
    let turned = grouped(cells, |(_, (row, _))| row.clone()).into_iter();
    let turned: Vec<(String, Cells)> =
        turned.map(|(row, cells)| (row, cells.into_iter().map(turn).collect())).collect();
    let tables = |columns: &[(String, Cells)]| columns.len().div_ceil(side_by_side(title, columns));
    if tables(&columns) > tables(&turned) + 1 {
        print_columns(title, &turned)
    } else {
        print_columns(title, &columns)
    }
}

fn side_by_side(title: &str, columns: &[(String, Cells)]) -> usize {
    let widest = |texts: &mut dyn Iterator<Item = &str>| texts.map(measure_text_width).max().unwrap_or(0);
    let cells = || columns.iter().flat_map(|(_, cells)| cells);
    let first = widest(&mut cells().map(|(name, _)| name.as_str()).chain([title]));
    let names = columns.iter().map(|(name, _)| name.as_str());
    let each = 2 + widest(&mut cells().map(|(_, cell)| cell.as_str()).chain(names));
    (output::width().saturating_sub(first) / each).max(1)
}

fn print_columns(title: &str, columns: &[(String, Cells)]) -> Result<()> {
    let names = grouped(columns.iter().flat_map(|(_, cells)| cells), |(name, _)| name.clone());
    for columns in columns.chunks(side_by_side(title, columns)) {
        let titles = columns.iter().map(|(name, _)| Column::number(output::plain(name)));
        let mut table = Table::new([Column::text(title)].into_iter().chain(titles));
        for (name, _) in &names {
            let cell = |(_, cells): &(String, Cells)| {
                cells.iter().find(|(row, _)| row == name).map_or("-".into(), |(_, cell)| cell.clone())
            };
            table.row([name.clone()].into_iter().chain(columns.iter().map(cell)));
        }
        output::print(format_args!("{table}\n"))?;
    }
    Ok(())
}
