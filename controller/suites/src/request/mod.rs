//! AI_Eval's request file. `docs/evaluate.md` describes it.

mod scorers;
mod terms;
#[cfg(test)]
mod tests;

pub use scorers::Scorers;

use crate::draft::check;
use crate::error::{Fault, all};
use crate::formats::{self, read_text, yaml};
use crate::node::{Fields, Node, Shape};
use crate::{Error, Kind, Loaded, Settings, catalogue, parse, path_from};
use llmfleet_advice::evaluate::{Criterion, Metric, Terms};
use llmfleet_common::{Item, Message, Role};
use llmfleet_registry::{Invalid, Problem};
use serde_json::json;
use std::path::Path;

const INPUT_PLACE: &str = "{input}";
/// AI_Eval's defaults.
const TEMPERATURE: f64 = 0.1;
const MAX_TOKENS: u32 = 2048;
const REPETITIONS: u32 = 3;

/// For people only.
const REMARKS: [&str; 6] =
    ["requesting_project", "date", "use_case", "model_capability", "description", "notes"];
const KEYS: [&str; 9] = [
    "request_id",
    "task",
    "candidates",
    "scenarios",
    "custom_scorers",
    "scorer_config",
    "run_config",
    "hardware_constraints",
    "acceptance_criteria",
];

#[derive(Debug)]
pub struct Request {
    pub candidates: Vec<Nominee>,
    /// A suite that is named after the request.
    pub scenarios: Loaded,
    pub settings: Settings,
    pub scorers: Scorers,
    pub terms: Terms,
}

/// A candidate as it is written.
#[derive(Debug, PartialEq, Eq)]
pub struct Nominee {
    pub name: String,
    pub provider: Option<String>,
    pub line: u64,
}

/// With `has_judge`, each scenario is also marked by the rubric, unless the request forbids it.
pub fn read_request(file: &Path, has_judge: bool) -> Result<Request, Error> {
    let invalid = |fault: Fault| fault.invalid(file);
    let mut fields = yaml::read(&read_text(file)?, file)?.fields("a request").map_err(invalid)?;
    fields.discard(&REMARKS);
    let mut others = fields.clone();
    others.discard(&KEYS);
    others.finish(&[&KEYS[..], &REMARKS].concat()).map_err(invalid)?;

    let mut warnings = Vec::new();
    let id = fields.word("request_id").map_err(invalid)?.map_or_else(|| formats::name_of(file), Ok)?;
    let name = if catalogue::find(&id).is_some() { format!("request-{id}") } else { id };
    let current_model = current_model(&mut fields).map_err(invalid)?;
    let settings = run_config(&mut fields, has_judge, &mut warnings).map_err(invalid)?;
    let (mut scorers, max_seconds) = terms::scorers(&mut fields).map_err(invalid)?;
    let candidates = all(needed(&mut fields, "candidates", file)?.into_iter().map(nominee), file)?;

    let rows = needed(&mut fields, "scenarios", file)?.into_iter().map(|node| node.fields("a scenario"));
    let items = formats::items(all(rows, file)?, file, |number, row| {
        let (item, source) = scenario(number, row, has_judge, file, &mut warnings)?;
        scorers.sources.extend(source.map(|source| (item.id.clone(), source)));
        Ok(item)
    })?;

    let criteria = fields.list("acceptance_criteria").into_iter().map(|node| {
        let line = node.line;
        let criterion = terms::criterion(node, scorers.used.contains(&Metric::Latency))?;
        obstacle(&criterion, &items, &scorers).map_or(Ok(criterion), |cause| Err(Fault::new(line, cause)))
    });
    let mut criteria = all(criteria, file)?;
    criteria.extend(terms::limits(&mut fields).map_err(invalid)?);
    scorers.used.extend(criteria.iter().map(|criterion| criterion.metric));

    let warnings: Vec<Problem> = warnings.into_iter().map(|fault| fault.in_file(file)).collect();
    let scenarios = Loaded { warnings, ..Loaded::of(&name, Kind::File, items) };
    Ok(Request {
        candidates,
        scenarios,
        settings,
        scorers,
        terms: Terms { criteria, max_seconds, current_model },
    })
}

fn section(request: &mut Fields, key: &str) -> Result<Fields, Fault> {
    request.take(key).map_or(Ok(Fields::default()), |node| node.fields(&format!("`{key}`")))
}

fn needed(request: &mut Fields, key: &str, file: &Path) -> Result<Vec<Node>, Invalid> {
    let nodes = Some(request.list(key)).filter(|nodes| !nodes.is_empty());
    nodes.ok_or_else(|| request.fault(format!("the request has no `{key}`; list at least one")).invalid(file))
}

fn current_model(request: &mut Fields) -> Result<Option<String>, Fault> {
    let Some(task) = request.take("task").filter(|task| matches!(task.shape, Shape::Map(_))) else {
        return Ok(None);
    };
    let name = task.fields("`task`")?.word("current_model")?;
    Ok(name.filter(|name| !["none", "n/a"].contains(&&*name.to_lowercase())))
}

fn run_config(request: &mut Fields, has_judge: bool, warnings: &mut Vec<Fault>) -> Result<Settings, Fault> {
    let mut config = section(request, "run_config")?;
    let line = config.get("use_llm_judge").map_or(config.line, |node| node.line);
    match (config.parsed("use_llm_judge", llmfleet_registry::switch)?, has_judge) {
        (Some(false), true) => return Err(Fault::new(line, "the request wants no judge; leave out --judge")),
        (Some(true), false) => {
            warnings.push(Fault::new(line, "no model judges itself; name a judge with `--judge KEY`"));
        }
        _ => {}
    }
    let timeout = config.take("timeout_seconds");
    warnings
        .extend(timeout.map(|node| node.fault("`timeout_seconds` is ignored; use a `latency` criterion")));
    config.discard(&["warmup_queries"]);
    let settings = Settings {
        temperature: config.parsed("temperature", parse::temperature)?.or(Some(TEMPERATURE)),
        max_tokens: config.parsed("max_tokens", parse::max_tokens)?.or(Some(MAX_TOKENS)),
        repeats: config.parsed("repetitions", parse::repeats)?.or(Some(REPETITIONS)),
        thinking: config.parsed("thinking", str::parse)?,
        ..Settings::default()
    };
    let known = [
        "temperature",
        "max_tokens",
        "repetitions",
        "thinking",
        "use_llm_judge",
        "timeout_seconds",
        "warmup_queries",
    ];
    config.finish(&known).map(|()| settings)
}

fn nominee(node: Node) -> Result<Nominee, Fault> {
    let line = node.line;
    if !matches!(node.shape, Shape::Map(_)) {
        return Ok(Nominee { name: node.text("candidates")?.trim().into(), provider: None, line });
    }
    let mut fields = node.fields("a candidate")?;
    let (name, provider) = (fields.word("name")?, fields.word("provider")?);
    fields.discard(&["notes", "description"]);
    fields.finish(&["name", "provider", "notes"])?;
    Ok(Nominee { name: name.ok_or_else(|| Fault::new(line, "`name` is missing"))?, provider, line })
}

/// With its source.
fn scenario(
    number: usize,
    mut row: Fields,
    has_judge: bool,
    file: &Path,
    warnings: &mut Vec<Fault>,
) -> Result<(Item, Option<String>), Fault> {
    let (line, id) = (row.line, row.word("id")?.unwrap_or_else(|| (number + 1).to_string()));
    let (prompt, expected, patterns) =
        (row.text("prompt")?, row.word("expected")?, row.texts("expected_patterns")?);
    let folder = file.parent().unwrap_or(file);
    let input = row.parsed("input_file", |name| {
        read_text(&path_from(folder, name)).map_err(|error| error.to_string())
    })?;
    let stated_source = section(&mut row, "metadata")?.text("source_text")?;
    row.discard(&["description", "tags", "notes"]);
    row.finish(&[
        "id",
        "prompt",
        "input_file",
        "expected",
        "expected_patterns",
        "description",
        "tags",
        "metadata",
    ])?;

    let prompt = prompt.ok_or_else(|| Fault::new(line, "`prompt` is missing"))?;
    warnings.extend(match (prompt.contains(INPUT_PLACE), &input) {
        (true, None) => Some(Fault::new(line, "`{input}` is sent as it is, since there is no `input_file`")),
        (false, Some(_)) => {
            Some(Fault::new(line, "the model does not see `input_file`; put `{input}` in the prompt"))
        }
        _ => None,
    });
    let prompt = input.as_ref().map_or_else(|| prompt.clone(), |input| prompt.replace(INPUT_PLACE, input));
    let mut item = Item { id, messages: vec![Message::new(Role::User, prompt)], ..Item::default() };
    if !patterns.is_empty() {
        let across_lines: Vec<_> = patterns.iter().map(|pattern| format!("(?s){pattern}")).collect();
        item.checks.push(check("regex", json!({"pattern": across_lines, "ignore_case": true})));
    }
    item.checks.extend(expected.as_ref().map(|expected| check("contains", json!({"answer": expected}))));
    item.checks.extend(has_judge.then(|| check("rubric", json!({}))));
    item.reference = expected;
    // It is asked for the scorers' sake, and counts for nothing in the overall score.
    if item.checks.is_empty() {
        (item.checks, item.weight) = (vec![check("length", json!({"min": 1}))], Some(0.0));
    }
    Ok((item, input.or(stated_source)))
}

/// Why no run could measure the criterion.
fn obstacle(criterion: &Criterion, items: &[Item], scorers: &Scorers) -> Option<String> {
    let has_patterns = || items.iter().flat_map(|item| &item.checks).any(|check| check.kind == "regex");
    let lack = match criterion.metric {
        Metric::PatternAccuracy if !has_patterns() => "`expected_patterns`",
        Metric::CitationAccuracy | Metric::VerbatimQuote if scorers.sources.is_empty() => "an `input_file`",
        Metric::OverallScore | Metric::PassRate if items.iter().all(|item| item.weight.is_some()) => {
            "`expected` or `expected_patterns`, or a judge from `--judge KEY`"
        }
        _ => return None,
    };
    Some(format!("`{}` needs a scenario with {lack}", criterion.name))
}
