//! A plan's `harnesses`.

use crate::catalogue::{OwnData, catalogue};
use crate::fields::Fields;
use crate::lists::{Values, located};
use crate::parse_yaml;
use crate::plan::seconds;
use crate::problem::{Fault, Findings, Invalid, Locate, Text, UnknownName, same_word};
use crate::values::{switch, whole};
use llmfleet_common::{HarnessRun, SpeedMatrix, Thinking};
use serde::Deserialize;
use serde::de::{self, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_saphyr::{Location, Spanned};
use std::path::Path;

/// What every harness takes, beside its own options.
const SHARED_FIELDS: [&str; 7] = ["task", "limit", "thinking", "deadline", "context", "must_score", "data"];

pub struct PlannedHarness {
    /// Without its files.
    pub run: HarnessRun,
    /// As the plan writes it.
    pub data: Option<(OwnData, String)>,
}

#[derive(Deserialize)]
struct Sections {
    harnesses: Option<Spanned<Entry>>,
    thinking: Option<Values>,
}

enum Entry {
    Name(String),
    Fields(Vec<(Text, Values)>),
    List(Vec<Spanned<Entry>>),
}

pub fn parse_harnesses(text: &str, file: &Path) -> Result<Vec<PlannedHarness>, Invalid> {
    let sections: Fields<Sections> = parse_yaml(text, file)?;
    let Some(entries) = &sections.harnesses else { return Ok(Vec::new()) };
    let mut findings = Findings::default();
    let levels = sections.thinking.iter().flat_map(located);
    let mut levels: Vec<Thinking> =
        levels.filter_map(|(text, at)| findings.keep(text.parse().at(at))).collect();
    levels.extend(levels.is_empty().then(Thinking::default));
    let mut planned = Vec::new();
    let entries = if let Entry::List(list) = &entries.value { list } else { std::slice::from_ref(entries) };
    for entry in entries {
        for &thinking in &levels {
            planned.extend(read_entry(&entry.value, entry.referenced, thinking, &mut findings));
        }
    }
    findings.finish(file)?;
    Ok(planned)
}

fn read_entry(
    entry: &Entry,
    at: Location,
    thinking: Thinking,
    findings: &mut Findings,
) -> Option<PlannedHarness> {
    let joined = |values: &Values| located(values).map(|(text, _)| text).collect::<Vec<_>>().join(",");
    let (name, fields) = match entry {
        Entry::Name(name) => (Some(name.clone()), &[][..]),
        Entry::List(_) => (None, &[][..]),
        Entry::Fields(fields) => {
            let task = fields.iter().find(|(key, _)| same_word(&key.value, "task"));
            (task.map(|(_, name)| joined(name)), &fields[..])
        }
    };
    let name =
        name.ok_or_else(|| "the entry has no `task`; add one, such as `task: lm-eval/arc_easy`".into());
    let run = findings.keep(name.and_then(|name| catalogue().run(name.trim())).at(at))?;
    let mut planned = PlannedHarness { run: HarnessRun { thinking, ..run }, data: None };
    for (key, values) in fields {
        findings.keep(set(&mut planned, key, &joined(values), values.referenced));
    }
    let date = |name: &str| planned.run.options.get(name);
    if date("start_date").zip(date("end_date")).is_some_and(|(start, end)| start > end) {
        findings.errors.push(Fault::new(at, "`start_date` is after `end_date`; swap them"));
    }
    Some(planned)
}

fn set(planned: &mut PlannedHarness, key: &Text, value: &str, at: Location) -> Result<(), Fault> {
    let run = &mut planned.run;
    let harness = &catalogue().harnesses[&run.harness];
    let names = || SHARED_FIELDS.into_iter().chain(harness.option_names());
    let name = names().find(|name| same_word(name, &key.value));
    match name.ok_or_else(|| UnknownName::new("field", &key.value, names())).at(key.referenced)? {
        "task" => {}
        "limit" if value.eq_ignore_ascii_case("all") => run.limit = None,
        "limit" => run.limit = Some(whole("`limit`", value, 1..=10_000_000).at(at)?),
        "thinking" => run.thinking = value.parse().at(at)?,
        "deadline" => run.deadline_s = Some(seconds("`deadline`", value).at(at)?),
        "context" => run.context = whole("`context`", value, 512..=SpeedMatrix::MAX_PROMPT).at(at)?,
        "must_score" => run.must_score = switch(value).at(at)?,
        "data" => {
            let refusal = || format!("{} takes no `data`; leave it out", run.harness);
            planned.data = Some((harness.data.ok_or_else(refusal).at(key.referenced)?, value.into()));
        }
        option => drop(run.options.insert(option.into(), harness.option(option, value).at(at)?)),
    }
    Ok(())
}

impl<'de> Deserialize<'de> for Entry {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(EntryVisitor)
    }
}

struct EntryVisitor;

impl<'de> Visitor<'de> for EntryVisitor {
    type Value = Entry;

    fn expecting(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str("a task's name, or `task: NAME` with its options")
    }

    fn visit_str<E: de::Error>(self, name: &str) -> Result<Entry, E> {
        Ok(Entry::Name(name.into()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, entries: A) -> Result<Entry, A::Error> {
        Vec::deserialize(de::value::SeqAccessDeserializer::new(entries)).map(Entry::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Entry, A::Error> {
        std::iter::from_fn(|| map.next_entry().transpose()).collect::<Result<_, _>>().map(Entry::Fields)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Lane, built_in_plan, built_in_plan_names};

    fn parse(text: &str) -> Result<Vec<PlannedHarness>, String> {
        parse_harnesses(text, Path::new("p.yaml")).map_err(|invalid| invalid.to_string())
    }

    #[test]
    fn the_catalogue_has_twenty_tasks_in_lanes_and_each_has_a_scorer() {
        let in_lane = |lane| catalogue().tasks.iter().filter(|task| task.lane == Some(lane)).count();
        assert_eq!([Lane::Primary, Lane::Optional, Lane::Diagnostic].map(in_lane), [14, 4, 2]);
        for task in catalogue().tasks.iter().filter(|task| task.suite.is_none() || task.harness.is_some()) {
            assert_eq!(catalogue().run(&task.name).and_then(|run| catalogue().check(&run)), Ok(()));
        }
        for name in built_in_plan_names() {
            parse(built_in_plan(name).unwrap()).unwrap();
        }
    }

    #[test]
    fn options_replace_the_catalogues_defaults() {
        let text = "\u{feff}thinking: low\r\nharnesses:\r\n  - HRM8K\r\n  - task: livecodebench\r\n    Start-Date: 2025-01-01\r\n    \
                    ids: [abc301_a, 1873]\r\n    limit: 5\r\n    deadline: 2h\r\n  - {task: lm-eval/arc_easy, data: tasks}";
        let [korean, code, own] = &parse(text).unwrap()[..] else { panic!() };
        assert_eq!(korean.run.label(), "lm-eval/hrm8k:60+thinking=low");
        let options: Vec<_> =
            code.run.options.iter().map(|(name, value)| format!("{name}={value}")).collect();
        assert_eq!(
            options,
            ["ids=abc301_a,1873", "max_tokens=2000", "release=release_v6", "start_date=2025-01-01"]
        );
        assert_eq!((code.run.limit, code.run.deadline_s), (Some(5), Some(7200)));
        assert!(own.run.may_need_likelihoods && own.data == Some((OwnData::Folder, "tasks".into())));
        assert_eq!(parse("harnesses: hellaswag").unwrap()[0].run.runtimes, ["llama.cpp"]);
    }

    #[test]
    fn a_mistake_has_its_line_and_cause() {
        for (entry, cause) in [
            ("helaswag", "did you mean `hellaswag`?"),
            ("evalplus", "as in `evalplus/humaneval`"),
            ("evalplus/apps", "unknown task `apps`"),
            ("kmmlu_pro", "under `suites`"),
            ("lm-eval/--help", "is not a name"),
            ("{limit: 3}", "has no `task`"),
            ("{task: bfcl, limt: 3}", "did you mean `limit`?"),
            ("{task: bfcl, limit: 0}", "whole numbers from 1"),
            ("{task: bfcl, data: x.jsonl}", "takes no `data`"),
            ("{task: livecodebench, end_date: 2025-02-30}", "takes a date"),
            ("{task: livecodebench, start_date: 2025-02-01, end_date: 2025-01-01}", "swap them"),
        ] {
            let error = parse(&format!("harnesses:\n  - toxigen\n  - {entry}\n")).err().unwrap();
            assert!(error.starts_with("p.yaml:3:") && error.contains(cause), "{error}");
        }
    }
}
