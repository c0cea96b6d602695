//! Checks of JSON, YAML and fields.

use super::{Parsed, Rule, share};
use crate::Mark;
use crate::extract::number;
use crate::extract::structure::{self, Found};
use crate::params::Params;
use crate::schema::Schema;
use crate::text::{fold, quote, quote_all, words};
use llmfleet_common::Item;
use serde_json::{Map, Value};
use std::borrow::Cow;
use std::collections::HashMap;

pub(super) fn json(params: &Params, _: &Item) -> Parsed {
    document(params, "JSON", structure::json)
}

pub(super) fn yaml(params: &Params, _: &Item) -> Parsed {
    document(params, "YAML", structure::yaml)
}

pub(super) fn json_schema(params: &Params, item: &Item) -> Parsed {
    params.raw("schema").ok_or_else(|| params.lacks("`schema`"))?;
    json(params, item)
}

fn document(params: &Params, format: &'static str, find: fn(&str) -> Option<Found>) -> Parsed {
    // In a YAML check, a text is the expected document.
    let parsed = |answer: Value| {
        answer.as_str().and_then(find).filter(|found| found.is_bare).map_or(answer, |found| found.value)
    };
    let answer = params.value("answer").map(Cow::into_owned).map(parsed);
    let (required, wants_bare) = (params.texts("required")?.unwrap_or_default(), params.is_on("bare")?);
    let schema = params.value("schema").map(|schema| Schema::compile(schema.into_owned()));
    let schema = schema.transpose().map_err(|cause| params.fault("schema", cause))?;
    Rule::on_text(move |text| {
        let may_be_scalar = answer.is_some() || schema.is_some();
        let found =
            find(text).filter(|found| may_be_scalar || found.value.is_object() || found.value.is_array());
        let Some(Found { value, is_bare }) = found else {
            return Mark::unparsable(format!("it holds no valid {format}"));
        };
        let missing: Vec<_> = required.iter().filter(|key| value.get(key).is_none()).collect();
        Mark::right_unless(if wants_bare && !is_bare {
            Some(format!("its {format} has a fence or other text around it"))
        } else if !missing.is_empty() {
            Some(format!("its {format} lacks {}", quote_all(missing)))
        } else if let Some(fault) = schema.and_then(|schema| schema.fault(&value)) {
            Some(format!("its {format} breaks the schema: {fault}"))
        } else {
            let other = answer.filter(|answer| !is_same(&value, answer));
            other.map(|answer| {
                format!("it answered {}, not {}", quote(&value.to_string()), quote(&answer.to_string()))
            })
        })
    })
}

/// Whatever the order of keys, and 1.0 is 1.
fn is_same(one: &Value, other: &Value) -> bool {
    match (one, other) {
        (Value::Number(one), Value::Number(other)) if one.is_f64() || other.is_f64() => {
            one.as_f64() == other.as_f64()
        }
        (Value::Array(one), Value::Array(other)) => {
            one.len() == other.len() && one.iter().zip(other).all(|(one, other)| is_same(one, other))
        }
        (Value::Object(one), Value::Object(other)) => {
            one.len() == other.len()
                && one.iter().all(|(key, one)| other.get(key).is_some_and(|other| is_same(one, other)))
        }
        _ => one == other,
    }
}

pub(super) fn grid(params: &Params, _: &Item) -> Parsed {
    let answer = params.value("answer").ok_or_else(|| params.lacks("`answer`"))?;
    let answer = grid_in(&answer).ok_or_else(|| params.fault("answer", "must be rows of integers"))?;
    Rule::on_text(move |text| {
        let values = structure::embedded(text);
        let last = |is_named: bool| {
            values
                .iter()
                .rev()
                .filter(|(_, value)| value.is_object() == is_named)
                .find_map(|(_, value)| grid_in(value))
        };
        match last(true).or_else(|| last(false)) {
            Some(grid) => Mark::right_if(grid == answer, || format!("it answered {grid:?}, not {answer:?}")),
            None => Mark::unparsable("it holds no grid"),
        }
    })
}

fn grid_in(value: &Value) -> Option<Vec<Vec<i64>>> {
    let rows = value.get("output").unwrap_or(value).as_array().filter(|rows| !rows.is_empty())?;
    rows.iter().map(|row| row.as_array()?.iter().map(Value::as_i64).collect()).collect()
}

pub(super) fn fields(params: &Params, _: &Item) -> Parsed {
    let expected = leaves(&params.need("answer", Params::object)?.into());
    if expected.is_empty() {
        return Err(params.fault("answer", "has no field with a value"));
    }
    Rule::on_text(move |text| {
        let object = structure::json(text).map(|found| found.value).filter(Value::is_object);
        let given = leaves(&object.unwrap_or_else(|| labelled_lines(text).into()));
        if given.is_empty() {
            return Mark::unparsable("it holds no fields")
                .with([("field_precision", 0.0), ("field_recall", 0.0)]);
        }
        let mut unmatched = HashMap::<&Leaf, usize>::new();
        given.iter().for_each(|leaf| *unmatched.entry(leaf).or_default() += 1);
        let mut takes =
            |leaf: &Leaf| unmatched.get_mut(leaf).filter(|left| **left > 0).map(|left| *left -= 1).is_some();
        let missed: Vec<_> = expected.iter().filter(|leaf| !takes(leaf)).map(|(path, _)| path).collect();
        let hits = expected.len() - missed.len();
        let detail = || match missed.as_slice() {
            [] => format!("{} of its {} fields were not asked for", given.len() - hits, given.len()),
            missed => format!("it lacks or mistakes {}", quote_all(missed)),
        };
        Mark::share(share(2 * hits, given.len() + expected.len()), detail).with([
            ("field_precision", share(hits, given.len())),
            ("field_recall", share(hits, expected.len())),
        ])
    })
}

/// A path and a value.
type Leaf = (String, String);

/// Null is no field, and the plain values of a list have no order.
fn leaves(value: &Value) -> Vec<Leaf> {
    const PATH_BYTES: usize = 300;
    let (mut leaves, mut pending) = (Vec::new(), vec![(String::new(), value)]);
    while let Some((path, value)) = pending.pop() {
        let under = |name: &str| {
            crate::text::head(format!("{path}.{name}").trim_start_matches('.'), PATH_BYTES).to_owned()
        };
        match value {
            Value::Null => {}
            Value::Object(fields) => {
                pending.extend(fields.iter().rev().map(|(key, value)| (under(&words(key)), value)))
            }
            Value::Array(entries) => {
                pending.extend(entries.iter().enumerate().rev().map(|(index, entry)| {
                    (
                        if entry.is_object() || entry.is_array() {
                            under(&index.to_string())
                        } else {
                            path.clone()
                        },
                        entry,
                    )
                }))
            }
            _ => leaves.push((path, loosely(value))),
        }
    }
    leaves
}

/// One spelling for a plain value, so that `"$1,200.00"` is 1200.
pub(super) fn loosely(value: &Value) -> String {
    let text = value.as_str().map_or_else(|| value.to_string(), fold);
    // A leading zero makes a code, such as a postcode, and a slash a date.
    let is_code = text.contains('/') || text.len() > 1 && text.starts_with('0') && !text.starts_with("0.");
    match number::whole(&text).filter(|_| !is_code) {
        Some(number) => number.to_string(),
        None => text.trim_end_matches('.').to_owned(),
    }
}

fn labelled_lines(text: &str) -> Map<String, Value> {
    let pairs =
        text.lines().filter_map(|line| line.split_once(':')).filter(|(_, value)| !fold(value).is_empty());
    pairs.map(|(key, value)| (key.to_owned(), value.trim().trim_matches(['"', ',']).into())).collect()
}
