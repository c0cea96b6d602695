//! The check of tool calls.

use super::structured::loosely;
use super::{Parsed, Rule, Seen};
use crate::Mark;
use crate::extract::structure;
use crate::params::Params;
use crate::schema::Schema;
use crate::text::{quote, quote_all};
use llmfleet_common::Item;
use serde_json::{Map, Value};

struct Call {
    name: String,
    arguments: Map<String, Value>,
}

pub(super) fn tool_call(params: &Params, item: &Item) -> Parsed {
    let call = |params: &Params| {
        let name = params.need("name", Params::text)?;
        if !item.tools.is_empty() && !item.tools.iter().any(|tool| tool.name == name) {
            return Err(
                params.fault("name", format_args!("is {}, which is none of the item's tools", quote(&name)))
            );
        }
        Ok(Call { name, arguments: params.object("arguments")?.unwrap_or_default() })
    };
    let listed = |entry: &Value| {
        let fields =
            entry.as_object().ok_or_else(|| params.fault("calls", "must hold objects with a `name`"))?;
        let params = Params::new("calls", fields);
        params.allow_only(&["name", "arguments"]).and_then(|()| call(&params))
    };
    let expected = match (params.list("calls")?, params.raw("name").or(params.raw("arguments"))) {
        (Some(calls), None) => calls.iter().map(listed).collect::<Result<Vec<_>, _>>()?,
        (None, Some(_)) => vec![call(params)?],
        _ => return Err(params.lacks("either `name` or `calls`")),
    };
    let is_ordered = params.is_on("ordered")?;
    let mut schemas = Vec::new();
    for tool in item.tools.iter().filter(|tool| !tool.parameters.is_null()) {
        let bad = |cause| format!("the `parameters` of the tool `{}` {cause}", tool.name);
        schemas.push((tool.name.clone(), Schema::compile(tool.parameters.clone()).map_err(bad)?));
    }
    Ok(Rule::Text(Box::new(move |seen| {
        let Some(made) = calls_in(seen) else {
            return Mark::unparsable("a call's arguments are no JSON object");
        };
        let names = |calls: &[Call]| match calls {
            [] => "no tool".to_owned(),
            calls => quote_all(calls.iter().map(|call| &call.name)),
        };
        if made.len() != expected.len() {
            return Mark::right_unless(Some(format!("it called {}, not {}", names(&made), names(&expected))));
        }
        let invalid = made.iter().find_map(|call| {
            let (name, schema) = schemas.iter().find(|(name, _)| *name == call.name)?;
            Some(format!(
                "its call of `{name}` breaks the schema: {}",
                schema.fault(&call.arguments.clone().into())?
            ))
        });
        let fits = |wanted: usize, given: usize| {
            (!is_ordered || wanted == given) && made[given].meets(&expected[wanted])
        };
        let mut owners = vec![None; made.len()];
        let unmet = (0..expected.len())
            .find(|&wanted| !assign(wanted, &fits, &mut owners, &mut vec![false; made.len()]));
        Mark::right_unless(invalid.or_else(|| {
            let (wanted, instead) = (&expected[unmet?], &made[owners.iter().position(Option::is_none)?]);
            Some(format!("it called {instead}, not {wanted}"))
        }))
    })))
}

/// Finds `wanted` a call of its own, moving earlier ones to others that fit them.
fn assign(
    wanted: usize,
    fits: &impl Fn(usize, usize) -> bool,
    owners: &mut [Option<usize>],
    tried: &mut [bool],
) -> bool {
    (0..owners.len()).any(|given| {
        let is_open = !tried[given] && fits(wanted, given);
        tried[given] |= is_open;
        let is_free = is_open && owners[given].is_none_or(|owner| assign(owner, fits, owners, tried));
        if is_free {
            owners[given] = Some(wanted);
        }
        is_free
    })
}

/// `None` where some arguments cannot be read.
fn calls_in(seen: &Seen) -> Option<Vec<Call>> {
    let parse =
        |text: &str| if text.trim().is_empty() { Some(Map::new()) } else { serde_json::from_str(text).ok() };
    if !seen.tool_calls.is_empty() {
        let calls = seen.tool_calls.iter();
        return calls
            .map(|call| Some(Call { name: call.name.clone(), arguments: parse(&call.arguments)? }))
            .collect();
    }
    let written = structure::embedded(&seen.text).into_iter().flat_map(|(_, value)| match value {
        Value::Array(entries) => entries,
        value => vec![value],
    });
    let call = |value: Value| {
        let call = value.get("function").filter(|inner| inner.is_object()).unwrap_or(&value);
        let (name, arguments) =
            (call.get("name")?.as_str()?.to_owned(), call.get("arguments").or(call.get("parameters"))?);
        let arguments = arguments.as_str().map_or_else(|| arguments.as_object().cloned(), parse);
        Some(arguments.map(|arguments| Call { name, arguments }))
    };
    written.filter_map(call).collect()
}

impl Call {
    fn meets(&self, wanted: &Self) -> bool {
        self.name == wanted.name && has_fields(&self.arguments, &wanted.arguments)
    }
}

impl std::fmt::Display for Call {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(
            formatter,
            "{} with {}",
            quote(&self.name),
            quote(&Value::from(self.arguments.clone()).to_string())
        )
    }
}

/// A wanted null is met by leaving the field out.
fn has_fields(given: &Map<String, Value>, wanted: &Map<String, Value>) -> bool {
    wanted.iter().all(|(key, wanted)| is_like(given.get(key).unwrap_or(&Value::Null), wanted))
}

fn is_like(given: &Value, wanted: &Value) -> bool {
    if let Some(options) = wanted.get("any_of").and_then(Value::as_array) {
        return options.iter().any(|option| is_like(given, option));
    }
    match (given, wanted) {
        (Value::Object(given), Value::Object(wanted)) => has_fields(given, wanted),
        (Value::Array(given), Value::Array(wanted)) => {
            given.len() == wanted.len()
                && given.iter().zip(wanted).all(|(given, wanted)| is_like(given, wanted))
        }
        _ => loosely(given) == loosely(wanted),
    }
}
