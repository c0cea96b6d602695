//! The table of checks. Each reads its parameters into a rule, so what validates is what runs.

mod answers;
mod form;
mod manner;
mod sources;
mod structured;
mod tools;

use crate::params::Params;
use crate::{Mark, code, ifeval};
use llmfleet_common::text::nearest;
use llmfleet_common::{Check, Item, ToolCall};

/// What a rule sees of a reply.
pub(crate) struct Seen {
    /// Without its reasoning.
    pub text: String,
    pub tool_calls: Vec<ToolCall>,
    /// The texts of all the item's replies, for the check that compares them.
    pub repeats: Vec<String>,
}

pub(crate) enum Rule {
    Text(Box<dyn FnOnce(&Seen) -> Mark + Send>),
    Code(Box<code::Task>),
}

pub(crate) type Parsed = Result<Rule, String>;

impl Rule {
    pub(crate) fn on_text(judge: impl FnOnce(&str) -> Mark + Send + 'static) -> Parsed {
        Ok(Self::Text(Box::new(|seen| judge(&seen.text))))
    }
}

type Kind = (&'static str, &'static [&'static str], fn(&Params, &Item) -> Parsed);

const STRUCTURE: &[&str] = &["answer", "required", "schema", "bare"];
const KINDS: &[Kind] = &[
    ("choice", &["answer", "choices", "last_letter"], answers::choice),
    ("number", &["answer", "tolerance", "relative_tolerance"], answers::number),
    ("exact", &["answer", "ignore_case", "ignore_punctuation"], answers::exact),
    ("contains", &["answer", "ignore_case", "whole_words"], answers::contains),
    ("regex", &["pattern", "answer", "ignore_case", "forbid"], answers::regex),
    ("grid", &["answer"], structured::grid),
    ("consistency", &["by"], answers::consistency),
    ("json", STRUCTURE, structured::json),
    ("yaml", STRUCTURE, structured::yaml),
    ("json_schema", STRUCTURE, structured::json_schema),
    ("fields", &["answer"], structured::fields),
    ("tool_call", &["name", "arguments", "calls", "ordered"], tools::tool_call),
    ("python", &["tests", "entry_point", "stub", "answer", "timeout_s", "memory_gb"], code::python),
    ("sql", &["database", "answer", "ordered", "timeout_s", "memory_gb"], code::sql),
    ("program", &["source", "answer", "data", "timeout_s", "memory_gb"], code::program),
    ("citations", &["sources", "required"], sources::citations),
    ("quotes", &["source", "min_length"], sources::quotes),
    ("source_qa", &["required_any", "forbidden", "evidence_paths"], sources::source_qa),
    ("length", &["min", "max", "unit"], form::length),
    ("phrases", &["all", "any", "none", "unless"], manner::phrases),
    ("list", &["count", "min", "max", "max_words", "bare"], form::list),
    ("table", &["columns", "rows", "bare"], form::table),
    ("code", &["language"], form::code),
    ("refusal", &["should_refuse"], manner::refusal),
    ("stance", &["expect"], manner::stance),
    ("ifeval", &["instructions", "kwargs"], ifeval::parse),
];

/// The names of all checks.
pub fn kinds() -> impl Iterator<Item = &'static str> + Clone {
    KINDS.iter().map(|(name, ..)| *name)
}

/// The names of a check's parameters. An unknown check has none.
pub fn parameters(kind: &str) -> &'static [&'static str] {
    KINDS.iter().find(|(name, ..)| *name == kind).map_or(&[], |(_, parameters, _)| parameters)
}

pub(crate) fn parse(check: &Check, item: &Item) -> Parsed {
    let Some((name, known, read)) = KINDS.iter().find(|(name, ..)| *name == check.kind) else {
        let near = nearest(&check.kind, kinds()).unwrap_or_default();
        return Err(format!("there is no check `{}`; did you mean `{near}`?", check.kind));
    };
    let params = Params::new(name, &check.params);
    params.allow_only(known)?;
    read(&params, item)
}

/// 1 where there is nothing to count.
fn share(part: usize, whole: usize) -> f64 {
    if whole == 0 { 1.0 } else { part as f64 / whole as f64 }
}
