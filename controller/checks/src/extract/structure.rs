//! The JSON or YAML in a reply.

use super::fences;
use serde_json::Value;

/// Each costs a pass over the rest of the text.
const MOST_UNCLOSED: usize = 16;
const MOST_YAML_BLOCKS: usize = 8;
const MOST_YAML_BYTES: usize = 1 << 20;

pub(crate) struct Found {
    pub value: Value,
    /// Whether it is the whole reply.
    pub is_bare: bool,
}

pub(crate) fn json(text: &str) -> Option<Found> {
    if let Ok(value) = serde_json::from_str(text.trim()) {
        return Some(Found { value, is_bare: true });
    }
    let fenced = fences::blocks(text).iter().rev().find_map(|block| serde_json::from_str(&block.code).ok());
    let longest = || embedded(text).into_iter().max_by_key(|(bytes, _)| *bytes).map(|(_, value)| value);
    fenced.or_else(longest).map(|value| Found { value, is_bare: false })
}

/// The outermost objects and arrays, each with its length. A part of a broken one does not count, nor a `[1]` in
/// the middle of a sentence.
pub(crate) fn embedded(text: &str) -> Vec<(usize, Value)> {
    let (mut found, mut at, mut unclosed) = (Vec::new(), 0, 0);
    while let Some(offset) = text[at..].find(['{', '[']) {
        let (before, rest) = text.split_at(at + offset);
        let is_structure = rest[1..].trim_start().starts_with(['"', '{', '[']);
        let Some(span) = balanced(rest) else {
            unclosed += 1;
            if is_structure || unclosed > MOST_UNCLOSED {
                break;
            }
            at = before.len() + 1;
            continue;
        };
        let lead = before.trim_end_matches([' ', '`']);
        if is_structure || span.contains(',') || lead.is_empty() || lead.ends_with(['\n', ':']) {
            found.extend(serde_json::from_str(span).ok().map(|value| (span.len(), value)));
        }
        at = before.len() + span.len();
    }
    found
}

fn balanced(text: &str) -> Option<&str> {
    let (mut depth, mut is_quoted, mut is_escaped) = (0_usize, false, false);
    for (at, byte) in text.bytes().enumerate() {
        match byte {
            _ if is_escaped => is_escaped = false,
            b'\\' if is_quoted => is_escaped = true,
            b'"' => is_quoted = !is_quoted,
            _ if is_quoted => {}
            b'{' | b'[' => depth += 1,
            b'}' | b']' if depth == 1 => return Some(&text[..=at]),
            b'}' | b']' => depth -= 1,
            _ => {}
        }
    }
    None
}

/// Any prose is a YAML scalar, so only a mapping or a list counts.
pub(crate) fn yaml(text: &str) -> Option<Found> {
    let blocks = fences::blocks(text);
    if !blocks.is_empty() {
        let value = blocks.iter().rev().take(MOST_YAML_BLOCKS).find_map(|block| parse_yaml(&block.code))?;
        return Some(Found { value, is_bare: false });
    }
    parse_yaml(text).map(|value| Found { value, is_bare: true })
}

/// The budget refuses deep nesting and aliases that multiply.
fn parse_yaml(text: &str) -> Option<Value> {
    let budget = serde_saphyr::budget! { max_depth: 24, max_nodes: 100_000 };
    let options = serde_saphyr::options! { budget: budget, with_snippet: false, emit_comments: false, strict_booleans: true };
    let text = Some(text).filter(|text| text.len() <= MOST_YAML_BYTES)?;
    serde_saphyr::from_str_with_options(text, options)
        .ok()
        .filter(|value: &Value| value.is_object() || value.is_array())
}
