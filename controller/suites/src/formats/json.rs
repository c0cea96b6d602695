//! JSON and JSON Lines.

use super::table::{MAX_ROWS, rows_of};
use crate::error::{Fault, all};
use crate::node::{Fields, Node, Shape};
use llmfleet_registry::Invalid;
use serde::de::{Deserialize, Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;
use std::path::Path;

const MAX_DEPTH: usize = 64;

/// One document, or one item a line, whatever the file's name says.
pub(super) fn rows(text: &str, file: &Path) -> Result<Vec<Fields>, Invalid> {
    let is_content = |line: &&str| !line.trim().is_empty() && !line.trim_start().starts_with('#');
    let first: Vec<&str> = text.lines().filter(is_content).take(2).map(str::trim).collect();
    let is_item = |line: &str| line.starts_with('{') && line.ends_with('}');
    let has_lines = matches!(first[..], [one, next] if is_item(one) || (is_item(next) && !one.starts_with('[') && !one.ends_with(['{', '['])));
    if !has_lines {
        let values = Source::new(text, 1).values().map_err(|fault| fault.invalid(file))?;
        let rows = values.into_iter().map(|root| rows_of(root, file));
        return Ok(rows.collect::<Result<Vec<_>, _>>()?.into_iter().flatten().collect());
    }
    let lines = (1..).zip(text.lines()).filter(|(_, line)| is_content(line)).take(MAX_ROWS + 1);
    all(lines.map(|(number, line)| read(line, number)?.fields("an item")), file)
}

pub(super) fn read(text: &str, first_line: u64) -> Result<Node, Fault> {
    let source = Source::new(text, first_line);
    source.node(serde_json::from_str(text).map_err(|error| source.not_json(text, &error))?, 0)
}

struct Source<'a> {
    text: &'a str,
    first_line: u64,
    line_ends: Vec<usize>,
}

impl<'a> Source<'a> {
    fn new(text: &'a str, first_line: u64) -> Self {
        Self { text, first_line, line_ends: text.match_indices('\n').map(|(place, _)| place).collect() }
    }

    /// `part` is a slice of the text.
    fn line_of(&self, part: &str) -> u64 {
        let offset = part.as_ptr().addr() - self.text.as_ptr().addr();
        self.first_line + self.line_ends.partition_point(|end| *end < offset) as u64
    }

    fn not_json(&self, part: &str, error: &serde_json::Error) -> Fault {
        let message = error.to_string();
        let cause = message.split(" at line ").next().unwrap_or_default();
        let line = self.line_of(part) + error.line().saturating_sub(1) as u64;
        Fault::new(line, format!("not valid JSON ({cause}, at column {})", error.column()))
    }

    fn values(&self) -> Result<Vec<Node>, Fault> {
        let values = serde_json::Deserializer::from_str(self.text).into_iter().take(MAX_ROWS + 1);
        values.map(|raw| self.node(raw.map_err(|error| self.not_json(self.text, &error))?, 0)).collect()
    }

    fn node(&self, raw: &'a RawValue, depth: usize) -> Result<Node, Fault> {
        let (text, line) = (raw.get(), self.line_of(raw.get()));
        if depth > MAX_DEPTH {
            return Err(Fault::new(line, format!("the JSON is nested more than {MAX_DEPTH} deep")));
        }
        let not_json = |error| self.not_json(text, &error);
        let inner = |raw| self.node(raw, depth + 1);
        let shape = if text.starts_with('{') {
            let Entries(entries) = serde_json::from_str(text).map_err(not_json)?;
            Shape::Map(
                entries.into_iter().map(|(key, raw)| Ok((key, inner(raw)?))).collect::<Result<_, _>>()?,
            )
        } else if text.starts_with('[') {
            let values: Vec<&RawValue> = serde_json::from_str(text).map_err(not_json)?;
            if values.len() > MAX_ROWS {
                return Err(Fault::new(line, format!("a list has at most {MAX_ROWS} items; split it")));
            }
            Shape::List(values.into_iter().map(inner).collect::<Result<_, _>>()?)
        } else {
            let mut node = Node::of_value(line, serde_json::from_str(text).map_err(not_json)?);
            if matches!(node.shape, Shape::Scalar(_)) {
                node.written = Some(text.into());
            }
            return Ok(node);
        };
        Ok(Node::of_shape(line, shape))
    }
}

/// An object with its keys in order, repeated ones included.
struct Entries<'a>(Vec<(String, &'a RawValue)>);

impl<'de> Deserialize<'de> for Entries<'de> {
    fn deserialize<D: Deserializer<'de>>(json: D) -> Result<Self, D::Error> {
        json.deserialize_map(Self(Vec::new()))
    }
}

impl<'de> Visitor<'de> for Entries<'de> {
    type Value = Self;

    fn expecting(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(entry) = map.next_entry()? {
            self.0.push(entry);
        }
        Ok(self)
    }
}
