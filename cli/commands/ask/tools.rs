//! A file of tools, as people have written them for any API.

use crate::context::read_input;
use crate::failure::bad_input;
use anyhow::Result;
use llmfleet_common::Tool;
use serde_json::{Value, json};
use std::path::Path;

pub(super) fn read(file: &Path) -> Result<Vec<Tool>> {
    let wrong = |cause: &dyn std::fmt::Display| bad_input(format!("{}: {cause}", file.display()));
    let text = read_input(file)?;
    let written: Value =
        serde_json::from_str(&text).map_err(|error| wrong(&format_args!("not valid JSON ({error})")))?;
    let listed = written.get("tools").unwrap_or(&written);
    let tool = |(index, entry): (usize, &Value)| {
        let entry = entry.get("function").unwrap_or(entry);
        let name = entry["name"]
            .as_str()
            .filter(|name| !name.trim().is_empty())
            .ok_or_else(|| wrong(&format_args!("tool {} has no `name`", index + 1)))?;
        let schema = ["parameters", "input_schema", "inputSchema"].iter().find_map(|field| entry.get(field));
        Ok(Tool {
            name: name.to_owned(),
            description: entry["description"].as_str().unwrap_or_default().to_owned(),
            parameters: schema.cloned().unwrap_or_else(|| json!({"type": "object", "properties": {}})),
        })
    };
    listed
        .as_array()
        .map_or(std::slice::from_ref(listed), Vec::as_slice)
        .iter()
        .enumerate()
        .map(tool)
        .collect()
}
