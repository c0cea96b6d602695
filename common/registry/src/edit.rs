//! Adds variants to a registry's text, and leaves every other byte as it is.

use crate::fields::Fields;
use crate::problem::{Fault, Invalid, same_word};
use crate::schema::RegistryFile;
use crate::yaml::{parse_yaml, without_bom};
use crate::{Registry, tier_of};
use llmfleet_common::{Source, Variant};
use serde_json::{Value, json};
use serde_saphyr::Location;
use std::path::Path;

/// The field that holds any JSON, and is written as that.
const FREE_FORM: &str = "params";

/// The text in which each of `variants` is the user's own. A catalogue entry with the same key loses its
/// mark; the others become new entries. The result is read back, and refused unless it means just that.
pub fn add_variants(
    text: &str,
    file: &Path,
    user_home: Option<&Path>,
    variants: &[Variant],
) -> Result<String, Invalid> {
    let before = Registry::parse(text, file, user_home)?;
    let (bom, body) = text.split_at(text.len() - without_bom(text).len());
    let (listed, new): (Vec<&Variant>, Vec<&Variant>) =
        variants.iter().partition(|variant| before.get(&variant.key) == Some(variant));
    let mut body = body.to_owned();
    let mut marks: Vec<Location> =
        listed.iter().filter_map(|variant| before.catalogue_mark(&variant.key)).collect();
    marks.sort_by_key(|mark| std::cmp::Reverse((mark.line(), mark.column())));
    marks.dedup();
    marks.into_iter().for_each(|mark| remove_mark(&mut body, mark));
    for model in new.chunk_by(|one, other| model_fields(one) == model_fields(other)) {
        let mut entry = model_fields(model[0]);
        entry["variants"] = model.iter().map(|variant| variant_fields(variant)).collect();
        insert(&mut body, &without_nulls(entry), file)?;
    }

    let edited = format!("{bom}{body}");
    let is_own = |key: &str| variants.iter().any(|variant| variant.key == key);
    let means_just_that = Registry::parse(&edited, file, user_home).is_ok_and(|after| {
        let is_kept = |variant: &Variant| {
            let stays_built_in = before.is_built_in(&variant.key) && !is_own(&variant.key);
            after.get(&variant.key) == Some(variant) && after.is_built_in(&variant.key) == stays_built_in
        };
        after.variants().len() == before.variants().len() + new.len()
            && before.variants().iter().chain(variants).all(is_kept)
    });
    if means_just_that {
        return Ok(edited);
    }
    let message = "cannot add the entry without changing what the file means; write it in by hand";
    Err(Fault::new(Location::UNKNOWN, message).into_invalid(file))
}

fn line_start(text: &str, line: u64) -> usize {
    text.split_inclusive('\n').take(line.saturating_sub(1) as usize).map(str::len).sum()
}

fn byte_at(text: &str, at: Location) -> usize {
    let start = line_start(text, at.line());
    start
        + text[start..]
            .chars()
            .take(at.column().saturating_sub(1) as usize)
            .map(char::len_utf8)
            .sum::<usize>()
}

/// Drops a line that holds only the mark, and turns any other mark off.
fn remove_mark(text: &mut String, mark: Location) {
    let line = line_start(text, mark.line())..line_start(text, mark.line() + 1);
    if text[line.clone()].trim() == "catalogue: true" {
        text.replace_range(line, "");
    } else {
        let start = byte_at(text, mark);
        let value = text[start..].bytes().take_while(u8::is_ascii_alphabetic).count();
        text.replace_range(start..start + value, "false");
    }
}

fn insert(text: &mut String, entry: &Value, file: &Path) -> Result<(), Invalid> {
    let written: Fields<RegistryFile> = parse_yaml(text, file)?;
    let models = written.models.as_ref();
    let first = models.and_then(|models| models.value.first());
    let list_start = models.map(|models| byte_at(text, models.referenced));
    let is_in_braces = text[..byte_at(text, written.start())].trim_end().ends_with('{');
    if let Some(start) = list_start.filter(|start| text[*start..].starts_with('['))
        && (first.is_some() || is_in_braces)
    {
        text.insert_str(start + 1, &format!("{entry}{}", if first.is_some() { ", " } else { "" }));
        return Ok(());
    }

    let newline = if text.contains("\r\n") { "\r\n" } else { "\n" };
    if !text.is_empty() && !text.ends_with('\n') {
        text.push_str(newline);
    }
    let style = Style::of(text, &written);
    let key = written.keys().iter().find(|key| same_word(&key.value, "models")).map(|key| key.referenced);
    let mut lines = Vec::new();
    match (key, first) {
        (None, _) => lines.push(format!("{:1$}models:", "", style.top)),
        (Some(key), None) => clear_value(text, key),
        (Some(_), Some(_)) => lines.push(String::new()),
    }
    style.write_item(entry, style.top + style.dash, &mut lines);
    let following = written.keys().iter().map(|key| key.referenced.line());
    let next_line = following.filter(|line| key.is_some_and(|key| *line > key.line())).min();
    let end = section_end(text, next_line);
    text.insert_str(end, &lines.iter().map(|line| format!("{line}{newline}")).collect::<String>());
    Ok(())
}

/// Removes the `[]` or `null` after a key, and keeps a comment there.
fn clear_value(text: &mut String, key: Location) {
    let start = byte_at(text, key);
    let line = text[start..].lines().next().unwrap_or_default();
    let code = line.split('#').next().unwrap_or_default().trim_end();
    if let Some(colon) = code.find(':') {
        text.replace_range(start + colon + 1..start + code.len(), "");
    }
}

/// Where a section ends: at the end of the document, or above the comments that lead to the next section.
fn section_end(text: &str, next_section_line: Option<u64>) -> usize {
    let limit = next_section_line.map_or(text.len(), |line| line_start(text, line));
    let is_outside = |line: &&str| {
        line.trim().is_empty()
            || line.trim_end() == "..."
            || (next_section_line.is_some() && line.starts_with('#'))
    };
    limit - text[..limit].split_inclusive('\n').rev().take_while(is_outside).map(str::len).sum::<usize>()
}

/// How a file indents, in columns.
struct Style {
    top: usize,
    /// From a key to the dashes of its list.
    dash: usize,
    /// From a dash to its entry's fields.
    item: usize,
    /// From a key to the fields below it.
    step: usize,
}

impl Style {
    fn of(text: &str, written: &Fields<RegistryFile>) -> Self {
        let column = |at: Location| at.column().saturating_sub(1) as usize;
        let top = column(written.start());
        let first = written.models.as_ref().and_then(|models| models.value.first());
        let below_models =
            text.lines().skip_while(|line| !same_word(line.split(':').next().unwrap_or(""), "models"));
        let dash_line =
            below_models.filter(|_| first.is_some()).find(|line| line.trim_start().starts_with('-'));
        let Some((before, after)) = dash_line.and_then(|line| line.split_once('-')) else {
            return Self { top, dash: 2, item: 2, step: 2 };
        };
        let dash = before.len().saturating_sub(top);
        let gap = after.len() - after.trim_start().len();
        let item = if after.trim().is_empty() { 2 } else { gap + 1 };
        Self { top, dash, item, step: dash.max(item) }
    }

    fn write_item(&self, fields: &Value, dash_column: usize, lines: &mut Vec<String>) {
        let first = lines.len();
        self.write_fields(fields, dash_column + self.item, lines);
        lines[first].replace_range(dash_column..=dash_column, "-");
    }

    fn write_fields(&self, fields: &Value, column: usize, lines: &mut Vec<String>) {
        for (name, value) in fields.as_object().into_iter().flatten() {
            let key = format!("{:column$}{name}:", "");
            match value {
                Value::Array(items) => {
                    lines.push(key);
                    items.iter().for_each(|item| self.write_item(item, column + self.dash, lines));
                }
                Value::Object(_) if name != FREE_FORM => {
                    lines.push(key);
                    self.write_fields(value, column + self.step, lines);
                }
                Value::String(text) if is_plain(text) => lines.push(format!("{key} {text}")),
                // JSON's scalars are YAML's too.
                _ => lines.push(format!("{key} {value}")),
            }
        }
    }
}

/// Whether every YAML reader takes `text` for a string without quotes.
fn is_plain(text: &str) -> bool {
    let is_safe = |letter: char| letter.is_ascii_alphanumeric() || "-_./:".contains(letter);
    text.starts_with(|first: char| first.is_ascii_alphabetic() || first == '/')
        && text.chars().all(is_safe)
        && !text.ends_with(':')
        && !["null", "true", "false", "yes", "no", "on", "off", "y", "n"].contains(&&*text.to_lowercase())
}

fn model_fields(variant: &Variant) -> Value {
    json!({
        "id": variant.model_id,
        "family": (variant.family != variant.model_id).then_some(&variant.family),
        "company": variant.company,
        "launch_date": variant.launch_date,
        "architecture": variant.architecture,
        "params_total_b": variant.params_total_b,
        "params_active_b": variant.params_active_b,
    })
}

fn variant_fields(variant: &Variant) -> Value {
    let mut fields = json!({
        "key": variant.key,
        "fmt": variant.format,
        "runtime": variant.runtime,
        "quant": variant.quant,
        "tier": (variant.tier != tier_of(&variant.quant)).then_some(&variant.tier),
        "approx_size_gb": variant.approx_size_gb,
        "notes": variant.notes,
    });
    match &variant.source {
        Source::File { path } => fields["path"] = path.to_string_lossy().into(),
        Source::Hub { repo, revision, pattern, path } => {
            fields["path"] = path.as_ref().map(|path| path.to_string_lossy()).into();
            fields["download"] = json!({ "repo": repo, "pattern": pattern, "revision": revision });
        }
        Source::Url { url } => fields["url"] = json!(url),
        Source::Ollama { tag } => fields["ollama"] = json!(tag),
        Source::Build { repo, revision } => fields["build"] = json!({ "repo": repo, "revision": revision }),
        Source::Endpoint(endpoint) => fields["endpoint"] = json!(endpoint),
    }
    fields["sha256"] = json!(variant.sha256);
    fields
}

fn without_nulls(value: Value) -> Value {
    match value {
        Value::Array(items) => items.into_iter().map(without_nulls).collect(),
        Value::Object(fields) => {
            let given = fields.into_iter().filter(|(_, value)| !value.is_null());
            let clean = |(name, value): (String, Value)| {
                let value = if name == FREE_FORM { value } else { without_nulls(value) };
                (name, value)
            };
            given.map(clean).collect()
        }
        scalar => scalar,
    }
}
