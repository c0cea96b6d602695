//! A row's `check` with its parameters, its `checks`, and its `options`.

use super::item::KEYS;
use super::table::read_text;
use crate::draft::{LETTERS, REASON_THEN_CHOOSE, letter, lettered};
use crate::error::Fault;
use crate::node::{Fields, Node, Shape, plain_name};
use llmfleet_common::text::nearest;
use llmfleet_common::{Check, Item, Procedure};
use serde_json::{Map, Value};
use std::collections::BTreeMap;
use std::path::Path;

/// Checks whose `answer` is text, even where it looks like a number or a switch.
const TEXT_ANSWERS: &[&str] = &["choice", "number", "exact", "contains", "regex"];
/// Parameters that are.
const TEXTS: &[&str] = &[
    "pattern",
    "choices",
    "all",
    "any",
    "none",
    "unless",
    "required",
    "sources",
    "forbidden",
    "evidence_paths",
    "name",
    "source",
];

/// Of the judges' checks, and the other spellings that are read here.
const OTHER_KEYS: &[&str] = &["question", "threshold", "expected", "target", "file", "program", "path"];
/// Parameters of some checks, and beside any other a remark.
const ALSO_REMARKS: &[&str] = &["source", "name", "language"];

/// The fields that mean nothing to us, each with the first line that has it.
pub(super) type Ignored = BTreeMap<String, u64>;

/// `row` has only the fields that are left for the checks.
pub(super) fn read(
    mut row: Fields,
    item: &mut Item,
    folder: &Path,
    ignored: &mut Ignored,
) -> Result<(), Fault> {
    let options = options(&mut row)?;
    set_foreign_fields_aside(&mut row, ignored)?;
    for node in row.list("checks") {
        let fields = match node.shape {
            Shape::Map(_) => node.fields("a check")?,
            _ => Fields { line: node.line, entries: vec![("check".into(), node)] },
        };
        add(fields, &options, item, folder)?;
    }
    if row.has("check") || (item.checks.is_empty() && !options.is_empty()) {
        return add(row, &options, item, folder);
    }
    match row.get("answer") {
        Some(answer) if item.checks.is_empty() => Err(answer.fault(
            "`answer` needs a `check`, such as `exact`, `contains`, `number` or `choice`; for judges, call it `reference`",
        )),
        Some(answer) => Err(answer.fault("`answer` belongs inside one of the `checks`")),
        None => match row.entries.first() {
            Some((key, node)) => Err(node.fault(format!("`{key}` belongs to no check here; move or remove it"))),
            None => Ok(()),
        },
    }
}

/// People keep columns of their own beside ours. One that is close to a name of ours is a slip instead.
fn set_foreign_fields_aside(row: &mut Fields, ignored: &mut Ignored) -> Result<(), Fault> {
    let kind = row.get("check").and_then(|node| node.written.as_deref()).map(plain_name).unwrap_or_default();
    let own = llmfleet_checks::parameters(&kind);
    let others = llmfleet_checks::kinds().flat_map(llmfleet_checks::parameters);
    let known = KEYS.iter().chain(others).chain(OTHER_KEYS).copied();
    let is_ours = |key: &str| {
        own.contains(&key) || (known.clone().any(|one| one == key) && !ALSO_REMARKS.contains(&key))
    };
    for (key, node) in row.entries.extract_if(.., |(key, _)| !is_ours(key)) {
        if ignored.contains_key(&key) {
            continue;
        }
        let is_close =
            |near: &&str| *near != key && strsim::normalized_damerau_levenshtein(near, &key) >= 0.7;
        if let Some(near) = nearest(&key, known.clone()).filter(is_close) {
            return Err(node.fault(format!("unknown field `{key}`; did you mean `{near}`?")));
        }
        ignored.insert(key, node.line);
    }
    Ok(())
}

/// From `options`, or from the columns A, B, C and so on.
fn options(row: &mut Fields) -> Result<Vec<String>, Fault> {
    row.alias("options", &["continuations"]);
    let is_whole_option = |node: &Node| node.written.as_ref().is_some_and(|text| text.chars().count() > 1);
    if row
        .get("choices")
        .is_some_and(|node| matches!(&node.shape, Shape::List(all) if all.iter().any(is_whole_option)))
    {
        row.alias("options", &["choices"]);
    }
    let mut options = row.texts("options")?;
    while options.len() < LETTERS.len()
        && let Some(option) = row.text(&letter(options.len()).to_lowercase())?
    {
        options.push(option);
    }
    if options.len() == 1 || options.len() > LETTERS.len() {
        return Err(row.fault(format!("`options` takes a list of 2 to {} texts", LETTERS.len())));
    }
    Ok(options)
}

fn add(mut fields: Fields, options: &[String], item: &mut Item, folder: &Path) -> Result<(), Fault> {
    fields.alias("check", &["kind", "type"]);
    fields.alias("answer", &["expected", "target"]);
    let kind = match fields.word("check")? {
        Some(kind) => plain_name(&kind),
        None if !options.is_empty() => "choice".into(),
        None => return Err(fields.fault("a check needs its name, as in `check: exact`")),
    };
    let last_turn =
        item.follow_ups.last_mut().or(item.messages.last_mut().map(|message| &mut message.content));
    match (kind.as_str(), last_turn) {
        ("likeliest", Some(context)) => {
            let right = right_option(&mut fields, options)?;
            // Without a space, the first word of an option would be read as the end of the prompt's last.
            let is_joined = |option: &String| {
                context.ends_with(char::is_whitespace) || option.starts_with(char::is_whitespace)
            };
            let spaced = |option| if is_joined(option) { option.clone() } else { format!(" {option}") };
            let continuations = options.iter().map(spaced).collect();
            item.procedure = Some(Procedure::Likeliest { context: context.clone(), continuations, right });
            if item.messages.len() > 1 || !item.follow_ups.is_empty() {
                return Err(fields.fault("`likeliest` continues a bare `prompt`, without other messages"));
            }
            return fields.finish(KEYS);
        }
        ("choice", Some(prompt)) if !options.is_empty() => {
            let (line, right) = (fields.line, right_option(&mut fields, options)?);
            *prompt = format!("{}\n\n{}\n\n{REASON_THEN_CHOOSE}", prompt.trim_end(), lettered(options));
            fields.discard(&["choices"]);
            let given = [("answer", letter(right)), ("choices", &LETTERS[..options.len()])];
            fields.entries.extend(given.map(|(key, text)| (key.to_owned(), Node::of_text(line, text))));
        }
        ("program", _) => read_program(&mut fields, folder)?,
        _ if !options.is_empty() && item.checks.is_empty() => {
            return Err(
                fields.fault(format!("`options` go with `choice` or `likeliest`, and not with `{kind}`"))
            );
        }
        _ => {}
    }
    item.checks.push(Check { params: params(&kind, fields), kind });
    Ok(())
}

fn params(kind: &str, fields: Fields) -> Map<String, Value> {
    let param = |(key, node): (String, Node)| {
        let has_exponent = matches!(node.shape, Shape::Scalar(Value::Number(_)))
            && node.written.as_ref().is_some_and(|text| text.contains(['e', 'E']));
        let is_text = match key.as_str() {
            "answer" => TEXT_ANSWERS.contains(&kind) && !(kind == "number" && has_exponent),
            key => TEXTS.contains(&key),
        };
        (key, if is_text { node.value_as_text() } else { node.value() })
    };
    let mut params: Map<_, _> = fields.entries.into_iter().map(param).collect();
    // Otherwise moving a column would change the suite's version, and part its results from earlier ones.
    params.sort_keys();
    params
}

fn right_option(fields: &mut Fields, options: &[String]) -> Result<usize, Fault> {
    if options.is_empty() {
        return Err(fields.fault("`options` is missing"));
    }
    let answer = fields.required("answer")?;
    let answer = answer.trim();
    let by_letter = (0..options.len()).find(|&index| letter(index).eq_ignore_ascii_case(answer));
    let by_text = options.iter().position(|option| option.trim() == answer);
    match (by_letter, by_text) {
        (Some(one), Some(other)) if one != other => Err(fields
            .fault(format!("the answer `{answer}` is one option's letter and another's text; reword it"))),
        (Some(right), _) | (_, Some(right)) => Ok(right),
        _ => {
            let near = nearest(answer, options.iter().map(|option| option.trim())).unwrap_or_default();
            let last = letter(options.len() - 1);
            Err(fields.fault(format!(
                "the answer `{answer}` is no option; give a letter from A to {last}, or a text such as `{near}`"
            )))
        }
    }
}

/// The controller opens no path of the user's, so the program travels in the suite.
fn read_program(fields: &mut Fields, folder: &Path) -> Result<(), Fault> {
    fields.alias("file", &["program", "path"]);
    let Some(file) = fields.word("file")? else { return Ok(()) };
    if fields.has("source") {
        return Err(fields.fault("give the program's `file` or its `source`, and not both"));
    }
    let source =
        read_text(&crate::path_from(folder, &file)).map_err(|error| fields.fault(error.to_string()))?;
    fields.entries.push(("source".into(), Node::of_text(fields.line, source)));
    Ok(())
}
