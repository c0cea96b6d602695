//! Making an answer fit an assistant's context.

use serde_json::{Value, json};
use std::collections::BTreeMap;

/// About 12,000 tokens.
const MOST_BYTES: usize = 40_000;
const DETAILS: [&str; 6] = ["stamp", "figures", "samples", "log_tail", "breakdowns", "reported"];

/// Without nulls, and with at most `rows` in each list of objects. It says which lists were cut.
pub(super) fn compact(answer: &Value, rows: usize, has_details: bool) -> Value {
    let mut cutter = Cutter { rows, has_details, left_out: BTreeMap::new() };
    let mut short = cutter.cut(answer, "");
    if !cutter.left_out.is_empty() {
        let next = "Narrow the question, or raise `max_rows`. An answer stays within about 40 kB.";
        short["truncated"] = json!({"rows_per_list": rows, "left_out": cutter.left_out, "next": next});
    }
    if rows > 1 && short.to_string().len() > MOST_BYTES {
        compact(answer, rows * 3 / 4, has_details)
    } else {
        short
    }
}

struct Cutter<'a> {
    rows: usize,
    has_details: bool,
    /// By the list's field.
    left_out: BTreeMap<&'a str, usize>,
}

impl<'a> Cutter<'a> {
    fn cut(&mut self, value: &'a Value, field: &'a str) -> Value {
        match value {
            Value::Object(fields) => {
                let has_details = self.has_details;
                let is_wanted = |key: &str| has_details || !DETAILS.contains(&key);
                let wanted = fields.iter().filter(|(key, value)| !value.is_null() && is_wanted(key));
                wanted.map(|(key, value)| (key.clone(), self.cut(value, key))).collect()
            }
            Value::Array(rows) if rows.first().is_some_and(Value::is_object) => {
                if rows.len() > self.rows {
                    *self.left_out.entry(field).or_default() += rows.len() - self.rows;
                }
                rows.iter().take(self.rows).map(|row| self.cut(row, field)).collect()
            }
            other => other.clone(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_large_answer_shrinks_and_counts_what_it_lost() {
        let row = json!({"text": "x".repeat(1000), "ci95": [0.1, 0.2], "stamp": {}, "watts": null});
        let short = compact(&json!({"rows": vec![row; 300]}), 200, false);
        let shown = short["rows"].as_array().unwrap().len();
        assert!(short.to_string().len() <= MOST_BYTES && shown > 20);
        assert_eq!(short["truncated"]["left_out"]["rows"], 300 - shown);
        assert_eq!(short["rows"][0], json!({"text": "x".repeat(1000), "ci95": [0.1, 0.2]}));
    }
}
