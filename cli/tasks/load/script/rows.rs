//! The rows of a file of JSON, CSV or text, read one at a time.

use super::fields::{PROMPT_LENGTHS, TEXTS, TIMES, letters};
use crate::failure::bad_input;
use anyhow::Result;
use llmfleet_common::text::count;
use llmfleet_common::{Attachment, FileContext};
use llmfleet_files::{Sheet, decoded};
use serde::Deserialize;
use serde_json::Value;
use std::fs::File;
use std::io::{BufRead, BufReader, Cursor, Read, Take};
use std::path::Path;

/// Of what is read, which for a long trace is only its start.
const MOST_BYTES: u64 = 1 << 30;
/// Of the start, which tells the format.
const OPENING_BYTES: u64 = 64 << 10;

/// Each with its number in the file, or why it could not be read.
type Rows = Box<dyn Iterator<Item = (usize, Result<Value, String>)>>;

pub(super) fn has_extension(file: &Path, any: &[&str]) -> bool {
    file.extension().is_some_and(|extension| any.iter().any(|one| extension.eq_ignore_ascii_case(one)))
}

pub(super) fn rows(file: &Path, is_csv: bool) -> Result<Rows> {
    if has_extension(file, &["yaml", "yml"]) {
        return Err(bad_input(format!(
            "{} is YAML; write prompts as JSONL, CSV or one a line",
            file.display()
        )));
    }
    let opened = File::open(file).on_file("read", file).map_err(bad_input)?;
    let (mut rest, mut start) = (decoded(Capped(opened.take(MOST_BYTES + 1))), Vec::new());
    rest.by_ref().take(OPENING_BYTES).read_to_end(&mut start).on_file("read", file).map_err(bad_input)?;
    if start.iter().take(1024).any(|&byte| byte == 0) {
        return Err(bad_input(format!("{} is not UTF-8 text; save it as that", file.display())));
    }
    let opening = start.trim_ascii_start().first().copied().filter(|_| !has_extension(file, &["txt"]));
    let is_json = opening == Some(b'{') || has_extension(file, &["json", "jsonl", "ndjson"]);
    let mut reader = BufReader::new(Cursor::new(start.clone()).chain(rest));
    if is_csv {
        let no_header = "found no header row; name the columns, one of them `prompt` or `input_length`";
        let rows = csv_rows(&String::from_utf8_lossy(&start), reader);
        return rows.ok_or_else(|| bad_input(format!("{}: {no_header}", file.display())));
    }
    if opening == Some(b'[') {
        reader.skip_until(b'[').on_file("read", file).map_err(bad_input)?;
        let rows = std::iter::from_fn(move || next_element(&mut reader).transpose());
        return Ok(Box::new(
            (1..).zip(rows.map(|row| row.map_err(|error| format!("not valid JSON ({error})")))),
        ));
    }
    let lines = (1..)
        .zip(std::iter::from_fn(move || next_line(&mut reader)))
        .flat_map(|(number, line)| match line {
            Ok(line) => line.split('\r').map(|part| (number, Ok(part.to_owned()))).collect(),
            fault => vec![(number, fault)],
        })
        .filter(|(_, line)| !line.as_ref().is_ok_and(|line| line.trim().is_empty()));
    Ok(Box::new(lines.map(move |(number, line)| {
        let row = line.map_err(|error| format!("cannot read it ({error})")).and_then(|line| match is_json {
            true => serde_json::from_str(&line)
                .map_err(|error| format!("not valid JSON ({error}); write one request a line")),
            false => Ok(line.into()),
        });
        (number, row)
    })))
}

fn csv_rows(start: &str, whole: impl Read + 'static) -> Option<Rows> {
    let sheet = Sheet::find(start, |name| [TEXTS, PROMPT_LENGTHS].concat().contains(&&*letters(name)))?;
    let (names, has_decimal_commas) = (sheet.header.clone(), sheet.delimiter == b';');
    let field = move |(name, cell): (&str, &str)| {
        let is_time = has_decimal_commas && TIMES.iter().any(|time| *time == letters(name));
        (name.to_owned(), if is_time { cell.replace(',', ".") } else { cell.to_owned() })
    };
    let row = move |cells: csv::StringRecord| {
        if cells.len() < names.len() || cells.iter().skip(names.len()).any(|cell| !cell.is_empty()) {
            return Err(format!("it has {}, and the header {}", count(cells.len(), "cell"), names.len()));
        }
        Ok(names.iter().zip(&cells).map(field).collect())
    };
    let rows = sheet.rows_of(whole, Attachment::MAX_BYTES as u64);
    Some(Box::new(rows.map(move |(line, cells)| (line as usize, cells.and_then(&row)))))
}

/// Fails at its limit, where a `Take` would pass for the file's end.
pub(super) struct Capped<Inner>(pub(super) Take<Inner>);

impl<Inner: Read> Read for Capped<Inner> {
    fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
        if self.0.limit() == 0 {
            let most = MOST_BYTES >> 30;
            let fault = format!("the limit is {most} GB; take its start with --requests or --duration");
            return Err(std::io::Error::other(fault));
        }
        self.0.read(buffer)
    }
}

/// Of an array that has been opened. Read whole, a data set of some hundred megabytes would take gigabytes.
fn next_element(mut reader: impl BufRead) -> serde_json::Result<Option<Value>> {
    loop {
        match reader.fill_buf().map_err(serde_json::Error::io)?.first() {
            Some(b']') => return Ok(None),
            Some(byte) if byte.is_ascii_whitespace() || *byte == b',' => reader.consume(1),
            _ => break,
        }
    }
    let element = reader.take(Attachment::MAX_BYTES as u64);
    Value::deserialize(&mut serde_json::Deserializer::from_reader(element)).map(Some)
}

/// A file of one endless line is refused before it fills the memory.
fn next_line(reader: impl BufRead) -> Option<std::io::Result<String>> {
    let mut line = String::new();
    match reader.take(Attachment::MAX_BYTES as u64).read_line(&mut line) {
        Ok(Attachment::MAX_BYTES) => {
            Some(Err(std::io::Error::other(format!("it is over {} MB", Attachment::MAX_BYTES >> 20))))
        }
        read => read.map(|_| line.lines().next().map(str::to_owned)).transpose(),
    }
}
