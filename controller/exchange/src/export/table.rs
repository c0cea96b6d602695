//! Rows as CSV.

use llmfleet_analysis::results::Row;
use llmfleet_common::Settings;
use serde::Deserialize;
use serde_json::{Map, Value};
use std::collections::HashSet;

/// Fields whose parts differ from row to row, or are of no use in a cell.
const ONLY_IN_JSON: [&str; 7] =
    ["stamp", "figures", "log_tail", "reported", "breakdowns", "judges", "metrics"];

/// Each is a field of a row, or a title and where the value is in the row's JSON.
const COLUMNS: &[&str] = &[
    "ts",
    "variant_key",
    "model_id",
    "fmt",
    "quant",
    "tier",
    "runtime",
    "runtime_version",
    "settings",
    "machine",
    "profile",
    "chip",
    "device",
    "test",
    "scenario",
    "n_prompt",
    "n_gen",
    "status",
    "reason",
    "weights_changed",
    "runs",
    "discarded_runs=figures/discarded_runs",
    "pp_tps",
    "pp_tps_sd=figures/pp_tps/sd",
    "tg_tps",
    "tg_tps_sd=figures/tg_tps/sd",
    "ttft_ms",
    "ttft_ms_sd=figures/ttft_ms/sd",
    "tpot_ms",
    "tpot_ms_sd=figures/tpot_ms/sd",
    "itl_ms_p50=figures/itl_ms/p50",
    "itl_ms_p90=figures/itl_ms/p90",
    "itl_ms_p99=figures/itl_ms/p99",
    "wall_s",
    "prompt_kind=figures/prompts",
    "drafted=figures/drafts/drafted",
    "accepted=figures/drafts/accepted",
    "acceptance",
    "speedup",
    "mbu",
    "bytes_per_token=figures/traffic/bytes_per_token",
    "bandwidth_gbps=figures/traffic/limit/gbps",
    "bandwidth_kind=figures/traffic/limit/kind",
    "watts",
    "tokens_per_joule",
    "power_covers=figures/power_covers",
    "sustained_start_tps=figures/sustained/start_tps",
    "sustained_end_tps=figures/sustained/end_tps",
    "thermal=figures/thermal",
    "load_s",
    "peak_mem_gb",
    "peak_gpu_mem_gb",
    "memory_reserved",
    "gpu_percent",
    "context",
    "prompt_tokens",
    "output_tokens",
    "cached_tokens",
    "weight_bytes",
    "sha256",
    "threads=stamp/engine/threads",
    "build=stamp/engine/build",
    "os=stamp/basis/os",
    "driver=stamp/basis/driver",
    "power_mode=stamp/basis/power_mode",
    "round",
    "decode_depth",
    "imported_from=imported/tool",
];

/// An unknown value is an empty cell.
pub fn to_csv(rows: &[Row]) -> Vec<u8> {
    let columns = COLUMNS.iter().map(|column| column.split_once('=').unwrap_or((column, column)));
    let (titles, paths): (Vec<_>, Vec<Vec<_>>) =
        columns.map(|(title, path)| (title, path.split('/').collect())).unzip();
    let cells = |row: &Row| {
        let mut json = serde_json::to_value(row).expect("a row has only text as map keys");
        json["settings"] = row.settings.to_string().into();
        paths.iter().map(|path| path.iter().fold(&json, |value, name| &value[*name]).clone()).collect()
    };
    write(&titles, rows.iter().map(cells))
}

/// Any rows. The fields of an object become columns such as `ttft_ms_p50`, and an interval two.
pub fn flat_csv(rows: &[Value]) -> Vec<u8> {
    let rows: Vec<_> = rows.iter().map(flatten).collect();
    let mut seen = HashSet::new();
    let mut titles: Vec<&str> = rows.iter().flat_map(Map::keys).map(String::as_str).collect();
    titles.retain(|title| seen.insert(*title));
    let cells =
        |row: &Map<_, _>| titles.iter().map(|title| row.get(*title).cloned().unwrap_or_default()).collect();
    write(&titles, rows.iter().map(cells))
}

pub(super) fn flatten(row: &Value) -> Map<String, Value> {
    let mut flat = Map::new();
    for (name, value) in
        row.as_object().into_iter().flatten().filter(|(name, _)| !ONLY_IN_JSON.contains(&&***name))
    {
        let parts = match value {
            _ if name == "settings" => {
                let settings = Settings::deserialize(value).map(|settings| settings.to_string().into());
                vec![(name.clone(), settings.unwrap_or_else(|_| value.clone()))]
            }
            _ if name == "imported" => vec![("imported_from".into(), value["tool"].clone())],
            _ if name.ends_with("ci95") => {
                vec![(format!("{name}_low"), value[0].clone()), (format!("{name}_high"), value[1].clone())]
            }
            Value::Object(fields) => {
                fields.iter().map(|(part, one)| (format!("{name}_{part}"), one.clone())).collect()
            }
            _ => vec![(name.clone(), value.clone())],
        };
        flat.extend(parts.into_iter().filter_map(|(name, value)| Some((name, scalar(value)?))));
    }
    flat
}

/// A list of words is joined, and anything deeper has no cell.
fn scalar(value: Value) -> Option<Value> {
    match value {
        Value::Array(items) => {
            Some(items.iter().map(Value::as_str).collect::<Option<Vec<_>>>()?.join("; ").into())
        }
        Value::Object(_) => None,
        plain => Some(plain),
    }
}

pub(super) fn write(titles: &[&str], rows: impl Iterator<Item = Vec<Value>>) -> Vec<u8> {
    let mut writer = csv::Writer::from_writer(Vec::new());
    for row in [titles.iter().map(|&title| title.into()).collect()].into_iter().chain(rows) {
        writer.write_record(row.iter().map(cell)).expect("memory takes any write");
    }
    writer.into_inner().expect("memory takes any write")
}

fn cell(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        // A spreadsheet would run it as a formula.
        Value::String(text) if text.trim_start().starts_with(['=', '+', '-', '@']) => format!("'{text}"),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    #[test]
    fn text_never_becomes_a_formula_and_numbers_stay_numbers() {
        let cells = [json!("=1+1"), json!("\t@cmd"), json!("-x"), json!("a=b"), json!(-1.5), json!(null)];
        assert_eq!(cells.map(|value| cell(&value)), ["'=1+1", "'\t@cmd", "'-x", "a=b", "-1.5", ""]);
    }

    #[test]
    fn nested_fields_become_columns() {
        let rows = [
            json!({"key": "=a", "ci95": [0.25, 0.5], "ttft_ms": {"p50": 2}, "marks": ["x", "y"], "stamp": {"a": 1}}),
            json!({"key": "b", "ci95": null, "settings": {"threads": 4}}),
        ];
        let expected =
            "key,ci95_low,ci95_high,ttft_ms_p50,marks,settings\n'=a,0.25,0.5,2,x; y,\nb,,,,,threads=4\n";
        assert_eq!(String::from_utf8(flat_csv(&rows)).unwrap(), expected);
    }
}
