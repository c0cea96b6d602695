//! A plan's `suites`, `judges`, `embedder` and `thinking`.

use crate::error::{Fault, all};
use crate::node::{Fields, Node, Shape};
use crate::{Settings, formats, parse};
use llmfleet_common::Pick;
use llmfleet_registry::Invalid;
use std::path::Path;

const KEYS: &[&str] = &[
    "suite",
    "limit",
    "ids",
    "categories",
    "difficulties",
    "thinking",
    "judges",
    "embedder",
    "pairwise",
    "repeats",
    "temperature",
    "max_tokens",
    "judge_weight",
    "seed",
];

#[derive(Debug, Default)]
pub struct PlanSuites {
    pub suites: Vec<Planned>,
    /// What the plan sets for all of them.
    pub shared: Settings,
    pub has_harnesses: bool,
}

#[derive(Debug)]
pub struct Planned {
    pub name: String,
    pub line: u64,
    pub settings: Settings,
}

/// From a name to the registry's own spelling of that key.
type FindVariant<'a> = &'a dyn Fn(&str) -> Result<String, String>;

pub fn read_plan(text: &str, file: &Path, find_variant: FindVariant) -> Result<PlanSuites, Invalid> {
    let invalid = |fault: Fault| fault.invalid(file);
    let mut plan = formats::yaml::read(text, file)?.fields("a plan").map_err(invalid)?;
    let shared = shared_settings(&mut plan, find_variant).map_err(invalid)?;
    let suites = all(plan.list("suites").into_iter().map(|entry| planned(entry, find_variant)), file)?;
    Ok(PlanSuites {
        suites: suites.into_iter().flatten().collect(),
        shared,
        has_harnesses: plan.has("harnesses"),
    })
}

fn shared_settings(fields: &mut Fields, find_variant: FindVariant) -> Result<Settings, Fault> {
    let judges = fields.take("judges").map(|node| {
        let line = node.line;
        let keys = names(node, "judges")?.into_iter().map(|name| find_variant(&name));
        keys.collect::<Result<_, _>>().map_err(|cause| Fault::new(line, format!("`judges`: {cause}")))
    });
    Ok(Settings {
        judges: judges.transpose()?,
        embedder: fields.parsed("embedder", find_variant)?,
        thinking: fields.parsed("thinking", str::parse)?,
        ..Settings::default()
    })
}

/// As on the command line, `a, b` is two names.
fn names(node: Node, key: &str) -> Result<Vec<String>, Fault> {
    let texts = node.list().into_iter().map(|node| node.text(key)).collect::<Result<Vec<_>, _>>()?;
    Ok(texts.iter().flat_map(|text| text.split(',')).map(|name| name.trim().to_owned()).collect())
}

fn planned(entry: Node, find_variant: FindVariant) -> Result<Vec<Planned>, Fault> {
    let line = entry.line;
    let (suites, settings) = match entry.shape {
        Shape::Map(_) => entry_with_settings(entry.fields("a suite")?, find_variant)?,
        _ => (entry, Settings::default()),
    };
    let planned = |name| Planned { name, line, settings: settings.clone() };
    Ok(names(suites, "suite")?.into_iter().map(planned).collect())
}

fn entry_with_settings(mut fields: Fields, find_variant: FindVariant) -> Result<(Node, Settings), Fault> {
    fields.alias("suite", &["name", "file", "path"]);
    for (plural, singular) in
        [("ids", "id"), ("categories", "category"), ("difficulties", "difficulty"), ("judges", "judge")]
    {
        fields.alias(plural, &[singular]);
    }
    let suite = fields.take("suite");
    let suite = suite.ok_or_else(|| fields.fault("name the suite, as in `- {suite: gsm8k, limit: 100}`"))?;
    let mut list = |key| fields.take(key).map_or(Ok(Vec::new()), |node| names(node, key));
    let (ids, categories, difficulties) = (list("ids")?, list("categories")?, list("difficulties")?);
    let settings = Settings {
        pick: Pick { ids, categories, difficulties, limit: fields.parsed("limit", parse::limit)? },
        pairwise: fields.parsed("pairwise", llmfleet_registry::switch)?.unwrap_or_default(),
        repeats: fields.parsed("repeats", parse::repeats)?,
        temperature: fields.parsed("temperature", parse::temperature)?,
        max_tokens: fields.parsed("max_tokens", parse::max_tokens)?,
        judge_weight: fields.parsed("judge_weight", parse::share)?,
        seed: fields.parsed("seed", parse::seed)?,
        ..shared_settings(&mut fields, find_variant)?
    };
    fields.finish(KEYS)?;
    Ok((suite, settings))
}
