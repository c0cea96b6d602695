//! From the bytes of any kind of file to its rows.

use super::{csv, json, yaml};
use crate::Error;
use crate::error::{Fault, all};
use crate::node::{Fields, Node, Shape};
use flate2::read::MultiGzDecoder;
use llmfleet_common::{FileContext, Sha256};
use llmfleet_registry::Invalid;
use parquet::file::reader::SerializedFileReader;
use std::fs::File;
use std::io::Read;
use std::path::Path;

/// Also after unpacking.
const MAX_BYTES: u64 = 128 << 20;
/// A reader stops at one more, since rows take many times the memory of their text.
pub(super) const MAX_ROWS: usize = 200_000;
/// Where a document keeps its items: ours, BenchPress's, AI_Eval's and llm-bench's.
const LISTS: [&str; 4] = ["items", "prompts", "tests", "tasks"];

pub(crate) struct Table {
    /// At least one.
    pub rows: Vec<Fields>,
    /// Of the unpacked file.
    pub sha256: Sha256,
}

impl Table {
    pub(crate) fn read(path: &Path) -> Result<Self, Error> {
        Self::read_as(path, path)
    }

    /// Takes the format from `name`, which errors give as the file.
    pub(crate) fn read_as(path: &Path, name: &Path) -> Result<Self, Error> {
        let bytes = read_bytes(path, is_packed(name))?;
        let text = || decode(&bytes, name);
        let rows = match extension(name).as_str() {
            "jsonl" | "ndjson" | "json" => json::rows(&text()?, name)?,
            "yaml" | "yml" => rows_of(yaml::read(&text()?, name)?, name)?,
            "csv" | "tsv" | "txt" => csv::rows(&text()?, name)?,
            "parquet" => parquet_rows(path, name)?,
            // As a pipe has.
            "" => json::rows(&text()?, name)?,
            other => {
                return Err(Error::Refused(format!(
                    "cannot read {} as a suite: `.{other}` is no known format; save it as JSONL, YAML or CSV",
                    name.display()
                )));
            }
        };
        match rows.get(MAX_ROWS) {
            Some(row) => {
                Err(row.fault(format!("a suite has at most {MAX_ROWS} items; split it")).invalid(name))?
            }
            None if rows.is_empty() => Err(Fault::new(1, "the suite has no items").invalid(name))?,
            None => Ok(Self { rows, sha256: Sha256::of(&bytes) }),
        }
    }
}

fn is_packed(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("gz"))
}

fn unpacked_name(path: &Path) -> &Path {
    Path::new(if is_packed(path) { path.file_stem() } else { path.file_name() }.unwrap_or_default())
}

pub(super) fn extension(path: &Path) -> String {
    unpacked_name(path).extension().unwrap_or_default().to_string_lossy().to_lowercase()
}

pub(crate) fn stem(path: &Path) -> String {
    unpacked_name(path).file_stem().unwrap_or_default().to_string_lossy().into()
}

fn read_bytes(path: &Path, is_packed: bool) -> Result<Vec<u8>, Error> {
    let mut bytes = Vec::new();
    let read = File::open(path).and_then(|file| {
        let source: Box<dyn Read> =
            if is_packed { Box::new(MultiGzDecoder::new(file)) } else { Box::new(file) };
        source.take(MAX_BYTES + 1).read_to_end(&mut bytes)
    });
    if read.on_file("read", path).map_err(Error::Unreadable)? as u64 > MAX_BYTES {
        let (path, limit) = (path.display(), MAX_BYTES >> 20);
        return Err(Error::Refused(format!("{path} is larger than the limit of {limit} MB; split it")));
    }
    Ok(bytes)
}

pub(crate) fn read_text(path: &Path) -> Result<String, Error> {
    Ok(decode(&read_bytes(path, false)?, path)?)
}

/// UTF-8, or what a byte order mark says. Lines end in LF.
fn decode(bytes: &[u8], file: &Path) -> Result<String, Invalid> {
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(bytes);
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    match text.find(|letter| letter == '\0' || (is_malformed && letter == char::REPLACEMENT_CHARACTER)) {
        Some(place) => {
            let line = 1 + text[..place].matches('\n').count() as u64;
            Err(Fault::new(line, "this is not UTF-8 text; save the file as UTF-8").invalid(file))
        }
        None => Ok(text),
    }
}

/// Of a list of items, a document that holds one, or a single item.
pub(super) fn rows_of(root: Node, file: &Path) -> Result<Vec<Fields>, Invalid> {
    let (nodes, defaults) = split(root).map_err(|fault| fault.invalid(file))?;
    let present = nodes.into_iter().filter(|node| !matches!(node.shape, Shape::Null));
    let row = |node: Node| {
        let mut row = node.fields("an item")?;
        row.add_missing(&defaults);
        Ok(row)
    };
    all(present.map(row), file)
}

fn split(root: Node) -> Result<(Vec<Node>, Fields), Fault> {
    if !matches!(root.shape, Shape::Map(_)) {
        return Ok((root.list(), Fields::default()));
    }
    let mut document = root.fields("a suite")?;
    if document.has("prompt") || document.has("messages") || document.has("question") {
        return Ok((vec![Node::of_shape(document.line, Shape::Map(document.entries))], Fields::default()));
    }
    document.alias("items", &LISTS);
    if !document.has("items") && !document.entries.is_empty() {
        return Err(document.fault("found no items; list them under `items`, each with a `prompt`"));
    }
    let mut defaults =
        document.take("defaults").map_or(Ok(Fields::default()), |node| node.fields("`defaults`"))?;
    let category = document.take("category").map(|category| ("category".to_owned(), category));
    defaults.add_missing(&Fields { line: document.line, entries: category.into_iter().collect() });
    let items = document.list("items");
    document.discard(&["name", "version", "description", "meta", "metadata"]);
    document.finish(&["items", "defaults", "name", "description"])?;
    Ok((items, defaults))
}

/// A row's number stands for its line.
fn parquet_rows(path: &Path, name: &Path) -> Result<Vec<Fields>, Error> {
    let unreadable = |line, cause| Fault::new(line, format!("cannot be read as Parquet ({cause})"));
    let file = File::open(path).on_file("read", path).map_err(Error::Unreadable)?;
    let reader = SerializedFileReader::new(file).map_err(|cause| unreadable(1, cause).invalid(name))?;
    let mut rows = Vec::new();
    for (line, row) in (1..).zip(reader).take(MAX_ROWS + 1) {
        let row = row.map_err(|cause| unreadable(line, cause));
        let fields = row.and_then(|row| Node::of_value(line, row.to_json_value()).fields("a row"));
        rows.push(fields.map_err(|fault| fault.invalid(name))?);
    }
    Ok(rows)
}
