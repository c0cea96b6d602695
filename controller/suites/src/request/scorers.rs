//! AI_Eval's scorers, on our checks.

use crate::draft::check;
use llmfleet_advice::evaluate::Metric;
use llmfleet_checks::{Checker, answer_text};
use llmfleet_common::{Item, Outcome, Reply};
use regex::Regex;
use serde_json::{Value, json};
use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

/// For JSON that lacks a required field.
const HALF_MARKS: f64 = 0.5;
const CITATION: &str = r"(?i)\[([^\[\]]+\.pdf),\s*Page\s*(\d+)\]";

/// A JSON field that holds a quotation, or a list of them.
static QUOTE_FIELD: LazyLock<Regex> = LazyLock::new(|| {
    let text = r#""(?:[^"\\]|\\.)*""#;
    let field = format!(r#""(?:verbatim_quotes?|quotes?|excerpts?)"\s*:\s*({text}|\[(?:\s*{text}\s*,?)+\])"#);
    Regex::new(&field).expect("it is a valid regex")
});

#[derive(Debug)]
pub struct Scorers {
    pub(super) used: BTreeSet<Metric>,
    pub(super) required_fields: Vec<String>,
    pub(super) citation: Regex,
    pub(super) min_quote_length: u32,
    /// By scenario, the text that citations and quotations are held to.
    pub(super) sources: BTreeMap<String, String>,
}

impl Default for Scorers {
    fn default() -> Self {
        Self {
            used: BTreeSet::new(),
            required_fields: Vec::new(),
            citation: Regex::new(CITATION).expect("it is a valid regex"),
            min_quote_length: 10,
            sources: BTreeMap::new(),
        }
    }
}

impl Scorers {
    /// Of each scorer that applies to the item. `None` where its check could not run.
    pub async fn marks(
        &self,
        item: &Item,
        reply: &Reply,
        checker: &Checker,
    ) -> BTreeMap<Metric, Option<f64>> {
        let (said, source) = (answer_text(&reply.text).unwrap_or_default(), self.sources.get(&item.id));
        let patterns = item.checks.iter().find(|check| check.kind == "regex");
        let against_source = Item { contexts: source.into_iter().cloned().collect(), ..Item::default() };
        let mut marks = BTreeMap::new();
        for &metric in &self.used {
            let (check, text) = match (metric, source, patterns) {
                (Metric::JsonValidity, ..) => {
                    let fields = Some(&self.required_fields).filter(|fields| !fields.is_empty());
                    (
                        check("json", fields.map_or(json!({}), |all| json!({"required": all}))),
                        said.to_string(),
                    )
                }
                (Metric::PatternAccuracy, _, Some(patterns)) => (patterns.clone(), said.to_string()),
                (Metric::CitationAccuracy, Some(source), _) => {
                    (check("citations", json!({})), self.citations(&said, source))
                }
                (Metric::VerbatimQuote, Some(_), _) => {
                    (check("quotes", json!({"min_length": self.min_quote_length})), quotations(&said))
                }
                _ => continue,
            };
            let mark = checker.mark(&check, &against_source, &Reply { text, ..Reply::default() }, &[]).await;
            let score = match (mark.outcome, metric) {
                (Outcome::Failed, _) => None,
                (Outcome::Wrong, Metric::JsonValidity) => Some(HALF_MARKS),
                _ => Some(mark.score),
            };
            marks.insert(metric, score);
        }
        marks
    }

    /// Only the reply's citations, so that a JSON list is none. The last group of each is its page, and the
    /// file before it counts where the source names files.
    fn citations(&self, said: &str, source: &str) -> String {
        let names_files = source.to_lowercase().contains(".pdf");
        let label = |found: regex::Captures| {
            let groups = found.iter().skip(usize::from(found.len() > 1)).flatten();
            let mut parts: Vec<_> = groups.map(|part| part.as_str().replace(['[', ']', ';'], " ")).collect();
            let last = parts.pop().unwrap_or_default();
            parts.retain(|_| names_files);
            parts.push(if last.parse::<u32>().is_ok() { format!("Page {last}") } else { last });
            format!("[{}]\n", parts.join(", "))
        };
        self.citation.captures_iter(said).map(label).collect()
    }
}

/// In JSON every text has quotation marks, so only the fields that claim to quote count.
fn quotations(said: &str) -> String {
    let values = QUOTE_FIELD.captures_iter(said).filter_map(|found| serde_json::from_str(&found[1]).ok());
    let values =
        values.flat_map(|value| if let Value::Array(several) = value { several } else { vec![value] });
    let quoted =
        |text: &str| format!("\"{}\"\n\n", text.replace(['"', '“', '”', '«', '»'], "'").replace('\n', " "));
    let fields: String = values.filter_map(|value| value.as_str().map(quoted)).collect();
    if fields.is_empty() { said.into() } else { fields }
}
