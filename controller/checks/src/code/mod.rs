//! The checks that run something: what each runs, and what it takes from the reply.

mod program;
mod runner;

pub(crate) use runner::Runner;

use crate::extract::fences;
use crate::kinds::{Parsed, Rule};
use crate::params::Params;
use crate::text::{indent, is_word};
use llmfleet_common::Item;
use llmfleet_sandbox::Limits;
use serde::Serialize;
use serde_json::Value;
use std::ops::RangeInclusive;
use std::time::Duration;

pub(crate) const KINDS: [&str; 3] = ["python", "sql", "program"];
const MOST_CPU_S: f64 = 3600.0;
const MEMORY_GB: RangeInclusive<f64> = 0.25..=1024.0;
/// Right code on a machine this many times oversubscribed still ends in time.
const WALL_PER_CPU: u32 = 30;

pub(crate) struct Task {
    work: Work,
    limits: Limits,
}

/// As handler.py reads it.
#[derive(Clone, Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
enum Work {
    Python { stub: String, tests: String, entry_point: Option<String> },
    Sql { database: String, answer: Value, ordered: Option<bool> },
    Program(program::Program),
}

/// What a reply offers to run.
#[derive(Serialize)]
struct Code {
    code: String,
    /// It goes on from the stub.
    is_body: bool,
}

fn task(params: &Params, work: Work) -> Parsed {
    let cpu = match params.amount("timeout_s")? {
        Some(seconds) if seconds > 0.0 && seconds <= MOST_CPU_S => Duration::from_secs_f64(seconds),
        Some(_) => {
            return Err(params.fault("timeout_s", format_args!("must be above 0 and at most {MOST_CPU_S}")));
        }
        None => Limits::default().cpu,
    };
    let memory_bytes = match params.amount("memory_gb")? {
        Some(gb) if MEMORY_GB.contains(&gb) => (gb * f64::from(1 << 30)) as u64,
        Some(_) => {
            return Err(params.fault(
                "memory_gb",
                format_args!("must be from {} to {}", MEMORY_GB.start(), MEMORY_GB.end()),
            ));
        }
        None => Limits::default().memory_bytes,
    };
    let limits = Limits { cpu, wall: cpu * WALL_PER_CPU, memory_bytes, ..Limits::default() };
    Ok(Rule::Code(Box::new(Task { work, limits })))
}

pub(crate) fn python(params: &Params, _: &Item) -> Parsed {
    let entry_point = params.text("entry_point")?.map(|name| name.trim().to_owned());
    if entry_point.as_ref().is_some_and(|name| !name.chars().all(is_word)) {
        return Err(params.fault("entry_point", "must be the name of a function or class"));
    }
    let (stub, tests) =
        (params.text("stub")?.unwrap_or_default(), params.need("tests", Params::literals)?.join("\n"));
    task(params, Work::Python { stub, tests, entry_point })
}

pub(crate) fn sql(params: &Params, _: &Item) -> Parsed {
    let answer = params.value("answer").ok_or_else(|| params.lacks("`answer`"))?.into_owned();
    if !answer.is_string() && !answer.is_array() {
        return Err(params.fault("answer", "must be a query, or a list of rows"));
    }
    let database = params.need("database", Params::literals)?.join(";\n");
    task(params, Work::Sql { database, answer, ordered: params.flag("ordered")? })
}

pub(crate) fn program(params: &Params, _: &Item) -> Parsed {
    task(params, Work::Program(program::Program::read(params)?))
}

fn find_python(text: &str, entry_point: Option<&str>, has_stub: bool) -> Option<Code> {
    let candidates = fences::candidates(text);
    let last = |is_wanted: &dyn Fn(&str) -> bool, is_body| {
        candidates.iter().rev().find(|code| is_wanted(code)).map(|code| Code { code: code.clone(), is_body })
    };
    let is_entry = |name: &str| entry_point.is_none_or(|entry_point| name == entry_point);
    let defines = |code: &str| outermost_lines(code).filter_map(defined).any(is_entry);
    let assigns = |code: &str| code.lines().filter_map(assigned).any(is_entry);
    let is_indented = |code: &str| first_indent(code) > 0;
    let found = last(&defines, false).or_else(|| last(&assigns, false));
    // Code with no fence of its own may have one in a docstring.
    let unfenced = || defines(text).then(|| Code { code: text.into(), is_body: false });
    found.or_else(|| last(&is_indented, true).filter(|_| has_stub)).or_else(unfenced)
}

fn first_indent(code: &str) -> usize {
    code.lines().find(|line| !line.trim().is_empty()).map_or(0, indent)
}

/// The lines that are indented no further than the first, without their indent.
fn outermost_lines(code: &str) -> impl Iterator<Item = &str> {
    let first = first_indent(code);
    code.lines().filter(move |line| indent(line) <= first).map(str::trim_start)
}

fn split_name(text: &str) -> Option<(&str, &str)> {
    let (name, rest) = text.split_at(text.find(|letter| !is_word(letter))?);
    (!name.is_empty()).then(|| (name, rest.trim_start()))
}

fn defined(line: &str) -> Option<&str> {
    let rest = ["def ", "async def ", "class "].iter().find_map(|keyword| line.strip_prefix(keyword))?;
    split_name(rest.trim_start()).filter(|(_, rest)| rest.starts_with(['(', ':', '['])).map(|(name, _)| name)
}

fn assigned(line: &str) -> Option<&str> {
    split_name(line)
        .filter(|(_, rest)| rest.starts_with('=') && !rest.starts_with("=="))
        .map(|(name, _)| name)
}

/// From where a query starts. The handler finds where it ends.
fn find_sql(text: &str) -> Option<Code> {
    fn starts_query(text: &str) -> bool {
        let mut words = text.trim_start_matches([' ', '\t', '(']).split(|letter: char| !is_word(letter));
        let is =
            |word: Option<&str>, keyword: &str| word.is_some_and(|word| word.eq_ignore_ascii_case(keyword));
        let first = words.next();
        is(first, "select")
            || first == Some("WITH")
            || is(first, "with") && words.take(8).any(|word| is(Some(word), "as"))
    }
    let fenced = fences::blocks(text)
        .into_iter()
        .rev()
        .map(|block| block.code)
        .find(|code| code.lines().any(starts_query));
    let inline = || {
        text.split('`').skip(1).step_by(2).filter(|span| starts_query(span.trim_start_matches("sql"))).last()
    };
    let plain = || {
        let line = text.split_inclusive('\n').find(|line| starts_query(line));
        let start =
            line.map(|line| line.as_ptr().addr() - text.as_ptr().addr()).or_else(|| text.find("SELECT "))?;
        let rest = &text[start..];
        rest.split_inclusive(";\n").next().filter(|query| query.contains(';')).or(rest.split("\n\n").next())
    };
    let is_own_line = text.lines().any(starts_query);
    let unfenced = || {
        if is_own_line { plain() } else { inline().map(|span| span.trim_start_matches("sql")).or_else(plain) }
    };
    fenced.or_else(|| unfenced().map(String::from)).map(|code| Code { code, is_body: false })
}
