//! The fields that only BenchPress's prompts and AI_Eval's tests have.

use crate::draft::check;
use crate::error::Fault;
use crate::node::Fields;
use llmfleet_common::Item;
use serde_json::json;

/// BenchPress's own limit, which its long answers were written under.
const BENCHPRESS_TOKENS: u32 = 4096;
const AI_EVAL_SKILLS: [(&str, &str); 5] = [
    ("text-generation", "text"),
    ("code-generation", "code"),
    ("document-analysis", "document"),
    ("conversational", "conversation"),
    ("structured-output", "structured"),
];

/// Takes those fields out of `row`.
pub(super) fn read(row: &mut Fields, item: &mut Item) -> Result<(), Fault> {
    let skill = AI_EVAL_SKILLS.iter().find(|(category, _)| item.tags.category.as_deref() == Some(category));
    item.tags.skill = item.tags.skill.take().or(skill.map(|(_, skill)| (*skill).into()));
    if row.has("check") || row.has("checks") {
        Ok(())
    } else if let Some(check_type) = row.word("check_type")? {
        benchpress(&check_type, row, item)
    } else {
        ai_eval(row, item)
    }
}

fn benchpress(check_type: &str, row: &mut Fields, item: &mut Item) -> Result<(), Fault> {
    let params = row.entries.drain(..).map(|(key, node)| (key, node.value())).collect();
    item.checks = llmfleet_checks::from_benchpress(check_type, &params).map_err(|cause| row.fault(cause))?;
    item.max_tokens.get_or_insert(BENCHPRESS_TOKENS);
    Ok(())
}

fn ai_eval(row: &mut Fields, item: &mut Item) -> Result<(), Fault> {
    let patterns = row.texts("expected_patterns")?;
    if !patterns.is_empty() {
        item.checks.push(check("regex", json!({"pattern": patterns, "ignore_case": true})));
    }
    if let Some(expected) = row.word("expected")? {
        item.checks.push(check("contains", json!({"answer": expected})));
        item.reference.get_or_insert(expected);
    }
    let language = row.word("language")?.filter(|language| !language.eq_ignore_ascii_case("python"));
    match (row.text("test_code")?, language) {
        (Some(_), Some(other)) => {
            return Err(row.fault(format!("`test_code` runs only Python, and not {other}")));
        }
        (Some(tests), None) => item.checks.push(check("python", json!({"tests": tests}))),
        (None, _) => {}
    }
    item.criteria.extend(row.word("scoring_rubric")?);
    Ok(())
}
