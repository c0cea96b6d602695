//! A request's scorers, criteria and hardware limits.

use super::{Scorers, section};
use crate::error::Fault;
use crate::node::{Fields, Node, plain_name};
use crate::parse;
use llmfleet_advice::evaluate::{Criterion, Metric, Operator};
use llmfleet_common::text::nearest;
use regex::Regex;

const MAX_SECONDS: f64 = 15.0;
const SCORERS: [(&str, Metric); 5] = [
    ("json_validity", Metric::JsonValidity),
    ("latency", Metric::Latency),
    ("pattern_accuracy", Metric::PatternAccuracy),
    ("citation_accuracy", Metric::CitationAccuracy),
    ("verbatim_quote", Metric::VerbatimQuote),
];
const OTHER_METRICS: [(&str, Metric); 4] = [
    ("tokens_per_second", Metric::TokensPerSecond),
    ("pass_rate", Metric::PassRate),
    ("overall_score", Metric::OverallScore),
    ("memory_gb", Metric::MemoryGb),
];

fn one_of<T: Copy>(kind: &str, word: &str, known: &[(&str, T)]) -> Result<T, String> {
    known.iter().find(|(name, _)| *name == plain_name(word)).map(|(_, value)| *value).ok_or_else(|| {
        let names: Vec<&str> = known.iter().map(|(name, _)| *name).collect();
        // As `=<` is of `<=`.
        let mirrored = names.iter().copied().find(|name| name.chars().rev().eq(word.chars()));
        let near = mirrored.or_else(|| nearest(word, names.iter().copied())).unwrap_or_default();
        format!("unknown {kind} `{word}`; did you mean `{near}`? The {kind}s are {}", names.join(", "))
    })
}

fn amount(text: &str) -> Result<f64, String> {
    let number = text.trim().parse().ok().filter(|number: &f64| number.is_finite() && *number >= 0.0);
    number.ok_or_else(|| format!("`{text}` is not a number of 0 or more, such as 0.9"))
}

fn positive(text: &str) -> Result<f64, String> {
    amount(text)
        .ok()
        .filter(|number| *number > 0.0)
        .ok_or_else(|| format!("`{text}` is not a number above 0"))
}

/// With the latency scorer's `max_seconds`.
pub(super) fn scorers(request: &mut Fields) -> Result<(Scorers, f64), Fault> {
    let (mut scorers, mut max_seconds) = (Scorers::default(), MAX_SECONDS);
    let scorer = |line, word: &str| one_of("scorer", word, &SCORERS).map_err(|cause| Fault::new(line, cause));
    for node in request.list("custom_scorers") {
        scorers.used.insert(scorer(node.line, &node.text("custom_scorers")?)?);
    }
    for (name, node) in section(request, "scorer_config")?.entries {
        let (metric, mut config) = (scorer(node.line, &name)?, node.fields(&format!("`{name}`"))?);
        let key = match metric {
            Metric::JsonValidity => {
                scorers.required_fields = config.texts("required_fields")?;
                "required_fields"
            }
            Metric::Latency => {
                max_seconds = config.parsed("max_seconds", positive)?.unwrap_or(max_seconds);
                "max_seconds"
            }
            Metric::CitationAccuracy => {
                let compile = |text: &str| Regex::new(text).map_err(|error| error.to_string());
                scorers.citation = config.parsed("citation_pattern", compile)?.unwrap_or(scorers.citation);
                "citation_pattern"
            }
            Metric::VerbatimQuote => {
                let length = config.parsed("min_quote_length", parse::limit)?;
                scorers.min_quote_length = length.unwrap_or(scorers.min_quote_length);
                "min_quote_length"
            }
            _ if config.entries.is_empty() => continue,
            _ => return Err(config.fault(format!("`{name}` has no settings; remove them"))),
        };
        config.finish(&[key])?;
    }
    Ok((scorers, max_seconds))
}

pub(super) fn limits(request: &mut Fields) -> Result<Vec<Criterion>, Fault> {
    let mut fields = section(request, "hardware_constraints")?;
    let known = [
        ("max_ram_gb", "Memory limit", Metric::MemoryGb, Operator::AtMost),
        ("min_tokens_per_second", "Speed limit", Metric::TokensPerSecond, Operator::AtLeast),
    ];
    let mut limits = Vec::new();
    for (key, name, metric, operator) in known {
        let limit = |threshold| Criterion { name: name.into(), metric, operator, threshold };
        limits.extend(fields.parsed(key, amount)?.map(limit));
    }
    fields.discard(&["notes"]);
    fields.finish(&known.map(|(key, ..)| key)).map(|()| limits)
}

/// `scores_latency` is whether `latency` is among the request's scorers.
pub(super) fn criterion(node: Node, scores_latency: bool) -> Result<Criterion, Fault> {
    let mut fields = node.fields("a criterion")?;
    let (line, metrics) = (fields.line, [&SCORERS[..], &OTHER_METRICS].concat());
    let written = fields.get("metric").and_then(|node| node.written.clone());
    let name = fields.word("name")?.or(written).unwrap_or_default();
    let metric = fields.parsed("metric", |word| one_of("metric", word, &metrics))?;
    let operators = Operator::ALL.map(|operator| (operator.into(), operator));
    let operator = fields.parsed("operator", |word| one_of("operator", word, &operators))?;
    let threshold = fields.parsed("threshold", |text| {
        text.strip_suffix('%')
            .map_or_else(|| amount(text).map(|all| (all, false)), |all| Ok((amount(all)?, true)))
    })?;
    let unit = fields.word("unit")?.map(|unit| plain_name(&unit));
    fields.discard(&["notes", "description"]);
    fields.finish(&["name", "metric", "operator", "threshold", "unit", "notes"])?;

    let missing = |key| Fault::new(line, format!("`{key}` is missing"));
    let (metric, operator) =
        (metric.ok_or_else(|| missing("metric"))?, operator.unwrap_or(Operator::AtLeast));
    let (threshold, is_percent) = threshold.ok_or_else(|| missing("threshold"))?;
    let unit = if is_percent { "%" } else { unit.as_deref().unwrap_or_default() };
    let wants_more = matches!(operator, Operator::AtLeast | Operator::Above | Operator::Equal);
    let (metric, divisor) = match (metric, unit) {
        (Metric::Latency, "") if scores_latency && wants_more => (Metric::LatencyScore, 1.0),
        (Metric::Latency, "" | "s" | "sec" | "second" | "seconds") => (metric, 1.0),
        (Metric::Latency, "ms" | "milliseconds") => (metric, 1e3),
        (Metric::Latency, "rate" | "score") => (Metric::LatencyScore, 1.0),
        (Metric::Latency, "%" | "percent") => (Metric::LatencyScore, 100.0),
        (Metric::TokensPerSecond, "per_minute") => (metric, 60.0),
        (Metric::MemoryGb, "" | "gb" | "gib") => (metric, 1.0),
        (Metric::Latency | Metric::MemoryGb, _) | (Metric::TokensPerSecond, "%" | "percent") => {
            let units =
                "`latency` takes seconds, ms or rate, `tokens_per_second` per_second, and `memory_gb` GB";
            return Err(Fault::new(line, format!("`{unit}` is not this metric's unit; {units}")));
        }
        (_, "%" | "percent") => (metric, 100.0),
        _ => (metric, 1.0),
    };
    if metric.is_share() && threshold > divisor {
        let advice = "write a threshold such as 0.9 or 90%";
        return Err(Fault::new(
            line,
            format!("`{name}` is a share from 0 to 1, and never {threshold}; {advice}"),
        ));
    }
    Ok(Criterion { name, metric, operator, threshold: threshold / divisor })
}
