//! From the cells of a CSV file to rows.

use super::json;
use super::table::MAX_ROWS;
use crate::error::{Fault, all};
use crate::node::{Fields, Node, Shape, plain_name};
use csv::StringRecord;
use llmfleet_files::Sheet;
use llmfleet_registry::Invalid;
use std::path::Path;

/// A header has one of these.
const MAIN_COLUMNS: [&str; 5] = ["prompt", "question", "input", "messages", "text"];

pub(super) fn rows(text: &str, file: &Path) -> Result<Vec<Fields>, Invalid> {
    let sheet = Sheet::find(text, |cell| MAIN_COLUMNS.contains(&plain_name(cell).as_str()));
    let no_header =
        || Fault::new(1, "found no header row; name the columns, one of them `prompt`").invalid(file);
    let sheet = sheet.ok_or_else(no_header)?;
    if let Some(line) = sheet.unclosed_quote() {
        return Err(Fault::new(line, "a quote in this row is never closed").invalid(file));
    }
    all(
        sheet
            .rows()
            .take(MAX_ROWS + 1)
            .map(|(line, record)| row(line, &record, &sheet.header, sheet.delimiter)),
        file,
    )
}

fn row(line: u64, record: &StringRecord, header: &StringRecord, delimiter: u8) -> Result<Fields, Fault> {
    let mut entries = Vec::new();
    for (column, cell) in record.iter().enumerate().filter(|(_, cell)| !cell.trim().is_empty()) {
        match header.get(column).filter(|name| !name.trim().is_empty()) {
            Some(name) => entries.push((name.to_owned(), node(line, cell))),
            // The row numbers that pandas and R write.
            None if column == 0 => {}
            None => {
                let (column, delimiter) = (column + 1, char::from(delimiter));
                let message =
                    format!("column {column} has no name; put cells that hold {delimiter:?} in quotes");
                return Err(Fault::new(line, message));
            }
        }
    }
    let mut row = Node::of_shape(line, Shape::Map(entries)).fields("a row")?;
    let is_about_a_number = row.get("check").and_then(|node| node.written.as_deref()).map(plain_name);
    let is_about_a_number = is_about_a_number.as_deref() == Some("number");
    for (key, cell) in &mut row.entries {
        if key == "weight" || key.ends_with("tolerance") || (key == "answer" && is_about_a_number) {
            read_decimal_comma(cell, delimiter)?;
        }
    }
    Ok(row)
}

/// A cell that is JSON can stand for a number, a switch, a list or an object.
fn node(line: u64, cell: &str) -> Node {
    // Indentation matters in code, which has several lines.
    let cell = if cell.contains('\n') { cell } else { cell.trim() };
    let shape = match llmfleet_registry::switch(cell) {
        Ok(truth) if !matches!(cell, "0" | "1") => Shape::Scalar(truth.into()),
        _ if cell.starts_with('"') || cell == "null" => Shape::Text,
        _ => json::read(cell, line).map_or(Shape::Text, |node| node.shape),
    };
    Node { line, written: Some(cell.into()), shape }
}

fn read_decimal_comma(cell: &mut Node, delimiter: u8) -> Result<(), Fault> {
    let written = cell.written.clone().unwrap_or_default();
    let Some((whole, fraction)) = written.split_once(',') else { return Ok(()) };
    let are_digits = |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
    let digits = whole.trim_start_matches(['-', '\u{2212}']);
    let could_be_thousands = fraction.len() == 3 && digits.len() <= 3 && digits != "0";
    if !are_digits(&digits.replace('.', "")) || !are_digits(fraction) {
        Ok(())
    } else if !could_be_thousands {
        *cell = node(cell.line, &format!("{}.{fraction}", whole.replace('.', "")));
        Ok(())
    } else if delimiter == b',' {
        Ok(())
    } else {
        Err(cell.fault(format!(
            "`{written}` could be {whole}{fraction} or {whole}.{fraction}; write one of those"
        )))
    }
}
