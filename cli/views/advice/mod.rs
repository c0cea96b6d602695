//! Comparisons, changes, recommendations and predictions. Each opens with its headline.

mod changes;
mod comparison;
mod recommendation;

pub(crate) use changes::changes;
pub(crate) use comparison::comparison;
pub(crate) use recommendation::recommendation;

use super::figure;
use crate::output::{self, Column, Table};
use anyhow::Result;
use llmfleet_advice::Missing;
use llmfleet_advice::predict::{Estimate, Prediction};
use llmfleet_analysis::coverage::Status;
use llmfleet_common::text::percent;

fn or_dash(text: Option<String>) -> String {
    text.unwrap_or_else(|| "-".into())
}

fn number(value: Option<f64>) -> String {
    or_dash(value.map(figure))
}

/// `*` is marked and `^` imported.
fn flagged(text: String, status: Status) -> String {
    text + match status {
        Status::Marked => "*",
        Status::Imported => "^",
        _ => "",
    }
}

type Cell<'a, Row> = &'a dyn Fn(&Row) -> String;

/// Leaves out the columns that have nothing to say.
fn table<Row>(rows: &[Row], columns: Vec<(Column, Cell<Row>)>) -> Result<()> {
    let has_figures = |cell: Cell<Row>| rows.iter().any(|row| !matches!(&*cell(row), "-" | ""));
    let (columns, cells): (Vec<_>, Vec<_>) =
        columns.into_iter().filter(|(_, cell)| has_figures(cell)).unzip();
    let mut table = Table::new(columns);
    rows.iter().for_each(|row| table.row(cells.iter().map(|cell| cell(row))));
    output::print(table)
}

fn close(headline: &str, notes: &[String], missing: &[Missing]) -> Result<()> {
    if !notes.is_empty() {
        output::print("")?;
        notes.iter().try_for_each(|note| output::note("Note:", note))?;
    }
    missing.iter().try_for_each(|Missing { what, command }| {
        output::print("")?;
        let (label, text) =
            if what == headline { ("Next:", "this measures it.") } else { ("Missing:", &**what) };
        output::note(label, text)?;
        output::command(command)
    })
}

pub(crate) fn prediction(answer: &Prediction) -> Result<()> {
    output::paragraph(&answer.headline)?;
    if !answer.estimates.is_empty() {
        let range = |[low, high]: [f64; 2]| format!("{} to {}", figure(low), figure(high));
        output::print("")?;
        table(
            &answer.estimates,
            vec![
                (Column::text("variant"), &|one: &Estimate| one.variant_key.clone()),
                (Column::text("machine"), &|one| one.machine.clone()),
                (Column::number("estimate\ntok/s"), &|one| {
                    or_dash(one.estimated_tg_tps.map(|tps| format!("~{}", figure(tps))))
                }),
                (Column::number("80% range"), &|one| or_dash(one.range80.map(range))),
                (Column::text("fits"), &|one| one.fit.to_string()),
                (Column::number("measured\ntok/s"), &|one| number(one.measured_tg_tps)),
                (Column::number("needs\nGB").optional(), &|one| number(one.needs_gb)),
                (Column::text("from").optional(), &|one| one.basis.clone()),
            ],
        )?;
    }
    close(&answer.headline, &answer.notes, &answer.missing)
}
