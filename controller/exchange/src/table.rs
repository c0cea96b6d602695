//! Rows as CSV.

use llmfleet_analysis::results::Row;
use serde_json::Value;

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
];

/// An unknown value is an empty cell.
pub fn to_csv(rows: &[Row]) -> Vec<u8> {
    let columns = COLUMNS.iter().map(|column| column.split_once('=').unwrap_or((column, column)));
    let (titles, pointers): (Vec<_>, Vec<_>) =
        columns.map(|(title, path)| (title, format!("/{path}"))).unzip();
    let mut writer = csv::Writer::from_writer(Vec::new());
    writer.write_record(titles).expect("memory takes any write");
    for row in rows {
        let mut json = serde_json::to_value(row).expect("a row has only text as map keys");
        json["settings"] = row.settings.to_string().into();
        writer
            .write_record(pointers.iter().map(|pointer| cell(json.pointer(pointer))))
            .expect("memory takes any write");
    }
    writer.into_inner().expect("memory takes any write")
}

fn cell(value: Option<&Value>) -> String {
    match value {
        None | Some(Value::Null) => String::new(),
        // A spreadsheet would run it as a formula.
        Some(Value::String(text)) if text.trim_start().starts_with(['=', '+', '-', '@']) => {
            format!("'{text}")
        }
        Some(Value::String(text)) => text.clone(),
        Some(other) => other.to_string(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    #[test]
    fn text_never_becomes_a_formula_and_numbers_stay_numbers() {
        let cells = [json!("=1+1"), json!("\t@cmd"), json!("-x"), json!("a=b"), json!(-1.5), json!(null)];
        assert_eq!(cells.map(|value| cell(Some(&value))), ["'=1+1", "'\t@cmd", "'-x", "a=b", "-1.5", ""]);
    }
}
